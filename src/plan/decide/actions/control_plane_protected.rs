//! The ControlPlane has its finalizer, so that it cannot vanish while masters carry our hooks.

use quorate_api::names;
use serde_json::json;

use crate::plan::{
    decide::action::{Action, Decisions, Outcome},
    facts::Facts,
    terms::{Kind, Step, StepReason, Wait},
};

pub const ACTION: Action = Action { name: "ControlPlaneProtected", prerequisites: &[], reads: &[], run };

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    let meta = &facts.control_plane.metadata;
    if meta.finalizers.iter().any(|finalizer| finalizer == names::FINALIZER) {
        return Ok(Outcome::default());
    }
    let finalizers = [&meta.finalizers[..], &[names::FINALIZER.to_owned()]].concat();
    let message = "Added the finalizer that hands the masters back when the ControlPlane is deleted.".into();
    let patch = json!({"metadata": {"finalizers": finalizers}});
    Ok(Outcome::of([Step::patch(StepReason::FinalizerAdded, message, Kind::ControlPlane, meta, patch)]))
}
