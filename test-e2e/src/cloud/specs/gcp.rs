//! The discovery documents in google-api-python-client.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::schema::{Paging, conform, fits, json_of, read_json};
use crate::cloud::message::{Reply, Request};
use crate::objects::object::Object;

pub(super) static DOCUMENTS: LazyLock<[Value; 3]> = LazyLock::new(|| {
    ["compute", "iamcredentials", "sts"]
        .map(|name| read_json(&format!("googleapiclient/discovery_cache/documents/{name}.v1.json")))
});

pub(super) fn check(request: &Request, reply: Option<&Reply>) -> Result<Paging> {
    let (service, path) = (request.service(), request.head.uri.path());
    if service == "oauth2" {
        return Ok(Paging::default());
    }
    let document =
        DOCUMENTS.iter().find(|it| it["name"] == service).with_context(|| format!("no API {service}"))?;
    let is_it = |method: &Value| {
        let template = format!("/{}{}", document["servicePath"].text(), method["flatPath"].text());
        method["httpMethod"] == request.head.method.as_str() && fits(&template, path)
    };
    let method = find_method(document, &is_it).with_context(|| format!("no operation {path}"))?;
    let (name, schemas) = (method["id"].text(), &document["schemas"]);
    for (key, _) in request.query() {
        let is_known = [method, document].iter().any(|it| it["parameters"][&*key]["location"] == "query");
        ensure!(is_known, "{name} has no parameter {key}");
    }
    if method["request"].is_null() {
        ensure!(request.body.is_empty(), "{name} takes no body");
    } else if service == "sts" {
        // It takes RFC 8693's form too, whose keys are its fields in snake case.
        let form =
            form_urlencoded::parse(request.body.as_bytes()).map(|(key, value)| (camel_case(&key), value));
        conform(&form.collect(), &method["request"], schemas, name)?;
    } else {
        conform(&json_of(request.body.as_bytes())?, &method["request"], schemas, name)?;
    }
    let mut output = Value::Null;
    if let Some(reply) = reply.filter(|reply| reply.status().is_success()) {
        output = json_of(reply.body())?;
        conform(&output, &method["response"], schemas, method["response"]["$ref"].text())?;
    }
    let token = |token: &str| (!token.is_empty()).then(|| format!("{path} {token}"));
    Ok(Paging { asked: token(&request.field("pageToken")), given: token(output["nextPageToken"].text()) })
}

fn find_method<'a>(resource: &'a Value, is_it: &impl Fn(&Value) -> bool) -> Option<&'a Value> {
    let all = |name: &str| resource[name].as_object().into_iter().flat_map(|it| it.values());
    all("methods")
        .find(|method| is_it(method))
        .or_else(|| all("resources").find_map(|it| find_method(it, is_it)))
}

fn camel_case(key: &str) -> String {
    let word = |(index, word): (usize, &str)| match word.split_at_checked(1).filter(|_| index > 0) {
        Some((first, rest)) => first.to_uppercase() + rest,
        None => word.into(),
    };
    key.split('_').enumerate().map(word).collect()
}
