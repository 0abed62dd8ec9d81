//! Long random histories, each made from one seed.

use super::event::{Event, Moment, report};
use crate::{
    outside::faults::Fault,
    state::settings::{Operator, Rebooter},
    state::site::Platform,
    state::world::{Unsent, World},
};

const FAULTS_PER_HISTORY: usize = 8;
/// The most events that a history may take once its faults have stopped.
const LONGEST_RECOVERY: usize = 5000;
const MOST_REMEDIES: usize = 2 * FAULTS_PER_HISTORY + 4;

/// Gives the number of events, or the seed with a shrunk trace.
pub fn simulate(seed: u64) -> Result<usize, String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let operator = Operator::ALL[random.usize(..Operator::ALL.len())];
    let slots = if random.u8(..4) == 0 { 5 } else { 3 };
    let platform =
        [Platform::Cloud, Platform::Cloud, Platform::VSphere, Platform::BareMetal][random.usize(..4)];
    let mut start = World::installed(slots, operator, platform, random.u8(..3));
    start.revisions.is_listed_backwards = random.bool();
    start.edit_control_plane(|it| it.spec.etcd.manage_members = random.bool());
    start.edit_control_plane(|it| it.spec.repair.wipe_hosts &= random.bool());
    let rebooter = if random.bool() { Rebooter::Metal3 } else { Rebooter::FenceAgents };
    for (is_on, setting) in [
        (!seed.is_multiple_of(3), Fault::Surge((seed % 3) as i32 + 1)),
        (random.bool(), Fault::RepairMembers),
        (random.u8(..3) == 0, Fault::TryFirst(rebooter)),
        (random.u8(..4) == 0, Fault::ToggleWorkersCheck),
        (random.u8(..3) == 0 && platform == Platform::Cloud, Fault::Autoscale),
    ] {
        if is_on {
            start.apply_fault(setting, &Unsent::default());
        }
    }
    let mut faults_left = FAULTS_PER_HISTORY;
    let (events, outcome) = run(&start, |moment, calm| {
        // A stall is as likely to be made worse as to end.
        let odds = if calm == [Event::PersonActs] { 2 } else { 24 };
        if faults_left > 0 && (calm.is_empty() || random.u8(..odds) == 0) {
            let mut faults = moment.faults();
            // Opting out ends a history, so it waits for the last faults. Edits come in chains.
            faults.retain(|fault| faults_left <= 2 || *fault != Event::Fault(Fault::OptOut));
            let edits: Vec<_> = faults
                .iter()
                .copied()
                .filter(|fault| {
                    matches!(fault, Event::Fault(Fault::Resize(_) | Fault::Scale(_) | Fault::DemandTurns(_)))
                })
                .collect();
            let choices = if random.u8(..4) == 0 { edits } else { faults };
            faults_left -= 1;
            return random.choice(choices).or_else(|| random.choice(calm.iter().copied()));
        }
        random.choice(calm.iter().copied())
    });
    match outcome {
        Ok(()) => Ok(events.len()),
        Err(breach) => {
            let (events, breach) = shrink(&start, events, breach);
            Err(format!("Seed {seed}, with {}\nBroken: {breach}", report(&start, &events)))
        }
    }
}

/// Takes the events that `choose` picks until it picks none, and gives them with the verdict.
pub(super) fn run(
    start: &World,
    mut choose: impl FnMut(&Moment, &[Event]) -> Option<Event>,
) -> (Vec<Event>, Result<(), String>) {
    let (mut moment, mut events, mut calm_for) = (Moment::of(start.clone()), Vec::new(), 0);
    // Judging a decision takes a search, so only those between a loss of quorum and its cause are judged.
    let mut unjudged = Vec::new();
    let mut remedies = 0;
    while let Some(event) = choose(&moment, &moment.calm_events()) {
        events.push(event);
        calm_for = if matches!(event, Event::Fault(_)) { 0 } else { calm_for + 1 };
        if matches!(event, Event::Fault(fault) if fault.is_a_new_cause()) {
            unjudged.clear();
        }
        let next = Moment::of(moment.after(event));
        unjudged.push((std::mem::replace(&mut moment, next), event));
        remedies += usize::from(event == Event::PersonActs);
        let verdict = if calm_for > LONGEST_RECOVERY || remedies > MOST_REMEDIES {
            Err("it finishes: this goes on and on".into())
        } else if moment.world.has_quorum() {
            moment.check()
        } else {
            unjudged
                .drain(..)
                .try_for_each(|(before, event)| before.check_risk(event, &before.after(event)).map(drop))
        };
        if verdict.is_err() {
            return (events, verdict);
        }
    }
    let has_ended = moment.calm_events().is_empty();
    (events, if has_ended { moment.check_final() } else { Ok(()) })
}

/// Leaves out each fault that the same promise breaks without. The other events are replayed where they
/// still can be, and the rest happens in a fixed order.
fn shrink(start: &World, mut events: Vec<Event>, mut breach: String) -> (Vec<Event>, String) {
    let promise = |breach: &str| breach.split(':').next().map(str::to_owned);
    for nth in (0..FAULTS_PER_HISTORY).rev() {
        let Some(index) =
            (0..events.len()).filter(|index| matches!(events[*index], Event::Fault(_))).nth(nth)
        else {
            continue;
        };
        let mut script = events[..index].iter().chain(&events[index + 1..]).copied();
        let (shorter, outcome) = run(start, |moment, calm| {
            script
                .find(|event| calm.contains(event) || moment.faults().contains(event))
                .or(calm.first().copied())
        });
        if let Some(same) = outcome.err().filter(|other| promise(other) == promise(&breach)) {
            (events, breach) = (shorter, same);
        }
    }
    (events, breach)
}
