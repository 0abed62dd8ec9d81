//! Tells the OpenShift console how to show each field, from the CRD's schema.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

const WIDGET: &str = "urn:alm:descriptor:com.tectonic.ui";
const TEXT: &str = "urn:alm:descriptor:text";

/// The rest of status is quorate's memory, or lists for which the console has no widget.
const SHOWN_STATUS: [(&str, &str); 12] = [
    ("change.state", TEXT),
    ("change.message", TEXT),
    ("phase", "urn:alm:descriptor:io.kubernetes.phase"),
    ("conditions", "urn:alm:descriptor:io.kubernetes.conditions"),
    ("replicas", TEXT),
    ("readyReplicas", TEXT),
    ("updatedReplicas", TEXT),
    ("voters", TEXT),
    ("replacement.machine", TEXT),
    ("replacement.step", TEXT),
    ("replacement.lastError", TEXT),
    ("rollback.message", TEXT),
];

/// One for every field, but for those inside lists.
pub fn of_spec(schema: &Value) -> Vec<Value> {
    fields_under("", schema)
}

pub fn of_status(schema: &Value) -> Result<Vec<Value>> {
    let shown = |(path, widget): (&str, &str)| {
        let field = path.split('.').fold(schema, |parent, name| &parent["properties"][name]);
        ensure!(!field.is_null(), "the CRD has no status.{path}; correct SHOWN_STATUS");
        Ok(descriptor(path, field, vec![widget.into()]))
    };
    SHOWN_STATUS.into_iter().map(shown).collect()
}

fn fields_under(prefix: &str, schema: &Value) -> Vec<Value> {
    let mut descriptors = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        descriptors.push(descriptor(&path, field, widgets(field)));
        descriptors.extend(fields_under(&format!("{path}."), field));
    }
    descriptors
}

fn widgets(field: &Value) -> Vec<String> {
    match (field["enum"].as_array(), field["type"].as_str()) {
        (Some(choices), _) => {
            choices.iter().flat_map(Value::as_str).map(|choice| format!("{WIDGET}:select:{choice}")).collect()
        }
        (_, Some("boolean")) => vec![format!("{WIDGET}:booleanSwitch")],
        (_, Some("integer")) => vec![format!("{WIDGET}:number")],
        (_, Some("string")) => vec![format!("{WIDGET}:text")],
        _ => Vec::new(),
    }
}

fn descriptor(path: &str, field: &Value, widgets: Vec<String>) -> Value {
    let description = field["description"].as_str().unwrap_or_default().replace('\n', " ");
    json!({"path": path, "displayName": in_words(path), "description": description, "x-descriptors": widgets})
}

/// `rollout.maxAttempts` reads "Rollout: max attempts".
fn in_words(path: &str) -> String {
    let mut words = String::new();
    for letter in path.chars() {
        match letter {
            _ if words.is_empty() => words.push(letter.to_ascii_uppercase()),
            '.' => words.push_str(": "),
            'A'..='Z' => words.extend([' ', letter.to_ascii_lowercase()]),
            _ => words.push(letter),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_choice_becomes_a_menu_with_a_readable_name() {
        let choice = json!({"type": "string", "description": "When\nto go.", "enum": ["Now", "Later", null]});
        let schema =
            json!({"properties": {"rollout": {"type": "object", "properties": {"startTime": choice}}}});
        let expected = json!({
            "path": "rollout.startTime",
            "displayName": "Rollout: start time",
            "description": "When to go.",
            "x-descriptors": [format!("{WIDGET}:select:Now"), format!("{WIDGET}:select:Later")],
        });
        assert_eq!(of_spec(&schema)[1], expected);
    }
}
