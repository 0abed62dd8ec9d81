//! The next thing for a person to do, from what the planner reports.

use quorate_api::{Phase, WaitingFor};
use serde::Serialize;

use crate::{cli::cluster::ClusterState, plan::Reason};

const INSTALL_CRD: &str = "quorate install --image REF";

#[derive(Default, Serialize)]
pub struct Advice {
    pub message: String,
    pub command: Option<String>,
}

pub struct Standing<'a> {
    /// None before opting in.
    pub phase: Option<Phase>,
    pub has_no_quorum: bool,
    /// No controller runs.
    pub has_no_controller: bool,
    /// None holds the Lease, though one may run without it.
    pub may_have_no_controller: bool,
    pub refusals: &'a [WaitingFor],
    /// With what is overdue first.
    pub waits: &'a [WaitingFor],
}

pub fn next(state: &ClusterState, standing: &Standing) -> Advice {
    let &Standing { phase, has_no_quorum, has_no_controller, may_have_no_controller, refusals, waits } =
        standing;
    let is_only_rival = refusals.iter().all(|it| it.reason == Reason::ForeignController.to_string());
    let overdue = waits.iter().find(|wait| wait.overdue);
    let chosen = waits.iter().find(|wait| wait.deadline.is_none() && !wait.command.is_empty());
    let namespace = &state.snapshot.scope.namespace;
    let pods = format!("kubectl -n {namespace} describe deployment,pods -l app.kubernetes.io/name=quorate");

    let (message, command) = match (phase, overdue, chosen) {
        _ if has_no_quorum => (
            "Bring a master back from its console or over SSH. If none can be, this prints the steps that restore \
             quorum, even with the API down:",
            "quorate recover",
        ),
        (Some(Phase::OptingOut), ..) if has_no_controller => {
            ("Start the controller, or finish opting out without it:", "quorate opt-out --force")
        }
        _ if has_no_controller => ("Start the controller. This shows why it does not run:", &*pods),
        (Some(Phase::OptingOut), None, _) => ("Wait while the masters are handed back.", ""),
        (Some(Phase::OptingOut), Some(wait), _) => remedy_of(wait),
        _ if state.active_cpms().is_some() && is_only_rival => {
            ("Take over from the ControlPlaneMachineSet:", "quorate opt-in --from-cpms")
        }
        _ if !refusals.is_empty() => ("Put right what stands in the way of adoption.", ""),
        (None, ..) if !state.has_crd => {
            ("Install quorate's CRD and controller, and then opt in.", INSTALL_CRD)
        }
        (None, ..) => ("Opt in, which replaces no master:", "quorate opt-in"),
        (_, None, _) if may_have_no_controller => ("Check that the controller runs:", &*pods),
        (_, Some(wait), _) | (_, _, Some(wait)) => remedy_of(wait),
        (Some(Phase::Paused), ..) => ("When the reason for the pause is over:", "quorate resume"),
        (Some(Phase::Available), ..) if waits.is_empty() => ("Nothing to do.", ""),
        (Some(Phase::Available), ..) if waits.iter().any(|wait| wait.deadline.is_some()) => {
            ("Nothing yet. Each wait above has its deadline.", "")
        }
        (Some(Phase::Available), ..) => ("Nothing, unless you want to end the wait above.", ""),
        (Some(_), ..) => ("Nothing to do while quorate works. To follow it:", "quorate status --watch"),
    };
    Advice {
        message: message.into(),
        command: (!command.is_empty()).then(|| state.identity.with_flags(command)),
    }
}

pub fn lacks_crd() -> String {
    format!("The cluster lacks quorate's CRD. Install it: `{INSTALL_CRD}`.")
}

fn remedy_of(wait: &WaitingFor) -> (&str, &str) {
    (&wait.remedy, &wait.command)
}
