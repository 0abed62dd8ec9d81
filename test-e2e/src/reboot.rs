//! The power switch that a remediator or the bare-metal operator works.
//!
//! It is apart from `Instance::power`: a master that a test kills has hung, and its switch is still on.

use std::time::Instant;

use anyhow::Result;

use crate::world::World;
use crate::{Instance, Power, Sandbox, lock};

#[derive(Clone, Debug, Default)]
pub struct PowerSwitch {
    pub is_off: bool,
    pub fails_to_boot: bool,
    times_switched_off: usize,
    boots_at: Option<Instant>,
}

impl World {
    pub fn switch_off(&self, machine: &str) -> Result<()> {
        self.host.log(format!("switch off {machine}"));
        self.change_instance(machine, |instance| {
            let switch = &mut instance.switch;
            switch.times_switched_off += usize::from(!switch.is_off);
            switch.is_off = true;
            switch.boots_at = None;
        })?;
        self.set_power(machine, Power::Off)
    }

    pub fn switch_on(&self, machine: &str) -> Result<()> {
        let boot = self.config.pace.boot;
        self.host.log(format!("switch on {machine}"));
        self.wake_after(boot);
        self.change_instance(machine, |instance| {
            instance.switch.is_off = false;
            instance.switch.boots_at = (!instance.switch.fails_to_boot).then(|| Instant::now() + boot);
        })
    }

    pub fn finish_reboots(&self) -> Result<()> {
        let has_booted = |instance: &mut Instance| {
            let is_due = instance.switch.boots_at.take_if(|due| *due <= Instant::now()).is_some();
            (is_due && instance.power == Power::Off).then(|| instance.machine.clone())
        };
        let booted: Vec<_> = lock(&self.hardware).instances.iter_mut().filter_map(has_booted).collect();
        for machine in booted {
            // A kubelet that starts registers its Node, if that was deleted meanwhile.
            if self.cluster().node_of(&machine).is_none() {
                self.change_instance(&machine, |instance| {
                    if instance.has_registered {
                        instance.registers_at = Some(Instant::now());
                    }
                })?;
            }
            self.set_power(&machine, Power::On)?;
        }
        Ok(())
    }
}

impl Sandbox {
    /// How often a remediator or a host's spec has cut a Machine's power. A test's `kill` does not count.
    pub fn times_powered_off(&self, machine: &str) -> usize {
        self.cluster().instance(machine).map_or(0, |instance| instance.switch.times_switched_off)
    }
}
