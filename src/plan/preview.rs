//! The planner's view for someone who only looks: how things stand, and where the next steps lead.
//!
//! Nothing is judged here. The planner runs on a copy of the cluster, which takes each step that can be
//! undone, until only waits and claimed steps are left.

use std::collections::{BTreeMap, BTreeSet};

use quorate_api::{ControlPlaneStatus, Party, Time, WaitingFor, condition, names};
use serde_json::Value;

use super::{
    evidence::{Master, MemberHealth, balancers::Balancers, obstacles},
    facts::Facts,
    forecast::Forecast,
    in_memory::{OpenShift, Projection},
    intent::adoption,
    ledger::Ledger,
    planner::{Plan, plan_from},
    report::words::{Wait, explain, explain_refusal},
    safety::{downsizing::Shrink, holds, lost::may_be_marked, takeover},
    scale_preview::ScalePreview,
    surge_preview::SurgePreview,
    terms::{Kind, Step, Write, clock, marks},
};
use crate::model::{ControlPlane, NodeMetrics, Snapshot};

/// Adoption with a template, the longest chain of steps, takes about half of these.
const MAX_ROUNDS: usize = 16;

/// The reason of `not_starting` while a new size waits for its time.
pub const AUTOSCALING: &str = "Autoscaling";

pub struct Overview {
    /// What the controller would store now.
    pub status: ControlPlaneStatus,
    /// What refuses adoption, or would have if it had come earlier.
    pub refusals: Vec<WaitingFor>,
    /// The Machines whose guard is Ready.
    pub guarded: BTreeSet<String>,
    /// The Machines that have no guard at all.
    pub unguarded: BTreeSet<String>,
    /// A master whose slot has no template yet is neither outdated nor up to date.
    pub outdated: BTreeSet<String>,
    /// The Machines that may be marked as lost.
    pub lost: BTreeSet<String>,
    /// What ails each master that has not been released, and since when if that is known.
    pub ailing: BTreeMap<String, (&'static str, Option<Time>)>,
    pub forecast: Forecast,
}

pub struct Preview {
    /// The status once `steps` have been taken.
    pub status: ControlPlaneStatus,
    /// Empty while adoption is refused.
    pub steps: Vec<Step>,
    /// The sets that adoption makes, or would make if it were not refused, as they are once it is over.
    pub new_sets: Vec<Value>,
    /// Comes before the turns.
    pub scaling: Option<ScalePreview>,
    pub surge: Option<SurgePreview>,
    pub forecast: Forecast,
    pub invalid_spec: Option<WaitingFor>,
    /// Why the first turn does not start.
    pub not_starting: Option<WaitingFor>,
}

pub fn overview(snapshot: &Snapshot, control_plane: &ControlPlane) -> Overview {
    let facts = gather(snapshot, control_plane);
    let guarded = facts.roster.masters.iter().filter(|master| master.guard_is_ready);
    let lost = facts.roster.masters.iter().filter(|master| may_be_marked(&facts, master));
    let may_be_down = |it: &&Master| !it.is_released() && !it.health().is(MemberHealth::NoGuard);
    let ailing = facts.roster.masters.iter().filter(may_be_down).filter_map(|master| {
        let of_node = master.outage.map(|it| it.since);
        let of_guard = master.guard_changed_at.filter(|_| !master.guard_is_ready);
        let since = [of_node, master.instance_lost_at, of_guard].into_iter().flatten().min();
        Some((master.name().into(), (master.health().ailment()?, since)))
    });
    let outdated = facts.roster.masters.iter().filter(|master| facts.templates.is_outdated(master));
    Overview {
        outdated: outdated.map(|master| master.name().into()).collect(),
        ailing: ailing.collect(),
        lost: lost.map(|master| master.name().into()).collect(),
        status: plan(&facts).status,
        refusals: facts
            .adoption
            .refusals
            .iter()
            .chain(&facts.adoption.rivals)
            .filter(|_| takeover::set_to_delete(&facts).is_none())
            .map(|it| (&explain_refusal(&facts, it)).into())
            .collect(),
        unguarded: facts
            .roster
            .masters
            .iter()
            .filter(|it| !it.has_guard)
            .map(|it| it.name().into())
            .collect(),
        guarded: guarded.map(|master| master.name().into()).collect(),
        forecast: Forecast::of(facts),
    }
}

pub fn preview(snapshot: &Snapshot, control_plane: &ControlPlane) -> Preview {
    let now = gather(snapshot, control_plane);
    let is_refused =
        !now.adoption.refusals.is_empty() && !now.is_opting_out() && takeover::set_to_delete(&now).is_none();
    let mut copy = Projection::of(snapshot.clone(), control_plane.clone());
    // A set that has taken up its template so far will take up the next one too.
    for set in copy.snapshot.machine_sets.iter_mut().flatten() {
        set.status.observed_generation.take_if(|seen| *seen >= set.metadata.generation);
    }
    if is_refused {
        copy.disown_machines(|_| true);
    }
    let steps = run_ahead(&mut copy, control_plane, is_refused);
    let then = gather_ahead(&copy, control_plane);
    let new_sets = steps.iter().filter_map(|step| match (step.kind, &step.write) {
        (Kind::MachineSet, Write::Create(set)) if !step.is_disruptive() => Some(once_opened(set)),
        _ => None,
    });
    let plan = plan(if is_refused { &now } else { &then });
    let refusal =
        Wait::all(now.adoption.refusals.iter().filter(|_| is_refused).map(|it| explain_refusal(&now, it)));
    let mut preview = Preview {
        new_sets: new_sets.collect(),
        status: plan.status,
        steps: if is_refused { Vec::new() } else { steps },
        invalid_spec: holds::check_spec(&then).err().map(|it| (&explain(&then, &it)).into()),
        not_starting: refusal.as_ref().map(Into::into).or(plan.not_starting),
        scaling: ScalePreview::of(&then),
        surge: SurgePreview::of(&then),
        forecast: Forecast::of(then),
    };
    // A new tier changes no template until its time has come, so the planner is asked about that time.
    let pending = preview.status.autoscaling.as_ref().and_then(|it| {
        let clocks = [(it.acts_at, &it.message), (it.load.acts_at, &it.load.message)];
        clocks.into_iter().filter_map(|(acts_at, message)| Some((acts_at?, message.clone()))).min()
    });
    if let Some((acts_at, message)) = pending.filter(|_| preview.forecast.turns.is_empty()) {
        carry_forward(&mut copy.snapshot, acts_at);
        preview.forecast = Forecast::of(gather_ahead(&copy, control_plane));
        preview.not_starting = Some(WaitingFor {
            reason: AUTOSCALING.into(),
            message,
            party: Party::Clock,
            deadline: Some(acts_at),
            ..WaitingFor::default()
        });
    }
    preview
}

fn once_opened(set: &Value) -> Value {
    let mut set = set.clone();
    let opening =
        serde_json::json!({"spec": {"template": {"metadata": {"labels": {names::CLOSED_LABEL: null}}}}});
    json_patch::merge(&mut set, &opening);
    set
}

/// The same cluster, under the same load, at a later time.
fn carry_forward(snapshot: &mut Snapshot, time: Time) {
    let span = time - std::mem::replace(&mut snapshot.now, time);
    if let NodeMetrics::Read { samples, .. } = &mut snapshot.node_metrics {
        samples.values_mut().for_each(|sample| sample.time = clock::after(sample.time, span));
    }
}

/// The size that each master would shrink to, by its name, where nobody has insisted on that yet.
pub fn shrinks_not_insisted_on(
    snapshot: &Snapshot,
    control_plane: &ControlPlane,
) -> BTreeMap<String, String> {
    let facts = gather(snapshot, control_plane);
    Shrink::all(&facts)
        .filter(|it| !it.is_insisted_on())
        .map(|it| (it.master.name().into(), it.size))
        .collect()
}

fn run_ahead(copy: &mut Projection, control_plane: &ControlPlane, despite_refusals: bool) -> Vec<Step> {
    let (mut steps, mut claimed) = (Vec::<Step>::new(), Vec::new());
    for _ in 0..MAX_ROUNDS {
        let_sets_catch_up(copy);
        let mut facts = gather_ahead(copy, control_plane);
        if despite_refusals && obstacles::check_machine_api(&copy.snapshot).is_ok() {
            facts.adoption.refusals.clear();
            facts.adoption.new_slots = adoption::new_slots(&facts.roster, &facts.scaling);
        }
        let plan = plan(&facts);
        let free: Vec<_>;
        (claimed, free) = plan.steps.into_iter().partition(|step| step.is_disruptive());
        if !copy.carry_out(plan.status, &free) {
            break;
        }
        for step in free {
            if steps.iter().all(|earlier| earlier.key() != step.key()) {
                steps.push(step);
            }
        }
    }
    [steps, claimed].concat()
}

/// What the MachineSet controller does within moments: it sees the labels and adopts.
fn let_sets_catch_up(copy: &mut Projection) {
    for machine in copy.snapshot.machines.iter_mut().flatten() {
        machine.metadata.annotations.remove(marks::LABELLED_AT);
    }
    copy.live_sets().iter().for_each(|set| copy.adopt_for(set));
}

/// An onlooker calls no balancer, so it goes by what the controller last stored about them.
fn gather<'a>(snapshot: &'a Snapshot, control_plane: &'a ControlPlane) -> Facts<'a> {
    Facts {
        balancers: Balancers::as_stored(&Ledger::of(control_plane)),
        ..Facts::gather(snapshot, control_plane)
    }
}

/// The copy's status has been written since, by plans that knew no more of the balancers.
fn gather_ahead<'a>(copy: &'a Projection, stored: &'a ControlPlane) -> Facts<'a> {
    Facts {
        balancers: Balancers::as_stored(&Ledger::of(stored)),
        ..Facts::gather(&copy.snapshot, &copy.control_plane)
    }
}

fn plan(facts: &Facts) -> Plan {
    let (mut plan, stored) = (plan_from(facts), facts.ledger.last_report);
    let conditions = &mut plan.status.conditions;
    conditions.retain(|it| it.type_ != condition::LOAD_BALANCERS_SYNCED);
    conditions.extend(stored.condition(condition::LOAD_BALANCERS_SYNCED).cloned());
    for machine in &mut plan.status.machines {
        let known = stored.machines.iter().find(|known| known.name == machine.name);
        machine.load_balancers = known.map(|known| known.load_balancers.clone()).unwrap_or_default();
    }
    plan
}
