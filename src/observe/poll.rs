//! Repeats a reading that no watch can serve.

use std::time::Duration;

use quorate_api::Autoscaling;
use tokio::sync::watch;

use crate::task::Task;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
pub const USUAL_INTERVAL: Duration = Duration::from_secs(30);

/// Several readings within the shorter delay, so that a dip in between is noticed.
pub fn interval_for(spec: &Autoscaling, longest: Duration) -> Duration {
    let delay = spec.scale_down_after.map_or(spec.scale_up_after(), |down| down.min(spec.scale_up_after()));
    (delay.as_delta().to_std().unwrap_or_default() / 4).clamp(SHORTEST_INTERVAL, longest)
}

pub struct Poll<Question, Answer>(Option<Running<Question, Answer>>);

struct Running<Question, Answer> {
    asked: (Question, Duration),
    answer: watch::Receiver<Option<Answer>>,
    _task: Task,
}

impl<Question, Answer> Default for Poll<Question, Answer> {
    fn default() -> Self {
        Self(None)
    }
}

impl<Question, Answer> Poll<Question, Answer>
where
    Question: Clone + PartialEq + Send + 'static,
    Answer: Clone + PartialEq + Send + Sync + 'static,
{
    /// Asks the question at that interval, or stops. Another question forgets the answer. `read` is given the last one.
    pub fn follow<Reading: Future<Output = Answer> + Send>(
        &mut self,
        wanted: Option<(Question, Duration)>,
        read: impl Fn(Question, Option<Answer>) -> Reading + Send + 'static,
    ) {
        if self.0.as_ref().map(|running| &running.asked) == wanted.as_ref() {
            return;
        }
        self.0 = wanted.map(|asked| {
            let ((question, interval), (publisher, answer)) = (asked.clone(), watch::channel(None));
            let task = Task::spawn(async move {
                loop {
                    let last = publisher.borrow().clone();
                    let reading = read(question.clone(), last);
                    let answer = Some(reading.await);
                    publisher.send_if_modified(|known| std::mem::replace(known, answer.clone()) != answer);
                    tokio::time::sleep(interval).await;
                }
            });
            Running { asked, answer, _task: task }
        });
    }

    pub fn answer(&self) -> Option<Answer> {
        self.0.as_ref()?.answer.borrow().clone()
    }

    pub async fn changed(&mut self) {
        if let Some(running) = &mut self.0
            && running.answer.changed().await.is_ok()
        {
            return;
        }
        std::future::pending().await
    }
}
