//! The cloud's node controller, which deletes a silent Node whose instance no longer exists.

use anyhow::Result;

use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::state::instance::Power;
use crate::world::World;

pub async fn pass(world: &World) -> Result<()> {
    let cluster = world.cluster();
    for instance in cluster.instances.iter().filter(|instance| instance.power == Power::Terminated) {
        let node = cluster.find(Kind::NODE, &instance.node);
        if let Some(node) = node.filter(|node| !node.is("Ready") && !node.is_deleting()) {
            world.delete(Kind::NODE, node, None).await?;
        }
    }
    Ok(())
}
