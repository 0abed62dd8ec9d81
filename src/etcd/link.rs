//! One gRPC connection to one member, over mutual TLS. It never connects again, so no call is sent twice.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::{net::TcpStream, time::timeout};
use tonic::{
    Code, Request,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use super::{
    credentials::Credentials,
    messages::{ById, Empty, Member, MemberListRequest, MemberListResponse, StatusResponse},
};

const CLIENT_PORT: u16 = 2379;
const CONNECT_TIMEOUT: Duration = Duration::from_millis(900);
const MAX_REPLY_BYTES: usize = 64 << 10;

pub struct Link(Grpc<Channel>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    NoRoute,
    Refused,
    /// The certificate or the authority is malformed, has expired, or is not the member's.
    Tls,
    /// etcd's strict check of a change to its members.
    WouldCostQuorum,
    Status(Code),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRoute => write!(f, "port {CLIENT_PORT} does not answer"),
            Self::Refused => write!(f, "port {CLIENT_PORT} refuses the connection"),
            Self::Tls => f.write_str("TLS fails, as it does when the client certificate has expired"),
            Self::WouldCostQuorum => f.write_str("etcd finds that the other members could lose their quorum"),
            Self::Status(code) => write!(f, "etcd answers with the code {code:?}"),
        }
    }
}

impl Link {
    pub async fn open(credentials: &Credentials, address: IpAddr) -> Result<Self, Failure> {
        let socket = SocketAddr::new(address, CLIENT_PORT);
        let endpoint = Endpoint::from_shared(format!("https://{socket}"))
            .and_then(|it| it.tls_config(credentials.0.clone().domain_name(address.to_string())))
            .map_err(|_| Failure::Tls)?;
        let mut stream = match timeout(CONNECT_TIMEOUT, TcpStream::connect(socket)).await {
            Ok(Ok(stream)) if stream.set_nodelay(true).is_ok() => Some(TokioIo::new(stream)),
            Ok(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => {
                return Err(Failure::Refused);
            }
            _ => return Err(Failure::NoRoute),
        };
        let once = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected)))
        });
        let channel = endpoint.connect_with_connector(once).await.map_err(|_| Failure::Tls)?;
        Ok(Self(Grpc::new(channel).max_decoding_message_size(MAX_REPLY_BYTES)))
    }

    /// The one call that a learner answers too.
    pub async fn status(&mut self) -> Result<StatusResponse, Failure> {
        self.call("/etcdserverpb.Maintenance/Status", Empty {}).await
    }

    /// A linearizable list takes a quorum, so it shows the member's health without reading a key.
    pub async fn members(&mut self) -> Result<Vec<Member>, Failure> {
        let request = MemberListRequest { linearizable: true };
        self.call("/etcdserverpb.Cluster/MemberList", request).await.map(|it: MemberListResponse| it.members)
    }

    pub async fn remove_member(&mut self, id: u64) -> Result<(), Failure> {
        match self.call("/etcdserverpb.Cluster/MemberRemove", ById { id }).await {
            // An ID is never used again, so an earlier call or the operator was first.
            Ok(Empty {}) | Err(Failure::Status(Code::NotFound)) => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    pub async fn move_leadership(&mut self, id: u64) -> Result<(), Failure> {
        self.call("/etcdserverpb.Maintenance/MoveLeader", ById { id }).await.map(|Empty {}| ())
    }

    async fn call<Reply: Message + Default + 'static>(
        &mut self,
        path: &'static str,
        request: impl Message + 'static,
    ) -> Result<Reply, Failure> {
        // TLS 1.3 tells a client that its certificate was refused only after the handshake.
        self.0.ready().await.map_err(|_| Failure::Tls)?;
        let reply =
            self.0.unary(Request::new(request), PathAndQuery::from_static(path), ProstCodec::default());
        reply.await.map(tonic::Response::into_inner).map_err(|status| match status.message() {
            _ if std::error::Error::source(&status).is_some() => Failure::Tls,
            "etcdserver: unhealthy cluster" => Failure::WouldCostQuorum,
            _ => Failure::Status(status.code()),
        })
    }
}
