//! What already speaks against a successor: that it could not be made, would not work, or is not what was asked for.
//! `capacity` has the hosts and addresses, and `downsizing` the load.

use quorate_api::names;

use super::blocker::{Blocker, Check, Who, forbid, require};
use crate::model::ObjectCondition;
use crate::{
    plan::{
        evidence::{Master, balancers::is_balanced_by_hand, ownership::was_made_by_set},
        facts::Facts,
        intent::Drift,
    },
    platform,
};

pub fn check_templates_are_sound<'a>(facts: &'a Facts) -> Check<'a> {
    forbid(
        facts.templates.first_flaw(&facts.roster).map(|(master, flaw)| Blocker::BrokenTemplate(master, flaw)),
    )
}

/// A provider that cannot look an instance up makes none either. Where a master is down, only its own word counts,
/// since that is the newest. Once the others have had `stuckAfter` to fail too, and do not, the error is that
/// instance's own. In a failure domain that is gone, the error may be that domain's.
pub fn check_provider_answers<'a>(facts: &'a Facts) -> Check<'a> {
    let is_asked =
        |it: &&Master| it.has_had_a_node() && !it.is_deleting() && !facts.templates.is_displaced(it);
    let asked = || facts.roster.masters.iter().filter(is_asked);
    let failing = || asked().filter_map(|master| Some((master, master.machine.failed_lookup()?)));
    let counts = |(master, error): &(Who, &ObjectCondition)| match master.down_since() {
        Some(_) => {
            failing().count() > 1 || !error.last_transition_time.is_some_and(|it| facts.is_stuck_since(it))
        }
        None => asked().all(|master| master.down_since().is_none()),
    };
    forbid(failing().find(counts).map(|(master, _)| Blocker::ProviderFails(master)))
}

/// Fails while the provider's error about a new Machine is not that Machine's own, so that another would fare no better.
pub fn check_provider_answers_for_all<'a>(facts: &'a Facts, new: Who<'a>) -> Check<'a> {
    let is_shared = || check_provider_answers(facts).is_err();
    require(
        new.has_had_a_node() || new.machine.failed_lookup().is_none() || !is_shared(),
        Blocker::ProviderFails(new),
    )
}

/// Releases up to 0.2.0 gave every set the long name.
pub fn check_names_fit<'a>(facts: &'a Facts) -> Check<'a> {
    let mut sets = facts.roster.sets.values().copied();
    forbid(
        sets.find(|it| !platform::fits_the_name_limit(it.provider_spec(), &it.metadata.name))
            .map(Blocker::NameTooLong),
    )
}

fn may_lose_changes(master: Who) -> bool {
    master.machine.metadata.annotation(names::DISCARD_CHANGES_ANNOTATION).is_some()
}

pub fn check_no_change_is_lost<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    require(
        may_lose_changes(master) || !Drift::of(&facts.templates, master).is_a_loss,
        Blocker::ChangeWouldBeLost(master),
    )
}

/// Where nothing reports an enlargement, as on OpenStack, it shows only once the successor's Node is there to compare.
pub(super) fn check_is_no_smaller<'a>(facts: &'a Facts, old: Who<'a>, new: Who<'a>) -> Check<'a> {
    let [before, after] = [old, new].map(|it| facts.templates.made_from(it).map(platform::stated_size));
    let nodes = new.node.zip(old.node).filter(|_| before == after && !may_lose_changes(old));
    let lack = nodes.and_then(|(new, old)| platform::node_has_less(new, old));
    forbid(lack.map(|lack| Blocker::SuccessorIsSmaller { old, new, lack }))
}

/// Fails where nothing would put a successor in the API's load balancer.
pub fn check_would_be_balanced<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let successor = facts.templates.successor_of(master);
    require(
        !is_balanced_by_hand(facts.snapshot, &facts.spec().load_balancers, successor),
        Blocker::NobodyBalances(master),
    )
}

/// There a repair goes on all the same. This fails for the new master, until a person has put it in.
pub fn check_was_balanced<'a>(facts: &'a Facts, new: Who<'a>) -> Check<'a> {
    let is_outside = new.node_is_ready()
        && new.is_attached()
        && new.machine.metadata.annotation(names::IN_BALANCER_ANNOTATION).is_none()
        && is_balanced_by_hand(facts.snapshot, &facts.spec().load_balancers, new.machine.provider_spec())
        && was_made_by_set(facts.snapshot, new);
    require(!is_outside, Blocker::OutsideTheBalancer(new))
}

/// Fails while a master that still runs may serve what its successor does not: the successor's API server, controller
/// manager or scheduler fails, or it is outside the load balancer.
pub(super) fn check_successor_serves<'a>(facts: &'a Facts, old: Who<'a>) -> Check<'a> {
    let is_its_successor = |new: &Who| new.slot == old.slot && new.is_attached();
    let Some(new) = facts.roster.masters.iter().find(is_its_successor).filter(|_| old.node_is_ready()) else {
        return Ok(());
    };
    let mut kube = facts.installers.kube.iter();
    let failing = kube.find(|it| it.has_reached(old) && it.complaint_about(new, old).is_some());
    forbid(failing.map(|installer| Blocker::PodFails { installer, old, new }))?;
    check_was_balanced(facts, new)
}
