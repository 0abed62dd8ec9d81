//! Reads a cloud's description of its API, and checks JSON against a schema in it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::host::tools::tools_folder;
use crate::objects::object::Object;

/// The page tokens in one exchange.
#[derive(Default)]
pub struct Paging {
    pub asked: Option<String>,
    pub given: Option<String>,
}

pub fn path_of(file: &str) -> PathBuf {
    let path = tools_folder().expect("a folder for the tools").join("cloud-specs").join(file);
    assert!(path.is_file(), "{} is missing; run `make tools`", path.display());
    path
}

pub fn read(file: &str) -> String {
    std::fs::read_to_string(path_of(file)).expect("a description is text")
}

pub fn read_json(file: &str) -> Value {
    serde_json::from_str(&read(file)).expect("a description is JSON")
}

pub fn json_of(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body).context("the body is not JSON")
}

/// Whether a path fits one such as `/zones/{zone}/operations/{operation}`.
pub fn fits(template: &str, path: &str) -> bool {
    let fits = |(wanted, part): (&str, &str)| match wanted.split_once('}') {
        Some((_, suffix)) => part.len() > suffix.len() && part.ends_with(suffix),
        None => wanted == part,
    };
    template.split('/').count() == path.split('/').count()
        && template.split('/').zip(path.split('/')).all(fits)
}

/// Fails unless the value has only fields, types and words that the schema allows. `at` says where it is.
pub fn conform(value: &Value, schema: &Value, schemas: &Value, at: &str) -> Result<()> {
    if let Some(name) = schema["$ref"].as_str() {
        return conform(value, schemas.get(name).with_context(|| format!("no schema {name}"))?, schemas, at);
    }
    match (schema["type"].text(), value) {
        ("object", Value::Object(fields)) => {
            for (name, field) in fields {
                let schema = schema["properties"].get(name).or(schema.get("additionalProperties"));
                let schema = schema.with_context(|| format!("{at} has no field {name}"))?;
                conform(field, schema, schemas, &format!("{at}.{name}"))?;
            }
            for name in schema["required"].items() {
                ensure!(fields.contains_key(name.text()), "{at} lacks the field {name}");
            }
        }
        ("array", Value::Array(items)) => {
            items.iter().try_for_each(|item| conform(item, &schema["items"], schemas, &format!("{at}[]")))?
        }
        ("string", Value::String(_)) => {
            let words = schema["enum"].items();
            ensure!(words.is_empty() || words.contains(value), "{at} has no value {value}");
        }
        ("integer" | "number", Value::Number(_)) | ("boolean", Value::Bool(_)) | ("any", _) => {}
        // In AWS's forms and XML, a number is text, and an empty element can be anything.
        ("digits", Value::String(text)) if text.parse::<i64>().is_ok() => {}
        (_, Value::Null) if schema["required"].items().is_empty() => {}
        (kind, _) => bail!("{at} is {value}, and should be of type {kind}"),
    }
    Ok(())
}
