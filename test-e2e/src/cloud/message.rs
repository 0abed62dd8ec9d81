//! A request to a cloud, and its reply.

use std::collections::BTreeMap;

use http::Response;
use http::request::Parts;
use hyper::body::Bytes;
use serde_json::Value;

pub struct Request {
    pub head: Parts,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// A field of the form or of the query, or nothing.
    pub fn field(&self, name: &str) -> String {
        let mut fields: BTreeMap<_, _> =
            form_urlencoded::parse(self.body.as_bytes()).into_owned().chain(self.query()).collect();
        fields.remove(name).unwrap_or_default()
    }

    pub fn query(&self) -> Vec<(String, String)> {
        form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
    }

    /// The first label of its host.
    pub fn service(&self) -> &str {
        self.header("host").split('.').next().unwrap_or_default()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn bearer(&self) -> &str {
        self.header("authorization").strip_prefix("Bearer ").unwrap_or_default()
    }

    pub fn segments(&self) -> Vec<&str> {
        self.head.uri.path().split('/').skip(1).collect()
    }

    pub fn text(&self) -> String {
        format!("{} {} {}", self.head.method, self.head.uri, self.body)
    }
}

pub type Reply = Response<Bytes>;

pub fn reply(status: u16, body: impl ToString) -> Reply {
    Response::builder().status(status).body(body.to_string().into()).expect("a valid status")
}
