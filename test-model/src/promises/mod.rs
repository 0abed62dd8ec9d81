//! The promises, judged by what is true and not by what quorate sees.

mod count;

use quorate::{
    model::Machine,
    plan::{Kind, Step, StepReason, Write},
};
use quorate_api::{ControlPlaneStatus, Truth, WaitingFor, condition, names};

use crate::{
    state::host::{GuardPod, Host, Id, Member, Power, Work},
    state::world::World,
};

impl World {
    /// Promise 2, and any that an event broke on the way here. `risk.rs` has promise 1.
    pub fn check_safety(&self) -> Result<(), String> {
        let leaving: Vec<_> = self
            .hosts
            .iter()
            .filter(|host| host.left_alive && host.member == Member::Voter)
            .map(|host| host.id)
            .collect();
        if leaving.len() > 1 {
            return Err(format!("one at a time: {leaving:?} were let go alive, and still vote"));
        }
        self.breach.clone().map_or(Ok(()), Err)
    }

    /// Half of promise 7: while nothing goes wrong, it is never `Degraded`.
    pub fn check_untroubled(&self, status: &ControlPlaneStatus) -> Result<(), String> {
        // Every Machine here was made long ago, so one that no replacement times is at once past `startupTimeout`.
        let only_seems_late = |wait: &WaitingFor| {
            let is_booting = |host: &Host| !host.has_node && !host.is_listed;
            let name = wait.subject.trim_start_matches("Machine/");
            wait.reason == "MasterUnhealthy"
                && self.hosts.iter().any(|it| it.is_named(name) && is_booting(it))
        };
        let overdue: Vec<_> = status.waits.iter().filter(|it| it.overdue).collect();
        // A person has asked for a change, and their own drain holds it up.
        let is_held_by_a_drain =
            status.condition(condition::PROGRESSING).is_some_and(|it| it.reason == "NodeCordoned");
        // Only a person asks for three masters. A size that autoscaling chose has no such excuse.
        let is_too_few =
            |wait: &WaitingFor| wait.reason == "WouldOverload" && wait.message.contains("three masters");
        let is_excused = self.had_a_fault
            || is_held_by_a_drain
            || (!overdue.is_empty() && overdue.into_iter().all(|it| only_seems_late(it) || is_too_few(it)));
        match status.condition(condition::DEGRADED).filter(|it| it.status == Truth::True && !is_excused) {
            Some(_) => Err(stuck("it is Degraded, and nothing has gone wrong", status)),
            None => Ok(()),
        }
    }

    /// A condition's status and reason.
    pub fn reads(&self, type_: &str) -> (Truth, &str) {
        let condition = self.control_plane.as_ref().and_then(|it| it.status.condition(type_));
        condition.map_or((Truth::Unknown, ""), |it| (it.status, it.reason.as_str()))
    }

    /// A deletion by one of OpenShift's controllers. A set may shed a Machine for one that quorate gave back
    /// to it, whatever has become of that one since.
    pub fn delete_by_controller(&mut self, id: Id, by: &str) {
        self.check_cascade(id, by, |other| other.undeleted().is_some_and(|it| it.status.node_ref.is_some()));
        self.delete_machine(id);
    }

    /// Promise 3, and more: unless its set was tampered with, only a person deletes a sound voter that has no
    /// other Machine in its slot to take its place.
    fn check_cascade(&mut self, id: Id, by: &str, can_stand_in: impl Fn(&Host) -> bool) {
        let has_company =
            self.hosts.iter().any(|other| other.id.0 == id.0 && other.id != id && can_stand_in(other));
        if self.host(id).is_sound_voter() && !has_company && !self.was_tampered_with[usize::from(id.0)] {
            self.breach.get_or_insert(format!("no cascade: {by} deleted {id:?}, its slot's only live voter"));
        }
    }

    /// Promise 8. With the hostile operator there is no Etcd object, so only the guard tells of a member.
    fn check_no_surprise(&mut self, id: Id) {
        let host = self.host(id);
        let is_well =
            host.is_sound_voter() && (host.guard == GuardPod::Ready || self.operator.has_revisions());
        let is_away = match host.work {
            Some(Work::Maintenance) => host.has_node,
            Some(Work::Hibernation) => host.power == Power::Off,
            Some(Work::Reboot) => host.readiness_changed_lately && host.power == Power::Off,
            _ => false,
        };
        if is_well || is_away {
            self.breach.get_or_insert(format!("no surprise: repair deleted {id:?}, which is not dead"));
        }
    }

    /// The operator may remove every deleted master's member at once. The API must know two of the rest, since they restart in turn.
    fn check_api_keeps_its_members(&mut self, id: Id) {
        let stays =
            |host: &&Host| host.id != id && host.undeleted().is_some() && host.member == Member::Voter;
        let known = self.hosts.iter().filter(stays).filter(|it| it.is_known_to_the_api).count();
        // A revision that is stuck may end only once a master has gone, so after a fault one may go alone.
        let is_replaced = |it: &Machine| it.metadata.label(names::REPLACING_SLOT_LABEL).is_some();
        let goes_too = |it: &Host| {
            it.is_deleting() && it.is_live_voter() && it.machine.as_deref().is_some_and(is_replaced)
        };
        let is_bound = !self.had_a_fault || self.hosts.iter().any(goes_too);
        if self.host(id).is_sound_voter() && is_bound && known < 2 {
            self.breach.get_or_insert(format!(
                "the API stays up: {id:?} was deleted while it knew {known} of the rest"
            ));
        }
    }

    /// Promises 3, 4 and 8, for a step that was planned from this state.
    pub fn check_step(&mut self, step: &Step) {
        let host = self.hosts.iter().find(|host| step.kind == Kind::Machine && host.is_named(&step.name));
        let Some((id, has_node, looks_well)) =
            host.map(|it| (it.id, it.has_node, it.guard == GuardPod::Ready))
        else {
            return;
        };
        if matches!(step.write, Write::Delete { .. }) && looks_well && !self.may_retire(id) {
            self.check_cascade(id, "quorate", |other| {
                other.member == Member::Voter && other.guard == GuardPod::Ready
            });
        }
        if step.reason == StepReason::OldMasterDeleted && looks_well && self.operator.has_revisions() {
            self.check_api_keeps_its_members(id);
        }
        if step.reason == StepReason::DeadMasterDeleted {
            self.check_no_surprise(id);
        }
        if step.reason == StepReason::Released && has_node && !self.has_budget {
            self.breach
                .get_or_insert(format!("unknown is unsafe: {} was released with no budget", step.name));
        }
    }

    /// Promise 7, for a state in which nothing more happens, and a person has nothing left to do. Promise 5 is that it holds after any stall.
    pub fn check_final(&self) -> Result<(), String> {
        let someone_ails = self
            .hosts
            .iter()
            .any(|host| host.is_dead() || host.is_broken || host.guard_fails || host.kubelet_hangs);
        let Some(control_plane) = &self.control_plane else { return self.check_handed_back(someone_ails) };
        let status = &control_plane.status;
        let reads = |type_| self.reads(type_);
        let is_whole = !someone_ails
            && self.hosts.len() == self.slots().len()
            && self.is_the_right_count(self.hosts.len())
            && self.hosts.iter().all(|host| host.is_live_voter() && host.undeleted().is_some())
            && self
                .hosts
                .iter()
                .all(|host| host.request.is_none() && host.node_is_kept && host.node_deleted_at.is_none());
        let is_at_rest =
            status.replacement.is_none() && status.claim.is_none() && !control_plane.metadata.is_deleting();
        let has_its_check = self.check.is_some() != self.has_workers_check;
        let is_armed = match reads(condition::REPAIR_ALLOWED) {
            (Truth::False, "HostKept") => true,
            (status, _) => status == Truth::True,
        };
        let has_the_size = |size: &str| {
            self.hosts
                .iter()
                .filter_map(Host::undeleted)
                .all(|machine| machine.provider_spec()["instanceType"] == size)
        };
        let is_explained = match reads(condition::PROGRESSING) {
            (Truth::False, "Done") => {
                self.size_asked_for().or(self.size_in_demand()).is_none_or(has_the_size)
            }
            (Truth::False, "Paused") => control_plane.spec.paused,
            (Truth::False, "RolloutPaused") => control_plane.spec.rollout.paused,
            (Truth::False, "RolledBack") => true,
            _ => false,
        };
        let is_in_order =
            reads(condition::ADOPTED).0 == Truth::True && reads(condition::DEGRADED).0 == Truth::False;
        match is_whole
            && is_at_rest
            && is_in_order
            && is_explained
            && has_its_check
            && is_armed != control_plane.spec.paused
        {
            true => Ok(()),
            false => Err(stuck("the control plane is not whole and at rest", status)),
        }
    }

    /// With its set and its last Machine gone, nothing says what a slot's master should be.
    pub fn is_empty(&self, slot: usize) -> bool {
        let has_none = |host: &Host| usize::from(host.id.0) != slot || host.machine.is_none();
        self.sets[slot].is_none() && self.hosts.iter().all(has_none)
    }

    fn check_handed_back(&self, someone_ails: bool) -> Result<(), String> {
        let is_clean = |host: &Host| {
            host.undeleted().is_some_and(|machine| {
                let (meta, hooks) = (&machine.metadata, &machine.spec.lifecycle_hooks);
                let has_marks = meta
                    .labels
                    .keys()
                    .chain(meta.annotations.keys())
                    .any(|key| key.starts_with(names::PREFIX) && key != names::REPLACE_ANNOTATION);
                !has_marks
                    && !host.node_is_kept
                    && meta.owner_references.is_empty()
                    && !hooks.has_quorum_hook()
                    && !hooks.has_departure_hook()
            })
        };
        let nothing_is_left =
            self.sets.iter().all(Option::is_none) && self.check.is_none() && self.hosts.iter().all(is_clean);
        let lost =
            (0..self.sets.len()).filter(|slot| self.may_be_lost[*slot] && self.is_empty(*slot)).count();
        let kept = self.hosts.len();
        let is_whole = self.is_the_right_count(kept + lost) || (self.was_scaled && (3..=5).contains(&kept));
        match nothing_is_left && is_whole && (someone_ails || self.live_voters() == kept) {
            true => Ok(()),
            false => Err("it finishes: opting out left something behind, or took a master".into()),
        }
    }
}

pub fn stuck(what: &str, status: &ControlPlaneStatus) -> String {
    let conditions = status
        .conditions
        .iter()
        .map(|it| format!("\n  {}={} {}: {}", it.type_, it.status, it.reason, it.message));
    let waits = status
        .waits
        .iter()
        .map(|it| format!("\n  {} {} (overdue: {}): {}", it.reason, it.subject, it.overdue, it.message));
    format!("it finishes: {what}{}", conditions.chain(waits).collect::<String>())
}
