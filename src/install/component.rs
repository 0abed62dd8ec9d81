//! The folders of manifests/ that add to the rest, or take from it.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Component {
    /// Alerts, and a ServiceMonitor. A first install has it if the cluster serves those kinds
    Monitoring,
    /// A dashboard, for OpenShift's console and for Grafana
    Dashboard,
    /// Cloud credentials of quorate's own, for load balancers
    CloudCredentials,
    /// etcd's client certificate, for manageMembers. It can read every Secret
    EtcdAccess,
    #[value(skip)]
    Before4_17,
    #[value(skip)]
    Before4_13,
}

impl Component {
    /// Those that a person chooses. The cluster's version decides the others.
    pub fn optional() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    /// Its folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Monitoring => "monitoring",
            Self::Dashboard => "dashboard",
            Self::CloudCredentials => "cloud-credentials",
            Self::EtcdAccess => "etcd-access",
            Self::Before4_17 => "before-4.17",
            Self::Before4_13 => "before-4.13",
        }
    }
}
