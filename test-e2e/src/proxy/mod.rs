//! A proxy between quorate and the API that records requests and causes faults.

pub mod request;
pub mod rules;
mod server;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::{oneshot, watch};

use crate::host::Host;
use crate::host::http::Endpoint;
use crate::host::network::listen;
use crate::host::random::random;
use crate::lock::lock;
use crate::objects::kind::Kind;
use request::Request;
use rules::{Effect, RequestFault, Rule, Shared, State};

#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

/// A request that waits in the proxy, even if its sender has died. Dropping this lets it go.
pub struct HeldRequest {
    arrived: oneshot::Receiver<Request>,
    release: oneshot::Sender<()>,
    answered: oneshot::Receiver<u16>,
    deadline: Duration,
}

impl HeldRequest {
    pub async fn arrived(&mut self) -> Request {
        let arrival = tokio::time::timeout(self.deadline, &mut self.arrived).await;
        arrival.expect("the request to hold is sent in time").expect("the hold is still in place")
    }

    /// Sends it on, and returns the API server's status.
    pub async fn release(self) -> u16 {
        drop(self.release);
        let answer = tokio::time::timeout(self.deadline, self.answered).await;
        answer.expect("the held request is sent in time").expect("the API server answers the held request")
    }
}

impl Proxy {
    /// `deadline` limits each wait for a request.
    pub(crate) fn start(host: &Arc<Host>, api_server: SocketAddr, deadline: Duration) -> Result<Self> {
        let address = host.network.free_socket()?;
        let shared = Arc::new(Shared {
            address,
            upstream: Endpoint::secure(api_server, &host.pki.connector),
            host: host.clone(),
            deadline,
            state: Mutex::default(),
            cuts: watch::Sender::default(),
            silences: watch::Sender::default(),
        });
        host.spawn(server::serve(shared.clone(), listen(address)?));
        Ok(Self(shared))
    }

    /// A kubeconfig that goes through this proxy, with this token or else as an admin.
    pub fn kubeconfig(&self, token: Option<&str>) -> PathBuf {
        let host = &self.0.host;
        let content = host.pki.kubeconfig(self.0.address, token.unwrap_or(&host.pki.admin_token));
        host.write(&format!("proxy-{:08x}.kubeconfig", random() as u32), content)
            .expect("the kubeconfig is written")
    }

    pub fn requests(&self) -> Vec<Request> {
        let state = lock(&self.0.state);
        state.requests[state.forgotten..].to_vec()
    }

    /// The requests for which [`Request::is_write`] holds, refused ones included.
    pub fn writes(&self) -> Vec<Request> {
        let state = lock(&self.0.state);
        state.requests[state.forgotten..].iter().filter(|request| request.is_write()).cloned().collect()
    }

    pub fn forget_requests(&self) {
        let mut state = lock(&self.0.state);
        state.forgotten = state.requests.len();
    }

    /// Returns once a whole `period` has passed with no write.
    pub async fn wait_until_quiet(&self, period: Duration) {
        let started = Instant::now();
        loop {
            let last = lock(&self.0.state).requests.iter().rfind(|request| request.is_write()).cloned();
            let since = last.as_ref().map_or(started, |request| request.at.max(started));
            if since.elapsed() >= period {
                return;
            }
            assert!(started.elapsed() < self.0.deadline, "the writes did not stop; the last was {last:?}");
            tokio::time::sleep_until((since + period).into()).await;
        }
    }

    /// Delivers a kind's watch events this late. A shorter delay lets waiting events through.
    pub fn delay_watch(&self, kind: Kind, delay: Duration) {
        lock(&self.0.state).watch_delays.insert(kind.plural, delay);
    }

    /// Delivers a kind's lists this late, with what they held when they were asked for.
    pub fn delay_list(&self, kind: Kind, delay: Duration) {
        lock(&self.0.state).list_delays.insert(kind.plural, delay);
    }

    /// Answers every request that fits with this status, until [`Proxy::clear_faults`].
    pub fn refuse(&self, status: u16, fits: impl FnMut(&Request) -> bool + Send + 'static) {
        self.add_rule(fits, Effect::Refuse(status));
    }

    /// Answers the next request that fits with this status.
    pub fn refuse_next(&self, status: u16, fits: impl FnMut(&Request) -> bool + Send + 'static) {
        self.add_rule(fits, Effect::RequestFault(RequestFault::Refuse(status)));
    }

    /// Asks of every request that no rule fits what is to happen to it, until [`Proxy::clear_faults`].
    pub fn disturb(&self, choose: impl FnMut(&Request) -> Option<RequestFault> + Send + 'static) {
        lock(&self.0.state).disturbance = Some(Box::new(choose));
    }

    pub fn add_latency(&self, latency: Duration) {
        lock(&self.0.state).latency = latency;
    }

    /// Lets the next request that fits through, and closes the connection in place of the reply.
    pub fn drop_next_reply(&self, fits: impl FnMut(&Request) -> bool + Send + 'static) {
        self.add_rule(fits, Effect::DropReply);
    }

    /// Keeps the next request that fits from the API server.
    pub fn hold_next(&self, fits: impl FnMut(&Request) -> bool + Send + 'static) -> HeldRequest {
        let (arrival, release, answer) = (oneshot::channel(), oneshot::channel(), oneshot::channel());
        self.add_rule(fits, Effect::Hold { arrived: arrival.0, released: release.1, answered: answer.0 });
        HeldRequest { arrived: arrival.1, release: release.0, answered: answer.1, deadline: self.0.deadline }
    }

    /// Calls back when the API server has answered the `nth` write from now, counted from 1, and
    /// before the client hears of it.
    pub fn on_write(&self, nth: usize, callback: impl FnOnce(&Request) + Send + 'static) {
        let mut seen = 0;
        let is_nth = move |request: &Request| {
            seen += usize::from(request.is_write());
            request.is_write() && seen >= nth
        };
        self.add_rule(is_nth, Effect::CallBack(Box::new(callback)));
    }

    /// Closes every open connection, watches included.
    pub fn cut_connections(&self) {
        self.0.cuts.send_replace(());
    }

    /// Leaves every open connection open and unanswered for ever, as a server that loses power does.
    pub fn silence_connections(&self) {
        self.0.silences.send_replace(());
    }

    /// Closes every connection, open or new, for this long or until [`Proxy::clear_faults`].
    pub fn go_down_for(&self, duration: Duration) {
        lock(&self.0.state).outage = Some((Instant::now(), duration));
        self.cut_connections();
    }

    /// Ends every delay, rule and outage.
    pub fn clear_faults(&self) {
        let mut state = lock(&self.0.state);
        *state = State {
            requests: std::mem::take(&mut state.requests),
            forgotten: state.forgotten,
            ..State::default()
        };
    }

    fn add_rule(&self, fits: impl FnMut(&Request) -> bool + Send + 'static, effect: Effect) {
        lock(&self.0.state).rules.push(Rule { fits: Box::new(fits), effect });
    }
}
