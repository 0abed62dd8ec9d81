//! The faults that a test can cause in the cloud and in the etcd operator.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};

use super::Sandbox;
use crate::config::Mode;
use crate::config::stand_ins::StandIn;
use crate::host::api::Call;
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::state::faults::{EtcdStep, Faults, Provisioning};
use crate::state::instance::Power;
use crate::state::member::Change;
use crate::state::operand::Operand;

impl Sandbox {
    /// Stops the master's programs without a word to their peers. Its Node turns Unknown after the configured grace.
    pub fn power_off(&self, machine: &str) {
        self.must(self.world.set_power(machine, Power::Off));
    }

    pub fn power_on(&self, machine: &str) {
        self.must(self.world.set_power(machine, Power::On));
    }

    /// Powers a master off, and waits until its Node, its guard and the budget show that.
    pub async fn kill(&self, machine: &str) {
        self.power_off(machine);
        self.wait_for(&format!("{machine} to look dead"), |cluster| {
            let is_down = |object: Option<&Value>| object.is_none_or(|object| !object.is("Ready"));
            let ready_guards = cluster.all(Kind::POD).into_iter().filter(|pod| pod.is("Ready")).count();
            is_down(cluster.node_of(machine))
                && is_down(cluster.guard_of(machine))
                && cluster.budget()["status"]["currentHealthy"].as_u64() <= Some(ready_guards as u64)
        })
        .await;
    }

    /// As [`Sandbox::kill`], but a remediator's reboot does not bring the master back.
    pub async fn kill_for_good(&self, machine: &str) {
        self.must(self.world.change_instance(machine, |instance| instance.switch.fails_to_boot = true));
        self.kill(machine).await;
    }

    /// Has a dead master's Node and guard say that they failed this long ago.
    pub async fn backdate_outage(&self, machine: &str, by: Duration) {
        let since = (Utc::now() - by).to_rfc3339_opts(SecondsFormat::Secs, true);
        let cluster = self.cluster();
        for (kind, object) in [(Kind::NODE, cluster.node_of(machine)), (Kind::POD, cluster.guard_of(machine))]
        {
            let Some(object) = object else { continue };
            let mut ready = object.condition("Ready").clone();
            ready["lastTransitionTime"] = since.as_str().into();
            // Repair may have got there first.
            self.try_patch(
                kind,
                &format!("{}/status", object.name()),
                json!({"status": {"conditions": [ready]}}),
            )
            .await;
        }
    }

    /// Terminates the instance behind the Machine API's back. The Machine turns Failed, and the cloud
    /// controller deletes the Node once that is missed.
    pub fn terminate_instance(&self, machine: &str) {
        self.must(self.world.set_power(machine, Power::Terminated));
    }

    /// A Node that is not Ready takes its pods' readiness with it, while its etcd carries on.
    pub fn set_node_ready(&self, machine: &str, ready: bool) {
        self.must(self.world.change_instance(machine, |instance| instance.node_is_ready = ready));
    }

    /// Fails the guard's probe and nothing else.
    pub fn set_guard_ready(&self, machine: &str, ready: bool) {
        self.must(self.world.change_instance(machine, |instance| instance.guard_is_ready = ready));
    }

    /// Kills a master's etcd and keeps it down, whatever revision comes. Its Node stays Ready.
    pub fn set_etcd_running(&self, machine: &str, running: bool) {
        self.must(self.world.change_instance(machine, |instance| {
            instance.etcd_is_broken = !running;
            if !running {
                instance.kill_etcd();
            }
        }));
    }

    /// Restarts a master's API server, which then connects only to its own etcd member. If that member restarts, the
    /// server's connections move to another.
    pub async fn restart_api_server(&self, machine: &str) {
        self.must(self.world.change_instance(machine, |instance| instance.stop_api_server()));
        self.wait_for(&format!("the API server on {machine}"), |cluster| {
            cluster.instance(machine).is_some_and(|instance| instance.is_serving)
        })
        .await;
    }

    /// Has a master's API server never get ready after its next restart, or fixes it.
    pub fn set_api_server_crash_looping(&self, machine: &str, crashing: bool) {
        self.must(self.world.change_instance(machine, |instance| {
            instance.api_server_crashes_in_next_revision = crashing;
            instance.api_server_is_crashing &= crashing;
        }));
    }

    /// Puts a pod on a master's Node that its budget never lets go. Deleting the pod, whose name this
    /// returns, in the namespace `default` frees the drain.
    pub async fn block_drain(&self, machine: &str) -> String {
        let name = format!("immovable-{machine}");
        let metadata = json!({"name": name, "namespace": "default", "labels": {"immovable": machine}});
        let node = self.must(self.world.change_instance(machine, |instance| instance.node.clone()));
        let budget = json!({"minAvailable": 1, "selector": {"matchLabels": metadata["labels"]}});
        let pod = json!({"nodeName": node, "containers": [{"name": "app", "image": "app"}]});
        for (kind, spec) in [(Kind::BUDGET, budget), (Kind::POD, pod)] {
            let object = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec});
            self.create(&object).await;
        }
        // A pod that does not run yet is evicted whatever its budget says.
        self.wait_for("the pod to run", |cluster| {
            cluster.find(Kind::POD.within("default"), &name).is_some_and(|pod| pod.is("Ready"))
        })
        .await;
        name
    }

    /// Has the kubelet register a Node that is late, or was deleted.
    pub fn register_node(&self, machine: &str) {
        self.must(
            self.world.change_instance(machine, |instance| instance.registers_at = Some(Instant::now())),
        );
    }

    /// Removes a Machine and leaves its instance, Node and member, as restoring an older backup does.
    pub async fn forget_machine(&self, machine: &str) {
        let was_on = self.switch(StandIn::Provider, false).await;
        self.patch(Kind::MACHINE, machine, json!({"metadata": {"finalizers": null}})).await;
        self.must(self.send_until_answered(Call::Delete(&json!({})), &Kind::MACHINE.path(machine)).await);
        self.wait_for(&format!("{machine} to go"), |cluster| cluster.machine(machine).is_none()).await;
        self.switch(StandIn::Provider, was_on).await;
    }

    pub fn break_provisioning(&self, fault: Provisioning) {
        self.break_provisioning_where(|_| true, fault);
    }

    /// Applies to the Machines whose providerSpec fits. The newest fault that fits wins.
    pub fn break_provisioning_where(
        &self,
        fits: impl Fn(&Value) -> bool + Send + 'static,
        fault: Provisioning,
    ) {
        self.change_faults(|faults| faults.provisioning.push((Box::new(fits), fault)));
    }

    pub fn fix_provisioning(&self) {
        self.change_faults(|faults| faults.provisioning.clear());
    }

    /// Holds a step for every master, those to come included, but for ones that are allowed by name.
    pub fn hold_etcd(&self, step: EtcdStep) {
        self.change_faults(|faults| faults.holds.insert((step, None), true));
    }

    pub fn hold_etcd_for(&self, step: EtcdStep, machine: &str) {
        self.change_faults(|faults| faults.holds.insert((step, Some(machine.to_owned())), true));
    }

    /// Lifts every hold on a step.
    pub fn allow_etcd(&self, step: EtcdStep) {
        self.change_faults(|faults| faults.holds.retain(|(held, _), _| *held != step));
    }

    pub fn allow_etcd_for(&self, step: EtcdStep, machine: &str) {
        self.change_faults(|faults| faults.holds.insert((step, Some(machine.to_owned())), false));
    }

    /// Among healthy voters that are deleting, these go first, in this order.
    pub fn set_removal_order(&self, machines: &[&str]) {
        self.change_faults(|faults| {
            faults.removal_order = machines.iter().map(ToString::to_string).collect()
        });
    }

    /// Has the etcd operator delete the budget or put it back, and waits for that.
    pub async fn suppress_budget(&self, suppressed: bool) {
        self.change_faults(|faults| faults.budget_is_suppressed = suppressed);
        self.wait_for("the budget to follow", |cluster| cluster.budget().is_null() == suppressed).await;
    }

    /// Has the etcd operator fill `etcd-endpoints` from the master Nodes, keyed by name, as it does while a silent
    /// member keeps it from listing the members. Waits until the list shows that, or its end.
    pub async fn list_nodes_as_voters(&self, is_listing: bool) {
        self.change_faults(|faults| faults.nodes_are_listed_as_voters = is_listing);
        self.wait_for("etcd-endpoints to follow", |cluster| cluster.lists_nodes_as_voters() == is_listing)
            .await;
    }

    /// Restarts the etcd operator so that it misses a revision under way: if a member could be removed but for a Node
    /// that is behind, one is.
    pub fn restart_etcd_operator(&self) {
        self.change_faults(|faults| faults.etcd_operator_has_just_started = true);
    }

    /// Has the MachineSet controller's next adoptions go by a stale copy of the Machine, so that each meets a conflict.
    pub fn conflict_adoptions(&self, count: usize) {
        self.change_faults(|faults| faults.adoptions_to_conflict = count);
    }

    /// Changes an input of the operand's revisions, as a rotated certificate does. etcd's quorum check
    /// can hold the revision back.
    pub fn request_revision(&self, operand: Operand) {
        lock(&self.world.hardware).revisions[operand as usize].requests += 1;
        self.world.changed();
    }

    /// Does what a person would do with `etcdctl member remove`.
    pub async fn remove_member(&self, machine: &str) {
        self.eventually(&format!("etcd to remove the member of {machine}"), async || {
            match self.cluster().member_of(machine) {
                Some(member) => self.world.change_members(Change::Remove(member.id)).await.is_ok(),
                None => true,
            }
        })
        .await;
    }

    pub(crate) fn change_faults<T>(&self, change: impl FnOnce(&mut Faults) -> T) {
        change(&mut lock(&self.world.faults));
        self.world.wake();
    }

    /// How often a remediator or a host's spec has cut a Machine's power. A test's `kill` does not count.
    pub fn times_powered_off(&self, machine: &str) -> usize {
        self.cluster().instance(machine).map_or(0, |instance| instance.switch.times_switched_off)
    }

    /// Cuts a master's etcd off from every other member, or joins it again. Its Node stays Ready. So does its guard,
    /// whose probe is a local read.
    pub fn set_etcd_isolated(&self, machine: &str, is_isolated: bool) {
        self.must(self.try_set_etcd_isolated(machine, is_isolated));
    }

    pub fn try_set_etcd_isolated(&self, machine: &str, is_isolated: bool) -> Result<()> {
        let config = &self.world.config;
        ensure!(
            config.mode == Mode::Light || config.can_partition_etcd,
            "these members reach each other directly; ask for Config::partitionable_etcd"
        );
        self.world.change_instance(machine, |instance| instance.etcd_is_isolated = is_isolated)
    }
}
