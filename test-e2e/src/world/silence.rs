//! Freezes the programs of a master that loses power, so that it closes no connection.
//!
//! Killing a process closes its sockets, and its peers know at once. A frozen process keeps them open and answers
//! nothing, so its peers have to time out.

use super::World;
use crate::host::process::Signal;
use crate::lock::lock;
use crate::state::instance::{Etcd, Instance, Power};

impl Instance {
    /// Freezes its etcd and its API server, which from then on count as stopped.
    pub(crate) fn freeze_programs(&mut self) {
        let etcd = match self.etcd.clone() {
            Etcd::Starting(process) | Etcd::Answering(process) | Etcd::Stopping(process, _) => Some(process),
            Etcd::Stopped | Etcd::Simulated => None,
        };
        self.set_etcd(Etcd::Stopped);
        for process in etcd.into_iter().chain(self.api_server.take()) {
            process.signal(Signal::STOP);
            self.frozen.push(process);
        }
    }

    pub(crate) fn kill_frozen_programs(&mut self) {
        self.frozen.drain(..).for_each(|process| process.kill());
    }
}

impl World {
    /// Kills frozen processes once their address is needed again, or nothing is left that would call them.
    pub fn end_frozen_processes(&self) {
        if lock(&self.hardware).instances.iter().all(|instance| instance.frozen.is_empty()) {
            return;
        }
        let cluster = self.cluster();
        let hardware = &mut *lock(&self.hardware);
        for number in 0..hardware.instances.len() {
            let is_superseded = hardware.newest_at(hardware.instances[number].address) != Some(number);
            let instance = &mut hardware.instances[number];
            let is_forgotten = instance.power == Power::Terminated
                && cluster.machine(&instance.machine).is_none()
                && cluster.member_of(&instance.machine).is_none();
            if instance.power == Power::On || is_superseded || is_forgotten {
                instance.kill_frozen_programs();
            }
        }
    }
}
