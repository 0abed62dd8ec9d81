//! One run of a scenario: quorate is installed, the fault is caused, and a person stands by until it ends.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_e2e::openshift::Tempo;
use quorate_e2e::{Cluster, Kind, Object, Provisioning, Sandbox, Trace};
use serde_json::{Value, json};

use super::alarms::Alarms;
use super::person::{self, Ending};
use super::scenarios::Case;
use super::verdict::{self, Findings};

pub struct Play<'a> {
    pub sandbox: &'a Sandbox,
    pub case: Case,
    pace: Tempo,
    /// The masters that came with the cluster, beginning with the one that this run picks on.
    pub masters: Vec<String>,
    started: RefCell<Instant>,
    trace: RefCell<Trace>,
}

impl<'a> Play<'a> {
    pub fn new(sandbox: &'a Sandbox, case: Case, pace: Tempo, turn: usize) -> Self {
        let mut masters = sandbox.cluster().master_names();
        masters.rotate_left(turn % case.scenario.masters);
        Self { sandbox, case, pace, masters, started: Instant::now().into(), trace: RefCell::default() }
    }

    pub async fn run(&self) -> Result<()> {
        let mut install = vec!["install", "--image=registry.example.com/quorate"];
        install.extend(self.case.manages_members.then_some("--with=etcd-access"));
        // It gives up after seconds, and an API server that has just started on a busy machine can take longer.
        let mut tries_left = 5;
        while let Err(error) = self.quorate(&install).await {
            tries_left -= 1;
            ensure!(tries_left > 0, error);
        }

        // Alarms count from before the opt-in, and the trace begins after it.
        let (alarms, is_recording) = (RefCell::new(Alarms::default()), RefCell::new(false));
        let watch = self.sandbox.follow(|cluster| {
            alarms.borrow_mut().look(cluster);
            if *is_recording.borrow() {
                self.trace.borrow_mut().record(self.elapsed(), cluster);
            }
            None
        });
        let writer = self.sandbox.start_etcd_writer();
        let mut help = Ending::Unaided;
        let play = async {
            if !self.case.scenario.opts_in_itself {
                self.opt_in().await?;
            }
            self.started.replace(Instant::now());
            is_recording.replace(true);
            self.trace.borrow_mut().record(Duration::ZERO, &self.sandbox.cluster());
            tokio::select! {
                outcome = self.act_until_whole() => outcome,
                () = person::stand_by(self, &mut help) => Ok(()),
            }
        };
        let limit = Duration::from_secs(60 * if self.pace == Tempo::Real { 180 } else { 90 });
        let outcome = tokio::select! {
            outcome = tokio::time::timeout(limit, play) => outcome.context("it did not end").flatten(),
            never = watch => never,
        };
        let (time, cluster) = (self.elapsed(), self.sandbox.cluster());
        // The change that ended the run can have beaten the recorder.
        self.trace.borrow_mut().record(time, &cluster);
        let findings = Findings {
            case: self.case,
            ending: outcome.is_ok().then_some(help),
            time,
            replaced: self.replaced(&cluster),
            observations: self.sandbox.observations(),
            alarms: alarms.take(),
            writes: if cluster.has_quorum() { Some(writer.finish().await) } else { None },
        };
        let folder = std::env::temp_dir();
        std::fs::write(folder.join(verdict::TRACE_FILE), self.trace.borrow().to_string())?;
        std::fs::write(folder.join(verdict::ROW_FILE), findings.cells())?;
        outcome.and_then(|()| findings.judge())
    }

    async fn act_until_whole(&self) -> Result<()> {
        let scenario = self.case.scenario;
        (scenario.act)(self).await?;
        self.sandbox.follow(|cluster| self.is_whole(cluster, scenario.masters).then_some(())).await;
        Ok(())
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
            && self.replaced(cluster) >= *self.case.scenario.replaces.start()
    }

    fn replaced(&self, cluster: &Cluster) -> usize {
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

    /// Every setting is the default, but for time-outs that a scenario sits through when the pace is not real.
    async fn opt_in(&self) -> Result<()> {
        let mut spec = json!({"etcd": {"manageMembers": self.case.manages_members}, "rollout": {}});
        if self.pace != Tempo::Real && !self.case.scenario.keeps_its_patience {
            spec["repair"] = json!({"unhealthyAfter": "1m"});
            if self.case.scenario.sits_through_time_outs {
                spec["repair"]["startupTimeout"] = "8m".into();
                spec["repair"]["stuckAfter"] = "6m".into();
                spec["repair"]["upgradeTimeout"] = "6m".into();
                spec["rollout"]["maxAttempts"] = 2.into();
            }
        }
        self.sandbox.apply_control_plane(spec).await;
        self.await_adoption().await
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
        self.sandbox.mend_provisioning();
    }
}
