//! Visits every state that can follow from a start, with a bounded number of faults at any moment.
//!
//! It is a plain depth-first search, because that also finds cycles: a fault uses up the bound, so a cycle
//! has none in it, and shows that the cluster need not converge.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use crate::{
    event::{Event, Moment, report},
    faults::Fault,
    risk::{Hole, way_to_loss},
    scenarios::Scenario,
    timetable::Timetable,
    world::*,
};

/// Far more events than any bounded number of faults can call for.
const LONGEST_PATH: usize = 2000;

#[derive(Default)]
pub struct Extent {
    pub states: usize,
    /// No decision of quorate's that it could have known better leads to any of these.
    without_quorum: usize,
    /// How many steps lead into each, and the shortest way there that was seen.
    holes: BTreeMap<Hole, (usize, Vec<Event>)>,
}

/// Which further faults are tried.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Focus {
    /// All but those that have more states than the rest together: deleting every master, and edits of `replicas`
    Usual,
    /// A leader that stalls just before it calls etcd, and deaths and recoveries while that call is on its way
    LateRemovals,
    /// Edits of `replicas`
    Replicas,
}

pub fn explore(stage: &World, opening: &Scenario, faults: u8, focus: Focus) -> Result<Extent, String> {
    let (path, start) = opening.play(stage, &mut Timetable::default())?;
    let mut search = Search { seen: HashMap::new(), path, extent: Extent::default(), focus };
    match search.visit(start, faults) {
        Ok(()) => Ok(Extent { states: search.seen.len(), ..search.extent }),
        Err(breach) => {
            Err(format!("In {:?}, with {}\nBroken: {breach}", opening.name, report(stage, &search.path)))
        }
    }
}

struct Search {
    /// For each state, the most faults that it was explored with, and whether it is on the path now.
    seen: HashMap<u64, (u8, bool)>,
    path: Vec<Event>,
    extent: Extent,
    focus: Focus,
}

impl Search {
    fn visit(&mut self, world: World, faults: u8) -> Result<(), String> {
        let moment = Moment::of(world);
        let fingerprint = moment.world.fingerprint();
        match self.seen.get(&fingerprint) {
            Some(&(explored, true)) if explored == faults => {
                return Err("it finishes: these events can repeat for ever".into());
            }
            Some(&(explored, _)) if explored >= faults => return Ok(()),
            _ if self.path.len() > LONGEST_PATH => return Err("it finishes: this goes on and on".into()),
            known => self.extent.without_quorum += usize::from(known.is_none() && !moment.world.has_quorum()),
        }
        self.seen.insert(fingerprint, (faults, true));
        moment.check()?;
        let calm = moment.calm_events();
        if calm.is_empty() {
            moment.check_final()?;
        }
        let mut with_a_fault = if faults > 0 { moment.faults() } else { Vec::new() };
        with_a_fault.retain(|fault| match self.focus {
            Focus::Usual => !matches!(fault, Event::Fault(Fault::DeleteAll | Fault::Scale(_))),
            Focus::LateRemovals => bears_on_a_late_removal(&moment, *fault),
            Focus::Replicas => matches!(fault, Event::Fault(Fault::Scale(_))),
        });
        for event in calm.into_iter().chain(with_a_fault) {
            self.path.push(event);
            let next = moment.after(event);
            if let Some(hole) = moment.check_risk(event, &next)? {
                let (steps, shortest) = self.extent.holes.entry(hole).or_default();
                *steps += 1;
                if shortest.is_empty() || self.path.len() < shortest.len() {
                    shortest.clone_from(&self.path);
                }
            }
            self.visit(next, faults - u8::from(matches!(event, Event::Fault(_))))?;
            self.path.pop();
        }
        self.seen.insert(fingerprint, (faults, false));
        Ok(())
    }
}

fn bears_on_a_late_removal(moment: &Moment, event: Event) -> bool {
    match event {
        Event::Fault(Fault::Stall(sent)) => moment.pass.removal.is_some() && sent + 1 == moment.pass.writes(),
        Event::Fault(Fault::Dies(_) | Fault::Returns(_) | Fault::EtcdRecovers(_)) => {
            moment.world.stalled.removal.is_some()
        }
        _ => false,
    }
}

impl Extent {
    /// For each hole, the events that lead into it and on to the loss of quorum.
    pub fn traces(&self, stage: &World) -> impl Iterator<Item = String> {
        self.holes.iter().map(|(hole, (_, events))| {
            let end = events.iter().fold(stage.clone(), |world, event| Moment::of(world).after(*event));
            format!("Into the hole {hole:?}, with {}\nAnd then:{}", report(stage, events), way_to_loss(&end))
        })
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} states, {} of them without quorum", self.states, self.without_quorum)?;
        self.holes
            .iter()
            .try_for_each(|(hole, (steps, _))| write!(f, ", {steps} steps into the hole {hole:?}"))
    }
}
