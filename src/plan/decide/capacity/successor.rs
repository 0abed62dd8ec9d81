//! What a replacement waits for until its new master has a host or its addresses.

use quorate_api::Party;

use super::{
    hosts::look_at_host,
    room::{add_one, is_spare, is_spare_or_own, leaver, room_for},
};
use crate::plan::{
    evidence::{
        Master,
        places::{Need, Occupant, Place, Room},
    },
    facts::Facts,
    terms::{Queue, Reason, Remedy, Wait},
};

/// With another slot empty, the etcd operator keeps a master that has a successor until that slot has one too.
fn end_the_wait(need: Need) -> &'static str {
    match need {
        Need::Host => "If that master cannot go, add a BareMetalHost.",
        Need::Address => "If that master cannot go, add an address to spec.spareAddresses.",
    }
}

/// Fails unless a successor could boot now, beside this master.
pub fn check_has_a_spare(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let places = match room_for(facts, facts.templates.successor_of(master), &is_spare)? {
        Room::Found(places) => places,
        Room::Lacking(need, what) => {
            let message =
                format!("The successor of {} needs {what} while that master still runs.", master.name());
            return Err(Reason::SpareNeeded
                .about(master, message)
                .needs_a_person(spare_or_power_off(facts, need, master)));
        }
    };
    let need = if facts.places.hosts.of(master).is_some() { Need::Host } else { Need::Address };
    in_the_way(need, &places).map_or(Ok(()), |place| Err(await_place(facts, master, need, place)))
}

/// It has no command, because a command is what a tired person runs first.
fn spare_or_power_off(facts: &Facts, need: Need, old: &Master) -> String {
    let own = |it: &Occupant| is_spare_or_own(it, old);
    if !matches!(room_for(facts, facts.templates.successor_of(old), &own), Ok(Room::Found(_))) {
        return format!("{}.", add_one(need));
    }
    let what = facts.places.hosts.of(old).map_or_else(
        || format!("the instance of {}", old.name()),
        |host| format!("BareMetalHost {}", host.metadata.name),
    );
    let spec = facts.spec();
    let is_left_to_repair = !spec.disable_node_auto_repair && spec.repair.first_try.is_none();
    let then = if is_left_to_repair || old.is_deleting() { "" } else { " and delete its Machine" };
    format!(
        "{}. Or power off {what}{then}: it is then replaced in its own place, which cannot be undone.",
        add_one(need)
    )
}

/// A Machine needs one of the hosts, and all of the addresses.
fn in_the_way<'p, 'a>(need: Need, places: &'p [Place<'a>]) -> Option<&'p Place<'a>> {
    let is_free = |place: &Place| place.occupant == Occupant::Nobody;
    places.iter().find(|it| !is_free(it)).filter(|_| need == Need::Address || !places.iter().any(is_free))
}

fn reason_for(need: Need) -> Reason {
    match need {
        Need::Host => Reason::WaitingForHost,
        Need::Address => Reason::WaitingForAddress,
    }
}

fn await_place(facts: &Facts, subject: &Master, need: Need, place: &Place) -> Wait {
    let noun = if need == Need::Host { "host" } else { "address" };
    let problem = |why: &str| {
        reason_for(need).about(subject, format!("The new master waits for {noun} {}. {why}", place.name))
    };
    match (&place.occupant, leaver(facts, &place.occupant), need) {
        (_, Some(old), _) => problem(&format!("{} has it, and is on its way out.", old.name()))
            .waits_its_turn(Party::MachineAPI, end_the_wait(need))
            .in_queue(Queue::Behind(old.into())),
        (Occupant::Passing(why), _, Need::Host) => problem(why)
            .waits_for(Party::Cloud, look_at_host(facts, &place.name))
            .lasting(facts.startup_timeout().as_delta()),
        (Occupant::Passing(why), ..) => {
            problem(why).waits_its_turn(Party::OpenShift, "Remove what still has it.")
        }
        _ => problem("It is being given that one.")
            .waits_for(Party::Quorate, Remedy::read_the_log(facts.namespace())),
    }
}

fn room_of<'a>(facts: &Facts<'a>, new: &Master, counts_leavers: bool) -> Result<Room<'a>, Wait> {
    let accepts = |it: &Occupant| is_spare_or_own(it, new) || (counts_leavers && leaver(facts, it).is_some());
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
pub fn lack_of(facts: &Facts, new: &Master) -> Option<String> {
    facts.places.awaited_by(new)?;
    let Ok(Room::Lacking(_, what)) = room_of(facts, new, false) else { return None };
    Some(what)
}

/// Whether its time-out stands still. With a host free, a Machine that gets none has a fault of its own.
pub fn holds_up(facts: &Facts, new: &Master) -> bool {
    let has_one_free = || match room_of(facts, new, false) {
        Ok(Room::Found(hosts)) => hosts.iter().any(|it| it.occupant == Occupant::Nobody),
        _ => false,
    };
    facts.places.awaited_by(new).is_some_and(|need| need == Need::Address || !has_one_free())
}

/// Fails until this new Machine has its host, or its addresses.
pub fn check_has_its_place(facts: &Facts, new: &Master) -> Result<(), Wait> {
    let Some(need) = facts.places.awaited_by(new) else { return Ok(()) };
    let problem =
        |what: &str| reason_for(need).about(new, format!("The new Machine {} waits for {what}.", new.name()));
    let awaits_another_ipam =
        need == Need::Address && facts.places.addresses.allot(new, &[]).is_some_and(|it| it.is_empty());
    let places = match room_of(facts, new, true)? {
        _ if awaits_another_ipam => Vec::new(),
        Room::Found(places) => places,
        Room::Lacking(_, what) => {
            if let Some(other) = successor_that_has_room(facts) {
                let what =
                    format!("{what}, which may come once {} has replaced its predecessor", other.name());
                return Err(problem(&what).waits_its_turn(Party::MachineAPI, end_the_wait(need)));
            }
            let old = new.slot.and_then(|slot| facts.roster.in_slot(slot).find(|it| it.is_voter()));
            let remedy =
                old.map_or_else(|| format!("{}.", add_one(need)), |old| spare_or_power_off(facts, need, old));
            return Err(problem(&what).needs_a_person(remedy));
        }
    };
    Err(match (in_the_way(need, &places), places.is_empty(), need) {
        (Some(place), ..) => await_place(facts, new, need, place),
        (None, false, _) => {
            let what = if need == Need::Host {
                "the provider to give it a free host"
            } else {
                "its addresses, which are free"
            };
            problem(what).waits_for(Party::MachineAPI, facts.read_events_of(new))
        }
        (None, true, Need::Host) => {
            problem("a free host").waits_for(Party::Person, "Add a BareMetalHost.").since(new.created_at())
        }
        (None, true, Need::Address) => problem("an address, from a pool that quorate does not serve")
            .waits_for(Party::Person, "Check whatever binds its IPAddressClaims.")
            .since(new.created_at()),
    })
}
