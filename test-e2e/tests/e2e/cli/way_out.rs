//! Handing back masters that a ControlPlaneMachineSet could not index, and taking over by a manifest.

use quorate_e2e::{Kind, parse_yaml};
use serde_json::json;

use super::*;
use crate::support::rig::*;

const SET: Kind = Kind::CONTROL_PLANE_MACHINE_SET;

/// Two masters share a zone. One of them is repaired, with a newer boot image, and then all are handed back.
async fn repaired_and_handed_back() -> Rig {
    let zones = ["us-east-1a", "us-east-1b", "us-east-1b"];
    let rig = Rig::adopted(Config::light().zones(&zones), json!({"repair": {"unhealthyAfter": "1s"}})).await;
    let [a, b, c] = rig.first_masters();
    let image =
        json!({"spec": {"template": {"spec": {"providerSpec": {"value": {"ami": {"id": "ami-newer"}}}}}}});
    rig.patch(Kind::MACHINE_SET, rig.cluster().set_of(2).name(), image).await;
    rig.wait_until_idle().await;
    rig.kill(c).await;
    let repaired = rig
        .wait_until_replaced(&[c], 3)
        .await
        .masters()
        .into_iter()
        .map(Object::name)
        .find(|it| ![a, b].contains(it))
        .unwrap()
        .to_owned();

    let said = flat(&run(&rig, "opt-out --to-cpms --yes", 0).await.stdout);
    assert!(said.contains(&format!("replaces {repaired} with a Machine whose name ends in -2")), "{said}");
    assert!(said.contains("different boot images"), "{said}");
    let cluster = rig.wait_for("the opt-out", |it| it.control_plane().is_null() && it.is_steady(3)).await;
    let names = cluster.master_names();
    assert!(names[..2] == [a, b] && names[2].ends_with("-2") && names[2] != c, "{names:?}");
    assert_handed_back(&cluster, &[a, b, &names[2]]);
    assert_eq!(rig.get(SET, "cluster").await["spec"]["state"], "Active");
    rig.observations().assert_safe();
    rig
}

/// Applies what the manual's recipe prints.
async fn apply_the_recipe(rig: &Rig) {
    let printed = parse_yaml(&run(rig, "opt-in --from-cpms --dry-run -o yaml", 0).await.stdout).remove(0);
    assert_eq!(column(&printed["spec"]["failureDomains"], "name"), ["us-east-1a", "us-east-1b"]);
    rig.create(&printed).await;
}

#[tokio::test]
async fn a_master_that_was_repaired_beside_another_is_replaced_for_the_way_back_and_a_manifest_takes_over_again()
 {
    let rig = repaired_and_handed_back().await;
    let (churn, set) = (rig.churn(), rig.get(SET, "cluster").await);
    // What the set's operator does.
    let owner = json!({"apiVersion": SET.api_version, "kind": SET.name, "name": "cluster", "uid": set.uid(), "controller": true});
    for master in rig.cluster().master_names() {
        rig.patch(Kind::MACHINE, &master, json!({"metadata": {"ownerReferences": [owner]}})).await;
    }
    rig.patch_status(
        SET,
        "cluster",
        json!({"observedGeneration": set["metadata"]["generation"], "updatedReplicas": 3}),
    )
    .await;
    apply_the_recipe(&rig).await;
    run(&rig, "wait", 0).await;
    assert!(rig.find(SET, "cluster").await.is_none());
    stays_past_collection(&rig, "the masters stay", |_| rig.churn() == churn).await;
}

#[tokio::test]
#[ignore = "needs QUORATE_PEER, a binary of the set's operator, and QUORATE_OPENSHIFT_CRDS"]
async fn the_real_operator_reads_those_masters_as_up_to_date_and_lets_a_manifest_take_them_over() {
    let rig = repaired_and_handed_back().await;
    let (binary, churn) = (PathBuf::from(std::env::var_os("QUORATE_PEER").unwrap()), rig.churn());
    let servers = ["metrics", "health-probe"].map(|it| format!("--{it}-bind-address={}", rig.free_socket()));
    let arguments = rig.prepare_for_the_peer().await.into_iter().chain(servers.iter().map(String::as_str));
    let _operator = rig.start_program("peer", &binary, rig.kubeconfig(), arguments).unwrap();
    rig.wait_for("the operator's verdict", |cluster| {
        let set = cluster.find(SET, "cluster").unwrap_or(&Value::Null);
        ["replicas", "readyReplicas", "updatedReplicas"].iter().all(|count| set["status"][count] == 3)
            && set.is("Available")
            && !set.is("Degraded")
            && cluster.masters().iter().all(|it| it.controller().is_some())
    })
    .await;
    apply_the_recipe(&rig).await;
    run(&rig, "wait", 0).await;
    stays_past_collection(&rig, "the masters stay", |_| rig.churn() == churn).await;
}
