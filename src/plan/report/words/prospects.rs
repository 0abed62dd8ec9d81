//! The words for what speaks against a successor.

use std::collections::BTreeMap;

use quorate_api::{Party, names};

use super::{
    remedy::Remedy,
    wait::{Subject, Wait},
};
use crate::{
    model::MachineSet,
    plan::{
        evidence::{Installer, Master},
        facts::Facts,
        intent::Drift,
        terms::{Reason, excerpt, list, sentences},
    },
    platform,
};

const FIELDS_NAMED: usize = 5;
pub const SAY_WHO_BALANCES: &str = "Name it in spec.loadBalancers.haproxy. If something else adds new masters to it, \
                                    set spec.loadBalancers.management to Unmanaged.";

pub fn name_too_long(facts: &Facts, set: &MachineSet) -> Wait {
    let name = &set.metadata.name;
    let message = format!("MachineSet {name} gives its Machines longer names than PowerVS takes.");
    let advice = "Delete it with --cascade=orphan, which keeps its master. quorate makes it again with a shorter name.";
    Reason::NameTooLong.about(set, message).needs_a_person(Remedy::orphan_set(
        advice,
        facts.namespace(),
        name,
    ))
}

pub fn provider_fails(facts: &Facts, master: &Master) -> Wait {
    let lookup = master.machine.failed_lookup();
    let error = excerpt(lookup.map_or("", |it| &it.message));
    let message = format!(
        "The provider cannot look up the instance of {master}, so it could make no successor: {error}"
    );
    let advice = "Put right what the error names, such as the cloud's credentials.";
    let remedy = Remedy::describe(advice, facts.namespace(), Subject::from(master).as_str());
    let wait = Reason::ProviderFails.about(master, message).waits_for(Party::Cloud, remedy);
    wait.since(lookup.and_then(|it| it.last_transition_time))
}

pub fn nobody_balances(facts: &Facts, master: &Master) -> Wait {
    let has_the_field = !platform::balancer_fields(facts.templates.successor_of(master)).is_empty();
    let on_the_machine =
        if has_the_field { "Add loadBalancers to that Machine's providerSpec, if you can." } else { "" };
    let message = format!("Nothing would put a successor of {master} in the API's load balancer.");
    Reason::LoadBalancerNotManaged
        .about(master, message)
        .needs_a_person(sentences([on_the_machine, SAY_WHO_BALANCES]))
}

pub fn outside_the_balancer(facts: &Facts, new: &Master) -> Wait {
    let message = format!("{new} is a new master, and nothing puts it in the API's load balancer.");
    let advice = format!(
        "Add {} to that balancer, take its predecessor out, and annotate its Machine.",
        list(new.addresses.first())
    );
    let annotation = format!("{}=true", names::IN_BALANCER_ANNOTATION);
    let remedy = Remedy::annotate_machines(advice, facts.namespace(), [new.name()].into_iter(), &annotation);
    Reason::LoadBalancerNotManaged.about(new, message).needs_a_person(remedy)
}

pub fn pod_fails(installer: &Installer, old: &Master, new: &Master) -> Wait {
    let (kind, complaint) =
        (installer.kind(), excerpt(installer.complaint_about(new, old).unwrap_or_default()));
    let message = format!("{old} stays, because {kind} cluster reports of its successor {new}: {complaint}");
    Reason::SuccessorPodFails
        .about(new, message)
        .waits_for(Party::OpenShift, "Mend that pod, or delete the successor's Machine.")
}

/// It has no command, because the annotation gives the change up.
pub fn change_would_be_lost(facts: &Facts, master: &Master) -> Wait {
    let message = describe_drift(facts, master).map(|(_, message)| message).unwrap_or_default();
    let advice = format!(
        "To replace it all the same, give its Machine the annotation {}.",
        names::DISCARD_CHANGES_ANNOTATION
    );
    Reason::ChangeWouldBeLost.about(master, message).needs_a_person(advice)
}

pub fn successor_is_smaller(old: &Master, new: &Master, lack: &str) -> Wait {
    let message =
        format!("{old} stays, because its successor {new} has {lack}, though no other size was asked for.");
    let advice = format!(
        "Put the size that {old} really has in spec.template. To replace it all the same, give its Machine the annotation {}.",
        names::DISCARD_CHANGES_ANNOTATION
    );
    Reason::ChangeWouldBeLost.about(old, message).needs_a_person(advice)
}

/// A difference between a master and its successor that nobody has asked for.
pub fn describe_drift(facts: &Facts, master: &Master) -> Option<(Reason, String)> {
    let (drift, successor) = (Drift::of(&facts.templates, master), facts.templates.successor_of(master));
    let mut differences = BTreeMap::new();
    for report in &drift.reports {
        let asked =
            report.fields.iter().filter_map(|field| Some(format!("{field} {}", successor.pointer(field)?)));
        differences.entry(list(asked)).or_insert(&report.statement);
    }
    let said: Vec<_> =
        differences.iter().map(|(asked, it)| format!("{it}, and a successor would get {asked}")).collect();
    let of_instance = (!said.is_empty()).then(|| {
        format!(
            "{master} is not what its providerSpec asked for: {}. To keep it as it is, edit its Machine to match, and \
             spec.template if that sets the field.",
            said.join("; ")
        )
    });
    let fields = list(drift.edited.iter().chain(&drift.lesser).take(FIELDS_NAMED));
    let of_machine = (!fields.is_empty()).then(|| {
        format!(
            "Machine {master} differs from what it was made from in {fields}, and a successor would not inherit that. To \
             keep it, make the same change in spec.template or in its MachineSet."
        )
    });
    let of_predecessor = (!drift.inherited.is_empty()).then(|| {
        format!(
            "{master} has kept a change that was made in place, in {}, and the spec would undo it. To keep it, make the same \
             change in the spec.",
            list(&drift.inherited)
        )
    });
    let reason = if of_machine.is_some() && of_instance.is_none() {
        Reason::MachineEdited
    } else {
        Reason::InstanceDiffers
    };
    let message = sentences([of_instance, of_machine, of_predecessor].iter().flatten().map(String::as_str));
    (!message.is_empty()).then_some((reason, message))
}
