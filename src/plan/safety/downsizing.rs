//! The masters become no smaller, and no fewer, than the present use allows, unless a person insists.

use quorate_api::names;

use super::blocker::{Blocker, Check, Who, require};
use crate::{
    plan::{
        evidence::{Dimension, Load, Master, NoLoad},
        facts::Facts,
        intent::autoscaling::overload_limit,
    },
    platform,
};

/// What a person insists on, in place of a size, to go from five masters to three.
pub const THREE_MASTERS: &str = "3-masters";

/// A master that is due to be replaced by one that is known to have less CPU or less memory, or to be retired.
pub struct Shrink<'a> {
    pub master: &'a Master<'a>,
    /// The successor's size in one word, which is also what a person insists on.
    pub size: String,
    /// What the successor has, where that is less.
    less: Vec<(Dimension, f64)>,
}

impl<'a> Shrink<'a> {
    fn of(facts: &'a Facts, master: &'a Master<'a>) -> Option<Self> {
        // The Machine of an instance that was enlarged still has the old size.
        let own = [Some(master.machine.provider_spec()), facts.templates.made_from(master)];
        let successor = facts.templates.successor_of(master);
        let if_less = |dimension: Dimension| {
            let asked = own.iter().flatten().filter_map(|it| dimension.of_size(it)).reduce(f64::max);
            let now = asked.or_else(|| dimension.of_node(master.node?))?;
            dimension.of_size(successor).filter(|then| *then < now).map(|then| (dimension, then))
        };
        let less: Vec<_> = Dimension::BOTH.into_iter().filter_map(if_less).collect();
        let is_due = || master.is_asked_to_be_replaced() || facts.templates.is_outdated(master);
        (!less.is_empty() && master.is_attached() && is_due()).then(|| Self {
            master,
            size: platform::size_label(successor).unwrap_or_default(),
            less,
        })
    }

    /// Only for the first of the two that go, since a shrink must not stop at four. Three masters share the requests of
    /// five, which for each is like having three fifths of its CPU. Much of the memory is caches, which do not grow.
    fn to_three(facts: &'a Facts) -> Option<Self> {
        let [first, _] = facts.slots_to_retire()[..] else { return None };
        let master = facts.roster.holder_of(first).filter(|_| facts.scaling.rollback().is_none())?;
        let shares = [(Dimension::Cpu, 0.6), (Dimension::Memory, 0.75)].into_iter();
        let less = shares
            .filter_map(|(dimension, share)| Some((dimension, dimension.of_node(master.node?)? * share)));
        Some(Self { master, size: THREE_MASTERS.into(), less: less.collect() })
            .filter(|it| !it.less.is_empty())
    }

    pub fn all(facts: &'a Facts) -> impl Iterator<Item = Self> {
        facts.roster.masters.iter().filter_map(|master| Self::of(facts, master)).chain(Self::to_three(facts))
    }

    pub fn would_overload(&self, load: &Load, limit: f64) -> bool {
        self.less.iter().any(|(dimension, amount)| load.of(*dimension).would_overload(*amount, limit))
    }

    /// The annotation goes with its Machine and names the size, so it cannot let a later change through.
    pub fn is_insisted_on(&self) -> bool {
        self.master.machine.metadata.annotation(names::ALLOW_OVERLOAD_ANNOTATION) == Some(&self.size)
    }
}

/// Fails if this master's successor would be overloaded. Use that is unknown holds nothing.
pub fn check_load_fits<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    check_fits(facts, Shrink::of(facts, master))
}

pub fn check_load_fits_three<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    check_fits(facts, Shrink::to_three(facts).filter(|it| it.master.is(master)))
}

fn check_fits<'a>(facts: &'a Facts, shrink: Option<Shrink>) -> Check<'a> {
    let Some(shrink) = shrink.filter(|it| !it.is_insisted_on()) else { return Ok(()) };
    let (limit, size) = (overload_limit(facts.spec().autoscaling.as_ref()), shrink.size.clone());
    match &facts.load {
        Ok(load) => require(!shrink.would_overload(load, limit.into()), Blocker::WouldOverload { size }),
        // A controller that has just started keeps the hold until it has read the load.
        Err(NoLoad::Pending) if facts.ledger.seen.overload_held_since.is_some() => {
            Err(Blocker::WouldOverload { size })
        }
        // The edit that asks for the smaller size is also what sets off the first reading.
        Err(NoLoad::Pending) => Err(Blocker::ReadingLoad { size }),
        Err(_) => Ok(()),
    }
}

/// Whether any decision depends on the masters' load. It is not read otherwise.
pub fn wants_load(facts: &Facts) -> bool {
    facts.autoscaling_wants_load || (!facts.is_opting_out() && Shrink::all(facts).next().is_some())
}
