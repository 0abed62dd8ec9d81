//! The words for each thing that an action waits for.

use quorate_api::Party::{Cloud, EtcdOperator, MachineAPI, OpenShift};

use super::{
    ailments::explain_ailment,
    blockers::{adopting, explain},
    capacity::await_host_or_address,
    deletions::explain_deletion,
    remedy::{CHECK_MACHINE_API, Remedy},
    repair::{offer_deletion, replace_failed},
    steps::pool_name,
    wait::{Problem, Queue, Subject, Wait},
};
use crate::plan::terms::excerpt;
use crate::{
    model::Contest,
    plan::{
        decide::{Awaited, StaysUntil},
        evidence::Master,
        facts::Facts,
        terms::{Reason::*, clock::show},
    },
};

/// A deleting master can wait for two things at once.
pub fn explain_in_full(facts: &Facts, awaited: &Awaited) -> impl Iterator<Item = Wait> + use<> {
    let (first, second) = match awaited {
        Awaited::Deleting(master, state) => explain_deletion(facts, master, state),
        other => (explain_awaited(facts, other), None),
    };
    [first].into_iter().chain(second)
}

pub fn explain_awaited(facts: &Facts, awaited: &Awaited) -> Wait {
    let (slot_of, namespace) = (|slot| Subject::slot(facts, slot), facts.namespace());
    let behind = |problem: Problem, leaving: &Master| {
        problem
            .waits_its_turn(MachineAPI, Remedy::read_events(facts, leaving))
            .in_queue(Queue::Behind(leaving.into()))
    };
    match *awaited {
        Awaited::Blocked(ref blocker) => explain(facts, blocker),
        Awaited::Contested(Contest { kind, name, manager }) => {
            let writer = manager.as_ref().map_or("Another writer".into(), |it| format!("Field manager {it}"));
            Contested
                .about(
                    Subject::new(kind, name),
                    format!("{writer} keeps undoing quorate's writes to {kind} {name}."),
                )
                .needs_a_person("Have it leave that object alone, and make the change in the ControlPlane.")
        }

        Awaited::Deleting(master, ref state) => explain_deletion(facts, master, state).0,
        Awaited::Unhealthy(master) => explain_ailment(facts, master),
        Awaited::WronglyFailed(master) => {
            let message = format!(
                "The provider calls Machine {master} Failed, and its member is healthy, so it stays."
            );
            MachineFailed.about(master, message).needs_a_person(replace_failed(master))
        }
        Awaited::LostAwaitsItsTurn { master, ahead } => MasterLeaving
            .about(master, format!("{master} is lost, and is replaced once slot {ahead} has a voter again."))
            .waits_its_turn(EtcdOperator, Remedy::quorate("See what that slot waits for:", &["status"])),
        Awaited::FirstTryAtWork { master, kind, since, until } => FirstTry
            .about(master, format!("{kind} {master} is at work, and has until {}.", show(until)))
            .ends_at(until)
            .since(since),
        Awaited::FirstTryFinishing { ref machine, ref kind, until } => {
            let message = format!("{kind} {machine} is withdrawn, and its remediator is finishing.");
            FirstTry.about(Subject::new("Machine", machine), message).ends_at(until)
        }
        Awaited::EarlierRequestRemains { master, kind } => {
            let remedy =
                Remedy::describe("Find out why it stays.", namespace, Subject::new(kind, master).as_str());
            let message = format!("An earlier {kind} {master} is still there, so no new one can be made.");
            FirstTry.about(master, message).waits_for(OpenShift, remedy)
        }
        Awaited::InBalancer { machine, balancer, pool, why, deadline } => {
            let why = match why {
                StaysUntil::AnotherIsHealthy => "as its last healthy target",
                StaysUntil::ItsSuccessorIsIn => "until its successor is in",
                StaysUntil::ItsConnectionsEnd => "until its connections have ended",
            };
            let message = format!("{machine} stays in {} {why}.", pool_name(balancer, &pool.id));
            let problem = LoadBalancerDraining.about(Subject::new("LoadBalancer", balancer), message);
            match deadline {
                Some(deadline) => problem.ends_at(deadline),
                None => problem.waits_its_turn(
                    Cloud,
                    "Find out why no other master is healthy there, or remove the target by hand.",
                ),
            }
        }

        Awaited::HealthCheckGoing { since } => Working
            .about(Subject::health_check(), "MachineHealthCheck control-plane is being deleted.")
            .waits_for(OpenShift, "Check its finalizers.")
            .since(since),
        Awaited::SetToBeMadeAgain(set) => {
            let message = format!(
                "MachineSet {} is being deleted, and is made again once it is gone.",
                set.metadata.name
            );
            let remedy = "Check the set's finalizers, and kube-controller-manager's garbage collector.";
            Adopting.about(set, message).waits_its_turn(OpenShift, remedy)
        }
        Awaited::LabelUnseen { master, slot, until } => {
            let message = format!(
                "The MachineSet of slot {slot} is made once its controller has seen Machine {master}."
            );
            match until {
                Some(until) => Adopting.about(master, message).ends_at(until),
                None => adopting(master.into(), message),
            }
        }
        Awaited::NoMachineToCopy(slot) => adopting(
            Subject::control_plane(),
            format!("Slot {slot} has no Machine to make its MachineSet from."),
        ),
        Awaited::GateStays(master) => Removing
            .says(format!("Machine {master} is being deleted, and the gate stays until it has passed."))
            .waits_its_turn(MachineAPI, Remedy::read_events(facts, master)),
        Awaited::SpareToDelete(set) => Removing
            .about(set, format!("MachineSet {} has a spare Machine to delete.", set.metadata.name))
            .waits_for(MachineAPI, CHECK_MACHINE_API),
        Awaited::SetUncollected { set, is_retired } => {
            let message =
                format!("The garbage collector has not let go of MachineSet {} yet.", set.metadata.name);
            let problem = if is_retired { Scaling } else { OptingOut }.about(set, message);
            let wait =
                problem.waits_for(OpenShift, "Check the set's finalizers, and kube-controller-manager.");
            wait.since(set.metadata.deletion_timestamp)
        }

        Awaited::NoMachineYet { slot, since, since_by_objects } => {
            // A set makes a Machine as soon as its last one is deleted, unless it is closed then. Only the stored waits
            // remember that, so the objects' time counts only where there are none.
            let since = since.or(since_by_objects.filter(|_| facts.ledger.last_report.waits.is_empty()));
            let made_at = facts.roster.sets.get(&slot).map(|set| set.metadata.creation_timestamp);
            let remedy =
                Remedy::describe("Put right what its Events name.", namespace, slot_of(slot).as_str());
            Provisioning
                .about(slot_of(slot), format!("The MachineSet of slot {slot} has not made a Machine yet."))
                .waits_for(MachineAPI, remedy)
                .since(since.and(since.max(made_at)))
        }
        Awaited::HostOrAddress(new, need) => {
            await_host_or_address(facts, new, need).unwrap_or_else(|unknown| explain(facts, &unknown))
        }
        Awaited::Joining { new, since, deadline } => {
            let (reason, party) =
                if new.node.is_some() { (Joining, EtcdOperator) } else { (Provisioning, Cloud) };
            let ailment = new.health().ailment().unwrap_or("is starting");
            let error =
                new.machine.failed_lookup().map(|it| format!(" The provider says: {}", excerpt(&it.message)));
            let problem =
                reason.about(new, format!("The new Machine {new} {ailment}.{}", error.unwrap_or_default()));
            let Some(deadline) = deadline else {
                return problem.waits_its_turn(party, Remedy::etcd_operator());
            };
            problem
                .waits_for(party, "Nothing is needed: at the deadline it counts as failed.")
                .since(since)
                .until(deadline)
        }
        Awaited::FailedVoterKept { new, ref error, ref hold } => MasterUnhealthy
            .about(new, format!("{error} {}", explain(facts, hold).message))
            .needs_a_person(offer_deletion(facts, "Mend it, or delete it.", &[new])),
        Awaited::BackingOff { new, attempt, until, ref error } => BackingOff
            .about(new, format!("Attempt {attempt} failed, and the next is at {}: {error}", show(until)))
            .ends_at(until),
        Awaited::MakingWay(new) => Provisioning
            .about(new, format!("The new Machine {new} makes way for another."))
            .waits_for_quorate(facts),
        Awaited::AttemptsExhausted { slot, ref error } => {
            let max = facts.spec().rollout.max_attempts();
            let message = format!(
                "{max} attempt(s) to make a master for slot {slot} have failed, and quorate keeps trying \
                 slowly."
            );
            AttemptsExhausted.about(slot_of(slot), message).needs_a_person(format!("Fix the cause: {error}"))
        }
        Awaited::RollingBack { slot, ref message } => {
            Undoing.about(slot_of(slot), message).waits_for_quorate(facts)
        }

        Awaited::Starting(old) => {
            Replacing.about(old, format!("The replacement of {old} is starting.")).waits_for_quorate(facts)
        }
        Awaited::AboutToBeDeleted(old) => {
            Removing.about(old, format!("{old} is about to be deleted.")).waits_for_quorate(facts)
        }
        Awaited::PredecessorGoing { new, leaving } => {
            behind(Removing.about(new, format!("{leaving} is on its way out.")), leaving)
        }
        Awaited::BeingUndone(old) => {
            Undoing.about(old, format!("The replacement of {old} is being undone.")).waits_for_quorate(facts)
        }
        Awaited::SuccessorGoing { old, leaving } => {
            let problem = Undoing.about(old, format!("{old} stays, and {leaving} is on its way out."));
            // Its set deletes it at once, whatever the revision that it has stalled does.
            match leaving.is_deleting() {
                true => behind(problem, leaving),
                false => problem.waits_for(MachineAPI, Remedy::read_events(facts, leaving)),
            }
        }

        Awaited::SlotChanging { slot, is_retired } => {
            let verb = if is_retired { "retired" } else { "added" };
            Scaling.about(slot_of(slot), format!("Slot {slot} is being {verb}.")).waits_for_quorate(facts)
        }
        Awaited::SlotKept { slot, new } => Scaling
            .about(slot_of(slot), format!("Slot {slot} is kept, and {new} goes on joining."))
            .waits_for_quorate(facts),
        Awaited::RetiredMasterGoing { slot, leaving } => {
            let message = format!("Slot {slot} is being retired, and {leaving} is on its way out.");
            behind(Scaling.about(slot_of(slot), message), leaving)
        }
    }
}
