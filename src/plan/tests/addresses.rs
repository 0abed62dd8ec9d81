//! Fixed addresses on vSphere.

use serde_json::{Value, json};

use super::cluster::{Cluster, Spoil, from_json};
use crate::{
    client::Resource,
    observe::{self, Listing, Source},
};
use crate::{
    model::Unreadable,
    plan::safety::{Blocker, capacity},
    platform,
};

const NOTHING: [&str; 0] = [];
const SPARE: &str = "10.0.0.50";

fn spare(address: &str) -> Value {
    json!({"address": format!("{address}/24"), "gateway": "10.0.0.254"})
}

/// The masters pin 10.0.0.1 to 10.0.0.3. `devices` is given the last part of that address.
fn installed_with(devices: fn(usize) -> Value, spares: Value) -> Cluster {
    pin(Cluster::installed(3), devices, spares)
}

fn pin(mut cluster: Cluster, devices: fn(usize) -> Value, spares: Value) -> Cluster {
    for (index, machine) in cluster.machines().iter_mut().enumerate() {
        machine.spec.provider_spec.value = json!({"kind": "VSphereMachineProviderSpec", "numCPUs": 4, "network": {"devices": devices(index + 1)}});
    }
    cluster.set_spec(json!({"spareAddresses": spares, "rollout": {"strategy": "RollingUpdate"}}));
    cluster
}

fn one_device(host: usize) -> Value {
    json!([{"networkName": "a", "gateway": "10.0.0.254", "ipAddrs": [format!("10.0.0.{host}/24")]}])
}

fn adopted(spares: Value) -> Cluster {
    installed_with(one_device, spares).adopt()
}

impl Cluster {
    /// What the provider does first with a slot's new Machine, whose name is given.
    fn make_claims(&mut self, slot: u8) -> String {
        let new = self.newest(slot);
        let provider_spec = self.machine(&new).provider_spec().clone();
        for name in platform::pool_entries(&provider_spec).map(|it| it.claim_name(&new)) {
            let claim = from_json(json!({"metadata": {"name": name, "uid": name}}));
            self.snapshot.on_premises.claims.as_mut().unwrap().push(claim);
        }
        new
    }

    /// The specs of the IPAddresses that this Machine's claims are bound to.
    fn bound(&self, machine: &str) -> Vec<Value> {
        let own = &self.snapshot.on_premises;
        let claims = own
            .claims
            .iter()
            .flatten()
            .filter(|it| it.metadata.name.starts_with(&format!("{machine}-claim")));
        let find = |name| own.addresses.iter().flatten().find(|it| it.metadata.name == name);
        claims.filter_map(|claim| Some(json!(find(claim.bound_to()?)?.spec))).collect()
    }

    fn addresses_of(&self, machine: &str) -> Vec<String> {
        self.bound(machine).iter().map(|it| it["address"].as_str().unwrap().to_owned()).collect()
    }

    fn join_where_bound(&mut self, name: &str) {
        let address = self.addresses_of(name).remove(0);
        self.boot_at(name, &address);
        self.voters().insert(format!("id-{name}"), address);
        self.set_guard(name, true);
    }

    /// With the garbage collector's part.
    fn terminate_with_claims(&mut self, name: &str) {
        self.terminate(name);
        let (own, prefix) = (&mut self.snapshot.on_premises, format!("{name}-claim"));
        own.claims.as_mut().unwrap().retain(|it| !it.metadata.name.starts_with(&prefix));
        own.addresses.as_mut().unwrap().retain(|it| !it.spec.claim_ref.name.starts_with(&prefix));
    }

    /// Replaces a slot's healthy master, and gives its successor's addresses.
    fn replace(&mut self, slot: u8) -> Vec<String> {
        let old = self.newest(slot);
        self.ask_to_replace(&old);
        self.settle();
        let new = self.make_claims(slot);
        self.settle();
        self.join_where_bound(&new);
        self.settle();
        self.remove_member(&old);
        self.settle();
        self.terminate_with_claims(&old);
        self.settle();
        assert_eq!(self.condition("Degraded"), "False AsExpected");
        self.addresses_of(&new)
    }

    /// m-0 has died and been deleted, and the name of its successor is given.
    fn lose_first(&mut self) -> String {
        self.power("m-0", false);
        self.delete("m-0");
        self.settle();
        self.make_claims(0)
    }

    fn run_release(&mut self, version: &str) {
        let history = json!([{"state": "Completed", "version": version}]);
        self.snapshot.cluster_version = Ok(Some(from_json(json!({"status": {"history": history}}))));
    }
}

#[test]
fn masters_with_ip_addrs_are_adopted_as_they_are_and_their_sets_make_claims() {
    let mut cluster = adopted(json!([]));
    assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
    assert_eq!(cluster.warnings(), NOTHING);
    assert!(cluster.repair_is_armed());
    assert_eq!(cluster.machine("m-1").provider_spec()["network"]["devices"], one_device(2));
    let pool = json!({"group": "installer.openshift.io", "resource": "IPPool", "name": "default-0"});
    assert_eq!(
        cluster.set(1).provider_spec()["network"]["devices"],
        json!([{"networkName": "a", "addressesFromPools": [pool]}])
    );
    assert!(!json!(cluster.set(1)).to_string().contains("10.0.0.2"));
    assert_eq!(cluster.health_check().spec["nodeStartupTimeout"], "1h");
}

#[test]
fn one_spare_rolls_all_three_and_then_goes_round_again() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    let given = [0, 1, 2, 0, 1].map(|slot| cluster.replace(slot).remove(0));
    assert_eq!(given, [SPARE, "10.0.0.1", "10.0.0.2", "10.0.0.3", SPARE]);
    let last = cluster.newest(0);
    let spec = cluster.bound(&last).remove(0);
    assert_eq!((&spec["prefix"], &spec["gateway"]), (&json!(24), &json!("10.0.0.254")));
}

#[test]
fn a_spare_goes_before_a_former_masters_address_and_that_before_a_later_ones() {
    let mut cluster = adopted(json!([spare(SPARE), spare("10.0.0.51")]));
    assert_eq!([1, 0, 2].map(|slot| cluster.replace(slot).remove(0)), [SPARE, "10.0.0.51", "10.0.0.2"]);
}

#[test]
fn a_spare_that_is_taken_off_the_list_is_not_given_out_again() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    cluster.replace(0);
    cluster.control_plane.spec.spare_addresses.clear();
    assert_eq!(cluster.replace(0), ["10.0.0.1"]);
    cluster.ask_to_replace("m-1");
    assert_eq!(cluster.why_nothing_starts(), "SpareNeeded");
}

#[test]
fn each_device_and_family_gets_its_own_and_none_is_bound_until_all_can_be() {
    let devices = |host| {
        let dual = [format!("10.0.0.{host}/24"), format!("2001:db8::{host}/64")];
        json!([
            {"networkName": "a", "gateway": "10.0.0.254", "ipAddrs": dual},
            {"networkName": "b", "ipAddrs": [format!("10.9.0.{host}/16")]},
        ])
    };
    let spares = json!([
        {"address": "10.9.0.50/16", "network": "b"},
        {"address": "10.0.0.50/24", "gateway": "10.0.0.254", "network": "a"},
        {"address": "10.0.0.51/24", "gateway": "10.0.0.254", "network": "a"},
    ]);
    let mut cluster = installed_with(devices, spares).adopt();
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.make_claims(0);
    assert_eq!(cluster.settle(), NOTHING);
    assert!(cluster.wait_of(&new).message.contains("a free IPv6 address on network a"));

    cluster
        .control_plane
        .spec
        .spare_addresses
        .push(from_json(json!({"address": "2001:DB8:0::50/64", "network": "a"})));
    cluster.settle();
    assert_eq!(cluster.addresses_of(&new), [SPARE, "2001:db8::50", "10.9.0.50"]);
    let ledger = &cluster.control_plane.status.fixed_addresses;
    assert!(ledger.iter().all(|it| it.gateway.is_empty() != it.address.starts_with("10.0.")), "{ledger:?}");
}

#[test]
fn a_spare_that_cannot_be_used_is_refused_by_name_and_the_others_still_serve() {
    let worker = |cluster: &mut Cluster| {
        let at = |address| json!([{"type": "ExternalIP", "address": address}]);
        let pinned = json!({"kind": "VSphereMachineProviderSpec", "network": {"devices": one_device(62)}});
        let nodes = [json!({"metadata": {"name": "w-0"}, "status": {"addresses": at("10.0.0.60")}})];
        let machines = [
            json!({"metadata": {"name": "w-1"}, "status": {"addresses": at("10.0.0.61")}}),
            json!({"metadata": {"name": "w-2"}, "spec": {"providerSpec": {"value": pinned}}}),
        ];
        let listings = observe::Listings::from([
            (Source::WorkerNodes, Listing::of(Resource::NODES, nodes, "")),
            (Source::WorkerMachines, Listing::of(Resource::MACHINES, machines, "")),
        ]);
        let read = observe::snapshot(&listings, &cluster.snapshot.scope, cluster.snapshot.now).on_premises;
        let own = &mut cluster.snapshot.on_premises;
        (own.worker_nodes, own.worker_machines) = (read.worker_nodes, read.worker_machines);
        let (claim, pool) =
            (json!({"name": "w-3-claim-0-0"}), json!({"apiGroup": platform::INSTALLER_GROUP}));
        own.claims = Ok(from_json(json!([{"metadata": claim}])));
        own.addresses = Ok(from_json(json!([
            {"metadata": {"name": "theirs"}, "spec": {"address": "10.0.0.63"}},
            {"metadata": {"name": "not-yet-bound"}, "spec": {"address": "10.0.0.64", "claimRef": claim, "poolRef": pool}},
        ])));
    };
    for (entry, fault) in [
        (json!({"address": "10.0.0.9"}), "with a prefix length"),
        (spare("10.0.0.256"), "with a prefix length"),
        (spare("10.0.0.255"), "single host"),
        (spare("10.0.0.254"), "a gateway's address"),
        (json!({"address": "10.0.0.9/24"}), "has no gateway, and the masters use 10.0.0.254"),
        (json!({"address": "10.0.0.9/24", "gateway": "::1"}), "has the gateway ::1"),
        (json!({"address": "10.0.0.9/24", "gateway": "10.9.9.1"}), "outside its subnet"),
        (json!({"address": "10.9.9.9/24", "gateway": "10.9.9.1"}), "not in the masters' subnet, 10.0.0.0/24"),
        (json!({"address": "10.0.0.9/16", "gateway": "10.0.0.254"}), "not in the masters' subnet"),
        (json!({"address": "2001:db8::9/64", "gateway": "fe80::1"}), "gives a device only one"),
        (spare("10.0.0.64"), "in use by IPAddress not-yet-bound"),
        (spare(SPARE), "is listed twice"),
        (spare("10.0.0.2"), "in use by Machine m-1"),
        (spare("10.0.0.60"), "in use by Node w-0"),
        (spare("10.0.0.61"), "in use by Machine w-1"),
        (spare("10.0.0.62"), "in use by Machine w-2"),
        (spare("10.0.0.63"), "in use by IPAddress theirs"),
    ] {
        let mut cluster = adopted(json!([]));
        worker(&mut cluster);
        cluster.control_plane.spec.spare_addresses = from_json(json!([entry, spare(SPARE)]));
        let (message, address) = (cluster.message("Degraded"), entry["address"].as_str().unwrap());
        assert!(message.starts_with(address) && message.contains(fault), "{message}");
        let new = cluster.lose_first();
        cluster.settle();
        assert_eq!(cluster.addresses_of(&new), [SPARE], "{fault}");
    }
}

#[test]
fn a_spare_needs_a_network_where_there_are_several_and_masters_with_fixed_addresses() {
    let two =
        |host| json!([one_device(host)[0], {"networkName": "b", "ipAddrs": [format!("10.9.0.{host}/16")]}]);
    let dhcp = |_| json!([{"networkName": "a"}]);
    for (devices, fault) in [(two as fn(usize) -> Value, "have several: a, b"), (dhcp, "is of no use")] {
        assert!(installed_with(devices, json!([spare(SPARE)])).message("Degraded").contains(fault));
    }
}

#[test]
fn with_no_spare_a_healthy_master_stays_and_status_gives_both_ways_out() {
    let mut cluster = adopted(json!([]));
    cluster.ask_to_replace("m-1");
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True SpareNeeded");
    let message = cluster.message("Degraded");
    assert!(
        message.contains("spec.spareAddresses") && message.contains("power off the instance of m-1"),
        "{message}"
    );
}

#[test]
fn hours_of_waiting_for_an_address_are_no_attempt_and_the_time_out_starts_with_it() {
    let mut cluster = adopted(json!([]));
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.make_claims(0);
    let unmet =
        |type_| json!({"type": type_, "status": "False", "message": "waiting on 1 IP address claims"});
    cluster.machine(&new).status.provider_status =
        json!({"conditions": [unmet("MachineCreation"), unmet("IPAddressClaimed")]});
    assert_eq!(cluster.steps_after(5 * 3600), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True WaitingForAddress");

    cluster.control_plane.spec.spare_addresses = from_json(json!([spare(SPARE)]));
    assert_eq!(
        cluster.settle(),
        [format!("AddressReserved quorate-{SPARE}"), format!("AddressBound {new}-claim-0-0")]
    );
    cluster.steps_after(3599);
    let record = cluster.control_plane.status.replacement.clone().unwrap();
    assert_eq!((record.attempt, record.last_error.as_str()), (1, ""));
    cluster.steps_after(1);
    assert_eq!(cluster.wait_of(&new).reason, "BackingOff");
}

#[test]
fn with_no_spare_a_dead_masters_address_is_given_once_its_machine_and_member_are_gone() {
    let mut cluster = adopted(json!([]));
    cluster.run_release("4.19.2");
    let new = cluster.lose_first();
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.terminate("m-0");
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert!(cluster.wait_of(&new).message.contains("etcd member id-m-0 still has 10.0.0.1"));
    cluster.remove_member("m-0");
    cluster.settle();
    assert_eq!(cluster.addresses_of(&new), ["10.0.0.1"]);
}

#[test]
fn on_4_17_the_successor_gets_the_address_that_the_frozen_list_keeps_and_is_no_dead_voter() {
    let mut cluster = adopted(json!([]));
    cluster.run_release("4.17.9");
    let new = cluster.lose_first();
    cluster.terminate("m-0");
    cluster.settle();
    assert_eq!(cluster.addresses_of(&new), ["10.0.0.1"]);
    cluster.boot_at(&new, "10.0.0.1");
    cluster.power(&new, false);
    assert_eq!(cluster.steps_after(400), NOTHING);
    assert!(cluster.control_plane.status.machines.iter().all(|it| it.voter != (it.name == new)));
}

#[test]
fn nothing_is_bound_on_doubtful_evidence_or_where_another_does_that() {
    let spoilers: [Spoil; 5] = [
        |it| it.snapshot.on_premises.worker_nodes = Err(Unreadable("403".into())),
        |it| it.snapshot.on_premises.addresses = Err(Unreadable("403".into())),
        |it| it.snapshot.voter_list = Ok(None),
        Cluster::add_stray_node,
        |it| it.set_spec(json!({"repair": {"assumeSpareCapacity": true}})),
    ];
    for (index, spoil) in spoilers.into_iter().enumerate() {
        let mut cluster = adopted(json!([spare(SPARE)]));
        cluster.replace(1);
        cluster.lose_first();
        assert!(cluster.plan().steps.iter().any(|step| step.name == "quorate-10.0.0.2"));
        spoil(&mut cluster);
        assert!(cluster.settle().iter().all(|step| !step.starts_with("Address")), "{index}");
        assert_eq!(cluster.control_plane.status.fixed_addresses[0].address, "10.0.0.2/24");
    }
}

#[test]
fn only_a_new_masters_claims_in_the_installers_pool_are_bound() {
    let devices = |host| json!([one_device(host)[0], {"networkName": "b", "addressesFromPools": [{"group": "ipam.example.com"}]}]);
    let mut cluster = installed_with(devices, json!([spare(SPARE), spare("10.0.0.51")])).adopt();
    let claims = json!([{"metadata": {"name": "worker-claim-0-0"}}, {"metadata": {"name": "m-1-claim-0-0"}}]);
    cluster.snapshot.on_premises.claims = Ok(from_json(claims));
    let new = cluster.lose_first();
    assert_eq!(
        cluster.steps_after(0),
        [format!("AddressReserved quorate-{SPARE}"), format!("AddressBound {new}-claim-0-0")]
    );
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    assert_eq!(cluster.steps_after(2 * 3600), NOTHING);
    assert!(
        cluster.wait_of(&new).message.contains("a pool that quorate does not serve"),
        "{:?}",
        cluster.wait_of(&new)
    );
}

#[test]
fn the_installers_own_ip_address_outlives_its_master_and_does_not_keep_the_address() {
    let mut cluster = installed_with(one_device, json!([]));
    for (index, name) in ["m-0", "m-1", "m-2"].into_iter().enumerate() {
        let provider_spec = &mut cluster.machine(name).spec.provider_spec.value;
        *provider_spec = platform::with_claims(provider_spec);
        let (own, claim) = (&mut cluster.snapshot.on_premises, json!({"name": format!("{name}-claim-0-0")}));
        let pool = json!({"apiGroup": platform::INSTALLER_GROUP});
        let spec = json!({"address": format!("10.0.0.{}", index + 1), "prefix": 24, "claimRef": claim, "poolRef": pool});
        own.claims
            .as_mut()
            .unwrap()
            .push(from_json(json!({"metadata": claim, "status": {"addressRef": claim}})));
        own.addresses.as_mut().unwrap().push(from_json(json!({"metadata": claim, "spec": spec})));
    }
    let mut cluster = cluster.adopt();
    let new = cluster.lose_first();
    cluster.remove_member("m-0");
    // Its claim stays too, as when a finalizer was removed by hand.
    cluster.terminate("m-0");
    cluster.settle();
    assert_eq!(cluster.addresses_of(&new), ["10.0.0.1"]);
    cluster.join_where_bound(&new);
    cluster.settle();
    assert!(cluster.repair_is_armed());
}

#[test]
fn a_stalled_leaders_second_reservation_is_given_up_once_the_claim_is_bound() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    let new = cluster.lose_first();
    let stalled = cluster.plan();
    cluster.control_plane.spec.spare_addresses = from_json(json!([spare("10.0.0.51")]));
    cluster.pass_alone();
    cluster.carry_out(cluster.control_plane.status.clone(), &stalled.steps);
    assert_eq!(
        cluster.steps_after(0),
        [format!("AddressBound {new}-claim-0-0"), format!("AddressReleased quorate-{SPARE}")]
    );
    assert_eq!(cluster.addresses_of(&new), ["10.0.0.51"]);
}

#[test]
fn three_deleted_together_with_one_spare_wait_their_turns_without_an_alarm() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    ["m-0", "m-1", "m-2"].into_iter().for_each(|name| cluster.delete(name));
    cluster.settle();
    let new = [0, 1, 2].map(|slot| cluster.make_claims(slot));
    cluster.settle();
    assert_eq!(new.map(|name| cluster.addresses_of(&name).len()), [1, 0, 0]);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn a_pinned_address_that_is_pasted_into_a_set_never_reaches_a_successor() {
    let mut cluster = adopted(json!([]));
    let mut pasted = cluster.machine("m-0").provider_spec().clone();
    pasted["numCPUs"] = json!(8);
    cluster.set(0).spec.template.spec.provider_spec.value = pasted.clone();
    cluster.set(0).metadata.generation += 1;
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(*cluster.set(0).provider_spec(), platform::with_claims(&pasted));
    assert_eq!(cluster.why_nothing_starts(), "SpareNeeded");
}

#[test]
fn a_successor_for_which_the_provider_makes_no_claim_times_out() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    cluster.ask_to_replace("m-0");
    cluster.settle();
    cluster.steps_after(3600);
    let new = cluster.newest(0);
    assert_eq!(cluster.wait_of(&new).reason, "BackingOff");
}

#[test]
fn a_spare_for_a_network_that_no_master_has_is_a_warning() {
    assert_eq!(adopted(json!([{"address": "10.0.0.9/24", "network": "typo"}])).warnings(), ["UnusedAddress"]);
}

#[test]
fn the_address_of_a_successor_that_booted_and_was_never_listed_rests_for_a_minute() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    cluster.ask_to_replace("m-0");
    cluster.settle();
    let first = cluster.make_claims(0);
    cluster.settle();
    cluster.boot_at(&first, SPARE);
    cluster.delete(&first);
    cluster.settle();
    cluster.terminate_with_claims(&first);
    let second = cluster.make_claims(0);
    assert_eq!([cluster.steps_after(0), cluster.steps_after(59)], [NOTHING; 2]);
    cluster.steps_after(1);
    assert_eq!(cluster.addresses_of(&second), [SPARE]);
}

#[test]
fn a_growth_starts_only_with_an_address_for_each_new_master_and_gives_each_its_own() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    assert_eq!((cluster.scale(5), cluster.condition("Degraded").as_str()), (Vec::new(), "True SpareNeeded"));
    cluster.control_plane.spec.spare_addresses.push(from_json(spare("10.0.0.51")));
    for (slot, address) in [(3, SPARE), (4, "10.0.0.51")] {
        cluster.settle();
        let new = cluster.make_claims(slot);
        cluster.settle();
        assert_eq!(cluster.addresses_of(&new), [address]);
        cluster.join_where_bound(&new);
    }
}

#[test]
fn too_few_voters_hold_an_address_back_only_while_a_master_could_still_rejoin() {
    let mut cluster = pin(Cluster::installed(5), one_device, json!([spare(SPARE)])).adopt();
    for name in ["m-0", "m-3", "m-4"] {
        cluster.power(name, false);
        cluster.remove_member(name);
    }
    for name in ["m-0", "m-3"] {
        cluster.delete(name);
        cluster.machine(name).spec.lifecycle_hooks = Default::default();
        cluster.terminate(name);
    }
    cluster.settle();
    let new = cluster.make_claims(0);
    cluster.settle();
    assert_eq!(cluster.condition("Degraded"), "True StandingDown");
    assert_eq!(cluster.addresses_of(&new), NOTHING);

    cluster.machine("m-4").metadata.annotations.insert(quorate_api::names::LOST_ANNOTATION.into(), "".into());
    cluster.settle();
    assert_eq!(cluster.addresses_of(&new), [SPARE]);
}

#[test]
fn spares_that_are_listed_are_given_out_though_capacity_is_assumed() {
    let mut cluster = adopted(json!([spare(SPARE)]));
    cluster.control_plane.spec.repair.assume_spare_capacity = true;
    assert_eq!(cluster.replace(0), [SPARE]);
}

#[test]
fn a_replacement_starts_only_once_the_spare_of_every_network_is_free() {
    let devices = |host| {
        json!([
            {"networkName": "a", "gateway": "10.0.0.254", "ipAddrs": [format!("10.0.0.{host}/24")]},
            {"networkName": "b", "ipAddrs": [format!("10.9.0.{host}/16")]},
        ])
    };
    let spares = json!([
        {"address": "10.0.0.50/24", "gateway": "10.0.0.254", "network": "a"},
        {"address": "10.9.0.50/16", "network": "b"},
    ]);
    let mut cluster = installed_with(devices, spares).adopt();
    cluster.ask_to_replace("m-0");
    cluster.settle();
    let new = cluster.make_claims(0);
    cluster.settle();
    cluster.join_where_bound(&new);
    cluster.settle();
    cluster.terminate_with_claims("m-0");
    cluster.settle();
    // m-0's member is still at its address in network a, and the one in b is free.
    assert!(cluster.ask("m-1", |facts, master| {
        matches!(capacity::check_has_a_spare(facts, master), Err(Blocker::SpareNotFreeYet(..)))
    }));
}
