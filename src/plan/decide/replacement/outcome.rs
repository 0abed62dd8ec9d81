use quorate_api::{Party, ReplacementResult, Rollback};

use crate::plan::{
    facts::Facts,
    terms::{Reason, Remedy, Step, Subject, Wait},
};

/// What follows from a stage.
pub enum Transition {
    Wait(Wait),
    /// The wait is for the step to be taken.
    Act(Option<Step>, Wait),
    RollBack(Rollback, Wait),
    End(ReplacementResult),
    /// The request was withdrawn, or preflight now fails, before any Machine was touched.
    Forget,
}

pub fn own_step(facts: &Facts, reason: Reason, subject: impl Into<Subject>, message: String) -> Wait {
    reason.about(subject, message).waits_for(Party::Quorate, Remedy::read_the_log(facts.namespace()))
}
