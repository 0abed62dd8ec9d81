//! The script for a real cluster, tried on the sandbox.

use std::process::Stdio;

use quorate_e2e::{Config, Object, program, quorate_binary};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::rig::*;

async fn accept(rig: &Rig, size: &str, answer: &str) -> (Option<i32>, String) {
    let kubectl = program("kubectl").unwrap();
    let path = format!("{}:{}", kubectl.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut script = tokio::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../hack/acceptance"))
        .arg(size)
        .env_clear()
        .envs([("PATH", path.as_str()), ("ACCEPTANCE_TIMEOUT", "3m")])
        .envs([
            ("HOME", rig.folder()),
            ("KUBECONFIG", rig.kubeconfig()),
            ("QUORATE_BIN", &quorate_binary().unwrap()),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    script.stdin.take().unwrap().write_all(answer.as_bytes()).await.unwrap();
    let output = script.wait_with_output().await.unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[tokio::test]
async fn the_acceptance_script_asks_first_and_then_passes_every_stage() {
    let rig = Rig::running(Config::light()).await;
    let (code, output) = accept(&rig, "m6i.2xlarge", "yes\n").await;
    assert!(code == Some(2) && output.contains("nothing was changed"), "{output}");
    assert!(rig.cluster().control_plane().is_null());

    let shorten_the_settle_time = async {
        rig.wait_for("the opt-in", |cluster| cluster.control_plane().is("Adopted")).await;
        rig.edit(json!({"rollout": {"settleTime": SETTLE_TIME}})).await;
    };
    let ((code, output), ()) =
        tokio::join!(accept(&rig, "m6i.2xlarge", "replace\n"), shorten_the_settle_time);
    assert_eq!((code, output.matches(" passed ").count()), (Some(0), 8), "{output}");
    assert_eq!((rig.cluster().sizes(), rig.churn().0), (vec!["m6i.2xlarge"; 3], 4));
    rig.observations().assert_safe();
}
