//! `etcd.manageMembers`: which member is removed, when, and what else etcd's own word changes.

use quorate_api::{MemberState, MemberState::*, MemberStatus, Party};
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil},
    installer::etcd_hook,
    repair::upgrading,
    rollout::resizing,
    stalls::STUCK_AFTER,
};
use crate::{
    model::{Alarm, Membership, Unreadable},
    plan::{MemberChange, preview, safety::disruption::Disruption::Discard},
};

const NOTHING: [&str; 0] = [];

impl Cluster {
    /// Switches it on, with etcd saying what the voter list and the Nodes do.
    pub fn manage_members(&mut self) {
        self.control_plane.spec.etcd.manage_members = true;
        self.snapshot.members = Some(Ok(Membership::default()));
        for id in self.voters().clone().into_keys() {
            let name = id.trim_start_matches("id-");
            let health = if self.node(name).is_ready() { Healthy } else { Unreachable };
            self.add_member(name, false, health);
        }
    }

    pub fn membership(&mut self) -> &mut Membership {
        self.snapshot.members.as_mut().unwrap().as_mut().unwrap()
    }

    pub fn add_member(&mut self, name: &str, learner: bool, health: MemberState) {
        let (id, address) = (format!("id-{name}"), self.address(name));
        self.membership().members.push(MemberStatus {
            id,
            address,
            learner,
            health,
            ..MemberStatus::default()
        });
    }

    pub fn member(&mut self, name: &str) -> &mut MemberStatus {
        self.membership().members.iter_mut().find(|it| it.id == format!("id-{name}")).unwrap()
    }

    pub fn drop_member(&mut self, name: &str) {
        self.membership().members.retain(|it| it.id != format!("id-{name}"));
    }

    /// The member that is removed once this many seconds have passed.
    fn removes_after(&mut self, seconds: i64) -> Option<String> {
        self.steps_after(seconds);
        let plan = self.plan();
        let removal = plan.removal?;
        assert_eq!(plan.status.etcd.removing, removal.member());
        assert!(plan.steps.iter().all(|step| !step.is_disruptive()));
        Some(removal.member().trim_start_matches("id-").into())
    }

    fn delete_with_etcds_hook(&mut self, name: &str) {
        self.machine(name).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
        self.delete(name);
    }
}

/// m-0 has died during a revision, and has just been deleted.
fn dead_in_a_revision(masters: u8) -> Cluster {
    let mut cluster = Cluster::adopted(masters);
    cluster.calm_down();
    cluster.start_revision_on("m-0");
    cluster.power("m-0", false);
    cluster.manage_members();
    cluster.steps_after(0);
    cluster.pass_time(300);
    cluster.delete_with_etcds_hook("m-0");
    cluster.settle();
    cluster
}

#[test]
fn a_dead_member_is_removed_after_stuck_after_and_nobody_is_asked_meanwhile() {
    let mut cluster = dead_in_a_revision(3);
    assert_eq!(cluster.removes_after(STUCK_AFTER - 301), None);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    assert_eq!(cluster.removes_after(300), None);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    let wait = cluster.wait_of("m-0");
    assert_eq!((wait.reason.as_str(), wait.party), ("MemberRemovalPending", Party::Clock));
    assert_eq!(cluster.removes_after(1).unwrap(), "m-0");
    assert_eq!(cluster.plan().removal.unwrap().via.to_string(), cluster.address("m-1"));
}

#[test]
fn the_command_line_says_the_same_from_the_stored_members() {
    let mut cluster = dead_in_a_revision(3);
    cluster.snapshot.members = None;
    let status = preview::overview(&cluster.snapshot, &cluster.control_plane).status;
    assert_eq!(status.waits, cluster.control_plane.status.waits);
}

#[test]
fn each_rule_keeps_a_dead_member_and_then_a_person_is_asked() {
    let rules: [(Spoil, &str); 8] = [
        (|it| it.control_plane.spec.etcd.manage_members = false, "etcdctl member remove id-m-0"),
        (
            |it| it.snapshot.members = Some(Err(Unreadable("It has expired.".into()))),
            "etcdctl member remove id-m-0",
        ),
        (|it| it.membership().is_split = true, "etcd's members disagree"),
        (|it| it.control_plane.spec.paused = true, "spec.paused is set"),
        (Cluster::add_stray_node, "No Machine matches"),
        // B has died since the guards last looked, or quorate cannot tell.
        (|it| it.member("m-1").health = Down, "only 1 of the other 2 voters"),
        (|it| it.member("m-1").health = Unreachable, "only 1 of the other 2 voters"),
        // Its kubelet hangs, and it is the third voter.
        (|it| it.member("m-0").health = Healthy, "not every slot has another healthy voter"),
    ];
    for (spoil, words) in rules {
        let mut cluster = dead_in_a_revision(3);
        spoil(&mut cluster);
        assert_eq!(cluster.removes_after(STUCK_AFTER), None, "{words}");
        assert!(cluster.message("Degraded").contains(words), "{words}: {}", cluster.message("Degraded"));
    }
}

#[test]
fn a_member_stays_while_its_machine_is_not_deleting_or_an_upgrade_may_bring_it_back() {
    let mut cluster = dead_in_a_revision(3);
    upgrading(&mut cluster, true);
    assert_eq!(cluster.removes_after(3299), None);
    assert!(cluster.removes_after(1).is_some());
    cluster.machine("m-0").metadata.deletion_timestamp = None;
    assert_eq!(cluster.plan().removal, None);
}

#[test]
fn on_a_ready_node_only_a_member_that_is_plainly_down_is_dead() {
    for (health, goes) in [(Down, true), (Unreachable, false), (Healthy, false)] {
        let mut cluster = dead_in_a_revision(3);
        cluster.power("m-0", true);
        cluster.set_guard("m-0", false);
        cluster.member("m-0").health = health;
        assert_eq!(cluster.removes_after(STUCK_AFTER).is_some(), goes, "{health}");
    }
}

#[test]
fn a_third_voter_that_misses_a_few_readings_is_not_taken_for_dead() {
    let mut cluster = dead_in_a_revision(3);
    for (health, seconds) in
        [(Healthy, 3600), (Down, STUCK_AFTER - 1), (Healthy, 1), (Unreachable, STUCK_AFTER - 1)]
    {
        cluster.member("m-0").health = health;
        assert_eq!([0, seconds].map(|seconds| cluster.removes_after(seconds)), [None, None]);
    }
    assert!(cluster.removes_after(1).is_some());
}

#[test]
fn a_removal_whose_reply_was_lost_removes_no_second_member() {
    let mut cluster = dead_in_a_revision(3);
    assert!(cluster.removes_after(STUCK_AFTER).is_some());
    cluster.drop_member("m-0");
    // The voter list has yet to follow.
    assert_eq!(cluster.wait_of("m-0").party, Party::EtcdOperator);
    assert_eq!(cluster.removes_after(STUCK_AFTER), None);
    assert_eq!(cluster.control_plane.status.etcd.removing, "");
}

#[test]
fn while_a_removal_may_be_in_flight_no_other_member_goes_and_nothing_counts_on_that_one() {
    let mut cluster = dead_in_a_revision(5);
    assert_eq!(cluster.removes_after(STUCK_AFTER).unwrap(), "m-0");
    cluster.power("m-0", true);
    cluster.power("m-1", false);
    cluster.delete_with_etcds_hook("m-1");
    cluster.manage_members();
    assert_eq!([0, STUCK_AFTER].map(|seconds| cluster.removes_after(seconds)), [None, None]);
    assert!(cluster.wait_of("m-1").message.contains("id-m-0 may still be in flight"));

    cluster.power("m-2", false);
    assert!(cluster.message("Degraded").contains("member id-m-0 is being removed"));
    cluster.power("m-2", true);
    cluster.drop_member("m-0");
    cluster.remove_member("m-0");
    assert_eq!(cluster.removes_after(STUCK_AFTER).unwrap(), "m-1");
}

#[test]
fn a_claim_outlasts_the_switch_while_the_voter_list_names_its_member() {
    let mut cluster = dead_in_a_revision(3);
    cluster.removes_after(STUCK_AFTER);
    (cluster.control_plane.spec.etcd.manage_members, cluster.snapshot.members) = (false, None);
    assert_eq!(cluster.plan().status.etcd.removing, "id-m-0");
    cluster.remove_member("m-0");
    assert_eq!(cluster.plan().status.etcd, Default::default());
}

#[test]
fn a_leader_behind_a_hung_kubelet_goes_once_its_successor_votes_whether_or_not_it_hands_over() {
    let mut cluster = dead_in_a_revision(3);
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.manage_members();
    cluster.member("m-0").health = Healthy;
    cluster.membership().leader = Some("id-m-0".into());
    assert_eq!(cluster.removes_after(STUCK_AFTER - 1), None);
    assert_eq!(cluster.removes_after(1).unwrap(), "m-0");
    assert_eq!(
        cluster.plan().leadership_move.unwrap().change,
        MemberChange::MoveLeadershipTo(format!("id-{new}"))
    );
}

#[test]
fn the_leadership_moves_in_the_pass_that_deletes_the_old_master_and_not_before() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.manage_members();
    cluster.membership().leader = Some("id-m-0".into());
    let moves = |cluster: &Cluster| cluster.plan().leadership_move.map(|step| step.via.to_string());
    assert_eq!(moves(&cluster), Some(cluster.address("m-0")));
    cluster.control_plane.spec.rollout.settle_time = "1h".parse().ok();
    assert_eq!(moves(&cluster), None);
    cluster.delete("m-0");
    assert!(moves(&cluster).is_some());
    cluster.membership().leader = Some("id-m-1".into());
    assert_eq!(moves(&cluster), None);
}

#[test]
fn a_member_that_has_no_name_yet_stays_until_its_machine_is_discarded_and_the_operator_is_stuck() {
    let (mut cluster, new) = resizing();
    cluster.calm_down();
    cluster.boot(&new);
    cluster.machine(&new).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.start_revision_on(&new);
    cluster.manage_members();
    cluster.add_member(&new, true, Down);
    assert_eq!([0, 60, STUCK_AFTER].map(|seconds| cluster.removes_after(seconds)), [None, None, None]);
    cluster.delete(&new);
    assert_eq!(cluster.removes_after(STUCK_AFTER - 1), None);
    assert_eq!(cluster.removes_after(1).as_ref(), Some(&new));
    cluster.machine(&new).spec.lifecycle_hooks.pre_drain.retain(|hook| *hook != etcd_hook());
    assert_eq!(cluster.plan().removal, None);
}

/// m-0 has gone, and the name of its successor is given.
fn two_voters_and_a_learner(health: MemberState) -> (Cluster, String) {
    let mut cluster = dead_in_a_revision(3);
    let new = cluster.newest(0);
    cluster.remove_member("m-0");
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.clear();
    cluster.boot(&new);
    cluster.machine(&new).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.start_revision_on(&new);
    cluster.manage_members();
    cluster.settle();
    cluster.terminate("m-0");
    cluster.add_member(&new, true, health);
    (cluster, new)
}

#[test]
fn with_two_voters_a_learner_that_may_only_be_restarting_is_not_discarded() {
    let (mut cluster, new) = two_voters_and_a_learner(Down);
    cluster.set_guard(&new, false);
    assert_eq!(cluster.verdict(&new, Discard), "VoterUnhealthy");
    cluster.pass_time(60);
    assert_eq!(cluster.verdict(&new, Discard), "Allowed");
}

#[test]
fn with_two_voters_a_learner_is_discarded_only_where_it_is_removed_straight_afterwards() {
    for (health, is_reachable, goes) in [(Down, true, true), (Healthy, true, false), (Down, false, false)] {
        let (mut cluster, new) = two_voters_and_a_learner(health);
        cluster.control_plane.spec.etcd.manage_members = is_reachable;
        cluster.steps_after(0);
        cluster.steps_after(30 * 60);
        assert_eq!(cluster.removes_after(10), goes.then_some(new), "{health}");
        assert_eq!(cluster.condition("Degraded") == "True LearnerStuck", !goes);
    }
}

#[test]
fn a_member_that_its_machine_left_behind_is_removed_by_its_id_though_the_successor_has_its_address() {
    let mut cluster = dead_in_a_revision(3);
    let (new, address) = (cluster.newest(0), cluster.address("m-0"));
    cluster.machine("m-0").spec.lifecycle_hooks = Default::default();
    cluster.terminate("m-0");
    cluster.boot(&new);
    cluster.machine(&new).status.addresses[1].address = address;
    cluster.member("m-0").health = Down;
    assert_eq!(cluster.removes_after(STUCK_AFTER - 1), None);
    assert_eq!(cluster.removes_after(1).unwrap(), "m-0");
}

#[test]
fn an_address_that_two_machines_list_names_nobodys_learner() {
    let mut cluster = dead_in_a_revision(3);
    let (new, floating) = (cluster.newest(0), "10.0.0.200");
    cluster.drop_member("m-0");
    cluster.add_member(&new, true, Down);
    cluster.member(&new).address = floating.into();
    for name in ["m-0", "m-1"] {
        cluster.machine(name).status.addresses[0].address = floating.into();
    }
    assert_eq!(cluster.removes_after(STUCK_AFTER), None);
}

#[test]
fn etcds_word_holds_a_release_that_the_guards_allow_and_its_silence_does_not() {
    let verdicts: [(Spoil, &str); 5] = [
        (|it| it.member("m-1").health = Down, "VoterUnhealthy"),
        (|it| it.drop_member("m-1"), "VoterUnhealthy"),
        (|it| it.membership().is_split = true, "MembersDisagree"),
        (|it| it.member("m-1").health = Unreachable, "Released"),
        (|it| it.snapshot.members = Some(Err(Unreadable("No route.".into()))), "Released"),
    ];
    for (spoil, verdict) in verdicts {
        let (mut cluster, new) = resizing();
        cluster.join(&new);
        cluster.delete("m-0");
        cluster.manage_members();
        spoil(&mut cluster);
        assert_eq!(cluster.gate("m-0"), verdict);
    }
}

#[test]
fn a_vote_that_the_voter_list_lacks_holds_its_master() {
    let (mut cluster, new) = resizing();
    cluster.boot(&new);
    cluster.delete(&new);
    cluster.manage_members();
    assert_eq!(cluster.gate(&new), "Released");
    cluster.add_member(&new, false, Healthy);
    assert_eq!(cluster.gate(&new), "VoterUnhealthy");
}

#[test]
fn an_alarm_from_a_member_that_is_gone_is_a_warning_and_nothing_more() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"repair": {"memberUnhealthyAfter": "1m"}}));
    cluster.manage_members();
    cluster.membership().alarms.push(Alarm { kind: "NOSPACE", member: "dead".into() });
    assert_eq!([cluster.steps_after(0), cluster.steps_after(3600)].concat(), NOTHING);
    assert_eq!((cluster.plan().removal, cluster.warnings()), (None, vec!["EtcdAlarm".into()]));
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

/// m-0's kubelet hangs and its member is healthy. Its successor has just begun to vote, ten minutes after the deletion.
fn hung_and_replaced() -> Cluster {
    let mut cluster = dead_in_a_revision(3);
    let new = cluster.newest(0);
    cluster.pass_time(600);
    cluster.join(&new);
    cluster.manage_members();
    cluster.member("m-0").health = Healthy;
    cluster
}

/// A resize's successor, whose name is given, is a learner that has just been deleted.
fn discarded_learner(health: MemberState) -> (Cluster, String) {
    let (mut cluster, new) = resizing();
    cluster.boot(&new);
    cluster.manage_members();
    cluster.add_member(&new, true, health);
    cluster.delete_with_etcds_hook(&new);
    (cluster, new)
}

/// m-0 is gone and has left its member behind. Its successor, whose name is given, has just got a Node.
fn left_behind() -> (Cluster, String) {
    let mut cluster = dead_in_a_revision(3);
    let new = cluster.newest(0);
    cluster.machine("m-0").spec.lifecycle_hooks = Default::default();
    cluster.terminate("m-0");
    cluster.calm_down();
    cluster.settle();
    cluster.pass_time(600);
    cluster.boot(&new);
    (cluster, new)
}

#[test]
fn a_voter_that_answers_etcd_and_whose_guard_fails_makes_no_majority_for_a_removal() {
    let mut cluster = dead_in_a_revision(3);
    cluster.set_guard("m-1", false);
    assert_eq!(cluster.removes_after(STUCK_AFTER), None);
}

#[test]
fn a_removal_is_sent_to_no_member_that_etcd_calls_a_learner() {
    let mut cluster = dead_in_a_revision(5);
    cluster.member("m-1").learner = true;
    cluster.removes_after(STUCK_AFTER);
    assert_eq!(cluster.plan().removal.unwrap().via.to_string(), cluster.address("m-2"));
}

#[test]
fn learners_do_not_count_against_the_majority_for_a_removal() {
    let mut cluster = dead_in_a_revision(3);
    for name in ["x", "y"] {
        cluster.add_master(name);
        cluster.add_member(name, true, Down);
    }
    assert_eq!(cluster.removes_after(STUCK_AFTER).unwrap(), "m-0");
}

#[test]
fn without_the_etcd_operators_hook_a_dead_voter_is_removed_and_a_learner_is_not() {
    let mut cluster = dead_in_a_revision(3);
    cluster.lift_etcd_hook("m-0");
    assert_eq!([0, STUCK_AFTER].map(|seconds| cluster.removes_after(seconds)), [None, Some("m-0".into())]);

    let (mut cluster, new) = discarded_learner(Down);
    cluster.lift_etcd_hook(&new);
    assert_eq!([0, STUCK_AFTER].map(|seconds| cluster.removes_after(seconds)), [None, None]);
}

#[test]
fn a_discarded_learner_is_removed_after_stuck_after_though_it_is_alive() {
    let (mut cluster, new) = discarded_learner(Healthy);
    assert_eq!([0, STUCK_AFTER].map(|seconds| cluster.removes_after(seconds)), [None, Some(new)]);
}

#[test]
fn with_two_voters_a_learner_is_removed_at_once_only_where_there_is_an_installer() {
    let (mut cluster, new) = discarded_learner(Down);
    cluster.remove_member("m-1");
    cluster.drop_member("m-1");
    assert_eq!(cluster.removes_after(0), None);
    cluster.calm_down();
    assert_eq!(cluster.removes_after(0), Some(new));
}

#[test]
fn a_live_voter_has_stuck_after_from_its_successors_vote() {
    let mut cluster = hung_and_replaced();
    assert_eq!([STUCK_AFTER - 1, 1].map(|seconds| cluster.removes_after(seconds).is_some()), [false, true]);
}

#[test]
fn a_live_voter_stays_while_its_node_is_ready_or_a_slot_has_no_other_voter_that_etcd_calls_healthy() {
    let cases: [Spoil; 3] = [
        |it| it.power("m-0", true),
        |it| it.member("m-1").health = Unreachable,
        |it| {
            let new = it.newest(0);
            it.remove_member(&new);
            it.drop_member(&new);
            it.add_master("no-slot");
            it.join("no-slot");
            it.add_member("no-slot", false, Healthy);
        },
    ];
    for (index, spoil) in cases.into_iter().enumerate() {
        let mut cluster = hung_and_replaced();
        spoil(&mut cluster);
        assert_eq!([0, STUCK_AFTER].map(|seconds| cluster.removes_after(seconds)), [None, None], "{index}");
    }
}

#[test]
fn a_removal_says_on_what_grounds_it_is_made() {
    for (mut cluster, grounds) in [
        (dead_in_a_revision(3), "it is dead"),
        (hung_and_replaced(), "its kubelet hangs"),
        (discarded_learner(Down).0, "it is a learner"),
    ] {
        cluster.settle();
        cluster.steps_after(STUCK_AFTER);
        assert!(cluster.plan().removal.unwrap().message().contains(grounds), "{grounds}");
    }
}

#[test]
fn a_member_that_was_left_behind_has_stuck_after_from_the_last_master_that_came() {
    let (mut cluster, new) = left_behind();
    assert_eq!([STUCK_AFTER - 1, 1].map(|seconds| cluster.removes_after(seconds).is_some()), [false, true]);
    assert_eq!(cluster.wait_of(&new).reason, "MemberRemovalPending");
    cluster.drop_member("m-0");
    assert_eq!(cluster.wait_of(&new).reason, "EtcdOperatorHook");
}

#[test]
fn a_member_that_is_a_former_masters_by_its_address_alone_is_left_to_a_person() {
    let (mut cluster, new) = left_behind();
    cluster.control_plane.status.former_machines[0].member.clear();
    assert_eq!(cluster.removes_after(STUCK_AFTER), None);
    assert_eq!(cluster.wait_of(&new).reason, "MemberRemovalNeeded");
}

#[test]
fn a_death_that_etcd_and_the_guards_agree_on_holds_no_other_dead_voter_of_five() {
    let mut cluster = dead_in_a_revision(5);
    cluster.lift_etcd_hook("m-0");
    cluster.member("m-1").health = Down;
    assert_eq!(cluster.gate("m-0"), "VoterUnhealthy");
    cluster.power("m-1", false);
    assert_eq!(cluster.gate("m-0"), "Released");
}

#[test]
fn a_split_etcd_holds_a_voter_that_has_no_node_and_not_a_machine_that_has_neither() {
    let mut cluster = dead_in_a_revision(5);
    let new = cluster.newest(0);
    cluster.lift_etcd_hook("m-0");
    cluster.snapshot.nodes.as_mut().unwrap().remove(0);
    cluster.membership().is_split = true;
    assert_eq!(cluster.gate("m-0"), "MembersDisagree");
    cluster.delete(&new);
    assert_eq!(cluster.gate(&new), "Released");
}

#[test]
fn a_death_that_only_etcd_shows_holds_no_removal_that_leaves_a_healthy_majority() {
    let mut cluster = dead_in_a_revision(5);
    cluster.member("m-1").health = Down;
    assert_eq!(cluster.removes_after(STUCK_AFTER).unwrap(), "m-0");
}

#[test]
fn a_dead_voter_that_the_operator_would_never_remove_is_deleted_only_where_quorate_can_do_so() {
    for manages_members in [false, true] {
        let mut cluster = Cluster::adopted(5);
        cluster.remove_member("m-4");
        cluster.power("m-0", false);
        if manages_members {
            cluster.manage_members();
        }
        super::preflight::ask_to_replace(&mut cluster, "m-0");
        assert_eq!(cluster.repairs_after(0), manages_members);
    }
}

#[test]
fn the_leadership_stays_where_it_is_while_etcd_is_split_or_a_restore_is_suspected() {
    for spoil in [(|it| it.membership().is_split = true) as Spoil, Cluster::add_stray_node] {
        let mut cluster = hung_and_replaced();
        cluster.membership().leader = Some("id-m-0".into());
        assert!(cluster.plan().leadership_move.is_some());
        spoil(&mut cluster);
        assert_eq!(cluster.plan().leadership_move, None);
    }
}
