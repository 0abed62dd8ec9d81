//! The first request to a cluster. If it fails, this tells a lost quorum from a wrong address or an expired login.

use std::{fmt, pin::pin, time::Duration};

use futures::future::try_join;
use quorate_api::Time;
use serde::Serialize;
use tokio::time::{Instant, timeout, timeout_at};

use super::{identity::Identity, last_seen::LastSeen};
use crate::{
    cli::terminal::times::moment,
    client::{ApiError, Client, Connection, LoginFailed, Query},
    observe::{self, Listing},
};

/// An API server without etcd takes the connection, and then hangs.
pub const PATIENCE: Duration = Duration::from_secs(8);
/// If the read succeeds within this, `/version` and `/readyz` are not probed.
const QUICK_ANSWER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Trouble {
    /// An API server runs, and etcd does not serve it.
    EtcdDown,
    /// No API server answers at an address at which one has before.
    ApiDown,
    /// No API server answers, and none ever has at this address, so the address may be wrong.
    NoServer,
    LoginRefused,
    /// The login plugin failed or hung, so the cluster was not asked.
    LoginFailed,
    TimedOut,
    /// Anything else, such as a broken kubeconfig entry or a missing permission.
    Unreadable,
}

#[derive(Debug, Serialize)]
pub struct Unreachable {
    pub reason: Trouble,
    pub message: String,
}

impl From<anyhow::Error> for Unreachable {
    fn from(error: anyhow::Error) -> Self {
        let known = error.downcast_ref::<Self>().map(|it| it.reason);
        let of_login = error.downcast_ref::<LoginFailed>().map(|_| Trouble::LoginFailed);
        Self { reason: known.or(of_login).unwrap_or(Trouble::Unreadable), message: format!("{error:#}") }
    }
}

impl Unreachable {
    /// Adds what to do about a lost quorum, where that may be the cause. None of it needs the API.
    pub fn with_remedy(mut self, cluster: &Identity) -> Self {
        let recover = cluster.with_flags(match self.reason {
            // OpenShift's login server needs etcd too.
            Trouble::EtcdDown | Trouble::ApiDown | Trouble::NoServer | Trouble::LoginFailed => {
                "quorate recover"
            }
            _ => return self,
        });
        self.message += &match self.reason {
            Trouble::LoginFailed => format!(" If the cluster is down, see `{recover}`."),
            _ => format!(
                " Power on any master that is off. If none can be, `{recover}` prints the steps that restore quorum."
            ),
        };
        self
    }
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Unreachable {}

struct Signs {
    /// None if the read gave no answer in time.
    error: Option<ApiError>,
    /// The code and text of `/version`, which needs no etcd.
    version: Option<(u16, String)>,
    /// Those of `/readyz`, which asks etcd.
    readiness: Option<(u16, String)>,
    last_reached: Option<Time>,
}

/// Ends by the deadline. Any answer about the objects themselves counts as reached, and is given unless it is a refusal.
pub async fn check(
    client: &Client,
    connection: &Connection,
    query: &Query,
    deadline: Instant,
    when_slow: impl FnOnce(),
) -> Result<Option<Listing>, Unreachable> {
    let mut failure = pin!(async {
        match timeout_at(deadline, observe::list_with_patience(client, query)).await {
            Ok(Err(error)) if matches!(error.code, None | Some(401 | 500..)) => Ok(Some(error)),
            Err(_) => Ok(None),
            Ok(answer) => Err(Reached(answer.ok())),
        }
    });
    let ask = async |path| timeout_at(deadline, client.get_anonymously(path)).await.ok().flatten();
    let health = async { Ok(tokio::join!(ask("/version"), ask("/readyz"))) };
    let outcome = match timeout(QUICK_ANSWER, &mut failure).await {
        Ok(Err(Reached(answer))) => return Ok(answer),
        Ok(early) => try_join(async { early }, health).await,
        Err(_) => {
            when_slow();
            try_join(failure, health).await
        }
    };
    let (error, (version, readiness)) = match outcome {
        Ok(signs) => signs,
        Err(Reached(answer)) => return Ok(answer),
    };
    let last_reached = LastSeen::load(connection).ok().and_then(|seen| seen.seen_at);
    let proxy = client
        .proxy()
        .filter(|_| error.is_none())
        .map(|it| format!(" The requests went through the proxy {it}."));
    let mut unreachable = diagnose(&Signs { error, version, readiness, last_reached });
    unreachable.message.extend(proxy);
    Err(unreachable)
}

struct Reached(Option<Listing>);

fn diagnose(signs: &Signs) -> Unreachable {
    let code = signs.error.as_ref().and_then(|error| error.code);
    let seen = signs.error.as_ref().map_or("The read got no answer in time.".into(), |error| {
        // The cause can be a proxy's whole page.
        format!(
            "The read failed: {}.",
            error.cause.trim_end_matches('.').chars().take(200).collect::<String>()
        )
    });
    let server_runs = signs.version.as_ref().is_some_and(|(code, text)| match code {
        200 => text.contains("gitVersion"),
        _ => matches!(code, 401 | 403) && text.contains("\"Status\""),
    });
    let blames_etcd = signs.error.as_ref().is_some_and(|error| error.cause.contains("etcdserver:"))
        || signs.readiness.as_ref().is_some_and(|(_, text)| text.contains("[-]etcd"));
    let is_ready = matches!(signs.readiness, Some((200, _)));
    let (reason, message) = match signs.last_reached {
        // OpenShift keeps its tokens in etcd, so a lost quorum also refuses a good login.
        _ if blames_etcd || (server_runs && signs.readiness.is_none()) => (
            Trouble::EtcdDown,
            format!("An API server answers, and etcd does not: quorum is probably lost. {seen}"),
        ),
        _ if code == Some(401) => (
            Trouble::LoginRefused,
            "The API server refuses the login, which has probably expired. Log in again, as with `oc login`."
                .into(),
        ),
        _ if server_runs => (
            Trouble::Unreadable,
            format!(
                "An API server answers, and says that it is {}. {seen} Try again, and check the kubeconfig's user.",
                if is_ready { "ready" } else { "not ready" }
            ),
        ),
        Some(time) => (
            Trouble::ApiDown,
            format!(
                "No API server answers, though one did at this address at {}. {seen} Check your network or VPN, and \
                 the load balancer. If they are sound, quorum may be lost.",
                moment(time)
            ),
        ),
        None => (
            Trouble::NoServer,
            format!(
                "No API server answers, and quorate has never reached one at this address from here. {seen} Check \
                 the kubeconfig's server and certificate authority, and your network or VPN. If they are right, \
                 quorum may be lost."
            ),
        ),
    };
    Unreachable { reason, message }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Resource;

    const VERSION: (u16, &str) = (200, r#"{"gitVersion": "v1.31.0"}"#);
    const READY: (u16, &str) = (200, "ok");
    const NO_ETCD: (u16, &str) = (500, "[+]ping ok\n[-]etcd failed: reason withheld");

    fn failure(code: Option<u16>, cause: &str) -> Option<ApiError> {
        Some(ApiError::new("list", Resource::CONTROL_PLANES, code, cause))
    }

    fn signs(error: Option<ApiError>, version: Option<(u16, &str)>, readiness: Option<(u16, &str)>) -> Signs {
        let [version, readiness] = [version, readiness].map(|it| it.map(|(code, text)| (code, text.into())));
        Signs { error, version, readiness, last_reached: None }
    }

    #[test]
    fn a_lost_quorum_a_wrong_address_and_an_expired_login_are_told_apart() {
        let (refused, expired) = (failure(None, "Connection refused"), failure(Some(401), "Unauthorized"));
        let (page, closed) = ((200, "<html>"), (401, r#"{"kind": "Status"}"#));
        let known = Signs { last_reached: Some(Time::UNIX_EPOCH), ..signs(refused.clone(), None, None) };
        for (index, (signs, expected)) in [
            (signs(None, Some(VERSION), Some(NO_ETCD)), Trouble::EtcdDown),
            (signs(None, Some(VERSION), None), Trouble::EtcdDown),
            (
                signs(failure(Some(500), "etcdserver: no leader"), Some(closed), Some(closed)),
                Trouble::EtcdDown,
            ),
            (signs(expired.clone(), Some(VERSION), Some(NO_ETCD)), Trouble::EtcdDown),
            (signs(expired.clone(), Some(VERSION), Some(READY)), Trouble::LoginRefused),
            (signs(expired, Some(closed), Some(closed)), Trouble::LoginRefused),
            (signs(None, Some(VERSION), Some(READY)), Trouble::Unreadable),
            (signs(refused, None, None), Trouble::NoServer),
            (signs(failure(None, "expected value"), Some(page), Some(page)), Trouble::NoServer),
            (known, Trouble::ApiDown),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(diagnose(&signs).reason, expected, "case {index}");
        }
    }
}
