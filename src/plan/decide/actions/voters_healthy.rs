//! Every master that stays is a healthy voter. This is where repair deletes a dead one, and nothing else does.

use quorate_api::{Cause, Party, Replacement, Time};

use super::{replacements_finished, replacements_started};
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        death, first_try,
        repair::{self, Rung},
        replacement::Progress,
        standing_down, upgrade,
    },
    evidence::{Master, MemberHealth, ownership::our_health_check},
    facts::Facts,
    intent::adoption,
    terms::{Limit, Reason, Remedy, Step, StepReason, Subject, Wait, clock},
};

pub const ACTION: Action =
    Action { name: "VotersHealthy", prerequisites: &[], reads: &[replacements_started::ACTION.name], run };

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::default());
    }
    let progress = &decisions.replacements;
    let mut outcome =
        Outcome::waiting(repair::check_allowed(facts).err().filter(|it| it.limit != Limit::Chosen));
    for master in facts.roster.masters.iter().filter(|master| !master.is_deleting()) {
        let rung = repair::rung(facts, master);
        let is_due = rung == Rung::Replace && is_for_repair(facts, progress, master);
        let held = is_due.then(|| delete(facts, progress, master).map(|step| outcome.steps.push(step)).err());
        let (held, alarm) =
            (held.flatten(), master.restart().or_else(|| alarm(facts, progress, master, rung)));
        // In a replacement, its two masters wait for what that waits for.
        let is_in_one = |it: &str| {
            progress.active().any(|open| open.record.machine == it || open.record.new_machine == it)
        };
        let own = held.clone().or(alarm.clone().filter(|_| !is_in_one(master.name())));
        decisions.machine_waits.extend(own.map(|wait| (master.name().into(), wait)));
        outcome.waits.extend(alarm.into_iter().chain(held));
    }
    Ok(outcome)
}

fn is_for_repair(facts: &Facts, progress: &Progress, master: &Master) -> bool {
    // One that is being undone goes with the undo.
    let is_an_attempt = progress.active().any(|open| {
        open.record.new_machine == master.name() && (!master.is_voter() || open.record.undo_result.is_some())
    });
    let is_adopted = progress.active().next().is_some()
        || adoption::check_all_adopted(&facts.adoption, &facts.roster).is_ok();
    let is_in_charge = is_adopted && replacements_finished::check_can_follow(facts).is_ok();
    let is_to_stay = master.slot.is_some() && !facts.roster.is_retiring(master);
    is_in_charge && is_to_stay && !is_an_attempt && (master.is_voter() || master.has_had_a_node())
}

fn delete(facts: &Facts, progress: &Progress, master: &Master) -> Result<Step, Wait> {
    check_is_asked_for(facts, progress, master)?;
    repair::check_may_delete(facts, master)?;
    // Its set must not make the successor from a template that has just been rolled back.
    if let Some(slot) = master.slot.filter(|_| facts.rollback.is_some()) {
        facts.templates.check_in_force(&facts.roster, slot)?;
    }
    let message = format!("Deleted Machine {}, whose master has died.", master.name());
    Ok(Step::delete(StepReason::DeadMasterDeleted, message, master.machine))
}

/// Fails until the health check has asked, wherever it can. It stops at a second unhealthy Machine, as in any
/// replacement. It goes by the Node alone, and starts its clock again when that goes from NotReady to Unknown.
fn check_is_asked_for(facts: &Facts, progress: &Progress, master: &Master) -> Result<(), Wait> {
    let cannot_ask = progress.active().next().is_some()
        || (facts.workers_check.is_some() && our_health_check(facts.snapshot).is_none())
        || master.down_since().is_none()
        || master.outage.is_some_and(|it| master.node_changed_at > Some(it.since));
    let name = master.name();
    if cannot_ask || facts.snapshot.repair_requests.as_ref()?.iter().any(|it| it.metadata.name == name) {
        return Ok(());
    }
    let advice = "Read the health check's conditions, and check that the pod machine-api-controllers runs.";
    Err(Reason::AwaitingRequest
        .about(master, format!("{name} is due for repair, which the health check has yet to ask for."))
        .waits_for(
            Party::OpenShift,
            Remedy::describe(advice, facts.namespace(), Subject::health_check().as_str()),
        ))
}

/// Set for an unhealthy master that no replacement explains.
fn alarm(facts: &Facts, progress: &Progress, master: &Master, rung: Rung) -> Option<Wait> {
    let Some(ailment) = master.health().ailment() else { return wrongly_failed(facts, progress, master) };
    let may_rejoin = master.node_is_ready() && standing_down::check_no_restore(&facts.roster).is_err();
    if facts.roster.voters.is_err() || may_rejoin || is_still_joining(facts, progress, master) {
        return None;
    }
    let problem =
        |sequel: &str| Reason::MasterUnhealthy.about(master, format!("{} {ailment}.{sequel}", master.name()));
    let deletion = |advice: &str| repair::offer_deletion(facts, advice.into(), &[master]);
    let mend_or_delete = || deletion("Mend it, or delete its Machine.");
    let since = master.ailing_since().or(master.outage.map(|it| it.since));
    Some(match rung {
        // A spare that its set is about to delete, or a master that a person is adding.
        _ if master.slot.is_none() || !master.has_had_a_node() => {
            let patience = facts.startup_timeout().as_delta();
            let since = since.map(|since| facts.watched(since));
            let wait = problem("").waits_for(Party::Cloud, mend_or_delete()).since(since);
            if master.is_voter() { wait } else { wait.until(clock::after(master.created_at(), patience)) }
        }
        Rung::NotDown => ailing_on_a_ready_node(facts, master, ailment),
        Rung::Spared(why) => why,
        Rung::Wait(until) => problem(&fate(facts, master, until)).ends_at(until).since(since),
        Rung::FirstTry => problem(" It gets a first try.")
            .waits_its_turn(Party::OpenShift, "Bring it back, or leave it to repair.")
            .since(since),
        Rung::Held(hold) if hold.limit == Limit::Chosen => {
            problem(&format!(" {}", hold.message)).needs_a_person(mend_or_delete()).since(since)
        }
        Rung::Held(hold) => {
            let remedy =
                if hold.reason == Reason::MasterLeaving { mend_or_delete() } else { "Bring it back.".into() };
            problem(&format!(" Repair waits, with {}.", hold.reason)).waits_its_turn(Party::Quorate, remedy)
        }
        Rung::Replace => problem(" It is due for repair.").waits_its_turn(
            Party::Quorate,
            deletion("If repair does not begin, mend it, or delete its Machine."),
        ),
    })
}

/// What becomes of a master that has until then to return.
fn fate(facts: &Facts, master: &Master, until: Time) -> String {
    let time = clock::show(until);
    if master.is_in_doubt() {
        return format!(" Its Node is Ready, and would show a death by {time}.");
    }
    let excuse = match upgrade::under_way(facts) {
        Ok(Some(upgrade)) => format!(" {}", upgrade.message),
        _ if master.is_cordoned() => " Its Node is cordoned.".into(),
        _ => String::new(),
    };
    let fate =
        match repair::check_allowed(facts).and_then(|()| facts.roster.check_voters_besides(Some(master))) {
            Ok(()) if first_try::is_owed(facts, master) => "It gets a first try at",
            Ok(()) if !repair::keeps_its_host(facts, master) => "Unless it returns, it is replaced at",
            _ => "It has time to return until",
        };
    format!("{excuse} {fate} {time}.")
}

/// No clock of repair's runs for it. A guard is down after every reboot and restart, and gone after every drain.
fn ailing_on_a_ready_node(facts: &Facts, master: &Master, ailment: &str) -> Wait {
    let (name, has_no_guard) = (master.name(), master.health().is(MemberHealth::NoGuard));
    let problem = |sequel: &str| {
        let reason = if has_no_guard { Reason::GuardMissing } else { Reason::MasterUnhealthy };
        reason.about(master, format!("{name} {ailment}.{sequel}"))
    };
    if let (Ok(Some(upgrade)), true) = (upgrade::under_way(facts), master.is_voter()) {
        return problem(&format!(" {}", upgrade.message))
            .waits_for(Party::OpenShift, "Find out why the upgrade does not finish with that Node.")
            .since(master.ailing_since())
            .lasting(facts.spec().repair.upgrade_timeout().as_delta());
    }
    if let Some(cordon) = master.cordon() {
        return match facts.rollouts.members_degraded_since().filter(|_| is_the_only_suspect(facts, master)) {
            Some(since) => cordon
                .waits_for(
                    Party::EtcdOperator,
                    Remedy::list_etcd_pods("Its etcd is reported down: read its log."),
                )
                .since(since)
                .lasting(facts.spec().repair.upgrade_timeout().as_delta()),
            None => cordon
                .accepted(Remedy::uncordon("When its work is done:", master.node_name().unwrap_or_default())),
        };
    }
    if let Err(maintenance) = death::check_no_maintenance(master) {
        return maintenance;
    }
    if has_no_guard {
        let remedy = Remedy::check_etcd_operator(
            "The etcd operator makes the guards, unless its quorum check is off.",
        );
        return problem("").waits_for(Party::EtcdOperator, remedy);
    }
    let (sequel, remedy) = match facts.spec().repair.member_unhealthy_after {
        _ if master.is_voter() && facts.etcd_vouches_for(master) => {
            (" Its etcd is reported healthy.", Remedy::list_etcd_pods("Mend its guard."))
        }
        Some(_) => (
            " memberUnhealthyAfter does not count now.",
            repair::offer_deletion(facts, "Mend it, or delete its Machine.".into(), &[master]),
        ),
        None => {
            let advice =
                "Repair goes by the Node alone, so if this lasts, delete its Machine to have it replaced.";
            ("", repair::offer_deletion(facts, advice.into(), &[master]))
        }
    };
    let since =
        master.ailing_since().map(|since| facts.watched(since).max(master.node_changed_at.unwrap_or(since)));
    match since.filter(|since| facts.has_had_its_time(*since)) {
        Some(_) => problem(sequel).needs_a_person(remedy).since(master.ailing_since()),
        None => problem(sequel)
            .waits_for(Party::EtcdOperator, remedy)
            .since(since)
            .lasting(facts.unhealthy_after().as_delta()),
    }
}

fn is_the_only_suspect(facts: &Facts, master: &Master) -> bool {
    facts.roster.masters.iter().all(|other| other.is(master) || other.is_healthy_voter())
}

/// Where there are several, the hold on repair says so for them all.
fn wrongly_failed(facts: &Facts, progress: &Progress, master: &Master) -> Option<Wait> {
    let is_being_replaced = progress.active().any(|open| open.record.machine == master.name());
    if !master.outlives_its_machine || is_being_replaced {
        return None;
    }
    if repair::check_allowed(facts).is_err_and(|hold| hold.reason == Reason::MachineFailed) {
        return None;
    }
    let message = format!(
        "The provider calls Machine {} Failed, and its member is healthy, so it stays.",
        master.name()
    );
    Some(Reason::MachineFailed.about(master, message).needs_a_person(repair::replace_failed(master)))
}

fn is_still_joining(facts: &Facts, progress: &Progress, master: &Master) -> bool {
    let guard_stays_down = || master.ailing_since().is_some_and(|since| facts.is_stuck_since(since));
    let has_died = master.is_voter() && (master.down_since().is_some() || guard_stays_down());
    let is_its_own = |record: &Replacement| {
        let has_no_old_master =
            record.cause == Cause::Added || (record.ends_its_slot() && !master.is_voter());
        record.new_machine == master.name() || (has_no_old_master && Some(record.slot) == master.slot)
    };
    // A shrink ends the replacement in a slot that it retires, and the successor may be just about to vote.
    let has_just_come = || {
        master.slot.is_some_and(|slot| facts.roster.in_slot(slot).any(Master::is_deleting))
            && facts.node_has_just_come(master)
    };
    let is_left_alone = master.cordon().is_some() || master.maintenance.is_some();
    !has_died && !is_left_alone && (progress.active().any(|open| is_its_own(&open.record)) || has_just_come())
}
