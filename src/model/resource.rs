//! The kinds of object that quorate reads or writes.

use quorate_api::names;

/// A kind, and where the API server keeps it. Every part is fit to stand in a URL. kube's `ApiResource` owns its
/// strings, so it could be neither a constant nor a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    const fn new(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self { group, version, kind, plural }
    }

    pub const CONTROL_PLANES: Self =
        Self::new("machine.openshift.io", "v1beta1", "ControlPlane", "controlplanes");
    pub const MACHINES: Self = Self::new("machine.openshift.io", "v1beta1", "Machine", "machines");
    pub const MACHINE_SETS: Self = Self::new("machine.openshift.io", "v1beta1", "MachineSet", "machinesets");
    pub const HEALTH_CHECKS: Self =
        Self::new("machine.openshift.io", "v1beta1", "MachineHealthCheck", "machinehealthchecks");
    pub const CONTROL_PLANE_MACHINE_SETS: Self =
        Self::new("machine.openshift.io", "v1", "ControlPlaneMachineSet", "controlplanemachinesets");
    pub const NODE_HEALTH_CHECKS: Self =
        Self::new("remediation.medik8s.io", "v1alpha1", "NodeHealthCheck", "nodehealthchecks");
    pub const REPAIR_REQUESTS: Self =
        Self::new("machine.openshift.io", "v1beta1", names::REPAIR_REQUEST_KIND, "controlplaneremediations");
    pub const REPAIR_TEMPLATES: Self = Self::new(
        "machine.openshift.io",
        "v1beta1",
        names::REPAIR_TEMPLATE_KIND,
        "controlplaneremediationtemplates",
    );
    pub const METAL3_REQUESTS: Self =
        Self::new("infrastructure.cluster.x-k8s.io", "v1beta1", "Metal3Remediation", "metal3remediations");
    pub const NODES: Self = Self::new("", "v1", "Node", "nodes");
    pub const NODE_METRICS: Self = Self::new("metrics.k8s.io", "v1beta1", "NodeMetrics", "nodes");
    pub const PODS: Self = Self::new("", "v1", "Pod", "pods");
    pub const CONFIG_MAPS: Self = Self::new("", "v1", "ConfigMap", "configmaps");
    pub const SECRETS: Self = Self::new("", "v1", "Secret", "secrets");
    pub const PROXIES: Self = Self::new("config.openshift.io", "v1", "Proxy", "proxies");
    pub const CRON_JOBS: Self = Self::new("batch", "v1", "CronJob", "cronjobs");
    pub const EVENTS: Self = Self::new("", "v1", "Event", "events");
    pub const BUDGETS: Self = Self::new("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets");
    pub const ETCDS: Self = Self::new("operator.openshift.io", "v1", "Etcd", "etcds");
    pub const KUBE_API_SERVERS: Self =
        Self::new("operator.openshift.io", "v1", "KubeAPIServer", "kubeapiservers");
    pub const KUBE_CONTROLLER_MANAGERS: Self =
        Self::new("operator.openshift.io", "v1", "KubeControllerManager", "kubecontrollermanagers");
    pub const KUBE_SCHEDULERS: Self =
        Self::new("operator.openshift.io", "v1", "KubeScheduler", "kubeschedulers");
    pub const MACHINE_CONFIGURATIONS: Self =
        Self::new("operator.openshift.io", "v1", "MachineConfiguration", "machineconfigurations");
    pub const INFRASTRUCTURES: Self =
        Self::new("config.openshift.io", "v1", "Infrastructure", "infrastructures");
    pub const CLUSTER_VERSIONS: Self =
        Self::new("config.openshift.io", "v1", "ClusterVersion", "clusterversions");
    pub const CONFIG_POOLS: Self =
        Self::new("machineconfiguration.openshift.io", "v1", "MachineConfigPool", "machineconfigpools");
    pub const HOSTS: Self = Self::new("metal3.io", "v1alpha1", "BareMetalHost", "baremetalhosts");
    pub const ADDRESS_CLAIMS: Self =
        Self::new("ipam.cluster.x-k8s.io", "v1beta1", "IPAddressClaim", "ipaddressclaims");
    pub const ADDRESSES: Self = Self::new("ipam.cluster.x-k8s.io", "v1beta1", "IPAddress", "ipaddresses");
    pub const LEASES: Self = Self::new("coordination.k8s.io", "v1", "Lease", "leases");
    pub const ACCESS_REVIEWS: Self =
        Self::new("authorization.k8s.io", "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.into() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn group_path(&self) -> String {
        format!("{}/{}", if self.group.is_empty() { "/api" } else { "/apis" }, self.api_version())
    }

    pub fn path(&self, namespace: Option<&str>) -> String {
        let namespace = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("{}{namespace}/{}", self.group_path(), self.plural)
    }
}

/// As kubectl names it: `machines.machine.openshift.io`.
impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.group {
            "" => f.write_str(self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}
