//! The calls to etcd, which no resourceVersion guards.

use tokio::time::Instant;

use super::Reconciler;
use crate::{etcd, execute::OLDEST_EVIDENCE, plan::MemberStep};

impl Reconciler {
    /// Says whether the call succeeded. `read_at` is when the reading began that the step was planned from.
    pub(super) async fn call_etcd(&mut self, step: Option<&MemberStep>, read_at: Instant) -> bool {
        let Some(step) = step.filter(|step| self.failures.is_due(&step.key())) else { return false };
        let client = self.client.clone();
        let may_send = || {
            let is_still_planned = self.newest_plan().is_some_and(|plan| {
                [plan.leadership_move, plan.removal].iter().flatten().any(|it| it.change == step.change)
            });
            // Without a reading, a plan goes by the members that status last stored.
            let has_a_reading = self.members.answer().is_some();
            is_still_planned
                && has_a_reading
                && self.mandate.is_held()
                && read_at.elapsed() <= OLDEST_EVIDENCE
        };
        let (result, reason) = (etcd::take(&client, step, may_send).await, step.reason.to_string());
        match &result {
            Ok(()) => {
                self.failures.clear(&step.key());
                self.events.step(&reason, &step.message(), None);
            }
            Err(error) if self.failures.record_of_etcd(&step.key(), error) => {
                self.events.step(&reason, &step.message(), Some(error));
            }
            Err(_) => {}
        }
        result.is_ok()
    }
}
