//! azure-mgmt-network, whose description is its generated Python. It describes its newest API version only.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::schema::{Paging, conform, fits, json_of, read};
use crate::cloud::message::{Reply, Request};

pub(super) struct Operation {
    method: String,
    path: String,
    parameters: Vec<String>,
    /// Of the reply, and of the request if that has a body.
    schema: Value,
}

pub(super) static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(operations);
pub(super) static SCHEMAS: LazyLock<Value> = LazyLock::new(|| enums().into_iter().chain(models()).collect());

pub(super) fn check(request: &Request, reply: Option<&Reply>) -> Result<Paging> {
    let (method, path) = (request.head.method.as_str(), request.head.uri.path());
    if request.service() == "login" || path == "/metadata/endpoints" || path.starts_with("/operations/") {
        return Ok(Paging::default());
    }
    let operation = OPERATIONS.iter().find(|it| it.method == method && fits(&it.path, path));
    let operation = operation.with_context(|| format!("no operation {method} {path}"))?;
    let is_known = |(key, _): &(String, String)| operation.parameters.contains(key);
    ensure!(request.query().iter().any(|(key, _)| key == "api-version"), "{path} lacks api-version");
    // Any other parameter must come from a `nextLink`, which is followed as it is.
    let link = || format!("https://{}{}", request.header("host"), request.head.uri);
    let asked = (!request.query().iter().all(is_known)).then(link);
    if method == "PUT" {
        conform(&json_of(request.body.as_bytes())?, &operation.schema, &SCHEMAS, "the request")?;
    }
    let Some(reply) = reply else { return Ok(Paging { asked, given: None }) };
    let (body, error) = (json_of(reply.body())?, json!({"$ref": "CloudError"}));
    conform(
        &body,
        if reply.status().is_success() { &operation.schema } else { &error },
        &SCHEMAS,
        "the reply",
    )?;
    Ok(Paging { asked, given: body["nextLink"].as_str().map(str::to_owned) })
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// A function builds each operation's request, and the method that calls it names the model.
fn operations() -> Vec<Operation> {
    const MODEL: &str = "cls: ClsType[";
    let source = read("azure/mgmt/network/operations/_operations.py");
    let mut models = BTreeMap::new();
    let methods: Vec<_> = source.split(MODEL).collect();
    for pair in methods.windows(2).skip(1) {
        // A long operation's first call gives bytes, and the method after it has the model.
        let model = if pair[0].starts_with("Iterator[bytes]") { pair[1] } else { pair[0] };
        let builder = between(pair[0], "_request = build_", "(");
        models.extend(builder.zip(model.split_once("] =").map(|(model, _)| model)));
    }
    let operation = |function: &str| {
        let (body, call) = function.split_once("return HttpRequest(")?;
        let model = models.get(body.split_once('(')?.0)?;
        let schema = match schema_of(&model.replace("List[", "list[")) {
            list if list["type"] == "array" => {
                json!({"type": "object", "properties": {"value": list, "nextLink": {"type": "string"}}})
            }
            one => one,
        };
        Some(Operation {
            method: between(call, "method=\"", "\"")?.into(),
            path: between(body.split_once("_url = ")?.1, "\"", "\"")?.into(),
            parameters: body
                .split("_params[\"")
                .skip(1)
                .filter_map(|it| Some(it.split_once('"')?.0.into()))
                .collect(),
            schema,
        })
    };
    source.split("\ndef build_").skip(1).filter_map(operation).collect()
}

fn classes(source: &str) -> impl Iterator<Item = (&str, &str)> {
    source.split("\nclass ").skip(1).filter_map(|class| class.split_once('('))
}

fn enums() -> Map<String, Value> {
    let schema = |(name, body): (&str, &str)| {
        let words: Vec<_> = body.lines().filter_map(|line| between(line, " = \"", "\"")).collect();
        (name.to_owned(), json!({"type": "string", "enum": words}))
    };
    classes(&read("azure/mgmt/network/models/_enums.py")).map(schema).collect()
}

/// A class comes after the one that it inherits from.
fn models() -> Map<String, Value> {
    let mut models = Map::new();
    for (name, body) in classes(&read("azure/mgmt/network/models/_models.py")) {
        let base = body.split([',', ')']).next().unwrap_or_default().trim();
        let mut model = models.get(base).cloned().unwrap_or(json!({"type": "object", "properties": {}}));
        let parts: Vec<_> = body.split("rest_field(").collect();
        for pair in parts.windows(2) {
            let declaration = pair[0].rsplit("\"\"\"").next().and_then(|it| it.split_once(':'));
            let (attribute, annotation) = declaration.expect("a field has a type");
            let on_the_wire = between(pair[1].split(')').next().unwrap_or_default(), "name=\"", "\"");
            model["properties"][on_the_wire.unwrap_or(attribute.trim())] = schema_of(annotation);
        }
        models.insert(name.into(), model);
    }
    models
}

/// From an annotation such as `Optional[list["_models.SubResource"]]`.
fn schema_of(annotation: &str) -> Value {
    let words: Vec<_> = annotation.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).collect();
    let has = |word| words.contains(&word);
    let mut schema = match words.iter().find_map(|word| word.strip_prefix("_models.")) {
        Some(model) => json!({"$ref": model}),
        None if has("bool") => json!({"type": "boolean"}),
        None if has("int") || has("float") => json!({"type": "number"}),
        None if has("Any") => json!({"type": "any"}),
        None => json!({"type": "string"}),
    };
    for word in words.iter().rev() {
        match *word {
            "list" => schema = json!({"type": "array", "items": schema}),
            "dict" => schema = json!({"type": "object", "additionalProperties": schema}),
            _ => {}
        }
    }
    schema
}
