//! medik8s's NodeHealthChecks. All of them are off while any MachineHealthCheck exists, paused or not.

use crate::{
    model::{NodeHealthCheck, Snapshot, selects},
    plan::terms::{Reason, Subject, Wait},
};

/// One that selects a master would reboot or replace it with no word to quorate.
pub fn rival(snapshot: &Snapshot) -> Option<Wait> {
    snapshot.node_health_checks.iter().flatten().find_map(|check| {
        let mut nodes = snapshot.nodes.iter().flatten();
        let node = nodes.find(|node| selects(&check.spec.selector, &node.metadata.labels))?;
        let name = &check.metadata.name;
        let message = format!("NodeHealthCheck {name} selects master Node {}.", node.metadata.name);
        let problem = Reason::RivalHealthCheck.about(Subject::new("NodeHealthCheck", name), message);
        Some(
            problem.needs_a_person(
                "Narrow its selector to Nodes without the label node-role.kubernetes.io/master.",
            ),
        )
    })
}

/// A check that only serves workers, and that quorate's own would switch off.
pub fn of_the_workers(snapshot: &Snapshot) -> Option<&NodeHealthCheck> {
    // Without the Nodes, nothing shows that it selects no master.
    let is_no_rival = snapshot.nodes.is_ok() && rival(snapshot).is_none();
    snapshot.node_health_checks.iter().flatten().next().filter(|_| is_no_rival)
}
