//! Taking over from a ControlPlaneMachineSet by an annotation, and naming a successor so that one can index it.

use quorate_api::names;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    growing::NOTHING,
    rollout::finish,
};
use crate::{model::ControlPlaneMachineSet, plan::StepReason};

fn active_set() -> Option<ControlPlaneMachineSet> {
    let value =
        json!({"kind": "AWSMachineProviderConfig", "instanceType": "m5.2xlarge", "ami": {"id": "old"}});
    let domains = ["m-0", "m-1", "m-2"].map(|zone| json!({"placement": {"availabilityZone": zone}}));
    let template = json!({"failureDomains": {"platform": "AWS", "aws": domains}, "spec": {"providerSpec": {"value": value}}});
    from_json(json!({
        "metadata": {"name": "cluster", "generation": 4},
        "spec": {"state": "Active", "replicas": 3, "template": {crate::cpms::TEMPLATE: template}},
        "status": {"observedGeneration": 4, "updatedReplicas": 3},
    }))
}

fn taking_over() -> Cluster {
    let mut cluster = Cluster::installed(3);
    cluster.snapshot.control_plane_machine_set = Ok(active_set());
    let owner = json!([{"apiVersion": "v1", "kind": "ControlPlaneMachineSet", "name": "cluster", "uid": "", "controller": true}]);
    cluster.machines().iter_mut().for_each(|it| it.metadata.owner_references = from_json(owner.clone()));
    cluster.control_plane.metadata.annotations.insert(names::TAKE_OVER_ANNOTATION.into(), String::new());
    cluster
}

fn set(cluster: &mut Cluster) -> &mut ControlPlaneMachineSet {
    cluster.snapshot.control_plane_machine_set.as_mut().unwrap().as_mut().unwrap()
}

fn is_taken_over(cluster: &mut Cluster) -> bool {
    cluster.settle().contains(&"TakenOver cluster".to_owned())
}

#[test]
fn the_annotation_has_the_set_deleted_and_its_masters_adopted_and_a_later_set_is_left_alone() {
    let mut cluster = taking_over();
    let preview = crate::plan::preview::preview(&cluster.snapshot, &cluster.control_plane);
    assert!(preview.steps.iter().any(|it| it.reason == StepReason::TakenOver) && preview.new_sets.len() == 3);
    assert!(is_taken_over(&mut cluster));
    let mut cluster = cluster.adopt();
    assert_eq!((cluster.machines().len(), cluster.change().as_str()), (3, "Done UpToDate: Ready"));
    cluster.snapshot.control_plane_machine_set = Ok(active_set());
    assert!(!is_taken_over(&mut cluster));
}

#[test]
fn a_set_stays_unless_it_is_asked_for_and_at_rest_and_all_that_is_in_the_way() {
    let spoils: [Spoil; 9] = [
        |it| it.control_plane.metadata.annotations.clear(),
        |it| set(it).status["updatedReplicas"] = json!(2),
        |it| set(it).metadata.generation += 1,
        |it| set(it).spec["replicas"] = json!(5),
        |it| set(it).spec["state"] = json!("Inactive"),
        |it| set(it).metadata.deletion_timestamp = Some(Default::default()),
        |it| it.delete("m-1"),
        |it| it.snapshot.budget = Ok(None),
        |it| it.control_plane.spec.replicas = Some(4),
    ];
    for (index, spoil) in spoils.into_iter().enumerate() {
        let mut cluster = taking_over();
        spoil(&mut cluster);
        assert!(!is_taken_over(&mut cluster), "case {index}");
    }
}

#[test]
fn a_spec_that_is_invalid_or_would_change_the_masters_takes_nothing_over() {
    let rolling =
        |size: &str| json!({"template": {"instanceType": size}, "rollout": {"strategy": "RollingUpdate"}});
    let in_zones = |zones: &[&str]| {
        let patch = |zone| json!([{"op": "add", "path": "/placement", "value": {"availabilityZone": zone}}]);
        let domains =
            Vec::from_iter(zones.iter().map(|it| json!({"name": it, "providerSpecPatch": patch(it)})));
        json!({"failureDomains": domains, "rollout": {"strategy": "RollingUpdate"}})
    };
    for (spec, goes) in [
        (rolling("m5.xlarge"), true),
        (in_zones(&["m-2", "m-0", "m-1"]), true),
        (json!({"template": {"instanceType": "m5.2xlarge"}, "replicas": 3}), true),
        (json!({"template": {"instanceType": "m5.2xlarg"}}), false),
        (json!({"template": {"instanceType": "m5.large"}}), false),
        (rolling("m5.2xlarge"), false),
        (in_zones(&["m-0", "m-1", "elsewhere"]), false),
        (json!({"replicas": 5}), false),
    ] {
        let mut cluster = taking_over();
        cluster.set_spec(spec.clone());
        assert_eq!(is_taken_over(&mut cluster), goes, "{spec}");
    }
}

#[test]
fn a_change_that_the_set_has_yet_to_make_must_be_in_the_control_plane_and_not_under_way() {
    for (strategy, size, is_carried, goes) in [
        ("OnDelete", "m5.2xlarge", true, true),
        ("OnDelete", "m5.2xlarge", false, false),
        ("RollingUpdate", "m5.2xlarge", true, false),
        ("RollingUpdate", "m5.xlarge", true, false),
    ] {
        let mut cluster = taking_over();
        let template = &mut set(&mut cluster).spec["template"][crate::cpms::TEMPLATE];
        template["spec"]["providerSpec"]["value"]["instanceType"] = json!(size);
        (set(&mut cluster).spec["strategy"], set(&mut cluster).status["updatedReplicas"]) =
            (json!({"type": strategy}), json!(0));
        if is_carried {
            crate::cpms::carry_over(
                &set(&mut cluster).clone(),
                &cluster.snapshot,
                &mut cluster.control_plane.spec,
            )
            .unwrap();
        }
        assert_eq!(is_taken_over(&mut cluster), goes, "{strategy} {size} {is_carried}");
    }
}

fn renaming() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-1").metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), "index=7".into());
    cluster
}

#[test]
fn a_successor_that_is_to_have_an_index_is_made_by_quorate_once_the_set_is_closed_and_so_is_each_retry() {
    let mut cluster = renaming();
    cluster.pass_alone();
    assert_eq!((cluster.set(1).is_closed(), cluster.control_plane.status.replacement.clone()), (true, None));
    let steps = cluster.settle();
    let first = cluster.newest(1);
    assert_eq!(steps, ["MachineDetached m-1".to_owned(), format!("SuccessorCreated {first}")]);
    assert!(first.starts_with("c-master-1-controlplane-") && first.ends_with("-7"), "{first}");
    assert!(cluster.machine(&first).spec.lifecycle_hooks.has_quorum_hook());
    assert_eq!(cluster.machine(&first).metadata.label(names::CLOSED_LABEL), None);

    cluster.fail(&first, "no capacity");
    cluster.settle();
    cluster.steps_after(60);
    cluster.terminate(&first);
    cluster.settle();
    let second = cluster.newest(1);
    assert!(second != first && second.ends_with("-7"), "{second}");
    finish(&mut cluster, 1);
    assert_eq!((cluster.machines().len(), cluster.set(1).is_closed()), (3, false));
    assert_eq!(cluster.plan().status.history[0].attempts, 2);
}

#[test]
fn a_master_that_waits_for_such_a_successor_and_is_deleted_gets_an_ordinary_one() {
    let mut cluster = renaming();
    cluster.control_plane.spec.rollout.paused = true;
    assert_eq!(cluster.settle(), ["MachineSetClosed c-master-1-controlplane"]);
    assert_eq!(cluster.steps_after(60), NOTHING);
    cluster.delete("m-1");
    cluster.settle();
    assert_eq!((cluster.machines().len(), cluster.set(1).is_closed()), (4, false));
}
