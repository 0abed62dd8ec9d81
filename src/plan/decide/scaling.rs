//! Whether a slot may be added or retired now.

use super::{
    calm, capacity,
    disruption::{self, Disruption},
    preflight, standing_down, upgrade,
};
use crate::plan::{
    evidence::Master,
    facts::Facts,
    intent::{NewSlot, adoption},
    terms::{Reason, Remedy, Subject, Wait, list},
};

pub fn check_growth(facts: &Facts, new: &NewSlot) -> Result<(), Wait> {
    preflight::check_not_held(facts)?;
    // The new master would be made from the very template that failed.
    facts.rollback.as_ref().map(preflight::rolled_back).map_or(Ok(()), Err)?;
    adoption::check_all_adopted(&facts.adoption, &facts.roster)?;
    facts.windows.as_ref()?.check_open(&facts.clock)?;
    facts.templates.check_sound(&facts.roster)?;
    upgrade::check_lets_a_replacement_start(facts)?;
    facts.templates.check_in_force(&facts.roster, new.model)?;
    let model = facts.roster.holder_of(new.model).ok_or_else(|| adoption::slot_is_empty(new.model))?;
    disruption::check(facts, model, Disruption::Copy)?;
    capacity::check_has_room_to_grow(facts)?;
    preflight::check_quorum_check_is_on(facts)?;
    calm::check_revisions(facts, None)?;
    facts.balancers.check_reachable()
}

pub fn check_retirement(facts: &Facts, slot: u8) -> Result<(), Wait> {
    check_may_shrink(facts)?;
    preflight::check_not_held(facts)?;
    // Like any undo, that of a growth belongs to the change that was let start.
    if facts.scaling.rollback().is_none() {
        facts.windows.as_ref()?.check_open(&facts.clock)?;
    }
    upgrade::check_lets_a_replacement_start(facts)?;
    standing_down::check_no_restore(&facts.roster)?;
    facts.roster.undeleted_in(slot).try_for_each(|master| match master.is_sound() {
        true => check_can_spare(facts, master),
        false => check_can_give_up(facts, master),
    })
}

fn check_can_spare(facts: &Facts, master: &Master) -> Result<(), Wait> {
    adoption::check_all_adopted(&facts.adoption, &facts.roster)?;
    disruption::check(facts, master, Disruption::Retire)?;
    preflight::check_quorum_check_is_on(facts)?;
    calm::check_revisions(facts, None)?;
    preflight::check_uncordoned(facts)?;
    facts.balancers.check_reachable()?;
    let serves = |other: &&Master| !other.is(master) && !facts.rollouts.keep_a_pod_from(other);
    facts.roster.masters.iter().filter(serves).try_for_each(|other| facts.balancers.check_serving(other))
}

/// For a master that is no sound voter, in a slot that goes.
pub fn check_can_give_up(facts: &Facts, master: &Master) -> Result<(), Wait> {
    if !master.is_voter() {
        return disruption::check(facts, master, Disruption::Discard).map(drop);
    }
    calm::check_is_no_blip(facts, master)?;
    disruption::check(facts, master, Disruption::DeleteUnhealthy).map(drop)
}

/// Fails where no waiting would help.
pub fn check_may_shrink(facts: &Facts) -> Result<(), Wait> {
    if facts.scaling.restored_slots.is_empty() {
        return check_not_below_installed(facts);
    }
    let message = format!(
        "The masters of slot(s) {} were put back after spec.replicas was set to 3, as when a backup is restored, so \
         none is retired.",
        list(&facts.scaling.restored_slots)
    );
    let remedy =
        Remedy::quorate("Ask for five. To shrink all the same, then ask for three again.", &["scale", "5"]);
    Err(Reason::StandingDown.about(Subject::control_plane(), message).needs_a_person(remedy))
}

/// The etcd operator would keep the deleted master's member, and so its Machine, until a successor came.
fn check_not_below_installed(facts: &Facts) -> Result<(), Wait> {
    if facts.snapshot.etcd_operator.as_ref()?.is_none() {
        return Ok(());
    }
    let problem = |message: String| Reason::BelowInstalledCount.about(Subject::control_plane(), message);
    let target = facts.scaling.target(&facts.roster);
    let Some(installed) = facts.installed_count() else {
        let message =
            "Etcd cluster does not say how many voters its operator keeps, so no master is retired.";
        return Err(
            problem(message.into()).needs_a_person(Remedy::check_etcd_operator("Check the etcd operator."))
        );
    };
    if target >= installed {
        return Ok(());
    }
    let message = format!(
        "This cluster was installed with {installed} masters, and etcd's operator keeps that many voters, so quorate \
         does not shrink it to {target}."
    );
    Err(problem(message).needs_a_person(Remedy::unset_replicas("Remove spec.replicas.", facts.namespace())))
}
