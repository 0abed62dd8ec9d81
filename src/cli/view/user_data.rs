//! Keeps user data out of previews, which end up in tickets and in the logs of CI.

use serde_json::Value;

use crate::json::FieldChange;

const HIDDEN: &str = "(hidden)";
/// The fields of a providerSpec that hold a boot script, or anything else that its author likes.
const FIELDS: [&str; 5] = ["userData", "customData", "gcpMetadata", "serverMetadata", "sshPublicKey"];

pub fn hide_in_changes<'a>(changes: impl IntoIterator<Item = &'a mut FieldChange>) {
    for FieldChange { path, from, to } in changes {
        [from, to].into_iter().for_each(|value| hide(value, is_user_data(path)));
    }
}

/// In a whole object, or a patch.
pub fn hidden_in(mut value: Value) -> Value {
    hide(&mut value, false);
    value
}

fn is_user_data(path: &str) -> bool {
    path.split('/').any(|name| FIELDS.contains(&name))
}

fn hide(value: &mut Value, is_private: bool) {
    match value {
        Value::String(text) if is_private || is_signed_url(text) => *text = HIDDEN.into(),
        // quorate keeps providerSpecs in annotations, as JSON.
        Value::String(text) if let Ok(document @ Value::Object(_)) = serde_json::from_str(text) => {
            *text = hidden_in(document).to_string();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, is_private)),
        Value::Object(fields) => {
            let patches_it = fields.get("path").and_then(Value::as_str).is_some_and(is_user_data);
            for (name, field) in fields {
                hide(field, is_private || is_user_data(name) || (patches_it && name == "value"));
            }
        }
        _ => {}
    }
}

fn is_signed_url(text: &str) -> bool {
    text.starts_with("http") && text.contains("://") && text.contains(['?', '@'])
}
