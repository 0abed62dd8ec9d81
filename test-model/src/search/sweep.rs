//! Plays a scenario in the usual order of events, once for each fault at each of its moments. That reaches changes that
//! have too many orders to explore, as when six masters come and go.

use std::collections::HashSet;

use super::{
    event::{Event, Moment, report},
    scenarios::Scenario,
    simulate,
    timetable::Timetable,
};
use crate::{outside::faults::Fault, state::host::Host, state::world::World};

/// Stands for two masters of one slot that die together.
const ZONE: &str = "ZoneDies";

/// Gives the number of runs. With no `kinds`, it tries every fault.
pub fn sweep(stage: &World, opening: &Scenario, kinds: &[String]) -> Result<usize, String> {
    let mut timetable = Timetable::default();
    let (mut path, start) = opening.play(stage, &mut timetable)?;
    let (mut moment, mut ended_well, mut runs) = (Moment::of(start), HashSet::new(), 0);
    loop {
        let single = moment.faults().into_iter().map(|fault| (fault.kind(), vec![fault]));
        for (_, faults) in
            single.chain(zones(&moment.world)).filter(|(kind, _)| kinds.is_empty() || kinds.contains(kind))
        {
            let (mut script, mut timetable) = (faults.into_iter(), timetable.clone());
            let (mut visited, mut kept_quorum) = (Vec::new(), true);
            let (events, outcome) = simulate::run(&moment.world, |moment, calm| {
                script.next().or_else(|| {
                    let state = moment.world.fingerprint();
                    visited.push(state);
                    kept_quorum &= moment.world.has_quorum();
                    timetable.next_of(moment, calm).filter(|_| !ended_well.contains(&state))
                })
            });
            // Whose doing a loss is depends on the way there, so each way is played out.
            ended_well.extend(visited.into_iter().filter(|_| kept_quorum));
            outcome.map_err(|breach| {
                format!(
                    "In {:?}, with {}\nBroken: {breach}",
                    opening.name,
                    report(stage, &[&path[..], &events].concat())
                )
            })?;
            runs += 1;
        }
        let Some(event) = timetable.next(&moment) else { return Ok(runs) };
        path.push(event);
        moment = Moment::of(moment.after(event));
    }
}

fn zones(world: &World) -> impl Iterator<Item = (String, Vec<Event>)> {
    let deaths = |slot: &[Host]| {
        slot.iter().filter(|it| it.is_on()).map(|it| Event::Fault(Fault::Dies(it.id))).collect()
    };
    let zones = world.hosts.chunk_by(|one, other| one.id.0 == other.id.0).map(deaths);
    zones.filter(|deaths: &Vec<_>| deaths.len() > 1 && world.has_quorum()).map(|deaths| (ZONE.into(), deaths))
}
