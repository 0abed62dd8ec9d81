//! What cannot be read is unsafe: it starts nothing, ends nothing and arms nothing.

use super::{
    cluster::{Cluster, Spoil},
    rollout::{resize_to, resizing},
};
use crate::model::Unreadable;

fn unreadable<T>() -> Result<T, Unreadable> {
    Err(Unreadable("forbidden".into()))
}

const MACHINES_OR_SETS: [Spoil; 2] =
    [|it| it.snapshot.machines = unreadable(), |it| it.snapshot.machine_sets = unreadable()];

#[test]
fn a_replacements_record_stays_as_it_is_while_the_machines_or_sets_are_unknown() {
    for spoil in MACHINES_OR_SETS {
        let (mut cluster, _) = resizing();
        let record = cluster.plan().status.replacement.unwrap();
        spoil(&mut cluster);
        assert_eq!(cluster.plan().status.replacement, Some(record));
    }
}

#[test]
fn an_opt_out_hands_nothing_back_while_the_machines_or_sets_are_unknown() {
    for spoil in MACHINES_OR_SETS {
        let mut cluster = Cluster::adopted(3);
        cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
        spoil(&mut cluster);
        assert_eq!(cluster.steps_after(0), [""; 0]);
    }
}

#[test]
fn while_a_rival_could_be_hidden_no_rollout_starts_and_repair_is_held() {
    let spoilers: [Spoil; 2] =
        [|it| it.snapshot.node_health_checks = unreadable(), |it| it.snapshot.health_checks = unreadable()];
    for spoil in spoilers {
        let mut cluster = Cluster::adopted(3);
        spoil(&mut cluster);
        assert!(cluster.condition("RepairAllowed").ends_with(" Unreadable"));
        cluster.set_spec(resize_to("m5.2xlarge"));
        assert_eq!((cluster.steps_after(0), cluster.why_nothing_starts()), (vec![], "Unreadable".into()));
    }
}
