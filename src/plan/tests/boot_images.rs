//! A boot image that the spec pins, and OpenShift's updater.

use serde_json::{Value, json};

use super::{
    cluster::{Cluster, from_json},
    rollout::finish,
};
use crate::plan::evidence::boot_images::OS_STREAM_LABEL;

fn pin(id: &str) -> Value {
    let patch = json!([{"op": "replace", "path": "/ami/id", "value": id}]);
    json!({"template": {"providerSpecPatch": patch}, "rollout": {"strategy": "RollingUpdate", "maxAttempts": 1}})
}

fn managers(selection: Value) -> Value {
    json!({"machineManagers": [{"resource": "machinesets", "apiGroup": "machine.openshift.io", "selection": selection}]})
}

impl Cluster {
    /// `history` has the newest release first.
    fn run_releases(&mut self, history: &[&str]) {
        let history: Vec<_> = history.iter().map(|it| json!({"version": it, "state": "Completed"})).collect();
        self.snapshot.cluster_version = Ok(from_json(json!({"status": {"history": history}})));
    }

    fn switch_the_updater(&mut self, mode: &str) {
        let status = json!({"managedBootImagesStatus": managers(json!({"mode": mode})), "bootImageSkewEnforcementStatus": {"mode": "Automatic"}});
        self.snapshot.machine_configuration = Ok(from_json(json!({"status": status})));
    }

    /// Does what the updater does for as long as quorate gives it cause, and counts its writes to slot 0's set.
    fn let_the_updater_work(&mut self) -> usize {
        let has_to_write = |_: &_| {
            self.settle();
            let images = [0, 1, 2]
                .map(|slot| self.set(slot).spec.template.spec.provider_spec.value["ami"]["id"].take());
            (0..3).for_each(|slot| {
                self.set(slot).spec.template.spec.provider_spec.value["ami"]["id"] = json!("stock")
            });
            images[0] != "stock"
        };
        (0..10).take_while(has_to_write).count()
    }

    fn refusal(&self) -> String {
        self.condition("Adopted").replace("False Adopting", "")
    }
}

#[test]
fn a_new_image_in_the_template_replaces_every_master_once() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(pin("new"));
    cluster.settle();
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    assert!(cluster.plan().status.history[0].timeline.because.contains("boot image"));
    for spec in [pin("new"), json!({"rollout": {"strategy": "RollingUpdate"}})] {
        cluster.set_spec(spec);
        assert_eq!((cluster.steps_after(0), cluster.condition("UpToDate")), (vec![], "True UpToDate".into()));
    }
}

#[test]
fn an_image_that_fails_is_rolled_back_in_every_slot() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(pin("broken"));
    cluster.settle();
    let new = cluster.newest(0);
    cluster.fail(&new, "no such image");
    cluster.settle();
    assert_eq!([0, 1, 2].map(|slot| cluster.set(slot).provider_spec()["ami"]["id"].clone()), ["old"; 3]);
}

#[test]
fn an_image_that_the_template_had_at_the_upgrade_outdates_nobody_and_a_later_one_does() {
    for version in [1, 2] {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(pin("pinned"));
        cluster.control_plane.status.reconcile_version = version;
        cluster.control_plane.spec_error = Some("unreadable at first".into());
        cluster.settle();
        cluster.control_plane.spec_error = None;
        assert_eq!((cluster.steps_after(0), cluster.condition("UpToDate")), (vec![], "True UpToDate".into()));

        for (image, is_up_to_date) in [("later", "False Outdated"), ("pinned", "True UpToDate")] {
            cluster.set_spec(json!({"template": pin(image)["template"]}));
            assert_eq!(
                (cluster.steps_after(0), cluster.condition("UpToDate")),
                (vec![], is_up_to_date.into())
            );
        }
        cluster.set_spec(pin("later"));
        cluster.settle();
        (0..3).for_each(|slot| finish(&mut cluster, slot));
        cluster.set_spec(pin("pinned"));
        assert_eq!(
            cluster.steps_after(0),
            ["MachineDetached ".to_owned() + &cluster.plan().status.machines[0].name]
        );
    }
}

#[test]
fn a_pinned_image_is_overwritten_once_and_then_refused_until_the_updater_is_off() {
    let mut cluster = Cluster::adopted(3);
    cluster.switch_the_updater("All");
    assert_eq!((cluster.let_the_updater_work(), cluster.condition("UpToDate")), (1, "True UpToDate".into()));
    cluster.set_spec(json!({"template": pin("older")["template"]}));
    assert_eq!(
        (cluster.let_the_updater_work(), cluster.condition("Degraded")),
        (1, "True InvalidSpec".into())
    );
    assert!(cluster.repair_is_armed());
    cluster.switch_the_updater("None");
    cluster.settle();
    assert_eq!(cluster.set(0).provider_spec()["ami"]["id"], "older");
}

#[test]
fn under_the_updater_a_repair_starts_with_its_image_and_the_old_one_is_written_once_at_most() {
    let mut cluster = Cluster::adopted(3);
    cluster.switch_the_updater("All");
    cluster.let_the_updater_work();
    cluster.power("m-0", false);
    cluster.ask_for_repair("m-0");
    assert_eq!(cluster.steps_after(300)[0], "DeadMasterDeleted m-0");
    let mut writes = 0;
    for _ in 0..6 {
        let new = cluster.newest(0);
        assert_eq!(cluster.machine(&new).provider_spec()["ami"]["id"], "stock");
        cluster.fail(&new, "no capacity");
        writes += cluster.let_the_updater_work();
        cluster.steps_after(600);
    }
    assert_eq!(writes, 1);
}

#[test]
fn a_set_has_its_masters_stream_and_on_a_mixed_cluster_its_architecture() {
    for is_adopted in [false, true] {
        let mut cluster = if is_adopted { Cluster::adopted(3) } else { Cluster::installed(3) };
        cluster.snapshot.cluster_version =
            Ok(from_json(json!({"status": {"desired": {"architecture": "Multi"}}})));
        cluster.machine("m-0").metadata.labels.insert(OS_STREAM_LABEL.into(), "rhel-10".into());
        cluster.node("m-0").metadata.labels.insert("kubernetes.io/arch".into(), "amd64".into());
        // The updater may see a set as soon as it is made.
        while cluster.live_sets().is_empty() {
            cluster.pass_time(3);
            cluster.pass_alone();
        }
        if is_adopted {
            cluster.pass_alone();
        }
        let set = &cluster.set(0).metadata;
        assert_eq!(set.label(OS_STREAM_LABEL), Some("rhel-10"));
        assert_eq!(
            set.annotation("capacity.cluster-autoscaler.kubernetes.io/labels"),
            Some("kubernetes.io/arch=amd64")
        );
    }
}

#[test]
fn adoption_is_refused_where_the_updater_would_write_the_workers_user_data() {
    let partial = |operator| {
        let expression = json!({"key": quorate_api::names::SLOT_LABEL, "operator": operator});
        json!({"mode": "Partial", "partial": {"machineResourceSelector": {"matchExpressions": [expression]}}})
    };
    for (release, selection, expected) in [
        ("4.18.3", json!({"mode": "All"}), "False BootImageUpdater"),
        ("4.17.0", partial("Exists"), "False BootImageUpdater"),
        ("4.18.3", partial("DoesNotExist"), ""),
        ("4.16.9", json!({"mode": "All"}), ""),
        ("4.19.0", json!({"mode": "All"}), ""),
    ] {
        let mut cluster = Cluster::installed(3);
        cluster.run_releases(&[release]);
        cluster.snapshot.machine_configuration =
            Ok(from_json(json!({"spec": {"managedBootImages": managers(selection)}})));
        assert_eq!(cluster.refusal(), expected, "{release}");
    }
}

#[test]
fn a_set_that_would_block_upgrades_is_refused_and_one_that_might_is_warned_of() {
    let gcp = |image| json!({"kind": "GCPMachineProviderSpec", "disks": [{"boot": true, "image": image}]});
    let azure = |publisher| json!({"kind": "AzureMachineProviderSpec", "internalLoadBalancer": "i", "image": {"publisher": publisher}});
    let (refused, warned) = ("False BootImageUpdater", "UpgradesMayBeBlocked");
    for (installed, fields, expected) in [
        ("4.12.9", gcp("own-image"), refused),
        ("4.13.0", gcp("own-image"), ""),
        ("4.12.9", gcp("projects/rhcos-cloud/global/images/rhcos-412"), ""),
        ("4.12.9", json!({}), warned),
        ("4.12.9", json!({"ami": {"id": null, "arn": "x"}}), refused),
        ("4.20.0", azure("someone"), refused),
        ("4.12.9", azure("azureopenshift"), ""),
    ] {
        let mut cluster = Cluster::installed(3);
        cluster
            .machines()
            .iter_mut()
            .for_each(|it| json_patch::merge(&mut it.spec.provider_spec.value, &fields));
        cluster.run_releases(&["4.22.1", installed]);
        cluster.switch_the_updater("All");
        assert_eq!(cluster.refusal() + &cluster.warnings().concat(), expected, "{installed} {fields}");
    }
}
