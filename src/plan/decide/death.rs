//! Tells a death from an ordinary day, for one master. `repair` says whether anything may be done about it.

use quorate_api::{Duration, FirstTryState, MemberState, Party, Time};

use super::{member_outage, upgrade};
use crate::{
    model::MAINTENANCE_LABEL,
    plan::{
        evidence::{Maintenance, Master, MemberHealth},
        facts::Facts,
        terms::{Reason, Remedy, Wait, clock},
    },
};

/// When its time to return is up. None if nothing counts against it.
pub fn due_at(facts: &Facts, master: &Master) -> Option<Time> {
    if master.is_in_doubt() {
        return master.failure_in_doubt_until();
    }
    let of_node = master.down_since().map(|since| (since, patience_with(facts, master)));
    let of_member =
        || member_outage::down_since(facts, master).zip(facts.spec().repair.member_unhealthy_after);
    of_node.or_else(of_member).map(|(since, patience)| clock::after(since, patience.as_delta()))
}

pub fn is_due(facts: &Facts, master: &Master) -> bool {
    due_at(facts, master).is_some_and(|due| facts.clock.has_reached(due))
}

fn patience_with(facts: &Facts, master: &Master) -> Duration {
    let (usual, long) = (facts.unhealthy_after(), facts.spec().repair.upgrade_timeout());
    if is_expected_down(facts, master) && long.as_delta() > usual.as_delta() { long } else { usual }
}

fn is_expected_down(facts: &Facts, master: &Master) -> bool {
    // Some remediators cordon the Node that they reboot.
    let was_tried =
        facts.first_tries.last_of(master.name()).is_some_and(|it| it.state != FirstTryState::Cured);
    let is_planned = master.is_cordoned() || master.outage.is_some_and(|it| it.planned.is_some());
    (is_planned && !was_tried) || matches!(upgrade::under_way(facts), Ok(Some(_)))
}

/// Whether it is a voter that is down, and neither a person nor OpenShift has taken it down.
pub fn is_down_unplanned(facts: &Facts, master: &Master) -> bool {
    let is_down = master.down_since().is_some() || master.health().is(MemberHealth::GuardNotReady);
    let is_excused = is_expected_down(facts, master) && !is_due(facts, master);
    master.is_voter() && is_down && !is_excused && master.maintenance.is_none()
}

pub fn check_no_maintenance(master: &Master) -> Result<(), Wait> {
    let (why, remedy) = match master.maintenance {
        None => return Ok(()),
        Some(Maintenance::NodeLabelled) => (
            format!("its Node has the label {MAINTENANCE_LABEL}"),
            "End the maintenance when its work is done.",
        ),
        Some(Maintenance::HostOffline) => {
            ("its BareMetalHost is set offline".into(), "Set the host online when its work is done.")
        }
    };
    let message = format!("Repair leaves {} alone while {why}.", master.name());
    Err(match master.has_failed() {
        true => Reason::UnderMaintenance
            .about(master, format!("{message} The provider cannot find its instance."))
            .needs_a_person(remedy),
        false => Reason::UnderMaintenance.about(master, message).accepted(remedy),
    })
}

/// Fails while etcd says that the member of a master whose Node is down works. That is a kubelet's trouble.
pub fn check_etcd_is_down_too(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let Some(since) = master.down_since().filter(|_| is_vouched_for(facts, master)) else { return Ok(()) };
    let (name, state) = (master.name(), if master.node.is_some() { "is not Ready" } else { "is gone" });
    let message = format!("The Node of {name} {state}, and its etcd is reported healthy, so it is kept.");
    // Only with etcd's own word can quorate see such a replacement through.
    if master.node.is_some() && !facts.members.listed.is_empty() {
        let until = clock::after(since, facts.spec().repair.upgrade_timeout().as_delta());
        let sequel =
            format!("{message} It is replaced at {} unless its kubelet returns.", clock::show(until));
        let wait = Reason::MasterUnhealthy.about(master, sequel).ends_at(until);
        return if facts.clock.has_reached(until) { Ok(()) } else { Err(wait) };
    }
    let remedy = Remedy::list_certificate_requests(
        "Restart its kubelet, and approve any certificate that it has asked for. To give it up, power it off. If it \
         is off, check that the etcd operator runs, or delete its Machine.",
    );
    // The report may be from before a death that took the etcd operator too.
    let problem = Reason::MasterUnhealthy.about(master, message);
    Err(if facts.is_stuck_since(since) {
        problem.needs_a_person(remedy)
    } else {
        problem.waits_for(Party::EtcdOperator, remedy).since(since)
    })
}

/// The etcd operator may have died with the instance, or no longer count its member.
pub fn is_vouched_for(facts: &Facts, master: &Master) -> bool {
    let has_answered =
        facts.members.of(master, &facts.roster).is_some_and(|it| it.health == MemberState::Healthy);
    has_answered || (facts.etcd_vouches_for(master) && !master.is_terminated())
}
