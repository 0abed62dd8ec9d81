//! The etcd operator's check of whether a new revision is safe.

use std::time::Instant;

use crate::state::cluster::Cluster;
use crate::state::operand::Operand;
use crate::world::World;

/// Switches the check off, as a restore needs.
const OVERRIDE: &str = "useUnsupportedUnsafeNonHANonProductionUnstableEtcd";

/// Whether etcd could spare a member when it was last asked, and when that was.
#[derive(Default)]
pub struct QuorumCheck(Option<(bool, Instant)>);

impl QuorumCheck {
    /// It passes whenever any Node is behind, and otherwise goes by cached health.
    pub fn passes(&mut self, world: &World, cluster: &Cluster) -> bool {
        self.0.take_if(|(_, asked)| asked.elapsed() >= world.config.pace.health_cache);
        let (is_tolerant, _) = *self.0.get_or_insert_with(|| {
            // The original counts learners too.
            let healthy = cluster.members.iter().filter(|member| member.is_live).count();
            (healthy > cluster.members.len() / 2 + 1, Instant::now())
        });
        let is_single_node = world.config.masters <= 1;
        let is_off = cluster.operator(Operand::Etcd)["spec"]["unsupportedConfigOverrides"][OVERRIDE] == true;
        is_tolerant || is_single_node || is_off || world.is_seeding() || cluster.is_behind(Operand::Etcd)
    }
}
