//! One task for each balancer reads it and takes its steps, so that a slow one delays nothing else.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc, time::Duration};

use governor::{Quota, RateLimiter};
use quorate_api::TargetState;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep},
};

use super::Backend;
use crate::{
    back_off::BackOff,
    client::Client,
    model::{BalancerError, BalancerId, BalancerReading, Contents, Drains},
    plan::{BalancerStep, WantedBalancers},
    task::Task,
};

const FIRST_RETRY: Duration = Duration::from_millis(500);
/// How long after a change a target may still be passing its first checks.
const SETTLING: Duration = Duration::from_secs(120);
const CHANGES_PER_SECOND: NonZeroU32 = NonZeroU32::new(5).unwrap();

/// A step that a keeper has tried, with the error if it failed.
pub type Report = (BalancerStep, Option<BalancerError>);

struct Message {
    balancer: Arc<BalancerId>,
    contents: Result<Contents, BalancerError>,
    /// Present when the keeper has finished a batch of steps, and has read the balancer since.
    reports: Option<Vec<Report>>,
}

struct Keeper {
    id: Arc<BalancerId>,
    batches: mpsc::UnboundedSender<Vec<BalancerStep>>,
    reading: Option<BalancerReading>,
    is_busy: bool,
    _task: Task,
}

pub struct Balancers {
    client: Client,
    namespace: String,
    urgency: watch::Sender<bool>,
    keepers: BTreeMap<BalancerId, Keeper>,
    sender: mpsc::UnboundedSender<Message>,
    receiver: mpsc::UnboundedReceiver<Message>,
}

impl Balancers {
    /// The client is for reading credentials, which are in this namespace.
    pub fn new(client: Client, namespace: &str) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let (namespace, urgency) = (namespace.into(), watch::Sender::new(false));
        Self { client, namespace, urgency, keepers: BTreeMap::new(), sender, receiver }
    }

    /// Starts and stops keepers, so that exactly these balancers are read.
    pub fn follow(&mut self, wanted: WantedBalancers) {
        self.urgency
            .send_if_modified(|is_urgent| std::mem::replace(is_urgent, wanted.is_urgent) != wanted.is_urgent);
        self.keepers.retain(|id, _| wanted.balancers.contains(id));
        for id in wanted.balancers {
            self.keepers.entry(id).or_insert_with_key(|id| {
                let (id, (batches, inbox)) = (Arc::new(id.clone()), mpsc::unbounded_channel());
                let backend = super::backend(&id, &self.client, &self.namespace);
                let task = Task::spawn(work(
                    id.clone(),
                    backend,
                    inbox,
                    self.urgency.subscribe(),
                    self.sender.clone(),
                ));
                Keeper { id, batches, reading: None, is_busy: false, _task: task }
            });
        }
    }

    pub fn readings(&self) -> BTreeMap<BalancerId, BalancerReading> {
        self.keepers.iter().filter_map(|(id, keeper)| Some((id.clone(), keeper.reading.clone()?))).collect()
    }

    /// A busy keeper's reading is about to be replaced, so steps planned from it are not taken.
    pub fn would_take(&self, step: &BalancerStep) -> bool {
        self.keepers.get(&step.balancer).is_some_and(|keeper| !keeper.is_busy)
    }

    /// Hands each idle keeper its steps. Says whether an error was forgotten because its step is no longer wanted.
    pub fn take(&mut self, steps: &[BalancerStep]) -> bool {
        let mut has_forgotten = false;
        for (id, keeper) in self.keepers.iter_mut().filter(|(_, keeper)| !keeper.is_busy) {
            let batch: Vec<_> = steps.iter().filter(|step| step.balancer == *id).cloned().collect();
            if batch.is_empty() {
                has_forgotten |=
                    keeper.reading.as_mut().and_then(|reading| reading.change_error.take()).is_some();
            } else {
                keeper.is_busy = keeper.batches.send(batch).is_ok();
            }
        }
        has_forgotten
    }

    /// Waits until a reading changes or a batch is done. It can be cancelled without loss.
    pub async fn changed(&mut self) -> Vec<Report> {
        while let Some(Message { balancer, contents, reports }) = self.receiver.recv().await {
            let Some(keeper) =
                self.keepers.get_mut(&balancer).filter(|keeper| Arc::ptr_eq(&keeper.id, &balancer))
            else {
                continue;
            };
            let change_error = match &reports {
                // The planner waits on a failure but not on a lack of access, so a failure is the one to report.
                Some(reports) => (reports.iter().filter_map(|(_, error)| error.clone()))
                    .min_by_key(|error| matches!(error, BalancerError::NoAccess(_))),
                None => keeper.reading.as_ref().and_then(|reading| reading.change_error.clone()),
            };
            let reading = Some(BalancerReading { contents, change_error });
            if reports.is_some() || keeper.reading != reading {
                keeper.reading = reading;
                keeper.is_busy &= reports.is_none();
                return reports.unwrap_or_default();
            }
        }
        Vec::new()
    }
}

async fn work(
    balancer: Arc<BalancerId>,
    mut backend: Box<dyn Backend>,
    mut batches: mpsc::UnboundedReceiver<Vec<BalancerStep>>,
    mut urgency: watch::Receiver<bool>,
    messages: mpsc::UnboundedSender<Message>,
) {
    let (limiter, pace) = (RateLimiter::direct(Quota::per_second(CHANGES_PER_SECOND)), backend.pace());
    let (mut read_retry, mut change_retry) = (Duration::ZERO, Duration::ZERO);
    let back_off = BackOff { first: FIRST_RETRY, longest: pace.longest_retry };
    let mut reports: Option<Vec<Report>> = None;
    let mut last_batch: Option<(Vec<BalancerStep>, Instant)> = None;
    loop {
        let is_urgent = *urgency.borrow_and_update();
        let contents = backend.read().await;
        read_retry = if contents.is_ok() { Duration::ZERO } else { back_off.after(read_retry) };
        let was_changed = last_batch.as_ref().is_some_and(|(_, at)| at.elapsed() < SETTLING);
        let pause = match &contents {
            Ok(contents) if is_urgent || is_settling(contents, was_changed) => pace.busy,
            Ok(_) => pace.idle,
            Err(_) => read_retry,
        };
        if messages.send(Message { balancer: balancer.clone(), contents, reports: reports.take() }).is_err() {
            return;
        }
        let batch = tokio::select! {
            Some(batch) = batches.recv() => batch,
            Ok(()) = urgency.changed() => continue,
            () = sleep(pause) => continue,
        };
        // If the same steps come again, they failed, or the balancer does not show them yet, or someone undoes them.
        let is_repeat = (last_batch.as_ref()).is_some_and(|(last, at)| {
            at.elapsed() < SETTLING && batch.iter().all(|step| last.contains(step))
        });
        change_retry = if is_repeat { back_off.after(change_retry) } else { Duration::ZERO };
        let mut tried = Vec::new();
        for step in &batch {
            limiter.until_ready().await;
            tried.push((step.clone(), backend.change(&step.pool, &step.change).await.err()));
        }
        // Waiting here, before the next reading, keeps every step as fresh as the reading it came from.
        sleep(change_retry).await;
        (reports, last_batch) = (Some(tried), Some((batch, Instant::now())));
    }
}

fn is_settling(contents: &Contents, was_changed: bool) -> bool {
    contents.pools.iter().any(|pool| {
        pool.targets.iter().any(|target| match target.state {
            // An admin's drain can last for ever.
            TargetState::Draining => pool.drains == Drains::ByItself,
            TargetState::Unhealthy => was_changed,
            _ => false,
        })
    })
}
