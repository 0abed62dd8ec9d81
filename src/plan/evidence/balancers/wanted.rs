//! Which balancers to read, and which masters each one concerns.

use std::collections::BTreeSet;

use quorate_api::{LoadBalancers, Management, TargetState};

use crate::{
    model::{BalancerError, BalancerId, BalancerReading, CloudBalancer, ControlPlane, Snapshot},
    plan::{
        evidence::{master::Master, roster::Roster},
        ledger::Ledger,
    },
    platform,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WantedBalancers {
    pub balancers: BTreeSet<BalancerId>,
    /// Masters are coming or going, so readings must be fresh.
    pub is_urgent: bool,
}

pub fn wanted_balancers(snapshot: &Snapshot, control_plane: &ControlPlane) -> WantedBalancers {
    let ledger = Ledger::of(control_plane);
    let roster = Roster::gather(snapshot, &ledger);
    WantedBalancers {
        balancers: balancers(&control_plane.spec.load_balancers, &ledger, &roster),
        is_urgent: !ledger.is_idle() || roster.masters.iter().any(Master::is_deleting),
    }
}

/// Those that the spec or a Machine names, and those that may still hold a master that once named them.
pub fn balancers(spec: &LoadBalancers, ledger: &Ledger, roster: &Roster) -> BTreeSet<BalancerId> {
    if spec.management == Management::Unmanaged {
        return BTreeSet::new();
    }
    let of_masters = roster.masters.iter().find_map(|master| platform::credentials_secret(master.machine));
    let secret = spec.credentials_secret().or(of_masters).map(str::to_owned);
    let named = roster.masters.iter().flat_map(|master| platform::balancers(master.machine));
    let remembered = (roster.masters.iter().flat_map(|master| last_seen_in(master, ledger)))
        .chain(
            roster.former.iter().filter(|former| !former.cleared).flat_map(|former| &former.load_balancers),
        )
        .filter_map(|name| CloudBalancer::named(name));
    (named.chain(remembered).map(|balancer| BalancerId::Cloud { balancer, secret: secret.clone() }))
        .chain(spec.haproxy.iter().cloned().map(BalancerId::Haproxy))
        .collect()
}

/// The balancers that held the master, for all that status knows.
pub fn last_seen_in<'a>(master: &Master, ledger: &'a Ledger) -> impl Iterator<Item = &'a String> {
    (ledger.sighting_of(master.name()).into_iter().flat_map(|stored| stored.load_balancers))
        .filter(|target| target.state != TargetState::Absent)
        .map(|target| &target.name)
}

pub fn belongs_in(master: &Master, id: &BalancerId) -> bool {
    match id {
        BalancerId::Haproxy(_) => true,
        BalancerId::Cloud { balancer, .. } => platform::balancers(master.machine).contains(balancer),
    }
}

/// Whether the balancer has to exist for this master. One that quorate only looks for need not.
pub fn depends_on(master: &Master, id: &BalancerId) -> bool {
    let is_a_guess = matches!(id, BalancerId::Cloud { balancer, .. }
        if platform::unnamed_balancer(master.machine).as_ref() == Some(balancer));
    belongs_in(master, id) && !is_a_guess
}

/// For a caller that reads no balancer, so that nothing waits for a reading for ever. A released master still
/// waits out `drainTimeout`.
pub fn do_without_balancers(snapshot: &mut Snapshot, control_plane: &ControlPlane) {
    let ledger = Ledger::of(control_plane);
    let roster = Roster::gather(snapshot, &ledger);
    if roster.masters.iter().any(Master::is_released) {
        return;
    }
    let error = BalancerError::NoAccess("only the controller reads it".into());
    let reading = BalancerReading { contents: Err(error), change_error: None };
    let wanted = balancers(&control_plane.spec.load_balancers, &ledger, &roster);
    snapshot.balancers = wanted.into_iter().map(|balancer| (balancer, reading.clone())).collect();
}
