//! Whether OpenShift is rebooting the masters in turn.

use quorate_api::Time;

use crate::model::{Snapshot, Unreadable};

/// Each has the time at which it began, if that is known.
#[derive(Clone, Copy)]
pub enum Upgrade {
    Cluster(Option<Time>),
    MasterPool(Option<Time>),
}

impl Upgrade {
    pub fn under_way(snapshot: &Snapshot) -> Result<Option<Self>, &Unreadable> {
        if let Some(version) = snapshot.cluster_version.as_ref()?.as_ref().filter(|it| it.is_upgrading()) {
            return Ok(Some(Self::Cluster(version.status.conditions.true_since("Progressing"))));
        }
        let pool = snapshot.config_pool.as_ref()?.as_ref().filter(|pool| pool.is_updating());
        Ok(pool.map(|pool| Self::MasterPool(pool.status.conditions.true_since("Updating"))))
    }
}
