//! An HTTP/1.1 client for one address. It never retries, so every failure reaches its caller.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::client::conn::http1::SendRequest;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::pki::SERVER_NAME;
use crate::lock::lock;

type Connection = SendRequest<Full<Bytes>>;

pub struct Endpoint {
    pub address: SocketAddr,
    tls: Option<TlsConnector>,
    idle: Mutex<Vec<Connection>>,
}

impl Endpoint {
    pub fn plain(address: impl Into<SocketAddr>) -> Self {
        Self { address: address.into(), tls: None, idle: Mutex::default() }
    }

    pub fn secure(address: impl Into<SocketAddr>, tls: &TlsConnector) -> Self {
        Self { tls: Some(tls.clone()), ..Self::plain(address) }
    }

    pub async fn get(&self, path: &str, limit: Duration) -> Result<Response<Bytes>> {
        self.exchange(Request::get(path).body(Bytes::new())?, limit).await
    }

    /// Sends a request and reads the whole response.
    pub async fn exchange(&self, request: Request<Bytes>, limit: Duration) -> Result<Response<Bytes>> {
        let exchange = async {
            let mut connection = self.idle_or_new().await?;
            let (head, body) = self.send(&mut connection, request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            lock(&self.idle).push(connection);
            Ok(Response::from_parts(head, body))
        };
        tokio::time::timeout(limit, exchange).await.with_context(|| format!("no answer within {limit:?}"))?
    }

    /// Sends a request on a connection of its own, and leaves the body to the caller.
    pub async fn stream(&self, request: Request<Bytes>) -> Result<Response<Incoming>> {
        self.send(&mut self.connect().await?, request).await
    }

    async fn send(
        &self,
        connection: &mut Connection,
        mut request: Request<Bytes>,
    ) -> Result<Response<Incoming>> {
        request.headers_mut().insert(header::HOST, self.address.to_string().parse()?);
        Ok(connection.send_request(request.map(Full::new)).await?)
    }

    async fn idle_or_new(&self) -> Result<Connection> {
        loop {
            let Some(mut connection) = lock(&self.idle).pop() else { break };
            if connection.ready().await.is_ok() {
                return Ok(connection);
            }
        }
        self.connect().await
    }

    async fn connect(&self) -> Result<Connection> {
        let stream =
            TcpStream::connect(self.address).await.with_context(|| format!("connect to {}", self.address))?;
        stream.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => handshake(tls.connect(SERVER_NAME.try_into()?, stream).await?).await,
            None => handshake(stream).await,
        }
    }
}

async fn handshake(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Connection> {
    let (connection, driver) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(driver);
    Ok(connection)
}
