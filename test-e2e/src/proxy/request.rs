//! A request as the proxy records it.

use std::fmt;
use std::time::Instant;

use serde_json::Value;

use crate::objects::kind::Kind;
use crate::objects::object::Object;

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    pub method: String,
    pub path: String,
    pub query: String,
    /// The plural, such as `machines`. Empty for discovery and the like.
    pub resource: String,
    /// From the path, or from the body of a create.
    pub name: String,
    pub subresource: String,
    /// Null if there is none, or it is not JSON.
    pub body: Value,
    /// The answer of the API server or of a refusing rule, even if it was dropped. `None` before that.
    pub status: Option<u16>,
}

impl Request {
    pub(super) fn parse(request: &http::Request<hyper::body::Bytes>) -> Self {
        let path = request.uri().path();
        let segments: Vec<_> = path.split('/').skip(1).collect();
        let scoped = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let target = match scoped {
            ["namespaces", _, rest @ ..] if !rest.is_empty() => rest,
            _ => scoped,
        };
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        Self {
            at: Instant::now(),
            method: request.method().to_string(),
            path: path.to_owned(),
            query: request.uri().query().unwrap_or_default().to_owned(),
            resource: target.first().unwrap_or(&"").to_string(),
            name: target.get(1).unwrap_or(&body.name()).to_string(),
            subresource: target.get(2).unwrap_or(&"").to_string(),
            body,
            status: None,
        }
    }

    pub fn is(&self, method: &str, kind: Kind) -> bool {
        self.method == method && self.resource == kind.plural
    }

    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| pair == "watch=true" || pair == "watch=1")
    }

    pub fn is_list(&self) -> bool {
        self.method == "GET" && !self.resource.is_empty() && self.name.is_empty() && !self.is_watch()
    }

    /// Whether it asks to change anything but a Lease. Access reviews and dry runs change nothing.
    pub fn is_write(&self) -> bool {
        self.method != "GET"
            && self.resource != Kind::LEASE.plural
            && !self.resource.ends_with("reviews")
            && !self.query.contains("dryRun=")
    }
}

/// For example `PATCH controlplanes/cluster/status`.
impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let parts = [&self.resource, &self.name, &self.subresource].map(String::as_str);
        let target = parts.join("/");
        write!(
            out,
            "{} {}",
            self.method,
            if self.resource.is_empty() { &self.path } else { target.trim_end_matches('/') }
        )
    }
}
