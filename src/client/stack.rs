//! The way from a request to a socket. kube's own leaves Nagle's algorithm on, which costs each new connection 40 ms,
//! and has neither HTTP/2 nor a login for SOCKS5.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::{
        legacy::{
            Builder,
            connect::{
                Connection, HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Client, Config, client::ConfigExt};
use tower::{BoxError, Service, ServiceBuilder};

/// API servers get replaced under us, and one that is powered off closes no connection.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Without HTTP/2, this is what ends a watch on a dead server.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A load balancer would answer a TCP keep-alive on a dead server's behalf. It passes a ping on.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const UNKNOWN_PROXY: &str = "the proxy's URL must start with http://, https:// or socks5://";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sockets {
    /// HTTP/2 where the server has it, so that a command costs one handshake, and a watch has pings.
    #[default]
    Shared,
    /// A server that dies then takes only its own requests with it, and the Lease can be renewed through another.
    OnePerRequest,
}

pub fn client(config: &Config, sockets: Sockets) -> Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(url) = &config.proxy_url else { return over(tcp, config, sockets) };
    let proxy = Matcher::builder()
        .all(url.to_string())
        .build()
        .intercept(&config.cluster_url)
        .context(UNKNOWN_PROXY)?;
    match proxy.uri().scheme_str() {
        Some("http" | "https") => {
            let tunnel = Tunnel::new(proxy.uri().clone(), config.rustls_https_connector_with_connector(tcp)?);
            over(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth), config, sockets)
        }
        Some("socks5" | "socks5h") => {
            let log_in = |socks: SocksV5<_>, (user, password): (&str, &str)| {
                socks.with_auth(user.into(), password.into())
            };
            over(
                proxy.raw_auth().into_iter().fold(SocksV5::new(proxy.uri().clone(), tcp), log_in),
                config,
                sockets,
            )
        }
        _ => bail!(UNKNOWN_PROXY),
    }
}

fn over<Way>(way: Way, config: &Config, sockets: Sockets) -> Result<Client>
where
    Way: Service<http::Uri, Future: Send, Error: Into<BoxError>> + Clone + Send + Sync + 'static,
    Way::Response: Connection + Read + Write + Send + Unpin,
{
    let mut tls =
        HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let mut connector = TimeoutConnector::new(match sockets {
        Sockets::Shared => tls.enable_all_versions().wrap_connector(way),
        Sockets::OnePerRequest => tls.enable_http1().wrap_connector(way),
    });
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector.set_read_timeout(Some(READ_TIMEOUT));
    let pool = Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(CONNECT_TIMEOUT)
        // hyper takes a connection that has left the pool with one watch on it for idle.
        .http2_keep_alive_while_idle(true)
        .build(connector);
    // There is no layer that retries: a write that is sent again could land after its plan is void.
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}
