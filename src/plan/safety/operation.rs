//! The things that quorate can start.

/// In the order of the columns in `preconditions`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Replaces an outdated master, with its successor first.
    Rollout,
    /// The same, for a master that a person has named.
    Request,
    /// Deletes an unhealthy master that a person has named, before it has a successor.
    DeadRequest,
    /// Deletes a dead master whose failure domain is gone, so that it comes back in another.
    Move,
    /// Adds a slot, as a copy of this master's.
    Grow,
    /// Retires a sound master's slot.
    Shrink,
    /// Retires a slot that has no sound master.
    DeadShrink,
    /// Deletes a master that a person has marked as lost after a restore.
    Lost,
    /// Hands a dead master to a remediator.
    Reboot,
    /// Deletes a dead master with nobody asking.
    Repair,
}

impl Operation {
    /// Whether it answers a death, with nobody asking.
    pub fn is_repair(self) -> bool {
        matches!(self, Self::Reboot | Self::Repair)
    }
}
