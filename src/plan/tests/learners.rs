//! When a successor that has not joined is given up, and when it must stay.

use quorate_api::{MemberState, names};
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil},
    former_voters::frozen_list,
    installer::{etcd_hook, in_a_revision, remove_guard, two_voters},
};
use crate::{model::Unreadable, plan::safety::learner};

const NOTHING: [&str; 0] = [];

/// Lets `startupTimeout` and the back-off pass.
pub fn time_out(cluster: &mut Cluster) -> Vec<String> {
    [cluster.steps_after(1800), cluster.steps_after(600)].concat()
}

/// m-0 is gone, and the installer is on its successor's Node.
fn successor_has_a_node() -> (Cluster, String) {
    let (mut cluster, new) = two_voters(|_| ());
    assert_eq!(cluster.steps_after(90), ["Departed m-0"]);
    cluster.terminate("m-0");
    cluster.calm_down();
    cluster.boot(&new);
    cluster.start_revision_on(&new);
    cluster.settle();
    (cluster, new)
}

#[test]
fn with_two_voters_a_slow_learner_is_kept_past_its_time_out_and_may_still_join() {
    let cases: [fn(&mut Cluster, &str); 2] = [
        |_, _| (),
        |cluster, new| {
            cluster.pass_time(60);
            cluster.power(new, false);
        },
    ];
    for ail in cases {
        let (mut cluster, new) = successor_has_a_node();
        ail(&mut cluster, &new);
        assert_eq!(
            (time_out(&mut cluster), cluster.condition("Degraded").as_str()),
            (vec![], "True LearnerStuck")
        );
        cluster.power(&new, true);
        cluster.promote(&new);
        cluster.calm_down();
        cluster.settle();
        cluster.steps_after(120);
        assert_eq!(cluster.plan().status.history[0].new_machine, new);
    }
}

#[test]
fn with_two_voters_a_successor_that_never_ran_etcd_is_discarded_and_its_node_kept_for_the_next() {
    let cases: [fn(&mut Cluster, &str); 2] = [
        |cluster, new| cluster.power(new, false),
        |cluster, new| {
            cluster.pass_time(60);
            cluster.power(new, false);
            remove_guard(cluster, new);
        },
    ];
    for never_run_etcd in cases {
        let (mut cluster, first) = successor_has_a_node();
        never_run_etcd(&mut cluster, &first);
        assert_eq!(
            time_out(&mut cluster),
            ["AttemptDiscarded", "Released"].map(|it| format!("{it} {first}"))
        );
        let second = cluster.newest(0);
        cluster.boot(&second);
        cluster.entry(&second);
        assert_eq!(cluster.steps_after(0), [format!("Departed {first}")]);
    }
}

#[test]
fn with_two_voters_a_change_of_template_discards_no_learner_either() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.calm_down();
    cluster.boot(&new);
    cluster.start_revision_on(&new);
    cluster.remove_member("m-1");
    for spec in [super::rollout::resize_to("m5.4xlarge"), json!({})] {
        cluster.set_spec(spec);
        assert_eq!(
            (cluster.steps_after(0), cluster.condition("Progressing").as_str()),
            (vec![], "True LearnerStuck")
        );
    }
}

#[test]
fn behind_a_discarded_machine_that_cannot_go_no_other_is_discarded_or_timed() {
    let (mut cluster, first) = super::rollout::resizing();
    cluster.control_plane.spec.rollout.max_attempts = Some(3);
    cluster.boot(&first);
    cluster.machine(&first).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.settle();
    assert_eq!(time_out(&mut cluster)[0], format!("AttemptDiscarded {first}"));
    let second = cluster.newest(0);
    cluster.boot(&second);
    cluster.settle();
    assert_eq!(time_out(&mut cluster), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True MemberRemovalNeeded");
    assert!(cluster.message("Degraded").contains(&cluster.address(&first)));

    cluster.machine(&first).spec.lifecycle_hooks = Default::default();
    cluster.terminate(&first);
    cluster.settle();
    cluster.steps_after(1799);
    assert_eq!(cluster.condition("Progressing"), "True Joining", "it has all of its time");
}

#[test]
fn a_discarded_learner_is_not_released_while_a_revision_keeps_its_member() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.calm_down();
    cluster.boot(&new);
    cluster.machine(&new).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.delete(&new);
    assert_eq!(cluster.gate(&new), "Released");
    cluster.start_revision_on(&new);
    assert_eq!(cluster.gate(&new), "EtcdOperatorHook");
}

#[test]
fn a_successor_is_not_timed_while_the_installer_is_on_another_node() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.calm_down();
    cluster.start_revision_on("m-2");
    cluster.boot(&new);
    cluster.settle();
    assert_eq!(
        (time_out(&mut cluster), cluster.condition("Degraded").as_str()),
        (vec![], "True EtcdRevisionStuck")
    );
}

#[test]
fn a_successor_does_not_time_out_behind_another_learner_that_is_not_ready() {
    for is_ready in [false, true] {
        let mut cluster = Cluster::adopted(3);
        cluster.delete("m-0");
        cluster.settle();
        let new = cluster.newest(0);
        cluster.pass_time(1);
        cluster.add_master("x");
        cluster.boot("x");
        cluster.set_guard("x", is_ready);
        cluster.boot(&new);
        cluster.settle();
        assert_eq!(time_out(&mut cluster).contains(&format!("AttemptDiscarded {new}")), is_ready);
    }
}

/// The successor's etcd runs at the latest revision, as a learner, and then fails.
fn fail_as_a_learner(cluster: &mut Cluster, new: &str) {
    cluster.boot(new);
    cluster.entry(new).current_revision = cluster.etcd().latest_available_revision;
    cluster.settle();
}

#[test]
fn a_failed_learner_for_which_a_kept_node_waits_is_handed_to_a_person() {
    let (mut cluster, new) = two_voters(in_a_revision);
    fail_as_a_learner(&mut cluster, &new);
    assert_eq!(
        (cluster.steps_after(899), cluster.condition("Progressing").as_str()),
        (vec![], "True Joining")
    );
    assert_eq!(
        (cluster.steps_after(1), cluster.condition("Degraded").as_str()),
        (vec![], "True LearnerStuck")
    );
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller", "it needs no spare, since the successor has a Node");
}

#[test]
fn a_failed_successor_that_cannot_be_a_learner_is_not_called_one() {
    let (mut cluster, new) = two_voters(in_a_revision);
    fail_as_a_learner(&mut cluster, &new);
    cluster.machine(&new).metadata.annotations.insert(names::LOST_ANNOTATION.into(), String::new());
    cluster.pass_time(900);
    assert!(cluster.ask(&new, |facts, new| learner::check_has_not_failed(facts, new).is_ok()));
}

#[test]
fn a_failed_learner_beside_a_frozen_voter_list_is_handed_to_a_person() {
    for (manages_members, is_powered_off) in [(false, false), (true, false), (false, true)] {
        let (mut cluster, new, _) = frozen_list();
        cluster.calm_down();
        fail_as_a_learner(&mut cluster, &new);
        if manages_members {
            let entry = cluster.voters().remove_entry("id-m-0");
            cluster.manage_members();
            cluster.voters().extend(entry);
        }
        if is_powered_off {
            cluster.pass_time(60);
            cluster.power(&new, false);
        }
        assert_eq!(cluster.steps_after(900), NOTHING);
        assert_eq!(cluster.wait_of(&new).reason, "LearnerStuck");
    }
}

#[test]
fn with_no_voter_to_spare_no_attempt_makes_way_while_the_installer_is_on_a_survivor() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.start_revision_on("m-1");
    cluster.fail(&new, "no capacity");
    assert_eq!(time_out(&mut cluster), NOTHING);
    let operator =
        std::mem::replace(&mut cluster.snapshot.etcd_operator, Err(Unreadable("forbidden".into())));
    assert_eq!(time_out(&mut cluster), NOTHING);
    cluster.snapshot.etcd_operator = operator;
    in_a_revision(&mut cluster);
    assert_eq!(time_out(&mut cluster)[0], format!("AttemptDiscarded {new}"));
}

#[test]
fn nobody_is_told_to_give_up_a_failed_learner_while_the_installer_is_on_a_survivor() {
    let (mut cluster, new) = two_voters(in_a_revision);
    fail_as_a_learner(&mut cluster, &new);
    cluster.steps_after(900);
    cluster.start_revision_on("m-1");
    assert_eq!(cluster.wait_of(&new).reason, "Joining");
}

#[test]
fn with_a_voter_to_spare_an_attempt_makes_way_though_the_installer_is_on_a_survivor() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.control_plane.spec.rollout.max_attempts = Some(3);
    cluster.calm_down();
    cluster.start_revision_on("m-1");
    cluster.fail(&new, "no capacity");
    assert!(time_out(&mut cluster).contains(&format!("AttemptDiscarded {new}")));
}

#[test]
fn with_two_voters_a_learner_is_discarded_where_there_is_no_installer() {
    let (mut cluster, new) = successor_has_a_node();
    cluster.snapshot.etcd_operator = Ok(None);
    assert!(time_out(&mut cluster).contains(&format!("AttemptDiscarded {new}")));
}

#[test]
fn with_two_voters_a_learner_whose_node_is_gone_is_discarded() {
    let (mut cluster, new) = successor_has_a_node();
    cluster.snapshot.nodes.as_mut().unwrap().pop();
    assert!(time_out(&mut cluster).contains(&format!("AttemptDiscarded {new}")));
}

#[test]
fn nobody_is_asked_about_a_learner_while_only_a_restart_leaves_no_voter_to_spare() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.calm_down();
    cluster.boot(&new);
    cluster.start_revision_on("m-1");
    cluster.set_guard("m-1", false);
    cluster.set_spec(super::rollout::resize_to("m5.4xlarge"));
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(cluster.condition("Progressing"), "True Restarting");
}

#[test]
fn a_successor_that_an_old_member_at_its_address_shuts_out_is_no_failed_learner() {
    let (mut cluster, new, address) = frozen_list();
    cluster.boot_at(&new, &address);
    cluster.calm_down();
    cluster.settle();
    assert_eq!(cluster.steps_after(900), NOTHING);
    assert_eq!(cluster.wait_of(&new).reason, "MemberRemovalNeeded");
}

#[test]
fn a_successor_whose_node_was_never_ready_is_no_failed_learner() {
    let (mut cluster, new) = two_voters(in_a_revision);
    fail_as_a_learner(&mut cluster, &new);
    cluster.power(&new, false);
    cluster.steps_after(900);
    assert_eq!(cluster.wait_of(&new).reason, "Joining");
}

#[test]
fn nobody_is_told_to_give_up_a_failed_learner_while_a_voter_restarts_or_does_not_answer() {
    let cases: [Spoil; 2] = [
        |cluster| {
            cluster.set_guard("m-1", false);
            in_a_revision(cluster);
        },
        |cluster| {
            cluster.manage_members();
            cluster.member("m-1").health = MemberState::Unreachable;
        },
    ];
    for spoil in cases {
        let (mut cluster, new) = two_voters(in_a_revision);
        fail_as_a_learner(&mut cluster, &new);
        cluster.steps_after(900);
        spoil(&mut cluster);
        assert_eq!(cluster.wait_of(&new).reason, "Joining");
    }
}

#[test]
fn with_a_voter_to_spare_nobody_is_asked_about_a_failed_learner() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.boot(&new);
    cluster.calm_down();
    cluster.start_revision_on("m-2");
    cluster.settle();
    cluster.steps_after(900);
    assert_eq!(cluster.wait_of(&new).reason, "Joining");
}

#[test]
fn with_two_voters_a_learner_stays_unless_quorate_is_sure_to_remove_its_member() {
    type Change = fn(&mut Cluster, &str);
    let cases: [(Change, bool); 4] = [
        (|_, _| (), false),
        (|cluster, new| cluster.lift_etcd_hook(new), true),
        (|cluster, _| cluster.member("m-1").health = MemberState::Unreachable, true),
        (|cluster, new| cluster.member(new).learner = false, true),
    ];
    for (index, (change, stays)) in cases.into_iter().enumerate() {
        let (mut cluster, new) = successor_has_a_node();
        cluster.machine(&new).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
        cluster.manage_members();
        cluster.add_member(&new, true, MemberState::Down);
        cluster.settle();
        cluster.pass_time(1800);
        change(&mut cluster, &new);
        assert_eq!(cluster.condition("Degraded") == "True LearnerStuck", stays, "{index}");
    }
}
