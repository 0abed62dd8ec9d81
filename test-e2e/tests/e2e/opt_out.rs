use quorate_e2e::{Config, Kind, Object, Provisioning};
use serde_json::json;

use crate::support::rig::*;

async fn every_master_keeps_running(propagation: &str) {
    let rig = Rig::adopted(Config::light(), json!({"paused": true})).await;
    let masters = rig.first_masters::<3>();
    assert!(rig.cluster().master_nodes().iter().all(|node| node.has_finalizer(NODE_FINALIZER)));
    assert!(rig.try_delete(Kind::CONTROL_PLANE, "cluster", propagation).await.is_success());
    assert_handed_back(
        &rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await,
        &masters,
    );

    // Again, with the CRD going while its ControlPlane is still there.
    rig.opt_in(json!({})).await;
    let crd = Kind::CONTROL_PLANE.crd_name();
    assert!(rig.try_delete(Kind::CRD, &crd, propagation).await.is_success());
    rig.eventually("the CRD to go", async || rig.find(Kind::CRD, &crd).await.is_none()).await;
    rig.assert_untouched_after_opt_out().await;
    assert_handed_back(&rig.cluster(), &masters);
    assert!(rig.cluster().is_steady(3) && rig.quorate.exit_status().is_none());
}

#[tokio::test]
async fn deleting_the_control_plane_and_its_crd_in_the_background_keeps_every_master() {
    every_master_keeps_running("Background").await;
}

#[tokio::test]
async fn deleting_the_control_plane_and_its_crd_in_the_foreground_keeps_every_master() {
    every_master_keeps_running("Foreground").await;
}

#[tokio::test]
async fn an_edit_after_the_deletion_began_starts_nothing() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    rig.quorate.kill();
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    rig.edit(json!({"template": {"instanceType": "m6i.4xlarge"}, "rollout": {"strategy": "RollingUpdate"}}))
        .await;
    rig.proxy().forget_requests();
    rig.quorate.restart();
    let cluster = rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
    assert_handed_back(&cluster, &rig.first_masters::<3>());
    assert!(!rig.proxy().writes().iter().any(|write| write.is("PATCH", Kind::MACHINE_SET)));
    rig.assert_untouched_after_opt_out().await;
}

#[tokio::test]
async fn opting_out_finishes_a_deletion_under_way_first() {
    let rig = Rig::adopted(hostile(), json!({})).await;
    let [a, b, c] = rig.first_masters();
    rig.break_provisioning(Provisioning::Held);
    rig.delete(Kind::MACHINE, a).await;
    let d = rig.wait_for_new_master(1).await;
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    rig.wait_for("the health check to go", |cluster| cluster.health_check().is_null()).await;
    rig.wait_until_held(a, "SlotNotFilled").await;
    assert_eq!(
        (rig.cluster().status()["phase"].text(), rig.cluster().all(Kind::MACHINE_SET).len()),
        ("OptingOut", 3)
    );

    rig.fix_provisioning();
    let cluster = rig
        .wait_for("the opt-out", |cluster| cluster.control_plane().is_null() && cluster.is_steady(3))
        .await;
    assert_handed_back(&cluster, &[&d, b, c]);
    rig.observations().assert_safe();
}

#[tokio::test]
async fn opting_out_undoes_a_rollout_that_has_deleted_nothing_yet() {
    let rig = Rig::adopted(Config::light(), json!({"rollout": {"strategy": "RollingUpdate"}})).await;
    rig.break_provisioning(Provisioning::NoNode);
    rig.edit(json!({"template": {"instanceType": "m6i.4xlarge"}})).await;
    let d = rig.wait_for_new_master(1).await;
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    let cluster = rig
        .wait_for("the opt-out", |cluster| cluster.control_plane().is_null() && cluster.is_steady(3))
        .await;
    assert_handed_back(&cluster, &rig.first_masters::<3>());
    assert_eq!(rig.churn(), (1, vec![d]));
}
