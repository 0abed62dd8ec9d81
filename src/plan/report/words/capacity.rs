//! The words for the hosts and fixed addresses that a successor needs.

use quorate_api::{Party, Time, names::DEPARTURE_HOOK};

use super::{
    remedy::Remedy,
    voters::with_cost_of_deletion,
    wait::{Queue, Wait},
};
use crate::{
    plan::{
        evidence::{
            Master,
            places::{Accepts, Lack, Need, Occupant, Passing, Place, Room},
        },
        facts::Facts,
        safety::{
            Check,
            capacity::{departing_occupant, first_not_free, is_spare, is_spare_or_own, room_for},
        },
        terms::{Reason, list},
    },
    platform::{Platform, hosts},
};

const HOSTS_NAMED: usize = 5;

pub fn describe_lack(lack: &Lack) -> String {
    match lack {
        Lack::Host { has_a_selector: false } => "a free BareMetalHost".into(),
        Lack::Host { has_a_selector: true } => "a free BareMetalHost that its hostSelector selects".into(),
        Lack::Claims => "IPAddressClaims, which this cluster does not serve".into(),
        Lack::Address { network, is_ipv4 } => {
            let family = is_ipv4.map_or("", |is_ipv4| if is_ipv4 { "IPv4 " } else { "IPv6 " });
            format!("a free {family}address on network {network}")
        }
    }
}

pub fn add_one(need: Need) -> &'static str {
    match need {
        Need::Host => "Add a BareMetalHost.",
        Need::Address => "Add one to spec.spareAddresses.",
    }
}

pub fn look_at_host(facts: &Facts, host: &str) -> Remedy {
    Remedy::describe(
        "Put right what that host's status names.",
        facts.namespace(),
        &format!("baremetalhost/{host}"),
    )
}

/// With another slot empty, the etcd operator keeps a master that has a successor until that slot has one too.
fn end_the_wait(need: Need) -> &'static str {
    match need {
        Need::Host => "If that master cannot go, add a BareMetalHost.",
        Need::Address => "If that master cannot go, add an address to spec.spareAddresses.",
    }
}

/// It has no command, because a command is what a tired person runs first.
pub fn spare_or_power_off(facts: &Facts, need: Need, old: &Master) -> String {
    let own = |it: &Occupant| is_spare_or_own(it, old);
    if !matches!(room_for(facts, facts.templates.successor_of(old), &own), Ok(Room::Found(_))) {
        return add_one(need).into();
    }
    let what = facts.places.hosts.of(old).map_or_else(
        || format!("the instance of {}", old.name()),
        |host| format!("BareMetalHost {}", host.metadata.name),
    );
    // Left to repair, it could be rebooted, kept for the sake of its disks, or waited for.
    let then = if old.is_deleting() { "" } else { " and delete its Machine" };
    let advice = format!(
        "{} Or power off {what}{then}: it is then replaced in its own place, which cannot be undone.",
        add_one(need)
    );
    with_cost_of_deletion(facts, old, &advice)
}

fn reason_for(need: Need) -> Reason {
    match need {
        Need::Host => Reason::WaitingForHost,
        Need::Address => Reason::WaitingForAddress,
    }
}

pub fn await_place(facts: &Facts, subject: &Master, need: Need, place: &Place) -> Wait {
    let (noun, name) = (if need == Need::Host { "host" } else { "address" }, &place.name);
    let problem = |why: String| {
        reason_for(need).about(subject, format!("The new master waits for {noun} {name}. {why}"))
    };
    let left_over = |why| problem(why).waits_its_turn(Party::OpenShift, "Remove what still has it.");
    match (&place.occupant, departing_occupant(facts, &place.occupant)) {
        (_, Some(old)) => problem(format!("{old} has it, and is on its way out."))
            .waits_its_turn(Party::MachineAPI, end_the_wait(need))
            .in_queue(Queue::Behind(old.into())),
        (Occupant::Passing(Passing::HostState(state)), _) => {
            problem(format!("BareMetalHost {name} is {state}."))
                .waits_for(Party::Cloud, look_at_host(facts, name))
                .lasting(facts.startup_timeout().as_delta())
        }
        (Occupant::Passing(Passing::Holder(holder)), _) => left_over(format!("{holder} still has {name}.")),
        (Occupant::Passing(Passing::UnlistedMemberOf(master)), _) => {
            left_over(format!("{master} may have left a member there that is not listed yet."))
        }
        _ => problem("It is being given that one.".into()).waits_for_quorate(facts),
    }
}

fn room_of<'a>(facts: &'a Facts, new: &Master, counts_leavers: bool) -> Check<'a, Room<'a>> {
    let accepts = |it: &Occupant| {
        is_spare_or_own(it, new) || (counts_leavers && departing_occupant(facts, it).is_some())
    };
    room_for(facts, new.machine.provider_spec(), &accepts)
}

/// Of several masters that were deleted together, each successor gets the place of the last one to leave.
fn successor_that_has_room<'a>(facts: &'a Facts) -> Option<&'a Master<'a>> {
    let has_a_predecessor =
        |new: &Master| new.slot.is_some_and(|slot| facts.roster.in_slot(slot).any(|it| !it.is(new)));
    facts
        .roster
        .masters
        .iter()
        .find(|new| new.is_attached() && has_a_predecessor(new) && lack_of(facts, new).is_none())
}

/// What this new Machine cannot get while every other stays.
fn lack_of(facts: &Facts, new: &Master) -> Option<String> {
    facts.places.awaited_by(new)?;
    let Ok(Room::Lacking(lack)) = room_of(facts, new, false) else { return None };
    Some(describe_lack(&lack))
}

/// For a new Machine that has yet to be given its host, or its addresses.
pub fn await_host_or_address<'a>(facts: &'a Facts, new: &Master, need: Need) -> Check<'a, Wait> {
    let problem =
        |what: &str| reason_for(need).about(new, format!("The new Machine {new} waits for {what}."));
    let awaits_another_ipam =
        need == Need::Address && facts.places.addresses.allot(new, &[]).is_some_and(|it| it.is_empty());
    let places = match room_of(facts, new, true)? {
        _ if awaits_another_ipam => Vec::new(),
        Room::Found(places) => places,
        Room::Lacking(lack) => {
            let what = describe_lack(&lack);
            if let Some(other) = successor_that_has_room(facts) {
                let what = format!("{what}, which may come once {other} has replaced its predecessor");
                return Ok(problem(&what).waits_its_turn(Party::MachineAPI, end_the_wait(need)));
            }
            let old = new.slot.and_then(|slot| facts.roster.in_slot(slot).find(|it| it.is_voter()));
            let remedy = old.map_or_else(|| add_one(need).into(), |old| spare_or_power_off(facts, need, old));
            return Ok(problem(&what).needs_a_person(remedy));
        }
    };
    let is_free = |what| problem(what).waits_for(Party::MachineAPI, Remedy::read_events(facts, new));
    let is_assumed =
        |what, remedy: &str| problem(what).waits_for(Party::Person, remedy).since(new.created_at());
    Ok(match (first_not_free(need, &places), places.is_empty(), need) {
        (Some(place), ..) => await_place(facts, new, need, place),
        (None, false, Need::Host) => is_free("the provider to give it a free host"),
        (None, false, Need::Address) => is_free("its addresses, which are free"),
        (None, true, Need::Host) => is_assumed("a free host", add_one(need)),
        (None, true, Need::Address) => is_assumed(
            "an address, from a pool that quorate does not serve",
            "Check whatever binds its IPAddressClaims.",
        ),
    })
}

pub fn kept_for_a_successor(facts: &Facts, master: &Master, released_at: Time) -> Wait {
    let stays = format!(
        "etcd has no voter to spare, and its installer would restart one if the Node of {master} went. It \
         stays until"
    );
    let successor = master.slot.and_then(|slot| facts.roster.in_slot(slot).find(|other| other.is_attached()));
    if successor.is_some_and(|new| new.node.is_some()) {
        let message =
            format!("{stays} the installer would wait for its successor, or etcd can spare a voter.");
        let remedy =
            Remedy::list_etcd_pods("Look at the successor's etcd pod, and at any other that is not ready.");
        return Reason::KeptForInstaller.about(master, message).waits_its_turn(Party::EtcdOperator, remedy);
    }
    let Some(obstacle) = why_successor_has_no_node(facts, successor, facts.is_stuck_since(released_at))
    else {
        let problem = Reason::KeptForInstaller.about(master, format!("{stays} a successor has a Node."));
        return problem.waits_its_turn(Party::Cloud, "Find out why its successor does not boot.");
    };
    let remedy = format!(
        "Make room for one more master. If that one needs this very host, address or quota, remove the hook \
         {DEPARTURE_HOOK} from Machine {master}: the API will then pause while each voter restarts."
    );
    let problem =
        Reason::SpareNeeded.about(master, format!("{stays} a successor has a Node, but {obstacle}."));
    problem.needs_a_person(remedy).since(released_at)
}

fn why_successor_has_no_node(facts: &Facts, successor: Option<&Master>, is_overdue: bool) -> Option<String> {
    let error = successor.and_then(|new| new.machine.provider_error());
    let is_booting =
        successor.is_some_and(|new| !new.addresses.is_empty() || facts.places.hosts.of(new).is_some());
    match (successor.and_then(|new| lack_of(facts, new)), error) {
        (Some(lack), _) => Some(format!("that needs {lack}")),
        // The Machine API gets over many errors by itself, and so does the next attempt.
        (_, Some(_)) if is_overdue => Some("the provider cannot make one".into()),
        _ if is_booting => None,
        _ => is_overdue.then(|| format!("none has come in {}", facts.spec().repair.stuck_after())),
    }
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
