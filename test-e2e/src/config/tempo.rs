//! The three paces. The etcd operator's own times are the same in all of them.

use std::time::Duration;

use super::pace::Pace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tempo {
    /// As on a cluster: a restarted etcd waits a minute for its ports.
    Real,
    /// etcd's ports are free at once, and machines boot sooner.
    Brisk,
    /// As brisk, but the installer pod is imitated, and etcd is probed sooner.
    Fast,
}

impl Tempo {
    /// For the stand-ins that remain: the cloud and the three kube operators.
    pub(crate) fn pace(self) -> Pace {
        let [boot, installer_pod, restart] = match self {
            Self::Real => [180, 40, 60],
            Self::Brisk => [120, 10, 10],
            Self::Fast => [30, 4, 4],
        }
        .map(Duration::from_secs);
        Pace { boot, installer_pod, restart, api_server_restart: restart, ..Pace::default() }
    }

    /// How long the imitation of an installer pod takes, where the real one does not run.
    pub(crate) fn imitated_installer(self) -> Option<Duration> {
        (self == Self::Fast).then_some(Duration::from_secs(8))
    }

    /// The most that a probe waits before its first request.
    pub(crate) fn longest_probe_delay(self) -> Duration {
        if self == Self::Fast { Duration::from_secs(4) } else { Duration::MAX }
    }

    pub(crate) fn keeps_ports_in_time_wait(self) -> bool {
        self == Self::Real
    }
}
