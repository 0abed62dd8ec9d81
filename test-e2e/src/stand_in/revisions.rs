//! When a static-pod operator makes a new revision.

use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use super::first_error;
use super::installer::{Installer, listed_nodes};
use crate::object::{set_condition, truth};
use crate::operand::{Inputs, Operand, number};
use crate::world::World;
use crate::{Cluster, Release, lock};

/// One operator's revision and installer controllers.
#[derive(Default)]
pub struct Rollout {
    installer: Installer,
    calm_since: Option<Instant>,
}

/// The operators of the API server, the controller manager and the scheduler, which nothing gates.
pub async fn pass(world: &World, rollouts: &mut [Rollout; 3]) -> Result<()> {
    let mut outcomes = Vec::new();
    for (operand, rollout) in Operand::ALL.into_iter().skip(1).zip(rollouts) {
        let cluster = world.cluster();
        let status = cluster.operator(operand)["status"].clone();
        outcomes.push(rollout.advance(world, &cluster, operand, status, true).await);
    }
    first_error(outcomes)
}

impl Rollout {
    /// Writes `status` with one step taken: a Node listed, a revision made, or the installer's next.
    pub async fn advance(
        &mut self,
        world: &World,
        cluster: &Cluster,
        operand: Operand,
        mut status: Value,
        passes_quorum_check: bool,
    ) -> Result<()> {
        let object = cluster.operator(operand);
        if object.is_null() || cluster.members.is_empty() {
            return Ok(());
        }
        let (old, new) = (&cluster.revisions[operand as usize].latest_inputs, cluster.inputs(operand));
        // Up to 4.17 the check guards the writing of the inputs, and not the revision that follows.
        let may_start = passes_quorum_check
            || world.config.release == Release::UpTo4_17 && old.endpoints != new.endpoints;
        let is_due = self.prunes_certificates(world, cluster, operand) || *old != new;
        let mut entries = listed_nodes(world, cluster, operand);
        let mut latest = cluster.latest_revision(operand);
        let mut starts = false;
        if world.is_seeding() {
            lock(&world.hardware).revisions[operand as usize].latest_inputs = new.clone();
        } else if entries == cluster.node_statuses(operand) {
            starts = is_due && may_start;
            if starts {
                latest += 1;
            } else {
                entries = self.installer.step(world, cluster, operand)?;
            }
        }

        let is_behind = entries.iter().any(|entry| number(&entry["currentRevision"]) != latest);
        set_condition(&mut status, "NodeInstallerProgressing", truth(is_behind), "", "");
        if operand == Operand::Etcd {
            let is_degraded = cluster.members.iter().any(|member| !member.is_live);
            set_condition(&mut status, "EtcdMembersDegraded", truth(is_degraded), "", "");
        }
        status["latestAvailableRevision"] = latest.into();
        status["nodeStatuses"] = entries.into();
        world.set_status(operand.kind(), object, status).await?;
        if starts {
            remember(world, operand, new, cluster.is_behind(operand));
        }
        Ok(())
    }

    /// The signer drops a deleted Node's certificates only while no revision rolls, which starts one more.
    fn prunes_certificates(&mut self, world: &World, cluster: &Cluster, operand: Operand) -> bool {
        let delay = world.config.pace.certificate_pruning;
        if !cluster.revisions[operand as usize].has_stale_certificates || cluster.is_behind(operand) {
            self.calm_since = None;
            return false;
        }
        let calm_since = self.calm_since.get_or_insert_with(|| {
            world.wake_after(delay);
            Instant::now()
        });
        calm_since.elapsed() >= delay
    }
}

fn remember(world: &World, operand: Operand, inputs: Inputs, was_behind: bool) {
    let mut hardware = lock(&world.hardware);
    let revisions = &mut hardware.revisions[operand as usize];
    let (before, now) = (&revisions.latest_inputs.nodes, &inputs.nodes);
    let has_lost_a_node = before.iter().any(|node| !now.contains(node));
    // A new Node has all the certificates written afresh, whatever is rolling.
    let has_gained_a_node = now.iter().any(|node| !before.contains(node));
    revisions.has_stale_certificates =
        was_behind && !has_gained_a_node && (has_lost_a_node || revisions.has_stale_certificates);
    revisions.latest_inputs = inputs;
    drop(hardware);
    world.changed();
}
