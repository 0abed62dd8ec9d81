//! Keeps discarded successors from piling up.

use quorate_api::Party;

use crate::plan::{
    decide::standing_down,
    evidence::Master,
    facts::Facts,
    terms::{Reason, Wait},
};

/// A Node that cannot go stalls the installer, so every Machine behind it would time out and be stuck in its turn.
pub fn check_none_is_ahead_of(facts: &Facts, new: &Master) -> Result<(), Wait> {
    let is_exempt = facts.roster.voters.is_ok() && standing_down::exempts(facts, new);
    // Up to 4.17 the voter list keeps a former master until a new Node registers, which takes another attempt.
    if new.node.is_none() && !new.is_voter() {
        return if is_exempt { Ok(()) } else { standing_down::check_no_restore(&facts.roster) };
    }
    if !is_exempt {
        standing_down::check(&facts.roster)?;
    }
    let is_ahead = |other: &&Master| other.is_deleting() && other.node.is_some() && !other.is_sound();
    match facts.roster.masters.iter().find(is_ahead).filter(|_| !new.is_voter()) {
        Some(other) => Err(Reason::MasterLeaving
            .about(new, format!("{} is not given up before {} has gone.", new.name(), other.name()))
            .waits_its_turn(Party::MachineAPI, facts.read_events_of(other))),
        None => Ok(()),
    }
}
