//! What a sandbox starts with.

pub mod openshift_programs;
pub mod pace;
pub mod platform;
pub mod remediator;
pub mod stand_ins;
pub mod tempo;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::objects::kind::Kind;
use openshift_programs::Programs;
use pace::Pace;
use platform::{Addressing, OPTIONAL_KINDS, Platform};
use remediator::Remediator;
use stand_ins::StandIn;
use tempo::Tempo;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One etcd and one API server, which no fault touches. The masters' membership is simulated.
    Light,
    /// Every master is an etcd member and an API server.
    Stacked,
    /// OpenShift's own programs run a real etcd on the masters. The API server has another, which no fault touches.
    OpenShift,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EtcdMode {
    OpenShift,
    /// A fiction that tests the gate alone. It has no hook and no revisions, adds and promotes every new
    /// master, and removes a member only once its Machine and Node have been gone for `removal_delay`.
    Hostile {
        removal_delay: Duration,
    },
}

/// The three forms that OpenShift's etcd operator has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Release {
    /// Removes no member while a Node is behind. `etcd-endpoints` freezes while the quorum check fails.
    #[value(name = "4.17")]
    UpTo4_17,
    /// Removes members whatever is rolling. The quorum check holds back revisions.
    #[value(name = "4.18")]
    Only4_18,
    /// As 4.18, but removes no member while a Node is behind or `etcd-endpoints` is out of date.
    #[value(name = "4.19")]
    From4_19,
}

/// What [`Mode::OpenShift`] needs.
#[derive(Clone, Debug)]
pub struct Setup {
    pub programs: Programs,
    pub tempo: Tempo,
    /// What [`crate::Sandbox::save_installation`] wrote. Without it the cluster is installed, which takes minutes.
    pub installation: Option<PathBuf>,
    /// Whether the ControlPlaneMachineSet's operator runs.
    pub runs_peer: bool,
}

#[derive(Clone, Debug, Default)]
pub struct HaProxySetup {
    /// Version 3.0 or newer, and not the distribution's own.
    pub is_newer: bool,
    /// Lines for the end of the back end `api`, whose first servers are `master0` and on.
    pub more: String,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) mode: Mode,
    pub(crate) openshift: Option<Setup>,
    pub(crate) is_oldest_kubernetes: bool,
    pub(crate) platform: Platform,
    pub(crate) remediators: Vec<Remediator>,
    pub(crate) masters: usize,
    pub(crate) zones: Vec<String>,
    pub(crate) provider_spec: Option<Value>,
    pub(crate) machines: Option<Vec<Value>>,
    pub(crate) etcd_mode: EtcdMode,
    pub(crate) release: Release,
    pub(crate) pace: Pace,
    pub(crate) restarts_api_servers: bool,
    pub(crate) has_secure_etcd: bool,
    pub(crate) can_partition_etcd: bool,
    pub(crate) haproxy: bool,
    pub(crate) haproxy_setup: HaProxySetup,
    pub(crate) switched_off: Vec<StandIn>,
    pub(crate) absent_crds: Vec<Kind>,
    pub(crate) extra_crds: Vec<Value>,
    pub(crate) quorate_crd: bool,
    pub(crate) runs_pods: bool,
    pub(crate) image_binary: Option<PathBuf>,
    pub(crate) node_grace: Duration,
    pub(crate) deadline: Duration,
}

impl Config {
    pub fn light() -> Self {
        Self {
            mode: Mode::Light,
            openshift: None,
            is_oldest_kubernetes: false,
            platform: Platform::Cloud,
            remediators: Vec::new(),
            masters: 3,
            zones: ["us-east-1a", "us-east-1b", "us-east-1c"].map(String::from).into(),
            provider_spec: None,
            machines: None,
            etcd_mode: EtcdMode::OpenShift,
            release: Release::From4_19,
            pace: Pace::default(),
            restarts_api_servers: false,
            has_secure_etcd: false,
            can_partition_etcd: false,
            haproxy: false,
            haproxy_setup: HaProxySetup::default(),
            switched_off: vec![StandIn::Balancer],
            absent_crds: Vec::new(),
            extra_crds: Vec::new(),
            quorate_crd: false,
            runs_pods: false,
            image_binary: None,
            node_grace: Duration::from_millis(150),
            deadline: Duration::from_secs(150),
        }
    }

    pub fn stacked() -> Self {
        Self { mode: Mode::Stacked, haproxy: true, deadline: Duration::from_secs(240), ..Self::light() }
    }

    /// Only for a process that a [`crate::openshift::Lab`] has started.
    pub fn openshift(setup: Setup) -> Self {
        Self {
            mode: Mode::OpenShift,
            pace: setup.tempo.pace(),
            openshift: Some(setup),
            deadline: Duration::from_secs(30 * 60),
            ..Self::light().running_pods()
        }
    }

    /// Runs the Kubernetes of OpenShift 4.12, which has no admission policies.
    pub fn oldest_kubernetes(self) -> Self {
        Self { is_oldest_kubernetes: true, release: Release::UpTo4_17, ..self }
    }

    pub fn release(self, release: Release) -> Self {
        Self { release, ..self }
    }

    pub fn pace(self, pace: Pace) -> Self {
        Self { pace, ..self }
    }

    /// Has a revision restart the real API servers, which takes seconds each. Otherwise only the
    /// KubeAPIServer object shows it.
    #[track_caller]
    pub fn restarting_api_servers(self) -> Self {
        assert_eq!(self.mode, Mode::Stacked, "only stacked masters have API servers of their own");
        Self { restarts_api_servers: true, ..self }
    }

    /// Runs etcd as OpenShift does: on port 2379 with client certificates, and with strict checks of every change to
    /// its members. Those checks refuse a new member for 5 s after any restart.
    #[track_caller]
    pub fn secure_etcd(self) -> Self {
        assert_eq!(self.mode, Mode::Stacked, "only stacked masters have a real etcd");
        Self { has_secure_etcd: true, ..self }
    }

    /// Has the members reach each other through relays, which [`crate::Sandbox::set_etcd_isolated`] needs in stacked mode.
    #[track_caller]
    pub fn partitionable_etcd(self) -> Self {
        assert_eq!(self.mode, Mode::Stacked, "only stacked masters have a real etcd");
        Self { can_partition_etcd: true, ..self }
    }

    /// Seeds vSphere masters with fixed addresses. A providerSpec of the test's own gets each master's
    /// address on its first network device.
    pub fn vsphere(self, addressing: Addressing) -> Self {
        Self { platform: Platform::VSphere(addressing), ..self }
    }

    /// Seeds the masters on the BareMetalHosts `master-0` and so on, beside the available `spare-0` and so on.
    pub fn bare_metal(self, spare_hosts: usize) -> Self {
        Self { platform: Platform::BareMetal { spare_hosts, is_externally_provisioned: false }, ..self }
    }

    /// Marks the first masters' hosts as older installers did. Such a host is neither wiped nor chosen.
    #[track_caller]
    pub fn externally_provisioned(self) -> Self {
        let Platform::BareMetal { spare_hosts, .. } = self.platform else {
            panic!("only bare metal has hosts; ask for it first with Config::bare_metal")
        };
        Self { platform: Platform::BareMetal { spare_hosts, is_externally_provisioned: true }, ..self }
    }

    /// Runs a remediator, with its ClusterRole and a template named `reboot`.
    #[track_caller]
    pub fn remediator(mut self, remediator: Remediator) -> Self {
        assert!(
            remediator != Remediator::Metal3 || self.platform.is_bare_metal(),
            "Metal3's remediator needs hosts; ask for them first with Config::bare_metal"
        );
        if !self.remediators.contains(&remediator) {
            self.remediators.push(remediator);
        }
        self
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
        let pace = Pace {
            boot: Duration::ZERO,
            guard_fails_after: Duration::ZERO,
            guard_recovers_after: Duration::ZERO,
            ..self.pace
        };
        Self { etcd_mode: EtcdMode::Hostile { removal_delay }, pace, ..self }
    }

    pub fn haproxy(self) -> Self {
        Self { haproxy: true, ..self }
    }

    pub fn haproxy_with(self, haproxy_setup: HaProxySetup) -> Self {
        Self { haproxy_setup, ..self.haproxy() }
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

    /// Starts with nothing of quorate's, not even its account, and runs the pods of the Deployment that
    /// `quorate install` makes.
    pub fn running_pods(self) -> Self {
        Self { runs_pods: true, ..self }
    }

    /// As [`Config::running_pods`], with this binary in the image in place of the one that cargo built.
    pub fn running_pods_of(self, binary: PathBuf) -> Self {
        Self { image_binary: Some(binary), ..self.running_pods() }
    }

    /// How long a dead master's Node and guard stay Ready: 43 to 55 s on OpenShift.
    pub fn node_grace(self, node_grace: Duration) -> Self {
        Self { node_grace, ..self }
    }

    /// How long a wait may take before it fails the test.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// The version in ClusterVersion.
    pub(crate) fn version(&self) -> &'static str {
        match self.release {
            _ if self.is_oldest_kubernetes => "4.12.60",
            _ if self.mode == Mode::OpenShift => "4.22.0",
            Release::UpTo4_17 => "4.17.20",
            Release::Only4_18 => "4.18.20",
            Release::From4_19 => "4.19.10",
        }
    }

    #[track_caller]
    pub(crate) fn openshift_setup(&self) -> &Setup {
        self.openshift.as_ref().expect("only this mode runs OpenShift's programs")
    }

    pub(crate) fn is_hostile(&self) -> bool {
        self.etcd_mode != EtcdMode::OpenShift
    }

    pub(crate) fn has_crd(&self, kind: Kind) -> bool {
        self.asks_for(kind) && !self.absent_crds.contains(&kind)
    }

    /// False for a kind of another platform, or of a remediator that does not run.
    pub(crate) fn asks_for(&self, kind: Kind) -> bool {
        let is_it = |other: &Kind| other.plural == kind.plural;
        !OPTIONAL_KINDS.iter().any(is_it)
            || self.platform.kinds().iter().any(is_it)
            || self.remediators.iter().any(|remediator| remediator.kinds().iter().any(is_it))
    }
}
