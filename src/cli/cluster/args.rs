use std::path::PathBuf;

use clap::Args;

use crate::{
    client::Connection,
    model::{ObjectName, Scope, is_object_name},
};

#[derive(Args)]
#[command(next_help_heading = "Cluster options")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's own account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the Machines and the ControlPlane
    #[arg(short, long, global = true, default_value_t = Scope::default().namespace, value_parser = namespace)]
    namespace: String,
    /// The PodDisruptionBudget of etcd's guard pods
    #[arg(long, global = true, value_name = "NAMESPACE/NAME", default_value_t = Scope::default().budget)]
    guard_pdb: ObjectName,
}

impl ClusterArgs {
    pub fn connection(&self) -> Connection {
        Connection::new(self.kubeconfig.clone(), self.context.clone())
    }

    pub fn scope(&self) -> Scope {
        Scope { namespace: self.namespace.clone(), budget: self.guard_pdb.clone() }
    }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_object_name(text).then(|| text.into()).ok_or("a namespace has lower-case letters, digits and dashes")
}
