//! The control plane is calm when every static pod is at its latest revision and every voter is healthy.

use chrono::SubsecRound;
use quorate_api::{Duration, Party, Time};

use crate::plan::{
    evidence::{Master, Rollout},
    facts::Facts,
    terms::{Queue, Reason, Remedy, Subject, Wait, clock},
};

/// OpenShift starts one more revision seconds after the first calm.
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(120);

/// A probe that fails once must not end a successor's trial. Waiting long is a risk too, with one voter down.
const LONGEST_BLIP: Duration = Duration::from_secs(60);

/// `except` is the master that is being replaced, whose trouble may be the reason for that.
pub fn check_revisions(facts: &Facts, except: Option<&Master>) -> Result<(), Wait> {
    check_etcd_at_latest(facts, except)?;
    check_kube_at_latest(facts, except)
}

pub fn check_etcd_at_latest(facts: &Facts, except: Option<&Master>) -> Result<(), Wait> {
    facts.rollouts.etcd_revisions()?;
    let Some((etcd, remaining)) =
        facts.rollouts.etcd.as_ref().and_then(|it| Some((it, it.remaining(except)?)))
    else {
        return Ok(());
    };
    let advice = format!("Look at the installer and etcd pods{}, in namespace openshift-etcd.", place(etcd));
    let reason =
        if etcd.stuck_since.is_some() { Reason::EtcdRevisionStuck } else { Reason::EtcdRevisionRollingOut };
    let wait =
        reason.about(subject(etcd), remaining).waits_for(Party::EtcdOperator, Remedy::list_etcd_pods(advice));
    Err(wait.since(etcd.last_progress()))
}

/// It passes over an operator that is stuck, since a larger master may be just what that lacks.
pub fn check_kube_at_latest(facts: &Facts, except: Option<&Master>) -> Result<(), Wait> {
    let moving = facts.rollouts.kube.iter().filter(|it| it.stuck_since.is_none());
    let waits =
        moving.filter_map(|it| Some(rolling_out(it, it.remaining(except)?).since(it.last_progress())));
    Wait::all(&waits.collect::<Vec<_>>()).map_or(Ok(()), Err)
}

/// Fails while a stuck installer keeps from the successor a pod that the old master has. Otherwise a resize could
/// delete every API server that works.
pub fn check_pods_are_handed_over(facts: &Facts, old: &Master, new: &Master) -> Result<(), Wait> {
    for rollout in facts.rollouts.stuck_kube() {
        let has_a_pod = |master: &Master| {
            rollout.revisions.ok().zip(master.node_name()).is_some_and(|(it, node)| it.has_reached(node))
        };
        if !has_a_pod(old) || has_a_pod(new) || rollout.target() == old.node_name() {
            continue;
        }
        // What it was stuck on may have been an earlier attempt's Node.
        let (kind, since) = (rollout.kind(), new.node_changed_at);
        if !since.is_some_and(|since| facts.is_stuck_since(since)) {
            return Err(
                rolling_out(rollout, format!("{} has no pod of {kind} yet.", new.name())).since(since)
            );
        }
        let message = format!(
            "{} stays, because {} has no pod of {kind}, whose revision is stuck{}.",
            old.name(),
            new.name(),
            place(rollout)
        );
        return Err(Reason::RevisionStuck
            .about(subject(rollout), message)
            .needs_a_person("Mend the pod there, or delete that Node's Machine.")
            .since(rollout.stuck_since));
    }
    Ok(())
}

/// Fails until it has been calm for `settleTime`. `calm_since` is the record of that, which this keeps.
pub fn check_settled(
    facts: &Facts,
    except: Option<&Master>,
    calm_since: &mut Option<Time>,
) -> Result<(), Wait> {
    let (roster, now, stored) = (&facts.roster, facts.clock.now(), calm_since.take());
    check_revisions(facts, except)?;
    roster.check_voters_besides(except)?;
    let settle_time = settle_time(facts);
    if settle_time == Duration::default() {
        return Ok(());
    }
    // The guards remember a restart that came and went while quorate was not looking.
    let others =
        roster.masters.iter().filter(|master| master.is_voter() && !except.is_some_and(|it| it.is(master)));
    let returned = others.filter_map(|master| master.guard_changed_at).filter(|time| *time <= now);
    let since = *calm_since.insert(returned.fold(stored.unwrap_or(now.trunc_subsecs(3)), Time::max));
    let until = clock::after(since, settle_time.as_delta());
    if facts.clock.has_reached(until) {
        return Ok(());
    }
    let message = format!(
        "The control plane is calm, and must stay so until {} (spec.rollout.settleTime).",
        clock::show(until)
    );
    Err(Reason::Settling
        .about(Subject::control_plane(), message)
        .ends_at(until)
        .since(since)
        .in_queue(Queue::Apart))
}

/// Fails until an old master that is unhealthy has been so for long enough to go without calm.
pub fn check_is_no_blip(facts: &Facts, old: &Master) -> Result<(), Wait> {
    let Some(since) = old.down_since().or(old.ailing_since()) else { return Ok(()) };
    let patience = LONGEST_BLIP.as_delta().min(facts.unhealthy_after().as_delta());
    let until = clock::after(since, patience);
    if facts.clock.has_reached(until) {
        return Ok(());
    }
    let message =
        format!("{} is unhealthy, and is deleted at {} unless it recovers.", old.name(), clock::show(until));
    Err(Reason::VoterUnhealthy.about(old, message).ends_at(until).since(since))
}

fn settle_time(facts: &Facts) -> Duration {
    let [api_server, ..] = &facts.snapshot.kube_operators;
    let default = if *api_server == Ok(None) { Duration::default() } else { DEFAULT_SETTLE_TIME };
    facts.spec().rollout.settle_time.unwrap_or(default)
}

fn rolling_out(rollout: &Rollout, message: String) -> Wait {
    let remedy = format!("Check the conditions of {} cluster.", rollout.kind());
    Reason::RevisionRollingOut.about(subject(rollout), message).waits_for(Party::OpenShift, remedy)
}

fn subject(rollout: &Rollout) -> Subject {
    Subject::new(rollout.kind(), "cluster")
}

fn place(rollout: &Rollout) -> String {
    rollout.target().map(|node| format!(" on Node {node}")).unwrap_or_default()
}
