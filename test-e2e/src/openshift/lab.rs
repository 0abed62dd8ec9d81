//! Starts each cluster in namespaces of its own, with no route out. All of it ends with its first process.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::config::openshift_programs::Programs;
use crate::host::process::{Janitor, Process, isolated, run_to_end};
use crate::host::random::random;
use crate::host::tools::{program, quorate_binary, tools_folder};
use crate::world::wiring;

const NEEDED: [(&str, &str); 7] = [
    ("unshare", "util-linux"),
    ("nsenter", "util-linux"),
    ("mount", "mount"),
    ("chroot", "coreutils"),
    ("bash", "bash"),
    ("ip", "iproute2"),
    ("ss", "iproute2"),
];

/// Dropping it ends every cluster and removes its folders, and so does a SIGKILL.
pub struct Lab {
    logs: PathBuf,
    data: PathBuf,
    programs: Programs,
    janitor: Janitor,
}

impl Lab {
    /// Fails with the name of a program or a privilege that is missing.
    pub async fn open(programs: Programs) -> Result<Self> {
        for (name, package) in NEEDED {
            let is_there = std::env::split_paths(&search_path()).any(|folder| folder.join(name).is_file());
            ensure!(is_there, "{name} is not on PATH; install the package {package}");
        }
        for name in ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"] {
            program(name)?;
        }
        let trial = run_to_end(in_namespaces(Path::new("true")), "").await?;
        ensure!(
            trial.status.success(),
            "a cluster needs user, network, mount and PID namespaces, with a bridge: {}\n\
             Run this as root outside a container, or allow unprivileged user namespaces.",
            trial.stderr.trim()
        );
        let logs = std::env::temp_dir().join(format!("quorate-openshift-{:08x}", random() as u32));
        let data = logs.with_extension("data");
        let janitor = Janitor::start(&logs, &data)?;
        for folder in [&logs, &data] {
            fs::create_dir(folder).with_context(|| format!("create {}", folder.display()))?;
        }
        Ok(Self { logs, data, programs, janitor })
    }

    /// A place for what is large, and never kept.
    pub fn data_folder(&self) -> &Path {
        &self.data
    }

    /// Where the cluster of that name keeps its logs.
    pub fn folder_of(&self, name: &str) -> PathBuf {
        self.logs.join(name)
    }

    /// Runs this very program with those arguments, as the first process of a new cluster.
    pub fn start(&self, name: &str, arguments: &[String]) -> Result<Process> {
        let folder = self.folder_of(name);
        fs::create_dir(&folder).with_context(|| format!("create {}", folder.display()))?;
        let output = File::create(folder.join("output.log"))?;
        let mut command = in_namespaces(&std::env::current_exe()?);
        command
            .args(arguments)
            .env("TOKIO_WORKER_THREADS", "1")
            .env("TMPDIR", &folder)
            .env("QUORATE_TOOLS", tools_folder()?)
            .env("QUORATE_BIN", quorate_binary()?)
            .env("QUORATE_OPENSHIFT_CRDS", self.programs.path("crds"))
            .stdout(output.try_clone()?)
            .stderr(output);
        self.janitor.spawn(command)
    }

    /// Ends every cluster, and returns the folder that keeps their logs.
    pub fn keep_logs(self) -> PathBuf {
        self.janitor.finish(true);
        self.logs
    }
}

/// A user's PATH often lacks the folders of `ip` and `chroot`.
fn search_path() -> String {
    format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap_or_default())
}

fn in_namespaces(program: &Path) -> Command {
    let mut command = isolated(Path::new("unshare"));
    command
        .env("PATH", search_path())
        .args(["--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"])
        .args(["sh", "-ec", &format!("{}\nexec \"$@\"", wiring::bridge_script()), "sh"])
        .arg(program);
    command
}
