//! Keeps a reading of the members while `manageMembers` is on, and opens no connection while it is off.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::reading;
use crate::{
    client::Client,
    model::{ControlPlane, Membership, Observed, Snapshot},
    task::Task,
};

const IDLE_INTERVAL: Duration = Duration::from_secs(30);
/// While a master is deleting or ailing.
const BUSY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Watcher(Option<Watching>);

struct Watching {
    reader: Arc<Reader>,
    changes: watch::Receiver<Latest>,
    _task: Task,
}

/// With the time at which it began.
type Latest = Option<(Instant, Observed<Membership>)>;

#[derive(Clone, PartialEq)]
struct Wanted {
    voters: BTreeSet<IpAddr>,
    interval: Duration,
}

struct Reader {
    client: Client,
    wanted: watch::Sender<Wanted>,
    latest: watch::Sender<Latest>,
}

impl Watcher {
    pub fn follow(&mut self, client: &Client, snapshot: &Snapshot, control_plane: &ControlPlane) {
        if !control_plane.spec.etcd.manage_members {
            return self.stop();
        }
        let listed = snapshot.voter_list.iter().flatten().flat_map(|list| list.data.values());
        let status = &control_plane.status;
        let is_busy = status.replacement.is_some() || status.machines.iter().any(|it| !it.ready);
        let wanted = Wanted {
            voters: listed.filter_map(|address| address.parse().ok()).collect(),
            interval: if is_busy { BUSY_INTERVAL } else { IDLE_INTERVAL },
        };
        let watching = self.0.get_or_insert_with(|| {
            let (latest, changes) = watch::channel(None);
            let reader = Arc::new(Reader {
                client: client.clone(),
                wanted: watch::Sender::new(wanted.clone()),
                latest,
            });
            Watching { _task: Task::spawn(reader.clone().keep_reading()), reader, changes }
        });
        watching.reader.wanted.send_if_modified(|known| std::mem::replace(known, wanted.clone()) != wanted);
    }

    pub fn stop(&mut self) {
        self.0 = None;
    }

    pub fn reading(&self) -> Option<Observed<Membership>> {
        Some(self.0.as_ref()?.changes.borrow().as_ref()?.1.clone())
    }

    /// Once this has ended, `reading` is no older than its start.
    pub fn read_now(&self) -> impl Future<Output = ()> + use<> {
        let reader = self.0.as_ref().map(|watching| watching.reader.clone());
        async move {
            if let Some(reader) = reader {
                reader.read().await;
            }
        }
    }

    pub async fn changed(&mut self) {
        if let Some(watching) = &mut self.0
            && watching.changes.changed().await.is_ok()
        {
            return;
        }
        std::future::pending().await
    }
}

impl Reader {
    async fn keep_reading(self: Arc<Self>) {
        let mut wanted = self.wanted.subscribe();
        loop {
            let interval = wanted.borrow_and_update().interval;
            self.read().await;
            drop(timeout(interval, wanted.changed()).await);
        }
    }

    async fn read(&self) {
        let (started, mut known) = (Instant::now(), self.wanted.borrow().voters.clone());
        // Learners are not in the voter list, and asking them with the rest saves a round.
        if let Some((_, Ok(last))) = &*self.latest.borrow() {
            known.extend(last.members.iter().filter_map(|member| member.address.parse::<IpAddr>().ok()));
        }
        let reading = reading::read(&self.client, &known).await;
        self.latest.send_if_modified(|latest| {
            if latest.as_ref().is_some_and(|(other, _)| *other > started) {
                return false;
            }
            let last = latest.replace((started, reading.clone())).map(|(_, last)| last);
            // An alarm stops etcd's writes, so neither status nor an Event may get to say so.
            let was_known = |alarm| last.iter().flatten().any(|last| last.alarms.contains(alarm));
            for alarm in reading.iter().flat_map(|it| &it.alarms).filter(|it| !was_known(it)) {
                tracing::warn!(reason = "EtcdAlarm", "{alarm}");
            }
            last.as_ref() != Some(&reading)
        });
    }
}
