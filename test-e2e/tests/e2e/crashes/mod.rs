//! quorate is killed when a write has been stored and before it hears of that. Each scenario must end as
//! its clean run does.

mod scenario;

use futures::StreamExt;
use quorate_e2e::{Addressing, Config, Kind, Object, Proxy, Quorate, Remediator, Step};
use serde_json::{Value, json};

use crate::support::rig::*;
use scenario::{Scenario, Scenario::*};

const BASICS: [Scenario; 4] = [Adoption, Replacement, Rollback, OptOut];

/// The cluster without what differs from one run to the next: generated names, addresses and times.
fn outcome(rig: &Rig) -> String {
    let (cluster, seen) = (rig.cluster(), rig.observations());
    let pick = |objects: &[Value], fields: &[&str]| -> Value {
        objects.iter().map(|it| fields.iter().map(|field| it[*field].clone()).collect::<Value>()).collect()
    };
    let machine = |machine: &&Value| {
        let annotations: Vec<_> = machine["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key)
            .collect();
        let mut hooks = [machine.hooks("preDrain"), machine.hooks("preTerminate")].concat();
        hooks.sort();
        let is_original = rig.first_masters::<3>().contains(&machine.name());
        json!([
            is_original,
            machine["metadata"]["labels"],
            annotations,
            hooks,
            machine.provider_spec(),
            machine.controller().map(|owner| &owner["name"])
        ])
    };
    let kept = |object: &&Value| json!([object.name(), object["metadata"]["annotations"], object["spec"]]);
    // An error that the Machine API gets over can come and go while quorate is down.
    let mut history = cluster.status()["history"].items().to_vec();
    history.iter_mut().filter(|it| it["result"] == "Succeeded").for_each(|it| it["lastError"] = Value::Null);
    let outcome = json!({
        "machines": cluster.masters().iter().map(machine).collect::<Value>(),
        "sets": cluster.all(Kind::MACHINE_SET).iter().map(kept).collect::<Value>(),
        "checks": cluster.all(Kind::HEALTH_CHECK).iter().map(kept).collect::<Value>(),
        "conditions": pick(cluster.status()["conditions"].items(), &["type", "status", "reason"]),
        "history": pick(&history, &["slot", "cause", "result", "attempts", "lastError"]),
        "claim": cluster.status()["claim"],
        "created and deleted": [seen.machines(Step::Created).len(), seen.machines(Step::Deleted).len()],
    });
    // Each sandbox has a subnet of its own.
    let address = rig.free_socket().ip().to_string();
    outcome.to_string().replace(address.rsplit_once('.').unwrap().0, "subnet")
}

fn crash_after_every_write(proxy: Proxy, quorate: Quorate) {
    proxy.clone().on_write(1, move |_| {
        quorate.restart();
        crash_after_every_write(proxy, quorate);
    });
}

/// Plays the scenarios in turn on one sandbox, and gives the outcome and the number of writes of each.
/// `arm` is called before each.
async fn play_all(config: &Config, scenarios: &[Scenario], arm: impl Fn(&Rig)) -> Vec<(String, usize)> {
    let rig = Rig::running(config.clone()).await;
    let mut results = Vec::new();
    for scenario in scenarios {
        rig.proxy().clear_faults();
        rig.proxy().forget_requests();
        arm(&rig);
        scenario.play(&rig).await;
        results.push((outcome(&rig), rig.proxy().writes().len()));
    }
    results
}

async fn assert_crashes_change_no_outcome(config: Config, scenarios: &[Scenario]) {
    let clean = play_all(&config, scenarios, |_| ()).await;
    let arm = |rig: &Rig| crash_after_every_write(rig.proxy().clone(), rig.quorate.clone());
    for ((scenario, clean), crashed) in
        scenarios.iter().zip(clean).zip(play_all(&config, scenarios, arm).await)
    {
        assert_eq!(crashed.0, clean.0, "{scenario:?} ended otherwise with a crash after every write");
        assert!(crashed.1 > 0, "{scenario:?} wrote nothing");
        println!("{scenario:?} ended as its clean run did, after {} crashes", crashed.1);
    }
}

#[tokio::test]
async fn a_crash_after_every_write_of_one_run_changes_no_outcome() {
    assert_crashes_change_no_outcome(Config::light(), &BASICS).await;
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_nor_while_the_number_of_masters_changes() {
    assert_crashes_change_no_outcome(Config::light(), &[Adoption, Growth, Shrink, FailedGrowth]).await;
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_nor_while_quorate_repairs_by_itself_or_chooses_a_size() {
    assert_crashes_change_no_outcome(Config::light(), &[Adoption, OwnRepair, Autoscaling]).await;
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_nor_with_fixed_addresses() {
    let config = Config::light().vsphere(Addressing::Claims);
    assert_crashes_change_no_outcome(config, &[Adoption, SpareAddress, OptOut]).await;
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_nor_with_a_first_try_on_bare_metal() {
    let config = Config::light().bare_metal(0).remediator(Remediator::Metal3);
    assert_crashes_change_no_outcome(config, &[Adoption, CuredByReboot, NotCuredByReboot]).await;
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_nor_while_a_member_is_removed() {
    assert_crashes_change_no_outcome(Config::stacked().secure_etcd(), &[Adoption, MemberRemoval]).await;
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_nor_while_lost_masters_are_replaced() {
    assert_crashes_change_no_outcome(Config::stacked().secure_etcd(), &[Adoption, Recovery]).await;
}

/// Here quorate keeps whatever it holds in memory, up to the one crash and again after it.
#[tokio::test]
#[ignore = "takes a sandbox for each write; `make soak-crashes` runs it"]
async fn soak_a_single_crash_after_each_write_in_turn_changes_no_outcome() {
    const AT_ONCE: usize = 4;
    let clean = play_all(&Config::light(), &BASICS, |_| ()).await;
    let crash_after = async |nth: usize| {
        let arm = |rig: &Rig| {
            let quorate = rig.quorate.clone();
            rig.proxy().on_write(nth, move |_| quorate.restart());
        };
        let crashed = play_all(&Config::light(), &BASICS, arm).await;
        for ((scenario, clean), crashed) in BASICS.iter().zip(&clean).zip(crashed) {
            assert_eq!(crashed.0, clean.0, "{scenario:?} ended otherwise with a crash after write {nth}");
        }
    };
    let most_writes = clean.iter().map(|(_, writes)| *writes).max().unwrap();
    futures::stream::iter(1..=most_writes).for_each_concurrent(AT_ONCE, crash_after).await;
    println!("{most_writes} runs, each with one crash in each scenario, ended as the clean run did");
}
