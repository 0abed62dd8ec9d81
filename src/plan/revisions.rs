//! How far OpenShift's static-pod operators are with their revisions. It is evidence, and decides nothing.

use chrono::TimeDelta;
use quorate_api::{Duration, RevisionProgress, Time, Warning};

use super::{
    Reason, Wait,
    clock::{self, Clock},
    roster::Master,
    wait::{list, wait},
};
use crate::model::{ControlPlane, KUBE_OPERATORS, Node, Revisions, Snapshot, Unreadable};

/// A guard probes every 5 s, so it turns Ready a little after the installer has moved on.
const GUARD_LAG: TimeDelta = TimeDelta::seconds(30);

/// The installer walks away from a member in mid-restart when a newer revision appears.
const RESTART_TIME: TimeDelta = TimeDelta::seconds(120);

pub struct Rollouts<'a> {
    /// Each is left out where its object does not exist.
    etcd: Option<Rollout<'a>>,
    kube: Vec<Rollout<'a>>,
    stuck_after: Duration,
}

struct Rollout<'a> {
    revisions: Result<&'a Revisions, &'a Unreadable>,
    progress: RevisionProgress,
}

impl<'a> Rollout<'a> {
    /// The objects hold no time of their last progress, so status keeps one. A new revision is no progress.
    fn follow(
        kind: &str,
        revisions: Result<Option<&'a Revisions>, &'a Unreadable>,
        control_plane: &ControlPlane,
        clock: &Clock,
    ) -> Option<Self> {
        let revisions = revisions.transpose()?;
        let stored = control_plane.status.revisions.iter().find(|stored| stored.kind == kind);
        let (rolling, reached) = match revisions {
            Ok(it) => {
                let reached =
                    it.node_statuses.iter().fold(0_i64, |sum, node| sum.wrapping_add(node.current_revision));
                (it.nodes_behind().next().is_some(), reached)
            }
            Err(_) => (true, stored.map_or(0, |stored| stored.reached)),
        };
        let since = match stored {
            Some(stored) if (stored.rolling, stored.reached) == (rolling, reached) => stored.since,
            None if !rolling => None,
            _ => Some(clock.timestamp()),
        };
        Some(Self { revisions, progress: RevisionProgress { kind: kind.into(), rolling, reached, since } })
    }

    fn stuck_since(&self, stuck_after: Duration, clock: &Clock) -> Option<Time> {
        let since = self.progress.since.filter(|_| self.progress.rolling)?;
        clock.has_reached(clock::after(since, stuck_after.as_delta())).then_some(since)
    }

    /// What it has yet to do, if anything, leaving out one master.
    fn remaining(&self, except: Option<&Master>) -> Option<String> {
        let revisions = match self.revisions {
            Ok(revisions) => revisions,
            Err(unreadable) => return Some(unreadable.0.clone()),
        };
        let left_out = except.and_then(Master::node_name);
        let behind: Vec<_> = revisions.nodes_behind().filter(|node| Some(*node) != left_out).collect();
        let operand = if self.progress.kind == "Etcd" { "etcd" } else { &self.progress.kind };
        (!behind.is_empty()).then(|| format!("{operand}'s latest revision has not reached {}.", list(behind)))
    }
}

impl<'a> Rollouts<'a> {
    pub fn gather(snapshot: &'a Snapshot, control_plane: &ControlPlane, clock: &Clock) -> Self {
        let etcd = snapshot.etcd_operator.as_ref().map(|it| it.as_ref().map(|it| &it.status));
        let kube = KUBE_OPERATORS.into_iter().zip(&snapshot.kube_operators).filter_map(|(kind, operator)| {
            let revisions = operator.as_ref().map(|it| it.as_ref().map(|it| &it.status));
            Rollout::follow(kind, revisions, control_plane, clock)
        });
        Self {
            etcd: Rollout::follow("Etcd", etcd, control_plane, clock),
            kube: kube.collect(),
            stuck_after: control_plane.spec.repair.stuck_after(),
        }
    }

    pub fn progress(&self) -> Vec<RevisionProgress> {
        self.etcd.iter().chain(&self.kube).map(|rollout| rollout.progress.clone()).collect()
    }

    /// None where there is no Etcd object.
    pub fn etcd(&self) -> Result<Option<&'a Revisions>, Wait> {
        Ok(self.etcd.as_ref().map(|etcd| etcd.revisions).transpose()?)
    }

    pub fn etcd_is_rolling(&self) -> bool {
        self.etcd.as_ref().is_some_and(|etcd| etcd.progress.rolling)
    }

    pub fn etcd_is_stuck(&self, clock: &Clock) -> bool {
        self.etcd.as_ref().is_some_and(|etcd| etcd.stuck_since(self.stuck_after, clock).is_some())
    }

    /// Whether a voter's guard is unready only because the installer restarts its etcd. The excuse runs from when
    /// the guard went unready, since the installer targets dead members too, with every new revision.
    pub fn explains_guard_of(&self, master: &Master, clock: &Clock) -> bool {
        let Some((etcd, Ok(revisions))) = self.etcd.as_ref().map(|etcd| (etcd, etcd.revisions)) else {
            return false;
        };
        let (Some(node), Some(since)) = (master.node_name(), master.guard_changed_at) else { return false };
        let has_just_finished = || {
            revisions.is_furthest(node)
                && etcd
                    .progress
                    .since
                    .is_some_and(|moved_on| !clock.has_reached(clock::after(moved_on, GUARD_LAG)))
        };
        let may_be_abandoned = || {
            revisions.nodes_behind().any(|behind| behind == node)
                && !clock.has_reached(clock::after(since, RESTART_TIME))
        };
        master.lacks_only_its_guard()
            && (revisions.target() == Some(node) || has_just_finished() || may_be_abandoned())
            && !clock.has_reached(clock::after(since, self.stuck_after.as_delta()))
    }

    pub fn check_etcd_at_latest(&self, except: Option<&Master>, clock: &Clock) -> Result<(), Wait> {
        let target = self.etcd()?.and_then(Revisions::target);
        let Some((etcd, remaining)) = self.etcd.as_ref().and_then(|it| Some((it, it.remaining(except)?)))
        else {
            return Ok(());
        };
        let Some(since) = etcd.stuck_since(self.stuck_after, clock) else {
            wait!(EtcdRevisionRollingOut, "{remaining}")
        };
        let place = target.map(|node| format!(" on Node {node}")).unwrap_or_default();
        wait!(
            EtcdRevisionStuck,
            "{remaining} It has made no progress since {}. Look at the installer and etcd pods{place}, in namespace \
             openshift-etcd.",
            clock::show(since)
        )
    }

    /// One that is stuck holds nothing up, since a larger master may be just what it lacks.
    pub fn check_kube_at_latest(&self, except: Option<&Master>, clock: &Clock) -> Result<(), Wait> {
        let moving = self.kube.iter().filter(|it| it.stuck_since(self.stuck_after, clock).is_none());
        let remaining: Vec<_> = moving.filter_map(|it| it.remaining(except)).collect();
        if !remaining.is_empty() {
            wait!(RevisionRollingOut, "{}", remaining.join(" "));
        }
        Ok(())
    }

    /// The kinds, besides etcd, whose installer is stuck on this master, and so serves no other until it is gone.
    pub fn stuck_on(&self, master: &Master, clock: &Clock) -> impl Iterator<Item = &str> {
        let is_on_it =
            |revisions: &Revisions| revisions.target().is_some_and(|it| Some(it) == master.node_name());
        self.stuck_kube(clock).filter(move |(_, revisions)| is_on_it(revisions)).map(|(kind, _)| kind)
    }

    /// Fails while a stuck installer keeps from the successor a pod that the old master has. Otherwise a resize could
    /// delete every API server that works.
    pub fn check_pods_are_handed_over(&self, old: &Master, new: &Master, clock: &Clock) -> Result<(), Wait> {
        for (kind, revisions) in self.stuck_kube(clock) {
            let has_a_pod =
                |master: &Master| master.node_name().is_some_and(|node| revisions.has_reached(node));
            if has_a_pod(old) && !has_a_pod(new) && revisions.target() != old.node_name() {
                // What it was stuck on may have been an earlier attempt's Node.
                let is_overdue = |since| clock.has_reached(clock::after(since, self.stuck_after.as_delta()));
                if !new.node.map(Node::readiness_changed_at).is_some_and(is_overdue) {
                    wait!(RevisionRollingOut, "{} has no pod of {kind} yet.", new.name());
                }
                let place = revisions.target().map(|node| format!(" on Node {node}")).unwrap_or_default();
                wait!(
                    RevisionStuck,
                    "{} stays, because {} has no pod of {kind}, whose revision is stuck{place}. Mend the pod there, or \
                     delete that Node's Machine.",
                    old.name(),
                    new.name()
                );
            }
        }
        Ok(())
    }

    fn stuck_kube(&self, clock: &Clock) -> impl Iterator<Item = (&str, &'a Revisions)> {
        let stuck = self.kube.iter().filter(|it| it.stuck_since(self.stuck_after, clock).is_some());
        stuck.filter_map(|it| Some((it.progress.kind.as_str(), it.revisions.ok()?)))
    }

    pub fn warnings(&self, clock: &Clock) -> Vec<Warning> {
        let warning = |rollout: &Rollout| {
            let since = clock::show(rollout.stuck_since(self.stuck_after, clock)?);
            let message = format!(
                "{} It has made no progress since {since}, so quorate no longer waits for it. Check the conditions of {} \
                 cluster.",
                rollout.remaining(None)?,
                rollout.progress.kind
            );
            Some(Warning { reason: Reason::RevisionStuck.to_string(), message })
        };
        self.kube.iter().filter_map(warning).collect()
    }
}
