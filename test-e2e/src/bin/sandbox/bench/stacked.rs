//! What needs an etcd member for each master: writes during a leader's removal, and memory with every feature on.

use std::time::Duration;

use anyhow::{Result, ensure};
use quorate_e2e::cloud::{Cloud, Provider, SECRET};
use quorate_e2e::{Cluster, Config, EtcdStep, Kind, Object, Remediator, Sandbox};
use serde_json::{Value, json};

use super::contender::{Contender, Running};
use super::gauges;
use super::gauges::Memory;
use super::options::Options;
use super::replacements::REPLACE;

/// They outlast an election.
const WRITES_AFTER_A_REMOVAL: usize = 20;

pub struct Figures {
    /// Without `manageMembers`, and with it.
    pub failed_writes: [usize; 2],
    pub memory: Memory,
}

pub async fn measure(options: &Options) -> Result<Figures> {
    let config = Provider::Aws.hosting(Config::stacked().secure_etcd().remediator(Remediator::FenceAgents));
    let sandbox = Sandbox::start(config.quorate_crd()).await?;
    let cloud = Cloud::fake(Provider::Aws).await;
    cloud.connect(&sandbox).await;
    let (name, data) = (Provider::Aws.secret_name(), Provider::Aws.credentials(SECRET));
    sandbox
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}))
        .await;
    sandbox.grant_etcd_access().await;
    sandbox.issue_etcd_client_certificate(false).await;
    let quorate = Contender::Quorate.take_charge(&sandbox).await?;
    edit(&sandbox, json!({"loadBalancers": {"haproxy": [sandbox.haproxy().spec()]}})).await;

    eprintln!("Replacing etcd's leader {} times", 2 * options.removals);
    let mut failed_writes = [0, 0];
    for is_on in [false, true].repeat(options.removals.into()) {
        edit(&sandbox, json!({"etcd": {"manageMembers": is_on}})).await;
        failed_writes[usize::from(is_on)] += writes_that_fail_as_the_leader_goes(&sandbox).await?;
    }
    eprintln!("Measuring quorate with every feature on");
    Ok(Figures { failed_writes, memory: with_every_feature(&sandbox, &quorate, options).await? })
}

async fn edit(sandbox: &Sandbox, spec: Value) {
    sandbox.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": spec})).await;
}

/// Counts from before the old master is deleted until after its member has gone.
async fn writes_that_fail_as_the_leader_goes(sandbox: &Sandbox) -> Result<usize> {
    let old = sandbox.cluster().master_names().remove(0);
    edit(sandbox, json!({"rollout": {"settleTime": "1h"}})).await;
    sandbox.patch(Kind::MACHINE, &old, json!({"metadata": {"annotations": {REPLACE: ""}}})).await;
    let is_on_trial = |cluster: &Cluster| {
        let mut machines = cluster.control_plane()["status"]["machines"].items().iter();
        machines.any(|it| it["name"] == old && it["waitingFor"]["reason"] == "Settling")
            && cluster.revisions_are_done()
    };
    sandbox.try_wait_for("the successor to vote, and the revisions to end", is_on_trial).await?;
    // A restart moves the leadership and can fail a write too, so the next revision is held.
    sandbox.hold_etcd(EtcdStep::Revision);
    sandbox.make_etcd_leader(&old).await;

    let writer = sandbox.start_writer();
    edit(sandbox, json!({"rollout": {"settleTime": "0.3s"}})).await;
    sandbox.try_wait_for("the member to go", |cluster| cluster.member_of(&old).is_none()).await?;
    let enough = writer.acknowledged_writes() + WRITES_AFTER_A_REMOVAL;
    sandbox.eventually("more writes", async || writer.acknowledged_writes() >= enough).await;
    let report = writer.finish().await;
    ensure!(report.lost.is_empty(), "{report}");

    sandbox.allow_etcd(EtcdStep::Revision);
    let has_ended = |cluster: &Cluster| {
        cluster.is_steady(3) && cluster.control_plane()["status"]["replacement"].is_null()
    };
    sandbox.try_wait_for("the replacement to end", has_ended).await?;
    Ok(report.failed_writes)
}

/// The process has by now replaced masters, called etcd and changed both kinds of balancer.
async fn with_every_feature(sandbox: &Sandbox, quorate: &Running<'_>, options: &Options) -> Result<Memory> {
    sandbox.add_worker_nodes(0..options.workers.get()).await;
    sandbox.serve_metrics().await;
    sandbox.post_samples().await;
    let size = sandbox.cluster().control_plane()["status"]["machines"][0]["instanceType"].clone();
    let template =
        json!({"kind": Remediator::FenceAgents.template_kind().name, "name": Remediator::TEMPLATE});
    let window = json!({"schedule": "0 2 * * SAT", "duration": "4h", "timeZone": "Europe/Berlin"});
    let spec = json!({
        "replicas": 3,
        "rollout": {"strategy": "RollingUpdate", "windows": [window]},
        "repair": {"memberUnhealthyAfter": "20m", "firstTry": {"remediationTemplate": template}},
        "autoscaling": {"sizes": [{"instanceType": size}], "maxLoadPercent": 66, "workers": {"readyOnly": true}},
    });
    edit(sandbox, spec).await;
    let is_all_at_work = |cluster: &Cluster| {
        let (control_plane, status) = (cluster.control_plane(), &cluster.control_plane()["status"]);
        status["autoscaling"]["message"].text().starts_with("The workers are in")
            && status["autoscaling"]["load"]["since"].is_string()
            && status["etcd"]["members"].items().len() == 3
            && control_plane.is("LoadBalancersSynced")
    };
    sandbox.try_wait_for("every feature to be at work", is_all_at_work).await?;
    tokio::time::sleep(Duration::from_secs(options.window / 2)).await;
    gauges::memory(&quorate.process)
}
