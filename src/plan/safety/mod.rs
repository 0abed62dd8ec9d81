//! When a master may go. The rules are in this folder, and none has a word for people: a rule that fails gives a
//! `Blocker`, which `report` explains. `decide` chooses what to ask about, and when a successor has failed.
//!
//! A master goes in three steps, and each has its rules:
//!
//! 1. **Something starts.** `preconditions` has the table of what each operation needs. With nobody asking, only a
//!    death starts one: `death` tells it from an ordinary day, and `repair` says what follows.
//! 2. **Its Machine is deleted.** A healthy master's successor comes first, and `handover` says when that has taken
//!    its place. `surge` says when several go together, `turns` which masters go with no successor yet, and `shrink`
//!    which go with none to come.
//! 3. **It passes the `gate`,** as does a master that a person deleted. Two hooks hold it until etcd can do without it:
//!    `ControlPlaneQuorum` its drain, and `ControlPlaneDeparture` its instance. Lifting the first *releases* it, and it
//!    is then *leaving* until its Node and its vote are gone.
//!
//! Each step that can cost etcd a member also asks `disruption::check`, and `claim` lets one through at a time. Start
//! with `preconditions`, `repair`, `handover`, `gate` and `disruption`. The others each hold one rule that they use.
//!
//! In the examples the masters are A, B and C, and D is A's successor. A *voter* is a member that etcd counts for
//! quorum, and a *learner* one that does not vote yet. A *guard* is the pod that is Ready while its Node's etcd is. A
//! *sound* master is a healthy voter, or one that is only restarting. A *slot* is one master's place, with a MachineSet
//! of its own. A *revision* restarts every member in turn, and the etcd operator's *installer* rolls it out. A Node is
//! *behind* until it has the latest. The *budget* is the guards' PodDisruptionBudget. A *stray* is a voter or a master
//! Node that has no Machine. A *closed* set makes no Machine. A master is *in doubt* while its Machine is Failed and it
//! is too early for its Node to show a death. A master is *attached* while its set counts it, and *detached* once it is
//! taken out so that the set makes a successor. It is *down* since its Node failed, and *ailing* since its Node or its
//! guard did. `facts.members` is etcd's own word, and is empty without `manageMembers`. What is missing or cannot be
//! read is an `Err` in `facts`, so `?` on it fails the rule.

pub mod adoption;
mod blocker;
pub mod calm;
pub mod capacity;
pub mod claim;
pub mod dead_member;
pub mod death;
pub mod disruption;
pub mod downsizing;
pub mod first_try;
mod gate;
pub mod handover;
pub mod holds;
mod installer;
pub mod learner;
pub mod lost;
pub mod member_outage;
pub mod members;
pub mod node;
mod operation;
mod outages;
pub mod preconditions;
pub mod prospects;
mod quorum;
pub mod removal;
pub mod repair;
pub mod shrink;
mod standing_down;
pub mod surge;
pub mod takeover;
pub mod turns;

pub use blocker::{Blocker, Check, Stuck, Who};
pub use operation::Operation;
pub use standing_down::{doubts_about_etcd, may_rejoin};
