//! How many masters there should be.

use quorate_api::{ControlPlaneStatus, ReplacementStep};

use crate::{
    state::host::{GuardPod, Host, Id},
    state::world::World,
};

impl World {
    pub fn ask_for_count(&mut self, replicas: Option<i32>) {
        let count = replicas.map(|count| count as usize);
        let is_refused = self.operator.has_revisions() && count.is_some_and(|count| count < self.installed);
        // On premises, five masters need a sixth place before a healthy one can be replaced.
        self.had_a_fault |= is_refused || count.is_some_and(|count| !self.site.has_places_for(count + 1));
        self.was_scaled |= count.is_some_and(|count| count != self.installed);
        // A growth that begins at four, and fails, ends there.
        self.was_left_at_four |=
            self.was_scaled && count == Some(5) && self.hosts.iter().any(|it| it.id.0 > 2);
        self.edit_control_plane(|it| (it.spec.replicas, it.spec.rollout.max_attempts) = (replicas, Some(2)));
    }

    fn status(&self) -> Option<&ControlPlaneStatus> {
        self.control_plane.as_ref().map(|it| &it.status)
    }

    fn replicas(&self) -> Option<usize> {
        self.control_plane.as_ref()?.spec.replicas.map(|count| count as usize)
    }

    fn has_failed_to_grow(&self) -> bool {
        self.status().and_then(|it| it.growth.as_ref()).is_some_and(|growth| growth.rollback.is_some())
    }

    /// Until someone scales, these are the installer's, whatever status says.
    pub fn slots(&self) -> Vec<usize> {
        let Some(status) = self.status().filter(|_| self.was_scaled) else {
            return (0..self.installed).collect();
        };
        let is_going = |slot: &&u8| {
            status
                .replacements()
                .any(|it| it.slot == **slot && it.ends_its_slot() && it.step != ReplacementStep::Settling)
        };
        status.slots.iter().filter(|slot| !is_going(slot)).map(|slot| usize::from(*slot)).collect()
    }

    /// Whether fewer masters are asked for, and enough other slots have a master that looks well.
    pub fn may_retire(&self, id: Id) -> bool {
        let is_well =
            |host: &&Host| host.id.0 != id.0 && host.undeleted().is_some() && host.guard == GuardPod::Ready;
        let mut others: Vec<_> = self.hosts.iter().filter(is_well).map(|host| host.id.0).collect();
        others.dedup();
        (self.replicas() == Some(3) || self.has_failed_to_grow()) && others.len() >= 3
    }

    /// For a state at rest. Four is right only where a person stopped asking halfway.
    pub fn is_the_right_count(&self, masters: usize) -> bool {
        match self.replicas() {
            _ if !self.was_scaled => masters == self.installed,
            Some(count) if !self.holds_rollouts() && !self.holds_growth() => {
                masters == count || (self.has_failed_to_grow() && (masters == 3 || self.was_left_at_four))
            }
            _ => (3..=5).contains(&masters),
        }
    }

    /// A template that was rolled back holds a growth, as status then says.
    fn holds_growth(&self) -> bool {
        self.replicas() == Some(5)
            && !self.has_failed_to_grow()
            && self.status().is_some_and(|it| it.rollback.is_some())
    }
}
