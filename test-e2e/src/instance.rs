//! The pretend cloud: one instance for each provisioned Machine.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::task::AbortHandle;

use crate::host::process::{Process, Signal};
use crate::object::ROLE_LABEL;
use crate::operand::{FIRST_REVISION, Operand, StaticPod};
use crate::reboot::PowerSwitch;
use crate::world::World;
use crate::{Object, Provisioning, lock, on_premises};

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
    pub(crate) etcd_is_isolated: bool,
    /// What ran when it lost power.
    pub(crate) frozen: Vec<Process>,
    pub(crate) api_server: Option<Process>,
    /// Since when its API server has been shutting down.
    pub(crate) api_server_stopping_since: Option<Instant>,
    pub(crate) api_server_crashes_in_next_revision: bool,
    pub(crate) api_server_is_crashing: bool,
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
    fn stop_etcd(&mut self) {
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

impl World {
    pub fn launch(&self, machine: &Value, fault: Option<&Provisioning>, placement: Placement) -> Result<()> {
        let mut hardware = lock(&self.hardware);
        let number = hardware.instances.len();
        let Placement { addresses: mut other_addresses, node, host } = placement;
        let (leased_address, second_address) = self.host.network.instance_addresses(number)?;
        // Whatever a Machine asks for, nothing listens outside the sandbox's own range.
        let fixed_address = other_addresses.iter().find_map(|address| match *address {
            IpAddr::V4(address) if self.host.network.is_for_instances(address) => Some(address),
            _ => None,
        });
        let address = fixed_address.unwrap_or(leased_address);
        other_addresses.retain(|other| *other != address);
        let field = |paths: &[&str]| {
            paths.iter().find_map(|path| machine.provider_spec().pointer(path)?.as_str()).map(str::to_owned)
        };
        let zone = field(&["/placement/availabilityZone", "/zone", "/availabilityZone"]);
        let boot = match fault {
            Some(Provisioning::SlowBoot(delay)) => *delay,
            _ => self.config.pace.boot,
        };
        self.wake_after(boot);
        let id = hardware.instance_ids.get(number).cloned().unwrap_or(format!("i-{number:08x}"));
        let provider_id = match &host {
            Some(host) => format!("baremetalhost:///{}/{host}", crate::NAMESPACE),
            None => format!("sandbox:///{}/{id}", zone.as_deref().unwrap_or("default")),
        };
        hardware.instances.push(Instance {
            machine: machine.name().to_owned(),
            node: node.unwrap_or_else(|| format!("ip-{}.internal", address.to_string().replace('.', "-"))),
            address,
            second_address,
            other_addresses,
            host,
            power: Power::On,
            is_serving: false,
            number,
            provider_id: machine["spec"]["providerID"].as_str().map_or(provider_id, str::to_owned),
            is_master: machine.label(ROLE_LABEL) == Some("master"),
            zone,
            size: field(&["/instanceType", "/vmSize", "/machineType", "/flavor", "/profile"]),
            power_changed_at: Instant::now(),
            switch: PowerSwitch::default(),
            registers_at: (fault != Some(&Provisioning::NoNode)).then(|| Instant::now() + boot),
            has_registered: false,
            node_is_ready: fault != Some(&Provisioning::NodeNotReady),
            guard_is_ready: true,
            static_pods: [None; 4],
            was_ready_at_power_loss: [false; 4],
            etcd: Etcd::Stopped,
            etcd_changed_at: Instant::now(),
            etcd_is_broken: fault == Some(&Provisioning::EtcdNeverStarts),
            etcd_is_isolated: false,
            frozen: Vec::new(),
            api_server: None,
            api_server_stopping_since: None,
            api_server_crashes_in_next_revision: false,
            api_server_is_crashing: false,
            relay: None,
            containers: Vec::new(),
            system_containers: Vec::new(),
        });
        drop(hardware);
        self.changed();
        Ok(())
    }

    /// A master that came with the cluster has booted, and has its static pods.
    pub fn launch_installed(&self, machine: &Value) -> Result<()> {
        self.launch(machine, None, on_premises::installed_placement(self, machine)?)?;
        self.change_instance(machine.name(), |instance| {
            instance.registers_at = Some(Instant::now());
            instance.static_pods =
                [Some(StaticPod { revision: FIRST_REVISION, starts_at: Instant::now() }); 4];
        })
    }

    /// Replaces a static pod's manifest, at which the kubelet stops the pod that runs.
    pub fn install(&self, machine: &str, operand: Operand, revision: u64) -> Result<()> {
        let pace = self.config.pace;
        let restart = if operand == Operand::ApiServer { pace.api_server_restart } else { pace.restart };
        self.host.log(format!("install {operand:?} revision {revision} on {machine}"));
        self.change_instance(machine, |instance| {
            instance.static_pods[operand as usize] =
                Some(StaticPod { revision, starts_at: Instant::now() + restart });
            match operand {
                Operand::Etcd => instance.stop_etcd(),
                Operand::ApiServer => {
                    instance.api_server_is_crashing = instance.api_server_crashes_in_next_revision;
                    if self.config.restarts_api_servers {
                        instance.stop_api_server();
                    }
                }
                Operand::ControllerManager | Operand::Scheduler => {}
            }
        })?;
        self.wake_after(restart);
        Ok(())
    }

    pub fn change_instance<T>(&self, machine: &str, change: impl FnOnce(&mut Instance) -> T) -> Result<T> {
        let mut hardware = lock(&self.hardware);
        let instance = hardware.instances.iter_mut().rfind(|instance| instance.machine == machine);
        let outcome = change(instance.with_context(|| format!("Machine {machine} has no instance"))?);
        drop(hardware);
        self.changed();
        Ok(outcome)
    }

    pub fn set_power(&self, machine: &str, power: Power) -> Result<()> {
        self.change_instance(machine, |instance| {
            if instance.power == power {
                return Ok(());
            }
            ensure!(instance.power != Power::Terminated, "the instance of {machine} is terminated");
            // A dead instance does not look alive again for being terminated.
            if instance.power == Power::On || power == Power::On {
                instance.power_changed_at = Instant::now();
            }
            if instance.power == Power::On {
                instance.was_ready_at_power_loss = Operand::ALL.map(|operand| match operand {
                    Operand::Etcd => instance.etcd_answers(),
                    _ => instance.static_pod(operand).is_some_and(StaticPod::has_started),
                });
            }
            instance.power = power;
            if self.config.openshift.is_some() {
                crate::openshift::wiring::unplug(instance)?;
                instance.kill_etcd();
                instance.system_containers.drain(..).for_each(|process| process.kill());
            }
            instance.fall_silent();
            instance.kill_api_server();
            instance.containers.drain(..).for_each(|process| process.kill());
            instance.relay.take().inspect(AbortHandle::abort);
            if power == Power::Terminated {
                let _ = std::fs::remove_dir_all(self.host.data_folder.join(instance.member_name()));
            }
            Ok(())
        })?
    }
}
