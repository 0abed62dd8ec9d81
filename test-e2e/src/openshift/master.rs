//! A booted master, as its kubelet and its pods see it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Setup;
use crate::state::instance::{Etcd, Instance};
use crate::world::World;

pub const TICK: Duration = Duration::from_millis(500);

/// A master, from one boot until it loses power.
pub struct Master {
    pub world: Arc<World>,
    /// As it was at the boot.
    pub instance: Instance,
}

impl Master {
    pub fn setup(&self) -> &Setup {
        self.world.config.openshift_setup()
    }

    pub fn on_disk(&self, path: &str) -> PathBuf {
        self.world.host.data_folder.join(self.instance.member_name()).join(path.trim_start_matches('/'))
    }

    pub fn is_this_boot(&self, now: &Instance) -> bool {
        now.power_changed_at == self.instance.power_changed_at
    }

    pub fn set_etcd(&self, etcd: Etcd) {
        let _ = self.world.change_instance(&self.instance.machine, |instance| {
            if self.is_this_boot(instance) {
                instance.set_etcd(etcd);
            }
        });
    }

    pub fn log(&self, line: impl AsRef<str>) {
        self.world.host.log(format!("kubelet of {}: {}", self.instance.machine, line.as_ref()));
    }
}
