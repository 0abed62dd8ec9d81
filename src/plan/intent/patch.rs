//! Applies a providerSpecPatch, within limits that keep a plan quick and a set storable.

use quorate_api::PatchOperation;
use serde_json::{Value, json};

use crate::{json, plan::terms::SpecFault, platform};

/// Annotations hold three copies of a providerSpec, and may total 256 KiB.
const MAX_BYTES: usize = 64 * 1024;
/// A set must stay well within the 128 levels that can be read back.
const MAX_DEPTH: usize = 32;
/// A whole providerSpec has about a hundred, and a few copies of a copy make millions.
const MAX_VALUES_WRITTEN: usize = 1000;

/// `path` and `slot` are for the message.
pub fn patched(
    original: &Value,
    operations: &[PatchOperation],
    path: &str,
    slot: u8,
) -> Result<Value, SpecFault> {
    let mut provider_spec = original.clone();
    let (mut values, mut bytes) = (0, 0);
    let was_pinned = platform::pinned_identity(original).is_some();
    for (index, operation) in operations.iter().enumerate() {
        let invalid =
            |problem: String, remedy| SpecFault::new(format!("{path}[{index}]: {problem}."), remedy);
        let fields = json!(operation);
        let source = fields["from"].as_str().and_then(|from| provider_spec.pointer(from));
        // Measured before it is written, and not in the whole document, so that the work is bounded too.
        if let Some(written) = source.or(fields.get("value")).filter(|_| fields["op"] != "test") {
            (values, bytes) = (values + json::count(written), bytes + written.to_string().len());
            let depth = operation.path.matches('/').count() + json::depth(written);
            if values > MAX_VALUES_WRITTEN || bytes > MAX_BYTES || depth > MAX_DEPTH {
                return Err(invalid(too_large(), MAKE_IT_SMALLER));
            }
        }
        let applied =
            serde_json::from_value(fields).map_err(|error| error.to_string()).and_then(|operation| {
                json_patch::patch(&mut provider_spec, &[operation]).map_err(|error| error.kind.to_string())
            });
        if let Err(error) = applied {
            let problem =
                format!("{} does not apply to the providerSpec of slot {slot} ({error})", operation.path);
            return Err(invalid(problem, "Correct the operation."));
        }
        if !provider_spec.is_object() || provider_spec["kind"] != original["kind"] {
            return Err(invalid(
                "a patch cannot change the providerSpec's kind".into(),
                "Remove the operation.",
            ));
        }
        let mut balancer_fields = platform::balancer_fields(original).iter();
        if let Some(field) = balancer_fields.find(|field| provider_spec[field] != original[field]) {
            return Err(invalid(
                format!("{field} follows the live Machine"),
                "Edit it on the Machines instead.",
            ));
        }
        if let Some(field) = platform::pinned_identity(&provider_spec).filter(|_| !was_pinned) {
            return Err(invalid(format!("two live masters cannot share {field}"), "Remove the operation."));
        }
        if index + 1 == operations.len() && provider_spec.to_string().len() > MAX_BYTES {
            return Err(invalid(too_large(), MAKE_IT_SMALLER));
        }
    }
    Ok(provider_spec)
}

const MAKE_IT_SMALLER: &str = "Make the patch smaller.";

fn too_large() -> String {
    format!(
        "the providerSpec grows past {MAX_BYTES} bytes or {MAX_DEPTH} levels, or the patch writes over \
         {MAX_VALUES_WRITTEN} values"
    )
}
