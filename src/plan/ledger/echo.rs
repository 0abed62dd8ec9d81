//! What the controller last reported of the load balancers, for a reader that has not heard from them itself.
//!
//! A preview goes by it, and takes no step. A controller that has just started only repeats it.

use quorate_api::{ControlPlaneStatus, Party, WaitingFor, condition};

use crate::plan::terms::{Clock, Reason};

#[derive(Clone, Copy)]
pub struct Echoes<'a>(pub(super) &'a ControlPlaneStatus);

#[derive(Clone, Copy)]
pub struct Echo<'a>(pub Reason, pub &'a WaitingFor);

impl<'a> Echoes<'a> {
    pub fn all(self) -> impl Iterator<Item = Echo<'a>> {
        let reasons =
            [Reason::LoadBalancerUnreachable, Reason::LoadBalancerOutOfStep, Reason::LoadBalancerDraining];
        let echo = move |wait: &'a WaitingFor| {
            Some(Echo(*reasons.iter().find(|it| it.to_string() == wait.reason)?, wait))
        };
        self.0.waits.iter().filter_map(echo)
    }

    /// A drain whose time ran out while no controller ran is over, and not overdue.
    pub fn unexpired(self, clock: &Clock) -> impl Iterator<Item = Echo<'a>> {
        self.all().filter(|Echo(_, it)| {
            !(it.party == Party::Clock && it.deadline.is_some_and(|it| clock.has_reached(it)))
        })
    }

    pub fn unreachable(self) -> impl Iterator<Item = Echo<'a>> {
        self.all().filter(|echo| echo.0 == Reason::LoadBalancerUnreachable)
    }

    pub fn draining(self, machine: &str) -> Option<Echo<'a>> {
        self.about(machine, Reason::LoadBalancerDraining)
    }

    pub fn out_of_step(self, machine: &str) -> Option<Echo<'a>> {
        self.about(machine, Reason::LoadBalancerOutOfStep)
    }

    pub fn lack_access(self) -> bool {
        let synced = self.0.condition(condition::LOAD_BALANCERS_SYNCED);
        synced.is_some_and(|it| it.reason == Reason::LoadBalancerNoAccess.to_string())
    }

    fn about(self, machine: &str, reason: Reason) -> Option<Echo<'a>> {
        self.all().find(|echo| echo.0 == reason && echo.1.subject.strip_prefix("Machine/") == Some(machine))
    }
}
