//! Quorum is lost for good, and a person does what `quorate recover` prints.

use quorate_e2e::{Config, Kind, Object, Power, Provisioning, Step, program};
use serde_json::{Value, json};

use crate::support::rig::*;

/// The masters that a person has a shell on, and the one that they chose.
#[derive(Default)]
struct Person {
    shells: Vec<String>,
    chosen: Option<String>,
}

impl Person {
    async fn run(&mut self, rig: &Rig, place: &str, command: &str) {
        if let Some(target) = command.strip_prefix("ssh core@") {
            let cluster = rig.cluster();
            let host = cluster
                .instances
                .iter()
                .find(|it| target == format!("{}  # {}", it.address, it.node))
                .unwrap();
            self.shells.extend((host.power == Power::On).then(|| host.machine.clone()));
        } else if command.ends_with("etcdctl endpoint status -w table") {
            let mut answers = Vec::new();
            for host in &self.shells {
                answers.push((rig.raft_position(host).await.unwrap(), host.clone()));
            }
            self.chosen = answers.into_iter().max().map(|(_, host)| host);
        } else if command.contains("commit-index") {
            assert!(self.chosen.is_some(), "the log is for a host whose etcd does not answer");
        } else if command.ends_with("disable-etcd.sh") {
            assert_eq!((place, self.shells.len()), ("OtherHosts", 1), "no other host runs");
        } else if command.ends_with("quorum-restore.sh") {
            assert_eq!(place, "ChosenHost");
            rig.restore_quorum_on(self.chosen.as_ref().unwrap()).await;
            rig.wait_for("the dead Nodes to be missed", |cluster| {
                let ready = cluster.master_nodes().into_iter().filter(|node| node.is("Ready"));
                ready.count() == 1 && cluster.status()["voters"] == 1
            })
            .await;
        } else if let Some(arguments) = command.strip_prefix("quorate ") {
            let cluster = rig.cluster();
            let is_off = |it: &&Value| cluster.instance(it.name()).is_some_and(|it| it.power == Power::Off);
            assert!(cluster.masters().into_iter().find(is_off).is_some_and(|it| !it.is_deleting()));
            let arguments: Vec<_> = arguments.split(' ').chain(["--yes"]).collect();
            let recovers = async || {
                let output = rig.run_quorate(&arguments).await;
                assert!(
                    output.status.success() || output.stderr.contains("Run the command again"),
                    "{output:?}"
                );
                output.status.success()
            };
            let boots = async {
                let is_marked = |machine: &Value| machine.annotation(&format!("{PREFIX}lost")).is_some();
                rig.wait_for("the mark", |cluster| cluster.masters().into_iter().any(is_marked)).await;
                rig.fix_provisioning();
            };
            tokio::join!(rig.eventually(command, recovers), boots);
        } else {
            let script = command.replacen("kubectl", &program("kubectl").unwrap().display().to_string(), 1);
            rig.eventually(command, async || {
                let mut shell = tokio::process::Command::new("sh");
                shell.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", rig.folder());
                shell
                    .env("KUBECONFIG", rig.kubeconfig())
                    .args(["-c", &script])
                    .output()
                    .await
                    .unwrap()
                    .status
                    .success()
            })
            .await;
        }
    }
}

async fn written(rig: &Rig) -> Vec<String> {
    rig.list(Kind::CONFIG_MAP.within("default")).await.iter().map(|it| it.name().to_owned()).collect()
}

#[tokio::test]
async fn after_two_of_three_are_destroyed_the_printed_steps_lead_back_to_three_with_the_survivors_writes() {
    let rig = Rig::balanced(Config::stacked().secure_etcd(), json!({})).await;
    let [a, b, c] = rig.first_masters();
    rig.run_quorate(&["status"]).await.success();
    let writer = rig.start_writer_on(a);
    rig.eventually("some writes", async || writer.acknowledged_writes() >= 10).await;
    writer.finish().await;
    let before = written(&rig).await;
    // A person is quicker than a boot.
    rig.break_provisioning(Provisioning::Held);
    rig.terminate_instance(b);
    rig.power_off(c);

    let guide: Value =
        serde_json::from_str(&rig.run_quorate(&["recover", "-o", "json"]).await.success()).unwrap();
    let mut person = Person::default();
    for step in guide["steps"].items() {
        for command in step["commands"].items() {
            person.run(&rig, step["runOn"].text(), command.text()).await;
        }
    }

    let cluster = rig.wait_until_replaced(&[b, c], 3).await;
    rig.wait_for_condition("Degraded", "False AsExpected").await;
    assert_eq!(written(&rig).await, before);
    assert!(
        cluster.is_voter(a) && cluster.status()["history"].items().iter().any(|it| it["cause"] == "Lost")
    );
    assert_eq!(rig.observations().machines(Step::Created).len(), 2);
}
