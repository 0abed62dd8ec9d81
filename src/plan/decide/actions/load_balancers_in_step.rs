//! Every balancer holds the live masters and none that is gone.

use quorate_api::{Party, TargetState};

use crate::{
    model::{BalancerId, Pool, Target, TargetChange, TargetKey},
    plan::{
        decide::action::{Action, Decisions, Outcome},
        evidence::{
            Roster,
            balancers::{
                belongs_in,
                targets::{Leaver, is_going, key_for, leaver_at, serves, state_in, successor_serves},
            },
        },
        facts::Facts,
        terms::{BalancerStep, Reason, StepReason, Subject, Wait},
    },
    platform,
};

pub const ACTION: Action = Action { name: "LoadBalancersInStep", prerequisites: &[], reads: &[], run };

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    let balancers = &facts.balancers;
    let mut outcome = Outcome::waiting(balancers.unreachable.iter().chain(&balancers.earlier_waits).cloned());
    for (balancer, pool) in &balancers.pools {
        put_in(&mut outcome, balancer, pool, &facts.roster);
        take_out(&mut outcome, balancer, pool, facts);
    }
    let healthy = facts.roster.masters.iter().filter(|master| master.is_healthy_voter());
    outcome.waits.extend(healthy.filter_map(|master| balancers.check_in_service(master).err()));
    Ok(outcome)
}

fn put_in(outcome: &mut Outcome, balancer: &BalancerId, pool: &Pool, roster: &Roster) {
    let is_cloud = matches!(balancer, BalancerId::Cloud { .. });
    for master in roster.masters.iter().filter(|master| !is_going(master) && belongs_in(master, balancer)) {
        let is_missing = match state_in(master, pool) {
            // A cloud refuses an instance that does not run.
            _ if is_cloud && master.down_since().is_some() => false,
            TargetState::Absent => true,
            // In a cloud it has been taken out. In HAProxy its admin is at work on it.
            TargetState::Draining => is_cloud,
            _ => false,
        };
        if let Some(key) = key_for(master, pool, roster).filter(|_| is_missing) {
            let zone = platform::zone(master.machine.provider_spec()).unwrap_or_default().into();
            outcome.balancer_steps.push(BalancerStep {
                reason: StepReason::TargetAdded,
                message: format!("Put {} ({key}) in {}.", master.name(), place(balancer, pool)),
                balancer: balancer.clone(),
                pool: pool.id.clone(),
                change: TargetChange::Add { machine: master.name().into(), zone, key },
            });
        }
    }
}

fn take_out(outcome: &mut Outcome, balancer: &BalancerId, pool: &Pool, facts: &Facts) {
    let roster = &facts.roster;
    let (is_cloud, place) = (matches!(balancer, BalancerId::Cloud { .. }), place(balancer, pool));
    let leavers: Vec<_> = (pool.targets.iter())
        .filter_map(|target| Some((target, leaver_at(target, balancer, roster)?)))
        .collect();
    let another_serves = (pool.targets.iter())
        .any(|target| serves(target.state) && leavers.iter().all(|(leaving, _)| *leaving != target));
    for (target, leaver) in leavers {
        let (name, may_drain) = match leaver {
            Leaver::Former(former) => (former.name.as_str(), false),
            Leaver::Master(master) => {
                (master.name(), master.down_since().is_none() && facts.balancers.may_drain(master))
            }
        };
        let mut hold = |why: &str| {
            let problem = Reason::LoadBalancerDraining
                .about(Subject::new("LoadBalancer", balancer), format!("{name} stays in {place} {why}."));
            outcome.waits.push(problem.waits_its_turn(
                Party::Cloud,
                "Find out why no other master is healthy there, or remove the target by hand.",
            ));
        };
        let (reason, verb, change) = match (target.state, leaver) {
            (state, _) if serves(state) && !another_serves && !is_surely_dead(target, leaver) => {
                hold("as its last healthy target");
                continue;
            }
            (state, Leaver::Master(master))
                if serves(state) && may_drain && !successor_serves(master, balancer, pool, roster) =>
            {
                hold("until its successor is in");
                continue;
            }
            // Nothing cuts a cloud's drain short.
            (TargetState::Draining, _) if may_drain || is_cloud => {
                hold("until its connections have ended");
                continue;
            }
            (state, _) if may_drain && (serves(state) || state == TargetState::Unhealthy) => (
                StepReason::TargetDraining,
                "Stopped new connections to",
                TargetChange::Drain(target.clone()),
            ),
            _ => (StepReason::TargetRemoved, "Removed", TargetChange::Remove(target.clone())),
        };
        let message = format!("{verb} {name} ({}) in {place}.", target.key);
        outcome.balancer_steps.push(BalancerStep {
            reason,
            message,
            balancer: balancer.clone(),
            pool: pool.id.clone(),
            change,
        });
    }
}

/// A balancer that reports no health would otherwise keep a terminated instance as its last target.
fn is_surely_dead(target: &Target, leaver: Leaver) -> bool {
    matches!(
        (&target.key, target.state, leaver),
        (TargetKey::Instance(_), TargetState::Registered, Leaver::Former(_))
    )
}

fn place(balancer: &BalancerId, pool: &Pool) -> String {
    // A target group's ARN ends in its name and a random suffix.
    match pool.id.rsplit(':').next().unwrap_or_default() {
        "" => format!("load balancer {balancer}"),
        name => format!("{name} of load balancer {balancer}"),
    }
}
