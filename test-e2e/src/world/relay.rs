//! Forwards TCP connections to whichever server is there at the moment.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinSet};

use super::World;
use crate::host::network::listen;

/// A new connection goes to the first of `targets`. It is cut when its target leaves that list, and
/// when the returned task is aborted.
pub fn start(
    world: &Arc<World>,
    address: SocketAddr,
    targets: impl Fn(&World) -> Vec<SocketAddr> + Send + 'static,
) -> Result<AbortHandle> {
    let listener = listen(address)?;
    let mut changes = world.subscribe();
    let task_world = world.clone();
    let relay = async move {
        let mut tasks = JoinSet::new();
        let mut connections: Vec<(SocketAddr, AbortHandle)> = Vec::new();
        loop {
            tokio::select! {
                Ok((client, _)) = listener.accept() => {
                    if let Some(&target) = targets(&task_world).first() {
                        connections.push((target, tasks.spawn(forward(client, target))));
                    }
                }
                _ = changes.changed() => {
                    let targets = targets(&task_world);
                    for (_, task) in connections.iter().filter(|(target, _)| !targets.contains(target)) {
                        task.abort();
                    }
                }
                Some(_) = tasks.join_next() => connections.retain(|(_, task)| !task.is_finished()),
            }
        }
    };
    world.host.spawn(relay).context("the sandbox has shut down")
}

async fn forward(mut client: TcpStream, target: SocketAddr) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
