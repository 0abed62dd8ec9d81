//! Reboots a master by its power switch, as a remediator or the bare-metal operator does.

use std::time::Instant;

use anyhow::Result;

use super::World;
use crate::lock::lock;
use crate::state::instance::{Instance, Power};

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
