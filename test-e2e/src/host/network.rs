//! A sandbox's own range of addresses, and its ports.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net;
use std::os::unix::net::UnixListener;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Context, Result, ensure};

use super::random::random;

pub const PREFIX_LENGTH: u8 = 24;
/// For a sandbox with a network namespace of its own. The range is kept for documentation, and routed nowhere.
pub const ISOLATED_PREFIX: [u8; 3] = [192, 0, 2];
const FIRST_SPARE: u8 = 3;
const FIRST_INSTANCE: u8 = 10;
const MOST_INSTANCES: u8 = 120;

pub struct Network {
    prefix: [u8; 3],
    next_port: AtomicU16,
    pub api_port: u16,
    pub etcd_client_port: u16,
    pub etcd_peer_port: u16,
    /// Differs from the port in the peer URLs where a relay listens on that one.
    pub etcd_peer_listen_port: u16,
    pub etcd_relay_port: u16,
    /// An abstract socket is a lock between processes that leaves no file and dies with its holder.
    _claim: UnixListener,
}

impl Network {
    /// Takes a range of loopback, unless the sandbox is isolated.
    pub fn reserve(is_isolated: bool) -> Result<Self> {
        let claim = |_| {
            let [second, third, ..] = random().to_ne_bytes();
            let prefix = if is_isolated { ISOLATED_PREFIX } else { [127, second.clamp(2, 254), third] };
            let name = net::SocketAddr::from_abstract_name(format!("quorate-sandbox-{prefix:?}")).ok()?;
            Some((prefix, UnixListener::bind_addr(&name).ok()?))
        };
        let (prefix, _claim) = (0..100).find_map(claim).context("found no free range in 127.0.0.0/8")?;
        // Below the ephemeral range, so that no outgoing connection takes a port before its server starts.
        let next_port = AtomicU16::new(16443);
        let port = || free_port(Ipv4Addr::new(prefix[0], prefix[1], prefix[2], 1), &next_port);
        let (api_port, etcd_client_port, etcd_peer_port) = (port()?, port()?, port()?);
        Ok(Self {
            api_port,
            etcd_client_port,
            etcd_peer_port,
            etcd_peer_listen_port: etcd_peer_port,
            etcd_relay_port: port()?,
            prefix,
            next_port,
            _claim,
        })
    }

    fn address(&self, host: u8) -> Ipv4Addr {
        Ipv4Addr::new(self.prefix[0], self.prefix[1], self.prefix[2], host)
    }

    /// Where everything that is not a master listens.
    pub fn service_address(&self) -> Ipv4Addr {
        self.address(1)
    }

    pub fn unused_address(&self) -> Ipv4Addr {
        self.address(2)
    }

    pub fn gateway(&self) -> Ipv4Addr {
        self.address(254)
    }

    /// An address that no instance gets unless it is told to.
    pub fn spare_address(&self, index: usize) -> Result<Ipv4Addr> {
        let spares = FIRST_INSTANCE - FIRST_SPARE;
        ensure!(index < spares.into(), "a sandbox has {spares} spare addresses only");
        Ok(self.address(FIRST_SPARE + index as u8))
    }

    /// Whether a master's programs may listen on the address.
    pub fn is_for_instances(&self, address: Ipv4Addr) -> bool {
        (self.address(FIRST_SPARE)..self.gateway()).contains(&address)
    }

    pub fn free_socket(&self) -> Result<SocketAddr> {
        Ok((self.service_address(), free_port(self.service_address(), &self.next_port)?).into())
    }

    /// An instance's own address, and a second one on which nothing listens.
    pub fn instance_addresses(&self, index: usize) -> Result<(Ipv4Addr, Ipv4Addr)> {
        ensure!(index < MOST_INSTANCES.into(), "a sandbox has addresses for {MOST_INSTANCES} instances only");
        let host = FIRST_INSTANCE + index as u8;
        Ok((self.address(host), self.address(host + MOST_INSTANCES)))
    }
}

fn free_port(address: Ipv4Addr, next: &AtomicU16) -> Result<u16> {
    // Without listening: a child that another thread is forking would hold a listener open for a moment.
    let is_free = |port: &u16| {
        tokio::net::TcpSocket::new_v4()
            .and_then(|socket| socket.set_reuseaddr(true).and_then(|()| socket.bind((address, *port).into())))
            .is_ok()
    };
    (0..1000)
        .map(|_| next.fetch_add(1, Ordering::Relaxed))
        .find(is_free)
        .with_context(|| format!("found no free port on {address}"))
}

pub fn listen(address: SocketAddr) -> Result<tokio::net::TcpListener> {
    let listener = TcpListener::bind(address).with_context(|| format!("listen on {address}"))?;
    listener.set_nonblocking(true)?;
    Ok(tokio::net::TcpListener::from_std(listener)?)
}
