//! Gets a second terminal ready, and says what to try in it.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate_e2e::{Sandbox, program, quorate_binary};

use crate::control::FOLDER_VARIABLE;

pub const IMAGE: &str = "registry.example.com/quorate";

#[derive(Clone, Copy, PartialEq)]
pub enum Quorate {
    Installed,
    NotInstalled,
    Unwanted,
}

/// Writes the file to `source`.
fn write_environment(sandbox: &Sandbox, quorate: Quorate) -> Result<PathBuf> {
    let (folder, file) = (sandbox.folder(), sandbox.folder().join("env"));
    let bin = folder.join("bin");
    std::fs::create_dir(&bin)?;
    std::fs::create_dir(folder.join("host-bin"))?;
    symlink(program("kubectl")?, folder.join("kubectl"))?;
    let remote = folder.join("remote");
    std::fs::write(&remote, include_str!("remote"))?;
    std::fs::set_permissions(&remote, std::fs::Permissions::from_mode(0o755))?;
    for name in ["bin/kubectl", "bin/ssh", "host-bin/sudo", "host-bin/etcdctl", "host-bin/ls"] {
        symlink(&remote, folder.join(name))?;
    }
    symlink(std::env::current_exe()?, bin.join("sandbox"))?;
    if quorate != Quorate::Unwanted {
        symlink(std::path::absolute(quorate_binary()?)?, bin.join("quorate"))?;
    }
    let folder = shlex::try_quote(folder.to_str().context("TMPDIR is not UTF-8; set another")?)?;
    let lines = format!(
        "export {FOLDER_VARIABLE}={folder}\nexport KUBECONFIG={folder}/kubeconfig\nexport PATH={folder}/bin:\"$PATH\"\n"
    );
    std::fs::write(&file, lines)?;
    Ok(file)
}

/// `platform` is what is particular to the platform, and `size` one to resize to, where sizes have names.
pub fn print(sandbox: &Sandbox, quorate: Quorate, platform: &str, size: Option<&str>) -> Result<()> {
    println!(
        "The sandbox is up. In another terminal:\n\n  source {}\n",
        write_environment(sandbox, quorate)?.display()
    );
    println!("That puts its programs on PATH, and sets KUBECONFIG={}\n", sandbox.kubeconfig().display());
    print!("{platform}");
    if quorate == Quorate::Unwanted {
        println!("Look around:\n\n  kubectl get machines,nodes\n");
    } else {
        println!("Try quorate. The file has waits of seconds where the defaults are minutes:\n");
        if quorate == Quorate::NotInstalled {
            println!("  quorate install --image {IMAGE}");
        }
        println!("  quorate opt-in -f ${FOLDER_VARIABLE}/controlplane.yaml --wait");
        println!("  quorate status");
        let resize = |size| format!("resize {size} --wait\n  quorate undo");
        println!("  quorate {} --wait\n  quorate history\n", size.map_or("replace 1".into(), resize));
    }
    println!("Break things, and see `sandbox --help` for more:\n");
    let (has_quorate, has_sizes) = (quorate != Quorate::Unwanted, size.is_some());
    for (applies, command, effect) in [
        (has_quorate, "stop quorate", "until: sandbox start quorate"),
        (true, "kill 2", "the master in slot 2, until: sandbox revive 2"),
        (has_sizes, "fail-size m6i.4xlarge", "until: sandbox mend-sizes"),
        (true, "revision etcd", "restarts etcd on one master after another"),
    ] {
        if applies {
            println!("  sandbox {command:23}# {effect}");
        }
    }
    println!("\nTo go through HAProxy, use {}.", sandbox.haproxy().kubeconfig.display());
    println!(
        "Logs are in {}{}.",
        sandbox.folder().display(),
        if has_quorate { ", quorate.log among them" } else { "" }
    );
    println!("Ctrl-C stops and removes everything.\n");
    Ok(())
}
