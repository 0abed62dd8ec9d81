//! The usual order of events, by how long each takes in OpenShift. Exploring and simulating take any order.

use super::event::{Event, Moment};
use crate::{openshift::reaction::Reaction::*, state::world::World};

#[derive(Clone, Default)]
pub struct Timetable {
    now: u32,
    /// What is under way, and the second in which it will happen.
    due: Vec<(Event, u32)>,
}

impl Timetable {
    pub fn next(&mut self, moment: &Moment) -> Option<Event> {
        self.next_of(moment, &moment.calm_events())
    }

    pub fn next_of(&mut self, moment: &Moment, calm: &[Event]) -> Option<Event> {
        let schedule = |event| {
            let under_way = self.due.iter().find(|(other, _)| *other == event).copied();
            under_way.unwrap_or((event, self.now + seconds(event, &moment.world)))
        };
        self.due = calm.iter().copied().map(schedule).collect();
        let first = (0..self.due.len()).min_by_key(|index| self.due[*index].1)?;
        let (event, now) = self.due.remove(first);
        self.now = now;
        Some(event)
    }
}

fn seconds(event: Event, world: &World) -> u32 {
    let Event::Reaction(reaction) = event else { return 0 };
    match reaction {
        RevisionMade | CloudDeletesNode(_) => 5,
        GuardNotices(_) => 15,
        Drained(_) | Terminated(_) => 30,
        VotersPublished if world.voter_list_names_nodes => 37,
        InstallerRestarts(_) => 40,
        EtcdStarted(_) => 45,
        DeathShows(_) => 55,
        HealthCacheExpires => 60,
        LastRevisionMade => 73,
        // The slowest removal that was seen, and a boot that beats it. Nothing in OpenShift gives the other order.
        MemberRemoved(id) if !world.host(id).is_live_member() => 125,
        Provisioned(_) => 60,
        // The first master is missed before the others stop, and is the last to start.
        ShutsDown(_) => 70,
        RebootCures(_) | Wakes((0, _)) => 180,
        RebootFails(_) => 300,
        KubeRevisionsEnd | Wiped(_) => 600,
        _ => 1,
    }
}
