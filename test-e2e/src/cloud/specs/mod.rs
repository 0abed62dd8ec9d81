//! Holds each call and each reply to the cloud's own description of its API. Every description is read into the
//! form of schema that Google's has.
//!
//! No package describes OAuth's token endpoints, Azure's endpoints for metadata and operations, or Google's errors.

mod aws;
mod azure;
mod gcp;

pub use aws::regions as aws_regions;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::Provider;
use super::server::{Reply, Request};
use crate::Object;
use crate::host::tools::tools_folder;

/// Remembers the page tokens of one cloud.
#[derive(Default)]
pub struct SpecCheck {
    given: BTreeSet<String>,
    /// Given, and not asked for since.
    pub unread_pages: BTreeSet<String>,
}

/// The page tokens in one exchange.
#[derive(Default)]
struct Paging {
    asked: Option<String>,
    given: Option<String>,
}

impl SpecCheck {
    /// With no reply, only the request is checked.
    pub fn check(&mut self, provider: Provider, request: &Request, reply: Option<&Reply>) -> Result<()> {
        let paging = match provider {
            Provider::Aws => aws::check(request, reply),
            Provider::Gcp => gcp::check(request, reply),
            Provider::Azure => azure::check(request, reply),
        }?;
        if let Some(token) = paging.asked {
            ensure!(self.given.contains(&token), "no reply gave the page {token}");
            self.unread_pages.remove(&token);
        }
        self.given.extend(paging.given.clone());
        self.unread_pages.extend(paging.given);
        Ok(())
    }
}

/// Reading a description takes seconds on a busy machine, which a call does not have.
pub fn load(provider: Provider) {
    match provider {
        Provider::Aws => _ = LazyLock::force(&aws::SERVICES),
        Provider::Gcp => _ = LazyLock::force(&gcp::DOCUMENTS),
        Provider::Azure => _ = (LazyLock::force(&azure::OPERATIONS), LazyLock::force(&azure::SCHEMAS)),
    }
}

fn path_of(file: &str) -> PathBuf {
    let path = tools_folder().expect("a folder for the tools").join("cloud-specs").join(file);
    assert!(path.is_file(), "{} is missing; run `make tools`", path.display());
    path
}

fn read(file: &str) -> String {
    std::fs::read_to_string(path_of(file)).expect("a description is text")
}

fn read_json(file: &str) -> Value {
    serde_json::from_str(&read(file)).expect("a description is JSON")
}

fn json_of(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body).context("the body is not JSON")
}

/// Whether a path fits one such as `/zones/{zone}/operations/{operation}`.
fn fits(template: &str, path: &str) -> bool {
    let fits = |(wanted, part): (&str, &str)| match wanted.split_once('}') {
        Some((_, suffix)) => part.len() > suffix.len() && part.ends_with(suffix),
        None => wanted == part,
    };
    template.split('/').count() == path.split('/').count()
        && template.split('/').zip(path.split('/')).all(fits)
}

/// Fails unless the value has only fields, types and words that the schema allows. `at` says where it is.
fn conform(value: &Value, schema: &Value, schemas: &Value, at: &str) -> Result<()> {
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
