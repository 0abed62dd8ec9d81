//! Whose an entry in the voter list is, once a master has gone.

use quorate_api::FormerMachine;
use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    learners::time_out,
};

const NOTHING: [&str; 0] = [];

/// As up to 4.17: m-0 is gone, and the voter list still has it. Gives its address.
pub fn frozen_list() -> (Cluster, String, String) {
    let mut cluster = Cluster::adopted(3);
    let address = cluster.address("m-0");
    cluster.power("m-0", false);
    cluster.delete("m-0");
    cluster.settle();
    cluster.terminate("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    (cluster, new, address)
}

#[test]
fn a_voter_list_that_is_frozen_stops_no_retry_of_a_successor_that_has_no_node() {
    let (mut cluster, new, _) = frozen_list();
    cluster.machine(&new).spec.provider_id = "instance".into();
    assert_eq!(
        time_out(&mut cluster),
        ["AttemptDiscarded", "Released", "Departed"].map(|it| format!("{it} {new}"))
    );
}

#[test]
fn a_former_masters_entry_never_counts_for_a_successor_at_its_address() {
    let cases: [fn(&mut FormerMachine); 2] =
        [|_| (), |as_in_release_0_1_0| as_in_release_0_1_0.member.clear()];
    for store in cases {
        let (mut cluster, new, address) = frozen_list();
        store(&mut cluster.control_plane.status.former_machines[0]);
        cluster.boot(&new);
        cluster.node(&new).status.addresses = from_json(json!([{"type": "InternalIP", "address": address}]));
        cluster.settle();
        assert!(!cluster.plan().status.machines[0].voter);
        assert_eq!(time_out(&mut cluster), NOTHING);
        assert!(cluster.message("Degraded").contains("`etcdctl member remove id-m-0`"));

        cluster.voters().remove("id-m-0");
        cluster.voters().insert("new-id".into(), address);
        cluster.set_guard(&new, true);
        assert!(cluster.plan().status.machines[0].ready);
    }
}

#[test]
fn a_machine_that_is_made_again_for_a_running_host_keeps_that_hosts_vote() {
    let mut cluster = Cluster::adopted(3);
    let now = cluster.snapshot.now;
    let meta = &mut cluster.machine("m-0").metadata;
    (meta.name, meta.creation_timestamp) = ("by-hand".into(), now);
    cluster.settle();
    assert_eq!(cluster.plan().status.ready_replicas, 3);
    cluster.set_guard("m-0", false);
    assert!(cluster.plan().status.machines.iter().all(|it| it.voter));
}

#[test]
fn a_successor_that_has_run_etcd_owns_the_vote_at_the_address_of_an_attempt_that_had_none() {
    let (mut cluster, new, address) = frozen_list();
    let attempt =
        FormerMachine { name: "attempt".into(), addresses: vec![address.clone()], ..Default::default() };
    cluster.control_plane.status.former_machines = vec![attempt];
    cluster.voters().remove("id-m-0");
    cluster.boot_at(&new, &address);
    cluster.calm_down();
    cluster.voters().insert("new-id".into(), address);
    assert!(cluster.plan().status.machines[0].voter, "though its guard is not Ready");
}
