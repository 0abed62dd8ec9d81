//! Release 0.1.0 kept repair off on premises. Upgrading quorate replaces no master, so one that was down then stays.

use serde_json::Value;

use crate::{
    plan::{
        facts::Facts,
        terms::{Reason, Subject, Wait},
    },
    platform::{self, Platform},
};

/// Every status since that release has an action of this name.
pub const NEWER_ACTION: &str = "AddressesBound";

fn was_left_alone(provider_spec: &Value) -> bool {
    Platform::of(provider_spec) == Platform::BareMetal
        || platform::pool_entries(provider_spec).any(|it| it.is_the_installers())
}

/// Each is listed until it has been seen up, or is deleted.
pub fn masters(facts: &Facts) -> Vec<String> {
    let stored = facts.stored_status();
    let is_older =
        !stored.reconcile_actions.is_empty() && !stored.reconcile_actions.contains_key(NEWER_ACTION);
    let mut names = match is_older && !facts.spec().repair.assume_spare_capacity {
        true => stored.machines.iter().map(|machine| machine.name.clone()).collect(),
        false => stored.down_at_upgrade.clone(),
    };
    if facts.snapshot.machines.is_ok() {
        let is_still_down = |name: &String| {
            let master = facts.roster.masters.iter().find(|it| it.name() == name && !it.is_deleting());
            master.is_some_and(|it| it.down_since().is_some() && was_left_alone(it.machine.provider_spec()))
        };
        names.retain(is_still_down);
    }
    names
}

pub fn check_none(facts: &Facts) -> Result<(), Wait> {
    let Some(name) = masters(facts).into_iter().next() else { return Ok(()) };
    let message = format!("{name} was down when quorate was upgraded, and repair was off here until then.");
    Err(Reason::DownAtUpgrade
        .about(Subject::control_plane(), message)
        .chosen("Repair begins once it is back, or deleted."))
}
