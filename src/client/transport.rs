//! Sends one request once, with a time-out, and counts it.

use std::time::Duration;

use futures::future::OptionFuture;
use http::{Response, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{ApiError, REQUEST_TIMEOUT, Resource, proxy, stack, token::Token};
use crate::metrics::METRICS;

const MAX_HEALTH_BYTES: usize = 64 * 1024;

pub type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub struct Transport {
    pub client: kube::Client,
    pub for_watches: kube::Client,
    pub token: Option<Token>,
    pub in_flight: Semaphore,
    /// The same server, with no login.
    pub anonymous: kube::Config,
}

impl Transport {
    pub async fn get_anonymously(&self, path: &str) -> anyhow::Result<(u16, String)> {
        let request = http::Request::get(path).body(Body::empty())?;
        let (head, body) =
            stack::client(&self.anonymous, Default::default())?.send(request).await?.into_parts();
        let body = Limited::new(body, MAX_HEALTH_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
        Ok((head.status.as_u16(), String::from_utf8_lossy(&body.to_bytes()).into()))
    }

    pub async fn json<T: DeserializeOwned>(
        &self,
        verb: &'static str,
        resource: Resource,
        built: Built,
    ) -> Result<T, ApiError> {
        let parse = async |body: Body| Ok(serde_json::from_slice(&body.collect().await?.to_bytes())?);
        self.exchange(verb, resource, built, parse).await
    }

    /// The time-out covers `read`.
    pub async fn exchange<T>(
        &self,
        verb: &'static str,
        resource: Resource,
        built: Built,
        read: impl AsyncFnOnce(Body) -> anyhow::Result<T>,
    ) -> Result<T, ApiError> {
        let _turn = self.in_flight.acquire().await;
        let call = async {
            let mut request = built?.map(Body::from);
            let token = OptionFuture::from(self.token.as_ref().map(Token::header)).await.transpose()?;
            request.headers_mut().extend(token.clone().map(|token| (header::AUTHORIZATION, token)));
            let client = if verb == "watch" { &self.for_watches } else { &self.client };
            let response = client.send(request).await?;
            if let Some((token, sent)) = self.token.as_ref().zip(token).filter(|_| response.status() == 401) {
                token.expire(&sent).await;
            }
            anyhow::Ok(match response.status().is_success() {
                true => Ok(read(response.into_body()).await?),
                false => Err(refusal(verb, resource, response).await?),
            })
        };
        let unanswered = |cause: String| {
            let proxy = self
                .anonymous
                .proxy_url
                .as_ref()
                .map(|it| format!(", through the proxy {}", proxy::name_of(it)));
            Err(ApiError::new(verb, resource, None, cause + &proxy.unwrap_or_default()))
        };
        let result = match tokio::time::timeout(REQUEST_TIMEOUT, call).await {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => unanswered(error.root_cause().to_string()),
            Err(_) => unanswered("the API server did not answer in time".into()),
        };
        let code = match &result {
            Ok(_) => "2xx".into(),
            Err(error) => error.code.map_or("none".into(), |code| code.to_string()),
        };
        METRICS.api_requests.with_label_values(&[verb, resource.plural, &code]).inc();
        result
    }
}

/// kube's own error drops the headers, and a server that sheds load says how long to wait only there.
async fn refusal(
    verb: &'static str,
    resource: Resource,
    response: Response<Body>,
) -> anyhow::Result<ApiError> {
    let (head, body) = response.into_parts();
    let body = body.collect().await?.to_bytes();
    let status: Value = serde_json::from_slice(&body).unwrap_or_default();
    let text = String::from_utf8_lossy(&body);
    let cause = status["message"].as_str().unwrap_or(text.trim());
    let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let error = ApiError::new(verb, resource, Some(head.status.as_u16()), cause);
    Ok(ApiError { retry_after: seconds.map(Duration::from_secs), ..error })
}
