//! An upgrade reboots every master in turn. It holds replacements and excuses a master that is down, each for so long.

use quorate_api::{Party, Time};

use crate::{
    model::ConfigPool,
    plan::{
        facts::Facts,
        terms::{Queue, Reason, Remedy, Subject, Wait, clock},
    },
};

pub struct Upgrade {
    subject: Subject,
    pub message: &'static str,
    began_at: Option<Time>,
}

pub fn under_way(facts: &Facts) -> Result<Option<Upgrade>, Wait> {
    let snapshot = facts.snapshot;
    if let Some(version) = snapshot.cluster_version.as_ref()?.as_ref().filter(|it| it.is_upgrading()) {
        return Ok(Some(Upgrade {
            subject: Subject::new("ClusterVersion", "version"),
            message: "The cluster is upgrading.",
            began_at: version.status.conditions.true_since("Progressing"),
        }));
    }
    let pool = snapshot.config_pool.as_ref()?.as_ref().filter(|pool| ConfigPool::is_updating(pool));
    Ok(pool.map(|pool| Upgrade {
        subject: Subject::new("MachineConfigPool", "master"),
        message: "MachineConfigPool master is updating.",
        began_at: pool.status.conditions.true_since("Updating"),
    }))
}

/// No upgrade finishes without a dead master, so it excuses one only until then.
pub fn end_of_excuse(facts: &Facts, down_since: Time) -> Time {
    clock::after(down_since, facts.spec().repair.upgrade_timeout().as_delta())
}

/// `down_since` is that of a master that is down, if one is. This hold ends by itself, so it has no deadline.
pub fn check_lets_repair_act(facts: &Facts, down_since: Option<Time>) -> Result<(), Wait> {
    let Some(Upgrade { subject, message, .. }) = under_way(facts)? else { return Ok(()) };
    if down_since.is_some_and(|since| facts.clock.has_reached(end_of_excuse(facts, since))) {
        return Ok(());
    }
    Err(Reason::Upgrading.about(subject, message).accepted("Let the upgrade finish."))
}

/// An upgrade shows no progress that could be timed. It has `upgradeTimeout` for each master, and one for the operators.
pub fn check_lets_a_replacement_start(facts: &Facts) -> Result<(), Wait> {
    let Some(Upgrade { subject, message, began_at }) = under_way(facts)? else { return Ok(()) };
    let timeout = facts.spec().repair.upgrade_timeout().as_delta();
    let patience = facts.roster.slots().fold(timeout, |sum, _| sum + timeout);
    let remedy = Remedy::describe("Put right what its conditions name.", facts.namespace(), subject.as_str());
    Err(Reason::Upgrading
        .about(subject, message)
        .waits_for(Party::OpenShift, remedy)
        .since(began_at)
        .lasting(patience)
        .in_queue(Queue::Apart))
}
