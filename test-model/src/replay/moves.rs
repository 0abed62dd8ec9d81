//! Which changes in a trace are OpenShift's moves, and which of the model's events each can be.
//!
//! The rest are the doing of quorate, of a person or of bad luck, which the model does not limit: power, a kubelet
//! that hangs, an etcd that stops or starts, labels, the spec, and whatever the ControlPlaneMachineSet does.

use std::ops::Range;

use super::trace::{Key, Line, Seconds, State, Trace};
use crate::{
    openshift::reaction::Reaction,
    openshift::reaction::Reaction::*,
    outside::faults::Fault,
    outside::faults::Fault::*,
    search::event::Event,
    state::host::{GuardPod, Host, Id},
};

/// Each kind has its own watch, and etcd is polled, so changes this close together can be recorded in either order.
pub const A_MOMENT: Seconds = 5.0;

pub struct Move<'a> {
    pub master: Option<(&'a str, Id)>,
    pub what: &'static str,
    /// The model must offer one of these. With none, it keeps no state for the move, and `effect` must hold already.
    pub events: Vec<Event>,
    /// What holds for the master afterwards.
    pub effect: fn(&Host) -> bool,
    /// The fields that the move changed, as they were.
    pub before: Vec<(Key<'a>, &'a str)>,
    /// Earlier lines on whose state it may have been decided.
    pub decided_in: Range<usize>,
}

impl<'a> Trace<'a> {
    /// The lines whose states held within a moment of this one.
    pub fn around(&self, index: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let at = self.lines[index].at;
        let first = self.lines.partition_point(|line| line.at < at - A_MOMENT).saturating_sub(1);
        first..self.lines.partition_point(|line| line.at <= at + A_MOMENT)
    }

    /// The state of the line `near`, had the move of the line `index` not been made yet.
    ///
    /// A later change from the same source is left out. The set makes D because A was deleted, so D cannot be why A was.
    pub fn state_before(&self, step: &Move<'a>, index: usize, near: usize) -> State<'a> {
        let mut state = self.lines[near].state.clone();
        let later = self.lines.iter().take(near + 1).skip(index + 1).flat_map(|line| &line.changed);
        for &key in later.filter(|key| step.before.iter().any(|(own, _)| source(*own) == source(**key))) {
            state.set(key, self.lines[index].state.get(key.0, key.1), 0.0);
        }
        step.before.iter().for_each(|(key, value)| state.set(*key, value, 0.0));
        state
    }

    pub fn moves(&self, index: usize) -> Vec<Move<'a>> {
        let Some(previous) = index.checked_sub(1) else { return Vec::new() };
        let (old, line) = (&self.lines[previous].state, &self.lines[index]);
        let mut moves = Vec::new();
        if line.changed.contains(&("etcd", "latest")) {
            moves.push(Move {
                master: None,
                what: "A revision was made",
                events: events([RevisionMade, LastRevisionMade], [RevisionRepeats]),
                effect: |_| true,
                before: vec![(("etcd", "latest"), old.get("etcd", "latest"))],
                decided_in: 0..0,
            });
        }
        for &master in self.masters.iter().filter(|(it, _)| line.changed.iter().any(|key| key.0 == *it)) {
            let mut change = Change { trace: self, index, old, line, master, moves: &mut moves };
            change.of_the_machine();
            change.of_the_node();
            change.of_the_member();
            change.of_the_revision();
        }
        moves
    }
}

/// The changes from one source are recorded in their true order.
fn source<'a>((owner, field): Key<'a>) -> &'a str {
    match field {
        "machine" | "deleting" | "slot" | "replacing-slot" | "owner" | "hooks" | "node-ref" | "Drained"
        | "error" => "machine",
        "node" | "node-deleting" | "node-kept" => "node",
        _ if owner == "etcd" => "etcd",
        _ => field,
    }
}

fn events(
    reactions: impl IntoIterator<Item = Reaction>,
    faults: impl IntoIterator<Item = Fault>,
) -> Vec<Event> {
    reactions.into_iter().map(Event::Reaction).chain(faults.into_iter().map(Event::Fault)).collect()
}

/// What one line says of one master.
struct Change<'a, 'b> {
    trace: &'b Trace<'a>,
    index: usize,
    old: &'b State<'a>,
    line: &'b Line<'a>,
    master: (&'a str, Id),
    moves: &'b mut Vec<Move<'a>>,
}

impl<'a> Change<'a, '_> {
    fn of(&self, field: &str) -> (&'a str, &'a str) {
        (self.old.get(self.master.0, field), self.line.state.get(self.master.0, field))
    }

    fn began(&self, field: &str) -> bool {
        let (old, new) = self.of(field);
        old.is_empty() && !new.is_empty()
    }

    fn ended(&self, field: &str) -> bool {
        let (old, new) = self.of(field);
        !old.is_empty() && new.is_empty()
    }

    /// Whether a person said beforehand that they would do this to it, or quorate claimed it in this field.
    fn was_announced(&self, word: &str, field: &str) -> bool {
        let (lines, master) = (&self.trace.lines, self.master.0);
        let mut around = self.trace.around(self.index);
        let mut notes = lines[..=around.clone().last().unwrap_or(self.index)].iter().filter_map(|it| it.note);
        notes.any(|note| note == (word, master))
            || around.any(|it| lines[it].state.get("quorate", field) == master)
    }

    fn add(&mut self, what: &'static str, events: Vec<Event>, effect: fn(&Host) -> bool) -> &mut Move<'a> {
        // The voter list is written whole.
        let is_its_own = |key: &&Key| key.0 == self.master.0 || key.1 == "listed";
        let before =
            self.line.changed.iter().filter(is_its_own).map(|key| (*key, self.old.get(key.0, key.1)));
        self.moves.push(Move {
            master: Some(self.master),
            what,
            events,
            effect,
            before: before.collect(),
            decided_in: 0..0,
        });
        self.moves.last_mut().expect("one was just added")
    }

    fn of_the_machine(&mut self) {
        let (master, id) = self.master;
        let slot = usize::from(id.0);
        let (old_owner, owner) = self.of("owner");
        let has_had_a_node = !self.of("node-ref").0.is_empty();
        if self.began("machine") {
            if owner == "MachineSet" {
                let events = events([SetReconciles(slot)], [AdoptionConflicts(slot)]);
                self.add("Machine was made", events, |it| it.machine.is_some());
            }
            return;
        }
        if self.ended("machine") {
            // With no finalizer yet, it goes as soon as it is deleted.
            if self.of("machine").0 != "New" {
                self.add("Machine went", events([Terminated(id)], []), |it| it.machine.is_none());
            }
            return;
        }
        if old_owner.is_empty() && owner == "MachineSet" {
            let is_owned =
                |host: &Host| host.undeleted().is_some_and(|it| it.metadata.controller().is_some());
            self.add("Machine was adopted", events([SetReconciles(slot)], []), is_owned);
        }
        if self.began("deleting") && owner == "MachineSet" && !self.was_announced("delete", "claim") {
            let events = events([HealthCheckDeletes(id), SetReconciles(slot), GarbageCollected(id)], []);
            self.add("Machine was deleted, by no person and not by quorate", events, Host::is_deleting);
        }
        // The model leaves out the requests that nothing reads: those for a Machine that is deleted, or has had no Node.
        let stays = has_had_a_node && self.of("deleting").1.is_empty() && !self.of("machine").1.is_empty();
        if stays && self.began("asked") {
            self.add("repair was asked for", events([HealthCheckAsks(id)], []), |it| it.has_repair_request);
        }
        if stays && self.ended("asked") {
            self.add("request was withdrawn", events([HealthCheckWithdraws(id)], []), |it| {
                !it.has_repair_request
            });
        }
        match [self.old, &self.line.state].map(|state| state.lists(master, "hooks", "etcd")) {
            [false, true] => _ = self.add("Machine got etcd's hook", Vec::new(), |it| !it.is_deleting()),
            [true, false] if has_had_a_node => {
                self.add("Machine lost etcd's hook", events([EtcdHookRemoved(id)], []), |_| true);
            }
            _ => {}
        }
        if has_had_a_node && matches!(self.of("Drained"), (old, "True") if old != "True") {
            self.add("Node was drained", events([Drained(id)], []), |_| true);
        }
        let has_failed = matches!(self.of("machine"), (old, "Failed") if old != "Failed");
        if has_had_a_node && has_failed && !self.was_announced("fail-wrongly", "") {
            self.add("Machine failed", events([InstanceMissed(id)], []), |_| true);
        }
    }

    fn of_the_node(&mut self) {
        let (master, id) = self.master;
        if self.began("node") && self.of("node-ref").0.is_empty() {
            let events = events([Provisioned(id)], [RegistersLate(id)]);
            self.add("Node registered", events, |it| it.has_node);
        }
        let is_deleted =
            self.began("node-deleting") || (self.ended("node") && self.of("node-deleting").0.is_empty());
        if is_deleted && !self.was_announced("delete-node", "") {
            self.add("Node was deleted", events([CloudDeletesNode(id), Terminated(id)], []), |_| true);
        }
        if matches!(self.of("node"), ("True", "False" | "Unknown")) && self.old.get(master, "power") != "On" {
            self.add("Node showed its death", events([DeathShows(id)], []), |_| true);
        }
        let is_ready = |host: &Host| host.guard == GuardPod::Ready;
        match self.of("guard") {
            ("True", "False" | "Unknown") => {
                let events = events([GuardNotices(id), DeathShows(id)], [GuardFails(id)]);
                self.add("guard turned unready", events, |_| true);
            }
            (old, "True") if old != "True" => {
                let votes = |it: usize| self.trace.lines[it].state.get(master, "member") == "voter";
                let is_promoted =
                    self.of("member").1 == "learner" && self.trace.around(self.index).any(votes);
                let added = self.add("guard turned Ready", events([GuardNotices(id)], []), is_ready);
                added.before.push(((master, "guard"), "False"));
                // It answered, even if it died before a poll saw that.
                added.before.extend(is_promoted.then_some(((master, "answers"), "yes")));
            }
            _ => {}
        }
    }

    fn of_the_member(&mut self) {
        let (master, id) = self.master;
        if self.began("member") {
            self.add("member was added", events([LearnerAdded(id)], []), |_| true);
        }
        if matches!(self.of("member"), ("" | "learner", "voter")) {
            let added = self.add("member was promoted", events([Promoted(id)], []), |_| true);
            // etcd promotes only a learner that answers, whether or not a poll has seen that.
            added.before = vec![((master, "member"), "learner"), ((master, "answers"), "yes")];
        }
        if self.ended("member") && !self.was_announced("remove-member", "removing") {
            self.add("member was removed", events([MemberRemoved(id)], [RemovedWhileBehind(id)]), |_| true);
        }
        let by_name = |(it, _): &(&str, Id)| self.line.state.lists(it, "listed", "by-name");
        let event = match self.trace.masters.iter().any(by_name) {
            true => Event::Fault(VoterListNamesNodes),
            false => Event::Reaction(VotersPublished),
        };
        match self.of("listed") {
            (old, new) if old == new => {}
            (_, "") => _ = self.add("entry left the voter list", vec![event], |it| !it.is_listed),
            _ => _ = self.add("entry in the voter list was written", vec![event], |it| it.is_listed),
        }
    }

    fn of_the_revision(&mut self) {
        let (master, id) = self.master;
        if matches!(self.of("installed"), (old, new) if old != new && !new.is_empty()) {
            let events = events([InstallerRestarts(id)], [PromotionComesLate(id)]);
            let ran = self.old.get(master, "guard") == "True";
            let added = self.add("static pod was installed", events, |_| true);
            // The kubelet stops the old etcd some seconds before it shows the new revision.
            added.before.extend(ran.then_some(((master, "answers"), "yes")));
        }
        match [self.old, &self.line.state].map(|state| state.revisions(master, "etcd")) {
            [None, Some(_)] => {
                _ = self.add("Node was first counted", events([NodeObserved(id)], []), |_| true)
            }
            [Some(_), None] => _ = self.add("Node was no longer counted", Vec::new(), |it| !it.has_node),
            [Some((old, _)), Some((new, _))] if old != new => {
                self.add("Node reached its revision", events([InstallerDone(id)], []), |_| true);
            }
            [Some((_, 0)), Some((_, target @ 1..))] => {
                // The installer reads the list of Nodes, then each pod, and writes its choice with no precondition.
                let could_choose = |Line { state, .. }: &&Line| {
                    let is_idle = |it: &(&str, Id)| state.revisions(it.0, "etcd").is_none_or(|it| it.1 == 0);
                    state.number("etcd", "latest") >= Some(target) && self.trace.masters.iter().all(is_idle)
                };
                let count = self.trace.lines[..self.index].iter().rev().take_while(could_choose).count();
                let decided_in = self.index - count..self.index;
                self.add("Node became the installer's target", events([InstallerTargets(id)], []), |_| {
                    true
                })
                .decided_in = decided_in;
            }
            [Some((_, 1..)), Some((_, 0))] => {
                self.add("Node was given up by the installer", Vec::new(), |it| !it.has_node);
            }
            _ => {}
        }
    }
}
