//! A size for the masters: an instance type, a patch, or both.

use quorate_api::{AutoscalingStatus, PatchOperation, Tier};
use serde_json::{Value, json};

use super::patch::patched;
use crate::json;
use crate::{
    plan::terms::SpecFault,
    platform::{self, same_essence},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Size {
    pub name: String,
    pub instance_type: String,
    pub patch: Vec<PatchOperation>,
}

impl From<&Tier> for Size {
    fn from(tier: &Tier) -> Self {
        let (name, instance_type) = (tier.name.clone(), tier.instance_type.clone());
        Self { name, instance_type, patch: tier.provider_spec_patch.clone() }
    }
}

impl Size {
    pub fn of_type(instance_type: &str) -> Self {
        Self { instance_type: instance_type.into(), ..Self::default() }
    }

    /// Status has the whole size, so that removing its tier from the spec does not bring a smaller base back.
    pub fn chosen_in(status: &AutoscalingStatus) -> Self {
        let (name, instance_type) = (status.name.clone(), status.instance_type.clone());
        Self { name, instance_type, patch: status.provider_spec_patch.clone() }
    }

    pub fn store_in(self, status: &mut AutoscalingStatus) {
        (status.name, status.instance_type, status.provider_spec_patch) =
            (self.name, self.instance_type, self.patch);
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What messages and `rolledBack` call it.
    pub fn label(&self) -> &str {
        if self.name.is_empty() { &self.instance_type } else { &self.name }
    }

    /// `path` is that of the object that has the size's fields. It and `slot` are for the message.
    pub fn laid_over(&self, provider_spec: &Value, path: &str, slot: u8) -> Result<Value, SpecFault> {
        let mut sized = patched(provider_spec, &self.patch, &format!("{path}.providerSpecPatch"), slot)?;
        if self.instance_type.is_empty() {
            return Ok(sized);
        }
        let Some((field, fields)) = platform::size_field(provider_spec).zip(sized.as_object_mut()) else {
            let problem = format!(
                "{path}.instanceType: a providerSpec of kind {} has no named size.",
                provider_spec["kind"]
            );
            return Err(SpecFault::new(problem, &format!("Use {path}.providerSpecPatch instead.")));
        };
        fields.insert(field.into(), json!(self.instance_type));
        Ok(sized)
    }

    /// The providerSpec, with what `source` has in the fields that this size sets. Unlike a patch, that can be done
    /// twice.
    pub fn copied(&self, source: &Value, provider_spec: &Value) -> Value {
        let named = platform::size_field(source)
            .filter(|_| !self.instance_type.is_empty())
            .map(|it| format!("/{it}"));
        let mut sized = provider_spec.clone();
        for path in named.iter().chain(self.patch.iter().map(|it| &it.path)) {
            let path = path.trim_end_matches("/-");
            let field = json::first_missing(provider_spec, path).unwrap_or(path);
            source.pointer(field).into_iter().for_each(|value| json::put(&mut sized, field, value));
        }
        sized
    }

    /// A providerSpec has a size when the size would change nothing.
    pub fn is_that_of(&self, provider_spec: &Value) -> bool {
        self.laid_over(provider_spec, "", 0).is_ok_and(|sized| same_essence(&sized, provider_spec))
    }
}
