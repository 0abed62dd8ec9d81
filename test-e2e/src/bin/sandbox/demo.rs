//! A narrated run: adoption, a plain revision, a replacement, a repair, a resize, and a bad resize that is undone.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use quorate_e2e::{Cluster, Config, Kind, Object, Observations, Operand, Provisioning, Sandbox, Step};
use serde_json::json;

use crate::control_plane;

const LARGER: &str = "m6i.2xlarge";
const SOLD_OUT: &str = "m6i.32xlarge";

pub async fn run() -> Result<()> {
    let started = Instant::now();
    println!("== Starting three masters, each a real etcd member and kube-apiserver, behind HAProxy");
    let sandbox = Sandbox::start(Config::stacked().restarting_api_servers().quorate_crd()).await?;
    let mut narrator =
        Narrator { sandbox: &sandbox, started, steps_told: 0, restarts_told: 0, events_told: HashSet::new() };
    let outcome = perform(&sandbox, &mut narrator).await;
    outcome.inspect_err(|_| {
        eprintln!("{}", sandbox.cluster());
        sandbox.keep_logs();
    })
}

async fn perform(sandbox: &Sandbox, narrator: &mut Narrator<'_>) -> Result<()> {
    let [deleted, killed, _] = sandbox.first_masters();
    sandbox.start_quorate().await;
    let writer = sandbox.start_writer();
    narrator.say("quorate is running, and a client writes through HAProxy with no retries");

    println!("\n== Applying one ControlPlane\n");
    let control_plane = control_plane::with_short_waits(sandbox);
    serde_saphyr::to_string(&control_plane)?.lines().for_each(|line| println!("    {line}"));
    println!();
    sandbox.apply(&control_plane).await;
    narrator.until("the masters to be adopted", is_whole).await?;
    narrator.show("controlplane,machinesets").await;

    println!("== Starting a revision of etcd, as a rotated certificate does\n");
    let degradations = sandbox.observations().degradations.len();
    sandbox.request_revision(Operand::Etcd);
    narrator.until("the revision", is_whole).await?;
    ensure_never_degraded(sandbox, degradations, "the revision")?;

    println!("\n== Deleting {deleted}\n");
    sandbox.delete(Kind::MACHINE, deleted).await;
    narrator
        .until("the replacement", |cluster| cluster.machine(deleted).is_none() && is_whole(cluster))
        .await?;
    narrator.show("machines").await;

    println!("== Killing {killed}\n");
    sandbox.power_off(killed);
    narrator.until("the repair", |cluster| cluster.machine(killed).is_none() && is_whole(cluster)).await?;
    narrator.show("controlplane,machines").await;

    println!("== Resizing every master to {LARGER} with one edit\n");
    let degradations = sandbox.observations().degradations.len();
    resize(sandbox, LARGER).await;
    let end = narrator.until("the resize", |cluster| reason(cluster, "UpToDate") == "UpToDate").await?;
    ensure!(end.revisions_are_done(), "UpToDate came before the last revision had ended");
    narrator.until("a whole control plane", is_whole).await?;
    ensure_never_degraded(sandbox, degradations, "the resize")?;
    narrator.show("controlplane,machines").await;

    println!("== Resizing to {SOLD_OUT}, which the cloud does not have\n");
    let before = sandbox.cluster().master_names();
    let refusal = Provisioning::Fails("InsufficientInstanceCapacity");
    sandbox.break_provisioning_where(|provider_spec| provider_spec["instanceType"] == SOLD_OUT, refusal);
    resize(sandbox, SOLD_OUT).await;
    narrator
        .until("the rollback", |cluster| reason(cluster, "Progressing") == "RolledBack" && is_whole(cluster))
        .await?;
    narrator.show("controlplane,machines").await;
    ensure!(sandbox.cluster().master_names() == before, "the rollback did not keep the same masters");

    let report = writer.finish().await;
    let observations = sandbox.observations();
    println!("== What the client measured, {} s after the start\n", narrator.started.elapsed().as_secs());
    println!("moments without quorum or with two voters leaving: {}", observations.violations.len());
    let [members, servers] = [Operand::Etcd, Operand::ApiServer].map(|it| observations.restarted(it).len());
    println!("restarts for revisions: {members} of etcd members, {servers} of API servers");
    println!("{report}");
    ensure!(observations.violations.is_empty(), "the run was not safe: {:?}", observations.violations);
    ensure!(report.lost.is_empty(), "acknowledged writes were lost: {:?}", report.lost);
    Ok(())
}

fn ensure_never_degraded(sandbox: &Sandbox, earlier: usize, during: &str) -> Result<()> {
    let degradations = &sandbox.observations().degradations[earlier..];
    ensure!(degradations.is_empty(), "the ControlPlane was Degraded during {during}: {degradations:#?}");
    Ok(())
}

async fn resize(sandbox: &Sandbox, size: &str) {
    let spec = json!({"template": {"instanceType": size}, "rollout": {"strategy": "RollingUpdate", "maxAttempts": 2}});
    sandbox.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": spec})).await;
}

/// A condition's reason, or nothing while it is about an older spec.
fn reason<'a>(cluster: &'a Cluster, condition: &str) -> &'a str {
    let (control_plane, condition) = (cluster.control_plane(), cluster.control_plane().condition(condition));
    let is_current = condition["observedGeneration"] == control_plane["metadata"]["generation"];
    if is_current { condition["reason"].text() } else { "" }
}

fn is_whole(cluster: &Cluster) -> bool {
    let control_plane = cluster.control_plane();
    ["Adopted", "Available", "RepairAllowed", "LoadBalancersSynced"].iter().all(|it| control_plane.is(it))
        && control_plane["status"]["readyReplicas"] == 3
        && control_plane["status"]["replacement"].is_null()
        && cluster.is_steady(3)
        && cluster.masters().iter().all(|machine| machine.controller().is_some())
}

struct Narrator<'a> {
    sandbox: &'a Sandbox,
    started: Instant,
    steps_told: usize,
    restarts_told: usize,
    events_told: HashSet<String>,
}

impl Narrator<'_> {
    fn say(&self, line: &str) {
        println!("{:5.1}s  {line}", self.started.elapsed().as_secs_f32());
    }

    async fn show(&self, kinds: &str) {
        println!("\n$ kubectl get {kinds}\n{}", self.sandbox.kubectl(&["get", kinds]).await.stdout);
    }

    async fn until(&mut self, description: &str, condition: impl Fn(&Cluster) -> bool) -> Result<Cluster> {
        let sandbox = self.sandbox;
        let narrate = |cluster: &Cluster| {
            self.tell_news(cluster);
            condition(cluster)
        };
        sandbox.try_wait_for(description, narrate).await
    }

    fn tell_news(&mut self, cluster: &Cluster) {
        let Observations { events: steps, restarts, .. } = self.sandbox.observations();
        for event in &steps[self.steps_told..] {
            self.say(&format!("cluster  {} {}", event.machine, phrase(event.step)));
        }
        self.steps_told = steps.len();
        for restart in &restarts[self.restarts_told..] {
            let program = match restart.operand {
                Operand::Etcd => "etcd",
                Operand::ApiServer => "its API server",
                Operand::ControllerManager | Operand::Scheduler => continue,
            };
            self.say(&format!("cluster  {} restarts {program} for a revision", restart.machine));
        }
        self.restarts_told = restarts.len();
        for event in cluster.events() {
            if self.events_told.insert(event.uid().to_owned()) {
                self.say(&format!("quorate  {}: {}", event["reason"].text(), event["message"].text()));
            }
        }
    }
}

fn phrase(step: Step) -> &'static str {
    match step {
        Step::Created => "is created",
        Step::Launched => "has an instance",
        Step::Joined => "joins etcd as a learner",
        Step::Promoted => "is a voter",
        Step::PoweredOff => "has lost power",
        Step::PoweredOn => "has power again",
        Step::Deleted => "is being deleted",
        Step::MemberRemoved => "has left etcd",
        Step::Released => "may be drained",
        Step::Drained => "is drained",
        Step::Terminated => "is terminated",
        Step::Gone => "is gone",
    }
}
