//! While the voters and Nodes do not match the Machines, etcd may be under restore, and quorate keeps out of the way.

use quorate_api::{Cause, Party};

use crate::plan::{
    evidence::{Master, Roster, Stray, majority},
    facts::Facts,
    terms::{Reason, Remedy, Subject, Wait, list},
};

const LOST_MASTERS: &str =
    "If the masters that have no Ready Node are lost, have them replaced with `quorate recover`.";

const RECOVERING: &str =
    "Wait while the lost masters are replaced. `quorate status` says what each waits for.";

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

/// Whether etcd is under restore, or the masters that were lost in one are still being replaced.
pub fn is_recovering(facts: &Facts) -> bool {
    let replaces_the_lost = facts.stored_status().replacements().any(|record| record.cause == Cause::Lost);
    facts.roster.voters.is_ok() && (check_no_restore(&facts.roster).is_err() || replaces_the_lost)
}

/// At any other time, a master with no vote and no Ready Node may be a learner that is rebooting. A successor's Node
/// is not Ready at first.
pub fn may_be_marked(facts: &Facts, master: &Master) -> bool {
    let is_successor = facts.stored_status().replacements().any(|record| record.new_machine == master.name());
    let has_had_its_time = || master.down_since().is_some_and(|since| facts.has_had_its_time(since));
    master.may_be_lost() && is_recovering(facts) && (!is_successor || has_had_its_time())
}

/// Whether the master holds no data: a person has given its slot's master up, or it is new and no restore is under way.
pub fn exempts(facts: &Facts, master: &Master) -> bool {
    let mut records = facts.stored_status().replacements();
    let is_given_up = master.is_marked_lost()
        || records.any(|record| record.cause == Cause::Lost && Some(record.slot) == master.slot);
    (is_given_up || has_nobody_left_to_rejoin(&facts.roster)) && !master.is_voter()
}

/// Three of five masters went, one after another, before any successor could be made. Only new masters can then
/// bring the voters back to a majority.
fn has_nobody_left_to_rejoin(roster: &Roster) -> bool {
    let could_rejoin = |it: &Master| !it.is_voter() && it.has_had_a_node() && !it.is_marked_lost();
    !roster.has_unknown_strays() && !roster.masters.iter().any(could_rejoin)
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
            "etcd lists {voters} voter(s) for {slots} masters, as it does while it is restored. Until a majority \
             votes again, quorate deletes, releases and repairs only what is marked as lost."
        );
        let remedy = if roster.masters.iter().any(|it| it.may_be_lost() && !it.is_marked_lost()) {
            Remedy::quorate(LOST_MASTERS, &["recover"])
        } else if let Some(voter) = roster.masters.iter().find(|it| it.is_voter() && !it.node_is_ready()) {
            format!(
                "Bring the voter {} back first: nobody joins etcd while its Node is not Ready.",
                voter.name()
            )
            .into()
        } else if roster.masters.iter().any(|it| it.node_is_ready() && !it.is_voter()) {
            REJOINING.into()
        } else {
            RECOVERING.into()
        };
        (message, remedy)
    } else if let Some((master, voter)) = roster.moved_master() {
        let (name, old) = (master.name(), voter.address);
        let message = format!(
            "{name} now has the address {}, and etcd still has its member at {old}. quorate deletes, releases and \
             repairs nothing meanwhile.",
            list(&master.addresses)
        );
        let mut remedy = format!("Give it {old} again, and reboot it.");
        if roster.healthy_voters() + 1 == voters && roster.healthy_voters() >= majority(voters) {
            let deletion = master.with_cost_of_deletion("and delete its Machine.");
            remedy += &format!(" Or else run `etcdctl member remove {}`, {deletion}", voter.member);
        }
        return Err(Reason::AddressChanged.about(master, message).needs_a_person(remedy));
    } else if roster.has_unknown_strays() {
        let message = format!(
            "No Machine matches {}, as happens when an etcd backup is restored. quorate deletes, releases and \
             repairs nothing meanwhile.",
            list(roster.strays().map(|stray| stray.description))
        );
        (message, "Make the Machine, or remove the member or Node.".into())
    } else {
        return Ok(());
    };
    Err(Reason::StandingDown.about(Subject::control_plane(), message).needs_a_person(remedy))
}
