//! Routine work that takes a master down, or takes away what quorate watches: what promise 8 says is no death.

use quorate::model::Snapshot;
use serde_json::json;

use super::reaction::Reaction;
use crate::{
    state::host::{GuardPod, Host, Id, Power, Stage, Work},
    state::revisions::Pending,
    state::settings::Routine,
    state::stored::{LONG_AGO, NOW, from_json},
    state::world::{Unsent, World},
};

impl Host {
    pub fn is_cordoned(&self) -> bool {
        matches!(self.work, Some(Work::Drain | Work::Maintenance | Work::Reboot))
    }
}

impl World {
    pub fn has_work(&self) -> bool {
        self.routine != Routine::Usual || self.hosts.iter().any(|host| host.work.is_some())
    }

    pub fn is_upgrading(&self) -> bool {
        matches!(self.routine, Routine::WithoutGuards | Routine::Rebooting(_))
    }

    pub fn is_hibernating(&self) -> bool {
        matches!(self.routine, Routine::Stopping | Routine::Waking)
    }

    /// Whether every master is a live voter that stays, and no revision is due.
    pub fn is_at_rest(&self) -> bool {
        let is_well = |host: &Host| host.pod_is_ready() && host.is_live_voter() && host.has_node;
        self.hosts.iter().all(|host| is_well(host) && host.undeleted().is_some())
            && !self.any_node_is_behind()
            && self.revisions.pending == Pending::No
    }

    pub fn begin(&mut self, id: Id, work: Work) {
        let host = self.host_mut(id);
        host.work = Some(work);
        if host.is_cordoned() {
            (host.guard, host.guard_failed_lately) = (GuardPod::Absent, false);
        }
        match work {
            Work::Drain => {}
            Work::Registration => self.delete_node(id),
            Work::Maintenance | Work::Reboot | Work::Hibernation => self.switch(id, Power::Off),
        }
    }

    pub fn begin_upgrade(&mut self) {
        (self.routine, self.has_budget) = (Routine::WithoutGuards, false);
        self.call_for_revision(Pending::IfSafe);
    }

    /// Takes the work one stage further. It waits until nothing else happens, as a person or an upgrade does.
    pub fn end_work(&mut self) {
        let worked_on = self.hosts.iter().find_map(|host| Some((host.id, host.work?)));
        if let Some((id, work)) = worked_on {
            self.host_mut(id).work = None;
            if self.host(id).power == Power::Off && matches!(work, Work::Maintenance | Work::Reboot) {
                self.switch(id, Power::On);
            }
            if work == Work::Registration {
                self.register_again(id);
            }
            return self.make_guards();
        }
        let next = |from| self.hosts.iter().find(|host| host.id.0 >= from).filter(|_| self.is_at_rest());
        match self.routine {
            Routine::WithoutGuards => {
                self.routine = Routine::Rebooting(0);
                self.make_guards();
            }
            Routine::Rebooting(from) => match next(from).map(|host| host.id) {
                Some(id) => {
                    self.routine = Routine::Rebooting(id.0 + 1);
                    self.begin(id, Work::Reboot);
                }
                None => self.routine = Routine::Usual,
            },
            Routine::Usual | Routine::Stopping | Routine::Waking => {}
        }
    }

    pub fn register_again(&mut self, id: Id) {
        let host = self.host_mut(id);
        if host.is_on() && !host.has_node && host.machine.is_some() {
            (host.has_node, host.readiness_changed_lately) = (true, true);
            // Metal3 lets a request go once the Node is back.
            host.request.take_if(|it| it.stage == Stage::Over && it.object.metadata.is_deleting());
            self.make_guards();
        }
    }

    /// A new guard is unready at first.
    fn make_guards(&mut self) {
        let lacks_one = |it: &&mut Host| it.guard == GuardPod::Absent && it.has_node && it.has_static_pod;
        for host in self.hosts.iter_mut().filter(lacks_one) {
            (host.guard, host.guard_failed_lately) = (GuardPod::Unready, true);
        }
    }

    /// Follows every event.
    pub fn update_routine(&mut self) {
        if self.routine == Routine::Waking
            && self.hosts.iter().all(|host| host.work != Some(Work::Hibernation))
        {
            self.routine = Routine::Usual;
        }
        let has_none = self.routine == Routine::WithoutGuards;
        for host in self.hosts.iter_mut().filter(|host| has_none || host.is_cordoned()) {
            (host.guard, host.guard_failed_lately) = (GuardPod::Absent, false);
        }
    }

    /// The masters stop in any order, and start in any. Neither needs the API.
    pub fn hibernation_reactions(&self) -> impl Iterator<Item = Reaction> {
        self.hosts.iter().filter_map(|host| match self.routine {
            Routine::Stopping => host.is_on().then_some(Reaction::ShutsDown(host.id)),
            Routine::Waking => (host.work == Some(Work::Hibernation)).then_some(Reaction::Wakes(host.id)),
            _ => None,
        })
    }

    pub fn shut_down(&mut self, id: Id) {
        self.routine = Routine::Stopping;
        self.begin(id, Work::Hibernation);
        if !self.hosts.iter().any(Host::is_on) {
            (self.routine, self.stalled) = (Routine::Waking, Unsent::default());
            self.age_stored_times();
            self.has_just_woken = true;
        }
    }

    pub fn wake(&mut self, id: Id) {
        self.host_mut(id).work = None;
        if self.host(id).power == Power::Off {
            self.switch(id, Power::On);
        }
    }

    pub fn show_routine(&self, snapshot: &mut Snapshot) {
        (snapshot.is_live, snapshot.watched_since) =
            (true, Some(if self.has_just_woken { NOW } else { LONG_AGO }));
        if self.is_upgrading() {
            let version =
                snapshot.cluster_version.as_mut().expect("the model reads it").get_or_insert_default();
            version.status.conditions = from_json(json!([{"type": "Progressing", "status": "True"}]));
            version.status.history.insert(0, from_json(json!({"state": "Partial"})));
        }
    }
}
