//! Names, labels, annotations and hooks that are part of quorate's contract.

/// The only name that a ControlPlane may have.
pub const CONTROL_PLANE: &str = "cluster";
/// The namespace of the Machine API, and so of the ControlPlane.
pub const NAMESPACE: &str = "openshift-machine-api";
/// The MachineHealthCheck that quorate keeps, and that check's template.
pub const HEALTH_CHECK: &str = "control-plane";
/// The kind of the request with which the health check asks for a repair. It is named after the Machine.
pub const REPAIR_REQUEST_KIND: &str = "ControlPlaneRemediation";
/// The kind of the template from which the health check makes one.
pub const REPAIR_TEMPLATE_KIND: &str = "ControlPlaneRemediationTemplate";

/// What every label, annotation and finalizer of quorate's starts with.
pub const PREFIX: &str = "controlplane.machine.openshift.io/";
/// Keeps the ControlPlane until the masters are handed back.
pub const FINALIZER: &str = "controlplane.machine.openshift.io/opt-out";
/// On a master's Node: keeps it, once it is deleted, until etcd can do without it.
pub const NODE_FINALIZER: &str = "controlplane.machine.openshift.io/etcd-quorum";
/// In a MachineSet's template, with a value that no Machine may have: the set makes no Machine for now.
pub const CLOSED_LABEL: &str = "controlplane.machine.openshift.io/closed";
/// That value. Its spaces make it invalid, and the API server's refusal quotes it.
pub const CLOSED_VALUE: &str = "invalid on purpose: quorate keeps the next Machine back";
/// The number of a master's slot, on its Machine and its MachineSet.
pub const SLOT_LABEL: &str = "controlplane.machine.openshift.io/slot";
/// Stands in for the slot label while a master's successor is being made.
pub const REPLACING_SLOT_LABEL: &str = "controlplane.machine.openshift.io/replacing-slot";
/// On a Machine, with any value: replace it once.
pub const REPLACE_ANNOTATION: &str = "controlplane.machine.openshift.io/replace";
/// Starts a value of that annotation which ends in a number: the successor's name is to end in that number too.
pub const INDEX_PREFIX: &str = "index=";
/// On a Machine that is to be replaced: why, for the history. On the ControlPlane, a digest of the template comes first.
pub const REASON_ANNOTATION: &str = "controlplane.machine.openshift.io/reason";
/// On the ControlPlane, with any value: before adoption, delete an Active ControlPlaneMachineSet and keep its masters.
pub const TAKE_OVER_ANNOTATION: &str = "controlplane.machine.openshift.io/take-over";
/// On a Machine, with any value: its master did not survive a loss of quorum, so replace it even while standing down.
pub const LOST_ANNOTATION: &str = "controlplane.machine.openshift.io/lost";
/// On a Machine, with a size: replace it with one of that size, though the masters' present use would overload that.
pub const ALLOW_OVERLOAD_ANNOTATION: &str = "controlplane.machine.openshift.io/allow-overload";
/// On a Machine, with any value: replace it, though its successor would lack what was changed in place.
pub const DISCARD_CHANGES_ANNOTATION: &str = "controlplane.machine.openshift.io/discard-changes";
/// On a Machine, with any value: a person has put it in the API's load balancer, which quorate does not manage.
pub const IN_BALANCER_ANNOTATION: &str = "controlplane.machine.openshift.io/in-load-balancer";
/// On the ControlPlane, with any new value: try a rolled-back change again.
pub const RETRY_ANNOTATION: &str = "controlplane.machine.openshift.io/retry";
/// On the ControlPlane, with its `metadata.generation`: what that spec asks for may start outside the windows.
pub const START_NOW_ANNOTATION: &str = "controlplane.machine.openshift.io/start-now";
/// On the ControlPlane, with any value: an admin's pause of repair, which outlasts the MachineHealthCheck.
pub const REPAIR_PAUSED_ANNOTATION: &str = "controlplane.machine.openshift.io/repair-paused";
/// On the Lease: the version of the controller that last wrote it.
pub const VERSION_ANNOTATION: &str = "controlplane.machine.openshift.io/version";
/// On the Lease: the Node that its holder runs on.
pub const NODE_ANNOTATION: &str = "controlplane.machine.openshift.io/node";

/// The owner of both lifecycle hooks.
pub const HOOK_OWNER: &str = "quorate";
/// The preDrain hook: holds a deleting master until etcd can do without it.
pub const QUORUM_HOOK: &str = "ControlPlaneQuorum";
/// The preTerminate hook: keeps the instance until the load balancers have let go of it.
pub const DEPARTURE_HOOK: &str = "ControlPlaneDeparture";

/// The name of a slot's MachineSet.
pub fn machine_set(cluster_id: &str, slot: u8) -> String {
    format!("{cluster_id}-master-{slot}-controlplane")
}

/// That name on PowerVS, where the usual one would make the Machines' names too long.
pub fn short_machine_set(cluster_id: &str, slot: u8) -> String {
    format!("{cluster_id}-master-{slot}-cp")
}

/// The slot that a MachineSet of this name would serve.
pub fn slot_of_machine_set(name: &str) -> Option<u8> {
    let (_, slot) =
        name.strip_suffix("-controlplane").or(name.strip_suffix("-cp"))?.rsplit_once("-master-")?;
    slot.parse().ok()
}
