//! etcd's own member list, which quorate has only with `etcd.manageMembers`.

use quorate_api::{MemberState, MemberStatus, Time};

use super::{master::Master, predecessors::had_address, roster::Roster};
use crate::{model::Snapshot, plan::ledger::Ledger};

#[derive(Default)]
pub struct Members<'a> {
    /// Empty unless etcd could be read.
    pub listed: Vec<MemberStatus>,
    pub leader: Option<&'a str>,
    pub is_split: bool,
}

impl<'a> Members<'a> {
    pub fn gather(snapshot: &'a Snapshot, ledger: &Ledger, roster: &Roster, now: Time) -> Self {
        let mut members = match &snapshot.members {
            Some(Ok(etcd)) => {
                Self { listed: etcd.members.clone(), leader: etcd.leader.as_deref(), is_split: etcd.is_split }
            }
            Some(Err(_)) => Self::default(),
            // The command line never calls etcd, and a controller that has just started has yet to.
            None => {
                Self { listed: ledger.seen.members.to_vec(), leader: None, is_split: ledger.seen.is_split }
            }
        };
        // etcd keeps no such time, and one slow answer must not pass for a death.
        for member in &mut members.listed {
            let stays = roster.masters.iter().any(|it| !it.is_deleting() && may_own(it, member, roster));
            let stored = ledger.seen.members.iter().find(|stored| stored.id == member.id);
            member.unhealthy_since = (!stays && !member.learner && member.health != MemberState::Healthy)
                .then(|| stored.and_then(|stored| stored.unhealthy_since).unwrap_or(now).min(now));
        }
        members
    }

    pub fn find(&self, id: &str) -> Option<&MemberStatus> {
        self.listed.iter().find(|member| member.id == id)
    }

    /// None unless the member is this master's beyond doubt.
    pub fn of(&self, master: &Master, roster: &Roster) -> Option<&MemberStatus> {
        self.listed.iter().find(|member| {
            let mut owners = roster.masters.iter().filter(|it| may_own(it, member, roster));
            owners.next().is_some_and(|owner| owner.is(master)) && owners.next().is_none()
        })
    }

    /// Whether etcd itself says that this master has no member.
    pub fn lack(&self, master: &Master, roster: &Roster) -> bool {
        !self.listed.is_empty() && !self.listed.iter().any(|member| may_own(master, member, roster))
    }

    /// The members of masters that quorate saw leave.
    pub fn left_behind(&self, roster: &Roster) -> impl Iterator<Item = &MemberStatus> {
        self.listed.iter().filter(move |member| {
            // A learner was never in the voter list, so its ID is not remembered.
            let was_at =
                |former| member.learner && member.address.parse().is_ok_and(|ip| had_address(former, ip));
            roster.former.iter().any(|former| former.member == member.id || was_at(former))
                && !roster.masters.iter().any(|master| may_own(master, member, roster))
        })
    }
}

/// By ID where the voter list has one, since an address can be a predecessor's too.
fn may_own(master: &Master, member: &MemberStatus, roster: &Roster) -> bool {
    match roster.voter(&member.id) {
        Some(_) => master.members.contains(&member.id.as_str()),
        None => member.address.parse().is_ok_and(|address| master.addresses.contains(&address)),
    }
}
