//! Whether a rollback still stands.

use quorate_api::{Cause, ReplacementResult, Rollback};

use crate::{
    model::ControlPlane,
    plan::{
        evidence::{Master, Roster},
        ledger::{Ledger, Request},
    },
};

#[derive(Default)]
pub struct RollbackState {
    /// The stored rollback, unless the admin has asked for something else since.
    pub rollback: Option<Rollback>,
    /// The Machine whose `replace` was undone and has been retried. It gets its annotation back, which ends the
    /// rollback.
    pub to_ask_again: Option<String>,
}

pub fn follow_rollback(control_plane: &ControlPlane, ledger: &Ledger, roster: &Roster) -> RollbackState {
    let Some(stored) = &ledger.memory.rollback else { return RollbackState::default() };
    if control_plane.spec_error.is_some() {
        return RollbackState { rollback: Some(stored.clone()), to_ask_again: None };
    }
    let request = Request::of(control_plane);
    match undone_request(ledger, roster, stored.slot) {
        // The write that attaches it again takes the annotation off, so this one is new.
        Some(master) if master.is_attached() && master.is_asked_to_be_replaced() => RollbackState::default(),
        _ if request.is_the_one_with(&stored.change_digest) => {
            let rollback = Rollback { change_digest: request.digest, ..stored.clone() };
            RollbackState { rollback: Some(rollback), to_ask_again: None }
        }
        Some(master) if request.is_a_retry_of(&stored.change_digest) => {
            RollbackState { rollback: Some(stored.clone()), to_ask_again: Some(master.name().into()) }
        }
        _ => RollbackState::default(),
    }
}

/// The master that stayed, if the slot's last replacement was asked for by name and rolled back.
fn undone_request<'a>(ledger: &Ledger, roster: &'a Roster, slot: u8) -> Option<&'a Master<'a>> {
    let open = ledger.records().map(|it| (it.slot, &it.machine, it.cause, it.undo_result));
    let past = ledger.memory.history.iter().map(|it| (it.slot, &it.machine, it.cause, Some(it.result)));
    let (_, machine, cause, result) = open.chain(past).find(|(its_slot, ..)| *its_slot == slot)?;
    let was_undone = cause == Cause::Requested && result == Some(ReplacementResult::RolledBack);
    roster.in_slot(slot).find(|master| was_undone && master.name() == machine && !master.is_deleting())
}
