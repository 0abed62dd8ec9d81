//! The names of the stand-ins, by which a test switches them off and on.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum StandIn {
    /// The machine controller: instances, phases, the drain and the hooks.
    Provider,
    /// The MachineSet controller.
    MachineSets,
    /// The MachineHealthCheck controller.
    HealthChecks,
    /// etcd's hook, members, endpoints, guards, budget and revisions.
    EtcdOperator,
    /// The revisions of the API server, the controller manager and the scheduler.
    KubeOperators,
    /// Deletes the Node of a terminated instance.
    CloudController,
    /// Nodes and pods.
    Kubelet,
    /// The bare-metal operator, which powers, provisions and wipes hosts.
    Hosts,
    /// Reboots a host and deletes its Node, for a Metal3Remediation.
    Metal3Remediator,
    /// Reboots an instance and deletes its pods, for a FenceAgentsRemediation.
    FenceAgents,
    /// An admin who keeps HAProxy's servers in step. It is off unless asked for.
    #[value(skip)]
    Balancer,
    /// Gives a Deployment's pods their Nodes.
    #[value(skip)]
    Scheduler,
    /// Runs a Deployment's pods.
    #[value(skip)]
    Containers,
}

pub const ALL: [StandIn; 13] = [
    StandIn::Provider,
    StandIn::MachineSets,
    StandIn::HealthChecks,
    StandIn::EtcdOperator,
    StandIn::KubeOperators,
    StandIn::CloudController,
    StandIn::Kubelet,
    StandIn::Hosts,
    StandIn::Metal3Remediator,
    StandIn::FenceAgents,
    StandIn::Balancer,
    StandIn::Scheduler,
    StandIn::Containers,
];
