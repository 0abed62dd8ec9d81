//! `opt-out --force`: the controller's passes, run from the command line.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::{
    cli::{cluster::Live, terminal::Output},
    client::ApiError,
    execute::{Executor, Supervisor},
    model::Unreadable,
    plan::{self, Kind, Plan, Step, Tense},
};

const BETWEEN_PASSES: Duration = Duration::from_secs(1);

/// Does the controller's work while the ControlPlane is being deleted, and ends only on an error that another
/// try would not mend. Claims make that safe beside a controller that turns out to be running.
pub async fn run(live: &Live, output: Output) -> anyhow::Error {
    let executor = Executor::new(live.client.clone(), &live.scope.namespace);
    loop {
        if let Err(error) = pass(live, &executor, output).await {
            let is_transient = |it: &ApiError| it.is_transient() || it.is_not_found() || it.is_conflict();
            if !error.downcast_ref().is_some_and(is_transient) {
                return error.context("opting out has stopped; run the command again once this is put right");
            }
        }
        tokio::time::sleep(BETWEEN_PASSES).await;
    }
}

async fn pass(live: &Live, executor: &Executor, output: Output) -> Result<()> {
    let read_at = tokio::time::Instant::now();
    let Ok(state) = live.read_state().await else { return Ok(()) };
    if !state.control_plane.metadata.is_deleting() {
        return Ok(());
    }
    let mut snapshot = state.as_controller_sees_it();
    plan::do_without_balancers(&mut snapshot, &state.control_plane);
    snapshot.members = Some(Err(Unreadable("The command line does not call etcd.".into())));
    let (plan, mut pass) =
        (plan::plan(&snapshot, &state.control_plane), UntilAnError { output, result: Ok(()) });
    executor.carry_out(&state.control_plane, &plan, read_at, &mut pass).await;
    pass.result
}

struct UntilAnError {
    output: Output,
    result: Result<()>,
}

impl Supervisor for UntilAnError {
    fn status_stored(&mut self, _: &Plan, reply: Result<Option<Value>, ApiError>) {
        self.result = reply.map(drop).map_err(Into::into);
    }

    fn may_take(&mut self, _: &Step) -> bool {
        self.result.is_ok()
    }

    fn step_taken(&mut self, step: &Step, result: Result<(), ApiError>) {
        self.result = match result {
            Err(error) => Err(error.into()),
            // The command's last line says that.
            Ok(()) if step.kind == Kind::ControlPlane => Ok(()),
            Ok(()) => self.output.log(&step.message(Tense::Done)),
        };
    }
}
