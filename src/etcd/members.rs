//! When to read etcd's members, and at which addresses. No connection is opened while `manageMembers` is off.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use super::reading;
use crate::{
    client::Client,
    model::{ControlPlane, Membership, Observed, Snapshot},
    observe::Question,
};

const IDLE_INTERVAL: Duration = Duration::from_secs(30);
/// While a master is being replaced, or is not a healthy voter.
const BUSY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub struct Members {
    voters: BTreeSet<IpAddr>,
    is_busy: bool,
}

impl Members {
    pub fn wanted(snapshot: &Snapshot, ControlPlane { spec, status, .. }: &ControlPlane) -> Option<Self> {
        let listed = snapshot.voter_list.iter().flatten().flat_map(|list| list.data.values());
        spec.etcd.manage_members.then(|| Self {
            voters: listed.filter_map(|address| address.parse().ok()).collect(),
            is_busy: status.replacement.is_some() || status.machines.iter().any(|it| !it.ready),
        })
    }
}

impl Question for Members {
    type Answer = Observed<Membership>;

    const KEEPS_PREVIOUS_ANSWER: bool = true;

    fn interval(&self) -> Duration {
        if self.is_busy { BUSY_INTERVAL } else { IDLE_INTERVAL }
    }

    async fn ask(&self, client: &Client, last: Option<Self::Answer>) -> Self::Answer {
        // Learners are not in the voter list, and asking them with the rest saves a round.
        let mut known = self.voters.clone();
        known.extend(
            last.iter()
                .flatten()
                .flat_map(|it| &it.members)
                .filter_map(|it| it.address.parse::<IpAddr>().ok()),
        );
        reading::read(client, &known).await
    }

    /// An alarm stops etcd's writes, so the log may be the only place that can report it.
    fn log_change(last: Option<&Self::Answer>, new: &Self::Answer) {
        let was_known = |alarm| last.into_iter().flatten().any(|last| last.alarms.contains(alarm));
        for alarm in new.iter().flat_map(|it| &it.alarms).filter(|it| !was_known(it)) {
            tracing::warn!(reason = "EtcdAlarm", "{alarm}");
        }
    }
}
