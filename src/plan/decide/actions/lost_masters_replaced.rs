//! No Machine is marked as lost. After a restore, a person marks the masters that will not come back, and quorate
//! replaces those while it stands down for all else.

use quorate_api::{Party, ReplacementStep, names};

use super::{replacements_finished, slots_as_asked};
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        disruption::{self, Disruption},
        preflight,
        replacement::Progress,
        standing_down,
    },
    evidence::Master,
    facts::Facts,
    intent::adoption,
    terms::{Reason, Remedy, Step, StepReason, Wait, marks},
};

pub const ACTION: Action = Action {
    name: "LostMastersReplaced",
    prerequisites: &[],
    reads: &[replacements_finished::ACTION.name, slots_as_asked::ACTION.name],
    run,
};

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    let marked = facts.roster.masters.iter().filter(|it| it.is_marked_lost() && !it.is_deleting());
    // Just after a restore, the voter list can still have the lost masters.
    let is_undecided = |master: &Master| facts.roster.voters.is_err() || master.is_voter();
    let keeps_its_mark = |master: &&Master| {
        let is_lost =
            standing_down::may_be_marked(facts, master) || is_down_since_before_its_mark(facts, master);
        !master.node_is_ready() && (is_undecided(master) || is_lost)
    };
    let (lost, back): (Vec<_>, Vec<_>) = marked.partition(keeps_its_mark);
    let mut outcome = Outcome::of(back.into_iter().filter_map(unmark));
    let next =
        lost.into_iter().min_by_key(|master| (master.is_voter(), !stalls_the_installer(facts, master)));
    next.into_iter().for_each(|master| outcome.add(delete(facts, &decisions.replacements, master)));
    Ok(outcome)
}

/// B's replacement began before the restore, and `recover` marks C, which waits its turn. Once B's successor votes
/// nothing shows the restore any more, and C is as lost as it was.
fn is_down_since_before_its_mark(facts: &Facts, master: &Master) -> bool {
    let marked_at = marks::read_time(&master.machine.metadata.annotations, names::LOST_ANNOTATION);
    let is_successor = facts.stored_status().replacements().any(|record| record.new_machine == master.name());
    let was_down = master.outage.zip(marked_at).is_some_and(|(down, marked)| down.since <= marked)
        || (marked_at.is_some() && (master.node.is_none() || master.has_failed()));
    was_down && master.may_be_lost() && !is_successor
}

/// A mark that stayed would turn some later reboot into a deletion.
fn unmark(master: &Master) -> Option<Step> {
    let message = format!("Took the lost mark off {}, which may yet join etcd.", master.name());
    Step::edit(StepReason::LostMarkRemoved, message, master.machine, |machine| {
        machine.metadata.annotations.remove(names::LOST_ANNOTATION);
    })
}

fn stalls_the_installer(facts: &Facts, master: &Master) -> bool {
    let target = facts.rollouts.etcd.as_ref().and_then(|etcd| etcd.target());
    target.is_some() && target == master.node_name()
}

fn delete(facts: &Facts, progress: &Progress, master: &Master) -> Result<Option<Step>, Wait> {
    replacements_finished::check_can_follow(facts)?;
    if facts.spec().paused {
        return Err(preflight::paused());
    }
    if let Some(slot) = master.slot.filter(|slot| !facts.roster.sets.contains_key(slot)) {
        return Err(adoption::slot_has_no_set(slot));
    }
    facts.templates.check_sound(&facts.roster)?;
    let name = master.name();
    let mut ahead = progress
        .active()
        .map(|open| &open.record)
        .filter(|record| record.step != ReplacementStep::Removing && Some(record.slot) != master.slot);
    // A successor gets no etcd while the installer waits for this Node.
    if let Some(record) = ahead.next().filter(|_| !stalls_the_installer(facts, master)) {
        let message = format!("{name} is lost, and is replaced once slot {} has a voter again.", record.slot);
        let remedy = Remedy::quorate("See what that slot waits for:", &["status"]);
        return Err(Reason::MasterLeaving.about(master, message).waits_its_turn(Party::EtcdOperator, remedy));
    }
    let grounds = disruption::check(facts, master, Disruption::DeleteLost)?;
    let message = format!("Deleted Machine {name}, which is marked as lost: {grounds}.");
    Ok(Some(Step::delete(StepReason::LostMasterDeleted, message, master.machine)))
}
