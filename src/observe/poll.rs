//! Repeats a reading that no watch can serve.

use std::time::Duration;

use quorate_api::Autoscaling;
use tokio::{sync::watch, time::Instant};

use crate::{client::Client, task::Task};

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
pub const USUAL_INTERVAL: Duration = Duration::from_secs(30);

/// Several readings within the shorter delay, so that a dip in between is noticed.
pub fn interval_for(spec: &Autoscaling, longest: Duration) -> Duration {
    let delay = spec.scale_down_after.map_or(spec.scale_up_after(), |down| down.min(spec.scale_up_after()));
    (delay.as_delta().to_std().unwrap_or_default() / 4).clamp(SHORTEST_INTERVAL, longest)
}

pub trait Question: Clone + PartialEq + Send + Sync + 'static {
    type Answer: Clone + PartialEq + Send + Sync + 'static;

    /// Whether the answer to the previous question stands until this one has its own.
    const KEEPS_PREVIOUS_ANSWER: bool = false;

    fn interval(&self) -> Duration;

    fn ask(&self, client: &Client, last: Option<Self::Answer>) -> impl Future<Output = Self::Answer> + Send;

    /// Called once for each answer, just before it is published.
    fn log_change(_last: Option<&Self::Answer>, _new: &Self::Answer) {}
}

/// An answer, and when its reading began.
type Latest<Q> = Option<(Instant, <Q as Question>::Answer)>;

pub struct Poll<Q: Question> {
    client: Client,
    running: Option<(Q, Task)>,
    latest: watch::Sender<Latest<Q>>,
    changes: watch::Receiver<Latest<Q>>,
}

impl<Q: Question> Poll<Q> {
    pub fn new(client: &Client) -> Self {
        let (latest, changes) = watch::channel(None);
        Self { client: client.clone(), running: None, latest, changes }
    }

    /// Asks the question now and at its interval, unless it is being asked already. None stops asking.
    pub fn follow(&mut self, wanted: Option<Q>) {
        if self.running.as_ref().map(|(question, _)| question) == wanted.as_ref() {
            return;
        }
        if wanted.is_none() || !Q::KEEPS_PREVIOUS_ANSWER {
            (self.latest, self.changes) = watch::channel(None);
        }
        self.running = wanted.map(|question| {
            let (own, client, latest) = (question.clone(), self.client.clone(), self.latest.clone());
            let task = Task::spawn(async move {
                loop {
                    publish(&own, &client, &latest).await;
                    tokio::time::sleep(own.interval()).await;
                }
            });
            (question, task)
        });
    }

    pub fn answer(&self) -> Option<Q::Answer> {
        self.latest.borrow().as_ref().map(|(_, answer)| answer.clone())
    }

    /// Once this has ended, `answer` is no older than its start.
    pub async fn ask_now(&self) {
        if let Some((question, _)) = &self.running {
            publish(question, &self.client, &self.latest).await;
        }
    }

    pub async fn changed(&mut self) {
        // It cannot fail, since `self` holds a sender.
        drop(self.changes.changed().await);
    }
}

/// `ask_now` can overlap with the task's reading. Whichever began later wins, even if it ends first.
async fn publish<Q: Question>(question: &Q, client: &Client, latest: &watch::Sender<Latest<Q>>) {
    let (started, last) = (Instant::now(), latest.borrow().clone());
    let answer = question.ask(client, last.map(|(_, answer)| answer)).await;
    latest.send_if_modified(|latest| {
        if latest.as_ref().is_some_and(|(other, _)| *other > started) {
            return false;
        }
        let last = latest.replace((started, answer.clone())).map(|(_, last)| last);
        Q::log_change(last.as_ref(), &answer);
        last != Some(answer)
    });
}
