//! Child processes, and the janitor that ends them however this process ends.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Pid;
use tokio::io::AsyncWriteExt;

use crate::lock::lock;

pub use rustix::process::Signal;

#[derive(Clone, Debug)]
pub struct Process(Arc<Mutex<Child>>);

impl Process {
    pub fn id(&self) -> u32 {
        lock(&self.0).id()
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.0).try_wait().ok().flatten()
    }

    pub fn is_running(&self) -> bool {
        self.exit_status().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        let mut child = lock(&self.0);
        // Once the child is reaped, its id may be someone else's.
        if matches!(child.try_wait(), Ok(None)) {
            let _ = rustix::process::kill_process(Pid::from_child(&child), signal);
        }
    }

    pub fn kill(&self) {
        let mut child = lock(&self.0);
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// A shell that waits for its input to close, which the kernel does even after SIGKILL. It then kills
/// the sandbox's process group and removes its folders.
const JANITOR: &str = r#"
trap '' HUP INT TERM
read -r verdict
kill -s KILL -- "-$1"
shift
[ "$verdict" = keep-logs ] && shift
rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }
"#;

pub struct Janitor(Mutex<Option<Charges>>);

struct Charges {
    shell: Child,
    /// Keeps the process group in being while programs come and go.
    group_leader: Child,
    processes: Vec<Process>,
}

impl Janitor {
    pub fn start(log_folder: &Path, data_folder: &Path) -> Result<Self> {
        let detach = |command: &mut Command| {
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        let group_leader = detach(&mut Command::new("cat")).context("start cat")?;
        let group = group_leader.id().to_string();
        let shell = detach(
            Command::new("sh").args(["-c", JANITOR, "janitor", &group]).args([log_folder, data_folder]),
        )
        .context("start sh")?;
        Ok(Self(Mutex::new(Some(Charges { shell, group_leader, processes: Vec::new() }))))
    }

    pub fn spawn(&self, mut command: Command) -> Result<Process> {
        let mut charges = lock(&self.0);
        let charges = charges.as_mut().context("the sandbox has shut down")?;
        let child =
            command.process_group(charges.group_leader.id().try_into()?).stdin(Stdio::null()).spawn()?;
        let process = Process(Arc::new(Mutex::new(child)));
        charges.processes.push(process.clone());
        Ok(process)
    }

    pub fn finish(&self, keep_logs: bool) {
        let Some(mut charges) = lock(&self.0).take() else { return };
        charges.processes.iter().rev().for_each(Process::kill);
        if keep_logs && let Some(input) = &mut charges.shell.stdin {
            let _ = input.write_all(b"keep-logs\n");
        }
        let _ = charges.shell.wait();
        let _ = charges.group_leader.wait();
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.finish(false);
    }
}

pub fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    for name in ["PATH", "RUST_LOG", "RUST_BACKTRACE", "LLVM_PROFILE_FILE"] {
        command.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    command
}

/// What a command that ran to its end left behind.
#[derive(Clone, Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "the command ended with {}:\n{}", self.status, self.stderr);
        self.stdout
    }
}

pub async fn run_to_end(command: Command, input: &str) -> Result<Output> {
    const LIMIT: Duration = Duration::from_secs(120);
    let description = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
    let mut child = tokio::process::Command::from(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("start {description}"))?;
    let mut stdin = child.stdin.take().context("the child has no input")?;
    // A command may end without reading its input.
    let feed = async move { drop(stdin.write_all(input.as_bytes()).await) };
    let ((), output) = tokio::time::timeout(LIMIT, async { tokio::join!(feed, child.wait_with_output()) })
        .await
        .with_context(|| format!("{description} did not end within {LIMIT:?}"))?;
    let output = output?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok(Output { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) })
}
