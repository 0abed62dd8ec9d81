//! The words for a master that stays and is unhealthy: what ails it, and what repair will do.

use quorate_api::{Party, Time};

use super::{
    blockers::explain,
    remedy::Remedy,
    repair::offer_deletion,
    voters::{describe_upgrade, drained, uncordon},
    wait::{Limit, Wait},
};
use crate::plan::{
    evidence::{Master, MemberHealth, Upgrade},
    facts::Facts,
    safety::{
        Blocker, death, first_try,
        repair::{self, Rung},
    },
    terms::{Reason, clock},
};

pub fn explain_ailment(facts: &Facts, master: &Master) -> Wait {
    let ailment = master.health().ailment().unwrap_or_default();
    let problem =
        |sequel: &str| Reason::MasterUnhealthy.about(master, format!("{master} {ailment}.{sequel}"));
    let mend_or_delete = || offer_deletion(facts, "Mend it, or delete its Machine.", &[master]);
    let since = master.ailing_since().or(master.outage.map(|it| it.since));
    match repair::rung(facts, master) {
        // A spare that its set is about to delete, or a master that a person is adding.
        _ if master.slot.is_none() || !master.has_had_a_node() => {
            let wait = problem("")
                .waits_for(Party::Cloud, mend_or_delete())
                .since(since.map(|it| facts.watched(it)));
            let startup_ends = clock::after(master.created_at(), facts.startup_timeout().as_delta());
            if master.is_voter() { wait } else { wait.until(startup_ends) }
        }
        Rung::NotDown => on_a_ready_node(facts, master, ailment),
        Rung::Spared(why) => explain(facts, &why),
        Rung::Wait(until) => problem(&fate(facts, master, until)).ends_at(until).since(since),
        Rung::FirstTry => problem(" It gets a first try.")
            .waits_its_turn(Party::OpenShift, "Bring it back, or leave it to repair.")
            .since(since),
        Rung::Held(hold) => match explain(facts, &hold) {
            Wait { limit: Limit::Chosen, message, .. } => {
                problem(&format!(" {message}")).needs_a_person(mend_or_delete()).since(since)
            }
            Wait { reason, .. } => {
                let remedy =
                    if reason == Reason::MasterLeaving { mend_or_delete() } else { "Bring it back.".into() };
                problem(&format!(" Repair waits, with {reason}.")).waits_its_turn(Party::Quorate, remedy)
            }
        },
        Rung::Replace => {
            let remedy =
                offer_deletion(facts, "If repair does not begin, mend it, or delete its Machine.", &[master]);
            problem(" It is due for repair.").waits_its_turn(Party::Quorate, remedy)
        }
    }
}

/// What becomes of a master that has until then to return.
fn fate(facts: &Facts, master: &Master, until: Time) -> String {
    let time = clock::show(until);
    if master.is_in_doubt() {
        return format!(" Its Node is Ready, and would show a death by {time}.");
    }
    let excuse = match Upgrade::under_way(facts.snapshot) {
        Ok(Some(upgrade)) => format!(" {}", describe_upgrade(upgrade).1),
        _ if master.is_cordoned() => " Its Node is cordoned.".into(),
        _ => String::new(),
    };
    let fate = match repair::check_allowed(facts).is_ok()
        && facts.roster.unhealthy_voters(Some(master)).next().is_none()
    {
        true if first_try::is_owed(facts, master) => "It gets a first try at",
        true if !death::keeps_its_host(facts, master) => "Unless it returns, it is replaced at",
        _ => "It has time to return until",
    };
    format!("{excuse} {fate} {time}.")
}

/// No clock of repair's runs for it. A guard is down after every reboot and restart, and gone after every drain.
fn on_a_ready_node(facts: &Facts, master: &Master, ailment: &str) -> Wait {
    let has_no_guard = master.health().is(MemberHealth::NoGuard);
    let reason = if has_no_guard { Reason::GuardMissing } else { Reason::MasterUnhealthy };
    let problem = |sequel: &str| reason.about(master, format!("{master} {ailment}.{sequel}"));
    let upgrade_timeout = facts.spec().repair.upgrade_timeout().as_delta();
    if let (Ok(Some(upgrade)), true) = (Upgrade::under_way(facts.snapshot), master.is_voter()) {
        return problem(&format!(" {}", describe_upgrade(upgrade).1))
            .waits_for(Party::OpenShift, "Find out why the upgrade does not finish with that Node.")
            .since(master.ailing_since())
            .lasting(upgrade_timeout);
    }
    if master.is_drained() {
        let is_the_only_suspect =
            facts.roster.masters.iter().all(|it| it.is(master) || it.is_healthy_voter());
        let Some(since) = facts.installers.members_degraded_since().filter(|_| is_the_only_suspect) else {
            return drained(master).accepted(uncordon("When its work is done:", master));
        };
        let remedy = Remedy::list_etcd_pods("Its etcd is reported down: read its log.");
        return drained(master).waits_for(Party::EtcdOperator, remedy).since(since).lasting(upgrade_timeout);
    }
    if master.maintenance.is_some() {
        return explain(facts, &Blocker::UnderMaintenance(master));
    }
    if has_no_guard {
        let advice = "The etcd operator makes the guards, unless its quorum check is off.";
        return problem("").waits_for(Party::EtcdOperator, Remedy::check_etcd_operator(advice));
    }
    let (sequel, remedy) = match facts.spec().repair.member_unhealthy_after {
        _ if master.is_voter() && facts.etcd_vouches_for(master) => {
            (" Its etcd is reported healthy.", Remedy::list_etcd_pods("Mend its guard."))
        }
        Some(_) => (
            " memberUnhealthyAfter does not count now.",
            offer_deletion(facts, "Mend it, or delete its Machine.", &[master]),
        ),
        None => {
            let advice = "Repair goes by the Node alone, so if this lasts, delete its Machine to have it \
                          replaced.";
            ("", offer_deletion(facts, advice, &[master]))
        }
    };
    let since =
        master.ailing_since().map(|since| facts.watched(since).max(master.node_changed_at.unwrap_or(since)));
    match since.is_some_and(|since| facts.unhealthy_after_has_passed(since)) {
        true => problem(sequel).needs_a_person(remedy).since(master.ailing_since()),
        false => problem(sequel)
            .waits_for(Party::EtcdOperator, remedy)
            .since(since)
            .lasting(facts.unhealthy_after().as_delta()),
    }
}
