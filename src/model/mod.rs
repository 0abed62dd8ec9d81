//! The parts of a cluster's objects that quorate reads. Nothing here is written back whole, so fields
//! that are left out are not lost.

mod balancer;
mod etcd;
mod event;
mod load;
mod machine_api;
mod members;
mod meta;
mod on_premises;
mod openshift;
mod remediation;
mod resource;
mod snapshot;
mod static_pods;

pub use balancer::*;
pub use etcd::*;
pub use event::*;
pub use load::*;
pub use machine_api::*;
pub use members::*;
pub use meta::*;
pub use on_premises::*;
pub use openshift::*;
pub use remediation::*;
pub use resource::*;
pub use snapshot::*;
pub use static_pods::*;
