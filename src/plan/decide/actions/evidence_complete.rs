//! Everything that quorate goes by can be read, understood and trusted. Only a person can establish that.

use crate::{
    model::Contest,
    plan::{
        decide::{
            action::{Action, Decisions, Outcome},
            standing_down,
            version::check_version,
        },
        facts::Facts,
        intent::adoption,
        terms::{Reason, Subject, Wait},
    },
};

pub const ACTION: Action = Action { name: "EvidenceComplete", prerequisites: &[], reads: &[], run };

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    let (adoption, roster, snapshot) = (&facts.adoption, &facts.roster, facts.snapshot);
    let mut waits: Vec<_> = check_version(facts).err().into_iter().chain(facts.invalid_spec()).collect();
    if !facts.is_opting_out() {
        waits.extend(adoption.refusals.iter().chain(&adoption.rivals).cloned());
        waits.extend(adoption::check_all_adopted(adoption, roster).err());
    }
    // Whatever else is amiss is likely to follow from a refusal.
    if adoption.refusals.is_empty() {
        waits.extend(facts.members.check_not_split().err());
        waits.extend(standing_down::check(roster).err());
        waits.extend(roster.budget.as_ref().err().cloned());
        waits.extend(snapshot.etcd_operator.as_ref().err().map(Wait::from));
        waits.extend(snapshot.workers.iter().filter_map(|count| count.as_ref().err()).map(Wait::from));
    }
    waits.extend(snapshot.contests.iter().map(contested));
    Ok(Outcome::waiting(waits))
}

fn contested(Contest { kind, name, manager }: &Contest) -> Wait {
    let writer = manager.as_ref().map_or("Another writer".into(), |it| format!("Field manager {it}"));
    Reason::Contested
        .about(Subject::new(kind, name), format!("{writer} keeps undoing quorate's writes to {kind} {name}."))
        .needs_a_person("Have it leave that object alone, and make the change in the ControlPlane.")
}
