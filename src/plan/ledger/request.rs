//! Tells a new request from an edit that asks for no other master, so that a change that failed is not tried again.

use quorate_api::names;
use serde_json::json;

use crate::{json, model::ControlPlane};

/// What is asked for now, in the form that status stores.
pub struct Request {
    /// Of the fields that say what the masters should be, and after a dot, of the retry annotation.
    pub digest: String,
    has_retry: bool,
}

impl Request {
    pub fn of(control_plane: &ControlPlane) -> Self {
        let (spec, retry) = (&control_plane.spec, control_plane.metadata.annotation(names::RETRY_ANNOTATION));
        let sizes = spec.autoscaling.as_ref().map(|autoscaling| &autoscaling.sizes);
        let mut change =
            vec![json!(spec.template), json!(spec.failure_domains), json!(spec.rollout.after), json!(sizes)];
        change.extend(spec.rollout.max_age.map(|age| json!(age)));
        Self {
            digest: format!("{}.{}", json::digest(&change.into()), json::digest(&json!(retry))),
            has_retry: retry.is_some(),
        }
    }

    /// A tool that prunes the retry annotation asks for nothing.
    pub fn is_the_one_with(&self, stored: &str) -> bool {
        let digests = stored.split_once('.').zip(self.digest.split_once('.'));
        digests.is_some_and(|((then, _), (now, _))| then == now) && !self.is_a_retry_of(stored)
    }

    pub fn is_a_retry_of(&self, stored: &str) -> bool {
        let digests = stored.split_once('.').zip(self.digest.split_once('.'));
        self.has_retry && digests.is_some_and(|((_, then), (_, now))| then != now)
    }
}
