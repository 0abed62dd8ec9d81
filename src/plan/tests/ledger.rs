//! What counts as memory, and what earlier releases stored.

use quorate_api::{ControlPlaneStatus, PoolSeat, Rollback, WaitingFor, Warning};
use serde_json::json;

use super::cluster::Cluster;
use crate::{json::digest, plan::ledger::Ledger};

fn is_memory(change: fn(&mut ControlPlaneStatus)) -> bool {
    let mut control_plane = Cluster::adopted(3).control_plane;
    control_plane.status.replacement = Some(Default::default());
    let mut changed = control_plane.status.clone();
    change(&mut changed);
    assert_ne!(changed, control_plane.status);
    Ledger::open(&changed, &control_plane).memory != Ledger::of(&control_plane).memory
}

#[test]
fn only_what_later_steps_build_on_needs_a_live_read() {
    assert!(is_memory(|it| it.pool_seats.push(PoolSeat::default())));
    assert!(is_memory(|it| it.machines[0].member = "other".into()));
    assert!(is_memory(|it| it.replacement.as_mut().unwrap().attempt = 2));
    assert!(!is_memory(|it| it.replacement.as_mut().unwrap().timeline.seconds_at_risk = 2));
    assert!(!is_memory(|it| it.machines[0].ready = false));
    assert!(!is_memory(|it| it.waits.push(WaitingFor::default())));
}

#[test]
fn a_rollback_of_version_1_stands_until_the_request_changes() {
    let spec = json!({"rollout": {"strategy": "RollingUpdate"}, "template": {"instanceType": "m5.2xlarge"}});
    let stored_with = |stored_spec| {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(spec.clone());
        let request_digest = digest(&json!({"spec": stored_spec, "retry": null}));
        cluster.control_plane.status.rollback = Some(Rollback { request_digest, ..Rollback::default() });
        cluster.control_plane.status.reconcile_version = 1;
        cluster.settle();
        cluster
    };
    assert_eq!(stored_with(json!({})).machines().len(), 4);

    let mut cluster = stored_with(spec.clone());
    let rollback = cluster.control_plane.status.rollback.clone().unwrap();
    assert_eq!(rollback.request_digest, "");
    // Version 2 stored this digest too, so its form must not change.
    assert!(rollback.change_digest.starts_with(&digest(&json!([spec["template"], [], null, null]))));
    cluster.control_plane.spec.repair.wipe_hosts = true;
    assert_eq!((cluster.settle(), cluster.machines().len()), (vec![], 3));
}

#[test]
fn a_split_and_an_overload_are_read_from_the_report_of_version_2_and_of_no_later_one() {
    let mut control_plane = Cluster::adopted(3).control_plane;
    let (status, since) = (&mut control_plane.status, Some("2027-01-04T12:00:00Z".parse().unwrap()));
    status.warnings.push(Warning { reason: "MembersDisagree".into(), ..Warning::default() });
    status.waits.push(WaitingFor { reason: "WouldOverload".into(), since, ..WaitingFor::default() });
    for (version, expected) in [(2, (true, since)), (3, (false, None))] {
        control_plane.status.reconcile_version = version;
        let seen = Ledger::of(&control_plane).seen;
        assert_eq!((seen.is_split, seen.overload_held_since), expected);
    }
}
