//! Removing etcd's leader forces an election, and writes fail until that is over. Handing the leadership over first
//! takes a moment. Nothing waits for it: a move that fails costs only that election.

use quorate_api::MemberStatus;

use crate::plan::{
    evidence::Master,
    facts::Facts,
    safety::members::{is_well, may_move_the_leadership},
    terms::{Deed, MemberChange, MemberStep, Step, StepReason},
};

/// `steps` are about to be taken. Once the old master is deleted, the operator removes its member within moments.
pub fn move_off_leaver(facts: &Facts, steps: &[Step]) -> Option<MemberStep> {
    let (members, roster) = (&facts.members, &facts.roster);
    let leader = members.find(members.leader?).filter(|_| may_move_the_leadership(facts))?;
    let master_of = |member: &MemberStatus| roster.masters_of(roster.voter(&member.id)?).next();
    let deletes =
        |reason, master: &Master| steps.iter().any(|it| it.reason == reason && it.name == master.name());
    // The old masters of a surge go together.
    let any_old_goes = roster.masters.iter().any(|it| deletes(StepReason::OldMasterDeleted, it));
    let goes = |master: &Master| {
        master.is_deleting()
            || deletes(StepReason::MasterRetired, master)
            || (any_old_goes && master.is_detached())
    };
    let is_undone = |master: &Master| {
        facts.ledger.records().any(|it| it.undo_result.is_some() && it.new_machine == master.name())
    };
    // Until a successor votes, no live member is removed.
    let has_a_surplus = members.listed.iter().filter(|it| !it.learner).count() > roster.slots().len();
    let old = master_of(leader).filter(|master| has_a_surplus && goes(master))?;
    let restarts_next = facts.installers.etcd_target();
    // The newest is the last to be replaced.
    let (heir, new) = (members.listed.iter().filter(|it| is_well(facts, it)))
        .filter_map(|member| Some((member, master_of(member)?)))
        .filter(|(_, master)| !goes(master) && master.node_name() != restarts_next)
        .max_by_key(|(_, master)| (!is_undone(master), master.created_at()))?;
    Some(MemberStep {
        reason: StepReason::LeadershipMoved,
        deed: Deed::LeadershipMoved { from: old.name().into(), to: new.name().into() },
        via: leader.address.parse().ok()?,
        change: MemberChange::MoveLeadershipTo(heir.id.clone()),
    })
}
