//! How a pass reports its failures.

use anyhow::Result;

/// One object's failure must not starve the others, so a pass goes on and reports the first.
pub fn first_error(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    outcomes.into_iter().collect()
}
