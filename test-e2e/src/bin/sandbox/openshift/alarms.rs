//! When status asked for a person, and whether the etcd operator's own voter list started a revision.

use std::fmt;
use std::time::{Duration, Instant};

use quorate_e2e::{Cluster, Kind, Object, Operand};

/// A revision takes this long to follow a change of the voter list.
const A_MOMENT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Alarms {
    pub all: Vec<Alarm>,
    /// Whether a revision started while `etcd-endpoints` held Node names.
    pub voter_list_started_a_revision: bool,
    last_names_at: Option<Instant>,
    latest_revision: u64,
}

/// A stretch of `Degraded` with one reason, or of a wait for a person.
pub struct Alarm {
    pub reason: String,
    pub is_degraded: bool,
    began: Instant,
    lasted: Duration,
    is_over: bool,
}

impl Alarms {
    pub fn look(&mut self, cluster: &Cluster) {
        self.follow_voter_list(cluster);

        let plane = cluster.control_plane();
        let degraded = plane.is("Degraded").then(|| plane.condition("Degraded")["reason"].text());
        let waits = plane["status"]["waits"].items().iter().filter(|wait| wait["party"] == "Person");
        // One that they chose, such as a pause, has no deadline.
        let waits = waits.filter(|wait| !wait["deadline"].is_null());
        let asked = waits.map(|wait| wait["reason"].text()).filter(|&reason| Some(reason) != degraded);
        let mut raised: Vec<_> =
            degraded.map(|it| (it, true)).into_iter().chain(asked.map(|it| (it, false))).collect();
        raised.sort_unstable();
        raised.dedup();

        for alarm in self.all.iter_mut().filter(|alarm| !alarm.is_over) {
            let count = raised.len();
            raised.retain(|&it| it != (alarm.reason.as_str(), alarm.is_degraded));
            alarm.is_over = raised.len() == count;
            alarm.lasted = alarm.began.elapsed();
        }
        for (reason, is_degraded) in raised {
            self.all.push(Alarm {
                reason: reason.to_owned(),
                is_degraded,
                began: Instant::now(),
                lasted: Duration::ZERO,
                is_over: false,
            });
        }
    }

    pub fn saw_node_names(&self) -> bool {
        self.last_names_at.is_some()
    }

    fn follow_voter_list(&mut self, cluster: &Cluster) {
        let list = cluster.find(Kind::CONFIG_MAP, "etcd-endpoints").map(|map| &map["data"]);
        if list.is_some_and(|list| cluster.instances.iter().any(|it| list.get(&it.node).is_some())) {
            self.last_names_at = Some(Instant::now());
        }
        let latest = cluster.latest_revision(Operand::Etcd);
        let has_started = std::mem::replace(&mut self.latest_revision, latest) < latest;
        self.voter_list_started_a_revision |=
            has_started && self.last_names_at.is_some_and(|at| at.elapsed() < A_MOMENT);
    }
}

impl fmt::Display for Alarm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_degraded { "" } else { "asks: " };
        write!(out, "{kind}{} {} s", self.reason, self.lasted.as_secs())
    }
}
