//! The ControlPlane has its finalizer, so that it cannot vanish while masters carry our hooks.

use quorate_api::names;
use serde_json::json;

use crate::plan::{
    decide::action::{Action, Decided, Decisions, Outcome},
    facts::Facts,
    terms::{Deed, Kind, Step},
};

pub const ACTION: Action = Action { name: "ControlPlaneProtected", prerequisites: &[], reads: &[], run };

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    let meta = &facts.control_plane.metadata;
    if meta.finalizers.iter().any(|finalizer| finalizer == names::FINALIZER) {
        return Ok(Outcome::default());
    }
    let finalizers = [&meta.finalizers[..], &[names::FINALIZER.to_owned()]].concat();
    let patch = json!({"metadata": {"finalizers": finalizers}});
    Ok(Outcome::of([Step::patch(Deed::FinalizerAdded, Kind::ControlPlane, meta, patch)]))
}
