//! How far the installers of OpenShift's static-pod operators are with their revisions.

use chrono::TimeDelta;
use quorate_api::{Duration, MemberStatus, RevisionProgress, Time};

use super::{health::MemberHealth, master::Master, roster::Roster};
use crate::model::KUBE_PODS;
use crate::{
    model::{KUBE_OPERATORS, Revisions, Snapshot, Unreadable},
    plan::{ledger::Ledger, terms::Clock},
};

/// A guard probes every 5 s, so it turns Ready a little after the installer has moved on.
const GUARD_LAG: TimeDelta = TimeDelta::seconds(30);

/// The installer walks away from a member in mid-restart when a newer revision appears.
const RESTART_TIME: TimeDelta = TimeDelta::seconds(120);

/// Each is left out where its object does not exist.
pub struct Installers<'a> {
    pub etcd: Option<Installer<'a>>,
    pub kube: Vec<Installer<'a>>,
    stuck_after: Duration,
}

pub struct Installer<'a> {
    pub revisions: Result<&'a Revisions, &'a Unreadable>,
    pub progress: RevisionProgress,
    /// Its last progress, if that was `stuckAfter` ago and a Node is still behind.
    pub stuck_since: Option<Time>,
}

impl<'a> Installer<'a> {
    /// The objects hold no time of their last progress, so status keeps one. A new revision is no progress.
    fn follow(
        kind: &str,
        revisions: Result<Option<&'a Revisions>, &'a Unreadable>,
        has_other_progress: bool,
        ledger: &Ledger,
        stuck_after: Duration,
        clock: &Clock,
    ) -> Option<Self> {
        let revisions = revisions.transpose()?;
        let stored = ledger.seen.revisions.iter().find(|stored| stored.kind == kind);
        let (rolling, reached) = match revisions {
            Ok(it) => {
                let reached =
                    it.node_statuses.iter().fold(0_i64, |sum, node| sum.wrapping_add(node.current_revision));
                (it.nodes_behind().next().is_some(), reached)
            }
            Err(_) => (true, stored.map_or(0, |stored| stored.reached)),
        };
        let last_target = stored.map(|stored| stored.target.as_str()).filter(|it| !it.is_empty());
        let target = revisions.ok().and_then(Revisions::target).or(last_target).filter(|_| rolling);
        let has_moved = has_other_progress || last_target.is_some_and(|it| Some(it) != target);
        let moved_at = has_moved
            .then(|| clock.timestamp())
            .or(stored.and_then(|it| it.moved_at).map(|it| clock.past(it)));
        let since = match stored {
            Some(stored) if (stored.rolling, stored.reached) == (rolling, reached) => {
                stored.since.map(|it| clock.past(it))
            }
            None if !rolling => None,
            _ => Some(clock.timestamp()),
        };
        let moved_at = moved_at.filter(|moved_at| rolling && Some(*moved_at) > since);

        Some(Self {
            revisions,
            stuck_since: since
                .max(moved_at)
                .filter(|since| rolling && clock.has_passed(*since, stuck_after.as_delta())),
            progress: RevisionProgress {
                kind: kind.into(),
                rolling,
                reached,
                target: target.unwrap_or_default().into(),
                since,
                moved_at,
            },
        })
    }

    pub fn last_progress(&self) -> Option<Time> {
        self.progress.since.max(self.progress.moved_at)
    }

    pub fn kind(&self) -> &str {
        &self.progress.kind
    }

    /// The Node that the installer is at work on, or stalled on.
    pub fn target(&self) -> Option<&'a str> {
        self.revisions.ok()?.target()
    }

    /// The Nodes that its latest revision has yet to reach, leaving out one master's.
    pub fn nodes_behind(&self, except: Option<&Master>) -> Result<Vec<&'a str>, &'a Unreadable> {
        let left_out = except.and_then(Master::node_name);
        Ok(self.revisions?.nodes_behind().filter(|node| Some(*node) != left_out).collect())
    }

    pub fn has_reached(&self, master: &Master) -> bool {
        self.revisions.ok().zip(master.node_name()).is_some_and(|(it, node)| it.has_reached(node))
    }

    /// What its operator says is wrong with a new master's pod, leaving out a container that crashes on the old one too.
    pub fn complaint_about(&self, new: &Master, old: &Master) -> Option<&'a str> {
        let (_, pod) = KUBE_OPERATORS.into_iter().zip(KUBE_PODS).find(|(kind, _)| *kind == self.kind())?;
        let [of_new, of_old] = [new, old].map(|it| format!("{pod}-{}", it.node_name().unwrap_or_default()));
        let revisions = self.revisions.ok()?;
        let is_shared =
            |container| revisions.complaints_about(&of_old).any(|it| it.container == container && it.is_down);
        revisions.complaints_about(&of_new).find(|it| !is_shared(it.container)).map(|it| it.line)
    }

    pub fn is_at_latest(&self, except: Option<&Master>) -> bool {
        self.nodes_behind(except).is_ok_and(|nodes| nodes.is_empty())
    }
}

impl<'a> Installers<'a> {
    pub fn gather(
        snapshot: &'a Snapshot,
        ledger: &Ledger,
        stuck_after: Duration,
        roster: &Roster,
        clock: &Clock,
    ) -> Self {
        let has_changed = masters_have_changed(snapshot, ledger, roster);
        let etcd = snapshot.etcd_operator.as_ref().map(|it| it.as_ref().map(|it| &it.status));
        let kube = KUBE_OPERATORS.into_iter().zip(&snapshot.kube_operators).filter_map(|(kind, operator)| {
            let revisions = operator.as_ref().map(|it| it.as_ref().map(|it| &it.status));
            Installer::follow(kind, revisions, false, ledger, stuck_after, clock)
        });
        Self {
            etcd: Installer::follow("Etcd", etcd, has_changed, ledger, stuck_after, clock),
            kube: kube.collect(),
            stuck_after,
        }
    }

    pub fn progress(&self) -> Vec<RevisionProgress> {
        self.etcd.iter().chain(&self.kube).map(|installer| installer.progress.clone()).collect()
    }

    /// A drain evicts the guards of all four operators, and their budgets refuse that while a pod restarts elsewhere.
    /// An upgrade's reboot of another master holds it up too.
    pub fn last_progress_of_drain(&self, master: &Master, roster: &Roster) -> Option<Time> {
        let revisions = self.etcd.iter().chain(&self.kube).map(|installer| installer.progress.since);
        let returns = roster.masters.iter().filter(|it| it.is_healthy_voter()).map(|it| it.node_changed_at);
        revisions.chain(returns).fold(master.draining_since(), Option::max)
    }

    /// None where there is no Etcd object.
    pub fn etcd_revisions(&self) -> Result<Option<&'a Revisions>, &'a Unreadable> {
        self.etcd.as_ref().map(|etcd| etcd.revisions).transpose()
    }

    /// The Node that etcd's installer is at work on, or stalled on.
    pub fn etcd_target(&self) -> Option<&'a str> {
        self.etcd.as_ref()?.target()
    }

    /// The etcd operator's last word on a voter, which stands while that operator is away, and while it starts again.
    pub fn member_is_called_healthy(&self, master: &Master, roster: &Roster, clock: &Clock) -> bool {
        // Its first tries to reach etcd fail, for up to half a minute.
        const STARTS_WITHIN: TimeDelta = TimeDelta::minutes(2);
        let Ok(Some(revisions)) = self.etcd_revisions() else { return false };
        // A's kubelet hangs, and B's etcd fails for a moment. The report of that says nothing against A.
        // Nor does that of a new member that has yet to start.
        let is_anothers = |node: Option<&str>| {
            node.is_none() || roster.masters.iter().any(|it| !it.is(master) && it.node_name() == node)
        };
        let mut unhealthy = revisions.nodes_called_unhealthy().peekable();
        (revisions.last_said_every_member_is_healthy()
            || (unhealthy.peek().is_some() && unhealthy.all(is_anothers)))
            && revisions.blind_since().is_none_or(|since| !clock.has_passed(since, STARTS_WITHIN))
    }

    pub fn members_degraded_since(&self) -> Option<Time> {
        self.etcd_revisions().ok()??.conditions.true_since("EtcdMembersDegraded")
    }

    pub fn etcd_is_rolling(&self) -> bool {
        self.etcd.as_ref().is_some_and(|etcd| etcd.progress.rolling)
    }

    pub fn etcd_is_stuck(&self) -> bool {
        self.etcd.as_ref().is_some_and(|etcd| etcd.stuck_since.is_some())
    }

    /// The operators, besides etcd's, that are stuck.
    pub fn stuck_kube(&self) -> impl Iterator<Item = &Installer<'a>> {
        self.kube.iter().filter(|it| it.stuck_since.is_some())
    }

    /// The kinds, besides etcd, whose installer is stuck on this master, and so serves no other until it is gone.
    pub fn stuck_on(&self, master: &Master) -> impl Iterator<Item = &str> {
        let is_on_it = |it: &&Installer| it.target().is_some_and(|node| Some(node) == master.node_name());
        self.stuck_kube().filter(is_on_it).map(Installer::kind)
    }

    /// Whether such an installer is stuck on this master, or has never reached it.
    pub fn withhold_a_pod_from(&self, master: &Master) -> bool {
        let has_reached = |it: &Installer| {
            it.revisions.ok().zip(master.node_name()).is_none_or(|(it, node)| it.has_reached(node))
        };
        self.stuck_on(master).next().is_some() || !self.stuck_kube().all(has_reached)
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
                && etcd.progress.since.is_some_and(|moved_on| !clock.has_passed(moved_on, GUARD_LAG))
        };
        let may_be_abandoned = || revisions.is_behind(node) && !clock.has_passed(since, RESTART_TIME);
        master.health().is(MemberHealth::GuardNotReady)
            && (revisions.target() == Some(node) || has_just_finished() || may_be_abandoned())
            && !clock.has_passed(since, self.stuck_after.as_delta())
    }
}

/// Whether a Node, a voter or another member has come or gone since status was stored. The installer has stood on D's
/// Node for half an hour, and D is promoted: it is about to move on, and no revision number shows that yet.
fn masters_have_changed(snapshot: &Snapshot, ledger: &Ledger, roster: &Roster) -> bool {
    let has_changed = |master: &Master| {
        let before = ledger.sighting_of(master.name());
        let (node, voted) = before.map_or(("", false), |it| (it.node, it.voter));
        (master.node_name().unwrap_or_default(), master.is_voter()) != (node, voted)
    };
    let has_gone = |name: &str| roster.masters.iter().all(|master| master.name() != name);
    let of_masters = roster.masters.iter().any(has_changed)
        || ledger.seen.masters.iter().any(|it| !it.node.is_empty() && has_gone(it.name));
    let is_out = |member: &MemberStatus| {
        snapshot.members.iter().flatten().any(|etcd| etcd.members.iter().all(|it| it.id != member.id))
    };
    (roster.voters.is_ok() && of_masters) || ledger.seen.members.iter().any(is_out)
}
