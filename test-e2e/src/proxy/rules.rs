//! What the proxy has recorded, and the faults that it is to cause.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

use super::request::Request;
use crate::host::Host;
use crate::host::http::Endpoint;

pub struct Shared {
    pub address: SocketAddr,
    pub upstream: Endpoint,
    pub host: Arc<Host>,
    pub deadline: Duration,
    pub state: Mutex<State>,
    pub cuts: watch::Sender<()>,
    pub silences: watch::Sender<()>,
}

#[derive(Default)]
pub struct State {
    pub requests: Vec<Request>,
    pub forgotten: usize,
    pub rules: Vec<Rule>,
    pub watch_delays: HashMap<&'static str, Duration>,
    pub list_delays: HashMap<&'static str, Duration>,
    /// Since when the API is down, and for how long.
    pub outage: Option<(Instant, Duration)>,
    /// Added to every request, and to every event of a watch.
    pub latency: Duration,
    pub disturbance: Option<Disturbance>,
    /// The answers to each list while there is a disturbance, by its path and query.
    pub old_lists: HashMap<String, Vec<hyper::body::Bytes>>,
}

type Disturbance = Box<dyn FnMut(&Request) -> Option<RequestFault> + Send>;

/// What an API server under stress, or a proxy before it, does with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestFault {
    /// A 429 comes with `Retry-After: 1`, in the header alone, as from the API server.
    Refuse(u16),
    /// The request is carried out, and answered with this status all the same.
    Misreport(u16),
    /// The request is carried out, and never answered.
    Silence,
    /// A list gets an earlier answer, which the number picks.
    Stale(usize),
}

pub struct Rule {
    pub fits: Box<dyn FnMut(&Request) -> bool + Send>,
    pub effect: Effect,
}

/// What a rule does to a request. `Refuse` applies to every request that fits, and the others to the first.
pub enum Effect {
    Refuse(u16),
    RequestFault(RequestFault),
    DropReply,
    CallBack(Box<dyn FnOnce(&Request) + Send>),
    Hold {
        arrived: oneshot::Sender<Request>,
        released: oneshot::Receiver<()>,
        answered: oneshot::Sender<u16>,
    },
}
