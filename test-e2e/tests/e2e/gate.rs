//! Deleting masters. In hostile mode nothing but the gate stands between a deletion and the instance.

use std::time::Duration;

use quorate_e2e::{Config, EtcdStep, Kind, Object, Operand, Provisioning, Step::*};
use serde_json::json;

use crate::support::rig::*;

/// Asserts that a deleting master stays a live voter with both of our hooks.
async fn assert_held(rig: &Rig, machine: &str) {
    rig.stays(&format!("{machine} is held"), |cluster| {
        cluster.member_of(machine).is_some_and(|member| member.is_voter && member.is_live)
            && cluster.machine(machine).is_some_and(|it| it.hooks("preDrain").contains(&"ControlPlaneQuorum"))
    })
    .await;
}

#[tokio::test]
async fn a_deleted_master_keeps_running_and_voting_while_the_cloud_refuses_its_successor() {
    let rig = Rig::adopted(hostile(), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::Stuck("InsufficientInstanceCapacity"));
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_for("the provider's error", |cluster| {
        cluster.status()["replacement"]["lastError"].text().contains("InsufficientInstanceCapacity")
    })
    .await;
    assert_held(&rig, a).await;
    let held = format!(r#"quorate_deletions_held{{machine="{a}",reason="SlotNotFilled"}}"#);
    assert_eq!(rig.quorate.metric(&held).await, Some(1.0));

    rig.fix_provisioning();
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    let past = &cluster.status()["history"][0];
    assert_eq!(["machine", "cause", "result"].map(|field| past[field].text()), [a, "Deleted", "Succeeded"]);
    let seen = rig.observations();
    seen.assert_order(&[(Promoted, past["newMachine"].text()), (Released, a), (Terminated, a)]);
}

#[tokio::test]
async fn when_etcds_operator_removes_the_second_deleted_master_first_that_one_goes_first() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, b, _] = rig.first_masters();
    rig.set_removal_order(&[b, a]);
    rig.hold_etcd_for(EtcdStep::Remove, a);
    rig.delete(Kind::MACHINE, a).await;
    rig.delete(Kind::MACHINE, b).await;
    rig.wait_for("B to go", |cluster| cluster.machine(b).is_none()).await;
    rig.wait_until_held(a, "EtcdOperatorHook").await;
    rig.allow_etcd(EtcdStep::Remove);
    rig.wait_until_replaced(&[a, b], 3).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn two_replacements_that_got_nodes_and_never_voted_are_released_and_the_third_joins() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Promote);
    // The installer would stall for good on the first Node, once that has lost its member. So the second
    // learner keeps it waiting until the third Node is listed, which it then takes first.
    rig.hold_etcd(EtcdStep::CatchUp);
    rig.delete(Kind::MACHINE, a).await;
    let mut failed = Vec::new();
    for nth in 1..=2 {
        let name = rig.wait_for_new_master(nth).await;
        if nth == 1 {
            rig.allow_etcd_for(EtcdStep::CatchUp, &name);
        }
        rig.wait_for("a learner whose Machine has its Node", |cluster| {
            cluster.member_of(&name).is_some() && cluster.machine(&name).unwrap().node_name().is_some()
        })
        .await;
        // The budget is away meanwhile, so that both are still there when the third joins.
        rig.suppress_budget(true).await;
        rig.delete(Kind::MACHINE, &name).await;
        rig.wait_until_held(&name, "BudgetMissing").await;
        failed.push(name);
    }
    let third = rig.wait_for_new_master(3).await;
    rig.wait_for("the third Node to be listed", |it| it.revisions_of(Operand::Etcd, &third).is_some()).await;
    rig.allow_etcd(EtcdStep::Promote);
    rig.allow_etcd(EtcdStep::CatchUp);
    rig.wait_for("the third to vote", |cluster| cluster.is_voter(&third)).await;
    rig.suppress_budget(false).await;
    rig.wait_until_replaced(&[a, &failed[0], &failed[1]], 3).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_dead_master_is_released_though_the_budget_allows_nothing_and_a_healthy_one_is_held() {
    let rig = Rig::adopted(hostile(), json!({"disableNodeAutoRepair": true})).await;
    let [a, b, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::Held);
    rig.kill(a).await;
    assert_eq!(rig.cluster().budget()["status"]["disruptionsAllowed"], 0);
    rig.delete(Kind::MACHINE, b).await;
    rig.wait_until_held(b, "VoterUnhealthy").await;
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_for("A to go", |cluster| cluster.machine(a).is_none()).await;
    assert_held(&rig, b).await;

    rig.fix_provisioning();
    rig.wait_until_replaced(&[a, b], 3).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_master_that_skips_its_drain_is_still_held_until_a_person_overrides_the_gate() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::Held);
    let skip = json!({"metadata": {"annotations": {"machine.openshift.io/exclude-node-draining": ""}}});
    rig.patch(Kind::MACHINE, a, skip).await;
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_for("the drain to be skipped", |cluster| cluster.machine(a).unwrap().is("Drained")).await;
    assert_held(&rig, a).await;

    rig.quorate.kill();
    rig.patch(Kind::MACHINE, a, json!({"spec": {"lifecycleHooks": null}})).await;
    rig.wait_for("A to go", |cluster| cluster.machine(a).is_none()).await;
}

#[tokio::test]
async fn a_stale_cache_releases_nothing() {
    let rig = Rig::adopted(hostile(), json!({"disableNodeAutoRepair": true})).await;
    let [a, b, _] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Remove);
    rig.create(&quorate_e2e::master_machine("extra", quorate_e2e::default_provider_spec("z"))).await;
    rig.wait_for("a fourth voter", |cluster| cluster.status()["readyReplicas"] == 4).await;
    rig.wait_for_event("HooksAdded").await;
    rig.wait_until_idle().await;
    for kind in [Kind::NODE, Kind::POD, Kind::BUDGET] {
        rig.proxy().delay_watch(kind, Duration::from_secs(600));
    }
    rig.kill(b).await;
    assert_eq!(rig.cluster().status_of(b)["ready"], true, "the cache is meant to be stale");
    rig.delete(Kind::MACHINE, "extra").await;
    rig.wait_until_held("extra", "VoterUnhealthy").await;
    assert_held(&rig, "extra").await;
    assert!(rig.cluster().is_voter(a));
}

#[tokio::test]
async fn a_voter_keeps_its_last_hook_when_another_dies_while_one_list_of_a_live_read_hangs() {
    const HANG: Duration = Duration::from_secs(10);
    let rig = Rig::adopted(hostile(), json!({"disableNodeAutoRepair": true})).await;
    let [a, b, _] = rig.first_masters();
    let pod = rig.block_drain(a).await;
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_for("A's drain to begin", |cluster| cluster.machine(a).unwrap().hooks("preDrain").is_empty())
        .await;
    rig.wait_until_idle().await;

    // The end of the drain sets off the read that the last hook would go on.
    rig.proxy().forget_requests();
    rig.proxy().delay_list(Kind::CONFIG_MAP, HANG);
    rig.delete(Kind::POD.within("default"), &pod).await;
    rig.eventually("every other list to be answered", async || {
        let mut lists = rig.proxy().requests();
        lists.retain(|request| request.is_list() && request.status.is_some());
        [Kind::NODE, Kind::POD, Kind::BUDGET]
            .iter()
            .all(|&kind| lists.iter().any(|list| list.is("GET", kind)))
    })
    .await;
    rig.kill(b).await;

    let keeps_its_hook = |cluster: &quorate_e2e::Cluster| {
        cluster.is_voter(a) && cluster.machine(a).is_some_and(|it| !it.hooks("preTerminate").is_empty())
    };
    // No plan can end while the list hangs. A hook that is taken off stays off, so the check after this one sees that too.
    rig.holds_for("A keeps its last hook", HANG, keeps_its_hook).await;
    rig.proxy().clear_faults();
    rig.wait_for("quorate to see B dead", |cluster| cluster.status_of(b)["ready"] == false).await;
    rig.stays("A keeps its last hook", keeps_its_hook).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_release_that_arrives_late_is_refused_once_a_successor_has_withdrawn_it() {
    let rig = Rig::adopted(hostile(), json!({"disableNodeAutoRepair": true})).await;
    let [a, b, _] = rig.first_masters();
    let mut release = rig.proxy().hold_next(|request| {
        request.is("PATCH", Kind::MACHINE) && request.body.to_string().contains("released-at")
    });
    rig.delete(Kind::MACHINE, a).await;
    release.arrived().await;
    rig.quorate.kill();
    assert_eq!(rig.get(Kind::CONTROL_PLANE, "cluster").await["status"]["claim"]["machine"], a);

    rig.kill(b).await;
    rig.quorate.restart();
    rig.wait_for_event("ClaimWithdrawn").await;
    assert_eq!(release.release().await, 409);
    assert_held(&rig, a).await;
}

#[tokio::test]
async fn five_masters_that_are_all_deleted_leave_one_at_a_time() {
    let rig = Rig::adopted(hostile().masters(5), json!({})).await;
    let masters = rig.first_masters::<5>();
    futures::future::join_all(masters.map(|name| rig.delete(Kind::MACHINE, name))).await;
    rig.wait_until_replaced(&masters, 5).await;
    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!(seen.fewest_live_voters, 5);
}
