//! Keeps etcd's installer from restarting a voter that etcd cannot spare.
//!
//! The installer stalls on a Node whose etcd is not ready. Once that Node goes or turns ready, it restarts the
//! next master that is behind, and asks nothing about quorum. So A dies, D's Node registers and starts a revision,
//! D is discarded, its Node goes, B is restarted, and C alone is no majority of two.

use chrono::TimeDelta;
use quorate_api::{Party, Time, names::DEPARTURE_HOOK};

use super::removal;
use crate::{
    model::{Node, Revisions},
    plan::{
        decide::capacity,
        evidence::{Master, majority},
        facts::Facts,
        terms::{Reason, Remedy, Wait, clock},
    },
};

/// The operator starts a revision only if etcd can lose a member, but judges that by health that is up to 60 s old.
const HEALTH_CACHE_AGE: TimeDelta = TimeDelta::seconds(90);

/// Whether etcd would keep quorum through one restart, with this master down.
///
/// A removal that is in flight may arrive or not. Four healthy voters have one to spare either way.
pub fn can_spare_a_voter_besides(facts: &Facts, master: &Master) -> Result<bool, Wait> {
    let roster = &facts.roster;
    let voters = roster.voters.as_ref()?.len();
    let healthy = roster.voters_besides(master).filter(|voter| roster.is_healthy(voter)).count();
    let staying = roster.voters_besides(master).filter(|voter| roster.can_count_on(voter)).count();
    Ok(healthy > majority(voters) && staying > majority(voters - (healthy - staying)))
}

/// Fails while deleting this master's Node could lead the installer to such a restart.
pub fn check_node_may_go(facts: &Facts, master: &Master) -> Result<(), Wait> {
    if master.node.is_none() || can_spare_a_voter_besides(facts, master)? {
        return Ok(());
    }
    let Some(revisions) = facts.rollouts.etcd_revisions()? else { return Ok(()) };
    let released_at = master.released_at.unwrap_or(facts.clock.now());
    // A Node that the operator has yet to see starts a revision, whatever its quorum check would say.
    let mut nodes = facts.roster.masters.iter().filter_map(Master::node_name);
    // So did a successor's Node that has gone again, and that revision may not show yet.
    let lost_its_node = |new: &Master| new.slot == master.slot && new.has_had_a_node() && new.node.is_none();
    let is_at_rest = !facts.rollouts.etcd_is_rolling() && !facts.roster.masters.iter().any(lost_its_node);
    if facts.roster.masters.iter().any(|other| will_stall_it(facts, revisions, other)) {
        check_installer_is_on_no_voter(facts, revisions, master, "the Node of")
    } else if master.is_voter() && master.node_is_ready() {
        keep_the_live_voter(facts, master, released_at)
    } else if nodes.all(|node| revisions.is_at_latest(node)) && is_at_rest {
        // Behind a hung kubelet its etcd may have run until just before its release.
        check_operator_knows_of_the_loss(facts, master, released_at)
    } else {
        Err(keep_until_a_successor_has_a_node(facts, master, released_at))
    }
}

/// The same, for the Node of a master that stays, and whose etcd has been down since `lost_by` at the latest.
pub fn check_no_revision_would_follow(
    facts: &Facts,
    master: &Master,
    lost_by: Option<Time>,
) -> Result<(), Wait> {
    let revisions = facts.rollouts.etcd_revisions()?;
    let Some(revisions) = revisions.filter(|_| can_spare_a_voter_besides(facts, master) != Ok(true)) else {
        return Ok(());
    };
    let mut others =
        facts.roster.masters.iter().filter(|other| !other.is(master)).filter_map(Master::node_name);
    let Some(node) = others.find(|node| !revisions.is_at_latest(node)) else {
        return check_operator_knows_of_the_loss(facts, master, lost_by.unwrap_or(facts.clock.now()));
    };
    let message = format!("etcd has no voter to spare, and Node {node} is behind on its revision.");
    Err(Reason::KeptForInstaller
        .about(master, message)
        .waits_its_turn(Party::EtcdOperator, "Let repair replace it."))
}

/// An open set replaces a deleted Machine at once, and the successor's Node starts a revision.
pub fn check_successor_may_come(facts: &Facts, master: &Master) -> Result<(), Wait> {
    if can_spare_a_voter_besides(facts, master)? {
        return Ok(());
    }
    let Some(revisions) = facts.rollouts.etcd_revisions()? else { return Ok(()) };
    check_installer_is_on_no_voter(facts, revisions, master, "Machine")
}

/// Whether the installer comes to `other` before any healthy voter, and leaves it only once there is one to spare.
fn will_stall_it(facts: &Facts, revisions: &Revisions, other: &Master) -> bool {
    let is_behind = other.node_name().is_some_and(|node| revisions.is_behind(node));
    // Without the finalizer, the cloud takes a terminated instance's Node away.
    let is_kept =
        |node: &Node| node.is_protected() || !(node.metadata.is_deleting() || other.machine.has_failed());
    let stays = !other.is_deleting() && !other.is_marked_lost() && other.node.is_some_and(is_kept);
    // A learner that catches up is promoted at once, but not beside an unhealthy member.
    let is_dead_learner = |it: &Master| it.may_be_a_learner() && it.down_since().is_some() && !it.is(other);
    let is_promoted = || {
        facts.roster.check_voters_besides(None).is_ok() && !facts.roster.masters.iter().any(is_dead_learner)
    };
    let adds_a_voter = || other.is_voter() || !other.has_guard || is_promoted();
    is_behind && stays && !other.is_healthy_voter() && adds_a_voter()
}

/// The installer stays on the Node that it has, and starts over there.
fn check_installer_is_on_no_voter(
    facts: &Facts,
    revisions: &Revisions,
    master: &Master,
    what: &str,
) -> Result<(), Wait> {
    let is_its_target = |other: &&Master| other.is_sound() && other.node_name() == revisions.target();
    let Some(voter) = facts.roster.masters.iter().find(is_its_target) else { return Ok(()) };
    let message = format!(
        "etcd has no voter to spare, and its installer would restart {} once more if {what} {} went now.",
        voter.name(),
        master.name()
    );
    let remedy = Remedy::list_etcd_pods("Look at the installer pod on that voter's Node.");
    Err(Reason::KeptForInstaller.about(master, message).waits_its_turn(Party::EtcdOperator, remedy))
}

fn keep_the_live_voter(facts: &Facts, master: &Master, released_at: Time) -> Result<(), Wait> {
    let name = master.name();
    // The voter list lags, so at first it is more likely that its member has just been removed.
    if !facts.is_stuck_since(released_at) {
        return Err(Reason::KeptForInstaller
            .about(
                master,
                format!("{name} is still listed as a voter, and etcd has none to spare without it."),
            )
            .waits_for(Party::EtcdOperator, Remedy::check_etcd_operator("Check the etcd operator."))
            .since(released_at));
    }
    let problem = format!(
        "{name} still votes, and has lost the etcd operator's hook, so that operator will not remove it. Once its \
         instance is gone etcd could not spare a restart."
    );
    removal::ask_for_removal(facts, master, problem, "To let it go,")
}

fn check_operator_knows_of_the_loss(facts: &Facts, master: &Master, lost_by: Time) -> Result<(), Wait> {
    check_no_learner_misleads_the_operator(facts, master)?;
    let others =
        facts.roster.masters.iter().filter(|other| other.is_voter()).filter_map(Master::ailing_since);
    let last_loss = others.chain(master.ailing_since()).fold(lost_by, Ord::max);
    let until = clock::after(last_loss, HEALTH_CACHE_AGE);
    if facts.clock.has_reached(until) {
        return Ok(());
    }
    let message = format!(
        "etcd has no voter to spare, which its operator may not know yet. The Node of {} stays until {}, or until a \
         successor has a Node, so that its going starts no revision.",
        master.name(),
        clock::show(until)
    );
    Err(Reason::KeptForInstaller.about(master, message).ends_at(until))
}

/// The operator's quorum check counts learners. With three healthy voters of four and a learner, it starts a revision.
fn check_no_learner_misleads_the_operator(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let roster = &facts.roster;
    let learners = roster.masters.iter().filter(|it| it.may_be_a_learner() && it.node_is_ready()).count();
    let healthy = roster.voters_besides(master).filter(|voter| roster.is_healthy(voter)).count();
    // Beside no unhealthy voter, a learner is promoted at once.
    if learners == 0
        || !master.is_voter()
        || healthy + learners <= majority(roster.voters.as_ref()?.len() + learners)
    {
        return Ok(());
    }
    let message = format!(
        "etcd has no voter to spare, but its operator counts a learner as one. It would start a revision if the Node \
         of {} went.",
        master.name()
    );
    // The operator removes no voter that has lost its hook, and promotes nobody beside a dead one.
    if master.released_at.is_some_and(|since| facts.is_stuck_since(since)) {
        return removal::ask_for_removal(facts, master, message, "To let it go,");
    }
    let remedy = Remedy::check_etcd_operator("Check the etcd operator.");
    Err(Reason::KeptForInstaller.about(master, message).waits_its_turn(Party::EtcdOperator, remedy))
}

fn keep_until_a_successor_has_a_node(facts: &Facts, master: &Master, released_at: Time) -> Wait {
    let name = master.name();
    let danger = format!(
        "etcd has no voter to spare, and its installer would restart one if the Node of {name} went."
    );
    let successor = master.slot.and_then(|slot| facts.roster.in_slot(slot).find(|other| other.is_attached()));
    if successor.is_some_and(|new| new.node.is_some()) {
        let remedy =
            Remedy::list_etcd_pods("Look at the successor's etcd pod, and at any other that is not ready.");
        return Reason::KeptForInstaller
            .about(master, format!("{danger} It stays until the installer would wait for its successor, or etcd can spare a voter."))
            .waits_its_turn(Party::EtcdOperator, remedy);
    }
    let why = format!("{danger} It stays until a successor has a Node");
    let Some(obstacle) = what_keeps_it_away(facts, successor, facts.is_stuck_since(released_at)) else {
        let problem = Reason::KeptForInstaller.about(master, format!("{why}."));
        return problem.waits_its_turn(Party::Cloud, "Find out why its successor does not boot.");
    };
    let remedy = format!(
        "Make room for one more master. If that one needs this very host, address or quota, remove the hook \
         {DEPARTURE_HOOK} from Machine {name}: the API will then pause while each voter restarts."
    );
    Reason::SpareNeeded
        .about(master, format!("{why}, but {obstacle}."))
        .needs_a_person(remedy)
        .since(released_at)
}

fn what_keeps_it_away(facts: &Facts, successor: Option<&Master>, is_overdue: bool) -> Option<String> {
    let error = successor.and_then(|new| new.machine.provider_error());
    let is_booting =
        successor.is_some_and(|new| !new.addresses.is_empty() || facts.places.hosts.of(new).is_some());
    match (successor.and_then(|new| capacity::lack_of(facts, new)), error) {
        (Some(lack), _) => Some(format!("that needs {lack}")),
        // The Machine API gets over many errors by itself, and so does the next attempt.
        (_, Some(_)) if is_overdue => Some("the provider cannot make one".into()),
        _ if is_booting => None,
        _ => is_overdue.then(|| format!("none has come in {}", facts.spec().repair.stuck_after())),
    }
}
