use crate::{
    plan::{evidence::Master, facts::Facts, intent::SlotTemplate},
    platform,
};

/// The slot of a replacement whose old Machine is detached, deleting or gone.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub facts: &'a Facts<'a>,
    pub old: Option<&'a Master<'a>>,
    pub template: &'a SlotTemplate,
    /// Whether it is being added, and the control plane can do without it.
    pub is_dispensable: bool,
}

impl<'a> Slot<'a> {
    /// The old Machine, until it is deleted.
    pub fn old_undeleted(&self) -> Option<&'a Master<'a>> {
        self.old.filter(|old| !old.is_deleting())
    }

    /// The old Machine, while it could be attached again.
    pub fn old_to_keep(&self) -> Option<&'a Master<'a>> {
        self.old.filter(|old| old.can_be_kept())
    }

    /// Whether there is a master or a template to go back to. Without either, the only way is to keep trying.
    pub fn can_roll_back(&self) -> bool {
        let differs = |working| platform::differ_beyond_balancers(working, &self.template.effective);
        self.is_dispensable
            || self.old_to_keep().is_some()
            || (self.facts.rollback.is_none() && self.template.fallback.as_ref().is_some_and(differs))
    }
}
