//! The stand-ins for OpenShift's revisions, with no quorate.

use std::time::Duration;

use quorate_e2e::Operand::{self, ApiServer, Etcd};
use quorate_e2e::{
    Cluster, Config, EtcdStep, Kind, Object, Pace, Provisioning, Release, Sandbox, Step, Violation,
    default_provider_spec, master_machine,
};
use serde_json::json;

async fn add_master(sandbox: &Sandbox, name: &str) {
    sandbox.create(&master_machine(name, default_provider_spec("us-east-1a"))).await;
}

async fn wait_for_installer(sandbox: &Sandbox, operand: Operand, machine: &str) -> Cluster {
    let is_there = |cluster: &Cluster| cluster.installing_on(operand) == Some(machine);
    sandbox.wait_for(&format!("{operand:?}'s installer to reach {machine}"), is_there).await
}

/// For several installer pods and restarts.
async fn stays(sandbox: &Sandbox, description: &str, condition: impl FnMut(&Cluster) -> bool) {
    sandbox.holds_for(description, Duration::from_millis(500), condition).await;
}

fn listed_voters(cluster: &Cluster) -> usize {
    cluster.find(Kind::CONFIG_MAP, "etcd-endpoints").unwrap()["data"].as_object().unwrap().len()
}

#[tokio::test]
async fn a_new_master_joins_after_three_revisions_and_its_vote_restarts_every_member_and_api_server() {
    let sandbox = Config::light().start().await;
    let [a, b, c] = sandbox.first_masters();
    let before = sandbox.cluster();
    sandbox.hold_etcd(EtcdStep::Revision);
    sandbox.hold_etcd(EtcdStep::NewRevision);
    add_master(&sandbox, "d").await;
    let cluster = wait_for_installer(&sandbox, Etcd, "d").await;
    assert_eq!(cluster.revisions_of(Etcd, "d"), Some((0, before.latest_revision(Etcd))));
    stays(&sandbox, "D has no guard and no member", |now| {
        now.guard_of("d").is_none() && now.member_of("d").is_none()
    })
    .await;

    sandbox.allow_etcd(EtcdStep::Revision);
    sandbox.wait_for("D's guard", |cluster| cluster.guard_of("d").is_some()).await;
    stays(&sandbox, "the old revision gives D no member", |now| now.member_of("d").is_none()).await;

    sandbox.allow_etcd(EtcdStep::NewRevision);
    let after = sandbox.wait_for("four voters", |cluster| cluster.is_steady(4)).await;
    let seen = sandbox.observations();
    seen.assert_safe();
    assert_eq!(seen.restarted(Etcd), ["d", a, b, c]);
    assert!([a, b, c].iter().all(|name| seen.restarted(ApiServer).contains(name)));
    assert_eq!(Operand::ALL.map(|it| after.latest_revision(it) - before.latest_revision(it)), [4, 1, 0, 0]);
    assert!(
        Operand::ALL.iter().all(|&it| after.revisions_of(it, "d") == Some((after.latest_revision(it), 0)))
    );

    // One revision for the member, one for the Node, and one for its certificates after a moment's calm.
    sandbox.delete(Kind::MACHINE, "d").await;
    let end = sandbox.wait_for("three voters", |cluster| cluster.is_steady(3)).await;
    assert_eq!(end.latest_revision(Etcd) - after.latest_revision(Etcd), 3);
}

#[tokio::test]
async fn when_the_node_that_the_installer_stalls_on_goes_one_of_two_voters_is_restarted() {
    let sandbox = Config::light().start().await;
    let [a, b, _] = sandbox.first_masters();
    sandbox.kill(a).await;
    sandbox.delete(Kind::MACHINE, a).await;
    let cluster = sandbox.wait_for("A to go", |cluster| cluster.machine(a).is_none()).await;
    stays(&sandbox, "the quorum check holds the revision back", |now| !now.is_behind(Etcd)).await;
    assert_eq!(listed_voters(&cluster), 2);

    sandbox.break_provisioning(Provisioning::NodeNotReady);
    add_master(&sandbox, "d").await;
    wait_for_installer(&sandbox, Etcd, "d").await;
    stays(&sandbox, "nothing restarts", |_| sandbox.observations().restarted(Etcd).is_empty()).await;
    sandbox.delete(Kind::MACHINE, "d").await;
    sandbox.wait_for("B to restart", |_| sandbox.observations().restarted(Etcd).contains(&b)).await;
    assert_eq!(sandbox.observations().violations[0], Violation::QuorumLost { live: 1, voters: 2 });
}

#[tokio::test]
async fn a_dead_voter_at_the_latest_revision_does_not_keep_the_next_one_from_restarting() {
    let sandbox = Config::light().start().await;
    let [a, _, _] = sandbox.first_masters();
    sandbox.hold_etcd_for(EtcdStep::Revision, a);
    add_master(&sandbox, "d").await;
    assert!(wait_for_installer(&sandbox, Etcd, a).await.is_voter("d"));
    sandbox.kill("d").await;
    sandbox.allow_etcd(EtcdStep::Revision);
    sandbox.wait_for("the revision to end", |cluster| !cluster.is_behind(Etcd)).await;
    assert_eq!(sandbox.observations().violations, vec![Violation::QuorumLost { live: 2, voters: 4 }; 3]);
}

#[tokio::test]
async fn cached_health_lets_a_revision_start_just_after_a_death() {
    let pace = Pace { health_cache: Duration::from_secs(600), ..Pace::default() };
    let sandbox = Config::light().pace(pace).start().await;
    let [a, _, _] = sandbox.first_masters();
    // With the Node gone, the installer has nothing to stall on.
    sandbox.terminate_instance(a);
    let cluster = sandbox.wait_for("a restart", |_| !sandbox.observations().restarted(Etcd).is_empty()).await;
    assert!(cluster.node_of(a).is_none() && cluster.machine(a).is_some(), "{cluster}");
    assert_eq!(sandbox.observations().violations[0], Violation::QuorumLost { live: 1, voters: 3 });
}

#[tokio::test]
async fn up_to_4_17_the_voter_list_freezes_at_two_members_until_a_node_is_behind() {
    let sandbox = Config::light().release(Release::UpTo4_17).start().await;
    let [a, _, _] = sandbox.first_masters();
    assert_eq!(
        sandbox.get(Kind::CLUSTER_VERSION, "version").await["status"]["desired"]["version"],
        "4.17.20"
    );
    sandbox.kill(a).await;
    sandbox.delete(Kind::MACHINE, a).await;
    sandbox.wait_for("A to go", |cluster| cluster.machine(a).is_none()).await;
    stays(&sandbox, "A is listed", |now| (listed_voters(now), now.voters().len()) == (3, 2)).await;

    sandbox.break_provisioning(Provisioning::NodeNotReady);
    add_master(&sandbox, "d").await;
    sandbox.wait_for("the list to thaw", |cluster| listed_voters(cluster) == 2).await;
}

#[tokio::test]
async fn only_4_18_removes_a_learner_that_never_started() {
    for release in [Release::UpTo4_17, Release::Only4_18, Release::From4_19] {
        let sandbox = Config::light().release(release).start().await;
        sandbox.break_provisioning(Provisioning::EtcdNeverStarts);
        add_master(&sandbox, "d").await;
        sandbox.wait_for("a learner", |cluster| cluster.member_of("d").is_some()).await;
        sandbox.delete(Kind::MACHINE, "d").await;
        if release != Release::Only4_18 {
            stays(&sandbox, "etcd's hook holds D", |now| {
                now.installing_on(Etcd) == Some("d")
                    && !now.machine("d").unwrap().hooks("preDrain").is_empty()
            })
            .await;
            sandbox.remove_member("d").await;
        }
        sandbox.wait_for("D to go", |cluster| cluster.machine("d").is_none()).await;
        assert!(sandbox.observations().machines(Step::Promoted).is_empty());
    }
}

#[tokio::test]
async fn the_installer_waits_for_a_slow_learner_and_goes_on_once_it_runs() {
    let sandbox = Config::light().start().await;
    sandbox.hold_etcd(EtcdStep::CatchUp);
    sandbox.hold_etcd(EtcdStep::Promote);
    add_master(&sandbox, "d").await;
    sandbox.wait_for("a learner", |cluster| cluster.member_of("d").is_some()).await;
    stays(&sandbox, "the installer waits", |now| now.installing_on(Etcd) == Some("d")).await;
    sandbox.allow_etcd(EtcdStep::CatchUp);
    let cluster = sandbox.wait_for("the revision to end", |cluster| !cluster.is_behind(Etcd)).await;
    assert!(!cluster.is_voter("d") && sandbox.observations().restarted(Etcd) == sandbox.first_masters::<3>());
}

#[tokio::test]
async fn a_guard_notices_late_both_ways_and_an_api_server_can_crash_loop() {
    let lag = Duration::from_millis(1500);
    let pace = Pace { guard_fails_after: lag, guard_recovers_after: lag, ..Pace::default() };
    let sandbox = Config::light().pace(pace).start().await;
    let [a, b, _] = sandbox.first_masters();
    let guard_is_ready = |cluster: &Cluster| cluster.guard_of(a).unwrap().is("Ready");
    sandbox.hold_etcd(EtcdStep::Revision);
    sandbox.request_revision(Etcd);
    wait_for_installer(&sandbox, Etcd, a).await;

    let stopped = std::time::Instant::now();
    sandbox.set_etcd_running(a, false);
    let cluster = sandbox.wait_for("the guard to fail", |cluster| !guard_is_ready(cluster)).await;
    assert!(stopped.elapsed() >= lag && cluster.node_of(a).unwrap().is("Ready"));
    sandbox.allow_etcd_for(EtcdStep::Revision, a);
    sandbox.wait_for("A's new manifest", |_| sandbox.observations().restarted(Etcd) == [a]).await;
    sandbox.set_etcd_running(a, true);
    assert!(!guard_is_ready(&wait_for_installer(&sandbox, Etcd, b).await));
    sandbox.wait_for("the guard to recover", guard_is_ready).await;

    sandbox.set_api_server_crash_looping(b, true);
    sandbox.request_revision(ApiServer);
    wait_for_installer(&sandbox, ApiServer, b).await;
    stays(&sandbox, "the revision is stuck", |now| now.installing_on(ApiServer) == Some(b)).await;
    sandbox.set_api_server_crash_looping(b, false);
    sandbox.wait_for("the revision to end", |cluster| !cluster.is_behind(ApiServer)).await;
}

async fn set_node_finalizers(sandbox: &Sandbox, machine: &str, finalizers: &[&str]) -> String {
    let node = sandbox.cluster().instance(machine).unwrap().node.clone();
    sandbox.patch(Kind::NODE, &node, json!({"metadata": {"finalizers": finalizers}})).await;
    node
}

#[tokio::test]
async fn a_node_that_a_finalizer_keeps_is_still_counted_and_outlasts_its_machine() {
    let pace = Pace { health_cache: Duration::from_secs(600), ..Pace::default() };
    let sandbox = Config::light().pace(pace).start().await;
    let [a, _, _] = sandbox.first_masters();
    let node = set_node_finalizers(&sandbox, a, &["example.com/keep"]).await;
    sandbox.terminate_instance(a);
    sandbox.wait_for("the cloud to delete A's Node", |now| now.node_of(a).unwrap().is_deleting()).await;
    stays(&sandbox, "the Node is counted, and no revision starts", |now| {
        !now.is_behind(Etcd)
            && now.revisions_of(Etcd, a).is_some()
            && now.budget()["spec"]["minAvailable"] == 2
    })
    .await;
    let log = std::fs::read_to_string(sandbox.folder().join("sandbox.log")).unwrap();
    assert_eq!(log.matches(&format!("delete Node {node}")).count(), 1);

    sandbox.delete(Kind::MACHINE, a).await;
    let cluster = sandbox.wait_for("A to go", |cluster| cluster.machine(a).is_none()).await;
    assert!(cluster.node_of(a).is_some(), "{cluster}");
}

#[tokio::test]
async fn a_node_that_is_being_deleted_gets_no_member() {
    let sandbox = Config::light().start().await;
    sandbox.hold_etcd(EtcdStep::Join);
    add_master(&sandbox, "d").await;
    sandbox.wait_for("D's guard", |cluster| cluster.guard_of("d").is_some()).await;
    let node = set_node_finalizers(&sandbox, "d", &["example.com/keep"]).await;
    sandbox.delete(Kind::NODE, &node).await;
    sandbox.allow_etcd(EtcdStep::Join);
    stays(&sandbox, "D has no member", |now| now.member_of("d").is_none()).await;
}

#[tokio::test]
async fn node_names_in_the_voter_list_start_a_revision_while_a_dead_member_is_cached_as_healthy() {
    let pace = Pace { health_cache: Duration::from_secs(600), ..Pace::default() };
    let sandbox = Config::light().pace(pace).start().await;
    let [a, _, _] = sandbox.first_masters();
    sandbox.kill(a).await;
    sandbox.list_nodes_as_voters(true).await;
    let cluster = wait_for_installer(&sandbox, Etcd, a).await;
    let (listed, dead) =
        (cluster.find(Kind::CONFIG_MAP, "etcd-endpoints").unwrap(), cluster.instance(a).unwrap());
    assert_eq!((listed_voters(&cluster), &listed["data"][&dead.node]), (3, &json!(dead.address)));
    sandbox.list_nodes_as_voters(false).await;
}

#[tokio::test]
async fn a_node_that_comes_first_keeps_a_dead_member_in_until_the_operator_restarts() {
    let sandbox = Config::light().start().await;
    let [a, _, _] = sandbox.first_masters();
    sandbox.kill(a).await;
    sandbox.hold_etcd(EtcdStep::Remove);
    sandbox.delete(Kind::MACHINE, a).await;
    add_master(&sandbox, "d").await;
    wait_for_installer(&sandbox, Etcd, "d").await;
    sandbox.allow_etcd(EtcdStep::Remove);
    sandbox.holds_for("A votes", Pace::default().dead_member_removal * 3, |now| now.is_voter(a)).await;

    sandbox.restart_etcd_operator();
    sandbox.wait_for("A's member to go", |cluster| cluster.member_of(a).is_none()).await;
}

#[tokio::test]
async fn a_dead_members_removal_is_slow_and_waits_for_no_node_to_show_the_death() {
    let pace = Pace { dead_member_removal: Duration::from_secs(2), ..Pace::default() };
    let sandbox = Config::light().pace(pace).node_grace(Duration::from_secs(600)).start().await;
    let [a, _, _] = sandbox.first_masters();
    sandbox
        .patch(
            Kind::MACHINE,
            a,
            json!({"spec": {"lifecycleHooks": {"preTerminate": [{"name": "Keep", "owner": "test"}]}}}),
        )
        .await;
    sandbox.power_off(a);
    let asked = std::time::Instant::now();
    sandbox.delete(Kind::MACHINE, a).await;
    let cluster = sandbox.wait_for("A's member to go", |cluster| cluster.member_of(a).is_none()).await;
    assert!(asked.elapsed() >= pace.dead_member_removal && cluster.node_of(a).unwrap().is("Ready"));
}

#[tokio::test]
async fn of_six_voters_three_are_removed_before_any_restart() {
    let sandbox = Config::light().start().await;
    for name in ["d", "e", "f"] {
        add_master(&sandbox, name).await;
    }
    sandbox.wait_for("six voters", |cluster| cluster.is_steady(6)).await;
    sandbox.hold_etcd(EtcdStep::Remove);
    for name in sandbox.first_masters::<3>() {
        sandbox.delete(Kind::MACHINE, name).await;
    }
    sandbox.hold_etcd(EtcdStep::Revision);
    sandbox.allow_etcd(EtcdStep::Remove);
    sandbox.wait_for("three voters", |cluster| cluster.voters() == ["d", "e", "f"]).await;
}
