//! Every slot has its MachineSet, with one replica, `Newest`, and the right template.

use chrono::TimeDelta;
use quorate_api::{Party, names};
use serde_json::json;

use crate::{
    model::{
        CLUSTER_LABEL, DELETE_FIRST_ANNOTATIONS, ETCD_HOOK, Labels, Machine, MachineSet, MachineTemplate,
        ROLE_LABEL, TemplateMeta,
    },
    plan::{
        decide::action::{Action, Decisions, Outcome},
        evidence::{Master, ownership},
        facts::Facts,
        intent::{SlotTemplate, adoption},
        terms::{Kind, Reason, Step, StepReason, Subject, Wait, clock, marks},
    },
    platform::{same_essence, with_claims},
};

pub const ACTION: Action = Action {
    name: "MachineSetsInPlace",
    prerequisites: &[super::control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

/// Time for the MachineSet controller's cache to see a Machine's label. A set that it saw first would
/// count no Machine, and make a fourth master.
const PAUSE_AFTER_LABEL: TimeDelta = TimeDelta::seconds(2);

/// Labels and annotations that are about one Machine, or that would make a deployment tool prune its
/// successors, by prefix.
const NOT_CLONED: &[&str] = &[
    names::PREFIX,
    "machine.openshift.io/instance-type",
    "machine.openshift.io/instance-state",
    "machine.openshift.io/region",
    "machine.openshift.io/zone",
    DELETE_FIRST_ANNOTATIONS[0],
    DELETE_FIRST_ANNOTATIONS[1],
    "machine.openshift.io/exclude-node-draining",
    "metal3.io/",
    "host.metal3.io/",
    "openstack-resourceId",
    "kubectl.kubernetes.io/",
    "argocd.argoproj.io/",
    "app.kubernetes.io/instance",
    "kustomize.toolkit.fluxcd.io/",
];

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::waiting(facts.adoption.refusals.clone()));
    }
    Ok(facts.roster.slots().map(|slot| keep(facts, slot)).collect())
}

pub fn keep(facts: &Facts, slot: u8) -> Result<Option<Step>, Wait> {
    match facts.roster.sets.get(&slot).zip(facts.templates.slots.get(&slot)) {
        Some((set, _)) if set.metadata.is_deleting() => {
            let message = format!(
                "MachineSet {} is being deleted, and is made again once it is gone.",
                set.metadata.name
            );
            let remedy = "Check the set's finalizers, and kube-controller-manager's garbage collector.";
            Err(Reason::Adopting.about(*set, message).waits_its_turn(Party::OpenShift, remedy))
        }
        Some((set, template)) => Ok(put_right(facts, set, slot, template)),
        None => create(facts, slot).map(Some),
    }
}

fn create(facts: &Facts, slot: u8) -> Result<Step, Wait> {
    for master in facts.roster.in_slot(slot).filter(|master| master.is_attached()) {
        ownership::check_has_no_rival(facts.snapshot, master)?;
        let meta = &master.machine.metadata;
        let message = format!(
            "The MachineSet of slot {slot} is made once its controller has seen Machine {}.",
            meta.name
        );
        let seen_by = master.labelled_at.map(|time| clock::after(time, PAUSE_AFTER_LABEL));
        if let Some(until) = seen_by.filter(|time| !facts.clock.has_reached(*time)) {
            return Err(Reason::Adopting.about(master, message).ends_at(until));
        }
        if meta.controller().is_some() {
            return Err(adoption::adopting(master.into(), message));
        }
    }
    let model =
        facts.roster.in_slot(slot).max_by_key(|master| (master.is_attached(), master.is_healthy_voter()));
    let Some((model, cluster_id)) = model.zip(facts.adoption.cluster_id.as_deref()) else {
        let message = format!("Slot {slot} has no Machine to make its MachineSet from.");
        return Err(adoption::adopting(Subject::control_plane(), message));
    };
    Ok(create_from(facts, model, cluster_id, slot))
}

pub fn create_from(facts: &Facts, model: &Master, cluster_id: &str, slot: u8) -> Step {
    let name = names::machine_set(cluster_id, slot);
    let labels = json!({CLUSTER_LABEL: cluster_id, names::SLOT_LABEL: slot.to_string()});
    let template = template_of(model.machine, slot);
    // A Machine that never came up proves nothing, and the base once worked.
    let proven = facts.roster.in_slot(slot).find(|master| master.has_had_a_node());
    let last_working = match proven {
        Some(master) => template_of(master.machine, slot).spec.provider_spec.value,
        None => (marks::read_spec(&template.metadata.annotations, marks::BASE))
            .unwrap_or_else(|| template.spec.provider_spec.value.clone()),
    };
    // No ownerReference: with one, deleting the owner would delete the master.
    let set = json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "MachineSet",
        "metadata": {
            "name": name,
            "labels": labels,
            "annotations": {marks::LAST_WORKING: last_working.to_string()},
        },
        "spec": {
            "replicas": 1,
            "deletePolicy": "Newest",
            "selector": {"matchLabels": {names::SLOT_LABEL: slot.to_string()}},
            "template": template,
        },
    });
    let message = format!("Made MachineSet {name} from Machine {}.", model.name());
    Step::create(StepReason::MachineSetCreated, message, Kind::MachineSet, &name, set)
}

fn template_of(machine: &Machine, slot: u8) -> MachineTemplate {
    let cloned = |entries: &Labels| {
        let mut entries = entries.clone();
        entries.retain(|key, _| !NOT_CLONED.iter().any(|prefix| key.starts_with(prefix)));
        entries
    };
    let meta = &machine.metadata;
    let metadata = TemplateMeta { labels: cloned(&meta.labels), annotations: cloned(&meta.annotations) };
    let mut template = MachineTemplate { metadata, spec: machine.spec.clone() };
    let made_from = marks::read_spec(&meta.annotations, marks::MADE_FROM);
    template.spec.provider_spec.value = with_claims(made_from.as_ref().unwrap_or(machine.provider_spec()));
    let annotations = &mut template.metadata.annotations;
    marks::write_spec(annotations, marks::MADE_FROM, Some(&template.spec.provider_spec.value));
    marks::write_spec(annotations, marks::BASE, marks::read_spec(&meta.annotations, marks::BASE).as_ref());
    make_safe(&mut template, slot);
    template
}

/// What every new master must be born with, and without.
fn make_safe(template: &mut MachineTemplate, slot: u8) {
    template.metadata.labels.insert(names::SLOT_LABEL.into(), slot.to_string());
    template.metadata.labels.insert(ROLE_LABEL.into(), "master".into());
    template.spec.provider_id.clear();
    template.spec.lifecycle_hooks.pre_drain.retain(|hook| hook.name != ETCD_HOOK);
    template.spec.lifecycle_hooks.add_ours();
}

fn put_right(facts: &Facts, set: &MachineSet, slot: u8, wanted: &SlotTemplate) -> Option<Step> {
    let name = &set.metadata.name;
    let message =
        format!("Put back the replicas, delete policy, hooks or lack of an owner of MachineSet {name}.");
    let drift = Step::edit(StepReason::MachineSetRestored, message, set, |set| {
        set.metadata.owner_references.clear();
        set.spec.replicas = Some(1);
        set.spec.delete_policy = "Newest".into();
        make_safe(&mut set.spec.template, slot);
    });
    if drift.is_some() || facts.roster.in_slot(slot).any(|master| awaits_first_stamp(facts, set, master)) {
        return drift;
    }
    let message = match () {
        () if wanted.effective == *set.provider_spec() => {
            format!("Updated the records on MachineSet {name}.")
        }
        () if wanted.is_suspended => format!("Put the last working providerSpec back in MachineSet {name}."),
        () => format!("Updated the providerSpec of MachineSet {name}."),
    };
    Step::edit(StepReason::TemplateUpdated, message, set, |set| {
        let template = &mut set.spec.template;
        template.spec.provider_spec.value = wanted.effective.clone();
        marks::write_spec(&mut template.metadata.annotations, marks::MADE_FROM, Some(&wanted.effective));
        marks::write_spec(
            &mut template.metadata.annotations,
            marks::BASE,
            Some(&wanted.base).filter(|base| **base != wanted.effective),
        );
        let annotations = &mut set.metadata.annotations;
        marks::write_spec(annotations, marks::LAST_WORKING, wanted.last_working.as_ref());
        match &wanted.failure_domain {
            Some(domain) => annotations.insert(marks::FAILURE_DOMAIN.into(), domain.clone()),
            None => annotations.remove(marks::FAILURE_DOMAIN),
        };
        match wanted.is_suspended {
            true => annotations.insert(marks::SUSPENDED.into(), "true".into()),
            false => annotations.remove(marks::SUSPENDED),
        };
    })
}

/// Only an unedited set proves that what admission added to it is defaulting, so it stays unedited until
/// its Machine has noted that.
fn awaits_first_stamp(facts: &Facts, set: &MachineSet, master: &Master) -> bool {
    let stamp = marks::read_spec(&master.machine.metadata.annotations, marks::MADE_FROM);
    let is_stale = stamp
        .zip(facts.templates.made_from(master))
        .is_some_and(|(stamp, truth)| !same_essence(&stamp, truth));
    set.metadata.generation == 1 && master.is_attached() && is_stale
}
