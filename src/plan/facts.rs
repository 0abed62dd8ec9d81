use quorate_api::{AutoscalingStatus, ControlPlaneSpec, ControlPlaneStatus, Rollback, Time, names};
use serde_json::json;

use super::{
    Reason, Wait,
    adoption::Adoption,
    autoscaling::Autoscaler,
    balancing::Balancing,
    clock::{self, Clock},
    procedure, repair,
    revisions::Rollouts,
    roster::Roster,
    template::Templates,
    windows::Windows,
};
use crate::{
    json,
    model::{ControlPlane, Snapshot},
};

/// How things stand, worked out once for all the actions.
pub struct Facts<'a> {
    pub snapshot: &'a Snapshot,
    pub control_plane: &'a ControlPlane,
    pub clock: Clock,
    pub roster: Roster<'a>,
    pub rollouts: Rollouts<'a>,
    pub adoption: Adoption,
    /// The stored rollback, unless the admin has asked for something else since.
    pub rollback: Option<Rollback>,
    pub autoscaling: Option<AutoscalingStatus>,
    pub templates: Templates,
    pub windows: Result<Windows, Wait>,
    pub balancing: Balancing,
    /// Why no master may be deleted for being unhealthy.
    pub repair_hold: Option<Wait>,
}

impl<'a> Facts<'a> {
    pub fn gather(snapshot: &'a Snapshot, control_plane: &'a ControlPlane) -> Self {
        let clock = Clock::at(snapshot.now);
        let rollouts = Rollouts::gather(snapshot, control_plane, &clock);
        let mut roster = Roster::gather(snapshot, &control_plane.status);
        for master in &mut roster.masters {
            master.is_restarting = rollouts.explains_guard_of(master, &clock);
        }
        let rollback = (control_plane.status.rollback.clone()).filter(|rollback| {
            control_plane.spec_error.is_some() || rollback.request_digest == request_digest(control_plane)
        });
        let windows = Windows::parse(&control_plane.spec.rollout.windows);
        let is_rolled_back = rollback.is_some();
        let autoscaler = Autoscaler {
            snapshot,
            control_plane,
            roster: &roster,
            windows: &windows,
            clock: &clock,
            is_rolled_back,
        };
        let autoscaling = autoscaler.decide();
        let size_of = |status: &Option<AutoscalingStatus>| {
            Some(status.as_ref()?.instance_type.clone()).filter(|size| !size.is_empty())
        };
        let (size, earlier_size) = (size_of(&autoscaling), size_of(&control_plane.status.autoscaling));
        // A newly chosen size is a new request too.
        let rollback = rollback.filter(|_| size == earlier_size);
        Self {
            adoption: Adoption::assess(snapshot, &roster),
            templates: Templates::gather(control_plane, &roster, size.as_deref(), rollback.as_ref(), &clock),
            autoscaling,
            windows,
            balancing: Balancing::assess(snapshot, control_plane, &roster, &clock),
            repair_hold: repair::hold(snapshot, control_plane, &roster, &clock).err(),
            snapshot,
            control_plane,
            clock,
            roster,
            rollouts,
            rollback,
        }
    }

    pub fn spec(&self) -> &'a ControlPlaneSpec {
        &self.control_plane.spec
    }

    pub fn stored_status(&self) -> &'a ControlPlaneStatus {
        &self.control_plane.status
    }

    /// Whether another party has taken `stuckAfter` since then.
    pub fn is_stuck_since(&self, since: Time) -> bool {
        self.clock.has_reached(clock::after(since, self.spec().repair.stuck_after().as_delta()))
    }

    pub fn is_opting_out(&self) -> bool {
        self.control_plane.metadata.is_deleting()
    }

    /// Set when a newer release has put the cluster's objects in a form that this one does not know.
    pub fn newer_version(&self) -> Option<Wait> {
        let stored = self.stored_status().reconcile_version;
        procedure::for_version(stored).is_none().then(|| {
            let message = format!(
                "status.reconcileVersion is {stored}, which this build of quorate does not know. It starts nothing, \
                 but runs the gate and can opt out. Install the newer quorate again."
            );
            Wait::new(Reason::NewerVersion, message)
        })
    }

    /// What is wrong with the spec that only the controller can judge.
    pub fn invalid_spec(&self) -> Option<Wait> {
        let unreadable = self.control_plane.spec_error.as_ref().map(|error| {
            Wait::new(
                Reason::InvalidSpec,
                format!("The spec cannot be read ({error}), so it counts as paused. Correct it."),
            )
        });
        Wait::all(
            [unreadable.as_ref(), self.templates.invalid.as_ref(), self.windows.as_ref().err()]
                .into_iter()
                .flatten(),
        )
    }
}

/// Changes when the admin asks for something new. Pausing and resuming does not, or it would set off
/// a change that has already failed.
pub fn request_digest(control_plane: &ControlPlane) -> String {
    let spec = ControlPlaneSpec { paused: false, ..control_plane.spec.clone() };
    json::digest(&json!({"spec": spec, "retry": control_plane.metadata.annotation(names::RETRY_ANNOTATION)}))
}
