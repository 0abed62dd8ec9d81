//! What a slot that has no master tries, and in which order.

use quorate_api::names;
use serde_json::{Value, json};

use super::cluster::Cluster;
use crate::plan::terms::marks;

/// A new size that nobody has rolled out, and one to fall back on.
fn pending() -> Value {
    json!({"template": {"instanceType": "m5.2xlarge"}, "repair": {"fallbackSizes": ["m6i.xlarge"]}})
}

fn with_spec(spec: Value) -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(spec);
    cluster.settle();
    cluster
}

impl Cluster {
    fn let_m0_die(&mut self) -> Vec<String> {
        self.power("m-0", false);
        self.ask_for_repair("m-0");
        self.settle();
        self.steps_after(300)
    }

    fn newest_field(&mut self, pointer: &str) -> String {
        let new = self.newest(0);
        self.machine(&new).provider_spec().pointer(pointer).unwrap().as_str().unwrap().into()
    }

    /// Fails slot 0's new Machines, and gives that field of each.
    pub fn fail_attempts(&mut self, count: usize, pointer: &str) -> Vec<String> {
        let fail_one = |_| {
            let (new, tried) = (self.newest(0), self.newest_field(pointer));
            self.fail(&new, "no capacity");
            assert_eq!(self.steps_after(0), [""; 0], "each failure has its back-off");
            self.steps_after(600);
            self.terminate(&new);
            tried
        };
        (0..count).map(fail_one).collect()
    }

    fn sizes_tried(&mut self, count: usize) -> Vec<String> {
        self.fail_attempts(count, "/instanceType")
    }
}

#[test]
fn a_repair_starts_with_what_has_worked_and_goes_round_every_candidate() {
    let mut cluster = with_spec(pending());
    assert_eq!(
        cluster.let_m0_die()[..2],
        ["RepairPrepared c-master-0-controlplane", "DeadMasterDeleted m-0"]
    );
    assert_eq!(cluster.sizes_tried(8), ["m5.xlarge", "m5.2xlarge", "m6i.xlarge"].repeat(3)[..8]);
    assert_eq!(
        (cluster.condition("Degraded"), cluster.plan().status.rollback),
        ("True AttemptsExhausted".into(), None)
    );

    let new = cluster.newest(0);
    cluster.remove_member("m-0");
    cluster.join(&new);
    cluster.settle();
    assert!(!cluster.machine(&new).metadata.is_deleting());
    let set = cluster.set(0);
    assert_eq!(
        (&set.provider_spec()["instanceType"], set.metadata.annotation(marks::REPAIRING)),
        (&json!("m5.2xlarge"), None)
    );
}

#[test]
fn a_persons_deletion_starts_with_what_is_wanted_and_goes_round_after_the_rollback() {
    for is_dead in [false, true] {
        let mut cluster = with_spec(pending());
        cluster.power("m-0", !is_dead);
        cluster.settle();
        cluster.delete("m-0");
        cluster.settle();
        let (wanted, round) = (["m5.2xlarge"; 3], ["m5.xlarge", "m5.2xlarge", "m6i.xlarge"]);
        assert_eq!(cluster.sizes_tried(9), [wanted, round, round].concat());

        cluster.control_plane.metadata.annotations.insert(names::RETRY_ANNOTATION.into(), "1".into());
        assert_eq!(cluster.sizes_tried(4)[1..], wanted, "a retry starts over");
    }
}

#[test]
fn with_nothing_else_wanted_a_fallback_size_comes_second_in_a_repair_and_after_max_attempts_otherwise() {
    let spec = json!({"repair": {"fallbackSizes": ["m6i.xlarge"]}});
    let mut cluster = with_spec(spec.clone());
    assert_eq!(cluster.let_m0_die()[0], "DeadMasterDeleted m-0");
    assert_eq!(cluster.sizes_tried(3), ["m5.xlarge", "m6i.xlarge", "m5.xlarge"]);

    let mut cluster = with_spec(spec);
    cluster.delete("m-0");
    cluster.settle();
    assert_eq!(cluster.sizes_tried(5), ["m5.xlarge", "m5.xlarge", "m5.xlarge", "m6i.xlarge", "m5.xlarge"]);
}

#[test]
fn the_sets_new_image_gets_its_turn_when_the_old_one_is_gone() {
    let mut cluster = Cluster::adopted(3);
    cluster.set(0).spec.template.spec.provider_spec.value["ami"]["id"] = json!("new");
    cluster.let_m0_die();
    assert_eq!(cluster.fail_attempts(4, "/ami/id"), ["old", "new", "old", "new"]);
}

#[test]
fn a_template_that_is_changed_during_a_repair_is_tried_at_once() {
    let mut cluster = with_spec(pending());
    cluster.let_m0_die();
    cluster.set_spec(json!({"template": {"instanceType": "m5.4xlarge"}}));
    assert_eq!(cluster.sizes_tried(2), ["m5.xlarge", "m5.4xlarge"]);
}

#[test]
fn a_master_that_returns_in_time_leaves_its_set_as_it_was() {
    let mut cluster = with_spec(pending());
    cluster.set(0).status.observed_generation = Some(cluster.set(0).metadata.generation);
    assert_eq!(cluster.let_m0_die(), ["RepairPrepared c-master-0-controlplane"]);
    assert_eq!(cluster.wait_of("m-0").reason, "TemplatePending");
    cluster.power("m-0", true);
    cluster.settle();
    let set = cluster.set(0);
    assert_eq!(
        (&set.provider_spec()["instanceType"], set.metadata.annotation(marks::REPAIRING)),
        (&json!("m5.2xlarge"), None)
    );
}

#[test]
fn a_set_that_refuses_a_write_holds_no_repair() {
    for step in ["RepairPrepared", "TemplateUpdated"] {
        let mut cluster = with_spec(pending());
        cluster.set(0).status.observed_generation = Some(1);
        cluster
            .snapshot
            .failed_steps
            .insert(format!("{step} MachineSet/c-master-0-controlplane"), "denied".into());
        assert!(cluster.let_m0_die().contains(&"DeadMasterDeleted m-0".into()), "{step}");
    }
}

#[test]
fn a_candidate_from_which_the_set_makes_no_machine_has_had_its_turn() {
    let mut cluster = with_spec(json!({"repair": {"fallbackSizes": ["m6i.xlarge"]}}));
    cluster.power("m-0", false);
    cluster.delete("m-0");
    let size_after = |seconds| {
        cluster.pass_time(seconds);
        (0..5).for_each(|_| cluster.pass_alone());
        cluster.set(0).provider_spec()["instanceType"].clone()
    };
    assert_eq!([0, 1799, 1, 1800].map(size_after), ["m5.xlarge", "m5.xlarge", "m6i.xlarge", "m5.xlarge"]);
}

#[test]
fn forty_failed_attempts_do_not_crowd_out_the_former_voter() {
    let mut cluster = Cluster::adopted(3);
    cluster.let_m0_die();
    cluster.terminate("m-0");
    for _ in 0..40 {
        let (new, address) = (cluster.newest(0), json!([{"type": "InternalIP", "address": "10.1.0.1"}]));
        cluster.machine(&new).status.addresses = super::cluster::from_json(address);
        cluster.settle();
        cluster.sizes_tried(1);
    }
    let former = cluster.plan().status.former_machines;
    assert_eq!((former.len(), former[16].name.as_str()), (17, "m-0"));
}

#[test]
fn while_the_spec_is_invalid_a_repair_never_falls_back_to_the_size_of_the_install() {
    let mut cluster = Cluster::adopted(3);
    let base = cluster.set(0).provider_spec().clone();
    let mut resized = base.clone();
    resized["instanceType"] = json!("m5.4xlarge");
    cluster.machine("m-0").spec.provider_spec.value = resized.clone();
    marks::write_spec(&mut cluster.machine("m-0").metadata.annotations, marks::MADE_FROM, Some(&resized));
    cluster.set_spec(json!({"template": {"instanceType": "m5.4xlarge"}}));
    cluster.settle();
    cluster.set_spec(json!({"template": {"instanceType": "m5.4xlarg"}}));
    cluster.let_m0_die();
    assert_eq!(cluster.sizes_tried(3), ["m5.4xlarge"; 3]);
}

#[test]
fn the_successor_of_an_enlarged_master_is_not_rolled_back_down_to_the_size_that_the_spec_still_names() {
    let mut cluster = with_spec(json!({"template": {"instanceType": "m5.xlarge"}}));
    let labels = &mut cluster.machine("m-0").metadata.labels;
    labels.insert("machine.openshift.io/instance-type".into(), "m5.4xlarge".into());
    cluster.let_m0_die();
    let new = cluster.newest(0);
    assert_eq!(cluster.newest_field("/instanceType"), "m5.4xlarge");
    cluster.remove_member("m-0");
    cluster.join(&new);
    cluster.settle();
    cluster.terminate("m-0");
    cluster.calm_down();
    let rolling =
        |size| json!({"template": {"instanceType": size}, "rollout": {"strategy": "RollingUpdate"}});
    cluster.set_spec(rolling("m5.xlarge"));
    assert_eq!([0, 600, 600].map(|seconds| cluster.steps_after(seconds)).concat(), [""; 0]);
    assert_eq!(cluster.why_nothing_starts(), "ChangeWouldBeLost");

    cluster.set_spec(rolling("m5.2xlarge"));
    assert!(cluster.steps_after(0).iter().any(|it| it.starts_with("MachineDetached")));
    assert_eq!(cluster.set(0).metadata.annotation(marks::OVERRIDDEN_CHANGES), None);
}
