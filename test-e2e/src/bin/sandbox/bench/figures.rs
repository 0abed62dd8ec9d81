//! What the benchmark measures of one controller.

use std::time::Duration;

use super::gauges::Memory;

pub const HEARTBEATS: usize = 500;

/// What one controller did on one size of cluster.
pub struct Figures {
    pub memory: Memory,
    /// Neither time is taken with no workers.
    pub idle_cpu: Duration,
    pub heartbeat_cpu: Duration,
    pub changes: Vec<Timing>,
}

/// How long status took to show a change of a Machine.
pub struct Timing {
    /// From when the same client's watch showed the change.
    pub since_stored: Duration,
    pub since_sent: Duration,
}
