//! Talks to etcd, for `etcd.manageMembers`. It lists the members, removes one, and moves the leadership.
//!
//! Of what etcd returns, only members' IDs, names, addresses and health leave this module. Its errors are told in
//! quorate's own words.

mod credentials;
mod link;
mod members;
mod messages;
mod reading;

pub use members::Members;

use std::time::Duration;

use tokio::time::timeout;

use crate::{
    client::Client,
    plan::{MemberChange, MemberStep},
};
use credentials::Credentials;
use link::Link;

/// A leader that cannot hand over within an election's time gives up.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(2);

/// `may_send` is asked last, once the connection stands.
pub async fn take(client: &Client, step: &MemberStep, may_send: impl FnOnce() -> bool) -> Result<(), String> {
    let id = u64::from_str_radix(step.member(), 16).map_err(|_| "the member's ID is not hexadecimal")?;
    let call = async {
        let credentials = Credentials::read(client).await.map_err(|unreadable| unreadable.0)?;
        let mut link = Link::open(&credentials, step.via).await.map_err(|failure| failure.to_string())?;
        if !may_send() {
            return Err("the evidence had grown old by the time etcd could be called".to_owned());
        }
        let reply = match step.change {
            MemberChange::Remove(_) => link.remove_member(id).await,
            MemberChange::MoveLeadershipTo(_) => link.move_leadership(id).await,
        };
        reply.map_err(|failure| failure.to_string())
    };
    let late = |_| Err(format!("no answer came within {} s", CHANGE_TIMEOUT.as_secs()));
    let result = timeout(CHANGE_TIMEOUT, call).await.unwrap_or_else(late);
    result
        .map_err(|cause| format!("The call to etcd at {} failed: {}.", step.via, cause.trim_end_matches('.')))
}
