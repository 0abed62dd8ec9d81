//! Chooses the masters' size from the number of workers. The choice is only another overlay: the rollout
//! that follows is the ordinary one.

use std::cmp::Ordering;

use quorate_api::{Autoscaling, AutoscalingStatus, Time, names};
use serde_json::Value;

use super::{request::Request, windows::Windows};
use crate::{
    model::{ControlPlane, Snapshot},
    plan::{
        evidence::{Master, Roster},
        terms::{Clock, Wait, clock},
    },
    platform,
};

pub struct Autoscaler<'a> {
    pub snapshot: &'a Snapshot,
    pub control_plane: &'a ControlPlane,
    pub roster: &'a Roster<'a>,
    pub windows: &'a Result<Windows, Wait>,
    pub clock: &'a Clock,
    pub is_rolled_back: bool,
}

impl Autoscaler<'_> {
    pub fn choose(&self) -> Option<AutoscalingStatus> {
        let stored = &self.control_plane.status.autoscaling;
        if self.control_plane.spec_error.is_some() || self.control_plane.metadata.is_deleting() {
            return stored.clone();
        }
        let spec = self.control_plane.spec.autoscaling.as_ref()?;
        let mut status = stored.clone().unwrap_or_default();
        if status.instance_type.is_empty() {
            status.instance_type = self.size_in_use(spec).unwrap_or_default().into();
        }
        self.note_rollback(&mut status);
        match &self.snapshot.workers {
            Some(Ok(workers)) if !status.instance_type.is_empty() => self.follow(spec, *workers, &mut status),
            Some(Err(unreadable)) => (status.acts_at, status.message) = (None, unreadable.0.clone()),
            // Not counted yet, as after a restart, which must change nothing.
            _ => {}
        }
        Some(status)
    }

    /// Switching autoscaling on resizes nothing by itself, so the first choice is what the masters have.
    fn size_in_use(&self, spec: &Autoscaling) -> Option<&str> {
        let masters = self.roster.masters.iter().filter(|master| master.is_voter());
        masters
            .filter_map(|master| platform::size(master.machine.provider_spec()))
            .max_by(|a, b| self.compare(spec, a, b))
    }

    fn note_rollback(&self, status: &mut AutoscalingStatus) {
        let request = Request::of(self.control_plane);
        if !request.is_the_one_with(&status.request_digest, &status.change_digest) {
            status.rolled_back.clear();
        }
        let mut voters = self.roster.masters.iter().filter(|master| master.is_voter());
        let is_unfinished = voters
            .any(|master| platform::size(master.machine.provider_spec()) != Some(&status.instance_type));
        if self.is_rolled_back && is_unfinished && !status.rolled_back.contains(&status.instance_type) {
            status.rolled_back.push(status.instance_type.clone());
        }
        (status.request_digest, status.change_digest) = match status.rolled_back.is_empty() {
            true => Default::default(),
            false => (request.spec_digest, request.change_digest),
        };
    }

    fn follow(&self, spec: &Autoscaling, workers: usize, status: &mut AutoscalingStatus) {
        let fits = |max: i32| usize::try_from(max).is_ok_and(|max| workers <= max);
        let Some(tier) =
            spec.sizes.iter().find(|tier| tier.max_workers.is_none_or(fits)).or(spec.sizes.last())
        else {
            return;
        };
        let next = tier.instance_type.as_str();
        if next != status.instance_type {
            let direction = self.compare(spec, next, &status.instance_type);
            // In an outage the workers' Nodes go too, so their number says nothing, and the wait starts afterwards.
            if direction == Ordering::Less && !self.are_masters_sound() {
                (status.next_instance_type, status.since, status.acts_at) = (next.into(), None, None);
                status.message = format!(
                    "The workers call for {next}, but no smaller size is chosen while a master is unhealthy."
                );
                return;
            }
            // Workers that fall back from a farther tier have been at least this far out all along.
            let goes_on = next == status.next_instance_type
                || (!status.next_instance_type.is_empty()
                    && self.compare(spec, &status.next_instance_type, next) == direction);
            let since = status.since.filter(|_| goes_on).unwrap_or(self.clock.timestamp());
            if let Err((acts_at, message)) = self.check_due(spec, status, next, direction, since) {
                (status.next_instance_type, status.since) = (next.into(), Some(since));
                (status.acts_at, status.message) = (acts_at, message);
                return;
            }
        }
        *status = AutoscalingStatus {
            instance_type: next.into(),
            message: format!("The workers are in the tier of {next}."),
            rolled_back: std::mem::take(&mut status.rolled_back),
            request_digest: std::mem::take(&mut status.request_digest),
            change_digest: std::mem::take(&mut status.change_digest),
            ..AutoscalingStatus::default()
        };
    }

    fn are_masters_sound(&self) -> bool {
        let mut staying = self.roster.masters.iter().filter(|master| master.is_attached());
        self.roster.voters.is_ok() && staying.all(Master::is_sound)
    }

    /// Fails with when it will be time, if that is known, and why it is not yet. The choice waits for the
    /// window too, so that workers who have left again by then cause no resize.
    fn check_due(
        &self,
        spec: &Autoscaling,
        status: &AutoscalingStatus,
        next: &str,
        direction: Ordering,
        since: Time,
    ) -> Result<(), (Option<Time>, String)> {
        let never = |why: &str| (None, format!("The workers call for {next}, but {why}."));
        if status.rolled_back.iter().any(|size| size == next) {
            return Err(never(&format!(
                "it was rolled back. Change the sizes or the annotation {} to try again",
                names::RETRY_ANNOTATION
            )));
        }
        let delay =
            if direction == Ordering::Less { spec.scale_down_after } else { Some(spec.scale_up_after()) };
        let delay = delay.ok_or_else(|| never("spec.autoscaling.scaleDownAfter is not set"))?;
        if self.control_plane.spec.paused {
            return Err(never("spec.paused is set"));
        }
        let due = clock::after(since, delay.as_delta());
        let from = due.max(self.clock.now());
        let opening = self
            .windows
            .as_ref()
            .ok()
            .and_then(|windows| windows.first_open(from))
            .ok_or_else(|| never("no window opens"))?;
        let acts_at = if opening > from { opening } else { due };
        if !self.clock.has_reached(acts_at) {
            return Err((
                Some(acts_at),
                format!(
                    "The masters go to {next} at {}, if the workers stay in its tier.",
                    clock::show(acts_at)
                ),
            ));
        }
        if self.control_plane.status.replacement.is_some() {
            return Err(never("a replacement has to end first"));
        }
        Ok(())
    }

    /// By the order of the tiers, or else by what the names say. A size that nothing is known of counts
    /// as smaller than those listed, since masters that are too small are the greater risk.
    fn compare(&self, spec: &Autoscaling, one: &str, other: &str) -> Ordering {
        let tier = |size| spec.sizes.iter().position(|tier| tier.instance_type == size);
        let provider_spec =
            self.roster.masters.first().map_or(&Value::Null, |master| master.machine.provider_spec());
        let by_name =
            || platform::cpus(provider_spec, one)?.partial_cmp(&platform::cpus(provider_spec, other)?);
        match (tier(one), tier(other)) {
            (Some(one), Some(other)) => one.cmp(&other),
            (one, other) => by_name().unwrap_or(Ordering::Equal).then(one.cmp(&other)),
        }
    }
}
