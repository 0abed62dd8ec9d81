//! Sends steps to the API server. Every decision has been made by now.

use std::{num::NonZeroU32, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use quorate_api::ControlPlaneStatus;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    client::{ApiError, Client, Dependents, Query, Resource, version_of},
    json::merge_patch,
    model::ControlPlane,
    plan::{Kind, Plan, Step, StepReason, Write},
};

const WRITES_PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();
const WRITE_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
/// A step's resourceVersion guards its own Machine, and nothing guards what was read of the other masters.
pub const OLDEST_EVIDENCE: Duration = Duration::from_secs(5);

/// Whoever runs a pass: the controller, or `opt-out --force` in its place.
pub trait Supervisor {
    /// The reply is the ControlPlane as stored, or None where its status was so already.
    fn status_stored(&mut self, plan: &Plan, reply: Result<Option<Value>, ApiError>);
    /// Asked just before each step is sent.
    fn may_take(&mut self, step: &Step) -> bool;
    fn step_taken(&mut self, step: &Step, result: Result<(), ApiError>);
}

pub struct Executor {
    client: Client,
    namespace: String,
    limiter: DefaultDirectRateLimiter,
}

impl Executor {
    pub fn new(client: Client, namespace: &str) -> Self {
        let quota = Quota::per_second(WRITES_PER_SECOND).allow_burst(WRITE_BURST);
        Self { client, namespace: namespace.into(), limiter: RateLimiter::direct(quota) }
    }

    /// One pass: the status, which holds the claim, and only once that is stored, the steps. `read_at` is when the
    /// reading began that the plan was made from.
    pub async fn carry_out(
        &self,
        planned_from: &ControlPlane,
        plan: &Plan,
        read_at: Instant,
        supervisor: &mut impl Supervisor,
    ) {
        let reply = self.store_status(planned_from, &plan.status).await;
        let version = reply.as_ref().ok().map(|stored| {
            stored.as_ref().map_or(planned_from.metadata.resource_version.as_str(), version_of).to_owned()
        });
        supervisor.status_stored(plan, reply);
        let Some(version) = version else { return };
        let begins_adoption = |step: &Step| step.reason == StepReason::MachineLabelled;
        let rehearsal =
            if plan.steps.iter().any(begins_adoption) { self.rehearse(&plan.dry_runs).await } else { Ok(()) };
        for mut step in plan.steps.iter().cloned() {
            // Our own write of status must not void a step on the ControlPlane.
            if let (Kind::ControlPlane, Write::Patch { resource_version, .. }) = (step.kind, &mut step.write)
            {
                resource_version.clone_from(&version);
            }
            if supervisor.may_take(&step) {
                let result = match &rehearsal {
                    Err(error) if begins_adoption(&step) => Err(error.clone()),
                    _ => self.take(&step, read_at).await,
                };
                supervisor.step_taken(&step, result);
            }
        }
    }

    async fn rehearse(&self, steps: &[Step]) -> Result<(), ApiError> {
        for step in steps {
            if let Err(error) = self.send(&self.client.for_dry_runs(), step).await {
                let cause = format!(
                    "adoption has not begun, because a dry run for {} failed: {}",
                    step.name, error.cause
                );
                return Err(ApiError { cause: cause.into(), ..error });
            }
        }
        Ok(())
    }

    /// Stores the status if the ControlPlane is still the one that it was planned from. It is a patch, so
    /// that fields from a newer release survive.
    async fn store_status(
        &self,
        planned_from: &ControlPlane,
        status: &ControlPlaneStatus,
    ) -> Result<Option<Value>, ApiError> {
        let stored = if planned_from.status == ControlPlaneStatus::default() {
            json!({})
        } else {
            json!(planned_from.status)
        };
        let Some(patch) = merge_patch(&stored, &json!(status)) else { return Ok(None) };
        let meta = &planned_from.metadata;
        let patch = guarded(json!({"status": patch}), &meta.uid, &meta.resource_version);
        self.limiter.until_ready().await;
        self.client.patch_status(&self.query(Kind::ControlPlane, &meta.name), &patch).await.map(Some)
    }

    async fn take(&self, step: &Step, read_at: Instant) -> Result<(), ApiError> {
        let resource = resource_of(step.kind);
        self.limiter.until_ready().await;
        if step.is_disruptive() && read_at.elapsed() > OLDEST_EVIDENCE {
            let cause = format!(
                "reading the cluster took over {OLDEST_EVIDENCE:?}, and a step that cannot be undone needs newer \
                 evidence; look for what slows the API servers"
            );
            return Err(ApiError::new("change", resource, None, cause));
        }
        let reply = self.send(&self.client, step).await?;
        // Taken as done, it would be planned and sent again at once, for ever. A patch that removes the
        // last finalizer is answered with the version that the object had.
        if let Write::Patch { resource_version, .. } = &step.write
            && version_of(&reply) == resource_version
            && step.kind != Kind::ControlPlane
            && !(step.kind == Kind::Node && has_gone(&reply))
        {
            let cause = "the change had no effect; look for an admission webhook that undoes it";
            return Err(ApiError::new("patch", resource, Some(422), cause));
        }
        Ok(())
    }

    async fn send(&self, client: &Client, step: &Step) -> Result<Value, ApiError> {
        let query = self.query(step.kind, &step.name);
        match &step.write {
            Write::Create(object) => client.create(&query, object).await,
            Write::Patch { uid, resource_version, patch } => {
                let patch = guarded(patch.clone(), uid, resource_version);
                match step.kind {
                    Kind::IPAddressClaim => client.patch_status(&query, &patch).await,
                    _ => client.patch(&query, &patch).await,
                }
            }
            Write::Delete { uid, resource_version } => {
                let owns_masters = matches!(step.kind, Kind::MachineSet | Kind::ControlPlaneMachineSet);
                let dependents = if owns_masters { Dependents::Keep } else { Dependents::Collect };
                client.delete(&query, uid, resource_version, dependents).await
            }
        }
    }

    fn query(&self, kind: Kind, name: &str) -> Query {
        let query = Query::all(resource_of(kind)).named(name);
        if kind == Kind::Node { query } else { query.within(&self.namespace) }
    }
}

fn has_gone(object: &Value) -> bool {
    let meta = &object["metadata"];
    meta["deletionTimestamp"].is_string() && meta["finalizers"].as_array().is_none_or(Vec::is_empty)
}

fn resource_of(kind: Kind) -> Resource {
    match kind {
        Kind::ControlPlane => Resource::CONTROL_PLANES,
        Kind::Machine => Resource::MACHINES,
        Kind::MachineSet => Resource::MACHINE_SETS,
        Kind::ControlPlaneMachineSet => Resource::CONTROL_PLANE_MACHINE_SETS,
        Kind::MachineHealthCheck => Resource::HEALTH_CHECKS,
        Kind::RepairTemplate => Resource::REPAIR_TEMPLATES,
        Kind::Node => Resource::NODES,
        Kind::IPAddressClaim => Resource::ADDRESS_CLAIMS,
        Kind::IPAddress => Resource::ADDRESSES,
        Kind::Remediation(request) => request,
    }
}

/// Makes a merge patch fail unless the object is still exactly the one that was read.
pub fn guarded(mut patch: Value, uid: &str, resource_version: &str) -> Value {
    json_patch::merge(&mut patch, &json!({"metadata": {"uid": uid, "resourceVersion": resource_version}}));
    patch
}
