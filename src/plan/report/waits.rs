//! Every wait of a plan in one list, each with its times. `Degraded`, the alert and the command line's advice all
//! follow from this list.

use quorate_api::{ControlPlaneStatus, Party, Time, WaitingFor};

use super::{
    account::Account,
    blips,
    deadline::{Timing, timing},
    notices, outer_limit,
    words::{Limit, Queue, Subject, Wait, explain},
};
use crate::plan::{
    decide::procedure,
    facts::Facts,
    safety::calm,
    terms::{clock, excerpt, sentences},
};

pub struct Waits {
    /// What is overdue comes first, and of that, causes before effects.
    listed: Vec<(Wait, WaitingFor)>,
    pub unbroken_since: Option<Time>,
}

impl Waits {
    pub fn of(facts: &Facts, account: &Account) -> Self {
        let mut waits = Self::unsorted(facts, account);
        waits.add_those_that_a_blip_hides(facts);
        waits.unbroken_since =
            outer_limit::unbroken_since(facts, &account.run.decisions.progress, waits.all());
        let breach = waits.unbroken_since.and_then(|since| outer_limit::breach(facts, since));
        waits.listed.extend(breach.map(|wait| (wait.clone(), describe(facts, &wait, None))));
        let place_of = |wait: &Wait| {
            let place = facts.roster.masters.iter().position(|master| Subject::from(master) == wait.subject);
            (wait.limit == Limit::Chosen, !shows_on_a_machine(account, wait), place.unwrap_or(usize::MAX))
        };
        waits.listed.sort_by_cached_key(|(wait, shown)| {
            let urgency = shown.overdue.then_some((!shown.behind.is_empty(), wait.reason));
            (!shown.overdue, urgency, place_of(wait))
        });
        waits
    }

    fn unsorted(facts: &Facts, account: &Account) -> Self {
        let notices = notices::all(facts, &account.run.decisions);
        let of_actions = account.actions.values().flatten();
        let mut waits =
            merge(of_actions.chain(&account.open).chain(&account.not_starting).chain(&notices).collect());
        let is_queued = |wait: &Wait| wait.limit == Limit::AfterItsTurn;
        if waits.iter().any(is_queued) && !waits.iter().any(holds_up_others) {
            // No step needs a revision for its own sake, but much of what OpenShift does waits for one.
            waits.extend(calm::check_at_latest(facts, None).err().map(|it| explain(facts, &it)));
        }

        let deadline_of = |wait: &Wait, ahead: Option<&(Time, String)>| {
            Some((timing(facts, wait, ahead.map(|it| it.0)).deadline?, wait.reason.to_string()))
        };
        let last_ahead =
            waits.iter().filter(|it| can_be_ahead(it)).filter_map(|it| deadline_of(it, None)).max();
        let in_turn = |wait: &Wait| last_ahead.as_ref().filter(|_| is_queued(wait));
        let ahead_of = |wait: &Wait| {
            let causes =
                waits.iter().filter(|it| matches!(&wait.queue, Queue::Behind(of) if *of == it.subject));
            causes.filter_map(|it| deadline_of(it, in_turn(it))).max().or_else(|| in_turn(wait).cloned())
        };
        let listed = waits.iter().map(|wait| (wait.clone(), describe(facts, wait, ahead_of(wait).as_ref())));
        Self { listed: listed.collect(), unbroken_since: None }
    }

    /// Only what status has already is kept, so that a guess at the cluster raises no alarm.
    fn add_those_that_a_blip_hides(&mut self, facts: &Facts) {
        let is_worth_keeping = |it: &&WaitingFor| needs_attention(it) || blips::hide_the_voters(facts);
        let stored: Vec<_> = facts.ledger.last_report.waits.iter().filter(is_worth_keeping).collect();
        let Some(snapshot) = stored.first().and_then(|_| blips::without_blips(facts)) else { return };
        let clear = Facts::gather(&snapshot, facts.control_plane);
        let run = procedure::run(&procedure::actions_for(&clear), &clear);
        for (wait, mut shown) in Self::unsorted(&clear, &Account::of(&clear, &run)).listed {
            let was_listed =
                stored.iter().any(|it| (&it.reason, &it.subject) == (&shown.reason, &shown.subject));
            let is_listed = self.listed.iter().any(|(other, now)| {
                is_same(&wait, other) && (needs_attention(now) || !needs_attention(&shown))
            });
            if !was_listed || is_listed {
                continue;
            }
            shown.overdue = shown.deadline.is_some_and(|deadline| facts.clock.has_reached(deadline));
            if shown.overdue {
                shown.message =
                    sentences([shown.message.as_str(), "Do not act on this until quorate can confirm it."]);
            }
            shown.command.clear();
            self.listed.retain(|(other, _)| !is_same(&wait, other));
            self.listed.push((wait, shown));
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &WaitingFor> + Clone {
        self.listed.iter().map(|(_, shown)| shown)
    }

    /// The overdue waits that do not follow from another.
    pub fn overdue(&self) -> impl Iterator<Item = &WaitingFor> {
        self.all().filter(|wait| needs_attention(wait))
    }

    /// How one of the plan's waits reads in the list.
    pub fn shown(&self, wait: &Wait) -> WaitingFor {
        let listed = self.listed.iter().find(|(other, _)| is_same(wait, other));
        listed.map_or_else(|| wait.into(), |(_, shown)| shown.clone())
    }
}

/// The kinds and names of the objects whose Events would say why they are overdue.
pub fn wanted_events(status: &ControlPlaneStatus) -> impl Iterator<Item = (&str, &str)> {
    let overdue = status.waits.iter().filter(|wait| wait.overdue && wait.party == Party::MachineAPI);
    overdue.filter_map(|wait| wait.subject.split_once('/'))
}

fn needs_attention(wait: &WaitingFor) -> bool {
    wait.overdue && wait.behind.is_empty()
}

fn is_same(one: &Wait, other: &Wait) -> bool {
    (one.reason, &one.subject) == (other.reason, &other.subject)
}

fn shows_on_a_machine(account: &Account, wait: &Wait) -> bool {
    account.machine_waits.values().chain(&account.open).any(|it| is_same(it, wait))
}

/// Several actions can come upon the same thing. The most pressing account of it stands.
fn merge(mut waits: Vec<&Wait>) -> Vec<Wait> {
    let leniency = |wait: &Wait| match wait.limit {
        Limit::AtOnce => 0,
        Limit::At(_) | Limit::StuckAfter | Limit::Span(_) => 1,
        Limit::AfterItsTurn => 2,
        Limit::Chosen => 3,
        Limit::AsStored(_) => 4,
    };
    let mut merged = Vec::new();
    while let Some(&first) = waits.first() {
        let same: Vec<_> = waits.extract_if(.., |other| is_same(first, other)).collect();
        let least = same.iter().map(|wait| leniency(wait)).min();
        merged.extend(Wait::all(same.into_iter().filter(|wait| Some(leniency(wait)) == least).cloned()));
    }
    merged
}

fn holds_up_others(wait: &Wait) -> bool {
    let runs_its_own_clock =
        matches!(wait.limit, Limit::AtOnce | Limit::At(_) | Limit::StuckAfter | Limit::Span(_));
    runs_its_own_clock && wait.queue != Queue::Apart
}

/// quorate's own steps are no progress of another party's, and must not keep renewing its time.
fn can_be_ahead(wait: &Wait) -> bool {
    holds_up_others(wait) && wait.party != Party::Quorate
}

fn describe(facts: &Facts, wait: &Wait, ahead: Option<&(Time, String)>) -> WaitingFor {
    let Timing { since, deadline } = timing(facts, wait, ahead.map(|(deadline, _)| *deadline));
    let overdue = deadline.is_some_and(|deadline| facts.clock.has_reached(deadline));
    if let Limit::AsStored(stored) = &wait.limit {
        return WaitingFor { overdue, ..stored.clone() };
    }
    let behind = ahead.map(|(_, reason)| reason.clone()).unwrap_or_default();
    let mut shown = WaitingFor { since: Some(since), deadline, overdue, behind, ..wait.into() };
    if overdue && wait.party != Party::Person && ahead.is_none() {
        let stall = format!("It has made no progress since {}.", clock::show(since));
        let event = latest_failure(facts, &wait.subject).unwrap_or_default();
        shown.message = sentences([wait.message.as_str(), &stall, &event, &wait.remedy.advice]);
    }
    shown
}

fn latest_failure(facts: &Facts, subject: &Subject) -> Option<String> {
    let events = facts.snapshot.events.iter().filter(|event| {
        event.tells_of_a_failure()
            && Subject::new(&event.involved_object.kind, &event.involved_object.name) == *subject
    });
    let event = events.max_by_key(|event| (event.last_seen(), &event.message))?;
    let text = format!("Its latest Event reads {}: {}", event.reason, event.message);
    Some(excerpt(&text))
}
