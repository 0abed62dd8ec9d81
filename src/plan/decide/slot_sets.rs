//! What a slot's MachineSet holds.

use quorate_api::{Replacement, names};
use serde_json::{Value, json};

use crate::{
    model::{
        ARCHITECTURE_LABEL, CLUSTER_LABEL, DELETE_FIRST_ANNOTATIONS, ETCD_HOOK, Labels, Machine,
        MachineTemplate, Meta, ROLE_LABEL, TemplateMeta,
    },
    plan::{
        evidence::{
            Master,
            boot_images::{OS_STREAM_LABEL, labels_of_set},
        },
        facts::Facts,
        intent::{NewSlot, SlotTemplate},
        terms::{Deed, Kind, Step, StepReason, deed::CopiedFrom, marks},
    },
    platform::{self, with_claims},
};

/// On a set: labels that its Nodes will have.
const NODE_LABELS_ANNOTATION: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";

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

pub fn create_from(facts: &Facts, model: &Master, cluster_id: &str, slot: u8) -> Step {
    let mut template = template_of(model.machine, slot);
    // Its controller makes a Machine if its write that adopts this one meets a conflict.
    set_closed(&mut template, model.is_attached());
    // A Machine that never came up proves nothing, and the base once worked.
    let proven = facts.roster.in_slot(slot).find(|master| master.has_had_a_node());
    let last_working = match proven {
        Some(master) => template_of(master.machine, slot).spec.provider_spec.value,
        None => (marks::read_spec(&template.metadata.annotations, marks::BASE))
            .unwrap_or_else(|| template.spec.provider_spec.value.clone()),
    };
    let annotations = Labels::from([(marks::LAST_WORKING.into(), last_working.to_string())]);
    let (name, set) = new_set(facts, cluster_id, slot, &template, annotations);
    Step::create(
        Deed::MachineSetCreated(CopiedFrom::Machine(model.name().into())),
        Kind::MachineSet,
        &name,
        set,
    )
}

/// The set of a slot that is added. None until its model has one.
pub fn create_new(facts: &Facts, new: &NewSlot) -> Option<Step> {
    let model = facts.roster.sets.get(&new.model)?;
    let (mut template, mut annotations) = (model.spec.template.clone(), Labels::new());
    make_safe(&mut template, new.slot);
    set_closed(&mut template, false);
    write_template(&new.template, &mut template, &mut annotations);
    let (name, set) = new_set(facts, facts.adoption.cluster_id.as_ref()?, new.slot, &template, annotations);
    let deed = Deed::MachineSetCreated(CopiedFrom::Set(model.metadata.name.clone()));
    Some(Step::recorded_create(deed, Kind::MachineSet, &name, set))
}

/// The Machine that the slot's closed set would make, with a name that ends in the index that a ControlPlaneMachineSet
/// is to read. The set adopts it. The name follows from the record, so that sending this twice makes one Machine.
pub fn create_successor(facts: &Facts, record: &Replacement, old: &Master) -> Option<Step> {
    let (index, set) = (old.successors_index()?, facts.roster.sets.get(&record.slot)?);
    if !set.is_closed() || !facts.templates.is_in_force(&facts.roster, record.slot) {
        return None;
    }
    let named = |salt: u8| {
        let digest = crate::json::digest(&json!([record.started_at, record.new_machine, salt]));
        format!("{}-{}-{index}", set.metadata.name, &digest[digest.len().saturating_sub(3)..])
    };
    let is_free = |name: &String| {
        *name != record.new_machine && facts.roster.masters.iter().all(|it| it.name() != name)
    };
    let name = (0..u8::MAX).map(named).find(is_free)?;
    let mut template = set.spec.template.clone();
    set_closed(&mut template, false);
    let mut machine = json!({"apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine"});
    json_patch::merge(&mut machine, &json!(template));
    machine["metadata"]["name"] = json!(name);
    Some(Step::recorded_create(
        Deed::SuccessorCreated { old: old.name().into() },
        Kind::Machine,
        &name,
        machine,
    ))
}

/// It has no ownerReference: with one, deleting the owner would delete the master.
fn new_set(
    facts: &Facts,
    cluster_id: &str,
    slot: u8,
    template: &MachineTemplate,
    annotations: Labels,
) -> (String, Value) {
    let name = Some(names::machine_set(cluster_id, slot))
        .filter(|name| platform::fits_the_name_limit(&template.spec.provider_spec.value, name))
        .unwrap_or_else(|| names::short_machine_set(cluster_id, slot));
    let mut meta =
        Meta { labels: labels_of_set(&template.metadata.labels, slot), annotations, ..Meta::default() };
    meta.labels.insert(CLUSTER_LABEL.into(), cluster_id.into());
    inform_the_updater(facts, slot, template, &mut meta);
    let set = json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "MachineSet",
        "metadata": {
            "name": name,
            "labels": meta.labels,
            "annotations": meta.annotations,
        },
        "spec": {
            "replicas": 1,
            "deletePolicy": "Newest",
            "selector": {"matchLabels": {names::SLOT_LABEL: slot.to_string()}},
            "template": template,
        },
    });
    (name, set)
}

/// Tells OpenShift's boot-image updater which image the set needs. On a cluster of several architectures it would
/// otherwise skip the set, which can block upgrades.
pub fn inform_the_updater(facts: &Facts, slot: u8, template: &MachineTemplate, set: &mut Meta) {
    let of_masters = facts.roster.in_slot(slot).map(|master| &master.machine.metadata.labels);
    if let Some(stream) = of_masters.chain([&template.metadata.labels]).find_map(|it| it.get(OS_STREAM_LABEL))
    {
        set.labels.entry(OS_STREAM_LABEL.into()).or_insert(stream.clone());
    }
    let is_mixed =
        facts.snapshot.cluster_version.iter().flatten().any(|it| it.status.desired.architecture == "Multi");
    let mut nodes = facts.roster.masters.iter().filter_map(|master| master.node);
    if let Some(architecture) =
        nodes.find_map(|node| node.metadata.label(ARCHITECTURE_LABEL)).filter(|_| is_mixed)
    {
        set.annotations
            .entry(NODE_LABELS_ANNOTATION.into())
            .or_insert(format!("{ARCHITECTURE_LABEL}={architecture}"));
    }
}

/// Has the set take up what has worked, before repair deletes this master. None once that is in hand.
pub fn prepare_for_repair(facts: &Facts, dead: &Master) -> Option<Step> {
    let slot = dead.slot.filter(|slot| !facts.set_refuses(*slot, StepReason::RepairPrepared))?;
    facts.templates.candidates_of(dead).filter(|it| it.awaits_mark)?;
    Step::edit(Deed::RepairPrepared { dead: dead.name().into() }, *facts.roster.sets.get(&slot)?, |set| {
        marks::write_text(&mut set.metadata.annotations, marks::REPAIRING, Some(dead.name()))
    })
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
pub fn make_safe(template: &mut MachineTemplate, slot: u8) {
    template.metadata.labels.insert(names::SLOT_LABEL.into(), slot.to_string());
    template.metadata.labels.insert(ROLE_LABEL.into(), "master".into());
    template.spec.provider_id.clear();
    template.spec.lifecycle_hooks.pre_drain.retain(|hook| hook.name != ETCD_HOOK);
    template.spec.lifecycle_hooks.add_ours();
}

/// A MachineSet cannot be paused, and at 0 replicas it deletes its master. But its template may hold a label that no
/// Machine may have. It then adopts and deletes as ever, and the API server refuses each Machine that it makes.
pub fn set_closed(template: &mut MachineTemplate, is_closed: bool) {
    let labels = &mut template.metadata.labels;
    match is_closed {
        true => labels.insert(names::CLOSED_LABEL.into(), names::CLOSED_VALUE.into()),
        false => labels.remove(names::CLOSED_LABEL),
    };
}

/// `annotations` are the set's own.
pub fn write_template(wanted: &SlotTemplate, template: &mut MachineTemplate, annotations: &mut Labels) {
    template.spec.provider_spec.value = wanted.effective.clone();
    marks::write_spec(&mut template.metadata.annotations, marks::MADE_FROM, Some(&wanted.effective));
    marks::write_spec(
        &mut template.metadata.annotations,
        marks::BASE,
        Some(&wanted.base).filter(|base| **base != wanted.effective),
    );
    marks::write_spec(annotations, marks::LAST_WORKING, wanted.last_working.as_ref());
    marks::write_text(annotations, marks::FAILURE_DOMAIN, wanted.failure_domain.as_ref());
    marks::write_text(annotations, marks::SUSPENDED, wanted.is_suspended.then_some("true"));
    let overwritten = Some(wanted.updates.overwritten.join(",")).filter(|it| !it.is_empty());
    marks::write_text(annotations, marks::OVERWRITTEN_IMAGES, overwritten);
    let overridden = (!wanted.overridden.is_empty()).then(|| json!(wanted.overridden));
    marks::write_spec(annotations, marks::OVERRIDDEN_CHANGES, overridden.as_ref());
}
