//! When status asked for a person, and whether the etcd operator's own voter list started a revision.

use std::fmt;
use std::time::{Duration, Instant};

use quorate_e2e::{Cluster, Kind, Object, Operand, Power};

/// Status takes this long to show that a dead master's Machine is deleted, if quorate's leader died with it.
const LEASE_TAKEOVER: Duration = Duration::from_secs(170);
/// Otherwise it takes a moment. So does a revision, to follow a change of the voter list.
const A_MOMENT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Alarms {
    pub all: Vec<Alarm>,
    /// Whether a revision started while `etcd-endpoints` held Node names.
    pub voter_list_started_a_revision: bool,
    last_names_at: Option<Instant>,
    /// When a voter was last down, with its Machine not deleted yet.
    last_fresh_death_at: Option<Instant>,
    latest_revision: u64,
}

/// A stretch of `Degraded` with one reason, or of a wait for a person.
pub struct Alarm {
    pub reason: String,
    pub is_degraded: bool,
    /// Whether it kept to the first minutes of a death.
    pub is_about_a_fresh_death: bool,
    began: Instant,
    lasted: Duration,
    is_over: bool,
}

impl Alarms {
    pub fn look(&mut self, cluster: &Cluster) {
        self.follow_voter_list(cluster);
        if has_a_fresh_death(cluster) {
            self.last_fresh_death_at = Some(Instant::now());
        }
        let follows_a_death = |within| self.last_fresh_death_at.is_some_and(|at| at.elapsed() < within);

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
            alarm.is_about_a_fresh_death &= follows_a_death(LEASE_TAKEOVER);
        }
        for (reason, is_degraded) in raised {
            self.all.push(Alarm {
                reason: reason.to_owned(),
                is_degraded,
                is_about_a_fresh_death: follows_a_death(A_MOMENT),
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

fn has_a_fresh_death(cluster: &Cluster) -> bool {
    cluster.voters().iter().any(|name| {
        let is_down = cluster.instance(name).is_some_and(|instance| instance.power != Power::On)
            || cluster.node_of(name).is_none_or(|node| !node.is("Ready"));
        is_down && cluster.machine(name).is_some_and(|machine| !machine.is_deleting())
    })
}

impl fmt::Display for Alarm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_degraded { "" } else { "asks: " };
        write!(out, "{kind}{} {} s", self.reason, self.lasted.as_secs())
    }
}
