//! Finds the Kubernetes objects in YAML or JSON text.

use std::borrow::Cow;

use anyhow::{Result, anyhow};
use serde_json::Value;
use serde_saphyr::{Error, UserMessageFormatter, budget::BudgetBreach};

use super::slim::{MAX_DEPTH, MAX_VALUES, Slim, Usage};

const MAX_ALIASED_VALUES: usize = 100_000;
/// A list's kind and apiVersion are copied into every item.
const MAX_INHERITED_BYTES: usize = 128;

/// Lists are opened, and empty documents left out.
pub fn objects(mut text: String) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    // Files that were joined with cat have a byte-order mark at the start of each part.
    if text.contains('\u{feff}') {
        text = text.replace("\n\u{feff}", "\n");
    }
    documents(&without_fences(&text))?.into_iter().for_each(|Slim(document)| collect(document, &mut objects));
    Ok(objects)
}

/// What is pasted from a ticket comes in Markdown's fences. Each becomes the start of a document.
fn without_fences(text: &str) -> Cow<'_, str> {
    if !text.trim_start().starts_with("```") {
        return text.into();
    }
    text.split_inclusive('\n').map(|line| if line.starts_with("```") { "---\n" } else { line }).collect()
}

fn documents(text: &str) -> Result<Vec<Slim>> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml(text);
    }
    // YAML's flow style starts as JSON does, and YAML cannot read the JSON values in a row that jq writes.
    let (values, usage) =
        Usage::of(|| serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>());
    values.or_else(|error| match exceeded(usage) {
        // A bare number has no position.
        Some(limit) if error.line() == 0 => Err(anyhow!(limit)),
        Some(limit) => Err(anyhow!("line {}: {limit}", error.line())),
        None => yaml(text).map_err(|_| anyhow!("{error}. Correct the file, or dump it again")),
    })
}

fn exceeded(usage: Usage) -> Option<String> {
    usage.is_too_deep().then(too_deep).or(usage.is_too_large().then(too_many))
}

fn yaml(text: &str) -> Result<Vec<Slim>> {
    let mut options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            // The file's size bounds these, and `Slim` what is kept.
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
            max_documents: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        // An Azure tag `y` or a country `no` is text, and kubectl quotes what it means as text anyway.
        strict_booleans: true,
        with_snippet: false,
    };
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_VALUES;
    let (documents, usage) = Usage::of(|| serde_saphyr::from_multiple_with_options(text, options));
    documents.map_err(|error| {
        let line = error.location().map(|at| format!("line {}: ", at.line())).unwrap_or_default();
        let remedy = match text.lines().position(|line| line.contains('\u{a0}')) {
            Some(index) => format!("Line {} has a no-break space; make it a plain one", index + 1),
            None => "Correct the file, or dump it again".into(),
        };
        match exceeded(usage).or(limit(&error)) {
            Some(limit) => anyhow!("{line}{limit}"),
            None => anyhow!(
                "{}. {remedy}",
                error.render_with_formatter(&UserMessageFormatter).trim_end_matches('.')
            ),
        }
    })
}

fn limit(error: &Error) -> Option<String> {
    match error {
        Error::AliasError { error, .. } => limit(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => Some(too_deep()),
        Error::Budget { breach: BudgetBreach::Documents { .. }, .. } => Some(too_many()),
        Error::AliasReplayLimitExceeded { .. } => Some(format!(
            "aliases expand past the limit of {MAX_ALIASED_VALUES} values. Write the values out"
        )),
        _ => None,
    }
}

fn too_deep() -> String {
    format!("it nests past the limit of {MAX_DEPTH} levels. Leave that object out")
}

fn too_many() -> String {
    format!("it grows past the limit of {MAX_VALUES} values. Dump fewer objects, or split the file")
}

fn collect(mut document: Value, objects: &mut Vec<Value>) {
    let inherited = |field: &str| document[field].as_str().filter(|text| text.len() <= MAX_INHERITED_BYTES);
    let listed_kind = inherited("kind").and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    let api_version = Value::from(inherited("apiVersion"));
    match (document.get_mut("items").filter(|_| listed_kind.is_some()).map(Value::take), document) {
        (Some(Value::Array(items)), _) => {
            for mut item in items {
                // The API server leaves these out of a typed list's items.
                if let Some(fields) = item.as_object_mut() {
                    fields.entry("kind").or_insert_with(|| listed_kind.clone().into());
                    fields.entry("apiVersion").or_insert_with(|| api_version.clone());
                }
                collect(item, objects);
            }
        }
        (_, Value::Array(items)) => items.into_iter().for_each(|item| collect(item, objects)),
        (None, object)
            if object["kind"].is_string()
                || object["apiVersion"].is_string() && object["metadata"].is_object() =>
        {
            objects.push(object)
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lists_items_inherit_its_kind_and_no_bulk() {
        let list = |api_version: &str| {
            let text = format!(r#"{{"kind": "NodeList", "apiVersion": "{api_version}", "items": [{{}}]}}"#);
            super::objects(text).unwrap()[0].to_string()
        };
        assert_eq!(list("v1"), r#"{"apiVersion":"v1","kind":"Node"}"#);
        assert_eq!(list(&"v".repeat(100_000)), r#"{"apiVersion":null,"kind":"Node"}"#);
    }
}
