//! etcd as quorate meets it with `manageMembers`: what it says of its members, and what it makes of a removal.

use quorate::model::{Membership, Observed, Unreadable};
use quorate_api::{MemberState, MemberStatus};

use crate::{
    state::host::{Host, Id, Member, member_id},
    state::settings::Operator,
    state::world::{Removal, World},
};

impl World {
    pub fn manages_members(&self) -> bool {
        self.control_plane.as_ref().is_some_and(|it| it.spec.etcd.manage_members)
    }

    /// Whether quorate sees the members, as against trying to.
    pub fn reads_members(&self) -> bool {
        self.manages_members() && !self.etcd_is_out_of_reach
    }

    pub fn membership(&self) -> Option<Observed<Membership>> {
        let describe = |host: &Host| MemberStatus {
            id: member_id(host.id),
            name: String::new(),
            address: host.address(),
            learner: host.member == Member::Learner,
            health: host.answer(),
            unhealthy_since: None,
        };
        self.manages_members().then(|| match self.etcd_is_out_of_reach {
            true => Err(Unreadable("The certificate has expired.".into())),
            false => {
                Ok(Membership { members: self.members().map(describe).collect(), ..Membership::default() })
            }
        })
    }

    /// For a removal that was planned from this state, whatever etcd would refuse.
    pub fn check_removal(&mut self, removal: Removal) {
        let host = self.host(removal.member);
        let voters = self.voters() - usize::from(host.member == Member::Voter);
        let live = self.live_voters() - usize::from(host.is_live_voter());
        let fault = match () {
            () if host.undeleted().is_some() => "its Machine is not deleting",
            () if live <= voters.max(2) / 2 => "the rest have no healthy majority",
            () if host.is_live_voter() && live < self.slots().len().max(3) => {
                "it is alive, and a slot has no other live voter"
            }
            () => return,
        };
        self.breach
            .get_or_insert(format!("removal: quorate would remove {:?}, though {fault}", removal.member));
    }

    /// The call arrives, however long ago it was decided on.
    pub fn receive_removal(&mut self, Removal { member, via }: Removal) {
        let find = |id| self.members().find(|host| host.id == id);
        let (Some(host), Some(via)) = (find(member), find(via)) else { return };
        // `mayRemoveMember`, with strict checks as OpenShift has them. It lets a learner or a dead voter go.
        let is_needed = host.is_live_voter() && self.live_voters() - 1 < 1 + (self.voters() - 1) / 2;
        if !via.is_live_voter() || is_needed {
            return;
        }
        self.remove_member(member);
        if !self.has_quorum() {
            self.breach.get_or_insert(format!("removal: without {member:?} there is no healthy majority"));
        }
    }

    /// A person restarts one etcd as the only member. Up to 4.17 they also switch the quorum check off for a while,
    /// which lets the voter list follow.
    pub fn restore_on(&mut self, survivor: Id) {
        let others: Vec<_> = self.members().map(|host| host.id).filter(|id| *id != survivor).collect();
        others.into_iter().for_each(|id| self.remove_member(id));
        self.refresh_health_cache();
        if self.operator == Operator::UpTo4_17 {
            self.publish_voters();
        }
    }
}

impl Host {
    pub fn answer(&self) -> MemberState {
        match (self.is_live_member(), self.is_on()) {
            (true, _) => MemberState::Healthy,
            (_, true) => MemberState::Down,
            _ => MemberState::Unreachable,
        }
    }
}
