//! Tells of each step once: in the log, as an Event on the ControlPlane, and in a counter. An Event that comes again
//! is counted in the first one.

use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    client::{ApiError, Client, Query, Resource},
    metrics::METRICS,
    model::Meta,
    task::Task,
};

/// Events are sent on the side. When the API is down, the log has what does not fit in the queue.
const QUEUE_LENGTH: usize = 256;
const RECENT_EVENTS_KEPT: usize = 32;
const TRIES: u32 = 4;
const MAX_MESSAGE_CHARS: usize = 1000;

pub struct Events {
    queue: mpsc::Sender<Value>,
    namespace: String,
    control_plane: Meta,
    _sender: Task,
}

impl Events {
    pub fn new(client: Client, namespace: &str) -> Self {
        let (queue, mut events) = mpsc::channel(QUEUE_LENGTH);
        let query = Query::all(Resource::EVENTS).within(namespace);
        let sender = Task::spawn(async move {
            let mut recent = Vec::new();
            while let Some(event) = events.recv().await {
                if let Err(error) = store(&client, &query, event, &mut recent).await {
                    tracing::warn!("{error}");
                }
            }
        });
        Self { queue, namespace: namespace.into(), control_plane: Meta::default(), _sender: sender }
    }

    pub fn regarding(&mut self, control_plane: &Meta) {
        self.control_plane.clone_from(control_plane);
    }

    pub fn step(&self, reason: &str, message: &str, error: Option<&str>) {
        METRICS.steps.with_label_values(&[reason, if error.is_some() { "failed" } else { "done" }]).inc();
        match error {
            None => self.normal(reason, message),
            Some(error) => {
                self.warning("StepFailed", &format!("Step {reason} failed, and is tried again: {error}"))
            }
        }
    }

    pub fn normal(&self, reason: &str, message: &str) {
        tracing::info!(reason, "{message}");
        self.send("Normal", reason, message);
    }

    pub fn warning(&self, reason: &str, message: &str) {
        tracing::warn!(reason, "{message}");
        self.send("Warning", reason, message);
    }

    fn send(&self, type_: &str, reason: &str, message: &str) {
        let now = Utc::now();
        let time = now.to_rfc3339_opts(SecondsFormat::Secs, true);
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{}.{:x}", self.control_plane.name, now.timestamp_nanos_opt().unwrap_or_default())},
            "involvedObject": {
                "apiVersion": "machine.openshift.io/v1beta1",
                "kind": "ControlPlane",
                "namespace": self.namespace,
                "name": self.control_plane.name,
                "uid": self.control_plane.uid,
            },
            "type": type_,
            "reason": reason,
            "message": message.chars().take(MAX_MESSAGE_CHARS).collect::<String>(),
            "source": {"component": "quorate"},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        drop(self.queue.try_send(event));
    }
}

async fn store(
    client: &Client,
    query: &Query,
    mut event: Value,
    recent: &mut Vec<Value>,
) -> Result<(), ApiError> {
    let is_same =
        |other: &Value| ["involvedObject", "reason", "message"].iter().all(|it| other[it] == event[it]);
    if let Some(first) = recent.iter().position(is_same).map(|index| recent.remove(index)) {
        let count = first["count"].as_u64().unwrap_or_default() + 1;
        let patch = json!({"count": count, "lastTimestamp": event["lastTimestamp"]});
        let named = query.clone().named(first["metadata"]["name"].as_str().unwrap_or_default());
        // It fails once the first one has expired.
        if let Ok(counted) = send_with_retries(|| client.patch(&named, &patch)).await {
            recent.push(counted);
            return Ok(());
        }
    }
    // It has its name already, so a second try cannot store it twice.
    event = match send_with_retries(|| client.create(query, &event)).await {
        Err(error) if error.is_conflict() => event,
        stored => stored?,
    };
    recent.push(event);
    recent.drain(..recent.len().saturating_sub(RECENT_EVENTS_KEPT));
    Ok(())
}

async fn send_with_retries<F: Future<Output = Result<Value, ApiError>>>(
    send: impl Fn() -> F,
) -> Result<Value, ApiError> {
    for _ in 1..TRIES {
        match send().await {
            Err(ApiError { retry_after: Some(pause), .. }) => tokio::time::sleep(pause).await,
            result => return result,
        }
    }
    send().await
}
