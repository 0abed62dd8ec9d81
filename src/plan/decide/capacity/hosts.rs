//! What a person should know of a bare-metal host that a master takes or gives back.

use chrono::TimeDelta;
use quorate_api::Party;

use super::room::is_spare;
use crate::{
    plan::{
        evidence::{
            Master,
            places::{Accepts, Occupant, Room},
        },
        facts::Facts,
        terms::{Reason, Remedy, Wait, excerpt, list},
    },
    platform::{Platform, hosts},
};

const HOSTS_NAMED: usize = 5;
/// The provider powers some externally provisioned hosts off by itself.
const POWER_OFF_TIME: TimeDelta = TimeDelta::minutes(2);

pub fn look_at_host(facts: &Facts, host: &str) -> Remedy {
    Remedy::describe(
        "Put right what that host's status names.",
        facts.namespace(),
        &format!("baremetalhost/{host}"),
    )
}

/// What the bare-metal provider waits for before it lets a deleting Machine go.
pub fn check_host_is_given_back(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let Some(host) = facts.places.hosts.of(master) else { return Ok(()) };
    let name = &host.metadata.name;
    if host.spec.externally_provisioned && host.status.powered_on {
        let message = format!(
            "BareMetalHost {name} was provisioned externally, so Machine {} stays until that host is off.",
            master.name()
        );
        let remedy = Remedy::power_off("Power it off.", facts.namespace(), name);
        let patience = POWER_OFF_TIME.min(facts.spec().repair.stuck_after().as_delta());
        return Err(Reason::PowerOffNeeded
            .about(master, message)
            .waits_for(Party::Person, remedy)
            .lasting(patience));
    }
    if !host.status.error_message.is_empty() {
        let error = excerpt(&host.status.error_message);
        let message = format!("BareMetalHost {name} has an error: {error}");
        return Err(Reason::Removing
            .about(master, message)
            .waits_for(Party::Cloud, look_at_host(facts, name)));
    }
    if host.state() != "deprovisioning" {
        return Ok(());
    }
    Err(Reason::Removing
        .about(master, format!("BareMetalHost {name} is being wiped."))
        .waits_for(Party::Cloud, look_at_host(facts, name))
        .lasting(facts.startup_timeout().as_delta()))
}

pub struct NextHost {
    pub message: String,
    /// Whether the host may be one that is kept for a worker.
    pub may_be_a_workers: bool,
}

/// On bare metal, which host this master's successor would take.
pub fn next_host(facts: &Facts, master: &Master) -> Option<NextHost> {
    let successor = facts.templates.successor_of(master);
    let hosts = |accepts: Accepts| match facts.places.room_for(successor, accepts) {
        Ok(Room::Found(places)) if Platform::of(successor) == Platform::BareMetal => Some(places),
        _ => None,
    };
    let Some(spares) = hosts(&is_spare) else {
        hosts(&|it| *it == Occupant::Master(master.name()))?;
        let message = "No host is spare, so a dead master's own host is wiped for its successor.".into();
        return Some(NextHost { message, may_be_a_workers: false });
    };
    let names = list(spares.iter().take(HOSTS_NAMED).map(|it| &it.name));
    let which = match spares.len() {
        1 => format!("BareMetalHost {names}"),
        count @ ..=HOSTS_NAMED => format!("any of {count} BareMetalHosts: {names}"),
        count => format!("any of {count} BareMetalHosts, such as {names}"),
    };
    let may_be_a_workers = hosts::takes_any_host(successor);
    let caution = if may_be_a_workers {
        " The masters have no hostSelector, so that may be a worker's spare."
    } else {
        ""
    };
    Some(NextHost { message: format!("A new master would take {which}.{caution}"), may_be_a_workers })
}
