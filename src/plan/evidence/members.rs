//! etcd's own member list, which quorate has only with `etcd.manageMembers`.

use quorate_api::{MemberState, MemberStatus, Time, Warning};

use super::{master::Master, predecessors::had_address, roster::Roster};
use crate::{
    model::{ControlPlane, Membership, Snapshot},
    plan::terms::{Reason, Subject, Wait},
};

const SPLIT: &str = "etcd's members disagree about who the members are, as when one was restored while others \
                         kept their quorum.";

#[derive(Default)]
pub struct Members<'a> {
    /// Empty unless etcd could be read.
    pub listed: Vec<MemberStatus>,
    pub leader: Option<&'a str>,
    pub is_split: bool,
    pub warnings: Vec<Warning>,
}

impl<'a> Members<'a> {
    pub fn gather(
        snapshot: &'a Snapshot,
        control_plane: &'a ControlPlane,
        roster: &Roster,
        now: Time,
    ) -> Self {
        let mut members = match &snapshot.members {
            _ if !control_plane.spec.etcd.manage_members => Self::default(),
            Some(Ok(membership)) => Self::as_read(membership),
            Some(Err(why)) => {
                let message = format!("{} Meanwhile quorate works as it does without manageMembers.", why.0);
                Self { warnings: vec![warn(Reason::EtcdUnreachable, message)], ..Self::default() }
            }
            None => Self::as_stored(control_plane),
        };
        // etcd keeps no such time, and one slow answer must not pass for a death.
        for member in &mut members.listed {
            let stays = roster.masters.iter().any(|it| !it.is_deleting() && may_own(it, member, roster));
            let stored = control_plane.status.etcd.members.iter().find(|stored| stored.id == member.id);
            member.unhealthy_since = (!stays && !member.learner && member.health != MemberState::Healthy)
                .then(|| stored.and_then(|stored| stored.unhealthy_since).unwrap_or(now));
        }
        members
    }

    fn as_read(membership: &'a Membership) -> Self {
        let alarms = membership.alarms.iter().map(|alarm| warn(Reason::EtcdAlarm, alarm.to_string()));
        let split = membership.is_split.then(|| {
            warn(Reason::MembersDisagree, format!("{SPLIT} No member is removed and no master is let go."))
        });
        Self {
            listed: membership.members.clone(),
            leader: membership.leader.as_deref(),
            is_split: membership.is_split,
            warnings: split.into_iter().chain(alarms).collect(),
        }
    }

    /// For the command line, which never calls etcd, and for a controller that has yet to.
    fn as_stored(control_plane: &'a ControlPlane) -> Self {
        let status = &control_plane.status;
        let stored =
            |reason: Reason| status.warnings.iter().filter(move |it| it.reason == reason.to_string());
        let reasons = [Reason::EtcdUnreachable, Reason::MembersDisagree, Reason::EtcdAlarm];
        Self {
            listed: status.etcd.members.clone(),
            leader: None,
            is_split: stored(Reason::MembersDisagree).next().is_some(),
            warnings: reasons.into_iter().flat_map(stored).cloned().collect(),
        }
    }

    pub fn check_not_split(&self) -> Result<(), Wait> {
        let problem = Reason::MembersDisagree.about(Subject::new("Etcd", "cluster"), SPLIT);
        if self.is_split {
            Err(problem.needs_a_person("Stop etcd on every master but the restored one."))
        } else {
            Ok(())
        }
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

fn warn(reason: Reason, message: String) -> Warning {
    Warning { reason: reason.to_string(), message }
}
