//! Many contexts, and servers that are dead in one way or another.

use std::net::SocketAddr;

use futures::future::join_all;
use quorate_e2e::run_quorate;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::{TcpListener, TcpSocket, TcpStream},
};

use super::*;
use crate::support::rig::*;

const LOOPBACK: &str = "127.0.0.1:0";

/// A port that is ours, and refuses connections.
fn closed_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(LOOPBACK.parse().unwrap()).unwrap();
    socket
}

/// A port that takes connections, and never answers.
async fn silent_port() -> TcpListener {
    TcpListener::bind(LOOPBACK).await.unwrap()
}

fn add_context(kubeconfig: &mut Value, name: &str, server: SocketAddr, user: Value) {
    for (list, entry) in [
        ("clusters", json!({"name": name, "cluster": {"server": format!("http://me:hunter2@{server}")}})),
        ("users", json!({"name": name, "user": user})),
        ("contexts", json!({"name": name, "context": {"cluster": name, "user": name}})),
    ] {
        kubeconfig[list] = kubeconfig[list].items().iter().cloned().chain([entry]).collect();
    }
}

/// Reads all that was sent. Unless the client has given up, there is no end to find.
fn is_open(connection: &TcpStream) -> bool {
    loop {
        match connection.try_read(&mut [0; 4096]) {
            Ok(0) => return false,
            Ok(_) => {}
            Err(error) => return error.kind() == std::io::ErrorKind::WouldBlock,
        }
    }
}

async fn until(condition: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn each<'a>(fleet: &'a Value, pointer: &str) -> Vec<&'a str> {
    fleet["contexts"].items().iter().filter_map(|row| row.pointer(pointer)?.as_str()).collect()
}

#[tokio::test]
async fn fifty_contexts_are_read_at_once_and_a_dead_one_costs_a_row() {
    let (rig, scratch) = (Rig::adopted(config(), json!({})).await, Scratch::new("fleet"));
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    run(&rig, "status --all-contexts --check --timeout 1h", 0).await;
    rig.quorate.signal(Signal::STOP);

    assert!(
        flat(&run(&rig, "status --all-contexts --timeout 1h", 0).await.stdout)
            .contains("Safe 3/3 m6i.xlarge Done -")
    );

    let master = rig.first_masters::<3>()[0];
    rig.set_guard_ready(master, false);
    rig.eventually("the table to disbelieve a stored status", async || {
        flat(&run(&rig, "status --all-contexts --timeout 1h", 0).await.stdout).contains("AtRisk 2/3")
    })
    .await;
    rig.set_guard_ready(master, true);
    rig.quorate.signal(Signal::CONT);
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(rig.kubeconfig()).unwrap()).unwrap();
    let context = kubeconfig["contexts"][0]["context"].clone();
    kubeconfig["contexts"] =
        (10..55).map(|it| json!({"name": format!("live-{it}"), "context": context})).collect();
    let (closed, silent) = ([closed_port(), closed_port()], join_all([(); 3].map(|()| silent_port())).await);
    let dead = closed.iter().map(TcpSocket::local_addr).chain(silent.iter().map(TcpListener::local_addr));
    for (index, server) in dead.enumerate() {
        add_context(&mut kubeconfig, &format!("dead-{index}"), server.unwrap(), json!({}));
    }
    let file = scratch.write("kubeconfig", kubeconfig.to_string());

    let session = Session::piped(
        &rig,
        &format!("status --all-contexts --check --timeout 1h -o json --kubeconfig {file}"),
    );
    let first_connections = join_all(silent.iter().map(async |port| port.accept().await.unwrap().0));
    let held = tokio::time::timeout(PATIENCE, first_connections).await.unwrap();
    assert!(held.iter().all(is_open), "one dead cluster was given up before the next was tried");
    drop((silent, held));
    let printed = session.end(6).await;
    let (document, failed) = printed.split_once("Check failed: ").unwrap();
    assert!(failed.starts_with("dead-0, dead-1, dead-2, dead-3, dead-4"), "{failed}");
    let fleet: Value = serde_json::from_str(document).unwrap();
    assert_eq!(each(&fleet, "/error/reason"), ["NoServer"; 5], "{:?}", each(&fleet, "/error/message"));
    assert_eq!(each(&fleet, "/cluster/infrastructureName"), ["sandbox-k4x9t"; 45]);
    assert_eq!((each(&fleet, "/cluster/server").len(), each(&fleet, "/status/phase").len()), (50, 45));
    assert!(!printed.contains("hunter2"));

    rig.first_masters::<3>()[..2].iter().for_each(|master| rig.set_guard_ready(master, false));
    rig.wait_for_condition("Available", "Unknown EvidenceDisagrees").await;
    let screen = run(&rig, "status", 0).await.stdout;
    assert!(flat(&run(&rig, "status --all-contexts --timeout 1h", 0).await.stdout).contains("Unknown 1/3"));
    assert!(
        screen.contains("Unknown: ") && !screen.contains("recover") && !screen.contains("delete"),
        "{screen}"
    );

    let expired = rig.proxy().kubeconfig(Some("expired"));
    let refusal = run(&rig, &format!("status --kubeconfig {}", expired.display()), 1).await.stderr;
    assert!(refusal.contains("(context sandbox, https://") && refusal.contains("Log in again"), "{refusal}");
    rig.proxy().refuse(503, |_| true);
    let outage = run(&rig, "status --context sandbox", 1).await.stderr;
    assert!(
        outage.contains("Cluster sandbox-k4x9t") && outage.contains("though one did at this address"),
        "{outage}"
    );
    assert!(outage.contains("`quorate --context sandbox recover`"), "{outage}");
}

#[tokio::test]
async fn a_server_or_a_login_plugin_that_hangs_is_announced_and_costs_one_time_out() {
    let (scratch, silent) = (Scratch::new("hanging"), silent_port().await);
    let (server, mut kubeconfig) = (silent.local_addr().unwrap(), json!({}));
    // It prompts, and hangs in a child of its own.
    let child = scratch.0.join("child");
    let script = format!("echo Password: >/dev/tty; sleep 600 & echo $! >{}; wait", child.display());
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]});
    add_context(&mut kubeconfig, "plugin", server, json!({"exec": plugin}));
    add_context(&mut kubeconfig, "silent\x1b[2J", server, json!({}));
    kubeconfig["current-context"] = json!("silent\x1b[2J");
    let file = scratch.write("kubeconfig", kubeconfig.to_string());

    let mut alone =
        Session::start(Command::new(quorate_binary().unwrap()).args(["status", "--kubeconfig", &file]), None);
    let first_line =
        BufReader::new(alone.child.stderr.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    assert_eq!(
        first_line,
        format!(
            "{WAITING} 8 s for an answer: Cluster of unknown name (context silent\\u001b[2J, http://{server})"
        )
    );

    let table =
        run_quorate(&["status", "--all-contexts", "--timeout", "1s", "--kubeconfig", &file]).await.success();
    assert!(flat(&table).contains("plugin - - - LoginFailed silent\\u001b[2J -"), "{table}");
    assert!(table.ends_with("0 well, 0 with problems, 2 not read.\n") && !table.contains('\x1b'), "{table}");

    std::fs::remove_file(&child).ok();
    let line = format!(
        "exec '{}' status --all-contexts --timeout 1h --kubeconfig {file}",
        quorate_binary().unwrap().display()
    );
    let mut session = Session::start(Command::new("script").args(["-qec", &line, "/dev/null"]), None);
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    until(|| read(&child).ends_with('\n')).await;
    session.send("\x03").await;
    assert!(!session.end(130).await.contains("Password"));
    let status = PathBuf::from(format!("/proc/{}/status", read(&child).trim()));
    until(|| !read(&status).contains("(sleeping)")).await;
}
