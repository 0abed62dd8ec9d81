//! When the etcd operator will not remove a member, so that a person has to, unless quorate may.
//!
//! Advice to remove a voter is a disruption too, and is given only if those that remain have a healthy majority.

use quorate_api::{Party, Time};

use super::{members, quorum};
use crate::{
    model::ETCD_HOOK,
    plan::{
        decide::standing_down,
        evidence::{Master, MemberHealth},
        facts::Facts,
        terms::{Reason, Remedy, Subject, Wait, clock, list},
    },
};

/// Fails when the etcd operator would never remove this unhealthy voter, whatever quorate does.
pub fn check_operator_can_remove(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let (name, voters) = (master.name(), facts.roster.voters.as_ref()?.len());
    if master.is_sound() || master.health().is(MemberHealth::NoGuard) {
        return Ok(());
    }
    facts.snapshot.etcd_operator.as_ref()?;
    let desired = desired_voters(facts);
    let ask = |problem, lead_in| {
        let asked = ask_for_removal(facts, master, problem, lead_in);
        if may_return(facts, master) { asked.map_err(Wait::without_command) } else { asked }
    };
    if voters < desired {
        let problem = format!(
            "{name} is unhealthy, and with {voters} of {desired} voters the etcd operator removes none."
        );
        return ask(problem, "Bring it back, or");
    }
    // A guard alone can fail for a while with nothing wrong, so then the revision must have stalled.
    let is_blocked = match master.node_is_ready() {
        true => facts.rollouts.etcd_is_stuck(),
        false => facts.rollouts.etcd_is_rolling(),
    };
    let Some(deleted_at) = master.machine.metadata.deletion_timestamp.filter(|_| is_blocked) else {
        return Ok(());
    };
    let problem = format!(
        "{name} is down while a Node is behind etcd's latest revision, which can keep the etcd operator from removing it."
    );
    // It does remove it in release 4.18, just after it starts, and where the revision ends without this master's Node.
    let nodes = facts.roster.masters.iter().filter_map(|it| it.node);
    let since = nodes.map(|node| node.metadata.creation_timestamp).fold(deleted_at, Time::max);
    if facts.is_stuck_since(since) {
        return ask(problem, "To let it go,");
    }
    quorum::check_majority_after_removal(&facts.roster, master)?;
    members::check_no_removal_is_pending(facts, master)?;
    let remedy = Remedy::check_etcd_operator("Check that the etcd operator runs.");
    Err(Reason::EtcdOperatorHook.about(master, problem).waits_for(Party::EtcdOperator, remedy).since(since))
}

/// The operator removes no voter while there are fewer than this.
pub fn desired_voters(facts: &Facts) -> usize {
    facts.installed_count().unwrap_or(facts.roster.slots().len())
}

fn may_return(facts: &Facts, master: &Master) -> bool {
    master.down_since().is_some_and(|since| !facts.clock.has_reached(members::given_up_at(facts, since)))
}

/// Fails for a deleting master whose member, or the lack of one, has held everything up for `stuckAfter`.
pub fn check_not_stuck(facts: &Facts, master: &Master) -> Result<(), Wait> {
    check_learner_is_removed(facts, master)?;
    let name = master.name();
    let stuck = |since: Option<Time>| since.filter(|since| facts.is_stuck_since(*since)).map(clock::show);
    if master.health().is(MemberHealth::GuardNotReady)
        && let Some(since) = stuck(master.guard_changed_at)
        && stuck(master.machine.metadata.deletion_timestamp).is_some()
    {
        let problem =
            format!("{name} is deleting and still votes, and its guard has not been Ready since {since}.");
        return ask_for_removal(facts, master, problem, "If its etcd runs, mend its guard. If it is down,");
    }
    // The operator takes the member behind a hung kubelet for healthy, and its installer never gets past that Node.
    let is_replaced = || quorum::check_slots_filled_without(&facts.roster, master).is_ok();
    if master.machine.spec.lifecycle_hooks.has_etcd_hook()
        && !master.node_is_ready()
        && is_replaced()
        && let Some(since) = stuck(facts.roster.last_movement())
    {
        let problem = format!(
            "{name} has no Ready Node and still votes, as when its kubelet hangs. Every slot has had another healthy \
             voter since {since}, and hook {ETCD_HOOK} still holds it."
        );
        return ask_for_removal(facts, master, problem, "To let it go,");
    }
    Ok(())
}

/// The operator removes no learner while a Node is behind, and one that never starts keeps them behind.
fn check_learner_is_removed(facts: &Facts, master: &Master) -> Result<(), Wait> {
    if facts.members.of(master, &facts.roster).is_some_and(|member| member.learner) {
        members::check_no_removal_is_pending(facts, master)?;
    }
    // Until its release, a stalled revision is the only sign that its member is not about to be removed.
    let deleted_at = master.machine.metadata.deletion_timestamp;
    let held_since = master.released_at.or(deleted_at.filter(|_| facts.rollouts.etcd_is_stuck()));
    let is_held = facts.roster.voters.is_ok() && master.may_be_a_learner();
    if !(is_held && held_since.is_some_and(|since| facts.is_stuck_since(since))) {
        return Ok(());
    }
    let message = format!(
        "{} does not vote, and hook {ETCD_HOOK} still holds it, so it is a learner that the etcd operator does not \
         remove.",
        master.name()
    );
    let remedy = remove_learner(facts, master, "To remove it,");
    let ask = Reason::MemberRemovalNeeded.about(master, message).needs_a_person(remedy).since(held_since);
    Err(members::unless_managed(facts, master, ask))
}

/// Fails for a successor that a former master's member has kept out of etcd for `stuckAfter`.
pub fn check_none_is_left_behind(facts: &Facts, new: &Master) -> Result<(), Wait> {
    let roster = &facts.roster;
    let Some(since) = new.node_changed_at.filter(|_| new.node_is_ready() && !new.is_voter()) else {
        return Ok(());
    };
    let is_due = !roster.has_unknown_strays() && facts.is_stuck_since(since);
    let Some(stray) = roster.strays().find(|stray| stray.member.is_some() && is_due) else { return Ok(()) };
    let message =
        format!("{} cannot join etcd beside {}, whose master is gone.", new.name(), stray.description);
    let advice = format!("Run `etcdctl member remove {}`.", stray.member.unwrap_or_default());
    let remedy = standing_down::remove_stray(roster, &stray, advice);
    let ask =
        Reason::MemberRemovalNeeded.about(Subject::from(new), message).needs_a_person(remedy).since(since);
    Err(members::unless_managed_stray(facts, stray.member.unwrap_or_default(), ask))
}

/// Fails, unless the master is no voter.
pub fn ask_for_removal(facts: &Facts, master: &Master, problem: String, lead_in: &str) -> Result<(), Wait> {
    let Some(member) = master.member() else { return Ok(()) };
    quorum::check_majority_after_removal(&facts.roster, master)?;
    let advice = format!("{lead_in} run `etcdctl member remove {member}`.");
    let remedy = Remedy::remove_member(advice, facts.roster.healthy_node_besides(Some(master)), member);
    let ask = Reason::MemberRemovalNeeded
        .about(master, problem)
        .needs_a_person(remedy)
        .since(master.ailing_since());
    Err(members::unless_managed(facts, master, ask))
}

pub fn remove_learner(facts: &Facts, master: &Master, lead_in: &str) -> Remedy {
    let advice = format!("{lead_in} {}.", how_to_remove_learner(master));
    Remedy::remove_learner(advice, facts.roster.healthy_node_besides(Some(master)), &master.addresses)
}

/// A learner is not in the voter list, so quorate knows no ID for it.
pub fn how_to_remove_learner(master: &Master) -> String {
    let address = if master.addresses.is_empty() { "its address".into() } else { list(&master.addresses) };
    format!("run `etcdctl member remove` with the ID that `etcdctl member list` shows for {address}")
}
