//! The API server: what becomes of writes.

use quorate::{
    model::*,
    plan::{Kind, Step, Write},
};
use quorate_api::names;
use serde_json::{Value, json};

use crate::world::*;

impl World {
    /// A write to this object has happened, so nothing that was planned from its earlier version can land.
    pub fn void(&mut self, kind: Kind, name: &str) {
        self.stalled.steps.retain(|step| {
            (step.kind, step.name.as_str()) != (kind, name) || matches!(step.write, Write::Create(_))
        });
        let is_claimed = |it: &&mut Stored<ControlPlane>| {
            it.status.claim.as_ref().is_some_and(|claim| kind == Kind::Machine && claim.machine == name)
        };
        for control_plane in self.control_plane.iter_mut().chain(&mut self.stalled.status).filter(is_claimed)
        {
            control_plane
                .edit(|it| it.status.claim.iter_mut().for_each(|claim| claim.resource_version = VOID.into()));
        }
        // A leader whose status is refused takes none of its steps.
        if kind == Kind::ControlPlane && self.stalled.status.is_some() {
            self.stalled = Unsent::default();
        }
    }

    pub fn edit_machine(&mut self, id: Id, change: impl FnOnce(&mut Machine)) {
        let is_hostile = !self.operator.has_revisions();
        let host = self.host_mut(id);
        // The hole `UnseenVote`: nothing shows yet that the hostile operator has promoted a deleting master.
        let votes_unseen = is_hostile && !host.is_listed && host.guard != GuardPod::Ready;
        let is_sound_voter = host.is_sound_voter() && !votes_unseen;
        let Some(machine) = &mut host.machine else { return };
        let was_held = machine.spec.lifecycle_hooks.has_quorum_hook();
        machine.edit(|machine| {
            change(machine);
            // It is there only to change the version.
            machine.metadata.annotations.retain(|key, _| !key.ends_with("/fence"));
        });
        host.left_alive |= is_sound_voter
            && was_held
            && machine.metadata.is_deleting()
            && !machine.spec.lifecycle_hooks.has_quorum_hook();
        let name = machine.metadata.name.clone();
        self.void(Kind::Machine, &name);
    }

    pub fn delete_machine(&mut self, id: Id) {
        self.edit_machine(id, |machine| machine.metadata.deletion_timestamp = Some(LONG_AGO));
    }

    pub fn edit_set(&mut self, slot: usize, change: impl FnOnce(&mut MachineSet)) {
        if let Some(set) = &mut self.sets[slot] {
            set.edit(|set| {
                let before = set.spec.clone();
                change(set);
                // The planner only asks whether a set was ever edited.
                set.metadata.generation = if set.spec == before { set.metadata.generation } else { 2 };
            });
            let name = set.metadata.name.clone();
            self.void(Kind::MachineSet, &name);
        }
    }

    pub fn delete_set(&mut self, slot: usize, orphan: bool) {
        let Some(set) = self.sets[slot].take() else { return };
        self.void(Kind::MachineSet, &set.metadata.name);
        let is_owned = |host: &&Host| {
            orphan
                && host
                    .machine
                    .as_ref()
                    .and_then(|it| it.metadata.controller())
                    .is_some_and(|owner| owner.uid == set.metadata.uid)
        };
        for id in self.hosts.iter().filter(is_owned).map(|host| host.id).collect::<Vec<_>>() {
            self.edit_machine(id, |machine| machine.metadata.owner_references.clear());
        }
    }

    pub fn edit_control_plane(&mut self, change: impl FnOnce(&mut ControlPlane)) {
        let Some(control_plane) = &mut self.control_plane else { return };
        control_plane.edit(change);
        if control_plane.metadata.is_deleting() && control_plane.metadata.finalizers.is_empty() {
            self.control_plane = None;
        }
        self.void(Kind::ControlPlane, names::CONTROL_PLANE);
    }

    /// Takes a step whose precondition holds.
    pub fn take(&mut self, step: &Step) {
        let slot = names::slot_of_machine_set(&step.name).map_or(0, usize::from);
        let stamped = |object: &Value, uid: String| {
            let mut object = object.clone();
            json_patch::merge(
                &mut object,
                &json!({"metadata": {"uid": uid, "resourceVersion": CURRENT, "generation": 1}}),
            );
            object
        };
        match (step.kind, &step.write) {
            (Kind::ControlPlane, Write::Patch { patch, .. }) => {
                self.edit_control_plane(|it| merge(&mut it.metadata, &patch["metadata"]))
            }
            (Kind::Machine, write) => {
                let Some(id) = self.hosts.iter().find(|host| host.is_named(&step.name)).map(|host| host.id)
                else {
                    return;
                };
                match write {
                    Write::Patch { patch, .. } => self.edit_machine(id, |machine| merge(machine, patch)),
                    _ => self.delete_machine(id),
                }
            }
            (Kind::MachineSet, Write::Create(set)) if self.sets[slot].is_none() => {
                self.sets_made[slot] += 1;
                self.may_be_lost[slot] = false;
                self.sets[slot] = Some(Stored::new(from_json(stamped(
                    set,
                    format!("set-{slot}-{}", self.sets_made[slot]),
                ))));
            }
            (Kind::MachineSet, Write::Patch { patch, .. }) => self.edit_set(slot, |set| merge(set, patch)),
            (Kind::MachineSet, Write::Delete { .. }) => self.delete_set(slot, true),
            (Kind::MachineHealthCheck, Write::Create(check)) => {
                self.check.get_or_insert_with(|| Stored::new(from_json(stamped(check, "check".into()))));
            }
            (Kind::MachineHealthCheck, write) => {
                match (write, &mut self.check) {
                    (Write::Patch { patch, .. }, Some(check)) => check.edit(|check| merge(check, patch)),
                    _ => self.check = None,
                }
                self.void(Kind::MachineHealthCheck, &step.name);
            }
            _ => {}
        }
    }
}
