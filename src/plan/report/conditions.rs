//! The conditions in status.

use quorate_api::{Cause, ChangeStatus, Condition, Management, Party, Truth, WaitingFor, condition};

use super::{
    account::Account,
    notices, verdict,
    waits::Waits,
    words::{self, Wait, explain, explain_awaited, explain_refusal, explain_trouble},
};
use crate::plan::safety::prospects;
use crate::plan::{
    decide::{Awaited, action::Decisions, is_scaling, procedure::Run, progress::Open, scaling_under_way},
    evidence::{Master, majority, ownership},
    facts::Facts,
    intent::Imbalance,
    safety::{Blocker, Check, adoption, death, first_try, holds, repair},
    terms::{Reason, list, sentences},
};

struct Verdict {
    status: Truth,
    reason: String,
    message: String,
}

impl Verdict {
    fn new(status: impl Into<Truth>, reason: Reason, message: impl Into<String>) -> Self {
        Self::repeating(status, reason.to_string(), message)
    }

    /// With the reason of a wait or of another condition.
    fn repeating(status: impl Into<Truth>, reason: String, message: impl Into<String>) -> Self {
        Self { status: status.into(), reason, message: message.into() }
    }

    fn because(status: impl Into<Truth>, wait: &Wait) -> Self {
        Self::new(status, wait.reason, &wait.message)
    }

    /// The first wait's reason, with every one's message.
    fn because_of_all(status: impl Into<Truth>, waits: &[WaitingFor]) -> Option<Self> {
        let message = sentences(waits.iter().map(|wait| wait.message.as_str()));
        Some(Self::repeating(status, waits.first()?.reason.clone(), message))
    }
}

/// A condition that an obstacle keeps from being True.
impl From<Wait> for Verdict {
    fn from(obstacle: Wait) -> Self {
        let status = if obstacle.reason == Reason::Unreadable { Truth::Unknown } else { Truth::False };
        Self::because(status, &obstacle)
    }
}

fn verdict_of(facts: &Facts, judged: Check<Verdict>) -> Verdict {
    judged.unwrap_or_else(|blocker| explain(facts, &blocker).into())
}

fn check_version<'a>(facts: &'a Facts) -> Check<'a> {
    if facts.ledger.is_understood() { Ok(()) } else { Err(Blocker::NewerVersion) }
}

pub fn judge(facts: &Facts, account: &Account, waits: &Waits) -> (Vec<Condition>, ChangeStatus) {
    let (run, decisions) = (account.run, &account.run.decisions);
    let verdicts = [
        (condition::ADOPTED, adopted(facts)),
        (condition::AVAILABLE, Ok(available(facts))),
        (condition::UP_TO_DATE, up_to_date(facts, decisions)),
        (condition::PROGRESSING, Ok(progressing(facts, account, waits))),
        (condition::DEGRADED, Ok(degraded(waits))),
        (condition::REPAIR_ALLOWED, repair_allowed(facts)),
        (condition::LOAD_BALANCERS_SYNCED, load_balancers(facts, run)),
    ];
    let to_condition = |(type_, judged): (&str, Check<Verdict>)| {
        let verdict = verdict_of(facts, judged);
        let unchanged =
            facts.ledger.last_report.condition(type_).filter(|stored| stored.status == verdict.status);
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
    let spread = (!facts.spec().failure_domains.is_empty()).then(|| (condition::SPREAD, spread(facts)));
    let mut conditions: Vec<_> = verdicts.into_iter().chain(spread).map(to_condition).collect();
    let change = verdict::judge(facts, account, &conditions);
    for (type_, holds, reason, message) in verdict::standard_conditions(&change, &conditions) {
        conditions.push(to_condition((type_, Ok(Verdict::repeating(holds, reason, message)))));
    }
    (conditions, change)
}

fn degraded(waits: &Waits) -> Verdict {
    Verdict::because_of_all(true, &waits.overdue().cloned().collect::<Vec<_>>())
        .unwrap_or_else(|| Verdict::new(false, Reason::AsExpected, "Nothing needs attention."))
}

fn adopted<'a>(facts: &'a Facts) -> Check<'a, Verdict> {
    if facts.is_opting_out() {
        let message = "The ControlPlane is being deleted, and the masters are being handed back.";
        return Ok(Verdict::new(false, Reason::OptingOut, message));
    }
    if let Some(refusal) = Wait::all(facts.adoption.refusals.iter().map(|it| explain_refusal(facts, it))) {
        return Ok(refusal.into());
    }
    adoption::check_all(facts)?;
    Ok(Verdict::new(true, Reason::Adopted, "Every slot's MachineSet owns its master."))
}

fn not_adopted(facts: &Facts) -> Option<Verdict> {
    Some(verdict_of(facts, adopted(facts))).filter(|verdict| verdict.status != Truth::True)
}

fn spread<'a>(facts: &'a Facts) -> Check<'a, Verdict> {
    holds::check_spec(facts)?;
    if let Some(verdict) = not_adopted(facts).or_else(|| notices::crowded_domain(facts).map(Verdict::from)) {
        return Ok(verdict);
    }
    Ok(match notices::imbalance(facts) {
        Some(Imbalance::Misplaced(names)) => Verdict::new(
            false,
            Reason::Outdated,
            format!("Not yet in the failure domain of their slot: {}.", list(names)),
        ),
        _ => Verdict::new(true, Reason::Even, "The masters are spread evenly over the failure domains."),
    })
}

fn available(facts: &Facts) -> Verdict {
    let roster = &facts.roster;
    let voters = match &roster.voters {
        Ok(voters) if !facts.members.is_split => voters.len(),
        Ok(_) => return Verdict::because(Truth::Unknown, &explain(facts, &Blocker::MembersDisagree)),
        Err(gap) => return Verdict::because(Truth::Unknown, &explain(facts, &gap.into())),
    };
    // Health is judged through the Machines, so a voter that has none may well be alive.
    let (healthy, unjudged) = (roster.healthy_voters(), roster.stray_voters().count());
    let in_doubt = roster.masters.iter().filter(|it| it.is_in_doubt() && it.guard_is_ready).count();
    let message = format!("{healthy} of {voters} etcd voters are healthy.");
    if healthy >= majority(voters) {
        Verdict::new(true, Reason::Quorum, message)
    } else if healthy + unjudged >= majority(voters) {
        let message =
            format!("{unjudged} of {voters} etcd voters have no Machine, so their health is unknown.");
        Verdict::new(Truth::Unknown, Reason::VotersWithoutMachines, message)
    } else if healthy + unjudged + in_doubt >= majority(voters) {
        let message = format!(
            "The provider has just lost the instances of {in_doubt} of {voters} etcd voters, whose Nodes are still Ready."
        );
        Verdict::new(Truth::Unknown, Reason::MachineFailed, message)
    } else if facts.quorum_is_disputed() {
        let message = format!(
            "The Nodes and guards show {healthy} of {voters} etcd voters as healthy, and yet etcd works."
        );
        Verdict::new(Truth::Unknown, Reason::EvidenceDisagrees, message)
    } else {
        Verdict::new(false, Reason::NoQuorum, message)
    }
}

fn up_to_date<'a>(facts: &'a Facts, decisions: &Decisions) -> Check<'a, Verdict> {
    let progress = &decisions.progress;
    holds::check_spec(facts)?;
    check_version(facts)?;
    if let Some(Open { record, .. }) = progress.open.first() {
        if is_scaling(record) {
            return Ok(explain_awaited(facts, &scaling_under_way(record)).into());
        }
        let message = format!("The master of slot {} is being replaced.", record.slot);
        return Ok(Verdict::new(false, Reason::Replacing, message));
    }
    if let Some(verdict) = not_adopted(facts) {
        return Ok(verdict);
    }
    facts.scaling.rollback().map(Blocker::GrowthRolledBack).map_or(Ok(()), Err)?;
    let slots = facts.live_slots().len();
    if let Some(replicas) = facts.scaling.replicas.filter(|replicas| *replicas != slots) {
        let message = format!("There are {slots} slots, and spec.replicas is {replicas}.");
        return Ok(Verdict::new(false, Reason::Scaling, message));
    }
    let is_asked_for =
        |it: &Master| it.is_asked_to_be_replaced() || facts.to_ask_again.as_deref() == Some(it.name());
    let outdated: Vec<_> = (facts.roster.masters.iter())
        .filter(|master| {
            master.is_attached() && (facts.templates.is_outdated(master) || is_asked_for(master))
        })
        .map(|master| master.name())
        .collect();
    Ok(match &progress.rollback {
        _ if outdated.is_empty() => {
            Verdict::new(true, Reason::UpToDate, "Every master matches its template.")
        }
        Some(rollback) if facts.to_ask_again.is_none() => {
            Verdict::new(false, Reason::RolledBack, &rollback.message)
        }
        _ => Verdict::new(false, Reason::Outdated, format!("Still to be replaced: {}.", list(outdated))),
    })
}

fn progressing(facts: &Facts, account: &Account, waits: &Waits) -> Verdict {
    let decisions = &account.run.decisions;
    let open: Vec<_> = account.open.iter().map(|wait| waits.shown(wait)).collect();
    if let Some(verdict) = Verdict::because_of_all(true, &open) {
        return verdict;
    }
    if let Some(verdict) = not_adopted(facts) {
        let goes_on = facts.is_opting_out()
            || adoption::check_all(facts).is_err_and(|it| explain(facts, &it).party != Party::Person);
        return Verdict { status: goes_on.into(), ..verdict };
    }
    if let Some(wait) =
        account.not_starting.clone().or(holds::check_spec(facts).err().map(|it| explain(facts, &it)))
    {
        let wait = waits.shown(&wait);
        return Verdict::repeating(is_between_two_slots(facts, &wait), wait.reason, wait.message);
    }
    match notices::standstill(facts, decisions) {
        _ if decisions.is_deleting_first || facts.to_ask_again.is_some() => {
            Verdict::new(true, Reason::Replacing, "A replacement is starting.")
        }
        Some(wait) => Verdict::because(false, &wait),
        None => Verdict::new(false, Reason::Done, "No master is waiting to be replaced."),
    }
}

/// Whether a rollout has begun, and waits only for what passes by itself.
fn is_between_two_slots(facts: &Facts, wait: &WaitingFor) -> bool {
    let stored = facts.ledger.last_report;
    let was_progressing = stored.condition(condition::PROGRESSING).is_some_and(|it| it.status == Truth::True);
    let last_was_its_own = stored.history.first().is_some_and(|past| {
        let is_its_successor =
            |master: &Master| master.name() == past.new_machine && !facts.templates.is_outdated(master);
        past.cause == Cause::Outdated && facts.roster.masters.iter().any(is_its_successor)
    });
    wait.party != Party::Person && !wait.overdue && (was_progressing || last_was_its_own)
}

fn repair_allowed<'a>(facts: &'a Facts) -> Check<'a, Verdict> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Verdict::new(false, Reason::NotAdopted, "Repair begins once the masters are adopted."));
    }
    repair::check_allowed(facts)?;
    check_version(facts)?;
    let (roster, snapshot) = (&facts.roster, facts.snapshot);
    let is_armed = match ownership::our_health_check(snapshot) {
        // Files seldom hold the template, and quorate's next steps see to both.
        Some(_) if !snapshot.is_live => true,
        Some(check) => ownership::asks_quorate(check) && snapshot.repair_template.as_ref()?.is_some(),
        None => facts.workers_check.is_some() && roster.slots().all(|slot| roster.sets.contains_key(&slot)),
    };
    if !is_armed {
        return Ok(Verdict::new(
            false,
            Reason::Working,
            "MachineHealthCheck control-plane is not armed yet.",
        ));
    }
    let voters = roster.voters.as_ref()?.len();
    let given_up =
        roster.masters.iter().filter(|it| it.is_voter() && it.is_deleting() && !it.is_sound()).count();
    if voters.saturating_sub(given_up) <= majority(voters) {
        let message =
            "etcd has no voter to spare until a successor votes, so another death could not be repaired.";
        return Ok(Verdict::new(false, Reason::NoVoterToSpare, message));
    }
    if let Some(node) = repair::drained_voter(facts).and_then(Master::node_name) {
        let message = format!("No other master would be repaired until Node {node} is uncordoned.");
        return Ok(Verdict::new(false, Reason::NodeCordoned, message));
    }
    let first = roster.masters.first();
    let next_host = first.and_then(|master| words::next_host(facts, master));
    Ok(match first.is_some_and(|master| death::keeps_its_host(facts, master)) {
        false => {
            let host = next_host.as_ref().map(|it| it.message.as_str());
            Verdict::new(
                true,
                Reason::Armed,
                sentences(["One dead master at a time is replaced."].into_iter().chain(host)),
            )
        }
        true if first_try::is_available(facts) => {
            let message = "A dead master gets a first try. If that fails, a person is asked, since \
                           spec.repair.wipeHosts is not set.";
            Verdict::new(true, Reason::Armed, message)
        }
        true => {
            let message = "A person is asked about a dead master, since spec.repair.wipeHosts is not set, and no \
                           remediator can reboot it.";
            Verdict::new(false, Reason::HostKept, message)
        }
    })
}

fn load_balancers<'a>(facts: &'a Facts, run: &Run) -> Check<'a, Verdict> {
    let balancers = &facts.balancers;
    if facts.spec().load_balancers.management == Management::Unmanaged {
        let message = "spec.loadBalancers.management is Unmanaged, so quorate calls no balancer.";
        return Ok(Verdict::new(Truth::Unknown, Reason::Unmanaged, message));
    }
    facts.roster.masters.iter().try_for_each(|master| prospects::check_was_balanced(facts, master))?;
    if facts.roster.masters.iter().any(|master| prospects::check_would_be_balanced(facts, master).is_err()) {
        let message = format!(
            "quorate does not know the API's load balancer, so no rollout starts. {}",
            words::SAY_WHO_BALANCES
        );
        return Ok(Verdict::new(Truth::Unknown, Reason::LoadBalancerNotManaged, message));
    }
    if !balancers.manages_any() {
        facts.snapshot.machines.as_ref()?;
        return Ok(Verdict::new(
            true,
            Reason::NoLoadBalancers,
            "quorate manages no load balancer in this cluster.",
        ));
    }
    if let Some(wait) = Wait::all(balancers.unreachable.iter().copied().map(explain_trouble)) {
        return Ok(wait.into());
    }
    if let Err(unanswered) = balancers.check_reachable() {
        let stored = (facts.ledger.last_report.condition(condition::LOAD_BALANCERS_SYNCED))
            .filter(|stored| stored.observed_generation == facts.control_plane.metadata.generation);
        let as_stored =
            stored.map(|stored| Verdict::repeating(stored.status, stored.reason.clone(), &stored.message));
        return Ok(
            as_stored.unwrap_or_else(|| Verdict::because(Truth::Unknown, &explain_trouble(unanswered)))
        );
    }
    if let Some(wait) = Wait::all(balancers.without_access.iter().copied().map(explain_trouble)) {
        return Ok(Verdict::because(Truth::Unknown, &wait));
    }
    let healthy = facts.roster.masters.iter().filter(|master| master.is_healthy_voter());
    let not_serving = healthy.filter_map(|master| balancers.check_serving(master).err()).map(explain_trouble);
    let waits = run.of_balancers().into_iter().flat_map(|outcome| &outcome.waits);
    let lingering =
        waits.filter(|it| matches!(it, Awaited::InBalancer { .. })).map(|it| explain_awaited(facts, it));
    if let Some(wait) = Wait::all(lingering.chain(not_serving)) {
        return Ok(wait.into());
    }
    if !run.balancer_steps().is_empty() {
        return Ok(Verdict::new(false, Reason::LoadBalancerOutOfStep, "Targets are being changed."));
    }
    let caveats: Vec<_> =
        balancers.caveats.iter().map(|(balancer, it)| format!("Load balancer {balancer}: {it}.")).collect();
    let in_step = "Every balancer holds the live masters, and none that is gone.";
    let message = sentences([in_step].into_iter().chain(caveats.iter().map(String::as_str)));
    Ok(Verdict::new(true, Reason::InStep, message))
}
