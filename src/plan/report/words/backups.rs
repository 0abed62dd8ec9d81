//! The words for a change that `rollout.requireBackup` holds.

use quorate_api::{CronJobName, RequiredBackup, Time};

use super::{
    remedy::Remedy,
    wait::{Subject, Wait},
};
use crate::plan::terms::{Reason, clock};

pub fn job_missing(required: &RequiredBackup) -> Wait {
    let CronJobName { namespace, name } = &required.cron_job;
    let message = format!("There is no CronJob {namespace}/{name}, so no planned change starts.");
    Reason::BackupJobMissing
        .about(Subject::new("CronJob", name), message)
        .needs_a_person("Make it, or correct spec.rollout.requireBackup.")
}

/// The next run ends this wait, so nobody is paged for it.
pub fn too_old(required: &RequiredBackup, last: Option<Time>) -> Wait {
    let CronJobName { namespace, name } = &required.cron_job;
    let past =
        last.map_or("has never succeeded".into(), |it| format!("last succeeded at {}", clock::show(it)));
    let message = format!(
        "CronJob {namespace}/{name} {past}, and the change needs a backup from the last {}.",
        required.max_age()
    );
    let job = format!("{name}-{}", last.map_or(0, |time| time.timestamp()));
    Reason::BackupNeeded.about(Subject::new("CronJob", name), message).accepted(Remedy::run_cron_job(
        "Wait for its next run, or start one now:",
        namespace,
        name,
        &job,
    ))
}
