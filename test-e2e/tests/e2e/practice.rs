//! `make sandbox`, as a newcomer uses it from a second terminal.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use quorate_e2e::Config;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

const SANDBOX: &str = env!("CARGO_BIN_EXE_sandbox");
const PATIENCE: Duration = Duration::from_secs(150);

/// A shell that has run the banner's `source` line.
struct Terminal(String);

impl Terminal {
    async fn try_run(&self, line: &str) -> (Option<i32>, String) {
        let mut shell = Command::new("bash");
        shell.env_clear().env("HOME", "/nonexistent").env("PATH", "/usr/bin:/bin").kill_on_drop(true);
        let output = shell.args(["-c", &format!("{} && {line}", self.0)]).stdin(Stdio::null()).output();
        let output = tokio::time::timeout(PATIENCE, output).await.expect(line).unwrap();
        let all = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code(), in_one_line(&all))
    }

    async fn expect(&self, line: &str, code: i32, words: &str) {
        let (ended, said) = self.try_run(line).await;
        assert!(ended == Some(code) && said.contains(words), "{line} ended with {ended:?}: {said}");
    }

    async fn repeat_until(&self, line: &str, words: &str) {
        let started = Instant::now();
        while let Some(said) = Some(self.try_run(line).await.1).filter(|said| !said.contains(words)) {
            assert!(started.elapsed() < PATIENCE, "{line} never said {words:?}: {said}");
        }
    }
}

/// Gives the process and the lines of its banner.
async fn start_as_a_user() -> (Child, Vec<String>) {
    let mut up = Command::new(SANDBOX);
    up.args(["up", "--light", "--not-installed"]).stdout(Stdio::piped()).kill_on_drop(true);
    let mut up = up.spawn().unwrap();
    let (mut lines, mut banner) = (BufReader::new(up.stdout.take().unwrap()).lines(), Vec::<String>::new());
    while !banner.last().is_some_and(|line| line.starts_with("Ctrl-C")) {
        banner.push(lines.next_line().await.unwrap().expect("the sandbox prints its banner").trim().into());
    }
    tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
    (up, banner)
}

fn in_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An excerpt's lines stand in the output in their order, with anything in place of `…`.
fn shows(output: &str, excerpt: &str) -> bool {
    let mut pieces = excerpt.split(['…', '\n']).map(in_one_line);
    pieces.try_fold(output, |rest, piece| Some(rest.split_once(&piece)?.1)).is_some()
}

#[tokio::test]
async fn the_tutorials_commands_succeed_and_print_what_it_shows() {
    // Holds a place among the running sandboxes, so that the child does not slow a stacked test.
    let _place = Config::light().masters(0).start().await;
    let mut blocks = include_str!("../../../docs/tutorial.md").split("```").skip(1).step_by(2);
    assert_eq!(blocks.next(), Some("sh\nmake sandbox ARGS=--not-installed\n"));
    let (_up, banner) = start_as_a_user().await;
    let terminal = Terminal(banner.into_iter().find(|line| line.starts_with("source")).unwrap());

    let (mut last, mut said) = ("", String::new());
    for block in blocks {
        let Some(excerpt) = block.strip_prefix("text\n") else {
            for line in block.strip_prefix("sh\n").expect(block).lines() {
                let ended;
                ((ended, said), last) = (terminal.try_run(line).await, line);
                assert_eq!(ended, Some(0), "{line}: {said}");
            }
            continue;
        };
        // A person types more slowly than status changes.
        let started = Instant::now();
        while !shows(&said, excerpt) {
            assert!(last == "quorate status" && started.elapsed() < PATIENCE, "{last} printed: {said}");
            said = terminal.try_run(last).await.1;
        }
    }
    assert_eq!(last, "quorate uninstall --yes");
}

#[tokio::test]
async fn by_the_banner_one_installs_opts_in_and_loses_a_master_with_the_controller_down() {
    let _place = Config::light().masters(0).start().await;
    let (mut up, banner) = start_as_a_user().await;
    let advised = |start: &str| banner.iter().find(|it| it.starts_with(start)).expect(start).as_str();
    let terminal = Terminal(advised("source").into());

    terminal.expect(advised("sandbox stop quorate"), 1, "run `quorate install` first").await;
    terminal.expect("sandbox kill master", 1, "several masters fit").await;
    terminal.expect("sandbox kill 7", 1, "no master fits").await;
    terminal.expect("sandbox stop 1 && kubectl get nodes", 0, "NotReady").await;
    terminal.expect("sandbox revive 1", 0, "master-1 is up").await;
    terminal.expect("sandbox isolate 1", 0, "master-1 is cut off").await;
    terminal.repeat_until("kubectl get etcd cluster -o yaml", "2 of 3 members are available").await;
    terminal.expect("sandbox revive 1", 0, "master-1 is up").await;
    terminal.expect(advised("sandbox revision"), 0, "of etcd has started").await;

    terminal.expect(&format!("{} --yes", advised("quorate install")), 0, "quorate is running").await;
    terminal.expect(&format!("{} --yes", advised("quorate opt-in")), 0, "Opted in").await;
    terminal.expect(advised("sandbox fail-size"), 0, "m6i.4xlarge").await;
    terminal.expect("quorate resize m6i.4xlarge --yes", 0, "").await;
    terminal.repeat_until("quorate status", "InsufficientInstanceCapacity").await;
    terminal.expect("quorate resize m6i.xlarge --yes --wait", 0, "up to date").await;

    terminal.expect(advised("sandbox stop quorate"), 0, "quorate is down").await;
    terminal.expect(advised("sandbox kill 2"), 0, "master-2 is down").await;
    terminal.expect("quorate status -o json", 0, r#""controller": "NotRunning""#).await;
    let of_master = |field: &str, index| {
        format!("$(kubectl get machine sandbox-k4x9t-master-{index} -o jsonpath={{.status.{field}}})")
    };
    let ssh = |index| format!("ssh core@{}", of_master("addresses[0].address", index));
    terminal.expect(&ssh(2), 1, "no route to host").await;
    terminal
        .expect(&format!("echo 'ls /usr/local/bin/quorum-restore.sh' | {}", ssh(0)), 0, "restore.sh")
        .await;
    let in_pod =
        format!("kubectl -n openshift-etcd exec etcd-{} -c etcdctl --", of_master("nodeRef.name", 0));
    let removal = "etcdctl member list | grep master-2 | cut -d, -f1 | xargs -n1 etcdctl member remove";
    terminal.expect(&format!("{in_pod} sh -c '{removal}'"), 0, "removed from cluster").await;
    terminal.expect("sandbox fail-size m6i.xlarge && sandbox mend-sizes", 0, "boots again").await;
    terminal.expect("sandbox start quorate", 0, "quorate is running").await;
    terminal.expect("kubectl wait --for=delete machine/sandbox-k4x9t-master-2 --timeout=2m", 0, "").await;
    terminal.repeat_until("quorate status -o json", r#""safety": "Safe""#).await;
    assert_eq!(up.try_wait().unwrap(), None);
}

#[tokio::test]
async fn a_command_with_no_sandbox_says_how_to_get_one() {
    let nowhere = Terminal("true".into());
    for start in ["", "QUORATE_SANDBOX=/nonexistent"] {
        nowhere.expect(&format!("{start} '{SANDBOX}' kill 1"), 1, "run `make sandbox`").await;
    }
}
