//! Reads the API server's objects so that one that is nested too deeply does not take its list or watch with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};

/// A top-level field that cannot be parsed becomes its error, as text, which makes the object malformed. In
/// `metadata` that goes for each field, so that the name and version survive.
#[derive(Clone)]
pub struct Object(pub Value);

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(assemble(&Fields::deserialize(deserializer)?)))
    }
}

type Fields = BTreeMap<String, Box<RawValue>>;

fn assemble(fields: &Fields) -> Value {
    let parsed = |name: &str, raw| if name == "metadata" { parse_each_field(raw) } else { parse(raw) };
    fields.iter().map(|(name, raw)| (name, parsed(name, raw))).collect()
}

fn parse(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get()).unwrap_or_else(|error| Value::from(error.to_string()))
}

fn parse_each_field(raw: &RawValue) -> Value {
    match serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get()) {
        Ok(fields) => fields.into_iter().map(|(name, raw)| (name, parse(raw))).collect(),
        Err(_) => parse(raw),
    }
}

/// Part of a list. Its objects stay text until they are asked for, since parsed they take several times the room.
#[derive(Deserialize)]
pub struct Page {
    pub metadata: Value,
    items: Option<Vec<Fields>>,
}

impl Page {
    pub fn objects(&self) -> impl Iterator<Item = Value> {
        self.items.iter().flatten().map(assemble)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_keeps_its_name_and_version_when_its_managed_fields_are_as_deep_as_its_spec() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
        let text = format!(
            r#"{{"metadata": {{"name": "m", "resourceVersion": "7", "managedFields": [{deep}]}}, "spec": {deep}}}"#
        );
        let Object(object) = serde_json::from_str(&text).unwrap();
        assert_eq!([&object["metadata"]["name"], &object["metadata"]["resourceVersion"]], ["m", "7"]);
        assert!(object["spec"].is_string());
    }
}
