//! BareMetalHosts.

use serde_json::{Value, json};

use super::cluster::{Cluster, Spoil, from_json};
use crate::{
    model::{BareMetalHost, ObjectRef, Unreadable},
    plan::safety::capacity,
};

const NOTHING: [&str; 0] = [];

/// The host of master m-0 is h-m-0.
fn installed(selector: Value) -> Cluster {
    let mut cluster = Cluster::installed(3);
    for name in ["m-0", "m-1", "m-2"] {
        cluster.machine(name).spec.provider_spec.value =
            json!({"kind": "BareMetalMachineProviderSpec", "hostSelector": selector});
        cluster.add_host(&format!("h-{name}"), "master");
        cluster.give_host(&format!("h-{name}"), Some(name), "provisioned");
    }
    cluster
}

fn adopted() -> Cluster {
    let mut cluster = adopted_with_the_defaults();
    cluster.control_plane.spec.repair.wipe_hosts = true;
    cluster
}

pub fn adopted_with_the_defaults() -> Cluster {
    installed(json!({"matchLabels": {"role": "master"}})).adopt()
}

impl Cluster {
    fn add_host(&mut self, name: &str, role: &str) {
        let status = json!({"provisioning": {"state": "available"}, "poweredOn": true});
        let host = from_json(json!({"metadata": {"name": name, "labels": {"role": role}}, "status": status}));
        self.snapshot.on_premises.hosts.as_mut().unwrap().push(host);
    }

    pub fn host(&mut self, name: &str) -> &mut BareMetalHost {
        self.snapshot.on_premises.hosts.iter_mut().flatten().find(|it| it.metadata.name == name).unwrap()
    }

    fn give_host(&mut self, name: &str, machine: Option<&str>, state: &str) {
        let host = self.host(name);
        host.spec.consumer_ref = machine.map(|name| ObjectRef { name: name.into() });
        host.status.provisioning.state = state.into();
    }

    /// m-0 has died and lost its member, and the name of its successor is given.
    fn give_up_first(&mut self) -> String {
        self.power("m-0", false);
        self.delete("m-0");
        self.remove_member("m-0");
        self.settle();
        self.newest(0)
    }
}

#[test]
fn with_no_spare_repair_is_armed_on_the_masters_own_hosts_with_time_to_boot_one() {
    let mut cluster = adopted();
    assert!(cluster.repair_is_armed());
    assert!(cluster.message("RepairAllowed").contains("own host is wiped"));
    assert_eq!(cluster.health_check().spec["nodeStartupTimeout"], "2h");
    assert_eq!(cluster.warnings(), NOTHING);
}

#[test]
fn repair_is_off_while_a_master_could_get_no_host_and_on_with_a_spare_or_an_assumed_one() {
    let spoilers: [Spoil; 5] = [
        |it| it.give_host("h-m-1", Some("m-1"), "unmanaged"),
        |it| it.host("h-m-1").spec.externally_provisioned = true,
        |it| it.host("h-m-1").status.error_message = "the BMC does not answer".into(),
        |it| it.host("h-m-1").metadata.labels.clear(),
        |it| it.snapshot.on_premises.hosts = Ok(Vec::new()),
    ];
    let cures: [Spoil; 2] =
        [|it| it.add_host("spare", "master"), |it| it.control_plane.spec.repair.assume_spare_capacity = true];
    for (spoil, cure) in spoilers.into_iter().flat_map(|spoil| cures.map(|cure| (spoil, cure))) {
        let mut cluster = adopted();
        spoil(&mut cluster);
        cluster.add_host("for-a-worker", "worker");
        assert_eq!(cluster.settle(), NOTHING);
        assert_eq!(cluster.condition("RepairAllowed"), "False NoSpareCapacity");
        cure(&mut cluster);
        cluster.settle();
        assert!(cluster.repair_is_armed());
    }
}

#[test]
fn hosts_that_cannot_be_read_hold_repair_and_say_why() {
    let mut cluster = adopted();
    cluster.snapshot.on_premises.hosts = Err(Unreadable("403".into()));
    assert_eq!(cluster.settle(), [""; 0]);
    assert_eq!(cluster.condition("Degraded"), "True Unreadable");
}

#[test]
fn the_host_is_named_beforehand_and_a_workers_spare_stays_a_warning() {
    let next_host =
        |cluster: &Cluster| cluster.plan().status.warnings.into_iter().find(|it| it.reason == "NextHost");
    let mut cluster = installed(json!({"matchLabels": {"role": "master"}}));
    cluster.add_host("spare", "master");
    cluster.add_host("for-a-worker", "worker");
    assert_eq!(next_host(&cluster).unwrap().message, "A new master would take BareMetalHost spare.");
    let mut cluster = cluster.adopt();
    assert_eq!(next_host(&cluster), None);
    cluster.ask_to_replace("m-2");
    assert!(next_host(&cluster).unwrap().message.ends_with("wipes every disk of its host: h-m-2."));

    let mut cluster = installed(json!({})).adopt();
    cluster.add_host("spare", "master");
    cluster.add_host("for-a-worker", "worker");
    let message = next_host(&cluster).unwrap().message;
    assert!(
        message.contains("any of 2 BareMetalHosts: spare, for-a-worker")
            && message.contains("a worker's spare")
    );
}

#[test]
fn the_hosts_that_a_shrink_wipes_are_named_and_one_that_nothing_wipes_is_not() {
    let mut cluster = Cluster::adopted(3);
    cluster.scale(5);
    let added = [3, 4].map(|slot| cluster.fill(slot));
    for name in &added {
        cluster.add_host(&format!("h-{name}"), "master");
        cluster.give_host(&format!("h-{name}"), Some(name), "provisioned");
    }
    cluster.host(&format!("h-{}", added[0])).spec.externally_provisioned = true;
    cluster.control_plane.spec.replicas = Some(3);
    let warning = cluster.plan().status.warnings.into_iter().find(|it| it.reason == "NextHost").unwrap();
    assert_eq!(warning.message, format!("Deleting a Machine wipes every disk of its host: h-{}.", added[1]));
}

#[test]
fn with_no_spare_a_master_that_is_powered_off_and_deleted_as_advised_is_replaced_on_its_own_host() {
    let mut cluster = adopted_with_the_defaults();
    cluster.ask_to_replace("m-0");
    cluster.settle();
    assert!(cluster.message("Degraded").contains("power off BareMetalHost h-m-0 and delete its Machine"));

    cluster.host("h-m-0").spec.online = Some(false);
    let new = cluster.give_up_first();
    cluster.terminate("m-0");
    cluster.give_host("h-m-0", Some(&new), "provisioned");
    cluster.join(&new);
    cluster.settle();
    cluster.steps_after(3600);
    assert_eq!(cluster.history(), ["0 Requested Succeeded"]);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn a_healthy_master_is_replaced_only_once_a_host_is_free() {
    let mut cluster = adopted();
    cluster.ask_to_replace("m-1");
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True SpareNeeded");
    assert!(cluster.message("Degraded").contains("power off BareMetalHost h-m-1 and delete its Machine"));

    cluster.add_host("spare", "master");
    cluster.give_host("spare", None, "inspecting");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(3600)], [NOTHING; 2]);
    assert_eq!(
        (cluster.why_nothing_starts(), cluster.condition("Degraded")),
        ("WaitingForHost".into(), "False AsExpected".into())
    );
    cluster.give_host("spare", None, "available");
    assert_eq!(cluster.steps_after(0), ["MachineDetached m-1"]);
}

#[test]
fn a_dead_master_is_repaired_on_its_own_host_and_the_wipe_is_no_stall_and_no_attempt() {
    let mut cluster = adopted();
    let new = cluster.give_up_first();
    cluster.machine(&new).status.error_reason = Some("InsufficientResources".into());
    cluster.give_host("h-m-0", Some("m-0"), "deprovisioning");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(7000)], [NOTHING; 2]);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    assert!(cluster.wait_of(&new).message.contains("waits for host h-m-0"));
    assert_eq!(cluster.steps_after(200), NOTHING);
    assert!(cluster.message("Degraded").starts_with("BareMetalHost h-m-0 is being wiped."));

    cluster.terminate("m-0");
    cluster.give_host("h-m-0", Some(&new), "provisioning");
    cluster.machine(&new).status.error_reason = None;
    assert_eq!([cluster.steps_after(0), cluster.steps_after(7199)], [NOTHING; 2]);
    let record = cluster.control_plane.status.replacement.clone().unwrap();
    assert_eq!((record.attempt, record.last_error.as_str()), (1, ""));
    cluster.steps_after(1);
    assert_eq!(cluster.wait_of(&new).reason, "BackingOff");
}

#[test]
fn a_member_that_lives_on_behind_a_hung_kubelet_keeps_its_host_and_status_asks_for_a_spare_or_the_power_switch()
 {
    let mut cluster = adopted();
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(super::installer::etcd_hook());
    cluster.power("m-0", false);
    cluster.delete("m-0");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(900)], [NOTHING; 2]);
    assert_eq!(cluster.condition("Degraded"), "True WaitingForHost");
    assert!(cluster.message("Degraded").contains("power off BareMetalHost h-m-0"));
}

#[test]
fn an_externally_provisioned_host_that_stays_on_is_named_with_the_command() {
    let mut cluster = adopted();
    cluster.add_host("spare", "master");
    cluster.host("h-m-0").spec.externally_provisioned = true;
    cluster.give_up_first();
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.steps_after(120);
    assert_eq!(cluster.condition("Degraded"), "True PowerOffNeeded");
    let command = shlex::split(&cluster.wait_of("m-0").command).unwrap();
    assert_eq!(
        command[3..],
        ["patch", "baremetalhost/h-m-0", "--type", "merge", "-p", r#"{"spec":{"online":false}}"#]
    );
    cluster.host("h-m-0").status.powered_on = false;
    assert_eq!(cluster.wait_of("m-0").reason, "Removing");
}

#[test]
fn a_node_that_the_installer_is_stuck_on_stays_and_a_person_is_asked_only_if_its_host_is_needed() {
    for (has_a_spare, reason) in [(true, "KeptForInstaller"), (false, "SpareNeeded")] {
        let mut cluster = adopted();
        cluster.calm_down();
        cluster.start_revision_on("m-0");
        if has_a_spare {
            cluster.add_host("spare", "master");
        }
        cluster.give_up_first();
        assert_eq!(cluster.gate("m-0"), reason);
    }
}

#[test]
fn a_successor_that_is_given_no_host_though_one_is_free_times_out_with_the_providers_error() {
    let mut cluster = adopted();
    cluster.add_host("spare", "master");
    let new = cluster.give_up_first();
    cluster.machine(&new).status.error_message = Some("the image has no checksum".into());
    cluster.steps_after(7200);
    let wait = cluster.wait_of(&new);
    assert!(wait.reason == "BackingOff" && wait.message.contains("no checksum"), "{wait:?}");
}

#[test]
fn a_wipe_that_fails_is_stuck_like_anything_else_and_quotes_the_host() {
    let mut cluster = adopted();
    cluster.add_host("spare", "master");
    cluster.give_up_first();
    cluster.give_host("h-m-0", Some("m-0"), "deprovisioning");
    cluster.host("h-m-0").status.error_message = "the BMC does not answer".into();
    assert_eq!([cluster.steps_after(0), cluster.steps_after(900)], [NOTHING; 2]);
    assert!(cluster.message("Degraded").contains("the BMC does not answer"));
}

#[test]
fn four_masters_on_hosts_opt_in_as_they_are() {
    let mut cluster = installed(json!({"matchLabels": {"role": "master"}}));
    cluster.add_master("m-3");
    cluster.join("m-3");
    cluster.machine("m-3").spec.provider_spec = cluster.machine("m-0").spec.provider_spec.clone();
    cluster.add_host("h-m-3", "master");
    cluster.give_host("h-m-3", Some("m-3"), "provisioned");
    let mut cluster = cluster.adopt();
    assert_eq!((cluster.steps_after(86_400), cluster.live_sets().len()), (Vec::new(), 4));
}

#[test]
fn a_growth_starts_only_with_a_host_for_each_new_master() {
    let mut cluster = adopted();
    cluster.add_host("one", "master");
    assert_eq!((cluster.scale(5), cluster.condition("Degraded").as_str()), (Vec::new(), "True SpareNeeded"));
    cluster.add_host("two", "master");
    assert_eq!(cluster.steps_after(0), ["MachineSetCreated c-master-3-controlplane"]);
}

#[test]
fn a_kept_node_asks_nobody_while_its_successors_host_is_being_provisioned() {
    let mut cluster = adopted();
    cluster.add_host("spare", "master");
    cluster.calm_down();
    cluster.start_revision_on("m-0");
    let new = cluster.give_up_first();
    cluster.give_host("spare", Some(&new), "provisioning");
    cluster.pass_time(1500);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
}

#[test]
fn a_successor_that_has_a_host_is_not_put_off_for_a_dead_voter() {
    let mut cluster = adopted();
    cluster.add_host("spare", "master");
    cluster.calm_down();
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(super::installer::etcd_hook());
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.give_host("spare", Some(&new), "provisioning");
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0), NOTHING);
}

fn has_room_to_repair(cluster: &Cluster) -> bool {
    cluster.ask("m-2", |facts, _| capacity::check_room_to_repair(facts).is_ok())
}

#[test]
fn repair_needs_no_host_for_a_master_that_is_deleted_or_has_yet_to_boot() {
    let mut cluster = adopted();
    cluster.host("h-m-1").metadata.labels.clear();
    assert!(!has_room_to_repair(&cluster));
    cluster.delete("m-1");
    cluster.settle();
    assert!(has_room_to_repair(&cluster));
}

#[test]
fn repair_needs_no_host_for_a_master_whose_slot_is_being_retired() {
    let mut cluster = installed(json!({"matchLabels": {"role": "master"}}));
    cluster.add_master("m-3");
    cluster.join("m-3");
    cluster.machine("m-3").spec.provider_spec = cluster.machine("m-0").spec.provider_spec.clone();
    let mut cluster = cluster.adopt();
    assert!(!has_room_to_repair(&cluster));
    cluster.control_plane.spec.replicas = Some(3);
    cluster.pass_alone();
    assert!(cluster.ask("m-3", |facts, master| facts.roster.is_retiring(master) && !master.is_deleting()));
    assert!(has_room_to_repair(&cluster));
}

#[test]
fn repair_counts_on_the_host_of_a_deleted_master_unless_its_member_stays() {
    fn hang(cluster: &mut Cluster) {
        cluster.power("m-0", false);
        cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(super::installer::etcd_hook());
    }
    let cases: [(Spoil, i64, bool); 6] = [
        (|_| (), 0, false),
        (hang, 899, true),
        (hang, 900, false),
        (|it| it.power("m-0", false), 900, true),
        (
            |it| {
                hang(it);
                it.remove_member("m-0");
            },
            900,
            true,
        ),
        (
            |it| {
                it.settle();
                let new = it.newest(0);
                it.join(&new);
            },
            0,
            true,
        ),
    ];
    for (index, (change, seconds, has_room)) in cases.into_iter().enumerate() {
        let mut cluster = adopted();
        cluster.host("h-m-1").metadata.labels.clear();
        cluster.delete("m-0");
        change(&mut cluster);
        cluster.pass_time(seconds);
        assert_eq!(has_room_to_repair(&cluster), has_room, "{index}");
    }
}

#[test]
fn spare_addresses_say_nothing_of_a_host_that_is_assumed() {
    let mut cluster = adopted();
    cluster.host("h-m-1").metadata.labels.clear();
    cluster.set_spec(
        json!({"repair": {"assumeSpareCapacity": true}, "spareAddresses": [{"address": "10.0.0.50/24"}]}),
    );
    assert!(has_room_to_repair(&cluster));
}

#[test]
fn a_host_that_nothing_can_power_off_is_named_before_its_master_goes_and_is_no_room_for_a_successor() {
    let cases: [(Spoil, &str); 3] = [
        (|it| it.host("h-m-0").status.provisioning.state = "unmanaged".into(), "h-m-0 is unmanaged"),
        (|it| it.host("h-m-0").status.operational_status = "detached".into(), "h-m-0 is detached"),
        (
            |it| {
                it.host("h-m-0").metadata.annotations =
                    from_json(json!({"baremetalhost.metal3.io/detached": ""}))
            },
            "h-m-0 is detached",
        ),
    ];
    for (spoil, said) in cases {
        let mut cluster = adopted();
        spoil(&mut cluster);
        assert_eq!(
            (cluster.condition("RepairAllowed"), cluster.warnings()),
            ("False NoSpareCapacity".into(), vec![])
        );
        cluster.ask_to_replace("m-0");
        assert!(
            cluster
                .plan()
                .status
                .warnings
                .iter()
                .any(|it| it.reason == "HostStaysOn" && it.message.contains(said))
        );
    }
}

#[test]
fn a_surge_makes_as_many_successors_as_there_are_spare_hosts() {
    let mut cluster = adopted();
    ["spare-0", "spare-1"].into_iter().for_each(|name| cluster.add_host(name, "master"));
    cluster.set_spec(json!({"rollout": {"maxSurge": 3}}));
    ["m-0", "m-1", "m-2"].into_iter().for_each(|name| cluster.ask_to_replace(name));
    let surge = crate::plan::preview::preview(&cluster.snapshot, &cluster.control_plane).surge.unwrap();
    assert_eq!((surge.at_once, surge.each), (2, 1));
    for slot in 0..2 {
        assert_eq!(cluster.settle(), [format!("MachineDetached m-{slot}")]);
        let new = cluster.newest(slot);
        cluster.give_host(&format!("spare-{slot}"), Some(&new), "provisioning");
    }
    assert_eq!((cluster.settle(), cluster.condition("Degraded")), (vec![], "False AsExpected".into()));
}

#[test]
fn a_successor_that_has_no_host_to_get_is_postponed_once_its_fellow_votes() {
    for has_one in [false, true] {
        let mut cluster = adopted();
        ["spare", "other"][..1 + usize::from(has_one)]
            .iter()
            .for_each(|name| cluster.add_host(name, "master"));
        cluster.set_spec(json!({"rollout": {"maxSurge": 3}, "repair": {"assumeSpareCapacity": true}}));
        ["m-0", "m-1"].into_iter().for_each(|name| cluster.ask_to_replace(name));
        cluster.settle();
        let new = cluster.newest(0);
        cluster.give_host("spare", Some(&new), "provisioned");
        assert_eq!(cluster.settle(), ["MachineDetached m-1"]);
        cluster.join(&new);
        assert_eq!(cluster.settle().contains(&"MachineReattached m-1".into()), !has_one);
    }
}
