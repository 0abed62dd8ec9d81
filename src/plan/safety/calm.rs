//! The control plane is calm when every static pod is at its latest revision and every voter is healthy.

use chrono::SubsecRound;
use quorate_api::{Duration, ReplacementStep, Time};

use super::{
    blocker::{Blocker, Check, Who, forbid, require},
    operation::Operation,
    quorum,
};
use crate::plan::{facts::Facts, terms::clock};

/// OpenShift starts one more revision seconds after the first calm.
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(120);

/// A probe that fails once must not end a successor's trial. Waiting long is a risk too, with one voter down.
const LONGEST_BLIP: Duration = Duration::from_secs(60);

pub fn check_all_at_latest<'a>(facts: &'a Facts, operation: Operation) -> Check<'a> {
    if operation == Operation::Grow {
        check_unless_under_way(facts, None)
    } else {
        check_at_latest(facts, None)
    }
}

/// A revision may be stuck on the master that is to be replaced, and that may be the reason for replacing it.
pub fn check_others_at_latest<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    check_unless_under_way(facts, Some(master))
}

/// A change does not wait for its own revisions before its next successor, whose Node would only start them over.
fn check_unless_under_way<'a>(facts: &'a Facts, except: Option<Who<'a>>) -> Check<'a> {
    facts.installers.etcd_revisions()?;
    let may_go_on = is_a_change_under_way(facts) && !facts.installers.etcd_is_stuck();
    if may_go_on { Ok(()) } else { check_at_latest(facts, except) }
}

pub(super) fn is_a_change_under_way(facts: &Facts) -> bool {
    facts.ledger.records().any(|it| it.step != ReplacementStep::Starting)
}

pub fn check_at_latest<'a>(facts: &'a Facts, except: Option<Who<'a>>) -> Check<'a> {
    check_etcd_at_latest(facts, except)?;
    facts.installers.kube.iter().try_for_each(|it| it.revisions.map(drop))?;
    // It passes over an operator that is stuck, since a larger master may be just what that lacks.
    let mut behind =
        facts.installers.kube.iter().filter(|it| it.stuck_since.is_none() && !it.is_at_latest(except));
    forbid(behind.next().map(|first| Blocker::KubeIsBehind { first, others: behind.collect(), except }))
}

pub(super) fn check_etcd_at_latest<'a>(facts: &'a Facts, except: Option<Who<'a>>) -> Check<'a> {
    facts.installers.etcd_revisions()?;
    forbid(
        facts
            .installers
            .etcd
            .as_ref()
            .filter(|it| !it.is_at_latest(except))
            .map(|etcd| Blocker::EtcdIsBehind { etcd, except }),
    )
}

/// Fails until it has been calm for `settleTime`. `calm_since` is the record of that, which this keeps.
pub fn check_settled<'a>(
    facts: &'a Facts,
    except: Option<Who<'a>>,
    calm_since: &mut Option<Time>,
) -> Check<'a> {
    let (now, stored) = (facts.clock.now(), calm_since.take().map(|it| facts.clock.past(it)));
    check_at_latest(facts, except)?;
    quorum::check_voters_besides(facts, except)?;
    let settle_time = settle_time(facts);
    if settle_time == Duration::default() {
        return Ok(());
    }
    // The guards remember a restart that came and went while quorate was not looking.
    let others = facts
        .roster
        .masters
        .iter()
        .filter(|master| master.is_voter() && !except.is_some_and(|it| it.is(master)));
    let returned = others.filter_map(|master| master.guard_changed_at).filter(|time| *time <= now);
    let since = *calm_since.insert(returned.fold(stored.unwrap_or(now.trunc_subsecs(3)), Time::max));
    let until = clock::after(since, settle_time.as_delta());
    require(facts.clock.has_reached(until), Blocker::Settling { since, until })
}

/// Fails until a master that is unhealthy has been so for long enough to go without calm.
pub(super) fn check_is_no_blip<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    let Some(since) = master.down_since().or(master.ailing_since()) else { return Ok(()) };
    let until = clock::after(since, LONGEST_BLIP.as_delta().min(facts.unhealthy_after().as_delta()));
    require(facts.clock.has_reached(until), Blocker::MayBeABlip { master, since, until })
}

fn settle_time(facts: &Facts) -> Duration {
    let [api_server, ..] = &facts.snapshot.kube_operators;
    let default = if *api_server == Ok(None) { Duration::default() } else { DEFAULT_SETTLE_TIME };
    facts.spec().rollout.settle_time.unwrap_or(default)
}
