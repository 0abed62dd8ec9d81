//! Tells a new request from an edit that asks for no other master, so that a change that failed is not tried again.

use quorate_api::{Cause, ControlPlaneSpec, ReplacementResult, Rollback, names};
use serde_json::json;

use crate::{
    json,
    model::ControlPlane,
    plan::evidence::{Master, Roster},
};

/// What is asked for now, in the forms that status stores.
pub struct Request {
    /// Release 0.1.0 knows only this one, which any edit but a pause changes. It is kept current, so that a replica of
    /// that release, which may lead for a moment in an upgrade, ends no rollback.
    pub spec_digest: String,
    /// Of the fields that say what the masters should be, and after a dot, of the retry annotation.
    pub change_digest: String,
    has_retry: bool,
}

impl Request {
    pub fn of(control_plane: &ControlPlane) -> Self {
        let mut spec = ControlPlaneSpec { paused: false, ..control_plane.spec.clone() };
        spec.rollout.paused = false;
        let retry = control_plane.metadata.annotation(names::RETRY_ANNOTATION);
        let sizes = spec.autoscaling.as_ref().map(|autoscaling| &autoscaling.sizes);
        let change = json!([spec.template, spec.failure_domains, spec.rollout.after, sizes]);
        Self {
            change_digest: format!("{}.{}", json::digest(&change), json::digest(&json!(retry))),
            spec_digest: json::digest(&json!({"spec": spec, "retry": retry})),
            has_retry: retry.is_some(),
        }
    }

    pub fn is_the_one_with(&self, spec_digest: &str, change_digest: &str) -> bool {
        // A tool that prunes the retry annotation asks for nothing.
        let only_lost_its_retry = || {
            let digests = change_digest.split_once('.').zip(self.change_digest.split_once('.'));
            !self.has_retry && digests.is_some_and(|((then, _), (now, _))| then == now)
        };
        self.spec_digest == spec_digest || self.change_digest == change_digest || only_lost_its_retry()
    }

    fn is_a_retry_of(&self, rollback: &Rollback) -> bool {
        let digests = rollback.change_digest.split_once('.').zip(self.change_digest.split_once('.'));
        self.has_retry && digests.is_some_and(|((_, then), (_, now))| then != now)
    }
}

#[derive(Default)]
pub struct RollbackState {
    /// The stored rollback, unless the admin has asked for something else since.
    pub rollback: Option<Rollback>,
    /// The Machine whose `replace` was undone and has been retried. It gets its annotation back, which ends the
    /// rollback.
    pub to_ask_again: Option<String>,
}

pub fn follow_rollback(control_plane: &ControlPlane, roster: &Roster) -> RollbackState {
    let Some(stored) = &control_plane.status.rollback else { return RollbackState::default() };
    if control_plane.spec_error.is_some() {
        return RollbackState { rollback: Some(stored.clone()), to_ask_again: None };
    }
    let (request, undone) = (Request::of(control_plane), undone_request(control_plane, roster, stored.slot));
    match undone {
        // The write that attaches it again takes the annotation off, so this one is new.
        Some(master) if master.is_attached() && master.is_asked_to_be_replaced() => RollbackState::default(),
        _ if request.is_the_one_with(&stored.request_digest, &stored.change_digest) => {
            let Request { spec_digest: request_digest, change_digest, .. } = request;
            let rollback = Rollback { request_digest, change_digest, ..stored.clone() };
            RollbackState { rollback: Some(rollback), to_ask_again: None }
        }
        Some(master) if request.is_a_retry_of(stored) => {
            RollbackState { rollback: Some(stored.clone()), to_ask_again: Some(master.name().into()) }
        }
        _ => RollbackState::default(),
    }
}

/// The master that stayed, if the slot's last replacement was asked for by name and rolled back.
fn undone_request<'a>(control_plane: &ControlPlane, roster: &'a Roster, slot: u8) -> Option<&'a Master<'a>> {
    let status = &control_plane.status;
    let open = status.replacements().map(|it| (it.slot, &it.machine, it.cause, it.undo_result));
    let past = status.history.iter().map(|it| (it.slot, &it.machine, it.cause, Some(it.result)));
    let (_, machine, cause, result) = open.chain(past).find(|(its_slot, ..)| *its_slot == slot)?;
    let was_undone = cause == Cause::Requested && result == Some(ReplacementResult::RolledBack);
    roster.in_slot(slot).find(|master| was_undone && master.name() == machine && !master.is_deleting())
}
