//! Forwards requests, and applies the proxy's rules to them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};
use http::{Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio_rustls::TlsAcceptor;

use super::request::Request;
use super::rules::{Effect, RequestFault, Shared, State};
use crate::lock::lock;

type Body = UnsyncBoxBody<Bytes, hyper::Error>;

/// Longer than the API server's own limit.
const TIMEOUT: Duration = Duration::from_secs(70);

pub async fn serve(proxy: Arc<Shared>, listener: TcpListener) {
    // An API server offers HTTP/2.
    let mut tls = proxy.host.pki.acceptor.config().as_ref().clone();
    tls.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    while let Ok((stream, _)) = listener.accept().await {
        let (mut cuts, mut silences) = (proxy.cuts.subscribe(), proxy.silences.subscribe());
        if lock(&proxy.state).outage.is_some_and(|(since, duration)| since.elapsed() < duration) {
            continue;
        }
        let mut connection = Box::pin(converse(proxy.clone(), acceptor.clone(), stream));
        proxy.host.spawn(async move {
            tokio::select! {
                biased;
                _ = cuts.changed() => {}
                _ = silences.changed() => std::future::pending().await,
                _ = &mut connection => {}
            }
        });
    }
}

async fn converse(proxy: Arc<Shared>, acceptor: TlsAcceptor, stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    let stream = acceptor.accept(stream).await?;
    let service = service_fn(move |request| answer(proxy.clone(), request));
    let server = auto::Builder::new(TokioExecutor::new());
    server.serve_connection(TokioIo::new(stream), service).await.map_err(Error::from_boxed)
}

/// An error closes the connection, or its stream, with no reply.
async fn answer(proxy: Arc<Shared>, request: http::Request<Incoming>) -> Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    head.version = http::Version::HTTP_11;
    head.uri = head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
    let request = http::Request::from_parts(head, body.collect().await?.to_bytes());
    // In a task of its own, since a request that has been sent goes on when its sender dies.
    let (reply, replied) = oneshot::channel();
    let forwarding = forward(proxy.clone(), request);
    proxy.host.spawn(async move { drop(reply.send(forwarding.await)) });
    replied.await?
}

async fn forward(proxy: Arc<Shared>, request: http::Request<Bytes>) -> Result<Response<Body>> {
    let mut record = Request::parse(&request);
    let (index, mut effect) = admit(&mut lock(&proxy.state), &record);
    if let Some(Effect::Hold { .. }) = effect
        && let Some(Effect::Hold { arrived, released, answered }) = effect.take()
    {
        let _ = arrived.send(record.clone());
        let _ = released.await;
        effect = Some(Effect::CallBack(Box::new(|request| {
            let _ = answered.send(request.status.unwrap_or_default());
        })));
    }

    wait_out(&proxy, record.at, |state| Some(state.latency)).await;
    let list_key = format!("{}?{}", record.path, record.query);
    let stale = match effect {
        Some(Effect::RequestFault(RequestFault::Stale(pick))) => {
            lock(&proxy.state).old_lists.get(&list_key).map(|answers| answers[pick % answers.len()].clone())
        }
        _ => None,
    };
    let response = match effect {
        Some(Effect::Refuse(status) | Effect::RequestFault(RequestFault::Refuse(status))) => refusal(status)?,
        _ if stale.is_some() => Response::new(whole(stale.unwrap_or_default())),
        _ if record.is_watch() => {
            proxy.upstream.stream(request).await?.map(|body| delayed(&proxy, &record, body))
        }
        _ => {
            let response = proxy.upstream.exchange(request, TIMEOUT).await?;
            let mut state = lock(&proxy.state);
            if state.disturbance.is_some() && record.is_list() && response.status().is_success() {
                state.old_lists.entry(list_key).or_default().push(response.body().clone());
            }
            response.map(whole)
        }
    };
    let status = response.status().as_u16();
    record.status = Some(status);
    lock(&proxy.state).requests[index].status = Some(status);
    if record.is_write() {
        proxy.host.log(format!("proxy: {record} {status} {}", record.body));
    }

    match effect {
        Some(Effect::DropReply) => bail!("the reply is dropped"),
        Some(Effect::RequestFault(RequestFault::Misreport(status))) => return refusal(status),
        Some(Effect::RequestFault(RequestFault::Silence)) => std::future::pending().await,
        Some(Effect::CallBack(callback)) => callback(&record),
        _ => {}
    }
    if record.is_list() {
        wait_out(&proxy, record.at, |state| state.list_delays.get(record.resource.as_str()).copied()).await;
    }
    Ok(response)
}

/// Records a request, and finds the oldest rule that fits. Every rule sees it, since some count.
fn admit(state: &mut State, request: &Request) -> (usize, Option<Effect>) {
    state.requests.push(request.clone());
    let fitting: Vec<_> = state.rules.iter_mut().map(|rule| (rule.fits)(request)).collect();
    let effect = fitting.iter().position(|&fits| fits).map(|index| match state.rules[index].effect {
        Effect::Refuse(status) => Effect::Refuse(status),
        _ => state.rules.remove(index).effect,
    });
    let fault = || state.disturbance.as_mut()?(request).map(Effect::RequestFault);
    let effect = effect.or_else(fault);
    (state.requests.len() - 1, effect)
}

fn refusal(code: u16) -> Result<Response<Body>> {
    let reason = StatusCode::from_u16(code)?.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": "the sandbox's proxy refused this request",
    });
    let response =
        if code == 429 { Response::builder().header(header::RETRY_AFTER, 1) } else { Response::builder() };
    Ok(response
        .status(code)
        .header(header::CONTENT_TYPE, "application/json")
        .body(whole(status.to_string().into()))?)
}

fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

/// Stamps a watch's frames as they arrive, so that the delays do not add up.
fn delayed(proxy: &Arc<Shared>, request: &Request, mut upstream: Incoming) -> Body {
    let (sender, receiver) = mpsc::unbounded_channel();
    proxy.host.spawn(async move {
        loop {
            let frame = tokio::select! {
                frame = upstream.frame() => frame,
                () = sender.closed() => None,
            };
            let Some(frame) = frame else { return };
            let is_last = frame.is_err();
            if sender.send((Instant::now(), frame)).is_err() || is_last {
                return;
            }
        }
    });
    let start = (receiver, proxy.clone(), request.resource.clone());
    let frames = futures::stream::unfold(start, |(mut receiver, proxy, resource)| async move {
        let (arrived, frame) = receiver.recv().await?;
        wait_out(&proxy, arrived, |state| {
            state.watch_delays.get(resource.as_str()).copied().or(Some(state.latency))
        })
        .await;
        Some((frame, (receiver, proxy, resource)))
    });
    StreamBody::new(frames).boxed_unsync()
}

async fn wait_out(proxy: &Shared, since: Instant, delay: impl Fn(&State) -> Option<Duration>) {
    while delay(&lock(&proxy.state)).is_some_and(|delay| since.elapsed() < delay) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
