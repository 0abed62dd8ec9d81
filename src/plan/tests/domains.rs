use serde_json::{Value, json};

use super::{cluster::Cluster, rollout::finish};

/// The fixture's masters are in zones named after them.
pub fn spec(zones: &[&str]) -> Value {
    let domain = |zone| json!({"name": zone, "providerSpecPatch": [{"op": "replace", "path": "/placement/availabilityZone", "value": zone}]});
    json!({"rollout": {"strategy": "RollingUpdate", "maxAttempts": 1}, "failureDomains": zones.iter().map(domain).collect::<Vec<_>>()})
}

fn zones(cluster: &Cluster) -> Vec<String> {
    cluster.plan().status.machines.into_iter().map(|machine| machine.failure_domain).collect()
}

#[test]
fn masters_that_match_stay_whatever_the_order_and_however_many_domains_are_added() {
    let mut cluster = Cluster::adopted(3);
    for order in [&["m-0", "m-1", "m-2"][..], &["m-2", "m-0", "m-1"], &["a", "m-1", "m-2", "m-0", "z"]] {
        cluster.set_spec(spec(order));
        cluster.settle();
        assert_eq!(zones(&cluster), ["m-0", "m-1", "m-2"]);
        assert_eq!(
            ["Spread", "UpToDate"].map(|type_| cluster.condition(type_)),
            ["True Even", "True UpToDate"]
        );
    }
}

#[test]
fn removing_a_domain_moves_its_master_and_adding_one_back_warns_until_the_majority_is_spread() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(spec(&["m-0", "m-2"]));
    cluster.settle();
    finish(&mut cluster, 1);
    assert_eq!(
        (zones(&cluster), cluster.condition("Spread")),
        (["m-0", "m-0", "m-2"].map(String::from).into(), "True Even".into())
    );

    cluster.set_spec(spec(&["m-0", "m-2", "new"]));
    cluster.settle();
    assert_eq!(cluster.condition("Spread"), "False MajorityInOneDomain");
    finish(&mut cluster, 1);
    assert_eq!(zones(&cluster), ["m-0", "new", "m-2"]);
}

#[test]
fn of_two_masters_in_domains_that_are_gone_the_dead_one_moves_first_and_is_deleted_first() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-2", false);
    cluster.pass_time(300);
    cluster.set_spec(spec(&["a", "b", "m-1"]));
    assert!(cluster.settle().contains(&"UnhealthyMasterDeleted m-2".into()));
    assert!(!cluster.machine("m-0").metadata.is_deleting());
}

#[test]
fn a_dead_master_that_is_merely_outdated_is_left_to_repair() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-2", false);
    let mut spec = spec(&["m-0", "m-1", "m-2"]);
    spec["template"] = json!({"instanceType": "m5.2xlarge"});
    cluster.set_spec(spec);
    cluster.settle();
    assert_eq!(cluster.condition("Progressing"), "False MasterUnhealthy");
}

#[test]
fn a_slot_that_lost_its_master_with_its_domain_never_falls_back_into_that_domain() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-2", false);
    cluster.pass_time(300);
    let mut spec = spec(&["m-0", "m-1", "new"]);
    spec["template"] = json!({"instanceType": "m5.2xlarge"});
    cluster.set_spec(spec);
    cluster.settle();
    let new = cluster.newest(2);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    let template = cluster.set(2).provider_spec();
    assert_eq!([&template["instanceType"], &template["placement"]["availabilityZone"]], ["m5.xlarge", "new"]);
}

#[test]
fn a_patch_that_appends_moves_each_master_once() {
    let mut cluster = Cluster::adopted(3);
    let append = json!([{"op": "add", "path": "/tags/-", "value": "only"}]);
    cluster.set_spec(json!({
        "rollout": {"strategy": "RollingUpdate"},
        "template": {"providerSpecPatch": [{"op": "add", "path": "/tags", "value": []}]},
        "failureDomains": [{"name": "only", "providerSpecPatch": append}],
    }));
    cluster.settle();
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    assert_eq!(
        (zones(&cluster), cluster.condition("UpToDate")),
        (vec!["only".to_owned(); 3], "True UpToDate".into())
    );
}

#[test]
fn a_domain_that_no_slot_uses_yet_is_checked_too() {
    let mut cluster = Cluster::adopted(3);
    let mut spec = spec(&["m-0", "m-1", "m-2", "spare"]);
    spec["failureDomains"][3]["providerSpecPatch"][0]["path"] = json!("/typo");
    cluster.set_spec(spec);
    assert!(cluster.message("Degraded").starts_with("spec.failureDomains[3].providerSpecPatch[0]"));
}
