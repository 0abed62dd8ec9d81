//! A new release starts on what the last one stored.

mod takeover;

use quorate_e2e::{Config, Object, StandIn, parse_yaml};

use crate::support::rig::*;

/// Not generated, so that no change to quorate changes it. Add to it, and never edit it.
const VERSION_1: &str = include_str!("../fixtures/procedure-version-1.yaml");

#[tokio::test]
async fn a_new_release_creates_and_deletes_nothing_on_the_objects_of_version_1() {
    let objects = parse_yaml(VERSION_1);
    let (machines, others): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|object| object["kind"] == "Machine");
    let sandbox =
        Config::light().machines(machines).quorate_crd().without(StandIn::HealthChecks).start().await;
    for object in &others {
        sandbox.load(object).await;
    }
    sandbox
        .wait_for("the sets to own their Machines", |cluster| {
            cluster.masters().iter().all(|it| it.controller().is_some())
        })
        .await;

    let quorate = sandbox.start_quorate().await;
    let cluster =
        sandbox.wait_for("a verdict", |cluster| cluster.reads("RepairAllowed") == "True Armed").await;
    wait_until_idle(&sandbox, &quorate).await;
    let mut writes: Vec<_> = sandbox.proxy().writes().iter().map(ToString::to_string).collect();
    writes.retain(|write| write != "PATCH controlplanes/cluster/status" && !write.contains(" events/"));
    let cluster_now = sandbox.cluster();
    let protected = cluster_now.master_nodes().into_iter().filter(|node| node.has_finalizer(NODE_FINALIZER));
    let patches: Vec<_> = protected.map(|node| format!("PATCH nodes/{}", node.name())).collect();
    assert_eq!(writes[0], "PATCH machinehealthchecks/control-plane", "{writes:?}");
    writes.retain(|write| {
        !write.ends_with("/control-plane") && !write.contains("controlplaneremediationtemplates")
    });
    assert_eq!((writes.len(), &writes), (3, &patches), "only the check and the Nodes' finalizers are new");
    assert_eq!(cluster.reads("UpToDate"), "True UpToDate");
    assert_eq!(cluster.status()["history"], others.last().unwrap()["status"]["history"]);
}
