//! `etcd.manageMembers`, against etcd as OpenShift runs it.

mod access;
mod leadership;
mod stuck;
mod unaided;

use quorate_e2e::{Cluster, Config, Object, Release};
use serde_json::{Value, json};

use crate::support::rig::*;

const LARGE: &str = "m6i.2xlarge";

fn on(release: Release) -> Config {
    Config::stacked().secure_etcd().release(release)
}

async fn managing(config: Config, mut spec: Value) -> Rig {
    let rig = Rig::running(config).await;
    rig.grant_etcd_access().await;
    rig.issue_etcd_client_certificate(false).await;
    spec["etcd"] = json!({"manageMembers": true});
    spec["loadBalancers"]["haproxy"] = json!([rig.haproxy().spec()]);
    rig.opt_in(spec).await;
    rig.wait_for("quorate to read the members", sees_every_member_healthy).await;
    rig
}

fn sees_every_member_healthy(cluster: &Cluster) -> bool {
    let seen = cluster.status()["etcd"]["members"].items();
    seen.len() == cluster.members.len() && seen.iter().all(|member| member["health"] == "Healthy")
}

/// The messages of quorate's log for one kind of step.
fn steps_taken(rig: &Rig, reason: &str) -> Vec<String> {
    let wanted = format!("reason=\"{reason}\"");
    rig.quorate.log().lines().filter(|line| line.contains(&wanted)).map(String::from).collect()
}
