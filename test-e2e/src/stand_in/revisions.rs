//! When a static-pod operator makes a new revision.

use anyhow::Result;
use serde_json::Value;

use super::installer::{Installer, listed_nodes};
use super::outcomes::first_error;
use super::timer::Timer;
use crate::config::Release;
use crate::lock::lock;
use crate::objects::object::{set_condition, truth};
use crate::state::cluster::Cluster;
use crate::state::faults::EtcdStep;
use crate::state::operand::{Inputs, Operand, number};
use crate::world::World;

const REVISIONS_FOR_A_NEW_NODE: u64 = 3;

/// One operator's revision and installer controllers.
#[derive(Default)]
pub struct RevisionController {
    installer: Installer,
    pruning: Timer,
    rendering: Timer,
}

/// The operators of the API server, the controller manager and the scheduler, which nothing gates.
pub async fn pass(world: &World, revision_controllers: &mut [RevisionController; 3]) -> Result<()> {
    let mut outcomes = Vec::new();
    for (operand, revision_controller) in Operand::ALL.into_iter().skip(1).zip(revision_controllers) {
        let cluster = world.cluster();
        let status = cluster.operator(operand)["status"].clone();
        outcomes.push(revision_controller.advance(world, &cluster, operand, status, true).await);
    }
    first_error(outcomes)
}

impl RevisionController {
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
        let is_due = self.is_due(world, cluster, operand, &new);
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
            self.rendering = Timer::default();
            remember(world, operand, latest, new, cluster.is_behind(operand));
        }
        Ok(())
    }

    fn is_due(&mut self, world: &World, cluster: &Cluster, operand: Operand, inputs: &Inputs) -> bool {
        let (pace, revisions) = (world.config.pace, &cluster.revisions[operand as usize]);
        // The signer drops a deleted Node's certificates only while no revision rolls, which starts one more.
        let can_prune = revisions.has_stale_certificates && !cluster.is_behind(operand);
        let has_pruned = self.pruning.has_held_for(world, can_prune, pace.certificate_pruning);
        // Separate controllers write a new Node's certificates and variables, and each write makes a revision.
        let has_new_node = inputs.nodes.iter().any(|node| !revisions.latest_inputs.nodes.contains(node))
            || revisions.a_new_node_needs_a_revision_after(cluster.latest_revision(operand));
        let has_rendered = self.rendering.has_held_for(world, has_new_node, pace.new_node_revision);
        let is_held = operand == Operand::Etcd && !lock(&world.faults).allows(EtcdStep::NewRevision, "");
        !is_held && if has_new_node { has_rendered } else { has_pruned || revisions.latest_inputs != *inputs }
    }
}

fn remember(world: &World, operand: Operand, revision: u64, inputs: Inputs, was_behind: bool) {
    let mut hardware = lock(&world.hardware);
    let revisions = &mut hardware.revisions[operand as usize];
    let (before, now) = (&revisions.latest_inputs.nodes, &inputs.nodes);
    let has_lost_a_node = before.iter().any(|node| !now.contains(node));
    // A new Node has all the certificates written afresh, whatever is rolling.
    let has_gained_a_node = now.iter().any(|node| !before.contains(node));
    revisions.has_stale_certificates =
        was_behind && !has_gained_a_node && (has_lost_a_node || revisions.has_stale_certificates);
    for node in now.iter().filter(|node| !before.contains(node)) {
        revisions.first_complete.insert(node.clone(), revision + REVISIONS_FOR_A_NEW_NODE - 1);
    }
    revisions.latest_inputs = inputs;
    drop(hardware);
    world.changed();
}
