//! The table of preconditions, against its copy in the docs and against the pauses.

use quorate_api::names::REPAIR_PAUSED_ANNOTATION;

use super::cluster::{Cluster, Spoil};
use crate::plan::{
    facts::Facts,
    safety::{
        Operation::{self, *},
        preconditions::{self, TABLE},
    },
};

const OPERATIONS: [Operation; 10] =
    [Rollout, Request, DeadRequest, Move, Grow, Shrink, DeadShrink, Lost, Reboot, Repair];

#[test]
fn the_docs_show_the_table_of_preconditions_with_no_empty_cell() {
    let page = include_str!("../../../docs/contributing/architecture.md");
    let lines = page
        .lines()
        .skip_while(|line| !line.starts_with("| Precondition |"))
        .take_while(|line| !line.is_empty());
    let rows: Vec<Vec<_>> = lines.map(|line| line.split('|').skip(1).map(str::trim).collect()).collect();
    assert_eq!(rows[0][2..12], OPERATIONS.map(|it| format!("{it:?}")));
    assert_eq!(OPERATIONS.map(|it| it as usize), std::array::from_fn(|column| column));
    assert_eq!(rows.len() - 2, TABLE.len());
    for (shown, row) in rows[2..].iter().zip(TABLE) {
        assert_eq!(shown[0], format!("`{}`", row.name));
        assert_ne!(shown[1], "", "{} is not explained", row.name);
        assert_eq!(
            shown[2..12],
            row.needed_by.map(|is_needed| if is_needed { "●" } else { "·" }),
            "{}",
            row.name
        );
    }
}

fn held_by(spoil: Spoil) -> Vec<Operation> {
    let mut cluster = Cluster::adopted(3);
    spoil(&mut cluster);
    let facts = Facts::gather(&cluster.snapshot, &cluster.control_plane);
    OPERATIONS.into_iter().filter(|it| preconditions::check(&facts, *it, None).is_err()).collect()
}

#[test]
fn a_pause_holds_everything_and_a_pause_of_repair_holds_all_that_nobody_asked_for() {
    assert_eq!(held_by(|_| {}), []);
    assert_eq!(held_by(|it| it.control_plane.spec.paused = true), OPERATIONS);
    assert_eq!(held_by(|it| it.control_plane.spec.rollout.paused = true), OPERATIONS[..7]);
    let spoils: [Spoil; 3] = [
        |it| it.control_plane.spec.disable_node_auto_repair = true,
        |it| _ = it.control_plane.metadata.annotations.insert(REPAIR_PAUSED_ANNOTATION.into(), "me".into()),
        |it| {
            _ = it.health_check().metadata.annotations.insert("cluster.x-k8s.io/paused".into(), String::new())
        },
    ];
    for spoil in spoils {
        assert_eq!(held_by(spoil), [Move, Reboot, Repair]);
    }
}
