//! The requests that quorate has made of a remediator, by status and by the objects.

use quorate_api::FirstTryStatus;

use crate::{
    model::{ControlPlane, Remediation, Remediator, Snapshot},
    plan::terms::marks,
};

pub struct FirstTries<'a> {
    pub stored: &'a [FirstTryStatus],
    pub remediator: Option<&'a Remediator>,
}

impl<'a> FirstTries<'a> {
    pub fn gather(snapshot: &'a Snapshot, control_plane: &'a ControlPlane) -> Self {
        Self { stored: &control_plane.status.first_tries, remediator: snapshot.remediator.as_ref() }
    }

    pub fn last_of(&self, machine: &str) -> Option<&'a FirstTryStatus> {
        self.stored.iter().find(|record| record.machine == machine)
    }

    /// Anyone's.
    pub fn requests(&self) -> impl Iterator<Item = &'a Remediation> + use<'a> {
        self.remediator.into_iter().flat_map(|it| it.requests.iter().flatten())
    }

    /// Those of quorate's that are not withdrawn. Each has its Machine's name.
    pub fn in_force(&self) -> impl Iterator<Item = &'a Remediation> + use<'a> {
        self.requests().filter(|it| marks::is_managed_by_us(&it.metadata) && !it.metadata.is_deleting())
    }

    /// The Machines that a remediator may be at work on, for quorate.
    pub fn open(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let recorded =
            self.stored.iter().filter(|record| record.is_open()).map(|record| record.machine.as_str());
        recorded.chain(self.in_force().map(|request| request.metadata.name.as_str()))
    }
}
