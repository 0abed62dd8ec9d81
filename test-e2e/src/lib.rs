//! A control plane on loopback to test quorate with. `docs/sandbox.md` is the manual.
//!
//! The methods that tests call panic when they fail, since a panic is what keeps a sandbox's logs.

mod api;
mod cache;
pub mod cloud;
mod cluster;
mod config;
mod crds;
mod etcd;
mod faults;
mod haproxy;
mod host;
mod instance;
mod kind;
mod load;
mod membership;
mod object;
mod observer;
mod on_premises;
pub mod openshift;
mod operand;
mod ordinary_days;
mod pace;
mod partition;
mod practice;
mod proxy;
mod quorate;
mod reboot;
mod requests;
mod sandbox;
mod seed;
mod silence;
mod stand_in;
mod static_pods;
mod trace;
mod wait;
mod webhook;
mod workers;
mod world;
mod writer;

pub use api::Reply;
pub use cache::UNWATCHED_LABEL;
pub use cluster::Cluster;
pub use config::{Config, EtcdMode, Mode, Release};
pub use crds::minimal as minimal_crd;
pub use etcd::RaftPosition;
pub use faults::{EtcdStep, Provisioning};
pub use haproxy::{HaProxy, HaProxySetup, LoneHaProxy, Server};
pub use host::process::{Output, Process, Signal};
pub use host::tools::{program, quorate_binary};
pub use instance::{Instance, Power};
pub use kind::{CONFIG_NAMESPACE, ETCD_NAMESPACE, Kind, NAMESPACE};
pub use membership::Member;
pub use object::{Object, now, parse_yaml};
pub use observer::{Event, Observations, Restart, Step, Violation};
pub use on_premises::{Addressing, FixedAddress, Remediator};
pub use operand::Operand;
pub use pace::Pace;
pub use proxy::{HeldRequest, Mischief, Proxy, Request};
pub use quorate::{Quorate, QuorateOptions, quorate_crds, run_program, run_quorate};
pub use sandbox::Sandbox;
pub use seed::{default_provider_spec, master_machine};
pub use stand_in::StandIn;
pub use trace::Trace;
pub use writer::{Failure, Writer, WriterReport};

/// Locks a mutex even after a panic, so that a failed test can still clean up.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
