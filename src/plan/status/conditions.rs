use quorate_api::{Cause, Condition, Management, Truth, condition};

use crate::plan::{
    Decisions, Facts, Reason, Wait, adoption, domains, marks, removal,
    roster::{Master, majority},
    wait::{list, wait},
};

struct Verdict {
    status: Truth,
    reason: String,
    message: String,
}

impl Verdict {
    fn new(status: impl Into<Truth>, reason: &str, message: impl Into<String>) -> Self {
        Self { status: status.into(), reason: reason.into(), message: message.into() }
    }

    fn because(status: impl Into<Truth>, wait: &Wait) -> Self {
        Self::new(status, &wait.reason.to_string(), &wait.message)
    }

    /// True with the given words, unless something stands in the way.
    fn unless(obstacle: Result<(), Wait>, reason: &str, message: &str) -> Self {
        match obstacle {
            Ok(()) => Self::new(true, reason, message),
            Err(wait) if wait.reason == Reason::Unreadable => Self::because(Truth::Unknown, &wait),
            Err(wait) => Self::because(false, &wait),
        }
    }
}

pub fn judge(facts: &Facts, decisions: &Decisions, failure: Option<Wait>) -> Vec<Condition> {
    let verdicts = [
        (
            condition::ADOPTED,
            Verdict::unless(check_adopted(facts), "Adopted", "Every slot's MachineSet owns its master."),
        ),
        (condition::AVAILABLE, available(facts)),
        (
            condition::UP_TO_DATE,
            Verdict::unless(
                check_up_to_date(facts, decisions),
                "UpToDate",
                "Every master matches its template.",
            ),
        ),
        (condition::PROGRESSING, progressing(facts, decisions)),
        (condition::DEGRADED, degraded(facts, decisions, failure)),
        (
            condition::REPAIR_ALLOWED,
            Verdict::unless(
                check_repair(facts, decisions),
                "Armed",
                "One dead master at a time is replaced.",
            ),
        ),
        (condition::LOAD_BALANCERS_SYNCED, load_balancers(facts)),
    ];
    let to_condition = |(type_, verdict): (&str, Verdict)| {
        let unchanged =
            facts.stored_status().condition(type_).filter(|stored| stored.status == verdict.status);
        Condition {
            type_: type_.into(),
            status: verdict.status,
            reason: verdict.reason,
            message: verdict.message,
            observed_generation: facts.control_plane.metadata.generation,
            last_transition_time: unchanged
                .map_or(facts.clock.timestamp(), |stored| stored.last_transition_time),
        }
    };
    let spread = (!facts.spec().failure_domains.is_empty()).then(|| {
        (
            condition::SPREAD,
            Verdict::unless(
                check_spread(facts),
                "Even",
                "The masters are spread evenly over the failure domains.",
            ),
        )
    });
    verdicts.into_iter().chain(spread).map(to_condition).collect()
}

fn check_spread(facts: &Facts) -> Result<(), Wait> {
    if let Some(invalid) = facts.invalid_spec() {
        return Err(invalid);
    }
    check_adopted(facts)?;
    // One master to a slot: the one that votes for it, and of two the one that stays.
    let holder = |slot| facts.roster.in_slot(slot).max_by_key(|master| master.is_voter());
    let masters = facts.roster.slots().filter_map(holder).map(|master| {
        let given = facts.templates.of(master).and_then(|template| template.failure_domain.as_deref());
        (master.name(), facts.templates.domain_of(master), given)
    });
    domains::check_spread(facts.spec().failure_domains.len(), &masters.collect::<Vec<_>>())
}

fn check_adopted(facts: &Facts) -> Result<(), Wait> {
    if facts.is_opting_out() {
        wait!(OptingOut, "The ControlPlane is being deleted, and the masters are being handed back.");
    }
    adoption::check_all_adopted(&facts.adoption, &facts.roster)
}

fn available(facts: &Facts) -> Verdict {
    match &facts.roster.voters {
        Ok(voters) => {
            let healthy = facts.roster.healthy_voters();
            let has_quorum = healthy >= majority(voters.len());
            let message = format!("{healthy} of {} etcd voters are healthy.", voters.len());
            Verdict::new(has_quorum, if has_quorum { "Quorum" } else { "NoQuorum" }, message)
        }
        Err(wait) => Verdict::because(Truth::Unknown, wait),
    }
}

fn check_up_to_date(facts: &Facts, decisions: &Decisions) -> Result<(), Wait> {
    let progress = &decisions.replacements;
    if let Some(obstacle) = facts.invalid_spec().or(facts.newer_version()) {
        return Err(obstacle);
    }
    if let Some(open) = progress.open.first() {
        wait!(Replacing, "The master of slot {} is being replaced.", open.record.slot);
    }
    check_adopted(facts)?;
    let outdated: Vec<_> = (facts.roster.masters.iter())
        .filter(|master| {
            master.is_attached() && (facts.templates.is_outdated(master) || master.is_asked_to_be_replaced())
        })
        .map(|master| master.name())
        .collect();
    match (&progress.rollback, outdated.is_empty()) {
        (_, true) => Ok(()),
        (Some(rollback), false) => wait!(RolledBack, "{}", rollback.message),
        (None, false) => wait!(Outdated, "Still to be replaced: {}.", list(outdated)),
    }
}

fn progressing(facts: &Facts, decisions: &Decisions) -> Verdict {
    let progress = &decisions.replacements;
    if let Some(wait) = Wait::all(progress.open.iter().map(|open| &open.wait)) {
        return Verdict::because(true, &wait);
    }
    if let Err(wait) = check_adopted(facts) {
        return Verdict::because(matches!(wait.reason, Reason::Adopting | Reason::OptingOut), &wait);
    }
    match (progress.not_starting.clone().or(facts.invalid_spec()), &progress.rollback) {
        (Some(wait), _) => Verdict::because(is_between_two_slots(facts, &wait), &wait),
        _ if !progress.steps.is_empty() => Verdict::new(true, "Replacing", "A replacement is starting."),
        (None, Some(rollback)) => Verdict::new(false, condition::ROLLED_BACK, &rollback.message),
        (None, None) if facts.spec().paused => {
            Verdict::new(false, "Paused", "spec.paused is set, so nothing starts.")
        }
        (None, None) => Verdict::new(false, "Done", "No master is waiting to be replaced."),
    }
}

/// Whether a rollout has begun, and waits only for what passes by itself.
fn is_between_two_slots(facts: &Facts, wait: &Wait) -> bool {
    use Reason::*;
    let passes = matches!(
        wait.reason,
        EtcdRevisionRollingOut
            | RevisionRollingOut
            | Restarting
            | MasterLeaving
            | BudgetStale
            | BudgetTooLow
            | TemplatePending
    );
    let stored = facts.stored_status();
    let was_progressing = stored.condition(condition::PROGRESSING).is_some_and(|it| it.status == Truth::True);
    let last_was_its_own = stored.history.first().is_some_and(|past| {
        let is_its_successor =
            |master: &Master| master.name() == past.new_machine && !facts.templates.is_outdated(master);
        past.cause == Cause::Outdated && facts.roster.masters.iter().any(is_its_successor)
    });
    passes && (was_progressing || last_was_its_own)
}

/// True when something is wrong that a replacement under way does not explain.
fn degraded(facts: &Facts, decisions: &Decisions, failure: Option<Wait>) -> Verdict {
    let (roster, progress) = (&facts.roster, &decisions.replacements);
    let mut problems: Vec<Wait> = facts.newer_version().into_iter().chain(facts.invalid_spec()).collect();
    problems.extend(
        facts
            .adoption
            .refusals
            .iter()
            .chain(&facts.adoption.rivals)
            .filter(|_| !facts.is_opting_out())
            .cloned(),
    );
    problems.extend(failure);
    if facts.adoption.refusals.is_empty() {
        let waits = [roster.check_not_standing_down(), roster.budget.clone().map(drop), check_adopted(facts)]
            .into_iter()
            .filter_map(Result::err);
        let held = decisions.gate.values().filter_map(|verdict| verdict.clone().err());
        let members = roster.masters.iter().filter_map(|it| removal::check_not_stuck(facts, it).err());
        problems.extend(
            waits
                .chain(facts.repair_hold.clone())
                .chain(members)
                .chain(held)
                .chain(progress.machine_waits.values().cloned())
                .filter(needs_a_person),
        );
        problems.extend(empty_slot_that_stops_opting_out(facts, decisions));
        problems.extend(facts.snapshot.etcd_operator.as_ref().err().map(Wait::from));
        problems
            .extend(facts.snapshot.workers.iter().filter_map(|count| count.as_ref().err()).map(Wait::from));
        problems.extend(progress.open.iter().map(|open| open.wait.clone()).filter(|wait| {
            matches!(
                wait.reason,
                Reason::MasterUnhealthy | Reason::LearnerStuck | Reason::MemberRemovalNeeded
            )
        }));
        let is_joining = |master: &Master| {
            let guard_stays_down = || master.ailing_since().is_some_and(|since| facts.is_stuck_since(since));
            let has_died = master.is_voter() && (master.down_since().is_some() || guard_stays_down());
            !has_died && progress.active().any(|open| open.record.new_machine == master.name())
        };
        let unexplained = roster
            .masters
            .iter()
            .filter(|master| master.slot.is_some() && !master.is_deleting() && !is_joining(master));
        problems.extend(
            unexplained
                .filter(|master| master.has_had_a_node())
                .filter_map(|master| super::unhealthy(facts, master)),
        );
        // Last, since whatever is named above is likely to be why.
        problems.extend(progress.exhausted(facts));
        let held_up = progress.open.iter().map(|open| &open.wait).chain(&progress.not_starting);
        problems.extend(
            held_up
                .filter(|wait| matches!(wait.reason, Reason::EtcdRevisionStuck | Reason::RevisionStuck))
                .cloned(),
        );
    }
    Wait::all(&problems).map_or_else(
        || Verdict::new(false, "AsExpected", "Nothing needs attention."),
        |wait| Verdict::because(true, &wait),
    )
}

/// A master that is held waits for a full control plane, whether the gate or the etcd operator holds it.
fn empty_slot_that_stops_opting_out(facts: &Facts, decisions: &Decisions) -> Option<Wait> {
    let roster = &facts.roster;
    let is_stopped = facts.is_opting_out() && decisions.gate.values().any(Result::is_err);
    // A master with no slot may be the one that fills it.
    let can_fill = roster.masters.iter().any(|master| master.slot.is_none());
    let slot = roster.slots().find(|slot| is_stopped && !can_fill && !roster.slot_is_taken(*slot))?;
    Some(adoption::slot_is_empty(slot))
}

fn needs_a_person(wait: &Wait) -> bool {
    use Reason::*;
    matches!(
        wait.reason,
        Unreadable
            | BudgetMissing
            | VoterListMissing
            | VoterListUntrusted
            | StandingDown
            | SlotEmpty
            | NoMajority
            | TooManyUnhealthy
            | MemberRemovalNeeded
            | SpareNeeded
    )
}

fn check_repair(facts: &Facts, decisions: &Decisions) -> Result<(), Wait> {
    if !facts.adoption.refusals.is_empty() {
        wait!(NotAdopted, "Repair begins once the masters are adopted.");
    }
    if let Some(hold) = facts.repair_hold.clone().or(facts.newer_version()) {
        return Err(hold);
    }
    if decisions.replacements.active().next().is_some() {
        wait!(
            Replacing,
            "The health check is paused during a replacement. quorate itself replaces a master that dies meanwhile."
        );
    }
    match adoption::our_health_check(facts.snapshot) {
        Some(check) if check.metadata.annotation(marks::PAUSED).is_none() => Ok(()),
        _ => wait!(Working, "MachineHealthCheck control-plane is not armed yet."),
    }
}

fn load_balancers(facts: &Facts) -> Verdict {
    let balancing = &facts.balancing;
    if facts.spec().load_balancers.management == Management::Unmanaged {
        return Verdict::new(
            Truth::Unknown,
            "Unmanaged",
            "spec.loadBalancers.management is Unmanaged, so quorate calls no balancer.",
        );
    }
    if let (Err(unreadable), false) = (&facts.snapshot.machines, balancing.manages_any()) {
        return Verdict::because(Truth::Unknown, &unreadable.into());
    }
    if !balancing.manages_any() {
        return Verdict::new(true, "NoLoadBalancers", "quorate manages no load balancer in this cluster.");
    }
    if let Err(wait) = balancing.check_reachable() {
        let stored = (facts.stored_status().condition(condition::LOAD_BALANCERS_SYNCED))
            .filter(|stored| stored.observed_generation == facts.control_plane.metadata.generation);
        return match (Wait::all(&balancing.unreachable), stored) {
            (Some(unreachable), _) => Verdict::because(false, &unreachable),
            (None, Some(stored)) => Verdict::new(stored.status, &stored.reason, &stored.message),
            (None, None) => Verdict::because(Truth::Unknown, &wait),
        };
    }
    if let Some(wait) = Wait::all(&balancing.without_access) {
        return Verdict::because(Truth::Unknown, &wait);
    }
    let pending = (!balancing.steps.is_empty())
        .then(|| Wait::new(Reason::LoadBalancerOutOfStep, "Targets are being changed."));
    let healthy = facts.roster.masters.iter().filter(|master| master.is_healthy_voter());
    let not_serving: Vec<_> = healthy.filter_map(|master| balancing.check_serving(master).err()).collect();
    let obstacle = Wait::all(balancing.waits.iter().chain(&not_serving).chain(&pending));
    let mut message = vec!["Every balancer holds the live masters, and none that is gone."];
    message.extend(balancing.caveats.iter().map(String::as_str));
    Verdict::unless(obstacle.map_or(Ok(()), Err), "InStep", &message.join(" "))
}
