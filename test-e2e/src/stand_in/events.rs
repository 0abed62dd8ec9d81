//! The Events that are all that the Machine API shows of some failures.

use anyhow::Result;
use serde_json::{Value, json};

use crate::objects::kind::{Kind, NAMESPACE};
use crate::objects::object::{Object, now};
use crate::world::World;

/// Records an Event about an object, unless it has that one already.
pub async fn record(world: &World, about: &Value, severity: &str, reason: &str, message: &str) -> Result<()> {
    let is_same =
        |event: &&Value| event["involvedObject"]["uid"] == about.uid() && event["message"] == message;
    if world.cluster().all(Kind::EVENT).iter().any(is_same) {
        return Ok(());
    }
    let event = json!({
        "metadata": {"generateName": format!("{}.", about.name())},
        "involvedObject": {
            "apiVersion": about["apiVersion"],
            "kind": about["kind"],
            "namespace": NAMESPACE,
            "name": about.name(),
            "uid": about.uid(),
        },
        "type": severity,
        "reason": reason,
        "message": message,
        "lastTimestamp": now(),
    });
    world.create(Kind::EVENT, &event).await
}
