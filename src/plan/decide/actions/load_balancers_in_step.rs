//! Every balancer holds the live masters and none that is gone.

use quorate_api::{Party, TargetState};

use crate::{
    model::{BalancerId, Drains, Pool, Purpose, Target, TargetChange, TargetKey},
    plan::{
        decide::action::{Action, Decisions, Outcome},
        evidence::{
            Master, Roster,
            balancers::{
                KnownPool,
                targets::{Leaver, is_going, key_for, leaver_at, serves, state_in, still_serves},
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
    for known in &balancers.pools {
        put_in(&mut outcome, known, &facts.roster);
        take_out(&mut outcome, known, facts);
    }
    let healthy = facts.roster.masters.iter().filter(|master| master.is_healthy_voter());
    outcome.waits.extend(healthy.filter_map(|master| balancers.check_in_service(master).err()));
    Ok(outcome)
}

fn put_in(outcome: &mut Outcome, known: &KnownPool, roster: &Roster) {
    let KnownPool { balancer, pool, .. } = known;
    let is_cloud = matches!(balancer, BalancerId::Cloud { .. });
    for master in roster.masters.iter().filter(|master| !is_going(master) && known.is_for(master)) {
        let is_missing = match state_in(master, pool) {
            // A cloud refuses an instance that does not run.
            _ if is_cloud && master.down_since().is_some() => false,
            TargetState::Absent => true,
            // Otherwise the balancer's admin is at work on it.
            TargetState::Draining => pool.drains == Drains::ByItself,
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

fn take_out(outcome: &mut Outcome, known: &KnownPool, facts: &Facts) {
    let (KnownPool { balancer, pool, .. }, roster) = (known, &facts.roster);
    let place = place(balancer, pool);
    let leavers: Vec<_> = (pool.targets.iter())
        .filter_map(|target| Some((target, leaver_at(target, balancer, roster)?)))
        .collect();
    let another_serves = (pool.targets.iter())
        .any(|target| serves(target.state) && leavers.iter().all(|(leaving, _)| *leaving != target));
    for (target, leaver) in leavers {
        let (name, deadline) = match leaver {
            Leaver::Former(former) => (former.name.as_str(), None),
            Leaver::Master(master) if still_serves(master) || pool.drains == Drains::Needlessly => continue,
            Leaver::Master(master) => (master.name(), facts.balancers.may_drain_until(master)),
        };
        let mut hold = |why: &str, deadline| {
            let problem = Reason::LoadBalancerDraining
                .about(Subject::new("LoadBalancer", balancer), format!("{name} stays in {place} {why}."));
            outcome.waits.push(match deadline {
                Some(deadline) => problem.ends_at(deadline),
                None => problem.waits_its_turn(
                    Party::Cloud,
                    "Find out why no other master is healthy there, or remove the target by hand.",
                ),
            });
        };
        let (may_drain, may_serve) =
            (deadline.is_some(), serves(target.state) || target.state == TargetState::Unknown);
        let (reason, verb, change) = match (target.state, leaver) {
            _ if may_serve && !another_serves && !is_no_loss(target, leaver, pool) => {
                hold("as its last healthy target", None);
                continue;
            }
            (_, Leaver::Master(master))
                if may_serve
                    && may_drain
                    && !known.successor_serves(master, roster)
                    && !keeps_its_successor_out(facts, master) =>
            {
                hold("until its successor is in", deadline);
                continue;
            }
            (TargetState::Draining, _) if may_drain || pool.drains == Drains::ByItself => {
                hold("until its connections have ended", deadline);
                continue;
            }
            (state, _) if may_drain && (may_serve || state == TargetState::Unhealthy) => (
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

/// Of five, A's member is removed before D has a Node. etcd's installer stalls on A's Node, so D gets no etcd, and so no
/// place in the balancer, until A has left the balancer and gone.
fn keeps_its_successor_out(facts: &Facts, master: &Master) -> bool {
    let revisions = facts.rollouts.etcd_revisions().ok().flatten();
    let is_behind =
        revisions.zip(master.node_name()).is_some_and(|(revisions, node)| revisions.is_behind(node));
    let has_a_voter = master.slot.is_some_and(|slot| facts.roster.in_slot(slot).any(Master::is_voter));
    is_behind && !has_a_voter
}

/// A balancer that reports no health would otherwise keep a terminated instance as its last target, and a dead
/// master in a pool that the API does not depend on.
fn is_no_loss(target: &Target, leaver: Leaver, pool: &Pool) -> bool {
    match leaver {
        Leaver::Former(_) => {
            matches!((&target.key, target.state), (TargetKey::Instance(_), TargetState::Registered))
        }
        Leaver::Master(master) => {
            master.down_since().is_some() && pool.purpose.is_some_and(|it| it != Purpose::Api)
        }
    }
}

fn place(balancer: &BalancerId, pool: &Pool) -> String {
    // A target group's ARN ends in its name and a random suffix.
    match pool.id.rsplit(':').next().unwrap_or_default() {
        "" => format!("load balancer {balancer}"),
        name => format!("{name} of load balancer {balancer}"),
    }
}
