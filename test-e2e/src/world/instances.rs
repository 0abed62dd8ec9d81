//! The simulated cloud, which launches instances and switches their power.

use std::net::IpAddr;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::task::AbortHandle;

use super::{World, wiring};
use crate::lock::lock;
use crate::objects::kind::NAMESPACE;
use crate::objects::object::{Object, ROLE_LABEL};
use crate::state::faults::Provisioning;
use crate::state::instance::{Etcd, Instance, Placement, Power, PowerSwitch};
use crate::state::operand::{Operand, StaticPod};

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
            Some(host) => format!("baremetalhost:///{NAMESPACE}/{host}"),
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
            etcd_is_disabled: false,
            etcd_is_broken: fault == Some(&Provisioning::EtcdNeverStarts),
            etcd_is_isolated: false,
            frozen: Vec::new(),
            api_server: None,
            api_server_stopping_since: None,
            api_server_crashes_in_next_revision: false,
            api_server_is_crashing: false,
            etcd_servers: Vec::new(),
            relay: None,
            containers: Vec::new(),
            system_containers: Vec::new(),
        });
        drop(hardware);
        self.changed();
        Ok(())
    }

    /// Replaces a static pod's manifest, at which the kubelet stops the pod that runs.
    pub fn install(&self, machine: &str, operand: Operand, revision: u64) -> Result<()> {
        let pace = self.config.pace;
        let restart = if operand == Operand::ApiServer { pace.api_server_restart } else { pace.restart };
        self.host.log(format!("install {operand:?} revision {revision} on {machine}"));
        let endpoints = lock(&self.hardware).revisions[operand as usize].latest_inputs.endpoints.clone();
        let listed =
            endpoints.as_object().into_iter().flatten().filter_map(|(_, it)| it.as_str()?.parse().ok());
        self.change_instance(machine, |instance| {
            instance.static_pods[operand as usize] =
                Some(StaticPod { revision, starts_at: Instant::now() + restart });
            match operand {
                Operand::Etcd => {
                    instance.etcd_is_disabled = false;
                    instance.stop_etcd();
                }
                Operand::ApiServer => {
                    instance.etcd_servers = listed.collect();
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
                wiring::unplug(instance)?;
                instance.kill_etcd();
                instance.system_containers.drain(..).for_each(|process| process.kill());
            }
            instance.freeze_programs();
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
