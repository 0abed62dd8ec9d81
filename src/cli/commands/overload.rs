//! Insists on a size that the masters' present use would overload.

use quorate_api::names::ALLOW_OVERLOAD_ANNOTATION;
use serde_json::json;

use crate::{
    cli::{
        change::Edit,
        cluster::{ClusterState, Live},
    },
    client::Resource,
    plan::preview,
};

/// Annotates each master that the proposed spec makes smaller, both in `proposed` and by the edits.
pub fn allow(live: &Live, proposed: &mut ClusterState) -> Vec<Edit> {
    let sizes = preview::shrinks_not_insisted_on(&proposed.as_controller_sees_it(), &proposed.control_plane);
    let machines = proposed.snapshot.machines.iter_mut().flatten().map(|machine| &mut machine.metadata);
    let edits = machines.filter_map(|meta| {
        let size = sizes.get(&meta.name)?;
        let patch = json!({"metadata": {"annotations": {ALLOW_OVERLOAD_ANNOTATION: size}}});
        meta.annotations.insert(ALLOW_OVERLOAD_ANNOTATION.into(), size.clone());
        Some(Edit::Patch { query: live.query(Resource::MACHINES, &meta.name), seen: meta.clone(), patch })
    });
    edits.collect()
}
