//! The control plane is calm when every static pod is at its latest revision and every voter is healthy.

use chrono::SubsecRound;
use quorate_api::{Duration, Time};

use super::{Facts, Wait, clock, roster::Master, wait::wait};

/// OpenShift starts one more revision seconds after the first calm.
const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(120);

/// A probe that fails once must not end a successor's trial. Waiting long is a risk too, with one voter down.
const LONGEST_BLIP: Duration = Duration::from_secs(60);

/// `except` is the master that is being replaced, whose trouble may be the reason for that.
pub fn check_revisions(facts: &Facts, except: Option<&Master>) -> Result<(), Wait> {
    facts.rollouts.check_etcd_at_latest(except, &facts.clock)?;
    facts.rollouts.check_kube_at_latest(except, &facts.clock)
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
    if !facts.clock.has_reached(until) {
        wait!(
            Settling,
            "The control plane is calm, and must stay so until {} (spec.rollout.settleTime).",
            clock::show(until)
        );
    }
    Ok(())
}

/// Fails until an old master that is unhealthy has been so for long enough to go without calm.
pub fn check_is_no_blip(facts: &Facts, old: &Master) -> Result<(), Wait> {
    let Some(since) = old.down_since().or(old.ailing_since()) else { return Ok(()) };
    let patience = LONGEST_BLIP.as_delta().min(facts.spec().repair.unhealthy_after().as_delta());
    let until = clock::after(since, patience);
    if !facts.clock.has_reached(until) {
        wait!(
            VoterUnhealthy,
            "{} is unhealthy, and is deleted at {} unless it recovers.",
            old.name(),
            clock::show(until)
        );
    }
    Ok(())
}

fn settle_time(facts: &Facts) -> Duration {
    let [api_server, ..] = &facts.snapshot.kube_operators;
    let default = if *api_server == Ok(None) { Duration::default() } else { DEFAULT_SETTLE_TIME };
    facts.spec().rollout.settle_time.unwrap_or(default)
}
