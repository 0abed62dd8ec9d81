//! Every balancer holds the live masters and none that is gone.

use quorate_api::TargetState;

use crate::plan::safety::prospects;
use crate::{
    model::{BalancerId, Drains, Pool, Purpose, Target, TargetChange, TargetKey},
    plan::{
        decide::{
            Awaited, StaysUntil,
            action::{Action, Decided, Decisions, Outcome},
        },
        evidence::{
            Master, Roster,
            balancers::{
                KnownPool,
                targets::{TargetOwner, departing_owner_of, is_going, key_for, state_in, still_serves},
            },
        },
        facts::Facts,
        terms::{BalancerStep, Deed},
    },
    platform,
};

pub const ACTION: Action = Action { name: "LoadBalancersInStep", prerequisites: &[], reads: &[], run };

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    let balancers = &facts.balancers;
    let mut outcome = Outcome::waiting(balancers.unreachable.iter().chain(&balancers.echoed).copied());
    for known in &balancers.pools {
        put_in(&mut outcome, known, &facts.roster);
        take_out(&mut outcome, known, facts);
    }
    let outside =
        facts.roster.masters.iter().filter_map(|master| prospects::check_was_balanced(facts, master).err());
    outcome.waits.extend(outside.map(Awaited::from));
    let healthy = facts.roster.masters.iter().filter(|master| master.is_healthy_voter());
    outcome
        .waits
        .extend(healthy.filter_map(|master| balancers.check_in_service(master).err()).map(Awaited::from));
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
            let deed = Deed::TargetAdded { machine: master.name().into(), key: key.clone() };
            outcome.balancer_steps.push(step(
                known,
                deed,
                TargetChange::Add { machine: master.name().into(), zone, key },
            ));
        }
    }
}

fn take_out<'a>(outcome: &mut Outcome<'a>, known: &'a KnownPool, facts: &'a Facts) {
    let (KnownPool { balancer, pool, .. }, roster) = (known, &facts.roster);

    let leavers: Vec<_> = (pool.targets.iter())
        .filter_map(|target| Some((target, departing_owner_of(target, balancer, roster)?)))
        .collect();
    let another_serves = (pool.targets.iter())
        .any(|target| target.state.serves() && leavers.iter().all(|(leaving, _)| *leaving != target));
    for (target, leaver) in leavers {
        let (name, deadline) = match leaver {
            TargetOwner::Former(former) => (former.name.as_str(), None),
            TargetOwner::Master(master) if still_serves(master) || pool.drains == Drains::Needlessly => {
                continue;
            }
            TargetOwner::Master(master) => (master.name(), facts.balancers.may_drain_until(master)),
        };
        let mut hold = |why, deadline| {
            outcome.waits.push(Awaited::InBalancer { machine: name, balancer, pool, why, deadline })
        };
        let (machine, key) = (name.to_owned(), target.key.clone());
        let (may_drain, may_serve) =
            (deadline.is_some(), target.state.serves() || target.state == TargetState::Unknown);
        let (deed, change) = match (target.state, leaver) {
            _ if may_serve && !another_serves && !is_no_loss(target, leaver, pool) => {
                hold(StaysUntil::AnotherIsHealthy, None);
                continue;
            }
            (_, TargetOwner::Master(master))
                if may_serve
                    && may_drain
                    && !known.successor_serves(master, roster)
                    && !keeps_its_successor_out(facts, master) =>
            {
                hold(StaysUntil::ItsSuccessorIsIn, deadline);
                continue;
            }
            (TargetState::Draining, _) if may_drain || pool.drains == Drains::ByItself => {
                hold(StaysUntil::ItsConnectionsEnd, deadline);
                continue;
            }
            (state, _) if may_drain && (may_serve || state == TargetState::Unhealthy) => {
                (Deed::TargetDraining { machine, key }, TargetChange::Drain(target.clone()))
            }
            _ => (Deed::TargetRemoved { machine, key }, TargetChange::Remove(target.clone())),
        };
        outcome.balancer_steps.push(step(known, deed, change));
    }
}

/// Of five, A's member is removed before D has a Node. etcd's installer stalls on A's Node, so D gets no etcd, and so no
/// place in the balancer, until A has left the balancer and gone.
fn keeps_its_successor_out(facts: &Facts, master: &Master) -> bool {
    let revisions = facts.installers.etcd_revisions().ok().flatten();
    let is_behind =
        revisions.zip(master.node_name()).is_some_and(|(revisions, node)| revisions.is_behind(node));
    let has_a_voter = master.slot.is_some_and(|slot| facts.roster.in_slot(slot).any(Master::is_voter));
    is_behind && !has_a_voter
}

/// A balancer that reports no health would otherwise keep a terminated instance as its last target, and a dead
/// master in a pool that the API does not depend on.
fn is_no_loss(target: &Target, leaver: TargetOwner, pool: &Pool) -> bool {
    match leaver {
        TargetOwner::Former(_) => {
            matches!((&target.key, target.state), (TargetKey::Instance(_), TargetState::Registered))
        }
        TargetOwner::Master(master) => {
            master.down_since().is_some() && pool.purpose.is_some_and(|it| it != Purpose::Api)
        }
    }
}

fn step(known: &KnownPool, deed: Deed, change: TargetChange) -> BalancerStep {
    BalancerStep {
        reason: (&deed).into(),
        deed,
        balancer: known.balancer.clone(),
        pool: known.pool.id.clone(),
        change,
    }
}
