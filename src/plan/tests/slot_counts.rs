//! Which slots there are: at adoption, after a restore, and after an upgrade.

use quorate_api::ControlPlaneStatus;

use super::{
    cluster::Cluster,
    growing::{NOTHING, grown},
    rollout::finish,
};

#[test]
fn four_masters_can_opt_in_and_none_is_deleted_or_added() {
    let mut cluster = Cluster::adopted(4);
    assert_eq!(cluster.steps_after(86_400), NOTHING);
    assert_eq!((cluster.plan().status.slots, cluster.machines().len()), (vec![0, 1, 2, 3], 4));
    assert_eq!((cluster.warnings(), cluster.repair_is_armed()), (vec!["FourMasters".to_owned()], true));
    cluster.ask_to_replace("m-3");
    cluster.settle();
    finish(&mut cluster, 3);
    assert_eq!((cluster.machines().len(), cluster.condition("UpToDate").as_str()), (4, "True UpToDate"));
}

#[test]
fn four_machines_of_which_one_was_replaced_by_hand_cannot_opt_in() {
    let mut cluster = Cluster::installed(4);
    cluster.power("m-0", false);
    cluster.remove_member("m-0");
    cluster.settle();
    assert_eq!(cluster.condition("Adopted"), "False WrongMasterCount");
    assert!(cluster.message("Adopted").contains("m-0 is no etcd voter"));
}

#[test]
fn a_backup_from_before_the_growth_stands_down_and_never_shrinks() {
    let mut before = Cluster::adopted(3);
    before.scale(3);
    let mut cluster = grown();
    let later = [cluster.newest(3), cluster.newest(4)];
    let addresses = later.clone().map(|name| cluster.machine(&name).status.clone());
    (cluster.snapshot.machines, cluster.snapshot.machine_sets) =
        (before.snapshot.machines, before.snapshot.machine_sets);
    cluster.control_plane = before.control_plane;
    assert_eq!(cluster.steps_after(86_400), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True StandingDown");

    // A person follows the advice, and makes the two Machines again.
    for (name, status) in later.iter().zip(addresses) {
        cluster.add_master(name);
        cluster.machine(name).status = status;
    }
    assert_eq!(cluster.steps_after(86_400), later.clone().map(|name| format!("HooksAdded {name}")));
    assert_eq!(
        (cluster.wait_of(&later[0]).reason.as_str(), cluster.steps_after(86_400)),
        ("ExtraMaster", Vec::new())
    );
    cluster.scale(5);
    cluster.steps_after(3);
    assert_eq!((cluster.live_sets().len(), cluster.machines().len()), (5, 5));
}

#[test]
fn nor_does_it_shrink_when_the_two_machines_are_put_back_with_their_labels() {
    let mut before = Cluster::adopted(3);
    before.scale(3);
    let mut cluster = grown();
    cluster.pass_time(3600);
    (cluster.snapshot.machine_sets, cluster.control_plane) =
        (before.snapshot.machine_sets, before.control_plane);
    for slot in [3, 4] {
        let (name, now) = (cluster.newest(slot), cluster.snapshot.now);
        let meta = &mut cluster.machine(&name).metadata;
        (meta.creation_timestamp, meta.owner_references) = (now, Vec::new());
    }
    let on_sets = |verb| [3, 4].map(|slot| format!("MachineSet{verb} c-master-{slot}-controlplane"));
    assert_eq!(cluster.steps_after(0), [on_sets("Created"), on_sets("Opened")].concat());
    assert_eq!(
        (cluster.steps_after(86_400), cluster.condition("Degraded").as_str()),
        (Vec::new(), "True StandingDown")
    );
    cluster.scale(5);
    assert!(cluster.scale(3).iter().any(|step| step.starts_with("MasterRetired")));
}

#[test]
fn slots_that_do_not_follow_one_another_survive_the_loss_of_status() {
    let mut cluster = grown();
    ["m-0", "m-1"].into_iter().for_each(|name| cluster.delete(name));
    cluster.scale(3);
    for name in [cluster.newest(0), cluster.newest(1), "m-1".into(), "m-0".into()] {
        cluster.see_off(&name);
    }
    cluster.control_plane.status = ControlPlaneStatus::default();
    assert_eq!(cluster.settle(), NOTHING);
    let status = cluster.plan().status;
    assert_eq!((status.slots, status.reconcile_version), (vec![2, 3, 4], 3));
}

#[test]
fn version_1_has_three_or_five_slots_even_where_one_is_empty() {
    for masters in [3, 5] {
        let mut cluster = Cluster::adopted(masters);
        cluster.control_plane.status.slots.clear();
        cluster.control_plane.status.reconcile_version = 1;
        cluster.machines().remove(1);
        cluster.snapshot.machine_sets.as_mut().unwrap().remove(1);
        assert_eq!(cluster.steps_after(0), NOTHING);
        let status = cluster.plan().status;
        assert_eq!((status.slots, status.reconcile_version), ((0..masters).collect(), 3));
        assert_eq!(cluster.condition("Adopted"), "False SlotEmpty");
    }
}

#[test]
fn a_file_with_another_count_is_an_invalid_spec() {
    for replicas in [-1, 0, 4, 7] {
        let mut cluster = Cluster::adopted(3);
        assert_eq!(
            (cluster.scale(replicas), cluster.condition("Degraded").as_str()),
            (Vec::new(), "True InvalidSpec")
        );
    }
}

#[test]
fn with_two_voters_for_four_slots_the_one_whose_node_is_not_ready_is_what_to_mend() {
    let mut cluster = Cluster::adopted(4);
    ["m-0", "m-3"].into_iter().for_each(|name| cluster.remove_member(name));
    cluster.power("m-1", false);
    assert!(cluster.message("Degraded").contains("Bring the voter m-1 back first"));
}
