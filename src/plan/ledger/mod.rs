//! The planner's only view of what status has stored, in today's form whichever release stored it.
//!
//! Each stored field is memory, a sighting or report. `Ledger::open` names them all, so a new field does not compile
//! until it is one of the three.

mod echo;
mod migrations;
mod request;

use quorate_api::{
    AutoscalingStatus, Claim, ControlPlaneStatus, EtcdStatus, FirstTryStatus, FixedAddress, FormerMachine,
    FutureTime, Growth, MachineStatus, MemberStatus, Outage, PastReplacement, PoolSeat, Replacement,
    RevisionProgress, Rollback, TargetStatus, Time, Watch,
};

pub use echo::{Echo, Echoes};
pub use request::Request;

use crate::model::ControlPlane;

/// The form that this build stores. 0 stands for a cluster that has none yet.
pub const VERSION: i32 = 3;

/// Stands for the boot image that the spec named at an upgrade, until the planner has found out which that is.
pub const UNREAD_IMAGE: &str = "unread";

pub struct Ledger<'a> {
    pub memory: Memory<'a>,
    pub seen: Sightings<'a>,
    pub echoes: Echoes<'a>,
    /// For `report` alone, so that what it says stays the same from one plan to the next.
    pub last_report: &'a ControlPlaneStatus,
}

/// What later steps build on. Only a plan that was made from live reads may change it.
#[derive(PartialEq)]
pub struct Memory<'a> {
    pub version: i32,
    pub claim: Option<&'a Claim>,
    /// The member whose removal may be in flight.
    pub removing: &'a str,
    records: Records<'a>,
    pub history: &'a [PastReplacement],
    pub slots: &'a [u8],
    pub restored_slots: &'a [u8],
    pub growth: Option<Growth>,
    pub rollback: Option<Rollback>,
    pub autoscaling: Option<AutoscalingStatus>,
    pub identities: Vec<Identity<'a>>,
    pub former_machines: &'a [FormerMachine],
    pub fixed_addresses: &'a [FixedAddress],
    pub first_tries: &'a [FirstTryStatus],
    pub pool_seats: &'a [PoolSeat],
    pub exempt_boot_image: &'a str,
}

/// How things last stood, and since when. A plan from the cache may update that.
pub struct Sightings<'a> {
    pub masters: Vec<Sighting<'a>>,
    pub watch: Option<Watch>,
    pub revisions: &'a [RevisionProgress],
    pub members: &'a [MemberStatus],
    pub is_split: bool,
    pub overload_held_since: Option<Time>,
    pub waiting_since: Option<Time>,
}

/// What finds a master's member and its targets, once its Machine no longer does.
#[derive(PartialEq)]
pub struct Identity<'a> {
    pub name: &'a str,
    pub addresses: &'a [String],
    pub member: &'a str,
    pub instance: &'a str,
}

pub struct Sighting<'a> {
    pub name: &'a str,
    pub slot: Option<u8>,
    pub node: &'a str,
    pub ready: bool,
    pub voter: bool,
    pub load_balancers: &'a [TargetStatus],
    pub outage: Option<Outage>,
    pub recent_outages: &'a [Time],
    pub member_down_since: Option<Time>,
    pub future_times: &'a [FutureTime],
}

/// A record's timeline is report.
struct Records<'a>(Vec<&'a Replacement>);

impl PartialEq for Records<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(|it| it.without_timeline()).eq(other.0.iter().map(|it| it.without_timeline()))
    }
}

impl<'a> Ledger<'a> {
    pub fn of(control_plane: &'a ControlPlane) -> Self {
        Self::open(&control_plane.status, control_plane)
    }

    pub fn open(status: &'a ControlPlaneStatus, control_plane: &ControlPlane) -> Self {
        let ControlPlaneStatus {
            reconcile_version,
            claim,
            replacement,
            other_replacements,
            history,
            slots,
            restored_slots,
            growth,
            rollback,
            autoscaling,
            former_machines,
            fixed_addresses,
            first_tries,
            pool_seats,
            exempt_boot_image,
            machines,
            waiting_since,
            etcd: EtcdStatus { members, split, removing },
            watch,
            revisions,
            overload_held_since,
            // The rest is report.
            observed_generation: _,
            phase: _,
            change: _,
            replicas: _,
            ready_replicas: _,
            updated_replicas: _,
            voters: _,
            size: _,
            templates: _,
            waits: _,
            warnings: _,
            conditions: _,
            reconcile_actions: _,
        } = status;
        let (identities, masters) = machines.iter().map(open_entry).unzip();
        let memory = Memory {
            version: *reconcile_version,
            claim: claim.as_ref(),
            removing,
            records: Records(replacement.iter().chain(other_replacements).collect()),
            history,
            slots,
            restored_slots,
            growth: growth.clone(),
            rollback: rollback.clone(),
            autoscaling: autoscaling.clone(),
            identities,
            former_machines,
            fixed_addresses,
            first_tries,
            pool_seats,
            exempt_boot_image,
        };
        let seen = Sightings {
            masters,
            watch: *watch,
            revisions,
            members,
            is_split: *split,
            overload_held_since: *overload_held_since,
            waiting_since: *waiting_since,
        };
        let mut ledger = Self { memory, seen, echoes: Echoes(status), last_report: status };
        ledger.migrate(control_plane);
        ledger
    }

    /// False once a newer release has stored a form that this one would misread.
    pub fn is_understood(&self) -> bool {
        (0..=VERSION).contains(&self.memory.version)
    }

    /// One for each replacement that is under way, and for each slot that is coming or going. The oldest is first.
    pub fn records(&self) -> impl Iterator<Item = &'a Replacement> + Clone {
        self.memory.records.0.iter().copied()
    }

    pub fn is_idle(&self) -> bool {
        self.memory.records.0.is_empty()
    }

    /// Whether the Machine is the present attempt of one of those.
    pub fn is_successor(&self, machine: &str) -> bool {
        self.records().any(|record| record.new_machine == machine)
    }

    /// Whether it is the successor in a replacement that is being undone.
    pub fn is_being_discarded(&self, machine: &str) -> bool {
        self.records().any(|record| record.new_machine == machine && record.undo_result.is_some())
    }

    pub fn identity_of(&self, machine: &str) -> Option<&Identity<'a>> {
        self.memory.identities.iter().find(|it| it.name == machine)
    }

    pub fn sighting_of(&self, machine: &str) -> Option<&Sighting<'a>> {
        self.seen.masters.iter().find(|it| it.name == machine)
    }
}

fn open_entry(entry: &MachineStatus) -> (Identity<'_>, Sighting<'_>) {
    let &MachineStatus {
        ref name,
        ref addresses,
        ref member,
        ref instance,
        slot,
        ref node,
        ready,
        voter,
        ref load_balancers,
        outage,
        ref recent_outages,
        member_down_since,
        ref future_times,
        // The rest is report.
        zone: _,
        failure_domain: _,
        instance_type: _,
        boot_image: _,
        created_at: _,
        outdated_at: _,
        up_to_date: _,
        waiting_for: _,
    } = entry;
    (
        Identity { name, addresses, member, instance },
        Sighting {
            name,
            slot,
            node,
            ready,
            voter,
            load_balancers,
            outage,
            recent_outages,
            member_down_since,
            future_times,
        },
    )
}
