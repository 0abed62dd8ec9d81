//! Quorum is lost for good, and a person does what `quorate recover` prints.

use quorate_e2e::{Config, EtcdStep, Kind, Object, Power, Provisioning, Step, program};
use serde_json::{Value, json};

use crate::support::rig::*;

/// The addresses that a person has a shell on, and the one that they chose.
#[derive(Default)]
struct Person {
    shells: Vec<String>,
    chosen: String,
}

/// The command's words, with a container's ID in place of the command that finds it, and no filter at the end.
fn words_of(command: &str) -> Vec<String> {
    let with_id =
        command.split('"').enumerate().map(|(index, part)| if index == 1 { "container" } else { part });
    with_id.collect::<String>().split(' ').take_while(|word| *word != "2>&1").map(Into::into).collect()
}

impl Person {
    async fn follow_the_steps(rig: &Rig) {
        let guide: Value =
            serde_json::from_str(&rig.run_quorate(&["recover", "-o", "json"]).await.success()).unwrap();
        let mut person = Self::default();
        for step in guide["steps"].items() {
            for command in step["commands"].items().iter().map(Object::text) {
                match step["runOn"].text() {
                    "Here" => person.run_here(rig, command).await,
                    place => person.run_on_hosts(rig, place, step["text"].text(), command).await,
                }
            }
        }
        assert_eq!(rig.get(Kind::ETCD, "cluster").await["spec"].get("unsupportedConfigOverrides"), None);
    }

    async fn run_on_hosts(&mut self, rig: &Rig, place: &str, text: &str, command: &str) {
        let (words, mut answers) = (words_of(command), Vec::new());
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        for host in self
            .shells
            .iter()
            .filter(|host| place == "EveryHost" || (place == "ChosenHost") == (**host == self.chosen))
        {
            answers.push((rig.run_on_host(host, &words).await.unwrap(), host));
        }
        if command.contains("endpoint status") {
            let rank = |table: &str| {
                let cells: Vec<_> = table.lines().last().unwrap().split('|').map(str::trim).collect();
                let is_left_out =
                    cells[2] == "true" && text.contains("leave out every host where IS LEARNER is true");
                (!is_left_out, [cells[3], cells[4]].map(|it| it.parse::<u64>().unwrap()))
            };
            self.chosen = answers.iter().max_by_key(|(table, _)| rank(table)).unwrap().1.clone();
        } else if command.starts_with("sudo") && command.ends_with("quorum-restore.sh") {
            rig.wait_for("the dead Nodes to be missed", |cluster| {
                let ready = cluster.master_nodes().into_iter().filter(|node| node.is("Ready"));
                ready.count() == self.shells.len() && cluster.status()["voters"] == 1
            })
            .await;
        }
    }

    async fn run_here(&mut self, rig: &Rig, command: &str) {
        if let Some(target) = command.strip_prefix("ssh core@") {
            let is_meant = |address: &String| {
                target.starts_with("MASTER_ADDRESS") || target.starts_with(&format!("{address} "))
            };
            let running = rig.cluster().instances.into_iter().filter(|it| it.power == Power::On);
            self.shells.extend(running.map(|it| it.address.to_string()).filter(is_meant));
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

    Person::follow_the_steps(&rig).await;
    let cluster = rig.wait_until_replaced(&[b, c], 3).await;
    rig.wait_for_condition("Degraded", "False AsExpected").await;
    assert_eq!(written(&rig).await, before);
    assert!(
        cluster.is_voter(a) && cluster.status()["history"].items().iter().any(|it| it["cause"] == "Lost")
    );
    assert_eq!(rig.observations().machines(Step::Created).len(), 2);
}

/// D has all of A's data, and is listed after it, so a person who went by the index alone would choose D.
#[tokio::test]
async fn after_two_of_four_die_beside_a_learner_the_steps_bring_the_cluster_back_with_no_saved_state() {
    let rig = Rig::balanced(Config::stacked().secure_etcd(), json!({})).await;
    let [a, b, c] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Promote);
    rig.ask_to_replace(b).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("D to learn, with no revision under way", |cluster| {
        cluster.member_of(&d).is_some_and(|it| it.is_live) && !cluster.is_behind(quorate_e2e::Operand::Etcd)
    })
    .await;
    rig.break_provisioning(Provisioning::Held);
    rig.power_off(b);
    rig.power_off(c);
    rig.allow_etcd(EtcdStep::Promote);
    assert!(!rig.folder().join(".cache/quorate").exists());

    Person::follow_the_steps(&rig).await;
    assert!(rig.wait_until_replaced(&[b, c], 3).await.is_voter(a));
    rig.wait_for_condition("Degraded", "False AsExpected").await;
}
