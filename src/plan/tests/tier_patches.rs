//! Tiers that are patches, for the platforms that name no sizes.

use serde_json::{Value, json};

use super::{cluster::Cluster, rollout::finish};

const NOTHING: [&str; 0] = [];

fn numbers(cpus: u32, gib: u32) -> Value {
    json!([{"op": "add", "path": "/numCPUs", "value": cpus}, {"op": "add", "path": "/memoryMiB", "value": gib * 1024}])
}

fn spec(sizes: Value) -> Value {
    let autoscaling = json!({"sizes": sizes, "maxLoadPercent": 66});
    json!({"rollout": {"strategy": "RollingUpdate", "maxAttempts": 1}, "autoscaling": autoscaling})
}

fn tiers() -> Value {
    json!([
        {"name": "small", "maxWorkers": 25, "providerSpecPatch": numbers(8, 32)},
        {"name": "large", "providerSpecPatch": numbers(16, 64)},
    ])
}

fn vsphere(cpus: u32, gib: u32) -> Cluster {
    let fields = json!({"kind": "VSphereMachineProviderSpec", "instanceType": null, "numCPUs": cpus, "memoryMiB": gib * 1024});
    let mut cluster = Cluster::sized(fields);
    cluster.snapshot.workers = Some(Ok(20));
    cluster
}

fn autoscaled(cpus: u32, gib: u32) -> Cluster {
    let mut cluster = vsphere(cpus, gib);
    cluster.set_spec(spec(tiers()));
    assert_eq!(cluster.settle(), NOTHING, "switching it on resizes nothing");
    cluster
}

fn roll_out(cluster: &mut Cluster) -> Vec<Value> {
    cluster.settle();
    (0..3).for_each(|slot| finish(cluster, slot));
    cluster.machines().iter().map(|it| it.provider_spec()["numCPUs"].clone()).collect()
}

#[test]
fn vsphere_masters_follow_the_load_and_the_workers() {
    for (workers, cpus) in [(20, 7.0), (26, 1.0)] {
        let mut cluster = autoscaled(8, 32);
        cluster.snapshot.workers = Some(Ok(workers));
        assert_eq!(cluster.under_load(&[cpus], 8.0, 14), "small");
        assert_eq!(cluster.under_load(&[cpus], 8.0, 1), "large");
        assert_eq!(roll_out(&mut cluster), [16; 3]);
    }
}

#[test]
fn masters_that_are_in_no_tier_are_placed_by_their_numbers() {
    for (cpus, gib, size) in [(4, 16, "small"), (8, 24, "small"), (8, 48, ""), (12, 32, "")] {
        assert_eq!(autoscaled(cpus, gib).under_load(&[1.0], 4.0, 15), size, "{cpus} {gib}");
    }
}

#[test]
fn the_edit_that_switches_autoscaling_on_may_drop_the_templates_size() {
    let mut cluster = vsphere(4, 16);
    let template = json!({"providerSpecPatch": numbers(12, 48)});
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate"}, "template": template}));
    assert_eq!(roll_out(&mut cluster), [12; 3]);
    cluster.set_spec(spec(tiers()));
    assert_eq!(cluster.settle(), NOTHING);
}

#[test]
fn a_patch_beside_the_masters_own_instance_type_is_not_applied_by_switching_on() {
    let mut cluster = Cluster::adopted(3);
    let patch = json!([{"op": "add", "path": "/blockDevices", "value": [{"ebs": {"volumeSize": 200}}]}]);
    cluster
        .set_spec(spec(json!([{"name": "roomy", "instanceType": "m5.xlarge", "providerSpecPatch": patch}])));
    cluster.snapshot.workers = Some(Ok(1));
    assert_eq!(cluster.settle(), NOTHING);
    assert_eq!(cluster.under_load(&[1.0], 4.0, 15), "roomy");
    let new = cluster.newest(0);
    assert_eq!(cluster.machine(&new).provider_spec()["blockDevices"][0]["ebs"]["volumeSize"], 200);
}

#[test]
fn renaming_or_removing_the_chosen_tier_replaces_no_master_and_editing_it_does() {
    let mut cluster = autoscaled(4, 16);
    cluster.under_load(&[1.0], 4.0, 15);
    assert_eq!(roll_out(&mut cluster), [8; 3]);

    let mut sizes = tiers();
    sizes[0]["name"] = "modest".into();
    cluster.set_spec(spec(sizes.clone()));
    assert_eq!((cluster.settle(), cluster.autoscaling().name), (vec![], "modest".into()));
    cluster.set_spec(spec(json!([{"name": "tiny", "providerSpecPatch": numbers(4, 16)}])));
    assert_eq!(cluster.settle(), NOTHING);
    sizes[0]["providerSpecPatch"] = numbers(10, 32);
    cluster.set_spec(spec(sizes));
    assert_eq!(roll_out(&mut cluster), [10; 3]);
}

#[test]
fn a_smaller_patch_is_held_under_a_name_that_a_person_can_type() {
    let mut cluster = autoscaled(8, 32);
    cluster.measure(&[3.0], 8.0);
    cluster.set_spec(spec(json!([{"name": "small", "providerSpecPatch": numbers(4, 16)}])));
    cluster.settle();
    assert!(cluster.plan().not_starting.unwrap().command.contains("allow-overload=4cpu-16Gi"));
}

#[test]
fn a_patch_that_was_rolled_back_is_remembered_by_its_name() {
    let mut cluster = autoscaled(8, 32);
    cluster.under_load(&[7.0], 8.0, 15);
    let new = cluster.newest(0);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.terminate(&new);
    cluster.under_load(&[7.0], 8.0, 60);
    assert_eq!((cluster.autoscaling().rolled_back, cluster.machines().len()), (vec!["large".into()], 3));
}

#[test]
fn a_bad_patch_is_refused_before_its_tier_is_ever_chosen() {
    for patch in [numbers(2, 64), json!([{"op": "remove", "path": "/nothing"}])] {
        let (mut cluster, mut sizes) = (vsphere(8, 32), tiers());
        sizes[1]["providerSpecPatch"] = patch;
        cluster.set_spec(spec(sizes));
        assert!(cluster.message("Degraded").starts_with("spec.autoscaling.sizes[1].providerSpecPatch"));
    }
}

#[test]
fn status_that_is_lost_in_a_rollout_goes_on_to_the_larger_size_and_not_back_to_the_base() {
    let mut cluster = autoscaled(4, 16);
    cluster.under_load(&[1.0], 4.0, 15);
    finish(&mut cluster, 0);
    cluster.control_plane.status = Default::default();
    cluster.settle();
    assert_eq!(
        (cluster.autoscaling().name, cluster.set(2).provider_spec()["numCPUs"].clone()),
        ("small".into(), json!(8))
    );
}
