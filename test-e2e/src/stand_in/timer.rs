//! A delay in a stand-in, which cannot sleep because it has other work in every pass.

use std::time::{Duration, Instant};

use crate::world::World;

#[derive(Default)]
pub struct Timer(Option<Instant>);

impl Timer {
    /// Whether `holds` has been true at every call for this long. The stand-ins are woken when the time is up.
    pub fn has_held_for(&mut self, world: &World, holds: bool, delay: Duration) -> bool {
        if !holds {
            self.0 = None;
            return false;
        }
        let since = self.0.get_or_insert_with(|| {
            world.wake_after(delay);
            Instant::now()
        });
        since.elapsed() >= delay
    }
}
