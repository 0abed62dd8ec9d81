//! The transitions of the model.

use crate::{
    openshift::reaction::Reaction,
    outside::faults::Fault,
    state::stored::{hash_of, memory},
    state::world::{Unsent, World},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// quorate plans from live reads and sends the whole plan.
    Pass,
    Reaction(Reaction),
    StalledWriteArrives,
    StalledLeaderDies,
    /// Time passes once nothing else can happen. Time that passes earlier is a fault.
    TimePasses,
    /// A drain, a maintenance or a stage of an upgrade is over.
    WorkEnds,
    /// A person does what `Degraded` asks for, once every time-out has passed.
    PersonActs,
    Fault(Fault),
}

impl Event {
    /// Its name, whichever master or value it has.
    pub fn kind(self) -> String {
        let text = match self {
            Self::Reaction(reaction) => format!("{reaction:?}"),
            Self::Fault(fault) => format!("{fault:?}"),
            other => format!("{other:?}"),
        };
        text.chars().take_while(char::is_ascii_alphabetic).collect()
    }
}

/// How many passes that only report are taken at once. The search takes any further ones, and so finds a status that
/// never settles.
const MOST_REPORTS_IN_A_ROW: usize = 8;

/// A state with its next pass, which is planned once however many events are tried.
pub struct Moment {
    pub world: World,
    pub pass: Unsent,
}

impl Moment {
    /// A pass that changes only what status reports changes no future, so it is taken on the spot.
    pub fn of(mut world: World) -> Self {
        for _ in 0..MOST_REPORTS_IN_A_ROW {
            let mut pass = world.next_pass();
            if world.reports_at_once
                && world.has_quorum()
                && pass.acts()
                && pass.only_changes_node_finalizers()
            {
                world.run_pass(pass);
                world.normalize();
                continue;
            }
            let change = world.control_plane.as_ref().zip(pass.status.as_ref());
            let Some((old, new)) = change.filter(|_| !pass.acts() && world.has_quorum()) else {
                return Self { pass, world };
            };
            if hash_of(old) == hash_of(new) || memory(&old.status) == memory(&new.status) {
                world.control_plane = pass.status.take();
                return Self { pass, world };
            }
            if !world.reports_at_once {
                return Self { pass, world };
            }
            world.run_pass(pass);
        }
        Self { pass: world.next_pass(), world }
    }

    /// Checks the promises that must hold in every state.
    pub fn check(&self) -> Result<(), String> {
        self.world.check_safety()?;
        // A status that the next pass replaces may be about an earlier state.
        let current = self.pass.status.as_ref().or(self.world.control_plane.as_ref());
        current.map_or(Ok(()), |it| self.world.check_untroubled(&it.status))
    }

    /// Checks the promises for a state in which nothing more happens.
    pub fn check_final(&self) -> Result<(), String> {
        match () {
            // With the API down there is nothing to ask of quorate. How it came to that is judged on the way.
            () if !self.world.has_quorum() && !self.world.had_a_remedy => Ok(()),
            () if !self.world.has_quorum() => {
                Err("it finishes: after the remedy, quorum is lost for good".into())
            }
            () if self.world.is_quiet() => self.world.check_final(),
            () => Err("quiet: status never settles".into()),
        }
    }

    /// What can happen with no further fault. With none, the state is final.
    pub fn calm_events(&self) -> Vec<Event> {
        let mut events = self.world.events_without_quorate();
        if !self.world.has_quorum() {
            return events;
        }
        let remedies = self.world.health_check_reactions().map(Event::Reaction);
        events.extend((self.pass.writes() > 0).then_some(Event::Pass).into_iter().chain(remedies));
        if events.is_empty() && self.world.breach.is_none() {
            let time_matters = self.after(Event::TimePasses).fingerprint() != self.world.fingerprint();
            // An upgrade is over well within its time-outs, and a person's work outlasts them all.
            let next = [
                (self.world.is_upgrading(), Event::WorkEnds),
                (self.world.has_watched_enough_retries(), Event::PersonActs),
                (time_matters, Event::TimePasses),
                (self.world.has_work(), Event::WorkEnds),
                (self.world.overdue().next().is_some(), Event::PersonActs),
            ];
            events.extend(next.into_iter().find_map(|(applies, event)| applies.then_some(event)));
        }
        events
    }

    pub fn faults(&self) -> Vec<Event> {
        self.world.faults(self.pass.writes()).into_iter().map(Event::Fault).collect()
    }

    pub fn after(&self, event: Event) -> World {
        self.world.after(event, &self.pass)
    }

    /// Lets everything happen, in a fixed order, until nothing more does.
    pub fn settled(mut self) -> Self {
        while let Some(event) = self.calm_events().first() {
            self = Self::of(self.after(*event));
        }
        self
    }
}

impl World {
    /// What OpenShift does by itself, and what becomes of the writes that a leader has already decided on.
    pub fn events_without_quorate(&self) -> Vec<Event> {
        let mut events: Vec<_> = self.reactions().into_iter().map(Event::Reaction).collect();
        if self.stalled.writes() > 0 && self.has_quorum() {
            events.extend([Event::StalledWriteArrives, Event::StalledLeaderDies]);
        }
        events
    }

    /// `pass` is the leader's next.
    pub fn after(&self, event: Event, pass: &Unsent) -> Self {
        let mut world = self.clone();
        match event {
            Event::Pass => world.run_pass(pass.clone()),
            Event::Reaction(reaction) => world.react(reaction),
            Event::StalledWriteArrives => world.send_stalled(),
            Event::StalledLeaderDies => world.stalled = Unsent::default(),
            Event::TimePasses => world.pass_shortest_time(),
            Event::WorkEnds => world.end_work(),
            Event::PersonActs => world.carry_out_remedy(),
            Event::Fault(fault) => world.apply_fault(fault, pass),
        }
        world.normalize();
        world
    }
}

/// The events, with the steps that quorate planned on the way.
pub fn report(start: &World, events: &[Event]) -> String {
    let mut moment = Moment::of(start.clone());
    let managed = if start.manages_members() { ", manageMembers" } else { "" };
    let (slots, platform, operator) = (start.installed, start.site.platform, start.operator);
    let mut lines = vec![format!("{slots} masters on {platform:?}, {operator:?} etcd operator{managed}:")];
    for event in events {
        let steps = match event {
            Event::Pass | Event::Fault(Fault::Stall(_)) => {
                let removal = moment.pass.removal.map(|it| format!("MemberRemoved {:?}", it.member));
                moment.pass.steps.iter().map(|step| step.key()).chain(removal).collect()
            }
            Event::PersonActs => moment
                .world
                .first_remedy()
                .map(|(it, _)| format!("{} {}: {}", it.reason, it.subject, it.remedy))
                .into_iter()
                .collect(),
            _ => Vec::new(),
        };
        moment = Moment::of(moment.after(*event));
        lines.push(format!("  {:<40}{} {}", format!("{event:?}"), moment.world.sketch(), steps.join(", ")));
    }
    lines.join("\n")
}
