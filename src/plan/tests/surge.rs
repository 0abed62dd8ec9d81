//! Several successors at once, and the next successor before the calm.

use quorate_api::ReplacementResult;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    rollout::{resize_to, resizing},
};
use crate::plan::MemberChange;

const NOTHING: [&str; 0] = [];

fn only(step: &str, steps: Vec<String>) -> Vec<String> {
    steps.iter().filter_map(|it| Some(it.strip_prefix(step)?.trim().into())).collect()
}

pub fn surge_of(masters: u8, max_surge: i32) -> Cluster {
    let mut cluster = Cluster::adopted(masters);
    cluster.calm_down();
    cluster.set_spec(resize_to("m5.2xlarge"));
    cluster.control_plane.spec.rollout.max_surge = Some(max_surge);
    cluster
}

/// Gives the three successors too.
pub fn surging() -> (Cluster, [String; 3]) {
    let mut cluster = surge_of(3, 3);
    cluster.settle();
    let successors = [0, 1, 2].map(|slot| cluster.newest(slot));
    (cluster, successors)
}

/// Six vote, and `settleTime` is about to end.
fn nearly_settled() -> (Cluster, [String; 3]) {
    let (mut cluster, successors) = surging();
    successors.iter().for_each(|new| cluster.join(new));
    cluster.calm_down();
    assert_eq!([0, 119].map(|seconds| cluster.steps_after(seconds)).concat(), NOTHING);
    (cluster, successors)
}

/// The first of the three deletions has been sent.
fn first_is_deleted() -> (Cluster, [String; 3]) {
    let (mut cluster, successors) = nearly_settled();
    cluster.pass_time(1);
    cluster.pass_alone();
    assert_eq!(cluster.machines().iter().filter(|it| it.metadata.is_deleting()).count(), 1);
    (cluster, successors)
}

#[test]
fn no_more_successors_are_made_at_once_than_max_surge() {
    for (masters, max_surge) in [(3, 1), (3, 2), (3, 3), (5, 3)] {
        let detached = only("MachineDetached", surge_of(masters, max_surge).settle());
        assert_eq!(detached, ["m-0", "m-1", "m-2"][..max_surge as usize]);
    }
}

#[test]
fn a_master_joins_a_surge_only_while_all_is_well_and_nothing_holds_rollouts() {
    let spoilers: [Spoil; 7] = [
        |it| it.set_guard("m-2", false),
        |it| it.delete("m-0"),
        |it| it.control_plane.spec.rollout.paused = true,
        |it| it.control_plane.spec.replicas = Some(5),
        |it| it.snapshot.budget = Ok(None),
        |it| {
            let new = it.newest(0);
            it.control_plane.spec.rollout.max_attempts = Some(3);
            it.fail(&new, "no capacity");
        },
        |it| {
            let new = it.newest(0);
            it.join(&new);
            it.set_guard(&new, false);
        },
    ];
    let detached_after = |spoil: Spoil| {
        let mut cluster = surge_of(3, 1);
        cluster.settle();
        cluster.control_plane.spec.rollout.max_surge = Some(3);
        spoil(&mut cluster);
        only("MachineDetached", cluster.settle()).len()
    };
    assert_eq!((detached_after(|_| ()), spoilers.map(detached_after)), (2, [0; 7]));
}

#[test]
fn no_old_master_goes_until_every_successor_votes() {
    let (mut cluster, [d, e, f]) = surging();
    [&d, &e].into_iter().for_each(|new| cluster.join(new));
    cluster.calm_down();
    assert_eq!([0, 600].map(|seconds| cluster.steps_after(seconds)).concat(), NOTHING);
    assert_eq!(cluster.wait_of("m-0").reason, "OtherSuccessorPending");
    cluster.join(&f);
    cluster.calm_down();
    assert_eq!([0, 119].map(|seconds| cluster.steps_after(seconds)).concat(), NOTHING);
    assert_eq!(only("OldMasterDeleted", cluster.steps_after(1)), ["m-0", "m-1", "m-2"]);
}

#[test]
fn no_old_master_goes_while_one_successors_api_server_fails() {
    let (mut cluster, [_, _, f]) = nearly_settled();
    let message = format!("pod/kube-apiserver-node-{f} container \"c\" is waiting: CrashLoopBackOff");
    cluster.api_server().conditions = from_json(json!([{"type": "StaticPodsDegraded", "message": message}]));
    assert_eq!(cluster.steps_after(1), NOTHING);
}

#[test]
fn the_others_follow_the_first_deletion_though_that_starts_a_revision() {
    let (mut cluster, [d, ..]) = first_is_deleted();
    cluster.start_revision_on(&d);
    assert_eq!(only("OldMasterDeleted", cluster.settle()), ["m-1", "m-2"]);
}

#[test]
fn they_do_not_follow_beside_an_unhealthy_voter_and_then_need_calm_again() {
    let (mut cluster, [d, ..]) = first_is_deleted();
    cluster.start_revision_on(&d);
    cluster.set_guard(&d, false);
    assert_eq!(only("OldMasterDeleted", cluster.settle()), NOTHING);
    cluster.set_guard(&d, true);
    assert_eq!(only("OldMasterDeleted", cluster.settle()), NOTHING);
}

#[test]
fn they_do_not_follow_a_persons_deletion() {
    let (mut cluster, [d, ..]) = nearly_settled();
    cluster.delete("m-0");
    cluster.start_revision_on(&d);
    assert_eq!(only("OldMasterDeleted", cluster.steps_after(1)), NOTHING);
}

/// The successors in these slots vote, and kube-apiserver's installer is stuck on m-1. Gives the masters that go.
fn deleted_past_a_stuck_installer(slots: &[usize]) -> (Cluster, Vec<String>) {
    let (mut cluster, successors) = surging();
    slots.iter().for_each(|slot| cluster.join(&successors[*slot]));
    cluster.calm_down();
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(super::installer::etcd_hook());
    let api_server = cluster.api_server();
    api_server.latest_available_revision += 1;
    let stuck_on = api_server.node_statuses.iter_mut().find(|it| it.node_name == "node-m-1").unwrap();
    stuck_on.target_revision = api_server.latest_available_revision;
    let steps = [0, 900, 120].map(|seconds| cluster.steps_after(seconds)).concat();
    (cluster, only("OldMasterDeleted", steps))
}

#[test]
fn past_a_stuck_api_server_rollout_the_old_masters_go_one_by_one() {
    let (mut cluster, deleted) = deleted_past_a_stuck_installer(&[0, 1, 2]);
    assert_eq!(deleted, ["m-0"]);
    cluster.remove_member("m-0");
    cluster.lift_etcd_hook("m-0");
    assert_eq!(
        only("OldMasterDeleted", [0, 120].map(|seconds| cluster.steps_after(seconds)).concat()),
        NOTHING
    );
}

#[test]
fn the_master_that_an_installer_is_stuck_on_does_not_wait_for_its_fellows() {
    assert_eq!(deleted_past_a_stuck_installer(&[0, 1]).1, ["m-1"]);
}

#[test]
fn the_fifth_master_is_made_while_the_fourths_revision_rolls_unless_that_cannot_be_read() {
    for is_readable in [true, false] {
        let mut cluster = Cluster::adopted(3);
        cluster.calm_down();
        cluster.scale(5);
        let fourth = cluster.newest(3);
        cluster.join(&fourth);
        cluster.start_revision_on("m-1");
        if !is_readable {
            cluster.snapshot.etcd_operator = Err(crate::model::Unreadable("Forbidden.".into()));
        }
        assert_eq!(only("MachineSetCreated", cluster.settle()).len(), usize::from(is_readable));
    }
}

#[test]
fn one_failure_undoes_the_whole_change() {
    let (mut cluster, [d, e, f]) = surging();
    [&d, &e].into_iter().for_each(|new| cluster.join(new));
    cluster.calm_down();
    cluster.fail(&f, "the size is not offered in this zone");
    let steps = [0, 600].map(|seconds| cluster.steps_after(seconds)).concat();
    let mut reattached = only("MachineReattached", steps.clone());
    reattached.sort();
    assert_eq!(
        (reattached, only("OldMasterDeleted", steps)),
        (["m-0", "m-1", "m-2"].map(String::from).into(), vec![])
    );
}

#[test]
fn a_successor_with_no_quota_waits_for_the_next_turn_and_its_request_stands() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"rollout": {"maxSurge": 3, "maxAttempts": 1}}));
    ["m-0", "m-1"].into_iter().for_each(|name| cluster.ask_to_replace(name));
    cluster.settle();
    let [d, e] = [0, 1].map(|slot| cluster.newest(slot));
    cluster.fail(&e, "VcpuLimitExceeded: You have requested more vCPU capacity");
    assert_eq!(cluster.settle()[0], "MachineReattached m-1");
    cluster.terminate(&e);
    assert_eq!(cluster.settle(), NOTHING);
    let status = cluster.plan().status;
    assert_eq!((status.history[0].result, status.rollback), (ReplacementResult::Postponed, None));

    cluster.join(&d);
    cluster.settle();
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    assert_eq!(cluster.settle(), ["MachineDetached m-1"]);
}

#[test]
fn throttling_postpones_nobody_and_an_error_that_has_passed_keeps_nobody_out_of_the_surge() {
    let say = |cluster: &mut Cluster, name: &str, conditions| {
        cluster.machine(name).status.provider_status = json!({"conditions": conditions});
        cluster.settle()
    };
    let mut cluster = surge_of(3, 2);
    cluster.settle();
    cluster.control_plane.spec.rollout.max_surge = Some(3);
    let e = cluster.newest(1);
    assert_eq!(
        say(&mut cluster, &e, json!([{"status": "False", "message": "RequestLimitExceeded"}])),
        NOTHING
    );
    assert_eq!(say(&mut cluster, &e, json!([])), ["MachineDetached m-2"]);
}

#[test]
fn the_first_slot_does_not_rejoin_the_surge_that_it_was_postponed_from() {
    let mut cluster = surge_of(3, 1);
    cluster.settle();
    cluster.control_plane.spec.rollout.max_surge = Some(2);
    cluster.steps_after(5);
    let d = cluster.newest(0);
    cluster.fail(&d, "QuotaExceeded");
    cluster.steps_after(5);
    cluster.terminate(&d);
    assert_eq!(
        only("MachineDetached", [0, 200].map(|seconds| cluster.steps_after(seconds)).concat()),
        NOTHING
    );
}

#[test]
fn of_replacements_that_end_together_the_last_waits_for_calm() {
    let (mut cluster, successors) = surging();
    cluster.set_spec(json!({}));
    cluster.settle();
    successors.iter().for_each(|new| cluster.terminate(new));
    cluster.settle();
    assert_eq!(cluster.plan().status.replacements().map(|it| it.slot).collect::<Vec<_>>(), [2]);
}

#[test]
fn successors_that_do_not_vote_yet_give_their_quota_up_to_a_slot_whose_master_is_deleted() {
    let (mut cluster, [d, _, f]) = surging();
    cluster.join(&d);
    cluster.control_plane.spec.rollout.max_attempts = Some(3);
    cluster.delete("m-2");
    cluster.fail(&f, "QuotaExceeded");
    assert_eq!(only("MachineReattached", cluster.settle()), ["m-1"]);
}

#[test]
fn with_quota_for_none_the_change_is_rolled_back() {
    let (mut cluster, successors) = surging();
    successors.iter().for_each(|new| cluster.fail(new, "Quota exceeded for cores"));
    cluster.settle();
    assert!(cluster.plan().status.rollback.is_some());
}

#[test]
fn the_leadership_moves_with_the_first_deletion_to_a_successor() {
    let (mut cluster, successors) = nearly_settled();
    cluster.manage_members();
    cluster.membership().leader = Some("id-m-2".into());
    assert_eq!(cluster.plan().leadership_move, None);
    cluster.pass_time(1);
    let change = cluster.plan().leadership_move.unwrap().change;
    assert!(successors.iter().any(|new| change == MemberChange::MoveLeadershipTo(format!("id-{new}"))));
}

#[test]
fn the_next_successor_starts_as_soon_as_the_old_master_has_gone_unless_the_revision_is_stuck() {
    for is_stuck in [false, true] {
        let (mut cluster, new) = resizing();
        cluster.join(&new);
        cluster.settle();
        cluster.control_plane.spec.rollout.paused = true;
        cluster.remove_member("m-0");
        cluster.terminate("m-0");
        cluster.calm_down();
        cluster.start_revision_on("m-2");
        cluster.budget().status.disruptions_allowed = 0;
        cluster.settle();
        cluster.control_plane.spec.rollout.paused = false;
        let started = cluster.steps_after(if is_stuck { 900 } else { 0 });
        assert_eq!(started, ["MachineDetached m-1"][..usize::from(!is_stuck)]);
        assert_eq!(cluster.plan().status.replacements().count(), 1);
    }
}

#[test]
fn a_master_whose_slot_is_handed_over_is_released_before_its_guard_has_noticed_its_removal() {
    let changes: [(Spoil, &str); 3] = [
        (|_| (), "Released"),
        (|it| it.snapshot.etcd_operator = Ok(None), "GuardStillReady"),
        (|it| it.set_guard("m-1", false), "GuardStillReady"),
    ];
    for (change, gate) in changes {
        let (mut cluster, new) = resizing();
        cluster.join(&new);
        cluster.calm_down();
        cluster.delete("m-0");
        cluster.voters().remove("id-m-0");
        change(&mut cluster);
        assert_eq!(cluster.gate("m-0"), gate);
    }
}

#[test]
fn a_deleted_successor_is_held_while_its_guard_is_ready_though_its_slot_is_filled() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.calm_down();
    cluster.delete(&new);
    cluster.voters().remove(&format!("id-{new}"));
    assert_eq!(cluster.gate(&new), "GuardStillReady");
}
