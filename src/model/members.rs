//! What etcd itself says of its members.

use quorate_api::MemberStatus;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Membership {
    pub members: Vec<MemberStatus>,
    pub leader: Option<String>,
    pub alarms: Vec<Alarm>,
    /// Whether two members that each have a quorum list different members, as after half a restore.
    pub is_split: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alarm {
    pub kind: &'static str,
    /// The member that raised it, which may be gone.
    pub member: String,
}

impl std::fmt::Display for Alarm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "etcd has a {} alarm from member {}. Removing or replacing a member does not end it: put the cause right, \
             and run `etcdctl alarm disarm`.",
            self.kind, self.member
        )
    }
}
