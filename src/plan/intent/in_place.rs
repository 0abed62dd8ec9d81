//! Follows a master that was changed in place: as far as it was enlarged, or its Machine was edited to match.

use serde_json::Value;

use crate::{
    json,
    plan::{
        evidence::{Master, Roster},
        ledger::Ledger,
    },
    platform::{self, Report},
};

/// The fields in which the instance is known to differ from what its Machine was made from.
#[derive(Default)]
pub struct Edits(Vec<Edit>);

struct Edit {
    field: String,
    before: Option<Value>,
    after: Value,
}

impl Edits {
    pub fn of(master: &Master, made_from: &Value, roster: &Roster, ledger: &Ledger) -> Self {
        let own = master.machine.provider_spec();
        // In a replacement, it is admission that makes a new Machine differ, and that must fail the attempt.
        let is_settled = master.slot.is_some_and(|slot| roster.in_slot(slot).count() == 1)
            && !ledger.is_successor(master.name());
        if !is_settled {
            return Self::default();
        }
        let reports = platform::reports(master.machine, master.node);
        let mut edits = Self::confirmed(own, made_from, &reports);
        for report in reports.iter().filter(|report| report.exceeds(made_from)) {
            for (field, after) in report.enlargement_of(&edits.carried_into(made_from)) {
                edits.0.push(Edit { before: made_from.pointer(&field).cloned(), field, after });
            }
        }
        edits
    }

    /// The edits of the Machine that its instance bears out.
    fn confirmed(own: &Value, made_from: &Value, reports: &[Report]) -> Self {
        let edit_of = |field: &String| {
            let field = json::first_missing(made_from, field).unwrap_or(field);
            let (before, after) = (made_from.pointer(field).cloned(), own.pointer(field)?.clone());
            Some(Edit { field: field.into(), before, after })
        };
        let news = reports.iter().filter(|it| it.fits(own) == Some(true) && it.fits(made_from) != Some(true));
        // The provider knows of a resize before the kubelet has started again, and counted.
        let is_contradicted =
            |it: &Report| reports.iter().any(|other| other.fields == it.fields && other.exceeds(own));
        let confirmed = news.filter(|it| !is_contradicted(it)).filter_map(|report| {
            let edits = Self(report.fields.iter().filter_map(edit_of).collect());
            // Where a disk was put in front of the boot disk, the same pointer means another one in each.
            (report.fits(&edits.carried_into(made_from)) == Some(true)).then_some(edits.0)
        });
        Self(confirmed.flatten().collect())
    }

    pub fn former_values(&self) -> impl Iterator<Item = (String, Value)> {
        self.0.iter().filter_map(|edit| Some((edit.field.clone(), edit.before.clone()?)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A field of `provider_spec` that someone has changed since the Machine was made stays as it is.
    pub fn carried_into(&self, provider_spec: &Value) -> Value {
        carry(self.0.iter(), provider_spec)
    }

    /// Carries only those that the set has taken up.
    pub fn carried_as_far_as(&self, set: &Value, provider_spec: &Value) -> Value {
        carry(self.0.iter().filter(|edit| set.pointer(&edit.field) == Some(&edit.after)), provider_spec)
    }
}

fn carry<'a>(edits: impl Iterator<Item = &'a Edit>, provider_spec: &Value) -> Value {
    let mut carried = provider_spec.clone();
    for edit in edits.filter(|edit| provider_spec.pointer(&edit.field) == edit.before.as_ref()) {
        json::put(&mut carried, &edit.field, &edit.after);
    }
    carried
}
