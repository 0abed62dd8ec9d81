//! A sandbox with quorate in it, and the questions that most scenarios ask.

use std::{ops::Deref, time::Duration};

use quorate_e2e::{Cluster, Config, Kind, Object, Quorate, QuorateOptions, Sandbox, StandIn, Step};
use serde_json::{Value, json};

pub const PREFIX: &str = "controlplane.machine.openshift.io/";
pub const SLOT: &str = "controlplane.machine.openshift.io/slot";
pub const NODE_FINALIZER: &str = "controlplane.machine.openshift.io/etcd-quorum";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// Outlasts `SETTLE_TIME`, and the other time-outs that tests set to a second. It does not show that quorate has run.
pub const A_WHILE: Duration = Duration::from_secs(1);
/// Outlasts the gap before the sandbox's last revision, and keeps the tests short.
pub const SETTLE_TIME: &str = "0.4s";

pub struct Rig {
    pub quorate: Quorate,
    sandbox: Sandbox,
}

impl Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Rig {
    /// quorate runs, and the cluster has not opted in.
    pub async fn running(config: Config) -> Self {
        let sandbox = config.quorate_crd().start().await;
        Self { quorate: sandbox.start_quorate().await, sandbox }
    }

    pub fn around(sandbox: Sandbox, options: QuorateOptions) -> Self {
        Self { quorate: sandbox.spawn_quorate(options), sandbox }
    }

    pub async fn adopted(config: Config, spec: Value) -> Self {
        let rig = Self::running(config).await;
        rig.opt_in(spec).await;
        rig
    }

    /// Adopts the masters, with the sandbox's HAProxy in the spec.
    pub async fn balanced(config: Config, mut spec: Value) -> Self {
        let rig = Self::running(config.haproxy()).await;
        spec["loadBalancers"]["haproxy"] = json!([rig.haproxy().spec()]);
        rig.opt_in(spec).await;
        rig.wait_for_condition("LoadBalancersSynced", "True InStep").await;
        rig
    }

    pub async fn opt_in(&self, mut spec: Value) {
        if spec["rollout"]["settleTime"].is_null() {
            spec["rollout"]["settleTime"] = SETTLE_TIME.into();
        }
        self.apply_control_plane(spec).await;
        self.wait_for("the adoption", |cluster| {
            let actions = cluster.control_plane()["status"]["reconcileActions"].as_object();
            let is_done = |action: &str| actions.is_some_and(|actions| actions[action]["status"] == "True");
            cluster.control_plane().is("Adopted")
                && ["HealthCheckInPlace", "MachineSetsInPlace", "NodesProtected"].into_iter().all(is_done)
        })
        .await;
    }

    pub async fn edit(&self, spec: Value) {
        self.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": spec})).await;
    }

    pub async fn ask_to_replace(&self, machine: &str) {
        let annotations = json!({format!("{PREFIX}replace"): ""});
        self.patch(Kind::MACHINE, machine, json!({"metadata": {"annotations": annotations}})).await;
    }

    /// Waits for a condition's status and reason, such as `False Paused`, about the present spec.
    /// Returns its message.
    pub async fn wait_for_condition(&self, kind: &str, expected: &str) -> String {
        let description = format!("{kind} to read {expected}");
        let cluster = self.wait_for(&description, |cluster| cluster.reads(kind) == expected).await;
        cluster.control_plane().condition(kind)["message"].text().to_owned()
    }

    /// Waits until status says that a master waits for this reason, and returns the message.
    pub async fn wait_until_held(&self, machine: &str, reason: &str) -> String {
        let description = format!("{machine} to wait with reason {reason}");
        let is_held = |cluster: &Cluster| cluster.status_of(machine)["waitingFor"]["reason"] == reason;
        let cluster = self.wait_for(&description, is_held).await;
        cluster.status_of(machine)["waitingFor"]["message"].text().to_owned()
    }

    /// Kills a voter that the etcd operator can remove, and lets quorate close its set before anything deletes it. On
    /// OpenShift quorate has minutes for that. Here a busy machine could have the set make a successor, which quorate
    /// would then delete.
    pub async fn kill_until_closed(&self, machine: &str) {
        let slot =
            self.cluster().machine(machine).and_then(|it| it.label(SLOT)?.parse().ok()).expect("a slot");
        let was_on = self.switch(StandIn::HealthChecks, false).await;
        self.kill(machine).await;
        self.wait_for(&format!("the set of slot {slot} to be closed"), |cluster| cluster.is_closed(slot))
            .await;
        self.switch(StandIn::HealthChecks, was_on).await;
    }

    /// Waits until these Machines are gone and the control plane is whole again.
    pub async fn wait_until_replaced(&self, gone: &[&str], masters: usize) -> Cluster {
        self.wait_for(&format!("a whole control plane without {gone:?}"), |cluster| {
            gone.iter().all(|name| cluster.machine(name).is_none()) && cluster.is_whole(masters)
        })
        .await
    }

    /// Waits for the `nth` master that was created since the start, counted from 1.
    pub async fn wait_for_new_master(&self, nth: usize) -> String {
        let created = || self.observations().machines(Step::Created).get(nth - 1).map(ToString::to_string);
        self.wait_for(&format!("new master number {nth}"), |_| created().is_some()).await;
        created().unwrap()
    }

    /// The masters that were created and those that were deleted, since the start.
    pub fn churn(&self) -> (usize, Vec<String>) {
        let seen = self.observations();
        let deleted = seen.machines(Step::Deleted).into_iter().map(str::to_owned).collect();
        (seen.machines(Step::Created).len(), deleted)
    }

    /// Asserts that the condition holds for `A_WHILE`, and on through a plan that quorate makes after that.
    pub async fn stays(&self, description: &str, condition: impl FnMut(&Cluster) -> bool) {
        self.stays_past(description, A_WHILE, condition).await;
    }

    /// As `stays`, where a longer time-out of quorate's must pass before it could act.
    pub async fn stays_past(
        &self,
        description: &str,
        time_out: Duration,
        condition: impl FnMut(&Cluster) -> bool,
    ) {
        let end = async {
            tokio::time::sleep(time_out).await;
            self.wait_for_a_live_plan(&self.quorate).await;
        };
        self.holds_until(description, end, condition).await;
    }

    /// Asserts that no master has been created or deleted, and that quorate's next plan leaves it so.
    pub async fn assert_untouched(&self) {
        self.stays("no master is created or deleted", |_| self.churn() == (0, vec![])).await;
    }

    /// With no ControlPlane quorate plans nothing, and it is the garbage collector that could delete a master.
    pub async fn assert_untouched_after_opt_out(&self) {
        assert!(self.cluster().control_plane().is_null());
        stays_past_collection(self, "no master is created or deleted", |_| self.churn() == (0, vec![])).await;
    }

    pub async fn wait_until_idle(&self) {
        wait_until_idle(self, &self.quorate).await;
    }

    /// quorate's writes to anything but its own object and its Events.
    pub fn writes_to_others(&self) -> Vec<String> {
        let writes = self.proxy().writes().into_iter();
        let others = writes.filter(|write| !["controlplanes", "events"].contains(&write.resource.as_str()));
        others.map(|write| write.to_string()).collect()
    }

    pub async fn wait_for_event(&self, reason: &str) {
        let has_it = |cluster: &Cluster| cluster.events().iter().any(|event| event["reason"] == reason);
        self.wait_for(&format!("the Event {reason}"), has_it).await;
    }
}

pub trait ControlPlaneView {
    fn status(&self) -> &Value;
    fn status_of(&self, machine: &str) -> &Value;
    /// A condition's status and reason, or nothing if it is about an older spec.
    fn reads(&self, condition: &str) -> String;
    /// Steady, with one Machine in each set, and quorate has nothing under way.
    fn is_whole(&self, masters: usize) -> bool;
    fn set_of(&self, slot: usize) -> &Value;
    fn is_closed(&self, slot: usize) -> bool;
    fn health_check(&self) -> &Value;
    fn sizes(&self) -> Vec<&str>;
}

impl ControlPlaneView for Cluster {
    fn status(&self) -> &Value {
        &self.control_plane()["status"]
    }

    fn status_of(&self, machine: &str) -> &Value {
        self.status()["machines"]
            .items()
            .iter()
            .find(|entry| entry["name"] == machine)
            .unwrap_or(&Value::Null)
    }

    fn reads(&self, condition: &str) -> String {
        let condition = self.control_plane().condition(condition);
        match condition["observedGeneration"] == self.control_plane()["metadata"]["generation"] {
            true => format!("{} {}", condition["status"].text(), condition["reason"].text()),
            false => String::new(),
        }
    }

    fn is_whole(&self, masters: usize) -> bool {
        let status = self.status();
        self.is_steady(masters)
            && self.master_names().iter().all(|name| self.status_of(name)["ready"] == true)
            && (status["replicas"] == masters && status["voters"] == masters)
            && status["replacement"].is_null()
            && self.reads("Adopted") == "True Adopted"
            && self.masters().iter().all(|machine| machine.controller().is_some())
    }

    fn set_of(&self, slot: usize) -> &Value {
        let sets = self.all(Kind::MACHINE_SET);
        sets.into_iter().find(|set| set.label(SLOT) == Some(&slot.to_string())).unwrap_or(&Value::Null)
    }

    fn is_closed(&self, slot: usize) -> bool {
        self.set_of(slot)["spec"]["template"].label(&format!("{PREFIX}closed")).is_some()
    }

    fn health_check(&self) -> &Value {
        self.find(Kind::HEALTH_CHECK, "control-plane").unwrap_or(&Value::Null)
    }

    fn sizes(&self) -> Vec<&str> {
        self.masters().iter().map(|machine| machine.provider_spec()["instanceType"].text()).collect()
    }
}

/// Asserts that the condition holds for `A_WHILE`, and on until the garbage collector has shown that it runs.
pub async fn stays_past_collection(
    sandbox: &Sandbox,
    description: &str,
    condition: impl FnMut(&Cluster) -> bool,
) {
    let end = async {
        tokio::time::sleep(A_WHILE).await;
        sandbox.wait_for_the_garbage_collector().await;
    };
    sandbox.holds_until(description, end, condition).await;
}

/// Waits until quorate's writes have paused for `A_WHILE`, and it has then ended a pass with none.
pub async fn wait_until_idle(sandbox: &Sandbox, quorate: &Quorate) {
    quorate.proxy().wait_until_quiet(A_WHILE).await;
    sandbox.wait_for_an_idle_pass(quorate).await;
}

pub fn hostile() -> Config {
    Config::light().hostile_etcd(Duration::from_millis(500))
}

/// Asserts that these masters run, and that nothing of quorate's is left on them or beside them.
#[track_caller]
pub fn assert_handed_back(cluster: &Cluster, masters: &[&str]) {
    assert_eq!(cluster.master_names(), masters);
    for machine in cluster.masters() {
        let (metadata, hooks) = (&machine["metadata"], &machine["spec"]["lifecycleHooks"]);
        let traces = json!([metadata["labels"], metadata["annotations"], hooks]).to_string();
        assert!(!traces.contains(PREFIX) && !traces.contains("quorate"), "{traces}");
        assert!(machine.controller().is_none() && !machine.is_deleting(), "{machine}");
    }
    for node in cluster.master_nodes() {
        assert!(!node["metadata"].to_string().contains(PREFIX), "{node}");
    }
    assert_eq!(cluster.all(Kind::MACHINE_SET).len() + cluster.all(Kind::HEALTH_CHECK).len(), 0);
}
