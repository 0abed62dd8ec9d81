//! How long things take in a sandbox.

use std::time::Duration;

/// The defaults are OpenShift's times at about 3 ms to the second. Each comment gives the real time.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// From a new instance to its Node: 3 min.
    pub boot: Duration,
    /// From a Node's `targetRevision` to the restart: 40 s.
    pub installer_pod: Duration,
    /// For etcd, the controller manager or the scheduler: 45 s. A real etcd takes its own time on top.
    pub restart: Duration,
    /// For an API server: over a minute.
    pub api_server_restart: Duration,
    /// For a guard to notice that its member has stopped: 15 s.
    pub guard_fails_after: Duration,
    /// For a guard to notice that its member is back: 5 s.
    pub guard_recovers_after: Duration,
    /// How old the member health that the quorum check reads may be: 60 s.
    pub health_cache: Duration,
    /// From the first calm after a Node has gone to the revision that drops its certificates: 24 to 73 s.
    pub certificate_pruning: Duration,
    /// Before each of the three etcd revisions that a new Node brings: about 20 s.
    pub new_node_revision: Duration,
    /// For a removal whose health checks wait for a dead member: 60 to 125 s.
    pub dead_member_removal: Duration,
    /// For a BareMetalHost to be inspected, to be given an image, or to be wiped: 5 min or more each.
    pub host_step: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            boot: Duration::from_millis(500),
            installer_pod: Duration::from_millis(100),
            restart: Duration::from_millis(120),
            api_server_restart: Duration::from_millis(200),
            guard_fails_after: Duration::from_millis(40),
            guard_recovers_after: Duration::from_millis(15),
            health_cache: Duration::from_millis(180),
            certificate_pruning: Duration::from_millis(220),
            new_node_revision: Duration::from_millis(60),
            dead_member_removal: Duration::from_millis(375),
            host_step: Duration::from_millis(500),
        }
    }
}
