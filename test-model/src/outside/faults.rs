//! What people and bad luck do.

use quorate::plan::in_memory::OpenShift;
use quorate_api::{Strategy, names};

use crate::state::settings::FALLBACK;
use crate::{
    state::host::{GuardPod, Host, Id, Member, Power, Work},
    state::revisions::{KubePods, Pending},
    state::settings::{Demand, LARGER, Operator, Rebooter, SOLD_OUT},
    state::stored::LONG_AGO,
    state::world::{Unsent, World},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Delete(Id),
    DeleteAll,
    AskToReplace(Id),
    /// The same, with a successor that quorate makes itself, as for a ControlPlaneMachineSet.
    AskToRename(Id),
    /// A rolling update to this size, or back to the sets' own.
    Resize(Option<&'static str>),
    /// Sets `rollout.maxSurge`.
    Surge(i32),
    /// The cloud has quota for this many more instances than the cluster was installed with.
    QuotaFor(usize),
    /// Sets `replicas`, or removes it.
    Scale(Option<i32>),
    TogglePause,
    ToggleRolloutPause,
    /// Sets `autoscaling`, with two sizes and `maxLoadPercent`.
    Autoscale,
    DemandTurns(Demand),
    /// Sets `repair.firstTry`.
    TryFirst(Rebooter),
    /// Makes a NodeHealthCheck of the workers, or deletes it.
    ToggleWorkersCheck,
    Retry,
    OptOut,
    /// Sets `repair.memberUnhealthyAfter`.
    RepairMembers,
    /// As when certificates rotate.
    NewRevision,
    Begin(Work, Id),
    Upgrade,
    /// This master is the first to stop.
    Hibernate(Id),

    Dies(Id),
    Returns(Id),
    InstanceTerminated(Id),
    /// Its Node stays Ready. Before it has joined, this is an etcd that never starts.
    EtcdFails(Id),
    EtcdRecovers(Id),
    GuardFails(Id),
    /// Its Node turns NotReady and takes no revision, while its etcd runs on.
    KubeletHangs(Id),
    ApiServerCrashLoops(Id),
    ProvisioningFails(Id),
    /// `repair.fallbackSizes` is set, and the cloud runs out of every size but this one, until another is asked for.
    OnlyHas(&'static str),
    /// The Node of a Machine that is already deleting registers after all.
    RegistersLate(Id),
    DrainFails(Id),
    AdmissionRefuses,
    /// The etcd operator's pod starts again, with an empty cache.
    OperatorRestarts,
    /// The installer restarts this voter before a learner that has caught up is promoted.
    PromotionComesLate(Id),
    /// The etcd operator cannot list the members, and writes every Node into the voter list, by name.
    VoterListNamesNodes,
    /// The etcd operator removes a member although a Node is behind, as it can just after it starts.
    RemovedWhileBehind(Id),
    /// One change reaches the certificates, the pod and the voter list at different times, and each makes a revision.
    RevisionRepeats,
    /// A set's write to adopt a Machine meets a conflict, so the set makes another.
    AdoptionConflicts(usize),
    /// `etcdctl member remove`, for one that is down.
    RemoveMember(Id),
    /// After a loss of quorum, a person restarts this master as the only member.
    Restore(Id),
    /// quorate can no longer read etcd.
    CertificateExpires,
    SetDeleted(usize),
    SetScaledToZero(usize),
    BudgetGoes,
    /// Every time-out passes while other things are still under way.
    Slowness,
    /// A leader plans, sends this many writes, and stalls. What is left may arrive at any later time or
    /// never, while its successor goes on. That covers a stale read, a crash and a lost reply too.
    Stall(usize),
}

impl Fault {
    /// Whether this fault could itself cause a later loss of quorum.
    pub fn is_a_new_cause(self) -> bool {
        use Fault::*;
        matches!(
            self,
            Dies(_)
                | InstanceTerminated(_)
                | EtcdFails(_)
                | RegistersLate(_)
                | PromotionComesLate(_)
                | Begin(..)
                | Hibernate(_)
        )
    }

    /// Whether it is something going wrong, as against a day's ordinary work.
    fn is_trouble(self) -> bool {
        use Fault::*;
        let is_ordinary = matches!(
            self,
            Delete(_)
                | DeleteAll
                | AskToReplace(_)
                | AskToRename(_)
                | Scale(_)
                | Surge(_)
                | QuotaFor(_)
                | TogglePause
                | ToggleRolloutPause
                | Autoscale
                | DemandTurns(_)
                | TryFirst(_)
                | ToggleWorkersCheck
                | OptOut
                | RepairMembers
                | NewRevision
                | Begin(Work::Drain | Work::Maintenance, _)
                | Upgrade
                | Hibernate(_)
                | RevisionRepeats
                | AdoptionConflicts(_)
                | Stall(_)
        );
        !is_ordinary && !matches!(self, Resize(None | Some(LARGER)))
    }
}

impl World {
    /// `writes` is how many the leader's next pass has.
    pub fn faults(&self, writes: usize) -> Vec<Fault> {
        use Fault::*;
        let mut faults: Vec<_> = self.recoveries().collect();
        if !self.has_quorum() {
            return faults;
        }
        faults.extend((0..writes).filter(|_| self.stalled.writes() == 0).map(Stall));
        let Some(control_plane) = &self.control_plane else { return faults };
        let mut offer = |is_enabled: bool, fault| faults.extend(is_enabled.then_some(fault));
        offer(!control_plane.metadata.is_deleting(), OptOut);
        for size in [None, Some(LARGER), Some(SOLD_OUT)] {
            offer(self.size_asked_for() != size && !self.autoscales(), Resize(size));
        }
        for demand in [Demand::Low, Demand::ManyWorkers, Demand::HighLoad] {
            offer(self.demand != demand && self.autoscales(), DemandTurns(demand));
        }
        for replicas in [None, Some(3), Some(5)] {
            offer(control_plane.spec.replicas != replicas, Scale(replicas));
        }
        offer(true, TogglePause);
        offer(true, ToggleRolloutPause);
        offer(true, ToggleWorkersCheck);
        offer(control_plane.status.rollbacks().next().is_some(), Retry);
        offer(self.has_budget, BudgetGoes);
        offer(self.reads_members(), CertificateExpires);
        offer(!self.is_hibernating(), Slowness);
        offer(!self.refuses_machines, AdmissionRefuses);
        offer(self.operator.has_revisions() && self.revisions.pending == Pending::No, NewRevision);
        // Before the hooks are on and after they are off, the masters are not quorate's to protect.
        let is_protected =
            |host: &Host| host.undeleted().is_none_or(|it| it.spec.lifecycle_hooks.has_departure_hook());
        if !self.hosts.iter().all(is_protected) {
            return faults;
        }
        offer(self.hosts.iter().all(|host| host.undeleted().is_some()), DeleteAll);
        for (slot, set) in self.sets.iter().enumerate() {
            offer(set.is_some(), SetDeleted(slot));
            offer(set.as_ref().is_some_and(|set| set.spec.replicas == Some(1)), SetScaledToZero(slot));
        }
        // People take a master down only while the others are well, and do one such job at a time.
        if !self.has_work() && self.is_at_rest() {
            faults.extend(self.operator.has_revisions().then_some(Upgrade));
            for id in self.hosts.iter().map(|host| host.id) {
                faults.extend([Begin(Work::Drain, id), Begin(Work::Maintenance, id), Hibernate(id)]);
                faults.extend(self.operator.has_revisions().then_some(Begin(Work::Registration, id)));
            }
        }
        faults.extend(self.quirks());
        faults.extend(self.hosts.iter().flat_map(|host| self.faults_of(host)));
        faults
    }

    /// What OpenShift may do by itself, and need not.
    pub fn quirks(&self) -> Vec<Fault> {
        use Fault::*;
        let mut quirks = Vec::from_iter(self.restart_that_races_a_promotion().map(PromotionComesLate));
        quirks.extend(self.sets_about_to_adopt().map(AdoptionConflicts));
        let is_one_silent = self.members().any(|host| !host.is_on());
        let falls_back = self.operator == Operator::From4_19 && is_one_silent && !self.voter_list_names_nodes;
        quirks.extend(falls_back.then_some(VoterListNamesNodes));
        if self.any_node_is_behind() {
            quirks.extend((self.revisions.pending == Pending::No).then_some(RevisionRepeats));
            let is_only_held = |host: &&Host| self.removes(host, false) && !self.removes(host, true);
            quirks.extend(self.members().filter(is_only_held).map(|host| RemovedWhileBehind(host.id)));
        }
        quirks
    }

    pub fn faults_of(&self, host: &Host) -> impl Iterator<Item = Fault> + use<> {
        use Fault::*;
        let (id, machine) = (host.id, host.undeleted());
        let is_booting = host.machine.as_ref().is_some_and(|it| it.status.phase.is_empty());
        let is_down = host.is_dead() || host.is_broken;
        let may_crash_loop = host.revision.is_some() && self.revisions.kube == KubePods::Rolling;
        [
            (machine.is_some(), Delete(id)),
            (
                machine.is_some_and(|it| it.metadata.annotation(names::REPLACE_ANNOTATION).is_none()),
                AskToReplace(id),
            ),
            (is_booting && machine.is_some(), ProvisioningFails(id)),
            (is_booting && host.is_deleting() && self.can_boot(host), RegistersLate(id)),
            (host.is_on(), Dies(id)),
            (host.has_node && host.power != Power::Terminated, InstanceTerminated(id)),
            (host.is_on() && !host.is_broken, EtcdFails(id)),
            (host.guard == GuardPod::Ready && !host.guard_fails, GuardFails(id)),
            (host.node_is_ready() && host.is_live_voter(), KubeletHangs(id)),
            (may_crash_loop, ApiServerCrashLoops(id)),
            (host.is_deleting() && host.has_node && !host.drain_fails, DrainFails(id)),
            (host.member != Member::None && is_down, RemoveMember(id)),
        ]
        .into_iter()
        .filter_map(|(is_enabled, fault)| is_enabled.then_some(fault))
    }

    /// Recoveries, such as a dead master's return. They count as faults because they may never come.
    pub fn recoveries(&self) -> impl Iterator<Item = Fault> {
        self.hosts.iter().filter(|host| host.has_node).filter_map(|host| match host.power {
            Power::Off => Some(Fault::Returns(host.id)),
            Power::On => host.is_broken.then_some(Fault::EtcdRecovers(host.id)),
            Power::Terminated => None,
        })
    }

    /// `pass` is the leader's next.
    pub fn apply_fault(&mut self, fault: Fault, pass: &Unsent) {
        // Whatever has to wait for a person's work may ask for them.
        let is_busy = self.control_plane.iter().chain(&pass.status).any(|it| !it.status.waits.is_empty());
        let meets_work = match fault {
            Fault::Begin(..) | Fault::Upgrade | Fault::Hibernate(_) => is_busy,
            _ => self.has_work() && !matches!(fault, Fault::Stall(_)),
        };
        self.had_a_fault |= fault.is_trouble() || meets_work;
        self.had_a_remedy = false;
        match fault {
            Fault::Delete(id) => self.delete_machine(id),
            Fault::DeleteAll => self.hosts.clone().iter().for_each(|host| self.delete_machine(host.id)),
            Fault::AskToReplace(id) => self.edit_machine(id, |it| {
                drop(it.metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), String::new()))
            }),
            Fault::AskToRename(id) => self.edit_machine(id, |it| {
                let request = format!("{}0", names::INDEX_PREFIX);
                drop(it.metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), request))
            }),
            Fault::OnlyHas(size) => {
                self.last_size = Some(size);
                self.edit_control_plane(|it| it.spec.repair.fallback_sizes = vec![FALLBACK.into()])
            }
            Fault::Resize(size) => {
                self.last_size = None;
                self.ask_for_size(size);
                self.edit_control_plane(|it| {
                    (it.spec.rollout.strategy, it.spec.rollout.max_attempts) =
                        (Strategy::RollingUpdate, Some(2))
                })
            }
            Fault::Surge(count) => self.edit_control_plane(|it| it.spec.rollout.max_surge = Some(count)),
            Fault::QuotaFor(count) => self.quota = Some(self.installed + count),
            Fault::Scale(replicas) => self.ask_for_count(replicas),
            Fault::TogglePause => self.edit_control_plane(|it| it.spec.paused ^= true),
            Fault::ToggleRolloutPause => self.edit_control_plane(|it| it.spec.rollout.paused ^= true),
            Fault::Autoscale => self.start_autoscaling(),
            Fault::DemandTurns(demand) => self.demand = demand,
            Fault::TryFirst(rebooter) => self.ask_for_first_tries(rebooter),
            Fault::ToggleWorkersCheck => self.has_workers_check ^= true,
            Fault::Retry => self.edit_control_plane(|it| {
                it.metadata.annotations.entry(names::RETRY_ANNOTATION.into()).or_default().push('!')
            }),
            Fault::OptOut => self.edit_control_plane(|it| it.metadata.deletion_timestamp = Some(LONG_AGO)),
            Fault::RepairMembers => self.edit_control_plane(|it| {
                it.spec.repair.member_unhealthy_after = Some(quorate_api::Duration::from_secs(1200))
            }),
            Fault::NewRevision => self.call_for_revision(Pending::IfSafe),
            Fault::Begin(work, id) => self.begin(id, work),
            Fault::Upgrade => self.begin_upgrade(),
            Fault::Hibernate(id) => self.shut_down(id),

            Fault::Dies(id) => self.switch(id, Power::Off),
            Fault::Returns(id) => self.switch(id, Power::On),
            Fault::InstanceTerminated(id) => self.switch(id, Power::Terminated),
            Fault::EtcdFails(id) | Fault::EtcdRecovers(id) => self.host_mut(id).is_broken ^= true,
            Fault::GuardFails(id) => self.host_mut(id).guard_fails = true,
            Fault::KubeletHangs(id) => {
                self.host_mut(id).kubelet_hangs = true;
                self.report_readiness(id);
            }
            Fault::ApiServerCrashLoops(id) => self.revisions.kube = KubePods::StuckOn(id),
            Fault::ProvisioningFails(id) => self.fail_provisioning(id, "no capacity"),
            Fault::RegistersLate(id) => self.provision(id),
            Fault::DrainFails(id) => self.host_mut(id).drain_fails = true,
            Fault::AdmissionRefuses => self.refuses_machines = true,
            Fault::OperatorRestarts => self.refresh_health_cache(),
            Fault::PromotionComesLate(id) => self.install(id),
            Fault::VoterListNamesNodes if self.operator == Operator::From4_19 => self.write_voter_list(true),
            // The older operators have no such fallback.
            Fault::VoterListNamesNodes => {}
            Fault::RevisionRepeats => self.make_revision(),
            Fault::AdoptionConflicts(slot) => self.reconcile_with_a_conflict(slot),
            Fault::RemoveMember(id) | Fault::RemovedWhileBehind(id) => self.remove_member(id),
            Fault::Restore(id) => self.restore_on(id),
            Fault::CertificateExpires => self.etcd_is_out_of_reach = true,
            Fault::SetDeleted(slot) => {
                let mut in_slot = self.hosts.iter().filter(|host| usize::from(host.id.0) == slot);
                self.may_be_lost[slot] |= in_slot.all(|host| host.undeleted().is_none());
                self.was_tampered_with[slot] = true;
                self.store_set(&self.set_name(slot), None);
            }
            Fault::SetScaledToZero(slot) => {
                self.was_tampered_with[slot] = true;
                self.update_set(&self.set_name(slot), |set| set.spec.replicas = Some(0));
            }
            Fault::BudgetGoes => self.has_budget = false,
            Fault::Slowness => self.pass_time(),
            Fault::Stall(sent) => self.stall_after(pass.clone(), sent),
        }
        self.had_a_fault |= self.needs_one_more_place();
    }
}
