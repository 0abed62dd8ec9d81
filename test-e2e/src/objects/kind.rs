//! The kinds of object that the sandbox knows, and their paths in the API.

use serde_json::Value;

use super::object::Object;

pub const NAMESPACE: &str = "openshift-machine-api";
pub const ETCD_NAMESPACE: &str = "openshift-etcd";
pub const CONFIG_NAMESPACE: &str = "openshift-config-managed";

/// A kind, with the namespace in which its objects are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub namespace: Option<&'static str>,
}

const MACHINE_API: &str = "machine.openshift.io/v1beta1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const IPAM: &str = "ipam.cluster.x-k8s.io/v1beta1";
const METAL3: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const FENCE_AGENTS: &str = "fence-agents-remediation.medik8s.io/v1alpha1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

macro_rules! kinds {
    ($($constant:ident: $api_version:expr, $name:literal, $plural:literal, $namespace:expr;)*) => {
        impl Kind {
            $(pub const $constant: Self =
                Self { api_version: $api_version, name: $name, plural: $plural, namespace: $namespace };)*
            const ALL: &[Self] = &[$(Self::$constant),*];
        }
    };
}

kinds! {
    CONTROL_PLANE: MACHINE_API, "ControlPlane", "controlplanes", Some(NAMESPACE);
    MACHINE: MACHINE_API, "Machine", "machines", Some(NAMESPACE);
    MACHINE_SET: MACHINE_API, "MachineSet", "machinesets", Some(NAMESPACE);
    HEALTH_CHECK: MACHINE_API, "MachineHealthCheck", "machinehealthchecks", Some(NAMESPACE);
    REPAIR_REQUEST: MACHINE_API, "ControlPlaneRemediation", "controlplaneremediations", Some(NAMESPACE);
    REPAIR_TEMPLATE:
        MACHINE_API, "ControlPlaneRemediationTemplate", "controlplaneremediationtemplates", Some(NAMESPACE);
    CONTROL_PLANE_MACHINE_SET:
        "machine.openshift.io/v1", "ControlPlaneMachineSet", "controlplanemachinesets", Some(NAMESPACE);
    INFRASTRUCTURE: "config.openshift.io/v1", "Infrastructure", "infrastructures", None;
    CLUSTER_VERSION: "config.openshift.io/v1", "ClusterVersion", "clusterversions", None;
    CLUSTER_OPERATOR: "config.openshift.io/v1", "ClusterOperator", "clusteroperators", None;
    FEATURE_GATE: "config.openshift.io/v1", "FeatureGate", "featuregates", None;
    DNS: "config.openshift.io/v1", "DNS", "dnses", None;
    NETWORK: "config.openshift.io/v1", "Network", "networks", None;
    API_SERVER_CONFIG: "config.openshift.io/v1", "APIServer", "apiservers", None;
    SERVICE_MONITOR: "monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", Some(NAMESPACE);
    PROXY: "config.openshift.io/v1", "Proxy", "proxies", None;
    ETCD: "operator.openshift.io/v1", "Etcd", "etcds", None;
    API_SERVER: "operator.openshift.io/v1", "KubeAPIServer", "kubeapiservers", None;
    CONTROLLER_MANAGER: "operator.openshift.io/v1", "KubeControllerManager", "kubecontrollermanagers", None;
    SCHEDULER: "operator.openshift.io/v1", "KubeScheduler", "kubeschedulers", None;
    MACHINE_CONFIG_POOL: "machineconfiguration.openshift.io/v1", "MachineConfigPool", "machineconfigpools", None;
    NODE_HEALTH_CHECK: "remediation.medik8s.io/v1alpha1", "NodeHealthCheck", "nodehealthchecks", None;
    ADDRESS_CLAIM: IPAM, "IPAddressClaim", "ipaddressclaims", Some(NAMESPACE);
    ADDRESS: IPAM, "IPAddress", "ipaddresses", Some(NAMESPACE);
    HOST: "metal3.io/v1alpha1", "BareMetalHost", "baremetalhosts", Some(NAMESPACE);
    METAL3_REMEDIATION: METAL3, "Metal3Remediation", "metal3remediations", Some(NAMESPACE);
    METAL3_TEMPLATE: METAL3, "Metal3RemediationTemplate", "metal3remediationtemplates", Some(NAMESPACE);
    FENCE_REMEDIATION: FENCE_AGENTS, "FenceAgentsRemediation", "fenceagentsremediations", Some(NAMESPACE);
    FENCE_TEMPLATE:
        FENCE_AGENTS, "FenceAgentsRemediationTemplate", "fenceagentsremediationtemplates", Some(NAMESPACE);
    NODE: "v1", "Node", "nodes", None;
    NAMESPACE: "v1", "Namespace", "namespaces", None;
    POD: "v1", "Pod", "pods", Some(ETCD_NAMESPACE);
    CONFIG_MAP: "v1", "ConfigMap", "configmaps", Some(ETCD_NAMESPACE);
    BUDGET: "policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", Some(ETCD_NAMESPACE);
    EVENT: "v1", "Event", "events", Some(NAMESPACE);
    SECRET: "v1", "Secret", "secrets", Some(NAMESPACE);
    SERVICE: "v1", "Service", "services", Some(NAMESPACE);
    SERVICE_ACCOUNT: "v1", "ServiceAccount", "serviceaccounts", Some(NAMESPACE);
    DEPLOYMENT: "apps/v1", "Deployment", "deployments", Some(NAMESPACE);
    LEASE: "coordination.k8s.io/v1", "Lease", "leases", Some(NAMESPACE);
    ROLE: RBAC, "Role", "roles", Some(NAMESPACE);
    ROLE_BINDING: RBAC, "RoleBinding", "rolebindings", Some(NAMESPACE);
    CLUSTER_ROLE: RBAC, "ClusterRole", "clusterroles", None;
    CLUSTER_ROLE_BINDING: RBAC, "ClusterRoleBinding", "clusterrolebindings", None;
    CRD: "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", None;
    POLICY: ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", None;
    POLICY_BINDING: ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", None;
    VALIDATING_WEBHOOK: ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", None;
    MUTATING_WEBHOOK: ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", None;
}

impl Kind {
    pub const fn within(self, namespace: &'static str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    pub const fn everywhere(self) -> Self {
        Self { namespace: None, ..self }
    }

    pub fn of(object: &Value) -> anyhow::Result<Self> {
        let known = Self::ALL.iter().find(|kind| object["kind"] == kind.name).copied();
        known.ok_or_else(|| {
            anyhow::anyhow!("the sandbox does not know the kind {}; use kubectl", object["kind"])
        })
    }

    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn crd_name(self) -> String {
        format!("{}.{}", self.plural, self.group())
    }

    pub fn collection(self) -> String {
        self.collection_in(self.namespace)
    }

    pub fn path(self, name: &str) -> String {
        format!("{}/{name}", self.collection())
    }

    /// An object's own namespace wins over the kind's.
    pub(crate) fn collection_of(self, object: &Value) -> String {
        self.collection_in(object["metadata"]["namespace"].as_str().or(self.namespace))
    }

    pub(crate) fn path_of(self, object: &Value) -> String {
        format!("{}/{}", self.collection_of(object), object.name())
    }

    fn collection_in(self, namespace: Option<&str>) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}
