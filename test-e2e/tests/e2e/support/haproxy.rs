//! Waits on the sandbox's HAProxy.

use super::rig::*;

/// Waits until HAProxy's servers are exactly these masters, all up, and any foreign ones.
pub async fn wait_for_pool(rig: &Rig, masters: &[String]) {
    let cluster = rig.cluster();
    let mut wanted: Vec<_> =
        masters.iter().map(|name| (cluster.instance(name).unwrap().address.into(), true)).collect();
    wanted.sort();
    rig.eventually(&format!("HAProxy to hold {masters:?}"), async || {
        let servers = rig.haproxy().servers().await.into_iter().filter(|server| server.name != "foreign");
        let mut held: Vec<_> = servers.map(|server| (server.address.ip(), server.is_up())).collect();
        held.sort();
        held == wanted
    })
    .await;
}
