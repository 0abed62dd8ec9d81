//! The words for what holds repair.

use quorate_api::{Party, Time};

use super::{
    evidence::explain_gap, members::learner_stuck, remedy::Remedy, voters::with_cost_of_deletion, wait::Wait,
};
use crate::{
    model::MAINTENANCE_LABEL,
    plan::{
        evidence::{Maintenance, Master},
        facts::Facts,
        safety::{Blocker, Who, death, repair},
        terms::{Reason, clock, list},
    },
};

/// The advice, with the command that deletes the first of these Machines whose master is plainly lost.
pub fn offer_deletion(facts: &Facts, advice: &str, masters: &[Who]) -> Remedy {
    match repair::deletion_to_offer(facts, masters) {
        Ok(Some(master)) => Remedy::delete_machine(
            with_cost_of_deletion(facts, master, advice),
            facts.namespace(),
            master.name(),
        ),
        Ok(None) => advice.into(),
        Err(Blocker::LearnerCouldCatchUp { new, .. }) => learner_stuck(new).remedy,
        Err(Blocker::Unknown(gap)) => explain_gap(facts, gap).remedy,
        Err(_) => Remedy::list_etcd_pods("Read the log of its etcd pod."),
    }
}

pub fn replace_failed(master: &Master) -> Remedy {
    let advice = "Put right the cause, such as the cloud's credentials. A Machine stays Failed, so then \
                  replace each, one at a time.";
    Remedy::quorate(advice, &["replace", master.name()])
}

pub fn repair_waits(master: &Master, cause: Wait) -> Wait {
    cause.affecting(master, &format!("{master} is down, and repair waits."))
}

pub fn under_maintenance(master: &Master) -> Wait {
    let (why, remedy) = match master.maintenance {
        Some(Maintenance::HostOffline) => {
            ("its BareMetalHost is set offline", "Set the host online when its work is done.")
        }
        _ => (
            &*format!("its Node has the label {MAINTENANCE_LABEL}"),
            "End the maintenance when its work is done.",
        ),
    };
    let problem = |sequel| {
        Reason::UnderMaintenance.about(master, format!("Repair leaves {master} alone while {why}.{sequel}"))
    };
    match master.has_failed() {
        true => problem(" The provider cannot find its instance.").needs_a_person(remedy),
        false => problem("").accepted(remedy),
    }
}

pub fn etcd_still_works(facts: &Facts, master: &Master, since: Time, until: Option<Time>) -> Wait {
    let state = if master.node.is_some() { "is not Ready" } else { "is gone" };
    let message = format!("The Node of {master} {state}, and its etcd is reported healthy, so it is kept.");
    if let Some(until) = until {
        let message =
            format!("{message} It is replaced at {} unless its kubelet returns.", clock::show(until));
        return Reason::MasterUnhealthy.about(master, message).ends_at(until);
    }
    let remedy = Remedy::list_certificate_requests(
        "Restart its kubelet, and approve any certificate that it has asked for. To give it up, power it \
         off. If it is off, check that the etcd operator runs, or delete its Machine.",
    );
    // The report may be from before a death that took the etcd operator too.
    let problem = Reason::MasterUnhealthy.about(master, message);
    match facts.is_stuck_since(since) {
        true => problem.needs_a_person(remedy),
        false => problem.waits_for(Party::EtcdOperator, remedy).since(since),
    }
}

pub fn several_down(facts: &Facts, down: &[Who]) -> Wait {
    let (names, advice) = (list(down), "Bring all but one back.");
    let is_disputed = facts.quorum_is_disputed() && !down.iter().any(|master| facts.member_fails(master));
    let etcd_works = is_disputed || down.iter().all(|master| death::is_vouched_for(facts, master));
    let (message, remedy) = if etcd_works {
        let advice = "After a long shutdown, kubelets wait for new certificates: approve their requests. \
                      Otherwise bring all but one of those masters back.";
        let message = format!("The Nodes of {names} are not Ready, and yet etcd works. Repair has stopped.");
        (message, Remedy::list_certificate_requests(advice))
    } else {
        (format!("Repair has stopped, because {} masters are down: {names}.", down.len()), advice.into())
    };
    let problem = Reason::TooManyUnhealthy.says(&message);
    // They may be on their way up, as when a cluster wakes.
    match down
        .iter()
        .filter_map(|master| master.down_since())
        .max()
        .filter(|it| !facts.unhealthy_after_has_passed(*it))
    {
        Some(since) => problem
            .waits_for(Party::OpenShift, remedy)
            .since(since)
            .lasting(facts.unhealthy_after().as_delta()),
        None if etcd_works => problem.needs_a_person(remedy),
        None => too_many_unhealthy(facts, message, advice, down),
    }
}

pub fn too_many_unhealthy(facts: &Facts, message: String, advice: &str, masters: &[Who]) -> Wait {
    let problem = Reason::TooManyUnhealthy.says(message);
    if masters.iter().all(|master| master.is_deleting()) {
        // What holds their deletions says more.
        return problem.waits_its_turn(Party::EtcdOperator, advice);
    }
    let advice = format!(
        "{advice} If they are lost, delete their Machines one at a time, and status says what each deletion \
         still needs."
    );
    problem.needs_a_person(offer_deletion(facts, &advice, masters))
}
