use std::time::Duration;

use quorate_e2e::{
    Cluster, Config, EtcdStep, Kind, Object, Power, Provisioning, Sandbox, Step::*, Violation,
    default_provider_spec, master_machine,
};
use serde_json::{Value, json};

use crate::support::machine_sets::give_a_set;

fn replaced(cluster: &Cluster, machine: &str) -> bool {
    cluster.machine(machine).is_none() && cluster.is_steady(3)
}

/// The message, or nothing.
fn event_about<'a>(cluster: &'a Cluster, name: &str, reason: &str) -> &'a str {
    let fits = |event: &&Value| event["involvedObject"]["name"] == name && event["reason"] == reason;
    cluster.all(Kind::EVENT).into_iter().find(fits).map_or("", |event| event["message"].text())
}

async fn check_health(sandbox: &Sandbox, annotations: Value) {
    sandbox
        .apply(&json!({
            "apiVersion": Kind::HEALTH_CHECK.api_version,
            "kind": Kind::HEALTH_CHECK.name,
            "metadata": {"name": "masters", "annotations": annotations},
            "spec": {
                "selector": {},
                "maxUnhealthy": 1,
                "nodeStartupTimeout": "0",
                "unhealthyConditions": [
                    {"type": "Ready", "status": "Unknown", "timeout": "0s"},
                    {"type": "Ready", "status": "False", "timeout": "0s"},
                ],
            },
        }))
        .await;
}

#[tokio::test]
async fn a_deleted_master_stays_until_its_successor_votes() {
    let sandbox = Config::light().start().await;
    let [a, _, _] = sandbox.first_masters();
    give_a_set(&sandbox, a).await;
    sandbox.hold_etcd(EtcdStep::Promote);

    sandbox.delete(Kind::MACHINE, a).await;
    let cluster = sandbox.wait_for("a learner", |cluster| cluster.members.len() == 4).await;
    let d = &cluster.members[3].machine;
    sandbox
        .holds_for("A votes and D does not", Duration::ZERO, |now| now.is_voter(a) && !now.is_voter(d))
        .await;
    let late_hook =
        json!({"spec": {"lifecycleHooks": {"preTerminate": [{"name": "Late", "owner": "test"}]}}});
    sandbox
        .eventually("a late hook to be refused", async || {
            let reply = sandbox.try_patch(Kind::MACHINE, &format!("{a}?dryRun=All"), late_hook.clone()).await;
            reply.message().contains("can only be removed")
        })
        .await;

    sandbox.allow_etcd(EtcdStep::Promote);
    sandbox.wait_for("the replacement", |cluster| replaced(cluster, a)).await;
    let seen = sandbox.observations();
    seen.assert_safe();
    assert_eq!(seen.steps(a), [Deleted, MemberRemoved, Released, Drained, Terminated, Gone]);
    seen.assert_order(&[(Promoted, d), (MemberRemoved, a)]);
    assert_eq!((seen.most_masters, seen.fewest_voters), (4, 3));
}

#[tokio::test]
async fn the_health_check_repairs_one_dead_master_unless_paused_or_outnumbered() {
    let sandbox = Config::light().start().await;
    let [a, b, _] = sandbox.first_masters();
    give_a_set(&sandbox, a).await;
    let a_stays = |cluster: &Cluster| !cluster.machine(a).unwrap().is_deleting();

    check_health(&sandbox, json!({"cluster.x-k8s.io/paused": ""})).await;
    sandbox.kill(a).await;
    sandbox.holds_for("a paused check deletes nothing", Duration::ZERO, a_stays).await;

    sandbox.set_node_ready(b, false);
    sandbox.wait_for("B's Node to fail", |cluster| !cluster.node_of(b).unwrap().is("Ready")).await;
    check_health(&sandbox, json!({})).await;
    sandbox.holds_for("two unhealthy masters stop repair", Duration::ZERO, a_stays).await;
    let check = sandbox.get(Kind::HEALTH_CHECK, "masters").await;
    assert_eq!(check.condition("RemediationAllowed")["reason"], "TooManyUnhealthy");

    sandbox.break_provisioning(Provisioning::Held);
    sandbox.set_node_ready(b, true);
    sandbox.wait_for("A's member to go", |cluster| cluster.member_of(a).is_none()).await;
    sandbox.fix_provisioning();
    sandbox.wait_for("the repair", |cluster| replaced(cluster, a)).await;
    let seen = sandbox.observations();
    seen.assert_safe();
    seen.assert_order(&[(MemberRemoved, a), (Joined, seen.machines(Created)[0])]);
}

#[tokio::test]
async fn the_observer_reports_masters_that_nothing_holds() {
    let sandbox = Config::light().hostile_etcd(Duration::from_secs(3600)).start().await;
    let [a, b, _] = sandbox.first_masters();

    sandbox.delete(Kind::MACHINE, a).await;
    sandbox.wait_for("A to go", |cluster| cluster.machine(a).is_none()).await;
    sandbox.observations().assert_safe();
    sandbox.delete(Kind::MACHINE, b).await;
    sandbox.wait_for("B to go", |cluster| cluster.machine(b).is_none()).await;

    assert_eq!(
        sandbox.observations().violations,
        [
            Violation::SeveralLeaving { machines: vec![a.into(), b.into()] },
            Violation::QuorumLost { live: 1, voters: 3 }
        ]
    );
}

#[tokio::test]
async fn provisioning_fails_in_the_ways_asked_for() {
    let sandbox = Config::light().start().await;
    let faults = [
        ("fails", Provisioning::Fails("no such size")),
        ("stuck", Provisioning::Stuck("quota exceeded")),
        ("no-node", Provisioning::NoNode),
        ("not-ready", Provisioning::NodeNotReady),
    ];
    for (zone, fault) in faults {
        sandbox.break_provisioning_where(move |spec| spec["placement"]["availabilityZone"] == zone, fault);
        sandbox.create(&master_machine(zone, default_provider_spec(zone))).await;
    }
    sandbox.wait_for("a Node", |cluster| cluster.node_of("not-ready").is_some()).await;
    sandbox.settle().await;

    let cluster = sandbox.cluster();
    let status = |name| &cluster.machine(name).unwrap()["status"];
    assert_eq!(
        ["fails", "stuck", "no-node", "not-ready"].map(|name| status(name)["phase"].text()),
        ["Failed", "Provisioning", "Provisioned", "Running"]
    );
    assert_eq!(status("fails")["errorMessage"], "no such size");
    assert_eq!(status("stuck")["providerStatus"]["conditions"][0]["message"], "quota exceeded");
    assert_eq!(cluster.members.len(), 3);

    sandbox.fix_provisioning();
    sandbox.register_node("no-node");
    sandbox.set_node_ready("not-ready", true);
    sandbox.delete(Kind::MACHINE, "fails").await;
    sandbox.wait_for("the other three to vote", |cluster| cluster.is_steady(6)).await;
}

#[tokio::test]
async fn a_drain_waits_for_a_cordoned_master_and_can_be_skipped_with_its_hooks() {
    let sandbox = Config::light().masters(5).hostile_etcd(Duration::ZERO).start().await;
    let [a, b, c, _, _] = sandbox.first_masters();
    let node = sandbox.cluster().instance(c).unwrap().node.clone();
    sandbox.patch(Kind::NODE, &node, json!({"spec": {"unschedulable": true}})).await;
    let hook = json!([{"name": "Hold", "owner": "test"}]);
    let skip_drain = json!({
        "metadata": {"annotations": {"machine.openshift.io/exclude-node-draining": ""}},
        "spec": {"lifecycleHooks": {"preDrain": hook, "preTerminate": hook}},
    });
    sandbox.patch(Kind::MACHINE, b, skip_drain).await;

    sandbox.delete(Kind::MACHINE, a).await;
    sandbox.delete(Kind::MACHINE, b).await;
    sandbox.settle().await;
    let cluster = sandbox.cluster();
    assert!(event_about(&cluster, a, "DrainRequeued").contains(&node), "{cluster}");
    assert!(cluster.machine(b).unwrap().is("Drained"), "{cluster}");
    assert_eq!(cluster.instance(b).unwrap().power, Power::On);

    sandbox.patch(Kind::NODE, &node, json!({"spec": {"unschedulable": null}})).await;
    sandbox.patch(Kind::MACHINE, b, json!({"spec": {"lifecycleHooks": {"preTerminate": null}}})).await;
    sandbox.wait_for("both to go", |cluster| cluster.is_steady(3)).await;
}

#[tokio::test]
async fn a_failed_drain_and_a_refused_machine_show_only_in_events() {
    let sandbox = Config::light().hostile_etcd(Duration::ZERO).start().await;
    let [a, _, _] = sandbox.first_masters();
    let set = format!("{a}-set");
    give_a_set(&sandbox, a).await;
    sandbox.refuse_new_machines(|_| Some("no such subnet".into())).await;
    let pod = sandbox.block_drain(a).await;

    sandbox.delete(Kind::MACHINE, a).await;
    let cluster = sandbox
        .wait_for("both Events", |cluster| {
            event_about(cluster, a, "DrainRequeued").contains(&pod)
                && event_about(cluster, &set, "ReconcileError").contains("no such subnet")
        })
        .await;
    assert!(cluster.machine(a).unwrap().condition("Drained").is_null() && cluster.masters().len() == 3);

    sandbox.delete(Kind::POD.within("default"), &pod).await;
    sandbox.wait_for("A to go", |cluster| cluster.machine(a).is_none()).await;
}

#[tokio::test]
async fn a_set_sheds_a_marked_machine_first_and_takes_the_rest_with_it() {
    let sandbox = Config::light().start().await;
    let [a, _, _] = sandbox.first_masters();
    let set = format!("{a}-set");
    give_a_set(&sandbox, a).await;
    sandbox.patch(Kind::MACHINE_SET, &format!("{set}/scale"), json!({"spec": {"replicas": 2}})).await;
    sandbox.wait_for("a fourth voter", |cluster| cluster.is_steady(4)).await;

    let mark = json!({"metadata": {"annotations": {"machine.openshift.io/delete-machine": "yes"}}});
    sandbox.patch(Kind::MACHINE, a, mark).await;
    sandbox.patch(Kind::MACHINE_SET, &set, json!({"spec": {"replicas": 1}})).await;
    sandbox.wait_for("the older Machine to go", |cluster| replaced(cluster, a)).await;

    sandbox.delete(Kind::MACHINE_SET, &set).await;
    let d = sandbox.observations().machines(Created)[0].to_owned();
    sandbox.wait_for("the cascade", |cluster| cluster.machine(&d).unwrap().is_deleting()).await;
    sandbox
        .holds_for("etcd's hook keeps the third voter", Duration::ZERO, |cluster| cluster.is_voter(&d))
        .await;
}

#[tokio::test]
async fn a_set_whose_adoption_meets_a_conflict_makes_a_spare_and_then_sheds_it() {
    let sandbox = Config::light().start().await;
    let [a, _, _] = sandbox.first_masters();
    sandbox.break_provisioning(Provisioning::Held);
    sandbox.conflict_adoptions(1);
    give_a_set(&sandbox, a).await;
    sandbox.wait_for("a Machine to be shed", |_| !sandbox.observations().machines(Deleted).is_empty()).await;
    assert_eq!(sandbox.observations().most_masters, 4);
}
