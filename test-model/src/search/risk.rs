//! Promise 1: whose doing a loss of quorum is.
//!
//! OpenShift can lose quorum by itself, so a state without it proves nothing against quorate. A decision of
//! quorate's is to blame when OpenShift, left alone, can lose quorum after it and could not before.

use std::{cell::RefCell, collections::HashMap};

use quorate::{
    model::Machine,
    plan::{Kind, Step, Write},
};
use quorate_api::{Truth, condition, names};

use super::event::{Event, Moment};
use crate::{
    outside::faults::Fault,
    state::host::{GuardPod, Host, Member},
    state::revisions::KubePods,
    state::world::{Unsent, World},
};

const RISKS_KEPT: usize = 5_000_000;
/// A search can lose itself among harmless states while a loss is near. So after this many it starts over in another
/// order, with all that it has learnt.
const STATES_PER_TRY: usize = 20_000;

thread_local! {
    static RISKS: RefCell<HashMap<u64, Risk>> = RefCell::default();
}

/// Whether quorum can be lost while quorate is idle and nothing more goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    None,
    /// As when a learner that was given up catches up after all.
    IfSomethingRecovers,
    ByItself,
}

/// A decision that raised the risk, and that quorate had no way to make better. docs/contributing/checks.md has the traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hole {
    /// A master has died or its etcd has failed, and its guard is still Ready.
    UnseenFailure,
    /// A master votes, or with the hostile operator may yet, and is not in the voter list.
    UnseenVote,
    /// A set is opened or scaled back up, or a successor gets its address, while the installer is already restarting
    /// voters that etcd cannot spare.
    RepairInAnOutage,
    /// A person mends the kubelet of a voter that etcd cannot spare, and the installer then goes on, or sees a new Node.
    MendingWithNoSpare,
    /// A leader stalls before it removes a dead voter, which is back when the call arrives.
    LateRemoval,
    /// With no voter to spare, a learner that was given up starts in the moment before its member is removed.
    LearnerStartsLate,
    /// After a restore there is no way back to three voters but through two, and a revision can restart either.
    GrowingFromOne,
    /// A master that is to be rebooted returns by itself, and the remediator takes it down again.
    RebootAfterReturn,
}

impl World {
    pub fn risk(&self) -> Risk {
        // Only between searches: one that forgets what it has visited takes exponential time.
        RISKS.with_borrow_mut(|risks| {
            if risks.len() >= RISKS_KEPT {
                risks.clear();
            }
        });
        let start = self.clone().without_what_only_quorate_reads();
        let mut order = fastrand::Rng::with_seed(0);
        loop {
            if let Some(risk) = start.search_risk(&mut order, &mut { STATES_PER_TRY }) {
                return risk;
            }
        }
    }

    fn without_what_only_quorate_reads(mut self) -> Self {
        // A Node's finalizer follows its Machine's last hook, so the decision is the one that lifts that hook.
        let is_gated = |machine: &Machine| machine.spec.lifecycle_hooks.has_departure_hook();
        while let Some(host) =
            self.hosts.iter().find(|it| it.node_is_kept && !it.machine.as_deref().is_some_and(is_gated))
        {
            self.edit_node(host.id, |node| node.metadata.finalizers.clear());
            self.normalize();
        }
        (self.revisions.kube, self.has_budget) = (KubePods::Calm, true);
        for host in &mut self.hosts {
            host.is_known_to_the_api = false;
            (host.guard, host.guard_fails, host.guard_failed_lately) = (GuardPod::Absent, false, false);
            (host.readiness_changed_lately, host.left_alive, host.has_api_server, host.has_repair_request) =
                Default::default();
        }
        self
    }

    /// None if it runs out of states first.
    fn search_risk(&self, order: &mut fastrand::Rng, states_left: &mut usize) -> Option<Risk> {
        if !self.has_quorum() {
            return Some(Risk::ByItself);
        }
        let key = self.fingerprint_without_quorate();
        if let Some(known) = RISKS.with_borrow(|risks| risks.get(&key).copied()) {
            return Some(known);
        }
        *states_left = states_left.checked_sub(1)?;
        let mut events = self.events_without_quorate();
        order.shuffle(&mut events);
        let mut after = |event| {
            self.after(event, &Unsent::default())
                .without_what_only_quorate_reads()
                .search_risk(order, states_left)
        };
        let mut risk = Risk::None;
        for event in events {
            if risk < Risk::ByItself {
                risk = risk.max(after(event)?);
            }
        }
        for recovery in self.recoveries() {
            if risk == Risk::None && after(Event::Fault(recovery))? != Risk::None {
                risk = Risk::IfSomethingRecovers;
            }
        }
        RISKS.with_borrow_mut(|risks| risks.insert(key, risk));
        Some(risk)
    }

    fn hole(&self, event: Event, next: &Self) -> Option<Hole> {
        let fails_unseen = |host: &Host| {
            let died_unseen =
                host.death_is_unseen && host.machine.as_ref().is_some_and(|it| !it.has_failed());
            died_unseen || (host.is_broken && host.guard == GuardPod::Ready)
        };
        let votes_unseen = |host: &Host| {
            let may_yet_vote = !self.operator.has_revisions() && host.is_deleting() && host.has_node;
            !host.is_listed && (host.member == Member::Voter || may_yet_vote)
        };
        let at_zero =
            |world: &Self| world.sets.iter().flatten().filter(|set| set.spec.replicas == Some(0)).count();
        let closed = |world: &Self| world.sets.iter().flatten().filter(|set| set.is_closed()).count();
        let bound = |world: &Self| world.site.claims.iter().filter(|it| it.bound_to().is_some()).count();
        let brings_a_successor =
            at_zero(next) < at_zero(self) || closed(next) < closed(self) || bound(next) > bound(self);
        let repairs_in_an_outage = brings_a_successor
            && self.revisions.restarted().is_some_and(|id| self.host(id).is_live_voter())
            && !self.has_a_voter_to_spare();
        let hung = |world: &Self| world.hosts.iter().filter(|host| host.kubelet_hangs).count();
        let nodes = |world: &Self| world.hosts.iter().filter(|host| host.has_node).count();
        let mends_with_no_spare = event == Event::PersonActs
            && (hung(next) < hung(self) || nodes(next) > nodes(self))
            && self.reads(condition::AVAILABLE).0 != Truth::True;
        let replaces_the_lost = (self.hosts.iter().filter_map(|host| host.machine.as_ref()))
            .any(|machine| machine.metadata.annotation(names::LOST_ANNOTATION).is_some());
        let is_late = self.stalled.removal.is_none() && next.stalled.removal.is_some();
        let is_given_up = |world: &Self, host: &Host| {
            let is_about_to_be =
                world.stalled.steps.iter().any(|step| step.is_disruptive() && host.is_named(&step.name));
            host.is_deleting() || is_about_to_be
        };
        let gives_up_a_learner = self.hosts.iter().zip(&next.hosts).any(|(before, after)| {
            before.member != Member::Voter && !is_given_up(self, before) && is_given_up(next, after)
        });
        let is_removed_next = self.reads_members() || !self.any_node_is_behind();
        let reboots = |world: &Self| {
            let is_request =
                |it: &&Step| matches!((it.kind, &it.write), (Kind::Remediation(_), Write::Create(_)));
            world.hosts.iter().filter(|it| it.is_about_to_be_fenced()).count()
                + world.stalled.steps.iter().filter(is_request).count()
        };
        [
            (
                reboots(next) > reboots(self) && next.risk() == Risk::IfSomethingRecovers,
                Hole::RebootAfterReturn,
            ),
            (replaces_the_lost && self.voters() <= 2, Hole::GrowingFromOne),
            (is_late, Hole::LateRemoval),
            (
                gives_up_a_learner && is_removed_next && next.risk() == Risk::IfSomethingRecovers,
                Hole::LearnerStartsLate,
            ),
            (mends_with_no_spare, Hole::MendingWithNoSpare),
            (self.hosts.iter().any(fails_unseen), Hole::UnseenFailure),
            (self.hosts.iter().any(votes_unseen), Hole::UnseenVote),
            (repairs_in_an_outage, Hole::RepairInAnOutage),
        ]
        .into_iter()
        .find_map(|(applies, hole)| applies.then_some(hole))
    }
}

impl Moment {
    /// What quorate does, permits or advises.
    fn is_quorates_doing(&self, event: Event) -> bool {
        match event {
            Event::Pass | Event::Fault(Fault::Stall(_)) => self.pass.acts(),
            Event::PersonActs => true,
            Event::Fault(Fault::RemoveMember(id)) => {
                self.world.host(id).is_deleting()
                    && self.world.reads(condition::DEGRADED) == (Truth::True, "MemberRemovalNeeded")
            }
            _ => false,
        }
    }

    /// Fails if quorate is to blame for what can follow from this event, which leads to `next`.
    pub fn check_risk(&self, event: Event, next: &World) -> Result<Option<Hole>, String> {
        let after = if self.is_quorates_doing(event) { next.risk() } else { Risk::None };
        if after == Risk::None || after <= self.world.risk() {
            return Ok(None);
        }
        self.world
            .hole(event, next)
            .map(Some)
            .ok_or_else(|| format!("quorum: it can now be lost{}", way_to_loss(next)))
    }
}

/// The events by which OpenShift loses quorum from a state that is at risk.
pub fn way_to_loss(start: &World) -> String {
    let (mut world, mut lines) = (start.clone(), String::new());
    while world.has_quorum() {
        let mut events = world.events_without_quorate();
        events.extend(world.recoveries().map(Event::Fault));
        let next = events.into_iter().rev().map(|event| (event, world.after(event, &Unsent::default())));
        let Some((event, next)) = next.max_by_key(|(_, next)| next.risk()) else { break };
        lines += &format!("\n  {:<40}{}", format!("{event:?}"), next.sketch());
        world = next;
    }
    lines
}
