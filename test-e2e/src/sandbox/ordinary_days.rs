//! The routine procedures of OpenShift's documentation that drain, stop or reboot a master.

use std::time::Duration;

use serde_json::json;

use super::Sandbox;
use crate::objects::kind::Kind;
use crate::objects::object::{MAINTENANCE_LABEL, Object, set_condition};
use crate::state::cluster::Cluster;
use crate::state::operand::Operand;

impl Sandbox {
    /// Runs the real `kubectl drain`, which evicts the guard and leaves etcd running.
    pub async fn drain(&self, machine: &str) {
        let node = self.node_name(machine);
        self.kubectl(&["drain", &node, "--force", "--ignore-daemonsets", "--delete-emptydir-data"])
            .await
            .success();
    }

    /// Returns once the master has a Ready guard again.
    pub async fn uncordon(&self, machine: &str) {
        self.patch(Kind::NODE, &self.node_name(machine), json!({"spec": {"unschedulable": null}})).await;
        self.follow(|cluster| cluster.guard_of(machine).filter(|guard| guard.is("Ready")).map(drop)).await;
    }

    /// Labels the Node as a NodeMaintenance does, or takes that off.
    pub async fn set_maintenance(&self, machine: &str, is_on: bool) {
        let labels = json!({MAINTENANCE_LABEL: is_on.then_some("true")});
        self.patch(Kind::NODE, &self.node_name(machine), json!({"metadata": {"labels": labels}})).await;
    }

    /// Keeps the master off until its Node has been unready for that long, and returns once the Node is Ready.
    pub async fn reboot(&self, machine: &str, taking: Duration) {
        let is_ready = |cluster: &Cluster| cluster.node_of(machine).is_some_and(|node| node.is("Ready"));
        self.power_off(machine);
        self.follow(|cluster| (!is_ready(cluster)).then_some(())).await;
        tokio::time::sleep(taking).await;
        self.power_on(machine);
        self.follow(|cluster| is_ready(cluster).then_some(())).await;
    }

    /// As a person does to have it register again, which [`Sandbox::register_node`] then does.
    pub async fn delete_node(&self, machine: &str) {
        self.delete(Kind::NODE, &self.node_name(machine)).await;
    }

    /// Has the provider lose sight of an instance that runs on, as it does with the wrong credentials.
    pub async fn fail_wrongly(&self, machine: &str) {
        let mut status = self.get(Kind::MACHINE, machine).await["status"].take();
        set_condition(&mut status, "InstanceExists", "False", "InstanceMissing", "no such instance");
        (status["phase"], status["errorMessage"]) = ("Failed".into(), "The instance cannot be found.".into());
        self.patch_status(Kind::MACHINE, machine, status).await;
    }

    /// Plays an upgrade that changes etcd. Its operator deletes the budget and every guard until the revision has
    /// ended, and then each master is drained and rebooted in turn.
    pub async fn upgrade(&self, each_reboot: Duration) {
        let masters = self.cluster().master_names();
        self.set_upgrading(true).await;
        self.change_faults(|faults| faults.guards_are_suppressed = true);
        self.suppress_budget(true).await;
        self.wait_for("the guards to go", |it| masters.iter().all(|name| it.guard_of(name).is_none())).await;
        let next = self.cluster().latest_revision(Operand::Etcd) + 1;
        self.request_revision(Operand::Etcd);
        let has_it = |it: &Cluster, name| it.revisions_of(Operand::Etcd, name).is_some_and(|it| it.0 >= next);
        self.wait_for("the new etcd", |cluster| masters.iter().all(|name| has_it(cluster, name))).await;
        self.change_faults(|faults| faults.guards_are_suppressed = false);
        self.suppress_budget(false).await;
        for master in &masters {
            self.wait_for("a steady cluster", |cluster| cluster.is_steady(masters.len())).await;
            self.drain(master).await;
            self.reboot(master, each_reboot).await;
            self.uncordon(master).await;
        }
        self.set_upgrading(false).await;
    }

    fn node_name(&self, machine: &str) -> String {
        self.must(self.world.change_instance(machine, |instance| instance.node.clone()))
    }
}
