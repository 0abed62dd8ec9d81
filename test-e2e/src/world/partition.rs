//! Cuts an etcd member off from the others, while it runs on and answers its clients.
//!
//! Loopback has no firewall without root. So the members reach each other through relays, which hold back what
//! would cross the cut and close nothing.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::World;
use crate::host::network::listen;
use crate::lock::lock;

/// Every connection comes from a loopback address, so only this header says which member is calling.
const SENDER_HEADER: &str = "x-server-from:";

/// Keeps a relay at the peer URL of every address that an instance has had.
pub async fn relay_peers(world: Arc<World>) {
    let (mut served, mut changes) = (HashSet::new(), world.subscribe());
    loop {
        let addresses: Vec<_> = lock(&world.hardware).instances.iter().map(|it| it.address).collect();
        for address in addresses {
            if !served.insert(address) {
                continue;
            }
            match listen((address, world.host.network.etcd_peer_port).into()) {
                Ok(listener) => drop(world.host.spawn(accept(world.clone(), listener, address))),
                Err(error) => world.host.log(format!("etcd's peer relay: {error:#}")),
            }
        }
        let _ = changes.changed().await;
    }
}

async fn accept(world: Arc<World>, listener: TcpListener, receiver: Ipv4Addr) {
    loop {
        if let Ok((caller, _)) = listener.accept().await {
            let task_world = world.clone();
            // A connection that fails is closed, which is all that its caller needs to know.
            world.host.spawn(async move { drop(forward(&task_world, caller, receiver).await) });
        }
    }
}

async fn forward(world: &World, mut caller: TcpStream, receiver: Ipv4Addr) -> Result<()> {
    let mut head = Vec::new();
    while !head.windows(4).any(|bytes| bytes == b"\r\n\r\n") {
        ensure!(caller.read_buf(&mut head).await? > 0, "the caller sent no request");
    }
    let link = Link { world, sender: sender_of(&head), receiver };
    link.until_open().await;
    let mut server = TcpStream::connect((receiver, world.host.network.etcd_peer_listen_port)).await?;
    caller.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_caller, to_caller), (from_server, to_server)) = (caller.split(), server.split());
    tokio::select! {
        outcome = link.copy(head.as_slice().chain(from_caller), to_server) => outcome,
        outcome = link.copy(from_server, to_caller) => outcome,
    }
}

/// Raft's own requests name their sender. A probe or a request for the version does not.
fn sender_of(head: &[u8]) -> Option<u64> {
    let head = String::from_utf8_lossy(head).to_lowercase();
    let id = head.lines().find_map(|line| line.strip_prefix(SENDER_HEADER))?;
    u64::from_str_radix(id.trim(), 16).ok()
}

struct Link<'a> {
    world: &'a World,
    sender: Option<u64>,
    receiver: Ipv4Addr,
}

impl Link<'_> {
    async fn copy(&self, mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> Result<()> {
        let mut buffer = vec![0; 16 << 10];
        loop {
            let count = from.read(&mut buffer).await.unwrap_or(0);
            self.until_open().await;
            if count == 0 {
                return Ok(());
            }
            to.write_all(&buffer[..count]).await?;
        }
    }

    async fn until_open(&self) {
        self.world.until(Duration::MAX, || (!self.is_cut()).then_some(())).await;
    }

    fn is_cut(&self) -> bool {
        let hardware = lock(&self.world.hardware);
        let sender = hardware.entries.iter().find(|entry| Some(entry.id) == self.sender);
        let ends = [sender.and_then(|entry| entry.instance), hardware.newest_at(self.receiver)];
        ends.into_iter().flatten().any(|number| hardware.instances[number].etcd_is_isolated)
    }
}
