//! Someone deletes or scales a master's set.

use quorate_e2e::{Config, Kind, NAMESPACE, Object, parse_yaml};
use serde_json::json;

use crate::{support::manifests::POLICY, support::rig::*};

#[tokio::test]
async fn the_policy_refuses_to_delete_or_scale_a_masters_set_and_leaves_workers_and_opting_out_alone() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let set = rig.cluster().set_of(0).name().to_owned();
    let kubectl =
        async |line: &str| rig.kubectl(&line.split(' ').chain(["-n", NAMESPACE]).collect::<Vec<_>>()).await;
    for object in parse_yaml(POLICY) {
        rig.apply(&object).await;
    }
    let scale = format!("scale machineset {set} --replicas=3 --dry-run=server");
    rig.eventually("the policy to be in force", async || !kubectl(&scale).await.status.success()).await;
    let labels = json!({"role": "worker"});
    rig.create(&json!({
        "apiVersion": Kind::MACHINE_SET.api_version,
        "kind": Kind::MACHINE_SET.name,
        "metadata": {"name": "workers"},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}},
    }))
    .await;

    for (line, remedy) in [
        (format!("scale machineset {set} --replicas=0"), "always has one replica"),
        (format!("scale machineset {set} --replicas=3"), "always has one replica"),
        (
            format!(r#"patch machineset {set} --type=merge -p {{"spec":{{"replicas":0}}}}"#),
            "always has one replica",
        ),
        (format!("delete machineset {set} --cascade=foreground"), "delete its Machine"),
    ] {
        let output = kubectl(&line).await;
        assert!(!output.status.success() && output.stderr.contains(remedy), "{line}: {output:?}");
    }
    assert!(kubectl("scale machineset workers --replicas=2 --dry-run=server").await.status.success());
    let output = kubectl("delete machineset --all").await;
    assert_eq!(output.stderr.matches("would delete a master").count(), 3, "{output:?}");
    assert_eq!(rig.list(Kind::MACHINE_SET).await.len(), 3);

    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    let cluster = rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
    assert_handed_back(&cluster, &rig.first_masters::<3>());
    rig.assert_untouched_after_opt_out().await;
}

#[tokio::test]
async fn without_the_policy_a_set_that_is_scaled_to_zero_or_three_is_corrected() {
    let rig = Rig::adopted(hostile(), json!({})).await;
    let [a, b, _] = rig.first_masters();
    let cluster = rig.cluster();
    // quorate is away, so that the MachineSet controller gets to act on each.
    for (slot, replicas) in [(0, 0), (1, 3)] {
        rig.quorate.kill();
        let spec = json!({"spec": {"replicas": replicas, "deletePolicy": "Newest"}});
        rig.patch(Kind::MACHINE_SET, cluster.set_of(slot).name(), spec).await;
        rig.wait_for("the set to act", |cluster| !cluster.is_steady(3)).await;
        rig.quorate.restart();
        let now = rig.wait_until_replaced(&[a], 3).await;
        assert_eq!(now.set_of(slot)["spec"]["replicas"], 1);
    }
    assert!(rig.cluster().machine(b).is_some());
    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!(seen.fewest_live_voters, 3);
}

#[tokio::test]
async fn without_the_policy_a_deleted_set_is_made_again_and_its_master_is_held_until_it_is_replaced() {
    let rig = Rig::adopted(hostile(), json!({})).await;
    let masters = rig.first_masters::<3>();
    for (slot, propagation) in ["Background", "Foreground"].into_iter().enumerate() {
        rig.quorate.kill();
        assert!(
            rig.try_delete(Kind::MACHINE_SET, rig.cluster().set_of(slot).name(), propagation)
                .await
                .is_success()
        );
        rig.wait_for("the cascade", |cluster| cluster.machine(masters[slot]).unwrap().is_deleting()).await;
        rig.quorate.restart();
        rig.wait_until_replaced(&masters[..=slot], 3).await;
    }
    let orphaned = rig.cluster().set_of(2).clone();
    assert!(rig.try_delete(Kind::MACHINE_SET, orphaned.name(), "Orphan").await.is_success());
    rig.wait_for("a new set", |cluster| ![orphaned.uid(), ""].contains(&cluster.set_of(2).uid())).await;
    assert!(rig.wait_until_replaced(&[], 3).await.machine(masters[2]).is_some());
    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!(seen.fewest_live_voters, 3);
}
