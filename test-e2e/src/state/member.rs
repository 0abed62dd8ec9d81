//! etcd's members.

use std::net::Ipv4Addr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub machine: String,
    pub id: u64,
    pub address: Ipv4Addr,
    /// False for a learner.
    pub is_voter: bool,
    /// Whether its etcd runs, answers and can reach the others.
    pub is_live: bool,
}

/// One entry of the list as etcd reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: u64,
    pub address: Ipv4Addr,
    pub is_voter: bool,
    pub has_started: bool,
    /// The number of the instance that holds this member's data. A later instance at the same address is no member.
    pub instance: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    AddLearner(Ipv4Addr),
    Promote(u64),
    Remove(u64),
}
