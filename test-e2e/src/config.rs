//! What a sandbox starts with.

use std::time::Duration;

use serde_json::Value;

use crate::{Kind, Sandbox, StandIn};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One etcd and one API server, which no fault touches. The masters' membership is simulated.
    Light,
    /// Every master is an etcd member and an API server.
    Stacked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EtcdMode {
    OpenShift,
    /// Sets no hook, adds and promotes every new master, and removes a member only once its Machine
    /// and Node have been gone for `removal_delay`.
    Hostile {
        removal_delay: Duration,
    },
}

#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) mode: Mode,
    pub(crate) is_oldest_kubernetes: bool,
    pub(crate) masters: usize,
    pub(crate) zones: Vec<String>,
    pub(crate) provider_spec: Option<Value>,
    pub(crate) machines: Option<Vec<Value>>,
    pub(crate) etcd_mode: EtcdMode,
    pub(crate) haproxy: bool,
    pub(crate) switched_off: Vec<StandIn>,
    pub(crate) absent_crds: Vec<Kind>,
    pub(crate) extra_crds: Vec<Value>,
    pub(crate) quorate_crd: bool,
    pub(crate) node_grace: Duration,
    pub(crate) deadline: Duration,
}

impl Config {
    pub fn light() -> Self {
        Self {
            mode: Mode::Light,
            is_oldest_kubernetes: false,
            masters: 3,
            zones: ["us-east-1a", "us-east-1b", "us-east-1c"].map(String::from).into(),
            provider_spec: None,
            machines: None,
            etcd_mode: EtcdMode::OpenShift,
            haproxy: false,
            switched_off: vec![StandIn::Balancer],
            absent_crds: Vec::new(),
            extra_crds: Vec::new(),
            quorate_crd: false,
            node_grace: Duration::from_millis(300),
            deadline: Duration::from_secs(90),
        }
    }

    pub fn stacked() -> Self {
        Self { mode: Mode::Stacked, haproxy: true, deadline: Duration::from_secs(180), ..Self::light() }
    }

    /// Runs the Kubernetes of OpenShift 4.12, which has no admission policies.
    pub fn oldest_kubernetes(self) -> Self {
        Self { is_oldest_kubernetes: true, ..self }
    }

    /// How many masters to seed. Light mode can do with none.
    pub fn masters(self, masters: usize) -> Self {
        Self { masters, ..self }
    }

    /// The zones that the masters with the default providerSpec take in turn.
    #[track_caller]
    pub fn zones(self, zones: &[&str]) -> Self {
        assert!(!zones.is_empty(), "masters need at least one zone");
        Self { zones: zones.iter().map(ToString::to_string).collect(), ..self }
    }

    /// Gives every master exactly this providerSpec.
    pub fn provider_spec(self, provider_spec: Value) -> Self {
        Self { provider_spec: Some(provider_spec), ..self }
    }

    /// Seeds these Machines as the masters, without their status and owners.
    pub fn machines(self, machines: Vec<Value>) -> Self {
        Self { machines: Some(machines), ..self }
    }

    pub fn hostile_etcd(self, removal_delay: Duration) -> Self {
        Self { etcd_mode: EtcdMode::Hostile { removal_delay }, ..self }
    }

    pub fn haproxy(self) -> Self {
        Self { haproxy: true, ..self }
    }

    /// Has the sandbox keep HAProxy's servers in step with the masters, for runs without quorate.
    pub fn managed_haproxy(mut self) -> Self {
        self.switched_off.retain(|&stand_in| stand_in != StandIn::Balancer);
        self.haproxy()
    }

    /// Switches a stand-in off once the cluster is seeded.
    pub fn without(mut self, stand_in: StandIn) -> Self {
        self.switched_off.push(stand_in);
        self
    }

    pub fn without_crd(mut self, kind: Kind) -> Self {
        self.absent_crds.push(kind);
        self
    }

    /// Leaves masters that have Nodes and members, and no Machines.
    pub fn without_machine_api(self) -> Self {
        [Kind::MACHINE, Kind::MACHINE_SET, Kind::HEALTH_CHECK, Kind::CONTROL_PLANE_MACHINE_SET]
            .into_iter()
            .fold(self, Self::without_crd)
    }

    /// Installs a CRD before the garbage collector starts, which looks for new ones every 30 s only.
    pub fn crd(mut self, crd: Value) -> Self {
        self.extra_crds.push(crd);
        self
    }

    /// Installs what `quorate crd` prints, as [`Config::crd`] does.
    pub fn quorate_crd(self) -> Self {
        Self { quorate_crd: true, ..self }
    }

    /// How long a dead master's Node and guard stay Ready.
    pub fn node_grace(self, node_grace: Duration) -> Self {
        Self { node_grace, ..self }
    }

    /// How long a wait may take before it fails the test.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub async fn start(self) -> Sandbox {
        Sandbox::start(self).await.unwrap_or_else(|error| panic!("the sandbox did not start: {error:#}"))
    }

    pub(crate) fn has_crd(&self, kind: Kind) -> bool {
        !self.absent_crds.contains(&kind)
    }
}
