//! The requests that quorate has made of a remediator, by status and by the objects.

use quorate_api::{Duration, FirstTryStatus, Repair};
use serde_json::json;

use crate::{
    model::{Meta, Observed, Remediation, Remediator, Resource, Snapshot},
    plan::{ledger::Ledger, terms::marks},
};

const DEFAULT_REBOOT_TIMEOUT: Duration = Duration::from_secs(20 * 60);

pub struct FirstTries<'a> {
    pub stored: &'a [FirstTryStatus],
    pub remediator: Option<&'a Remediator>,
    /// The kind of request that a dead master gets, by the spec or by default.
    pub kind: Option<Resource>,
    pub template: Observed<Option<Remediation>>,
    pub timeout: Duration,
}

impl<'a> FirstTries<'a> {
    pub fn gather(snapshot: &'a Snapshot, repair: &Repair, ledger: &Ledger<'a>) -> Self {
        let (stored, remediator) = (ledger.memory.first_tries, snapshot.remediator.as_ref());
        let (kind, template, timeout) = match &repair.first_try {
            Some(asked_for) => (
                Resource::made_from(&asked_for.remediation_template),
                remediator.map_or(Ok(None), |it| it.template.clone()),
                asked_for.timeout(),
            ),
            None => (
                remediator.map(|it| it.kind).filter(|kind| *kind == Resource::METAL3_REQUESTS),
                Ok(Some(one_reboot())),
                DEFAULT_REBOOT_TIMEOUT,
            ),
        };
        Self { stored, remediator, kind, template, timeout }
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

/// Metal3 refuses a `retryLimit` of 0, and reboots again when its own time-out ends. So that is a year.
fn one_reboot() -> Remediation {
    let strategy = json!({"type": "Reboot", "retryLimit": 1, "timeout": "8760h"});
    Remediation {
        metadata: Meta { name: marks::US.into(), ..Meta::default() },
        spec: json!({"template": {"spec": {"strategy": strategy}}}),
    }
}
