//! Puts OpenShift's revisions into a test's cluster.

use super::cluster::Cluster;
use crate::model::{EtcdOperator, KubeOperator, NodeRevision, Revisions};

impl Cluster {
    /// Every Node is at the latest revision, in etcd and in the API server.
    pub fn calm_down(&mut self) {
        let latest = self
            .snapshot
            .etcd_operator
            .iter()
            .flatten()
            .map(|it| it.status.latest_available_revision)
            .sum::<i64>()
            .max(1);
        let entry = |name: &String| NodeRevision {
            node_name: name.clone(),
            current_revision: latest,
            target_revision: 0,
        };
        let node_statuses =
            self.snapshot.nodes.iter().flatten().map(|node| entry(&node.metadata.name)).collect();
        let status = Revisions { latest_available_revision: latest, node_statuses, ..Default::default() };
        self.snapshot.kube_operators[0] = Ok(Some(KubeOperator { status: status.clone() }));
        self.snapshot.etcd_operator = Ok(Some(EtcdOperator { status, ..EtcdOperator::default() }));
    }

    pub fn etcd(&mut self) -> &mut Revisions {
        &mut self.snapshot.etcd_operator.as_mut().unwrap().as_mut().unwrap().status
    }

    pub fn api_server(&mut self) -> &mut Revisions {
        &mut self.snapshot.kube_operators[0].as_mut().unwrap().as_mut().unwrap().status
    }

    pub fn give_an_api_server(&mut self, name: &str) {
        let (node_name, current_revision) =
            (format!("node-{name}"), self.api_server().latest_available_revision);
        self.api_server().node_statuses.push(NodeRevision {
            node_name,
            current_revision,
            target_revision: 0,
        });
    }

    /// A master's entry for etcd. A Node that has none yet gets one at revision 0.
    pub fn entry(&mut self, name: &str) -> &mut NodeRevision {
        let (node_name, entries) = (format!("node-{name}"), &mut self.etcd().node_statuses);
        if entries.iter().all(|entry| entry.node_name != node_name) {
            entries.push(NodeRevision { node_name: node_name.clone(), ..NodeRevision::default() });
        }
        entries.iter_mut().find(|entry| entry.node_name == node_name).unwrap()
    }

    /// Starts a revision of etcd, with the installer on this master.
    pub fn start_revision_on(&mut self, name: &str) {
        self.etcd().latest_available_revision += 1;
        self.etcd().node_statuses.iter_mut().for_each(|entry| entry.target_revision = 0);
        self.entry(name).target_revision = self.etcd().latest_available_revision;
    }

    pub fn finish_revision_on(&mut self, name: &str) {
        let entry = self.entry(name);
        entry.current_revision = std::mem::take(&mut entry.target_revision);
    }

    /// Lets this many seconds pass, and gives the steps on Machines that follow.
    pub fn steps_after(&mut self, seconds: i64) -> Vec<String> {
        self.pass_time(seconds);
        self.settle()
            .into_iter()
            .filter(|step| !step.ends_with("control-plane") && !step.starts_with("Template"))
            .collect()
    }
}
