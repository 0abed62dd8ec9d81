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

    /// What a manifest sets, and its template even if it has none. Git may leave the rest to others.
    pub fn of_manifest(spec: &ControlPlaneSpec) -> Self {
        let mut fields = vec!["/template".to_owned()];
        for (name, value) in json!(spec).as_object().into_iter().flatten() {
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
        let wish = Wish::of_manifest(&spec(json!({"rollout": {"strategy": "RollingUpdate"}})));
        let unmet = |value| wish.unmet_in(&spec(value));
        assert_eq!(
            unmet(json!({"replicas": 5, "rollout": {"strategy": "RollingUpdate", "maxSurge": 2}})),
            None
        );
        assert_eq!(unmet(json!({})).unwrap(), "spec.rollout.strategy");
        assert_eq!(unmet(json!({"template": {"instanceType": "m6i.2xlarge"}})).unwrap(), "spec.template");
    }
}
