//! The evidence and the intent, worked out once for all the decisions.

use std::collections::BTreeSet;

use quorate_api::{
    AutoscalingStatus, ControlPlaneSpec, Duration, MemberState, Repair, Rollback, Time, Watch,
};

use super::intent::Sources;
use super::terms::{Kind, Step, StepReason};
use super::{
    evidence::{
        FirstTries, Installers, Load, Master, MemberHealth, Members, NoLoad, Roster, balancers::Balancers,
        is_at_rest, majority, obstacles, outages, places::Places,
    },
    intent::{
        Adoption, Scaling, Size, Templates, Windows,
        autoscaling::{self, Situation},
        rollback::{RollbackState, follow_rollback},
    },
    ledger::Ledger,
    terms::{Clock, SpecFault},
};
use crate::{
    model::{ControlPlane, NodeHealthCheck, Snapshot},
    platform,
};

pub struct Facts<'a> {
    pub snapshot: &'a Snapshot,
    pub control_plane: &'a ControlPlane,
    pub ledger: Ledger<'a>,
    pub clock: Clock,

    /// None while every master is a healthy voter.
    pub watch: Option<Watch>,
    pub roster: Roster<'a>,
    pub members: Members<'a>,
    pub installers: Installers<'a>,
    pub balancers: Balancers<'a>,
    pub places: Places<'a>,
    pub first_tries: FirstTries<'a>,
    pub load: Result<Load<'a>, NoLoad>,
    /// Whether that load is the masters' usual one.
    pub is_at_rest: bool,
    /// A NodeHealthCheck that quorate's own health check would switch off.
    pub workers_check: Option<&'a NodeHealthCheck>,

    pub adoption: Adoption<'a>,
    pub scaling: Scaling,
    /// The stored rollback, unless the admin has asked for something else since.
    pub rollback: Option<Rollback>,
    /// The Machine whose `replace` was rolled back and has been retried.
    pub to_ask_again: Option<String>,
    pub autoscaling: Option<AutoscalingStatus>,
    pub autoscaling_wants_load: bool,
    pub templates: Templates,
    pub windows: Result<Windows, SpecFault>,
}

impl<'a> Facts<'a> {
    pub fn gather(snapshot: &'a Snapshot, control_plane: &'a ControlPlane) -> Self {
        let (clock, ledger, spec) = (Clock::at(snapshot.now), Ledger::of(control_plane), &control_plane.spec);
        let mut roster = Roster::gather(snapshot, &ledger);
        let installers = Installers::gather(snapshot, &ledger, spec.repair.stuck_after(), &roster, &clock);
        let someone_ails = snapshot.machines.is_err() || !roster.masters.iter().all(Master::is_healthy_voter);
        let watch = outages::watch(snapshot, &spec.repair, ledger.seen.watch).filter(|_| someone_ails);
        for master in &mut roster.masters {
            master.watched_since = watch.map(|it| it.since);
            master.is_wrongly_failed =
                master.failure_in_doubt_until().is_some_and(|it| clock.has_reached(it));
            master.is_restarting = installers.explains_guard_of(master, &clock);
        }
        let RollbackState { mut rollback, to_ask_again } = follow_rollback(control_plane, &ledger, &roster);
        let windows = Windows::of(control_plane);
        let is_rolled_back = rollback.is_some() && to_ask_again.is_none();
        let load = Load::gather(&snapshot.node_metrics, &roster, &clock);
        let is_at_rest = is_at_rest(snapshot, &ledger, &roster, &installers);
        let size_of = |status: &Option<AutoscalingStatus>| {
            status.as_ref().map(Size::chosen_in).filter(|it| !it.is_empty())
        };
        let earlier_size = size_of(&ledger.memory.autoscaling);
        let scaling = Scaling::of(control_plane, &ledger, &roster);
        let to_add = scaling.to_add(&roster);
        let sources = Sources {
            snapshot,
            control_plane,
            ledger: &ledger,
            roster: &roster,
            to_add: &to_add,
            clock: &clock,
        };
        let mut templates = Templates::gather(&sources, earlier_size.as_ref(), rollback.as_ref());
        let choice = autoscaling::choose(&Situation {
            control_plane,
            ledger: &ledger,
            roster: &roster,
            workers: &snapshot.workers,
            load: &load,
            is_at_rest,
            templates: &templates,
            windows: &windows,
            clock: &clock,
            is_rolled_back,
        });
        let size = size_of(&choice.status);
        if size != earlier_size {
            // A newly chosen size is a new request too.
            rollback = None;
            templates = Templates::gather(&sources, size.as_ref(), None);
        }
        let members = match spec.etcd.manage_members {
            true => Members::gather(snapshot, &ledger, &roster, clock.timestamp()),
            false => Members::default(),
        };
        Self {
            adoption: Adoption::assess(snapshot, &roster, &scaling),
            scaling,
            autoscaling: choice
                .status
                .or_else(|| ledger.memory.autoscaling.clone().filter(|_| templates.is_keeping_a_size)),
            templates,
            autoscaling_wants_load: choice.wants_load,
            load,
            is_at_rest,
            windows,
            places: Places::gather(snapshot, &spec.spare_addresses, &ledger, &roster, &members, &clock),
            first_tries: FirstTries::gather(snapshot, &spec.repair, &ledger),
            members,
            balancers: Balancers::gather(snapshot, &spec.load_balancers, &ledger, &roster, &clock),
            snapshot,
            control_plane,
            ledger,
            clock,
            watch,
            roster,
            installers,
            workers_check: obstacles::workers_node_check(snapshot),
            rollback,
            to_ask_again,
        }
    }

    pub fn spec(&self) -> &'a ControlPlaneSpec {
        &self.control_plane.spec
    }

    pub fn namespace(&self) -> &'a str {
        &self.snapshot.scope.namespace
    }

    pub fn startup_timeout(&self) -> Duration {
        let repair = &self.spec().repair;
        repair.startup_timeout.unwrap_or_else(|| self.default_startup_timeout())
    }

    pub fn default_startup_timeout(&self) -> Duration {
        let of_platform = self.provider_specs().find_map(platform::startup_timeout);
        of_platform.unwrap_or_else(|| Repair::default().startup_timeout())
    }

    pub fn unhealthy_after(&self) -> Duration {
        self.spec().repair.unhealthy_after.unwrap_or_else(|| self.default_unhealthy_after())
    }

    pub fn default_unhealthy_after(&self) -> Duration {
        let of_platform = self.provider_specs().find_map(platform::unhealthy_after);
        of_platform.unwrap_or_else(|| Repair::default().unhealthy_after())
    }

    fn provider_specs(&self) -> impl Iterator<Item = &serde_json::Value> {
        let of_sets = self.roster.sets.values().map(|set| set.provider_spec());
        self.roster.masters.iter().map(|it| it.machine.provider_spec()).chain(of_sets)
    }

    /// That time, or the later one from which quorate has watched.
    pub fn watched(&self, since: Time) -> Time {
        self.watch.map_or(since, |watch| since.max(watch.since))
    }

    /// Whether etcd says that this master's member is healthy, or else its operator does.
    pub fn etcd_vouches_for(&self, master: &Master) -> bool {
        match self.members.of(master, &self.roster).map(|it| it.health) {
            Some(MemberState::Healthy) => true,
            Some(MemberState::Down) => false,
            _ => {
                master.is_voter()
                    && !self.etcd_does_without(master)
                    && self.installers.member_is_called_healthy(master, &self.roster, &self.clock)
            }
        }
    }

    /// Whether etcd says that this master's member is out, which the voter list can take long to show. After a restore
    /// all but one are out, and are yet to rejoin.
    pub fn etcd_does_without(&self, master: &Master) -> bool {
        let voters = self.members.listed.iter().filter(|it| !it.learner).count();
        self.members.lack(master, &self.roster)
            && !self.members.is_split
            && voters >= majority(self.roster.slots().len())
    }

    /// Whether quorate has read etcd's members, and this master's did not answer as healthy.
    pub fn member_fails(&self, master: &Master) -> bool {
        self.members.of(master, &self.roster).is_some_and(|it| it.health != MemberState::Healthy)
    }

    /// Whether the Nodes and guards show no healthy majority, and something else says that etcd has one.
    pub fn quorum_is_disputed(&self) -> bool {
        let (roster, Ok(voters)) = (&self.roster, &self.roster.voters) else { return false };
        let is_unrefuted = |it: &&Master| it.is_healthy_voter() || it.health().is(MemberHealth::NoGuard);
        let is_vouched_for = |it: &&Master| it.is_voter() && self.etcd_vouches_for(it);
        let may_be_up = roster.masters.iter().filter(|it| is_unrefuted(it) || is_vouched_for(it)).count();
        let operator_says_so =
            matches!(self.installers.etcd_revisions(), Ok(Some(it)) if it.says_etcd_has_quorum());
        roster.healthy_voters() < majority(voters.len())
            && (self.snapshot.is_live || operator_says_so || may_be_up >= majority(voters.len()))
    }

    /// Whether another party has taken `stuckAfter` since then.
    pub fn is_stuck_since(&self, since: Time) -> bool {
        self.clock.has_passed(since, self.spec().repair.stuck_after().as_delta())
    }

    pub fn node_has_just_come(&self, master: &Master) -> bool {
        master.node_is_ready() && master.node_changed_at.is_some_and(|since| !self.is_stuck_since(since))
    }

    pub fn unhealthy_after_has_passed(&self, since: Time) -> bool {
        self.clock.has_passed(since, self.unhealthy_after().as_delta())
    }

    /// The slots that are yet to begin their retirement, in the order of their turns.
    pub fn slots_to_retire(&self) -> Vec<u8> {
        self.scaling.to_retire(&self.roster, &self.templates, &self.installers)
    }

    /// The slots that status stores.
    pub fn live_slots(&self) -> Vec<u8> {
        let given = self.adoption.new_slots.values().filter(|_| !self.is_opting_out());
        self.roster.slots.live.iter().chain(given).copied().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The number of voters that the etcd operator keeps, which is what the cluster was installed with.
    pub fn installed_count(&self) -> Option<usize> {
        self.snapshot.etcd_operator.iter().flatten().find_map(|operator| operator.desired_voters())
    }

    /// Whether the API server has refused this step on the slot's set, as admission does an old providerSpec.
    pub fn set_refuses(&self, slot: u8, step: StepReason) -> bool {
        let key =
            self.roster.sets.get(&slot).map(|set| Step::key_of(step, Kind::MachineSet, &set.metadata.name));
        key.is_some_and(|key| self.snapshot.failed_steps.contains_key(&key))
    }

    pub fn is_opting_out(&self) -> bool {
        self.control_plane.metadata.is_deleting()
    }
}
