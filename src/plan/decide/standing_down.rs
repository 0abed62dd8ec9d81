//! While the voters and Nodes do not match the Machines, etcd may be under restore, and quorate keeps out of the way.

use quorate_api::Party;

use crate::plan::{
    evidence::{Master, Roster, Stray, majority},
    terms::{Reason, Remedy, Subject, Wait, list},
};

const LOST_MASTERS: &str = "If a master that has no Ready Node is lost, delete its Machine, and its set makes another. \
                            If etcd's installer stays on the lost one's Node once the new one has a Node, remove \
                            quorate's two hooks from the lost Machine.";

const REJOINING: &str = "Keep the other masters: their Nodes are Ready, so they should rejoin. If one does not, mend its \
                         etcd pod, or power it off to give it up.";

/// Fails while quorate cannot tell how etcd stands, or must keep out of a recovery's way.
pub fn check(roster: &Roster) -> Result<(), Wait> {
    check_no_restore(roster)?;
    let names = list(roster.strays().map(|stray| stray.description));
    if names.is_empty() {
        return Ok(());
    }
    let advice = "Remove it by hand.";
    let remedy = roster.strays().next().map_or(advice.into(), |it| remove_stray(roster, &it, advice.into()));
    Err(Reason::MasterLeaving
        .about(Subject::control_plane(), format!("A master is gone, and has left behind {names}."))
        .waits_its_turn(Party::EtcdOperator, remedy))
}

/// The advice with its command, if etcd can do without the stray's member.
pub fn remove_stray(roster: &Roster, stray: &Stray, advice: String) -> Remedy {
    let Some(member) = stray.member else { return advice.into() };
    let (healthy, others) = (roster.healthy_voters(), roster.voters.iter().flatten().skip(1).count());
    if healthy < majority(others.max(2)) {
        "Bring the other voters back first: without that member they have no healthy majority.".into()
    } else if stray.has_a_ready_node && healthy < roster.slots().len() {
        "Its Node is Ready, so keep its member until every slot has a healthy voter, or power it off.".into()
    } else {
        Remedy::remove_member(advice, roster.healthy_node_besides(None), member)
    }
}

/// Like `check`, but it passes over what a master that quorate saw leave has left behind.
pub fn check_no_restore(roster: &Roster) -> Result<(), Wait> {
    let (voters, slots) = (roster.voters.as_ref()?.len(), roster.slots().len());
    let (message, remedy) = if voters < majority(slots) {
        let message = format!(
            "etcd lists {voters} voter(s) for {slots} masters, as it does while it is restored. quorate deletes, \
             releases and repairs nothing until a majority votes again."
        );
        let may_be_lost =
            |master: &Master| !master.is_voter() && (!master.node_is_ready() || master.is_deleting());
        (message, if roster.masters.iter().any(may_be_lost) { LOST_MASTERS } else { REJOINING })
    } else if roster.has_unknown_strays() {
        let message = format!(
            "No Machine matches {}, as happens when an etcd backup is restored. quorate deletes, releases and \
             repairs nothing meanwhile.",
            list(roster.strays().map(|stray| stray.description))
        );
        (message, "Make the Machine, or remove the member or Node.")
    } else {
        return Ok(());
    };
    Err(Reason::StandingDown.about(Subject::control_plane(), message).needs_a_person(remedy))
}
