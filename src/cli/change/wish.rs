//! What a waiting command asked of the spec, so that it notices when someone takes that back.

use quorate_api::ControlPlaneSpec;
use serde_json::{Value, json};

/// The fields that say what the masters should be.
pub const MASTERS: &[&str] =
    &["/template", "/failureDomains", "/replicas", "/autoscaling", "/rollout/strategy", "/rollout/after"];

/// Each field by its JSON pointer, with null for one that is unset.
#[derive(Clone, Default)]
pub struct Wish(Vec<(String, Value)>);

impl Wish {
    pub fn of(spec: &ControlPlaneSpec, fields: &[impl AsRef<str>]) -> Self {
        let spec = json!(spec);
        Self(fields.iter().map(|it| (it.as_ref().into(), value_at(&spec, it.as_ref()).clone())).collect())
    }

    /// What a manifest sets, even to a default, and what shapes the masters even if it sets none of that. Git may leave
    /// the rest to others. `written` is the spec as the file has it.
    pub fn of_manifest(spec: &ControlPlaneSpec, written: &Value) -> Self {
        let mut fields = ["/template", "/failureDomains", "/autoscaling"].map(String::from).to_vec();
        for (name, value) in written.as_object().into_iter().flatten() {
            match value.as_object() {
                Some(inner) => fields.extend(inner.keys().map(|field| format!("/{name}/{field}"))),
                None => fields.push(format!("/{name}")),
            }
        }
        Self::of(spec, &fields)
    }

    /// The first field that the spec has otherwise, as in `spec.rollout.strategy`.
    pub fn unmet_in(&self, spec: &ControlPlaneSpec) -> Option<String> {
        let spec = json!(spec);
        let (field, _) = self.0.iter().find(|(field, value)| value_at(&spec, field) != value)?;
        Some(format!("spec{}", field.replace('/', ".")))
    }
}

fn value_at<'a>(spec: &'a Value, pointer: &str) -> &'a Value {
    spec.pointer(pointer).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_is_met_whatever_others_add_but_not_while_a_template_that_it_dropped_is_there() {
        let spec = |value| serde_json::from_value::<ControlPlaneSpec>(value).unwrap();
        let written = json!({"rollout": {"strategy": "RollingUpdate"}, "paused": false});
        let wish = Wish::of_manifest(&spec(written.clone()), &written);
        let unmet = |value| wish.unmet_in(&spec(value));
        assert_eq!(
            unmet(json!({"replicas": 5, "rollout": {"strategy": "RollingUpdate", "maxSurge": 2}})),
            None
        );
        assert_eq!(unmet(json!({})).unwrap(), "spec.rollout.strategy");
        assert_eq!(unmet(json!({"paused": true, "rollout": written["rollout"]})).unwrap(), "spec.paused");
        assert_eq!(unmet(json!({"failureDomains": [{"name": "a"}]})).unwrap(), "spec.failureDomains");
        assert_eq!(unmet(json!({"template": {"instanceType": "m6i.2xlarge"}})).unwrap(), "spec.template");
    }
}
