//! A TLS endpoint on loopback, and an HTTP proxy that leads to it whatever host it is asked for.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Response;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::message::{Reply, Request};
use super::names::{DOMAIN, PROXY_LOGIN, Provider};
use super::state::{Call, State};
use super::{aws, azure, gcp};
use crate::host::http::Endpoint;
use crate::lock::lock;

#[derive(Clone, Copy)]
pub enum Handler {
    Fake(Provider),
    Moto(SocketAddr),
}

pub struct Server {
    pub endpoint: SocketAddr,
    pub proxy: SocketAddr,
    pub ca_bundle: String,
    _tasks: JoinSet<()>,
}

impl Server {
    pub async fn start(state: &Arc<Mutex<State>>, handler: Handler) -> Result<Self> {
        let (ca_bundle, tls) = certify()?;
        let (mut tasks, mut addresses) = (JoinSet::new(), Vec::new());
        for is_proxy in [false, true] {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            addresses.push(listener.local_addr()?);
            let (state, tls) = (state.clone(), tls.clone());
            tasks.spawn(async move {
                let mut connections = JoinSet::new();
                while let Ok((stream, _)) = listener.accept().await {
                    lock(&state).connections += 1;
                    connections.spawn(serve(stream, is_proxy, tls.clone(), state.clone(), handler));
                }
            });
        }
        Ok(Self { endpoint: addresses[0], proxy: addresses[1], ca_bundle, _tasks: tasks })
    }
}

async fn serve(
    mut stream: TcpStream,
    is_proxy: bool,
    tls: TlsAcceptor,
    state: Arc<Mutex<State>>,
    handler: Handler,
) -> Result<()> {
    stream.set_nodelay(true)?;
    if is_proxy {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await?.into());
        }
        ensure!(head.starts_with("CONNECT ") && head.contains(&BASE64_STANDARD.encode(PROXY_LOGIN)));
        lock(&state).tunnels.extend(head.split(' ').nth(1).map(str::to_owned));
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    let service = hyper::service::service_fn(|request| answer(request, &state, handler));
    let stream = TokioIo::new(tls.accept(stream).await?);
    Ok(hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await?)
}

async fn answer(
    request: http::Request<Incoming>,
    state: &Mutex<State>,
    handler: Handler,
) -> Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let request = Request { head, body: String::from_utf8(body.collect().await?.to_bytes().into())? };
    lock(state).calls.push(Call { at: Instant::now(), text: request.text() });
    if lock(state).hangs {
        std::future::pending::<()>().await;
    }
    let reply = match handler {
        Handler::Fake(provider) => {
            let state = &mut *lock(state);
            let mut reply = provider.handle(state, &request);
            if let Some((right, wrong)) = state.misspelling {
                *reply.body_mut() = String::from_utf8_lossy(reply.body()).replace(right, wrong).into();
            }
            check(state, provider, &request, Some(&reply));
            reply
        }
        Handler::Moto(address) => {
            check(&mut lock(state), Provider::Aws, &request, None);
            let request = http::Request::from_parts(request.head, request.body.into());
            Endpoint::plain(address).exchange(request, Duration::from_secs(60)).await?
        }
    };
    Ok(reply.map(Full::new))
}

fn check(state: &mut State, provider: Provider, request: &Request, reply: Option<&Reply>) {
    if let Err(error) = state.spec_check.check(provider, request, reply) {
        state.violations.push(format!("{error:#}, in {}", request.text()));
    }
}

fn certify() -> Result<(String, TlsAcceptor)> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "fake cloud");
    let (authority_key, key) = (KeyPair::generate()?, KeyPair::generate()?);
    let ca_bundle = authority.self_signed(&authority_key)?.pem();
    let certificate = CertificateParams::new([format!("*.{DOMAIN}"), Ipv4Addr::LOCALHOST.to_string()])?
        .signed_by(&key, &Issuer::new(authority, authority_key))?;
    #[allow(deprecated, reason = "ring lacks post-quantum algorithms, which loopback does not need")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        )?;
    Ok((ca_bundle, Arc::new(config).into()))
}

impl Provider {
    fn handle(self, state: &mut State, request: &Request) -> Reply {
        match self {
            Self::Aws => aws::handle(state, request),
            Self::Gcp => gcp::handle(state, request),
            Self::Azure => azure::handle(state, request),
        }
    }
}
