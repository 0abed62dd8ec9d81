//! The instance behind a provisioned Machine, and the programs that run on it.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Instant;

use tokio::task::AbortHandle;

use super::operand::{Operand, StaticPod};
use crate::host::process::{Process, Signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    On,
    Off,
    Terminated,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub machine: String,
    pub node: String,
    /// Where its etcd member and API server listen.
    pub address: Ipv4Addr,
    /// Listed as an InternalIP too, though nothing listens on it.
    pub second_address: Ipv4Addr,
    /// Its further fixed addresses, which are only listed.
    pub other_addresses: Vec<IpAddr>,
    /// The BareMetalHost that it runs on.
    pub host: Option<String>,
    pub power: Power,
    /// Whether its API server has become ready.
    pub is_serving: bool,
    pub(crate) number: usize,
    pub(crate) provider_id: String,
    pub(crate) is_master: bool,
    pub(crate) zone: Option<String>,
    pub(crate) size: Option<String>,
    pub(crate) power_changed_at: Instant,
    pub(crate) switch: PowerSwitch,
    /// When the kubelet registers the Node. `None` if it has, or never will.
    pub(crate) registers_at: Option<Instant>,
    pub(crate) has_registered: bool,
    pub(crate) node_is_ready: bool,
    pub(crate) guard_is_ready: bool,
    /// By operand.
    pub(crate) static_pods: [Option<StaticPod>; 4],
    pub(crate) was_ready_at_power_loss: [bool; 4],
    pub(crate) etcd: Etcd,
    /// When its etcd last began or ceased to answer.
    pub(crate) etcd_changed_at: Instant,
    pub(crate) etcd_is_broken: bool,
    /// A person has moved its manifest away, which the next revision puts back.
    pub(crate) etcd_is_disabled: bool,
    pub(crate) etcd_is_isolated: bool,
    /// What ran when it lost power.
    pub(crate) frozen: Vec<Process>,
    pub(crate) api_server: Option<Process>,
    /// Since when its API server has been shutting down.
    pub(crate) api_server_stopping_since: Option<Instant>,
    pub(crate) api_server_crashes_in_next_revision: bool,
    pub(crate) api_server_is_crashing: bool,
    /// The voters that its API server's revision lists. Empty until it has one.
    pub etcd_servers: Vec<Ipv4Addr>,
    pub(crate) relay: Option<AbortHandle>,
    /// The processes of the Deployment's pods that it runs.
    pub(crate) containers: Vec<Process>,
    /// Those of the pods of OpenShift's own programs.
    pub(crate) system_containers: Vec<Process>,
}

/// What a platform on premises decides about a new instance. A cloud decides none of it.
#[derive(Default)]
pub struct Placement {
    pub addresses: Vec<IpAddr>,
    pub node: Option<String>,
    pub host: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Etcd {
    Stopped,
    Simulated,
    Starting(Process),
    Answering(Process),
    /// It has been told to stop, at this time.
    Stopping(Process, Instant),
}

impl Instance {
    pub(crate) fn member_name(&self) -> String {
        format!("etcd-{}", self.address.octets()[3])
    }

    pub(crate) fn static_pod(&self, operand: Operand) -> Option<StaticPod> {
        self.static_pods[operand as usize]
    }

    pub(crate) fn etcd_answers(&self) -> bool {
        match &self.etcd {
            Etcd::Simulated => true,
            Etcd::Answering(process) => process.is_running(),
            Etcd::Stopped | Etcd::Starting(_) | Etcd::Stopping(..) => false,
        }
    }

    pub(crate) fn set_etcd(&mut self, etcd: Etcd) {
        let answered = self.etcd_answers();
        self.etcd = etcd;
        if answered != self.etcd_answers() {
            self.etcd_changed_at = Instant::now();
        }
    }

    pub(crate) fn kill_etcd(&mut self) {
        let etcd = self.etcd.clone();
        self.set_etcd(Etcd::Stopped);
        if let Etcd::Starting(process) | Etcd::Answering(process) | Etcd::Stopping(process, _) = etcd {
            process.kill();
        }
    }

    /// Gives a leader the time to hand over, as a kubelet does.
    pub(crate) fn stop_etcd(&mut self) {
        match self.etcd.clone() {
            Etcd::Answering(process) => {
                self.set_etcd(Etcd::Stopping(process.clone(), Instant::now()));
                process.signal(Signal::TERM);
            }
            Etcd::Stopping(..) => {}
            _ => self.kill_etcd(),
        }
    }

    pub(crate) fn stop_api_server(&mut self) {
        match self.api_server.clone() {
            Some(process) if self.is_serving => {
                process.signal(Signal::TERM);
                self.api_server_stopping_since = Some(Instant::now());
            }
            _ if self.api_server_stopping_since.is_some() => {}
            _ => self.kill_api_server(),
        }
        self.is_serving = false;
    }

    pub(crate) fn kill_api_server(&mut self) {
        self.api_server.take().inspect(Process::kill);
        self.api_server_stopping_since = None;
        self.is_serving = false;
    }
}

/// What a remediator or the bare-metal operator works. A master that a test kills has hung: its `power` is off, and
/// this switch is still on.
#[derive(Clone, Debug, Default)]
pub struct PowerSwitch {
    pub is_off: bool,
    pub fails_to_boot: bool,
    pub times_switched_off: usize,
    pub boots_at: Option<Instant>,
}
