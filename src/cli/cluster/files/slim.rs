//! A value that is counted as it is read, and that sheds what no plan needs. So a file with thousands of workers never
//! is whole in memory, and one that is past a limit is refused at that point.

use std::{cell::Cell, fmt};

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

use crate::{
    client::Resource,
    json,
    model::{MASTER_NODE_LABEL, ROLE_LABEL},
    observe,
};

pub const MAX_DEPTH: usize = 64;
pub const MAX_VALUES: usize = 2_000_000;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    depth: usize,
    kept: usize,
}

thread_local! {
    // The parsers take a type, and no state.
    static USAGE: Cell<Usage> = Cell::default();
}

impl Usage {
    /// Of what `read` reads.
    pub fn of<T>(read: impl FnOnce() -> T) -> (T, Self) {
        USAGE.take();
        (read(), USAGE.take())
    }

    pub fn is_too_deep(self) -> bool {
        self.depth > MAX_DEPTH
    }

    pub fn is_too_large(self) -> bool {
        self.kept > MAX_VALUES
    }
}

pub struct Slim(pub Value);

impl<'de> Deserialize<'de> for Slim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let before = USAGE.get();
        USAGE.set(Usage { depth: before.depth + 1, kept: before.kept + 1 });
        if USAGE.get().is_too_deep() || USAGE.get().is_too_large() {
            return Err(Error::custom("past a limit"));
        }
        let (value, kept) = match deserializer.deserialize_any(Builder)? {
            object if let Some(resource) = kind_of_worker(&object) => {
                let worker = slim_worker(resource, object);
                let kept = before.kept + json::count(&worker);
                (worker, kept)
            }
            value => (value, USAGE.get().kept),
        };
        USAGE.set(Usage { depth: before.depth, kept });
        Ok(Self(value))
    }
}

fn kind_of_worker(object: &Value) -> Option<Resource> {
    let (kind, labels) = (object.get("kind")?, object["metadata"]["labels"].as_object()?);
    match kind.as_str()? {
        "Node" if !labels.contains_key(MASTER_NODE_LABEL) => Some(Resource::NODES),
        "Machine" if labels.get(ROLE_LABEL).is_some_and(|role| role != "master") => Some(Resource::MACHINES),
        _ => None,
    }
}

/// What the controller keeps of it, with what says which it is and whether it is Ready.
fn slim_worker(resource: Resource, object: Value) -> Value {
    let ready = json::items(&object["status"]["conditions"]).iter().filter(|it| it["type"] == "Ready");
    let identity = json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "metadata": {"namespace": object["metadata"]["namespace"]},
        "status": {"conditions": Vec::from_iter(ready)},
    });
    let mut kept = observe::trimmed(resource, object).unwrap_or_default();
    json_patch::merge(&mut kept, &identity);
    kept
}

struct Builder;

macro_rules! scalars {
    ($($method:ident($type:ty)),+) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )+};
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).map(|item| item.map(|Slim(it)| it)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(name) = access.next_key::<String>()? {
            match name.as_str() {
                "managedFields" => _ = access.next_value::<IgnoredAny>()?,
                _ => _ = fields.insert(name, access.next_value::<Slim>()?.0),
            }
        }
        Ok(fields.into())
    }
}
