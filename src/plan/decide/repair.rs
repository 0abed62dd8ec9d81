//! Repair is one ladder: wait, first try, replace. This says which rung a master is on, and what holds repair.

use quorate_api::{Party, ReplacementStep, Time, names};

use super::{
    capacity, death,
    disruption::{self, Disruption},
    first_try, standing_down, upgrade,
};
use crate::{
    model::Node,
    plan::{
        evidence::{
            Master, MemberHealth, Roster, node_checks,
            ownership::{our_health_check, was_made_by_set},
        },
        facts::Facts,
        terms::{Problem, Reason, Remedy, Subject, Wait, clock, list, marks},
    },
};

const IF_LOST: &str =
    "If they are lost, delete their Machines one at a time, and status says what each deletion still needs.";

#[derive(Debug, PartialEq)]
pub enum Rung {
    /// Its Node is Ready, and `memberUnhealthyAfter` does not count against it.
    NotDown,
    /// Something about this master speaks against deleting it.
    Spared(Wait),
    /// It has until then to return.
    Wait(Time),
    /// A remediator has it, or is about to.
    FirstTry,
    /// Its time is up, and no master is repaired for now.
    Held(Wait),
    Replace,
}

pub fn rung(facts: &Facts, master: &Master) -> Rung {
    let Some(due) = death::due_at(facts, master) else { return Rung::NotDown };
    if facts.first_tries.open().any(|name| name == master.name()) || calls_for_first_try(facts, master) {
        return Rung::FirstTry;
    }
    if master.maintenance.is_none() && !facts.clock.has_reached(due) {
        return Rung::Wait(due);
    }
    match (check_may_give_up(facts, master), check_allowed(facts)) {
        (Err(why), _) => Rung::Spared(why),
        (_, Err(hold)) => Rung::Held(hold),
        _ => Rung::Replace,
    }
}

/// Fails unless a master whose time is up may be deleted with nobody asking.
pub fn check_may_give_up(facts: &Facts, master: &Master) -> Result<(), Wait> {
    death::check_no_maintenance(master)?;
    death::check_etcd_is_down_too(facts, master)?;
    if !keeps_its_host(facts, master) {
        return Ok(());
    }
    let message = format!("{} is down, and stays because spec.repair.wipeHosts is not set.", master.name());
    let advice = "Bring it back, or delete its Machine to have it replaced.".into();
    Err(Reason::HostKept.about(master, message).needs_a_person(offer_deletion(facts, advice, &[master])))
}

pub fn keeps_its_host(facts: &Facts, master: &Master) -> bool {
    master.is_on_a_host() && !facts.spec().repair.wipe_hosts
}

/// A reboot needs no successor, so neither a spare nor a sound template.
pub fn calls_for_first_try(facts: &Facts, master: &Master) -> bool {
    first_try::is_owed(facts, master)
        && death::is_due(facts, master)
        && check_the_fault_is_clear(facts).and_then(|()| check_it_is_quorates_turn(facts)).is_ok()
        && !first_try::is_ruled_out(facts, master)
}

/// Fails unless etcd can do without a master that has reached the last rung. Repair takes one at a time.
pub fn check_may_delete(facts: &Facts, master: &Master) -> Result<(), Wait> {
    if master.is_voter() {
        let is_ailing = |other: &&Master| other.health().is(MemberHealth::GuardNotReady) && !other.is(master);
        if let Some(other) = facts.roster.masters.iter().find(is_ailing) {
            let message = format!(
                "Repair has stopped, because {} is down and the guard of {} is not Ready either.",
                master.name(),
                other.name()
            );
            return Err(too_many_unhealthy(facts, message, "Bring one back.", &[master, other]));
        }
        let preface = format!("{} is down, and repair waits.", master.name());
        if let Some((cordon, node)) = drained_voter(facts) {
            let wait = cordon.needs_a_person(Remedy::uncordon("To let repair go on:", node));
            return Err(wait.as_it_affects(master, &preface));
        }
        let others = facts.roster.check_voters_besides(Some(master));
        others.map_err(|wait| wait.as_it_affects(master, &preface))?;
    }
    disruption::check(facts, master, Disruption::DeleteUnhealthy).map(drop)
}

/// A voter that stays and has no guard, because it was drained, with its Node's name. It holds up the repair of others.
pub fn drained_voter<'a>(facts: &Facts<'a>) -> Option<(Problem, &'a str)> {
    let mut staying = facts.roster.masters.iter().filter(|master| !master.is_deleting());
    staying.find_map(|master| master.cordon().zip(master.node_name()))
}

/// Fails while no master may be deleted for being unhealthy.
pub fn check_allowed(facts: &Facts) -> Result<(), Wait> {
    check_the_fault_is_clear(facts)?;
    capacity::check_repair_has_room(facts)?;
    facts.templates.check_sound(&facts.roster)?;
    check_it_is_quorates_turn(facts)
}

fn check_the_fault_is_clear(facts: &Facts) -> Result<(), Wait> {
    check_is_on(facts)?;
    standing_down::check(&facts.roster)?;
    check_one_down_at_most(facts)?;
    check_failures_are_true(facts)?;
    facts.check_repair_times()
}

fn check_it_is_quorates_turn(facts: &Facts) -> Result<(), Wait> {
    check_no_live_rival(facts)?;
    // The latest, so that a master that is lost does not end the excuse of one that is rebooting.
    let undeleted = facts.roster.masters.iter().filter(|master| !master.is_deleting());
    let down = undeleted.filter_map(Master::down_since).max();
    upgrade::check_lets_repair_act(facts, down)?;
    down.map_or(Ok(()), |since| check_no_shared_outage(facts, since))?;
    check_not_paused_by_admin(facts)
}

/// The advice, with the command that deletes the first of these Machines whose master is plainly lost. A deletion
/// cannot be taken back, so none is offered for a member that works, that may return by itself, or in a restore.
pub fn offer_deletion(facts: &Facts, advice: String, masters: &[&Master]) -> Remedy {
    let undeleted = masters.iter().filter(|master| !master.is_deleting());
    if let Some(hazard) = undeleted.clone().find_map(|it| disruption::check_is_not_joining(facts, it).err()) {
        return hazard.remedy.clone();
    }
    let is_lost = |master: &&&Master| {
        let since = master.ailing_since().or(master.guard_changed_at.max(master.node_changed_at));
        let has_had_its_time = match master.down_since() {
            Some(_) => death::is_due(facts, master),
            None => since.is_none_or(|it| facts.has_had_its_time(facts.watched(it))),
        };
        let may_work = matches!(master.health().member, MemberHealth::Healthy | MemberHealth::NoGuard)
            || death::is_vouched_for(facts, master);
        has_had_its_time && !may_work && master.maintenance.is_none()
    };
    let is_clear = |master: &&&Master| {
        !facts.quorum_is_disputed() || facts.member_fails(master) || master.is_terminated()
    };
    match undeleted
        .filter(is_clear)
        .find(is_lost)
        .filter(|_| standing_down::check_no_restore(&facts.roster).is_ok())
    {
        Some(master) => {
            Remedy::delete_machine(master.with_cost_of_deletion(&advice), facts.namespace(), master.name())
        }
        None => advice.into(),
    }
}

pub fn check_not_disabled(facts: &Facts) -> Result<(), Wait> {
    match facts.spec().disable_node_auto_repair {
        true => Err(Reason::Disabled
            .about(Subject::control_plane(), "spec.disableNodeAutoRepair is set, so a dead master stays.")
            .chosen("Delete its Machine to have it replaced.")),
        false => Ok(()),
    }
}

fn check_is_on(facts: &Facts) -> Result<(), Wait> {
    if facts.is_opting_out() {
        let problem = Reason::OptingOut.about(Subject::control_plane(), "The ControlPlane is being deleted.");
        return Err(problem.accepted("Let the opt-out finish."));
    }
    check_not_disabled(facts)?;
    if facts.spec().paused {
        let message = "spec.paused is set, so a dead master stays until you resume, or delete its Machine.";
        let remedy = Remedy::quorate("Resume.", &["resume"]);
        return Err(Reason::Paused.about(Subject::control_plane(), message).accepted(remedy));
    }
    Ok(())
}

/// Like the health check, this counts masters that do not vote too, unless a replacement explains them.
fn check_one_down_at_most(facts: &Facts) -> Result<(), Wait> {
    let is_replacing = is_replacing(facts);
    let counts = |master: &&Master| master.is_voter() || !(is_replacing || master.is_deleting());
    let is_down = |master: &&Master| !master.node_is_ready() || master.down_since().is_some();
    let down: Vec<_> = facts.roster.masters.iter().filter(counts).filter(is_down).collect();
    if down.len() <= 1 {
        return Ok(());
    }
    let names = list(down.iter().map(|master| master.name()));
    let is_disputed = facts.quorum_is_disputed() && !down.iter().any(|master| facts.member_fails(master));
    let (message, remedy) = if is_disputed || down.iter().all(|master| death::is_vouched_for(facts, master)) {
        let advice = "After a long shutdown, kubelets wait for new certificates: approve their requests. Otherwise \
                      bring all but one of those masters back.";
        (
            format!("The Nodes of {names} are not Ready, and yet etcd works. Repair has stopped."),
            Some(Remedy::list_certificate_requests(advice)),
        )
    } else {
        (format!("Repair has stopped, because {} masters are down: {names}.", down.len()), None)
    };
    let problem = Reason::TooManyUnhealthy.about(Subject::control_plane(), &message);
    let advice = "Bring all but one back.";
    // They may be on their way up, as when a cluster wakes.
    let since = down.iter().filter_map(|master| master.down_since()).max();
    Err(match (since.filter(|since| !facts.has_had_its_time(*since)), remedy) {
        (Some(since), remedy) => problem
            .waits_for(Party::OpenShift, remedy.unwrap_or(advice.into()))
            .since(since)
            .lasting(facts.unhealthy_after().as_delta()),
        (None, Some(remedy)) => problem.needs_a_person(remedy),
        (None, None) => too_many_unhealthy(facts, message, advice, &down),
    })
}

/// A provider that calls several live masters Failed could not make a new one either.
fn check_failures_are_true(facts: &Facts) -> Result<(), Wait> {
    let staying = || facts.roster.masters.iter().filter(|master| !master.is_deleting());
    let wrongly_failed: Vec<_> = staying().filter(|master| master.outlives_its_machine).collect();
    let Some(first) = wrongly_failed.first() else { return Ok(()) };
    if wrongly_failed.len() + staying().filter(|it| it.is_voter() && it.down_since().is_some()).count() == 1 {
        return Ok(());
    }
    let message = format!(
        "Repair has stopped, because the provider calls Machines Failed whose Nodes are Ready: {}. Its error: {}.",
        list(wrongly_failed.iter().map(|master| master.name())),
        first.machine.provider_error().unwrap_or("none").trim_end_matches('.')
    );
    let problem = Reason::MachineFailed.about(Subject::control_plane(), message);
    Err(problem.needs_a_person(replace_failed(first)))
}

pub fn replace_failed(master: &Master) -> Remedy {
    let advice = "Put right the cause, such as the cloud's credentials. A Machine stays Failed, so then replace each, \
                  one at a time.";
    Remedy::quorate(advice, &["replace", master.name()])
}

/// quorate's own check keeps a NodeHealthCheck switched off.
fn check_no_live_rival(facts: &Facts) -> Result<(), Wait> {
    facts.snapshot.node_health_checks.as_ref()?;
    let rival = node_checks::rival(facts.snapshot);
    rival.filter(|_| our_health_check(facts.snapshot).is_none()).map_or(Ok(()), Err)
}

fn too_many_unhealthy(facts: &Facts, message: String, advice: &str, masters: &[&Master]) -> Wait {
    let problem = Reason::TooManyUnhealthy.about(Subject::control_plane(), message);
    if masters.iter().all(|master| master.is_deleting()) {
        // What holds their deletions says more.
        return problem.waits_its_turn(Party::EtcdOperator, advice);
    }
    problem.needs_a_person(offer_deletion(facts, format!("{advice} {IF_LOST}"), masters))
}

/// The Machines show a replacement a moment before status has its record.
fn is_replacing(facts: &Facts) -> bool {
    let is_coming_or_going = |master: &Master| {
        !master.is_attached() || (!master.has_had_a_node() && was_made_by_set(facts.snapshot, master))
    };
    facts.stored_status().replacements().any(|record| record.step != ReplacementStep::Settling)
        || facts.roster.masters.iter().filter(|master| master.slot.is_some()).any(is_coming_or_going)
}

fn check_no_shared_outage(facts: &Facts, down_since: Time) -> Result<(), Wait> {
    let Some(ended) = end_of_shared_outage(&facts.roster, down_since) else { return Ok(()) };
    let until = clock::after(ended, facts.unhealthy_after().as_delta());
    if facts.clock.has_reached(until) {
        return Ok(());
    }
    let message = format!(
        "Several masters were down together. The last one has until {} to return.",
        clock::show(until)
    );
    Err(Reason::SharedOutage.about(Subject::control_plane(), message).ends_at(until).since(ended))
}

/// A Node that turned Ready while this master was down was down with it, so the Nodes' own times
/// remember the outage.
fn end_of_shared_outage(roster: &Roster, down_since: Time) -> Option<Time> {
    let is_back = |node: &Node| node.is_ready() && node.metadata.creation_timestamp <= down_since;
    (roster.masters.iter().filter(|master| master.node.is_some_and(is_back)))
        .filter_map(|master| master.node_changed_at)
        .filter(|returned| *returned > down_since)
        .max()
}

pub fn check_not_paused_by_admin(facts: &Facts) -> Result<(), Wait> {
    facts.snapshot.health_checks.as_ref()?;
    if facts.control_plane.metadata.annotation(names::REPAIR_PAUSED_ANNOTATION).is_some() {
        return Err(Reason::PausedByAdmin.about(Subject::control_plane(), "Someone paused repair.").chosen(
            format!("Remove the ControlPlane's annotation {} to resume.", names::REPAIR_PAUSED_ANNOTATION),
        ));
    }
    let pause = our_health_check(facts.snapshot).and_then(|check| check.metadata.annotation(marks::PAUSED));
    match pause.filter(|by| *by != marks::US) {
        Some(_) => Err(Reason::PausedByAdmin
            .about(Subject::health_check(), "Someone paused MachineHealthCheck control-plane.")
            .chosen(format!("Remove its annotation {} to resume.", marks::PAUSED))),
        None => Ok(()),
    }
}
