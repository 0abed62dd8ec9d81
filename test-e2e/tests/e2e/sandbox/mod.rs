//! Tests of the sandbox itself. None of them runs quorate.

mod cleanup;
mod on_premises;
mod plumbing;
mod revisions;
mod stand_ins;
mod traces;
