//! HTTPS through the cluster's proxy, with its CAs. The process's own proxy variables play no part, and no
//! redirect is followed.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use reqwest::{
    Body, Certificate, Client, Method, NoProxy, Proxy, Request, RequestBuilder, StatusCode, Url,
    header::HeaderMap, redirect,
};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::Value;

use super::{Access, Result};
use crate::{balancer::CALL_TIMEOUT, model::BalancerError};

const MAX_REPLY_BYTES: usize = 8 << 20;
/// The waits between the tries of a call that is turned away. After the last, the keeper backs off further.
const RETRY_WAITS: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(15);

pub struct Transport(Client);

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

    /// What the host does, if it has turned the call away for now without carrying it out.
    fn transient_refusal(&self) -> Option<&'static str> {
        const THROTTLES: &str = "throttles its calls";
        let says = |codes: &[&str]| codes.iter().any(|code| self.body.contains(code));
        match self.status.as_u16() {
            429 | 503 => Some(THROTTLES),
            400 if says(&["<Code>Throttling", "<Code>RequestLimitExceeded"]) => Some(THROTTLES),
            400 if says(&["<Code>IDPCommunicationError"]) => {
                Some("cannot reach the cluster's identity provider (IDPCommunicationError)")
            }
            403 if says(&["\"rateLimitExceeded\"", "\"userRateLimitExceeded\""]) => Some(THROTTLES),
            _ => None,
        }
    }
}

impl Transport {
    pub fn new(access: &Access) -> Result<Self> {
        crate::tls::use_ring();
        let mut builder = Client::builder()
            .user_agent(concat!("quorate/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .timeout(CALL_TIMEOUT)
            // Calls are a minute apart.
            .pool_max_idle_per_host(0)
            .no_proxy();
        if !access.https_proxy.is_empty() {
            // A proxy that is not understood must not mean a direct connection.
            let url =
                Url::parse(&access.https_proxy).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let proxy = url.and_then(|url| Proxy::https(url).ok()).ok_or_else(|| {
                BalancerError::Failed("the httpsProxy of Proxy cluster is not an HTTP URL; correct it".into())
            })?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&access.no_proxy)));
        }
        // The cluster's bundle has many hands in it, and one certificate that rustls refuses would fail them all.
        let trusted = (CertificateDer::pem_slice_iter(access.ca_bundle.as_bytes()).flatten())
            .filter(|der| RootCertStore::empty().add(der.clone()).is_ok())
            .filter_map(|der| Certificate::from_der(&der).ok());
        builder.tls_certs_merge(trusted).build().map(Self).map_err(|error| {
            BalancerError::Failed(format!(
                "the trusted CAs cannot be used ({}); check the ConfigMaps trusted-ca-bundle and kube-cloud-config",
                root_cause(error.into())
            ))
        })
    }

    pub fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.0.request(method, url)
    }

    pub async fn post_form(&self, url: &str, fields: &[(&str, &str)]) -> Result<Reply> {
        self.send(self.0.post(url).form(fields)).await
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let mut waits = RETRY_WAITS.into_iter();
        loop {
            let request = request.try_clone().and_then(|it| it.build().ok()).ok_or_else(malformed)?;
            let host = request.url().host_str().unwrap_or_default().to_owned();
            let reply = self.send_once(request, &host).await?;
            match (reply.transient_refusal(), waits.next()) {
                (None, _) => return Ok(reply),
                (_, Some(wait)) => {
                    tokio::time::sleep(reply.retry_after().unwrap_or_default().max(wait)).await
                }
                (Some(refusal), None) => {
                    return Err(BalancerError::Failed(format!("{host} {refusal}, so quorate backs off")));
                }
            }
        }
    }

    async fn send_once(&self, request: Request, host: &str) -> Result<Reply> {
        if request.url().scheme() != "https" {
            return Err(BalancerError::Failed(format!("the endpoint {host} is not https; correct its URL")));
        }
        let exchange = async {
            let (head, body) = http::Response::<Body>::from(self.0.execute(request).await?).into_parts();
            let body =
                Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
            let body = String::from_utf8_lossy(&body.to_bytes()).into();
            anyhow::Ok(Reply { status: head.status, headers: head.headers, body })
        };
        exchange.await.map_err(|error| {
            let cause = match error.downcast_ref().is_some_and(reqwest::Error::is_timeout) {
                true => format!("no answer within {} s", CALL_TIMEOUT.as_secs()),
                false => root_cause(error),
            };
            BalancerError::Failed(format!(
                "cannot reach {host} ({cause}); check the cluster's proxy, trusted CAs and endpoints"
            ))
        })
    }
}

/// The outer errors repeat the URL.
fn root_cause(error: anyhow::Error) -> String {
    error.root_cause().to_string()
}

pub fn malformed() -> BalancerError {
    BalancerError::Failed("an endpoint, a name or a token cannot be put in a request; correct it".into())
}
