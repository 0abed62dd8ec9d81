//! A control plane on loopback to test quorate with. `docs/contributing/sandbox.md` is the manual.
//!
//! The methods that tests call panic when they fail, since a panic is what keeps a sandbox's logs.
//!
//! The modules are layers, lowest first: each imports only from those listed before it. The workspace's
//! `tests/layers.rs` enforces that.

mod lock;

mod objects;

mod config;

mod host;

mod state;

mod world;

mod platform;

mod stand_in;

mod proxy;

mod sandbox;

pub mod openshift;

pub mod cloud;

mod start;

pub use config::pace::Pace;
pub use config::platform::Addressing;
pub use config::remediator::Remediator;
pub use config::stand_ins::StandIn;
pub use config::{Config, EtcdMode, HaProxySetup, Mode, Release};
pub use host::api::Reply;
pub use host::haproxy::{HaProxy, LoneHaProxy, Server};
pub use host::process::{Output, Process, Signal};
pub use host::tools::{program, quorate_binary};
pub use objects::crds::minimal as minimal_crd;
pub use objects::kind::{CONFIG_NAMESPACE, ETCD_NAMESPACE, Kind, NAMESPACE};
pub use objects::object::{Object, now, parse_yaml};
pub use platform::machines::{default_provider_spec, master_machine};
pub use platform::vsphere::FixedAddress;
pub use proxy::request::Request;
pub use proxy::rules::RequestFault;
pub use proxy::{HeldRequest, Proxy};
pub use sandbox::Sandbox;
pub use sandbox::etcd::RaftPosition;
pub use sandbox::quorate::{Quorate, QuorateOptions, quorate_crds, run_program, run_quorate};
pub use sandbox::writer::{Failure, Writer, WriterReport};
pub use state::cache::UNWATCHED_LABEL;
pub use state::cluster::Cluster;
pub use state::faults::{EtcdStep, Provisioning};
pub use state::instance::{Instance, Power};
pub use state::member::Member;
pub use state::observer::{Event, Observations, Restart, Step, Violation};
pub use state::operand::Operand;
pub use state::trace::Trace;
