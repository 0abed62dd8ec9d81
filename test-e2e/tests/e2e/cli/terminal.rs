use quorate_e2e::{program, run_quorate};
use serde_json::json;

use super::*;
use crate::support::rig::*;

#[tokio::test]
async fn on_a_terminal_it_asks_draws_bars_and_honours_no_color() {
    let rig = Rig::balanced(config(), json!({})).await;
    let [a, b, _] = rig.first_masters();
    assert!(Session::on_terminal(&rig, "", "status").end(0).await.contains("\x1b[32mSafe"));
    let plain = Session::on_terminal(&rig, "NO_COLOR=1", "status").end(0).await;
    assert!(plain.contains("1/1") && !plain.contains('\x1b'), "{plain}");
    // Only the controller calls the balancer, and that must not read as a balancer that does not answer.
    assert_eq!(document(&rig, "resize m6i.2xlarge --dry-run").await["plan"]["notStarting"], Value::Null);

    let mut declined = Session::on_terminal(&rig, "", &format!("replace {a}"));
    declined.expect(") Go ahead? [y/N]").await;
    assert!(declined.seen.matches("Cluster sandbox-k4x9t (context sandbox, ").count() >= 2);
    declined.send("\n").await;
    declined.end(3).await;

    let mut watch = Session::piped(&rig, "status --watch");
    watch.expect("Next: Nothing to do.").await;
    rig.break_provisioning(quorate_e2e::Provisioning::Held);
    let node = rig.cluster().node_of(b).unwrap().name().to_owned();
    let mut agreed = Session::on_terminal(&rig, "", &format!("replace node/{node} --wait"));
    agreed.expect("Go ahead? [y/N]").await;
    agreed.send("y\n").await;
    agreed.expect("Slot 1 [########------------] Provisioning").await;
    watch.expect(&format!("Being replaced: - Slot 1: {b} (Requested)")).await;
    assert!(flat(&run(&rig, "status", 0).await.stdout).contains("attempt 1. Started 20"));
    assert_eq!(rig.churn().1, [""; 0], "under OnDelete too, the successor comes first");
    rig.fix_provisioning();
    assert!(agreed.end(0).await.contains("Slot 1 [####################] replaced"));
    watch.expect("Next: Nothing to do.").await;
    assert_eq!(rig.churn(), (1, vec![b.to_owned()]));
}

#[tokio::test]
async fn it_runs_as_a_kubectl_plugin_and_completes_in_a_shell() {
    let scratch = Scratch::new("plugin");
    let script = scratch.write("completion.bash", run_quorate(&["completion", "bash"]).await.success());
    std::os::unix::fs::symlink(quorate_binary().unwrap(), scratch.0.join("kubectl-quorate")).unwrap();
    let mut kubectl = Command::new(program("kubectl").unwrap());
    let help =
        kubectl.env_clear().env("PATH", &scratch.0).args(["quorate", "resize", "--help"]).output().await;
    assert!(String::from_utf8(help.unwrap().stdout).unwrap().contains("Usage: kubectl quorate resize"));

    let line = format!(
        "source {script}; COMP_WORDS=(quorate opt); COMP_CWORD=1; _quorate quorate opt quorate; echo ${{COMPREPLY[*]}}"
    );
    assert_eq!(
        Session::start(Command::new("bash").args(["-c", &line]), None).end(0).await,
        "opt-in opt-out\n"
    );
}
