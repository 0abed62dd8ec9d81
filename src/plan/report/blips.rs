//! A blip is a trouble of a minute at most, at which most rules stop, so that it hides what they would wait for.
//!
//! Dead A's member must be removed by hand, and `Degraded` says so. B restarts, and the gate now waits for B. To learn
//! whether the person is still needed, the report plans once more on the cluster as it would be without the blip.

use quorate_api::MemberState;

use crate::{
    model::{Snapshot, VoterList},
    plan::{evidence::Gap, facts::Facts},
};

/// The cluster with its voters as they were last listed, its budget up to date, and no member in a restart. None if
/// it is so already.
pub fn without_blips(facts: &Facts) -> Option<Snapshot> {
    let is_stale = matches!(facts.roster.budget, Err(Gap::BudgetStale));
    let restarting: Vec<_> = facts.roster.masters.iter().filter(|master| master.is_restarting).collect();
    if !hide_the_voters(facts) && !is_stale && restarting.is_empty() {
        return None;
    }
    let mut clear = facts.snapshot.clone();
    if hide_the_voters(facts) {
        let voters = facts.ledger.last_report.machines.iter().filter(|machine| machine.voter);
        let data = voters.filter_map(|it| Some((it.member.clone(), it.addresses.first()?.clone()))).collect();
        clear.voter_list = Ok(Some(VoterList { data }));
    }
    for budget in clear.budget.iter_mut().flatten() {
        let status = &mut budget.status;
        status.observed_generation = budget.metadata.generation;
        status.current_healthy = status.current_healthy.saturating_add(restarting.len());
        status.disruptions_allowed = status.current_healthy.saturating_sub(status.desired_healthy);
    }
    for master in restarting {
        let guards =
            clear.guards.iter_mut().flatten().filter(|it| master.node_name() == Some(&it.spec.node_name));
        for ready in guards.flat_map(|it| &mut it.status.conditions.0).filter(|it| it.type_ == "Ready") {
            ready.status = "True".into();
        }
        let members = clear.members.iter_mut().flatten().flat_map(|etcd| &mut etcd.members);
        for member in members.filter(|member| master.member() == Some(&member.id)) {
            member.health = MemberState::Healthy;
        }
    }
    Some(clear)
}

/// Whether the voter list has Node names, which hides nearly every other wait.
pub fn hide_the_voters(facts: &Facts) -> bool {
    matches!(facts.roster.voters, Err(Gap::VoterListHasNode(_) | Gap::VoterHasNoAddress(_)))
}
