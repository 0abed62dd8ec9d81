//! HTTPS through the cluster's proxy, with its CAs. The process's own proxy variables play no part, and no
//! redirect is followed.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, Method, Request, StatusCode, Uri, header, request::Builder};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{
            Client,
            connect::{Connect, HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioExecutor,
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::Value;

use super::{Access, Result};
use crate::{balancer::CALL_TIMEOUT, model::BalancerError};

const MAX_REPLY_BYTES: usize = 8 << 20;
/// The waits between the tries of a throttled call. After the last, the worker backs off further.
const THROTTLE_WAITS: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(15);
pub const FORM: &str = "application/x-www-form-urlencoded";

pub struct Http {
    tls: Arc<ClientConfig>,
    proxies: Matcher,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    /// Null unless the body is JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.header("retry-after")?.parse().ok()?).min(LONGEST_RETRY_AFTER))
    }

    /// The cloud's error code if it looks like one, or else the HTTP status.
    pub fn cause(&self, code: &str) -> String {
        let is_a_word = (1..=80).contains(&code.len())
            && code.chars().all(|c| c.is_ascii_alphabetic() || "._".contains(c));
        if is_a_word { code.into() } else { format!("HTTP {}", self.status.as_u16()) }
    }

    fn is_throttled(&self) -> bool {
        match self.status.as_u16() {
            429 | 503 => true,
            400 => {
                ["<Code>Throttling", "<Code>RequestLimitExceeded"].iter().any(|code| self.body.contains(code))
            }
            403 => {
                ["\"rateLimitExceeded\"", "\"userRateLimitExceeded\""].iter().any(|it| self.body.contains(it))
            }
            _ => false,
        }
    }
}

impl Http {
    pub fn new(access: &Access) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(access.ca_bundle.as_bytes()).flatten());
        #[allow(deprecated, reason = "ring is the one provider that quorate is built with")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let versions = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let versions =
            versions.map_err(|error| BalancerError::Failed(format!("cannot set up TLS: {error}")))?;
        let tls = versions.with_root_certificates(roots).with_no_client_auth();

        // A proxy that is not understood must not mean a direct connection.
        let proxy = || Matcher::builder().https(&access.https_proxy);
        let found = proxy().build().intercept(&Uri::from_static("https://any.invalid"));
        let is_usable = found.is_some_and(|found| matches!(found.uri().scheme_str(), Some("http" | "https")));
        if !access.https_proxy.is_empty() && !is_usable {
            return Err(BalancerError::Failed(
                "the httpsProxy of Proxy cluster is not an HTTP URL; correct it".into(),
            ));
        }
        Ok(Self { tls: Arc::new(tls), proxies: proxy().no(&access.no_proxy).build() })
    }

    pub async fn post_form(&self, url: &str, fields: &[(&str, &str)]) -> Result<Reply> {
        self.send(build(Request::post(url).header(header::CONTENT_TYPE, FORM), form(fields))?).await
    }

    /// Tries again while the cloud throttles it, which means that it was not carried out.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Reply> {
        let mut waits = THROTTLE_WAITS.into_iter();
        loop {
            let reply = self.send_once(request.clone()).await?;
            match (reply.is_throttled(), waits.next()) {
                (false, _) => return Ok(reply),
                (true, Some(wait)) => {
                    tokio::time::sleep(reply.retry_after().unwrap_or_default().max(wait)).await
                }
                (true, None) => {
                    let host = request.uri().host().unwrap_or_default();
                    return Err(BalancerError::Failed(format!(
                        "{host} throttles its calls, so quorate backs off"
                    )));
                }
            }
        }
    }

    async fn send_once(&self, request: Request<Bytes>) -> Result<Reply> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        if request.uri().scheme_str() != Some("https") {
            return Err(BalancerError::Failed(format!("the endpoint {host} is not https; correct its URL")));
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        let exchange = async {
            let Some(proxy) = self.proxies.intercept(request.uri()) else {
                return exchange(self.secured(tcp), request).await;
            };
            let mut tunnel = Tunnel::new(proxy.uri().clone(), self.secured(tcp));
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            exchange(self.secured(tunnel), request).await
        };
        let cause = match tokio::time::timeout(CALL_TIMEOUT, exchange).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => error.root_cause().to_string(),
            Err(_) => format!("no answer within {} s", CALL_TIMEOUT.as_secs()),
        };
        Err(BalancerError::Failed(format!(
            "cannot reach {host} ({cause}); check the cluster's proxy, trusted CAs and endpoints"
        )))
    }

    fn secured<C>(&self, inner: C) -> HttpsConnector<C> {
        let builder = HttpsConnectorBuilder::new().with_tls_config(ClientConfig::clone(&self.tls));
        builder.https_or_http().enable_http1().wrap_connector(inner)
    }
}

/// Calls are a minute apart, so no connection is kept.
async fn exchange(
    connector: impl Connect + Clone + Send + Sync + 'static,
    request: Request<Bytes>,
) -> anyhow::Result<Reply> {
    let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
    let (head, body) = client.request(request.map(Full::new)).await?.into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
    Ok(Reply {
        status: head.status,
        headers: head.headers,
        body: String::from_utf8_lossy(&body.to_bytes()).into(),
    })
}

pub fn form(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

pub fn build(head: Builder, body: String) -> Result<Request<Bytes>> {
    let head = head.header(header::USER_AGENT, concat!("quorate/", env!("CARGO_PKG_VERSION")));
    head.body(body.into()).map_err(|_| {
        BalancerError::Failed("an endpoint, a name or a token cannot be put in a request; correct it".into())
    })
}

/// A request with a bearer token and, unless `body` is null, JSON.
pub fn with_token(method: Method, url: &str, token: &str, body: &Value) -> Result<Request<Bytes>> {
    let head =
        Request::builder().method(method).uri(url).header(header::AUTHORIZATION, format!("Bearer {token}"));
    match body {
        Value::Null => build(head, String::new()),
        body => build(head.header(header::CONTENT_TYPE, "application/json"), body.to_string()),
    }
}
