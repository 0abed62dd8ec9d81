//! The API's objects as a state holds them, and the hashes that tell two states apart.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use quorate::model::{
    AddressClaim, ClaimedAddress, ControlPlane, HealthCheck, Machine, MachineSet, Remediation,
};
use quorate_api::{ControlPlaneStatus, RevisionProgress, Time};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub const CLUSTER_ID: &str = "c";
pub const CURRENT: &str = "current";
pub const VOID: &str = "void";
pub const NOW: Time = at(2_000_000_000);
pub const LONG_AGO: Time = at(1_900_000_000);
pub const fn at(seconds: i64) -> Time {
    Time::from_timestamp(seconds, 0).unwrap()
}

pub fn from_json<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the model and the planner make well-formed objects")
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn hash_of_json(value: impl Serialize) -> u64 {
    let mut text = Vec::with_capacity(4096);
    serde_json::to_writer(&mut text, &value).expect("an object is JSON");
    hash_of(text)
}

/// An object that states share, hashed once.
#[derive(Clone, Debug)]
pub struct Stored<T>(Arc<T>, u64);

pub trait Storable: Clone {
    /// Equal for objects that give the same future.
    fn digest(&self) -> u64;
}

macro_rules! stored_whole {
    ($($type:ty),+) => {$(
        impl Storable for $type {
            fn digest(&self) -> u64 {
                hash_of_json(self)
            }
        }
    )+};
}
stored_whole!(AddressClaim, ClaimedAddress, Machine, MachineSet, HealthCheck, Remediation);

impl Storable for ControlPlane {
    fn digest(&self) -> u64 {
        // A wait that began just now has the same future as one that status has yet to list.
        let waits = &self.status.waits;
        let old = waits.iter().filter(|it| it.since == Some(LONG_AGO) && it.deadline > it.since);
        let old: Vec<_> = old.map(|it| (&it.reason, &it.subject, it.party, it.behind.is_empty())).collect();
        let stored = hash_of_json((&self.metadata, &self.spec));
        hash_of((stored, progress(&self.status), memory(&self.status), waits.is_empty(), old))
    }
}

impl<T: Storable> Stored<T> {
    pub fn new(object: T) -> Self {
        let digest = object.digest();
        Self(Arc::new(object), digest)
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut T)) {
        change(Arc::make_mut(&mut self.0));
        self.1 = self.0.digest();
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Hash for Stored<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.1.hash(state);
    }
}

/// A hash of what status knows of the revisions. The clock stands still, so further progress changes nothing for one
/// that has just made some, and what it would be measured against is left out.
fn progress(status: &ControlPlaneStatus) -> u64 {
    let of_one = |it: &RevisionProgress| {
        let stands_still = it.rolling && it.since.max(it.moved_at) != Some(NOW);
        let measures = stands_still.then(|| {
            let masters: Vec<_> = status.machines.iter().map(|it| (&it.node, it.voter)).collect();
            let members: Vec<_> = status.etcd.members.iter().map(|it| &it.id).collect();
            (&it.target, masters, members)
        });
        hash_of((it.rolling, it.reached, it.since, it.moved_at, measures))
    };
    hash_of(status.revisions.iter().map(of_one).collect::<Vec<_>>())
}

/// A hash of the part of status that later plans build on.
pub fn memory(status: &ControlPlaneStatus) -> u64 {
    let known: Vec<_> = status
        .machines
        .iter()
        .map(|it| (&it.name, &it.addresses, &it.member, it.member_down_since, it.outage))
        .collect();
    let members = &status.etcd.members;
    let ailing: Vec<_> = members.iter().filter_map(|it| Some((&it.id, it.unhealthy_since?))).collect();
    let replacements: Vec<_> = status.replacements().map(|it| it.without_timeline()).collect();
    let rolled_back =
        status.rollback.as_ref().and_then(|it| status.history.iter().find(|past| past.slot == it.slot));
    let rollback = (&status.rollback, rolled_back.map(|past| (&past.machine, past.cause, past.result)));
    hash_of_json((
        replacements,
        rollback,
        (&status.slots, &status.restored_slots, &status.growth),
        &status.claim,
        &status.etcd.removing,
        &status.former_machines,
        (&status.fixed_addresses, &status.first_tries, &status.autoscaling, &status.overload_held_since),
        known,
        ailing,
    ))
}
