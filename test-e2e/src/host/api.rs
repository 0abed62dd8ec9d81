//! JSON requests to the Kubernetes API.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{Method, Request, Response, header};
use hyper::body::{Bytes, Incoming};
use serde_json::Value;

use super::http::Endpoint;
use super::pki::Pki;
use crate::objects::object::Object;

/// Longer than etcd's own time-out, so that the API server's error is seen rather than ours.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Why the API server refused.
    pub fn message(&self) -> &str {
        self.body.get("message").unwrap_or(&self.body).text()
    }

    pub(crate) fn into_result(self) -> Result<Value> {
        ensure!(self.is_success(), "{} {}", self.status, self.message());
        Ok(self.body)
    }
}

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Get,
    Discover,
    Create(&'a Value),
    /// A merge patch, or a JSON patch if it is an array.
    Patch(&'a Value),
    Apply(&'a Value),
    Delete(&'a Value),
}

pub struct Api {
    endpoint: Endpoint,
    authorization: String,
}

impl Api {
    pub fn new(address: SocketAddr, pki: &Pki) -> Self {
        Self {
            endpoint: Endpoint::secure(address, &pki.connector),
            authorization: format!("Bearer {}", pki.admin_token),
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.endpoint.address
    }

    /// One attempt. A refusal is a reply; only the lack of one is an error.
    pub async fn send(&self, call: Call<'_>, path: &str) -> Result<Reply> {
        let response = self.endpoint.exchange(self.request(call, path)?, TIMEOUT).await?;
        let body = serde_json::from_slice(response.body())
            .unwrap_or_else(|_| String::from_utf8_lossy(response.body()).into());
        Ok(Reply { status: response.status().as_u16(), body })
    }

    /// One attempt that must succeed.
    pub async fn call(&self, call: Call<'_>, path: &str) -> Result<Value> {
        self.send(call, path).await.and_then(Reply::into_result).with_context(|| path.to_owned())
    }

    pub async fn watch(&self, path: &str) -> Result<Response<Incoming>> {
        tokio::time::timeout(TIMEOUT, self.endpoint.stream(self.request(Call::Get, path)?)).await?
    }

    fn request(&self, call: Call<'_>, path: &str) -> Result<Request<Bytes>> {
        const JSON: &str = "application/json";
        let (method, content_type, body) = match call {
            Call::Get | Call::Discover => (Method::GET, JSON, None),
            Call::Create(body) => (Method::POST, JSON, Some(body)),
            Call::Patch(body) if body.is_array() => {
                (Method::PATCH, "application/json-patch+json", Some(body))
            }
            Call::Patch(body) => (Method::PATCH, "application/merge-patch+json", Some(body)),
            Call::Apply(body) => (Method::PATCH, "application/apply-patch+yaml", Some(body)),
            Call::Delete(body) => (Method::DELETE, JSON, Some(body)),
        };
        let accept = match call {
            Call::Discover => "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
            _ => JSON,
        };
        Ok(Request::builder()
            .method(method)
            .uri(path)
            .header(header::AUTHORIZATION, &self.authorization)
            .header(header::USER_AGENT, "sandbox")
            .header(header::ACCEPT, accept)
            .header(header::CONTENT_TYPE, content_type)
            .body(body.map(Value::to_string).unwrap_or_default().into())?)
    }
}
