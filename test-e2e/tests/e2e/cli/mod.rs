//! The command line, as its users run it.

mod commands;
mod connecting;
mod dist;
mod dump;
mod files;
mod fleet;
mod forecast;
mod incident;
mod install;
mod previews;
mod recover;
mod samples;
mod steering;
mod takeover;
mod terminal;
mod verdicts;
mod way_out;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use quorate_e2e::{
    Config, Object, Output, Sandbox, Signal, default_provider_spec, master_machine, quorate_binary,
};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

const PATIENCE: Duration = Duration::from_secs(120);
/// Starts a line that a command prints only if the machine is busy.
const WAITING: &str = "Waiting up to";
const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

/// Its masters' names are longer than any Node's, whose length varies, so that columns stay put.
fn config() -> Config {
    let master = |(index, zone)| {
        master_machine(&format!("sandbox-k4x9t-first-master-{index}"), default_provider_spec(zone))
    };
    Config::light().machines(ZONES.into_iter().enumerate().map(master).collect())
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Runs a command that must end with this code.
async fn run(sandbox: &Sandbox, line: &str, code: i32) -> Output {
    let mut output = sandbox.run_quorate(&words(line)).await;
    output.stderr = without_waiting(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "quorate {line}:\n{}{}", output.stdout, output.stderr);
    output
}

fn without_waiting(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.starts_with(WAITING)).collect()
}

async fn document(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&run(sandbox, &format!("{line} -o json"), 0).await.stdout).unwrap()
}

/// Runs a command, and compares its screen with the snapshot.
async fn shows(sandbox: &Sandbox, line: &str, code: i32, snapshot: &str) {
    let output = run(sandbox, line, code).await;
    let mut screen = output.stdout + &output.stderr;
    for (index, machine) in sandbox.cluster().masters().into_iter().enumerate() {
        let node = machine.node_name().unwrap_or("no Node");
        let mask = format!("node-{index}.internal");
        screen = screen.replace(&format!("Node {node}"), &format!("Node {mask}"));
        screen = screen.replace(&format!("{node:26}"), &format!("{mask:26}"));
    }
    assert_snapshot(snapshot, &screen);
}

/// `QUORATE_UPDATE_SNAPSHOTS=1` writes the snapshot instead.
#[track_caller]
fn assert_snapshot(name: &str, screen: &str) {
    let mask =
        |word: &str| match word.trim().trim_matches(['"', '.']).parse::<chrono::DateTime<chrono::Utc>>() {
            Ok(_) => word.replace(|letter: char| letter.is_ascii_digit(), "0"),
            Err(_) if word.starts_with("https://") => "SERVER)\n".into(),
            Err(_) if word.starts_with('(') && word.contains("m)") => {
                format!("(AGE{}", &word[word.find(')').unwrap()..])
            }
            Err(_) => word.to_owned(),
        };
    let screen: String = screen.split_inclusive([' ', '\n']).map(mask).collect();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/snapshots/{name}.txt"));
    if std::env::var_os("QUORATE_UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &screen).unwrap();
    }
    // A command stays on one line, so that it can be copied.
    let mut prose = screen.lines().filter(|line| !line.starts_with("      kubectl "));
    assert!(prose.all(|line| line.chars().count() <= 80), "wider than 80 columns:\n{screen}");
    let expected = std::fs::read_to_string(&path).unwrap();
    assert!(screen == expected, "{name} was\n{expected}\nand is now\n{screen}");
}

/// The text with its wrapping undone.
fn flat(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.items().iter().map(|item| item[field].text()).collect()
}

/// A command that is still running.
struct Session {
    child: Child,
    seen: String,
}

impl Session {
    fn piped(sandbox: &Sandbox, line: &str) -> Self {
        Self::start(Command::new(quorate_binary().unwrap()).args(words(line)), Some(sandbox))
    }

    /// `script` lends it a terminal.
    fn on_terminal(sandbox: &Sandbox, environment: &str, line: &str) -> Self {
        let line = format!("exec env {environment} '{}' {line}", quorate_binary().unwrap().display());
        Self::start(Command::new("script").args(["-qec", &line, "/dev/null"]), Some(sandbox))
    }

    fn start(command: &mut Command, sandbox: Option<&Sandbox>) -> Self {
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", "/nonexistent");
        command.envs(sandbox.map(|sandbox| ("KUBECONFIG", sandbox.kubeconfig())));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Self { child: command.spawn().unwrap(), seen: String::new() }
    }

    async fn expect(&mut self, text: &str) {
        let (mut buffer, from) = ([0; 4096], self.seen.len());
        while !flat(&self.seen[from..]).contains(text) {
            let read =
                tokio::time::timeout(PATIENCE, self.child.stdout.as_mut().unwrap().read(&mut buffer)).await;
            let count = read.map_or(0, Result::unwrap);
            assert!(count > 0, "{text:?} never came:\n{}", self.seen);
            self.seen += &String::from_utf8_lossy(&buffer[..count]);
        }
    }

    async fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).await.unwrap();
    }

    fn interrupt(&self) {
        let id = rustix::process::Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap();
        rustix::process::kill_process(id, Signal::INT).unwrap();
    }

    /// All that it printed, if it ends with this code.
    async fn end(mut self, code: i32) -> String {
        let _input = self.child.stdin.take();
        let output = tokio::time::timeout(PATIENCE, self.child.wait_with_output()).await.unwrap().unwrap();
        let all = self.seen + &String::from_utf8_lossy(&[output.stdout, output.stderr].concat());
        assert_eq!(output.status.code(), Some(code), "{all}");
        without_waiting(&all)
    }
}

/// A folder that goes with its test.
struct Scratch(PathBuf);

impl Scratch {
    fn new(name: &str) -> Self {
        Self(std::env::temp_dir().join(format!("quorate-{name}-{}", std::process::id())))
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(std::fs::remove_dir_all(&self.0));
    }
}
