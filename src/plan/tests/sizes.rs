//! What a spec may ask for, and what it is warned of.

use serde_json::{Value, json};

use super::{cluster::Cluster, rollout::resize_to};

fn patch(operations: Value) -> Value {
    json!({"template": {"providerSpecPatch": operations}, "rollout": {"strategy": "RollingUpdate"}})
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

#[track_caller]
fn assert_refused(mut cluster: Cluster, spec: Value, cause: &str) {
    cluster.set_spec(spec);
    assert_eq!(cluster.settle(), [""; 0]);
    assert_eq!(cluster.condition("Degraded"), "True InvalidSpec");
    assert!(cluster.message("Degraded").contains(cause), "{}", cluster.message("Degraded"));
}

#[test]
fn a_size_of_another_architecture_is_refused() {
    assert_refused(
        Cluster::adopted(3),
        resize_to("m7g.2xlarge"),
        "which is arm64, and the masters are amd64",
    );
    let image = add("/image", json!("projects/rhcos/global/images/rhcos-gcp-aarch64"));
    assert_refused(Cluster::adopted(3), patch(json!([image])), "and its image is arm64");
}

#[test]
fn a_set_that_someone_gave_another_architecture_arms_no_repair() {
    let mut cluster = Cluster::adopted(3);
    cluster.set(1).spec.template.spec.provider_spec.value["instanceType"] = json!("m6g.xlarge");
    cluster.settle();
    assert_eq!(cluster.condition("RepairAllowed"), "False BrokenTemplate");
}

#[test]
fn a_name_that_breaks_its_clouds_rule_and_a_small_disk_are_refused_unless_they_run_already() {
    for size in ["m5.2xlarg", "m6ii.2xlarge", "m55.2xlarge"] {
        assert_refused(Cluster::adopted(3), resize_to(size), "is not named as this cloud names its sizes");
    }
    let tier = json!({"autoscaling": {"sizes": [{"instanceType": "m5.4xlarg"}]}});
    assert_refused(Cluster::adopted(3), tier, "spec.autoscaling.sizes[0].instanceType: m5.4xlarg");
    let disk = json!([{"ebs": {"volumeSize": 99}}]);
    let small = patch(json!([add("/blockDevices", disk.clone())]));
    assert_refused(Cluster::adopted(3), small.clone(), "a disk of 99 GB");

    let mut cluster = adopted_with(json!({"instanceType": "q1.vast", "blockDevices": disk}));
    for spec in [resize_to("q1.vast"), small] {
        cluster.set_spec(spec);
        assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
    }
}

#[test]
fn a_fallback_size_is_held_to_the_same_rules() {
    for (size, cause) in
        [("m5.2xlarg", "is not named"), ("m5.large", "fewer than 4"), ("m7g.xlarge", "is arm64")]
    {
        assert_refused(Cluster::adopted(3), json!({"repair": {"fallbackSizes": [size]}}), cause);
    }
    let vsphere = adopted_with(json!({"kind": "VSphereMachineProviderSpec"}));
    assert_refused(
        vsphere,
        json!({"repair": {"fallbackSizes": ["big"]}}),
        "fallbackSizes[0]: this platform has no names",
    );
}

#[test]
fn a_size_that_a_patch_insists_on_and_a_smaller_one_are_warned_of() {
    let disk = |gb: u32| patch(json!([add("/blockDevices", json!([{"ebs": {"volumeSize": gb}}]))]));
    for (spec, expected) in [
        (patch(json!([add("/instanceType", json!("q1.vast"))])), &["UnknownSize"][..]),
        (resize_to("m5.xlarge"), &["SmallerSize"]),
        (resize_to("c5.2xlarge"), &["SmallerSize"]),
        (resize_to("m6i.2xlarge"), &[]),
        (disk(100), &[]),
    ] {
        let mut cluster = Cluster::installed(3);
        cluster
            .machines()
            .iter_mut()
            .for_each(|it| it.spec.provider_spec.value["instanceType"] = json!("m5.2xlarge"));
        cluster.settle();
        cluster.steps_after(3);
        cluster.set_spec(spec);
        assert_eq!(cluster.warnings(), expected);
    }
}

#[test]
fn a_patch_that_doubles_itself_is_refused_before_it_has_grown() {
    let doubling = (0..13).map(|n| json!({"op": "copy", "from": "/a", "path": format!("/a/{n}")}));
    let operations: Value = [add("/a", json!({}))].into_iter().chain(doubling).collect();
    assert_refused(Cluster::adopted(3), patch(operations), "providerSpecPatch[10]: the providerSpec grows");
}

#[test]
fn a_time_that_the_health_check_cannot_hold_never_reaches_it() {
    for field in ["unhealthyAfter", "startupTimeout"] {
        for time in ["0.0001s", "999999h999999h999999h"] {
            let spec = json!({"repair": {field: time}});
            let mut cluster = Cluster::adopted(3);
            cluster.set_spec(spec.clone());
            assert_eq!(cluster.settle(), [""; 0]);
            assert!(cluster.message("Degraded").contains(field));

            let mut cluster = Cluster::installed(3);
            cluster.set_spec(spec);
            cluster.settle();
            cluster.steps_after(3);
            assert_eq!((cluster.live_sets().len(), cluster.snapshot.health_checks), (3, Ok(Vec::new())));
        }
    }
}

#[test]
fn a_time_that_an_earlier_release_wrote_into_the_health_check_is_taken_out() {
    let mut cluster = Cluster::adopted(3);
    let sound = cluster.health_check().spec.clone();
    cluster.health_check().spec["nodeStartupTimeout"] = json!("2999997h");
    cluster.set_spec(json!({"repair": {"startupTimeout": "999999h999999h999999h"}}));
    cluster.settle();
    assert_eq!((cluster.repair_is_armed(), &cluster.health_check().spec), (false, &sound));
}

fn adopted_with(fields: Value) -> Cluster {
    let mut cluster = Cluster::installed(3);
    cluster.machines().iter_mut().for_each(|it| json_patch::merge(&mut it.spec.provider_spec.value, &fields));
    cluster.settle();
    cluster.steps_after(3);
    cluster
}

#[test]
fn a_mainframes_profile_is_of_another_architecture() {
    let cluster = adopted_with(json!({"kind": "IBMCloudMachineProviderSpec", "profile": "bx2-4x16"}));
    assert_refused(cluster, resize_to("bz2-8x32"), "which is s390x, and the masters are amd64");
}

#[test]
fn a_template_that_has_lost_its_user_data_is_not_rolled_out() {
    let mut cluster = adopted_with(json!({"userDataSecret": {"name": "master-user-data"}}));
    cluster.set_spec(patch(json!([{"op": "remove", "path": "/userDataSecret"}])));
    assert_eq!((cluster.steps_after(0), cluster.why_nothing_starts()), (vec![], "BrokenTemplate".into()));
}
