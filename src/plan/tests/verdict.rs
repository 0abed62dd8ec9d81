//! `status.change`, and the conditions that Flux reads.

use quorate_api::{Truth, names};
use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    rollout::{finish, resize_to, resizing},
};

impl Cluster {
    /// The state and the reason, and then each of Flux's conditions that is True.
    pub fn change(&self) -> String {
        let status = self.plan().status;
        assert_eq!(status.change.generation, self.control_plane.metadata.generation);
        let holds = |type_: &&str| status.condition(type_).is_some_and(|it| it.status == Truth::True);
        let standard: Vec<_> = ["Ready", "Reconciling", "Stalled"].into_iter().filter(holds).collect();
        format!("{} {}: {}", status.change.state, status.change.reason, standard.join(" "))
    }

    pub fn roll_back(&mut self, slot: u8) {
        let new = self.newest(slot);
        self.fail(&new, "no capacity");
        self.settle();
        assert!(self.change().starts_with("UnderWay"), "{}", self.change());
        self.terminate(&new);
        self.settle();
    }
}

#[test]
fn a_resize_is_under_way_from_its_first_plan_and_done_only_after_its_last_master() {
    let mut cluster = Cluster::installed(3);
    assert_eq!(cluster.change(), "UnderWay Adopting: Reconciling");
    cluster = cluster.adopt();
    assert_eq!(cluster.change(), "Done UpToDate: Ready");
    cluster.set_spec(resize_to("m5.2xlarge"));
    assert!(cluster.change().ends_with(": Reconciling"), "{}", cluster.change());
    cluster.settle();
    for slot in 0..3 {
        assert_eq!(cluster.change(), "UnderWay Provisioning: Reconciling");
        finish(&mut cluster, slot);
    }
    assert_eq!(cluster.change(), "Done UpToDate: Ready");
}

#[test]
fn a_change_that_has_not_started_is_never_done() {
    for (rollout, reason) in [
        (json!({"windows": [{"schedule": "0 2 * * SAT", "duration": "1h"}]}), "OutsideWindow"),
        (json!({"paused": true}), "RolloutPaused"),
        (json!({"strategy": "OnDelete"}), "OnDelete"),
    ] {
        let (mut cluster, mut spec) = (Cluster::adopted(3), resize_to("m5.2xlarge"));
        json_patch::merge(&mut spec["rollout"], &rollout);
        cluster.set_spec(spec);
        cluster.settle();
        assert_eq!(cluster.change(), format!("Pending {reason}: Reconciling"));
    }
}

#[test]
fn a_time_next_week_is_pending_and_says_who_goes_when() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate", "after": "2027-01-11T00:00:00Z"}}));
    assert_eq!(cluster.change(), "Pending Scheduled: Reconciling");
    let said = "To be replaced from 2027-01-11T00:00:00Z, by spec.rollout.after: m-0, m-1, m-2.";
    assert_eq!(cluster.plan().status.change.message, said);
}

#[test]
fn a_rollback_stands_through_other_edits_and_ends_with_a_retry_or_a_revert() {
    let rolled_back = || {
        let (mut cluster, _) = resizing();
        cluster.roll_back(0);
        cluster.control_plane.spec.rollout.max_attempts = Some(2);
        cluster.control_plane.metadata.generation += 1;
        assert_eq!(cluster.change(), "RolledBack RolledBack: Stalled");
        cluster
    };
    let mut cluster = rolled_back();
    cluster.set_spec(json!({}));
    assert_eq!(cluster.change(), "Done UpToDate: Ready");

    let mut cluster = rolled_back();
    assert!(!crate::plan::steering::is_being_retried(&cluster.control_plane));
    cluster.control_plane.metadata.annotations.insert(names::RETRY_ANNOTATION.into(), "1".into());
    assert!(crate::plan::steering::is_being_retried(&cluster.control_plane));
    cluster.settle();
    assert_eq!(cluster.change(), "UnderWay Provisioning: Reconciling");
    assert!(!crate::plan::steering::is_being_retried(&cluster.control_plane));
}

#[test]
fn what_can_never_be_carried_out_is_refused() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(resize_to("t3.small"));
    assert_eq!(cluster.change(), "Refused InvalidSpec: Stalled");

    let mut cluster = Cluster::adopted(5);
    cluster.installed_with(5);
    cluster.scale(3);
    assert_eq!(cluster.change(), "Refused BelowInstalledCount: Stalled");

    let mut cluster = Cluster::installed(3);
    cluster.control_plane.metadata.creation_timestamp = cluster.snapshot.now;
    cluster.snapshot.control_plane_machine_set = Ok(from_json(json!({"spec": {"state": "Active"}})));
    assert!(cluster.change().ends_with("ForeignController: Reconciling"), "a takeover has a moment");
    cluster.steps_after(3600);
    assert_eq!(cluster.change(), "Refused ForeignController: Stalled");
}

#[test]
fn a_spec_that_is_met_is_not_ready_while_a_person_is_needed() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_guard("m-1", false);
    cluster.settle();
    cluster.steps_after(3600);
    assert_eq!(cluster.change(), "Done UpToDate: Stalled");
}
