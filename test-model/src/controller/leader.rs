//! quorate in the model: the real planner, and the order in which the controller sends a plan.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use quorate::{model::ControlPlane, plan, plan::Kind, plan::in_memory::OpenShift};
use quorate_api::{ControlPlaneStatus, names};

use crate::{
    state::host::{Id, member_id},
    state::stored::{LONG_AGO, NOW, Stored, at},
    state::world::{Removal, Unsent, World},
};

/// How many passes each generation of the cache holds. One takes about 15 kB.
const PASSES_KEPT: usize = 30_000;
/// A first try has timed out by then, and still counts against its master.
const A_DAY_AGO: quorate_api::Time = at(NOW.timestamp() - 24 * 60 * 60);

/// The planner is pure, and many states differ only in what it cannot see, or in what status last reported. The
/// threads share these, since they search one scenario on several etcd operators at once.
#[derive(Default)]
struct Passes {
    recent: HashMap<u64, Unsent>,
    older: HashMap<u64, Unsent>,
}

impl Passes {
    fn lock() -> MutexGuard<'static, Self> {
        static PASSES: LazyLock<Mutex<Passes>> = LazyLock::new(Mutex::default);
        PASSES.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, key: u64) -> Option<Unsent> {
        self.recent.get(&key).or_else(|| self.older.get(&key)).cloned()
    }

    fn keep(&mut self, key: u64, pass: Unsent) {
        if self.recent.len() >= PASSES_KEPT {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(key, pass);
    }
}

impl World {
    /// What the next pass would send: its status first, if that has changed, and then its steps.
    pub fn next_pass(&self) -> Unsent {
        let key = self.hash_of_what_is_read();
        let known = Passes::lock().find(key);
        let pass = known.unwrap_or_else(|| {
            let pass = self.plan();
            Passes::lock().keep(key, pass.clone());
            pass
        });
        let is_news = |new: &Stored<ControlPlane>| {
            self.control_plane.as_ref().is_some_and(|it| it.status != new.status)
        };
        Unsent { status: pass.status.filter(is_news), ..pass }
    }

    /// Whether planning again, once the next status is stored, would write nothing. It keeps out of the cache,
    /// which knows nothing of what status last reported.
    pub fn is_quiet(&self) -> bool {
        let reported = Self { control_plane: self.plan().status, ..self.clone() };
        let again = reported.plan();
        !again.acts() && again.status.as_deref() == reported.control_plane.as_deref()
    }

    fn plan(&self) -> Unsent {
        let Some(stored) = &self.control_plane else { return Unsent::default() };
        let plan = plan::plan(&self.snapshot(), stored);
        let (metadata, spec) = (stored.metadata.clone(), stored.spec.clone());
        let mut reported = ControlPlane { metadata, spec, spec_error: None, status: plan.status };
        // They only warn, and would tell states apart that have the same future.
        reported.status.machines.iter_mut().for_each(|it| it.recent_outages.clear());
        let find = |fits: &dyn Fn(Id) -> bool| self.members().map(|it| it.id).find(|id| fits(*id));
        let removal = plan.removal.map(|step| Removal {
            member: find(&|id| member_id(id) == step.member()).expect("a removal names a member"),
            via: find(&|id| self.host(id).address() == step.via.to_string())
                .expect("a call goes to a member"),
        });
        Unsent { status: Some(Stored::new(reported)), steps: plan.steps, removal }
    }

    pub fn run_pass(&mut self, mut pass: Unsent) {
        pass.steps.iter().for_each(|step| self.check_step(step));
        pass.removal.into_iter().for_each(|removal| self.check_removal(removal));
        let mut written = Vec::new();
        while let Some(object) = self.send_first(&mut pass, &written) {
            written.push(object);
        }
    }

    pub fn stall_after(&mut self, mut pass: Unsent, sent: usize) {
        pass.steps.iter().for_each(|step| self.check_step(step));
        pass.removal.into_iter().for_each(|removal| self.check_removal(removal));
        let mut written = Vec::new();
        for _ in 0..sent {
            written.extend(self.send_first(&mut pass, &written));
        }
        pass.steps.retain(|step| !written.contains(&step.name));
        self.stalled = pass;
    }

    /// The stalled leader wakes for one write.
    pub fn send_stalled(&mut self) {
        let mut pass = std::mem::take(&mut self.stalled);
        let written = self.send_first(&mut pass, &[]);
        pass.steps.retain(|step| Some(&step.name) != written.as_ref());
        self.stalled = pass;
    }

    /// Gives the name of the object that was written. A second step on one object carries a stale version.
    fn send_first(&mut self, pass: &mut Unsent, written: &[String]) -> Option<String> {
        if pass.status.is_some() {
            self.control_plane = pass.status.take();
            self.void(Kind::ControlPlane, names::CONTROL_PLANE);
            return Some("status".into());
        }
        if pass.steps.is_empty() {
            self.receive_removal(pass.removal.take()?);
            return Some("etcd".into());
        }
        let step = pass.steps.remove(0);
        if !written.contains(&step.name) {
            self.take(&step);
        }
        Some(step.name)
    }

    /// A deleted Node waits only for the etcd operator's cache, which is over long before any time-out.
    pub fn pass_shortest_time(&mut self) {
        match self.hosts.iter().any(|host| host.node_deleted_at == Some(NOW)) {
            true => self.outlast_health_cache(),
            false => self.pass_time(),
        }
    }

    fn outlast_health_cache(&mut self) {
        self.refresh_health_cache();
        let unseen = self.hosts.iter().filter(|host| host.death_is_unseen).map(|host| host.id);
        unseen.collect::<Vec<_>>().into_iter().for_each(|id| self.show_death(id));
        self.hosts.iter_mut().flat_map(|host| &mut host.node_deleted_at).for_each(|time| *time = LONG_AGO);
    }

    pub fn pass_time(&mut self) {
        self.outlast_health_cache();
        self.age_stored_times();
    }

    /// Makes every stored time long ago. That is no write, so it voids nothing.
    pub fn age_stored_times(&mut self) {
        self.has_just_woken = false;
        let is_time = |key: &String| key.ends_with("-at");
        for host in &mut self.hosts {
            (host.readiness_changed_lately, host.guard_failed_lately) = (false, false);
            if let Some(machine) = &mut host.machine {
                machine.edit(|it| {
                    let conditions = it.status.conditions.0.iter_mut();
                    conditions.flat_map(|it| &mut it.last_transition_time).for_each(|time| *time = LONG_AGO);
                    it.metadata.deletion_timestamp = it.metadata.deletion_timestamp.and(Some(LONG_AGO));
                    it.metadata
                        .annotations
                        .iter_mut()
                        .filter(|(key, _)| is_time(key))
                        .for_each(|(_, time)| *time = LONG_AGO.to_rfc3339())
                });
            }
        }
        let age = |status: &mut ControlPlaneStatus| {
            for record in status.replacement.iter_mut().chain(&mut status.other_replacements) {
                [&mut record.retry_at, &mut record.free_to_join_since, &mut record.calm_since]
                    .into_iter()
                    .flatten()
                    .for_each(|time| *time = LONG_AGO);
            }
            status
                .machines
                .iter_mut()
                .flat_map(|it| [it.member_down_since.as_mut(), it.outage.as_mut().map(|it| &mut it.since)])
                .flatten()
                .for_each(|time| *time = LONG_AGO);
            status.watch = None;
            status.overload_held_since = status.overload_held_since.and(Some(LONG_AGO));
            status
                .etcd
                .members
                .iter_mut()
                .flat_map(|it| &mut it.unhealthy_since)
                .for_each(|time| *time = LONG_AGO);
            status
                .fixed_addresses
                .iter_mut()
                .flat_map(|it| &mut it.freed_at)
                .for_each(|time| *time = LONG_AGO);
            status.first_tries.iter_mut().for_each(|it| it.started_at = it.started_at.min(A_DAY_AGO));
            for it in status.autoscaling.iter_mut() {
                let load = &mut it.load;
                [&mut it.since, &mut load.since, &mut load.stopped_at, &mut load.shrink_stopped_at]
                    .into_iter()
                    .flatten()
                    .for_each(|time| *time = LONG_AGO);
            }
            status.revisions.iter_mut().flat_map(|it| &mut it.since).for_each(|time| *time = LONG_AGO);
            status.revisions.iter_mut().for_each(|it| it.moved_at = None);
            // One that was overdue from its start stays as it is.
            let timed = status.waits.iter_mut().filter(|it| it.deadline != it.since);
            timed.flat_map(|it| &mut it.since).for_each(|time| *time = LONG_AGO);
        };
        self.control_plane.iter_mut().for_each(|it| it.edit(|it| age(&mut it.status)));
    }
}

impl Unsent {
    pub fn writes(&self) -> usize {
        usize::from(self.status.is_some()) + self.steps.len() + usize::from(self.removal.is_some())
    }

    /// Whether its only steps have a Node's finalizer follow its Machine's last hook.
    pub fn only_changes_node_finalizers(&self) -> bool {
        self.removal.is_none()
            && self.steps.iter().all(|step| {
                step.kind == Kind::Node
                    && !step.is_disruptive()
                    && step.reason != plan::StepReason::ClaimWithdrawn
            })
    }

    /// Whether it does more than store status.
    pub fn acts(&self) -> bool {
        !self.steps.is_empty() || self.removal.is_some()
    }
}
