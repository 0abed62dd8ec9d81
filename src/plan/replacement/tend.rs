//! Takes one replacement a step further: forward while that can succeed, back while that is safe.

use crate::plan::StepReason;
use quorate_api::{Cause, Replacement, ReplacementResult, ReplacementStep, Rollback, Time, names};

use super::{attempt, preflight};
use crate::{
    model::DELETE_FIRST_ANNOTATIONS,
    plan::{
        Facts, Reason, Step, Wait, adoption, calm, clock, facts::request_digest, marks, removal, repair,
        roster::Master, template::SlotTemplate,
    },
};

#[expect(clippy::large_enum_variant, reason = "it is returned once and never stored")]
pub enum Tended {
    Going {
        wait: Wait,
        step: Option<Step>,
        rollback: Option<Rollback>,
    },
    Ended(ReplacementResult),
    /// What called for it or allowed it went away before anything was changed.
    NeverBegan,
}

fn waiting(wait: Wait) -> Tended {
    Tended::Going { wait, step: None, rollback: None }
}

fn doing(reason: Reason, message: String, step: Option<Step>) -> Tended {
    Tended::Going { wait: Wait::new(reason, message), step, rollback: None }
}

pub fn starting(old: &Master) -> Wait {
    Wait::new(Reason::Replacing, format!("The replacement of {} is starting.", old.name()))
}

pub fn tend(facts: &Facts, record: &mut Replacement) -> Tended {
    if record.step == ReplacementStep::Settling {
        return settle(facts, record);
    }
    // Only the wait for calm puts this back, so any other wait starts it again.
    let calm_since = record.calm_since.take();
    let old = facts.roster.in_slot(record.slot).find(|master| master.name() == record.machine);
    match old {
        Some(old) if old.is_attached() && record.step == ReplacementStep::Starting => {
            start(facts, record, old)
        }
        Some(old) if old.is_attached() => finish_undo(facts, record, old),
        // Someone deleted it first, which makes it a replacement with another cause.
        Some(old) if record.step == ReplacementStep::Starting && !old.is_detached() => Tended::NeverBegan,
        _ => {
            let Some(template) = facts.templates.slots.get(&record.slot) else {
                return match facts.roster.slot_is_taken(record.slot) {
                    true => waiting(Wait::new(
                        Reason::Adopting,
                        format!("Slot {} has no MachineSet yet.", record.slot),
                    )),
                    false => Tended::Ended(ReplacementResult::Cancelled),
                };
            };
            let new = facts.roster.in_slot(record.slot).rfind(|master| master.is_attached());
            Underway { facts, old, template, calm_since }.go_on(record, new).unwrap_or_else(waiting)
        }
    }
}

fn start(facts: &Facts, record: &Replacement, old: &Master) -> Tended {
    if preflight::cause_to_replace(facts, old) != Some(record.cause)
        || preflight::check(facts, old, record.cause).is_err()
    {
        return Tended::NeverBegan;
    }
    let is_armed = adoption::our_health_check(facts.snapshot)
        .is_some_and(|check| check.metadata.annotation(marks::PAUSED).is_none());
    let message =
        format!("Detached Machine {} from its MachineSet, which now makes its successor.", old.name());
    let detach = Step::edit(StepReason::MachineDetached, message, old.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.owner_references.retain(|owner| !adoption::is_our_set(owner, facts.snapshot));
        meta.labels.remove(names::SLOT_LABEL);
        meta.labels.insert(names::REPLACING_SLOT_LABEL.into(), record.slot.to_string());
    });
    Tended::Going {
        wait: starting(old),
        step: detach.filter(|_| !is_armed).map(Step::claimed),
        rollback: None,
    }
}

/// The old Machine is attached again, so its set deletes the newer one.
fn finish_undo(facts: &Facts, record: &mut Replacement, old: &Master) -> Tended {
    record.step = ReplacementStep::Undoing;
    record.undo_result.get_or_insert(ReplacementResult::Cancelled);
    if let Some(other) = facts.roster.in_slot(record.slot).find(|master| !master.is(old)) {
        return doing(
            Reason::Undoing,
            format!("{} stays, and {} is on its way out.", old.name(), other.name()),
            None,
        );
    }
    // Repair comes back when this ends, and must not find a set that still has the failed template.
    let mut slots = facts.roster.slots().filter(|_| !facts.is_opting_out());
    adoption::check_adopted(&facts.roster, old, record.slot)
        .and_then(|()| slots.try_for_each(|slot| facts.templates.check_in_force(&facts.roster, slot)))
        .map_or_else(waiting, |()| settle(facts, record))
}

/// The slot has one master again, and the revisions that the other one's going set off have yet to end.
fn settle(facts: &Facts, record: &mut Replacement) -> Tended {
    record.step = ReplacementStep::Settling;
    let holder = if record.undo_result.is_some() { &record.machine } else { &record.new_machine };
    // What becomes of that master from here on is another replacement.
    let is_in_place = facts.roster.in_slot(record.slot).any(|it| it.name() == holder && it.is_attached());
    match calm::check_settled(facts, None, &mut record.calm_since) {
        Err(wait) if is_in_place && !facts.is_opting_out() => waiting(wait),
        _ => Tended::Ended(record.undo_result.unwrap_or(ReplacementResult::Succeeded)),
    }
}

/// A replacement whose old Machine is detached, deleting or gone.
struct Underway<'a> {
    facts: &'a Facts<'a>,
    old: Option<&'a Master<'a>>,
    template: &'a SlotTemplate,
    calm_since: Option<Time>,
}

impl<'a> Underway<'a> {
    fn go_on(&self, record: &mut Replacement, new: Option<&Master>) -> Result<Tended, Wait> {
        let facts = self.facts;
        if let Some(new) = new {
            attempt::note(facts, record, new, self.template);
        }
        // Until the voters are known, neither way can be shown to be safe.
        facts.roster.voters.as_ref()?;
        if let Some(old) = self.old_to_keep() {
            if record.undo_result.is_none() && !self.is_still_wanted(record, old) {
                record.undo_result = Some(ReplacementResult::Cancelled);
            }
            if record.undo_result.is_some() {
                return self.undo(record, old, new);
            }
        }
        record.undo_result = None;
        match new {
            Some(new) => self.judge(record, new),
            None => Ok(self.await_machine(record)),
        }
    }

    /// The old Machine, until it is deleted.
    fn old_undeleted(&self) -> Option<&'a Master<'a>> {
        self.old.filter(|old| !old.is_deleting())
    }

    /// The old Machine, while it could be attached again. With an error in its status, the set would
    /// delete it and keep the new one.
    fn old_to_keep(&self) -> Option<&'a Master<'a>> {
        self.old_undeleted().filter(|old| old.is_sound() && !old.machine.has_error())
    }

    fn is_still_wanted(&self, record: &Replacement, old: &Master) -> bool {
        let templates = &self.facts.templates;
        let is_outdated = self.facts.rollback.is_none() && templates.is_outdated(old);
        !self.facts.is_opting_out()
            && (old.is_asked_to_be_replaced() || (record.cause == Cause::Outdated && is_outdated))
    }

    fn undo(&self, record: &mut Replacement, old: &Master, new: Option<&Master>) -> Result<Tended, Wait> {
        record.step = ReplacementStep::Undoing;
        record.retry_at = None;
        // Attaching has the set delete a Machine, which standing down forbids.
        self.facts.roster.check_not_standing_down()?;
        new.map_or(Ok(()), |new| self.check_may_give_up_on(new))?;
        let message =
            format!("Attached Machine {} to its MachineSet again, which deletes the newer one.", old.name());
        let attach = Step::edit(StepReason::MachineReattached, message, old.machine, |machine| {
            let meta = &mut machine.metadata;
            meta.labels.remove(names::REPLACING_SLOT_LABEL);
            meta.labels.insert(names::SLOT_LABEL.into(), record.slot.to_string());
            meta.annotations.retain(|key, _| {
                key != names::REPLACE_ANNOTATION && !DELETE_FIRST_ANNOTATIONS.contains(&key.as_str())
            });
        });
        Ok(doing(
            Reason::Undoing,
            format!("The replacement of {} is being undone.", old.name()),
            attach.map(Step::claimed),
        ))
    }

    fn await_machine(&self, record: &mut Replacement) -> Tended {
        if record.step != ReplacementStep::Provisioning {
            record.free_to_join_since = None;
        }
        record.step = ReplacementStep::Provisioning;
        let slot = record.slot;
        let is_making_way = self.facts.roster.in_slot(slot).any(|master| master.name() == record.new_machine);
        if attempt::has_timed_out(self.facts, record, is_making_way) {
            record.last_error =
                format!("The MachineSet of slot {slot} has made no Machine. Its Events say why.");
            if let Some(gave_up) = self.give_up(record, Reason::AttemptsExhausted) {
                return gave_up;
            }
        }
        doing(
            Reason::Provisioning,
            format!("The MachineSet of slot {slot} has not made a Machine yet."),
            None,
        )
    }

    fn judge(&self, record: &mut Replacement, new: &Master) -> Result<Tended, Wait> {
        let (facts, name) = (self.facts, new.name());
        let is_last = attempt::is_last(facts, record, self.template);
        let fits = facts.templates.fits(new, &self.template.effective);
        // A slot that has no master keeps any Machine that has come as far as a Node.
        let is_outdated = match self.old_undeleted() {
            Some(old) => {
                (!fits || facts.templates.is_too_old(new)) && (old.is_sound() || !new.has_had_a_node())
            }
            None => !fits && !new.has_had_a_node(),
        };
        let overridden = attempt::overridden_field(facts, self.old, new, self.template).filter(|_| fits);
        let was_overtaken = fits && facts.spec().rollout.after.is_some_and(|after| after > record.started_at);
        if overridden.is_some() || (is_outdated && is_last && !was_overtaken) {
            let cause = match overridden {
                Some(field) => format!("admission changed {field} in its providerSpec"),
                None => "admission changes its annotations, or spec.rollout.after is ahead of the API server's clock".into(),
            };
            record.last_error = format!("Machine {name} was outdated from birth: {cause}.");
            if let Some(gave_up) = self.give_up(record, Reason::BornOutdated) {
                return Ok(gave_up);
            }
        } else if is_outdated {
            record.step = ReplacementStep::Provisioning;
            return self.discard(record, new, "its template has changed");
        }

        if new.is_sound() {
            (record.retry_at, record.free_to_join_since) = (None, None);
            return self.hand_over(record, new);
        }
        if let Some(undone) = self.undo_if_it_has_died(record, new) {
            return Ok(undone);
        }
        if !attempt::has_failed(facts, record, new) {
            record.retry_at = None;
            record.step =
                if new.node.is_some() { ReplacementStep::Joining } else { ReplacementStep::Provisioning };
            removal::check_none_is_left_behind(facts, new)?;
            // A Node that is leaving has a wait of its own.
            if attempt::waits_its_turn(facts, new)
                && attempt::check_way_is_clear(facts, new).is_ok()
                && facts.rollouts.etcd_is_stuck(&facts.clock)
            {
                facts.rollouts.check_etcd_at_latest(None, &facts.clock)?;
            }
            let reason = if new.node.is_some() { Reason::Joining } else { Reason::Provisioning };
            return Err(Wait::new(
                reason,
                format!("The new Machine {name} {}.", new.ailment().unwrap_or("is starting")),
            ));
        }
        if let Some(gave_up) = is_last.then(|| self.give_up(record, Reason::AttemptsExhausted)).flatten() {
            return Ok(gave_up);
        }
        // One that votes is deleted for being unhealthy, which is repair's to allow.
        if let Some(hold) = facts.repair_hold.as_ref().filter(|_| new.is_voter()) {
            return Err(Wait::new(
                Reason::MasterUnhealthy,
                format!("{} {}", record.last_error, hold.message),
            ));
        }
        attempt::check_may_discard(facts, new)?;
        // The set makes the next Machine the moment this one is deleted, so the back-off comes before that.
        record.step = ReplacementStep::BackingOff;
        let retry_at = *record
            .retry_at
            .get_or_insert(clock::after(facts.clock.timestamp(), attempt::back_off(facts, record.attempt)));
        if !facts.clock.has_reached(retry_at) {
            let message = format!(
                "Attempt {} failed, and the next is at {}: {}",
                record.attempt,
                clock::show(retry_at),
                record.last_error
            );
            return Err(Wait::new(Reason::BackingOff, message));
        }
        self.discard(record, new, "it failed")
    }

    /// The time until the old master goes is a trial, which a successor that votes and then dies has failed.
    fn undo_if_it_has_died(&self, record: &mut Replacement, new: &Master) -> Option<Tended> {
        let since = new.down_since().filter(|_| new.is_voter() && self.old_to_keep().is_some())?;
        repair::check_dead(self.facts, new, since).ok()?;
        record.last_error = format!("Machine {} died after it had joined etcd.", new.name());
        self.give_up(record, Reason::SuccessorDied)
    }

    /// An old master that is restarting may not come back.
    fn check_may_give_up_on(&self, new: &Master) -> Result<(), Wait> {
        self.old_undeleted().and_then(Master::restart).map_or(Ok(()), Err)?;
        attempt::check_may_discard(self.facts, new)
    }

    fn discard(&self, record: &Replacement, new: &Master, why: &str) -> Result<Tended, Wait> {
        self.check_may_give_up_on(new)?;
        self.facts.templates.check_in_force(&self.facts.roster, record.slot)?;
        let step = Step::delete(
            StepReason::AttemptDiscarded,
            format!("Deleted the new Machine {}, because {why}.", new.name()),
            new.machine,
        );
        Ok(doing(
            Reason::Provisioning,
            format!("The new Machine {} makes way for another.", new.name()),
            Some(step),
        ))
    }

    /// Rolls the change back, and the step too where the old Machine can stay. Gives nothing when there is
    /// nothing left to roll back, and the only way is to keep trying.
    fn give_up(&self, record: &mut Replacement, reason: Reason) -> Option<Tended> {
        let can_undo = self.old_to_keep().is_some();
        let can_fall_back = self.facts.rollback.is_none()
            && (self.template.fallback.as_ref()).is_some_and(|working| {
                crate::platform::differ_beyond_balancers(working, &self.template.effective)
            });
        if !can_undo && !can_fall_back {
            return None;
        }
        let message = format!(
            "The change was rolled back in slot {} after {} attempt(s). Change the spec, or give the annotation {} a \
             new value, to try again. The cause: {}",
            record.slot,
            record.attempt,
            names::RETRY_ANNOTATION,
            record.last_error
        );
        if can_undo {
            record.undo_result = Some(ReplacementResult::RolledBack);
            record.step = ReplacementStep::Undoing;
        }
        let request_digest = request_digest(self.facts.control_plane);
        let rollback = Rollback {
            slot: record.slot,
            reason: reason.to_string(),
            message: message.clone(),
            request_digest,
        };
        Some(Tended::Going {
            wait: Wait::new(Reason::Undoing, message),
            step: None,
            rollback: Some(rollback),
        })
    }

    /// The new Machine votes, and is sound. Time never stands in for any of these checks.
    fn hand_over(&self, record: &mut Replacement, new: &Master) -> Result<Tended, Wait> {
        let roster = &self.facts.roster;
        record.step = ReplacementStep::Joining;
        if let Some(old) = self.old_undeleted() {
            let (rollouts, clock) = (&self.facts.rollouts, &self.facts.clock);
            if old.is_sound() {
                rollouts.check_pods_are_handed_over(old, new, clock)?;
            }
            // While its installer is stuck on the old master, the new one gets no API server.
            if rollouts.stuck_on(old, clock).all(|kind| kind != "KubeAPIServer") {
                self.facts.balancing.check_serving(new)?;
            }
            roster.check_not_standing_down()?;
            // The installer may be stuck on an old master that has died, and then no calm comes while it stays.
            if old.is_sound() {
                record.calm_since = self.calm_since;
                calm::check_settled(self.facts, Some(old), &mut record.calm_since)?;
            } else {
                calm::check_is_no_blip(self.facts, old)?;
            }
            roster.check_other_voters(old)?;
            let message =
                format!("Deleted Machine {}, now that {} has taken its place.", old.name(), new.name());
            return Ok(doing(
                Reason::Removing,
                format!("{} is about to be deleted.", old.name()),
                Some(Step::delete(StepReason::OldMasterDeleted, message, old.machine)),
            ));
        }
        record.step = ReplacementStep::Removing;
        match roster.in_slot(record.slot).find(|master| !master.is(new)) {
            Some(other) => Err(Wait::new(Reason::Removing, format!("{} is on its way out.", other.name()))),
            None => Ok(settle(self.facts, record)),
        }
    }
}
