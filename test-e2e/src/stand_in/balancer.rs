//! Keeps HAProxy's servers in step with the masters when quorate does not.

use anyhow::Result;

use crate::objects::object::Object;
use crate::state::instance::Power;
use crate::world::World;

pub async fn pass(world: &World) -> Result<()> {
    let Some(haproxy) = world.haproxy.get() else { return Ok(()) };
    let servers = haproxy.try_servers().await?;
    let cluster = world.cluster();
    for instance in &cluster.instances {
        // The server at a reused address is the successor's.
        if cluster.instances[instance.number + 1..].iter().any(|later| later.address == instance.address) {
            continue;
        }
        let is_released =
            |machine: &serde_json::Value| machine.is_deleting() && machine.hooks("preDrain").is_empty();
        let is_leaving = instance.power == Power::Terminated
            || cluster.machine(&instance.machine).is_some_and(is_released);
        match servers.iter().find(|server| server.address.ip() == instance.address) {
            None if instance.is_serving && !is_leaving => {
                haproxy.try_add_server(&instance.machine, instance.address).await?;
            }
            // HAProxy refuses the deletion while connections remain, and a later pass asks again.
            Some(server) if is_leaving => {
                haproxy
                    .try_command(&format!("disable server api/{0}; del server api/{0}", server.name))
                    .await?;
            }
            _ => {}
        }
    }
    Ok(())
}
