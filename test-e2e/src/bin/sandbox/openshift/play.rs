//! What a scenario does to the cluster, and the trace that records it.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quorate_e2e::openshift::Tempo;
use quorate_e2e::{Cluster, Kind, Object, Provisioning, Sandbox, Trace};
use serde_json::{Value, json};

pub struct Play<'a> {
    pub sandbox: &'a Sandbox,
    pub pace: Tempo,
    /// The masters that came with the cluster, beginning with the one that this run picks on.
    pub masters: Vec<String>,
    /// How many of them must be gone at the end.
    to_replace: usize,
    pub started: RefCell<Instant>,
    pub trace: RefCell<Trace>,
}

impl<'a> Play<'a> {
    /// `first` is the index of the master to pick on.
    pub fn new(sandbox: &'a Sandbox, pace: Tempo, first: usize, to_replace: usize) -> Self {
        let mut masters = sandbox.cluster().master_names();
        masters.rotate_left(first);
        Self { sandbox, pace, masters, to_replace, started: Instant::now().into(), trace: RefCell::default() }
    }

    /// Whether that many masters are healthy and calm, and quorate has nothing left to do.
    pub fn is_whole(&self, cluster: &Cluster, masters: usize) -> bool {
        let plane = cluster.control_plane();
        let is_at_rest = plane["status"]["observedGeneration"] == plane["metadata"]["generation"]
            && plane["status"]["replacement"].is_null()
            && !plane.is("Progressing")
            && !plane.is_deleting();
        cluster.is_steady(masters)
            && cluster.master_nodes().iter().all(|node| node.is("Ready"))
            && is_at_rest
            && self.replaced(cluster) >= self.to_replace
    }

    pub fn replaced(&self, cluster: &Cluster) -> usize {
        self.masters.iter().filter(|name| cluster.machine(name).is_none()).count()
    }

    /// Twice `unhealthyAfter`.
    pub fn too_long(&self) -> Duration {
        Duration::from_secs(if self.pace == Tempo::Real { 600 } else { 120 })
    }

    pub fn elapsed(&self) -> Duration {
        self.started.borrow().elapsed()
    }

    pub fn note(&self, word: &str, machine: Option<&str>) {
        self.trace.borrow_mut().note(self.elapsed(), word, machine);
    }

    pub async fn await_adoption(&self) -> Result<()> {
        let is_adopted = |cluster: &Cluster| {
            cluster.control_plane().is("Adopted") && cluster.control_plane().is("RepairAllowed")
        };
        self.sandbox.try_wait_for("adoption", is_adopted).await?;
        let most = self.sandbox.observations().most_masters;
        ensure!(most == self.masters.len(), "opting in made {most} masters");
        Ok(())
    }

    pub async fn quorate(&self, arguments: &[&str]) -> Result<()> {
        let output = self.sandbox.run_quorate(&[arguments, &["--yes"]].concat()).await;
        println!("$ quorate {}\n{}{}", arguments.join(" "), output.stdout, output.stderr);
        ensure!(output.status.success(), "`quorate {}` failed; see its output.log", arguments.join(" "));
        Ok(())
    }

    pub async fn delete(&self, machine: &str) {
        self.note("delete", Some(machine));
        self.sandbox.delete(Kind::MACHINE, machine).await;
    }

    pub fn power_off(&self, machine: &str) {
        self.note("power-off", Some(machine));
        self.sandbox.power_off(machine);
    }

    pub fn terminate(&self, machine: &str) {
        self.note("terminate", Some(machine));
        self.sandbox.terminate_instance(machine);
    }

    /// Returns once the installer has chosen its first master, with that master's name.
    pub async fn start_revision(&self) -> String {
        self.note("revision", None);
        let patch = json!({"spec": {"forceRedeploymentReason": "a scenario asks for it"}});
        self.sandbox.patch(Kind::ETCD, "cluster", patch).await;
        self.sandbox
            .follow(|cluster| cluster.installing_on(quorate_e2e::Operand::Etcd).map(str::to_owned))
            .await
    }

    /// Waits for a master that did not come with the cluster, and of which `has_come` holds.
    pub async fn successor(&self, has_come: impl Fn(&Cluster, &str) -> bool) -> String {
        let find = |cluster: &Cluster| {
            let is_new = |machine: &&Value| {
                !machine.is_deleting() && !self.masters.iter().any(|it| it == machine.name())
            };
            let mut new = cluster.masters().into_iter().filter(is_new).map(Object::name);
            new.find(|name| has_come(cluster, name)).map(str::to_owned)
        };
        self.sandbox.follow(find).await
    }

    /// Has the fault strike new masters from `start` until one of them has a Node.
    pub async fn spoil_first_successor(&self, fault: Provisioning, start: impl Future<Output = ()>) {
        self.sandbox.break_provisioning(fault);
        start.await;
        self.successor(|cluster, name| cluster.node_of(name).is_some()).await;
        self.sandbox.fix_provisioning();
    }
}
