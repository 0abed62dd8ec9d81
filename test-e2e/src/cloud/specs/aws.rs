//! botocore's `service-2.json`, `paginators-1.json` and `partitions.json`.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};
use serde_json::{Map, Value, json};

use super::schema::{Paging, conform, path_of, read_json};
use crate::cloud::message::{Reply, Request};
use crate::objects::object::Object;

/// Any operation can give these, so none lists them.
const COMMON_ERRORS: [&str; 4] = ["AccessDenied", "InvalidAction", "SignatureDoesNotMatch", "Throttling"];

pub(super) struct Service {
    description: Value,
    schemas: Value,
    paginators: Value,
}

pub(super) static SERVICES: LazyLock<[Service; 3]> =
    LazyLock::new(|| ["elb/2012-06-01", "elbv2/2015-12-01", "sts/2011-06-15"].map(load));

fn load(folder: &str) -> Service {
    let file = path_of(&format!("botocore/data/{folder}/service-2.json.gz"));
    let text = Command::new("gzip").arg("-dc").arg(file).output().expect("gzip runs").stdout;
    let description: Value = serde_json::from_slice(&text).expect("a description is JSON");
    let schemas =
        entries(&description["shapes"]).map(|(name, shape)| (name.clone(), schema_of(shape))).collect();
    let paginators = read_json(&format!("botocore/data/{folder}/paginators-1.json"));
    Service { description, schemas, paginators }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn reference(member: &Value) -> Value {
    json!({"$ref": member["shape"]})
}

fn schema_of(shape: &Value) -> Value {
    match shape["type"].text() {
        "structure" => {
            let fields: Value =
                entries(&shape["members"]).map(|(name, it)| (name.clone(), reference(it))).collect();
            json!({"type": "object", "properties": fields, "required": shape["required"]})
        }
        "list" => json!({"type": "array", "items": reference(&shape["member"])}),
        "integer" | "long" => json!({"type": "digits"}),
        "boolean" => json!({"type": "string", "enum": ["true", "false"]}),
        _ => json!({"type": "string", "enum": shape["enum"]}),
    }
}

/// Every region, with its partition's domain.
pub fn regions() -> Vec<(String, String)> {
    let list = read_json("botocore/data/partitions.json");
    let of_partition = |partition: &Value| -> Vec<_> {
        let names =
            entries(&partition["regions"]).map(|(name, _)| name).filter(|name| !name.ends_with("-global"));
        names.map(|name| (name.clone(), partition["outputs"]["dnsSuffix"].text().to_owned())).collect()
    };
    list["partitions"].items().iter().flat_map(of_partition).collect()
}

pub(super) fn check(request: &Request, reply: Option<&Reply>) -> Result<Paging> {
    let (action, version) = (request.field("Action"), request.field("Version"));
    let service = SERVICES.iter().find(|it| it.description["metadata"]["apiVersion"] == version);
    let service = service.with_context(|| format!("no service has the version {version}"))?;
    let operation =
        service.description["operations"].get(&action).with_context(|| format!("no operation {action}"))?;
    ensure!(operation["http"]["method"] == request.head.method.as_str(), "{action} takes another method");
    let mut input = json!({});
    for (key, value) in form_urlencoded::parse(request.body.as_bytes()) {
        if key != "Action" && key != "Version" {
            *place(&mut input, &key).with_context(|| format!("{key} is out of order"))? = value.into();
        }
    }
    conform(&input, &reference(&operation["input"]), &service.schemas, &action)?;
    let token = |holder: &Value, which: &str| {
        Some(format!(
            "{action} {}",
            holder[service.paginators["pagination"][&action][which].as_str()?].as_str()?
        ))
    };
    let asked = token(&input, "input_token");
    let Some(reply) = reply else { return Ok(Paging { asked, given: None }) };

    let document = Document::parse(std::str::from_utf8(reply.body())?)?;
    let (root, body) = (document.root_element().tag_name().name(), from_xml(document.root_element()));
    let output = &body[operation["output"]["resultWrapper"].text()];
    if reply.status().is_success() {
        ensure!(root == format!("{action}Response"), "{action} has no element {root}");
        conform(output, &reference(&operation["output"]), &service.schemas, root)?;
    } else {
        let code = body["Error"]["Code"].text();
        let is_it = |error: &Value| {
            let error = &service.description["shapes"][error["shape"].text()]["error"];
            error["code"] == code && error["httpStatusCode"] == reply.status().as_u16()
        };
        let is_known = COMMON_ERRORS.contains(&code) || operation["errors"].items().iter().any(is_it);
        ensure!(is_known, "{action} has no error {code} with status {}", reply.status());
    }
    Ok(Paging { asked, given: token(output, "output_token") })
}

/// Where a form's key such as `Targets.member.1.Id` leads.
fn place<'a>(mut value: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let mut parts = key.split('.');
    while let Some(part) = parts.next() {
        if value.is_null() {
            *value = if part == "member" { json!([]) } else { json!({}) };
        }
        value = if part == "member" {
            let (list, number) = (value.as_array_mut()?, parts.next()?.parse::<usize>().ok()?);
            list.extend((number == list.len() + 1).then_some(Value::Null));
            list.get_mut(number.checked_sub(1)?)?
        } else {
            value.as_object_mut()?.entry(part).or_insert(Value::Null)
        };
    }
    Some(value)
}

fn from_xml(node: Node) -> Value {
    let children: Vec<_> = node.children().filter(Node::is_element).collect();
    if children.is_empty() {
        node.text().into()
    } else if children.iter().all(|child| child.tag_name().name() == "member") {
        children.into_iter().map(from_xml).collect()
    } else {
        Map::from_iter(children.into_iter().map(|it| (it.tag_name().name().to_owned(), from_xml(it)))).into()
    }
}
