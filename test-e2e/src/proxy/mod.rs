//! A proxy between quorate and the API that records requests and causes faults.

mod request;
mod server;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

pub use request::Request;

use crate::host::http::Endpoint;
use crate::host::network::listen;
use crate::host::{Host, random};
use crate::{Kind, Sandbox, lock};

#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

struct Shared {
    address: SocketAddr,
    upstream: Endpoint,
    host: Arc<Host>,
    deadline: Duration,
    state: Mutex<State>,
    cuts: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    forgotten: usize,
    rules: Vec<Rule>,
    watch_delays: HashMap<&'static str, Duration>,
    list_delays: HashMap<&'static str, Duration>,
    /// Since when the API is down, and for how long.
    outage: Option<(Instant, Duration)>,
    /// Added to every request, and to every event of a watch.
    latency: Duration,
    disturbance: Option<Disturbance>,
    /// The answers to each list while there is a disturbance, by its path and query.
    old_lists: HashMap<String, Vec<hyper::body::Bytes>>,
}

type Disturbance = Box<dyn FnMut(&Request) -> Option<Mischief> + Send>;

/// What an API server under stress, or a proxy before it, does with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mischief {
    /// A 429 comes with `Retry-After: 1`, in the header alone, as from the API server.
    Refuse(u16),
    /// The request is carried out, and answered with this status all the same.
    Misreport(u16),
    /// The request is carried out, and never answered.
    Silence,
    /// A list gets an earlier answer, which the number picks.
    Stale(usize),
}

struct Rule {
    fits: Box<dyn FnMut(&Request) -> bool + Send>,
    effect: Effect,
}

/// All but a refusal apply once.
enum Effect {
    Refuse(u16),
    Mischief(Mischief),
    DropReply,
    CallBack(Box<dyn FnOnce(&Request) + Send>),
    Hold {
        arrived: oneshot::Sender<Request>,
        released: oneshot::Receiver<()>,
        answered: oneshot::Sender<u16>,
    },
}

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

impl Sandbox {
    /// The proxy that quorate goes through unless it is given another.
    pub fn proxy(&self) -> &Proxy {
        self.proxy.get_or_init(|| self.new_proxy())
    }

    /// Another proxy, for a second quorate that has faults of its own.
    pub fn new_proxy(&self) -> Proxy {
        let host = &self.world.host;
        let address = self.free_socket();
        let shared = Arc::new(Shared {
            address,
            upstream: Endpoint::secure(self.world.api.address(), &host.pki.connector),
            host: host.clone(),
            deadline: self.world.config.deadline,
            state: Mutex::default(),
            cuts: watch::Sender::default(),
        });
        host.spawn(server::serve(shared.clone(), self.must(listen(address))));
        Proxy(shared)
    }
}

impl Proxy {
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

    /// Answers every request that fits with this status, until [`Proxy::mend`].
    pub fn refuse(&self, status: u16, fits: impl FnMut(&Request) -> bool + Send + 'static) {
        self.add_rule(fits, Effect::Refuse(status));
    }

    /// Asks of every request that no rule fits what is to happen to it, until [`Proxy::mend`].
    pub fn disturb(&self, choose: impl FnMut(&Request) -> Option<Mischief> + Send + 'static) {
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

    /// Closes every connection, open or new, for this long or until [`Proxy::mend`].
    pub fn go_down_for(&self, duration: Duration) {
        lock(&self.0.state).outage = Some((Instant::now(), duration));
        self.cut_connections();
    }

    /// Ends every delay, rule and outage.
    pub fn mend(&self) {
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
