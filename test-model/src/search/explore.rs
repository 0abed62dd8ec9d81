//! Visits every state that can follow from a start, with a bounded number of faults at any moment.
//!
//! It is a plain depth-first search, because that also finds cycles: a fault uses up the bound, so a cycle
//! has none in it, and shows that the cluster need not converge.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
};

use super::{
    event::{Event, Moment, report},
    risk::{Hole, way_to_loss},
    scenarios::Scenario,
    timetable::Timetable,
};
use crate::{openshift::reaction::Reaction, outside::faults::Fault, state::world::World};

/// Far more events than any bounded number of faults can call for.
const LONGEST_PATH: usize = 2000;

#[derive(Default)]
pub struct Extent {
    pub states: usize,
    /// How many steps were a fault.
    faults: usize,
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

#[derive(clap::Args)]
pub struct Bounds {
    #[arg(long, default_value_t = 1)]
    pub faults: u8,
    /// Which further faults to try
    #[arg(long, default_value = "usual")]
    focus: Focus,
    /// Of those, only this kind, such as Dies. Can be repeated
    #[arg(long = "fault", value_name = "KIND")]
    kinds: Vec<String>,
    /// Fail if a person is needed. quorate is then taken to act sooner than an instance boots
    #[arg(long)]
    unaided: bool,
    /// Search each rollout to its end, even where only the Machines' names are new
    #[arg(long)]
    no_symmetry: bool,
    /// Fail on reaching this many states from one opening. Each takes about 100 bytes
    #[arg(long, default_value_t = 50_000_000)]
    most_states: usize,
}

pub fn explore(stage: &World, opening: &Scenario, bounds: &Bounds) -> Result<Extent, String> {
    let (path, start) = opening.play(stage, &mut Timetable::default())?;
    let (seen, shapes, extent) = Default::default();
    let mut search = Search { seen, shapes, path, extent, bounds };
    match search.visit(start, bounds.faults) {
        Ok(()) if search.seen.len() >= bounds.most_states => Err(format!(
            "{:?} has more than {} states. Raise --most-states.",
            opening.name, bounds.most_states
        )),
        Ok(()) if search.extent.faults == 0 && !bounds.kinds.is_empty() => {
            Err(format!("In {:?}, no fault of the kinds {:?} can happen.", opening.name, bounds.kinds))
        }
        Ok(()) => Ok(Extent { states: search.seen.len(), ..search.extent }),
        Err(breach) => {
            Err(format!("In {:?}, with {}\nBroken: {breach}", opening.name, report(stage, &search.path)))
        }
    }
}

struct Search<'a> {
    /// For each state, the most faults that it was explored with, and whether it is on the path now.
    seen: HashMap<u64, (u8, bool)>,
    /// The states at rest from which every future has been visited.
    shapes: HashSet<u64>,
    path: Vec<Event>,
    extent: Extent,
    bounds: &'a Bounds,
}

impl Search<'_> {
    fn visit(&mut self, world: World, faults: u8) -> Result<(), String> {
        let moment = Moment::of(world);
        let fingerprint = moment.world.fingerprint();
        let shape = moment.world.shape_at_rest().filter(|_| !self.bounds.no_symmetry);
        match self.seen.get(&fingerprint) {
            Some(&(explored, true)) if explored == faults => {
                return Err("it finishes: these events can repeat for ever".into());
            }
            Some(&(explored, _)) if explored >= faults => return Ok(()),
            _ if self.seen.len() >= self.bounds.most_states => return Ok(()),
            _ if faults == 0 && shape.is_some_and(|it| self.shapes.contains(&it)) => return moment.check(),
            _ if self.path.len() > LONGEST_PATH => return Err("it finishes: this goes on and on".into()),
            known => self.extent.without_quorum += usize::from(known.is_none() && !moment.world.has_quorum()),
        }
        self.seen.insert(fingerprint, (faults, true));
        moment.check()?;
        let mut calm = moment.calm_events();
        if self.bounds.unaided && calm == [Event::PersonActs] {
            return Err("unaided: a person is needed".into());
        }
        if self.bounds.unaided && calm.contains(&Event::Pass) {
            calm.retain(|event| !matches!(event, Event::Reaction(Reaction::Provisioned(_))));
        }
        if calm.is_empty() {
            moment.check_final()?;
        }
        let mut with_a_fault = if faults > 0 { moment.faults() } else { Vec::new() };
        with_a_fault.retain(|fault| match self.bounds.focus {
            Focus::Usual => !matches!(fault, Event::Fault(Fault::DeleteAll | Fault::Scale(_))),
            Focus::LateRemovals => bears_on_a_late_removal(&moment, *fault),
            Focus::Replicas => matches!(fault, Event::Fault(Fault::Scale(_))),
        });
        let kinds = &self.bounds.kinds;
        with_a_fault.retain(|it| kinds.is_empty() || kinds.contains(&it.kind()));
        self.extent.faults += with_a_fault.len();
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
        self.shapes.extend(shape);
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
