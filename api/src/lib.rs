//! The `ControlPlane` resource of quorate, and the names that quorate puts on other objects.
//!
//! This crate holds types alone. Pair it with `kube` to read and edit a control plane.

mod autoscaling;
mod crd;
mod duration;
mod etcd;
mod history;
mod load_balancers;
pub mod names;
mod on_premises;
mod outage;
mod spec;
mod status;
mod vocabulary;

pub use autoscaling::*;
pub use crd::{crd, crds};
pub use duration::{Duration, ParseDurationError};
pub use etcd::*;
pub use history::*;
pub use load_balancers::*;
pub use on_premises::*;
pub use outage::*;
pub use spec::*;
pub use status::*;
pub use vocabulary::*;

/// A moment, as the resource stores it.
pub type Time = chrono::DateTime<chrono::Utc>;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
