//! A 404 can come from a proxy, or from an API server that is starting. A kind is gone only if discovery agrees.

use std::{collections::BTreeSet, sync::Mutex};

use serde_json::Value;

use super::{ApiError, Resource, lock, transport::Transport};

/// The kinds that discovery has found absent, and that have not answered since.
#[derive(Default)]
pub struct Absences(Mutex<BTreeSet<Resource>>);

impl Absences {
    pub fn forget(&self, resource: Resource) {
        lock(&self.0).remove(&resource);
    }

    pub async fn confirms(&self, transport: &Transport, resource: Resource) -> bool {
        let is_known = lock(&self.0).contains(&resource);
        let is_absent = is_known || is_served(transport, resource).await.is_ok_and(|is_served| !is_served);
        if is_absent {
            lock(&self.0).insert(resource);
        }
        is_absent
    }
}

async fn is_served(transport: &Transport, resource: Resource) -> Result<bool, ApiError> {
    let get = async |path: &str| {
        let request =
            http::Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest);
        transport.json::<Value>("get", resource, request).await
    };
    // An answer that is no such list proves no absence.
    let may_hold =
        |list: &Value, is_it: &dyn Fn(&Value) -> bool| list.as_array().is_none_or(|it| it.iter().any(is_it));
    match get(&resource.group_path()).await {
        Ok(kinds) => Ok(may_hold(&kinds["resources"], &|kind| kind["name"] == resource.plural)),
        Err(error) if error.is_not_found() && !resource.group.is_empty() => {
            let is_its_group = |group: &Value| {
                group["name"] == resource.group
                    && may_hold(&group["versions"], &|it| it["version"] == resource.version)
            };
            Ok(may_hold(&get("/apis").await?["groups"], &is_its_group))
        }
        Err(error) => Err(error),
    }
}
