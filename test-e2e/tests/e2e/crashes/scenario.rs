//! The procedures that quorate is killed in, each played to its end.

use quorate_e2e::{Cluster, EtcdStep, Kind, Object, Operand, Provisioning, Remediator};
use serde_json::json;

use crate::{
    support::on_premises::{backdate_death, first_try, spare},
    support::rig::*,
    support::workers_check::add_workers_check,
};

#[derive(Clone, Copy, Debug)]
pub enum Scenario {
    Adoption,
    Replacement,
    Rollback,
    OptOut,
    Growth,
    Shrink,
    /// The fourth master cannot be made.
    FailedGrowth,
    Autoscaling,
    /// Beside a NodeHealthCheck of the workers, so that quorate does the deleting.
    OwnRepair,
    SpareAddress,
    CuredByReboot,
    NotCuredByReboot,
    /// A master dies during a revision, with `manageMembers`.
    MemberRemoval,
    /// Two masters are lost, the third is restored, and the two are marked.
    Recovery,
}

fn is_at_rest(cluster: &Cluster, masters: usize) -> bool {
    let mut actions = cluster.status()["reconcileActions"].as_object().into_iter().flatten();
    cluster.is_whole(masters)
        && cluster.reads("RepairAllowed").starts_with("True")
        && actions.all(|(_, action)| action["status"] == "True")
}

async fn wait_for_rest(rig: &Rig, masters: usize, has_ended: impl Fn(&Cluster) -> bool) {
    rig.wait_for("the scenario's end", |cluster| has_ended(cluster) && is_at_rest(cluster, masters)).await;
}

async fn wait_until_gone(rig: &Rig, machines: &[&str]) {
    wait_for_rest(rig, 3, |cluster| machines.iter().all(|name| cluster.machine(name).is_none())).await;
}

impl Scenario {
    pub async fn play(self, rig: &Rig) {
        let [a, b, c] = rig.first_masters();
        match self {
            Self::Adoption => {
                rig.apply_control_plane(json!({"rollout": {"maxAttempts": 1, "settleTime": SETTLE_TIME}}))
                    .await;
                wait_for_rest(rig, 3, |_| true).await;
            }
            Self::Replacement => {
                rig.ask_to_replace(a).await;
                wait_until_gone(rig, &[a]).await;
            }
            Self::Rollback => {
                rig.break_provisioning(Provisioning::Fails("no such size"));
                let template = json!({"instanceType": "m6i.4xlarge"});
                rig.edit(json!({"rollout": {"strategy": "RollingUpdate"}, "template": template})).await;
                wait_for_rest(rig, 3, |cluster| cluster.reads("Progressing") == "False RolledBack").await;
            }
            Self::OptOut => {
                rig.delete(Kind::CONTROL_PLANE, "cluster").await;
                rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
            }
            Self::Growth | Self::Shrink => {
                let masters = if matches!(self, Self::Growth) { 5 } else { 3 };
                rig.edit(json!({"replicas": masters})).await;
                wait_for_rest(rig, masters, |_| true).await;
            }
            Self::FailedGrowth => {
                rig.break_provisioning(Provisioning::Fails("sold out"));
                rig.edit(json!({"replicas": 5})).await;
                wait_for_rest(rig, 3, |cluster| cluster.reads("Progressing") == "False RolledBack").await;
            }
            Self::Autoscaling => {
                rig.add_worker_nodes(0..2).await;
                let sizes =
                    json!([{"maxWorkers": 1, "instanceType": "m6i.xlarge"}, {"instanceType": "m6i.2xlarge"}]);
                let autoscaling = json!({"sizes": sizes, "scaleUpAfter": "1s"});
                rig.edit(json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": autoscaling})).await;
                wait_for_rest(rig, 3, |cluster| cluster.sizes() == ["m6i.2xlarge"; 3]).await;
            }
            Self::OwnRepair => {
                rig.edit(json!({"repair": {"unhealthyAfter": "1s"}})).await;
                add_workers_check(rig).await;
                rig.kill(b).await;
                wait_until_gone(rig, &[b]).await;
            }
            Self::SpareAddress => {
                rig.edit(json!({"spareAddresses": [spare(rig)]})).await;
                rig.ask_to_replace(a).await;
                wait_until_gone(rig, &[a]).await;
            }
            Self::CuredByReboot => {
                rig.edit(json!({"repair": first_try(Remediator::Metal3, "10m")})).await;
                rig.kill(a).await;
                backdate_death(rig, a).await;
                wait_for_rest(rig, 3, |cluster| cluster.status()["firstTries"][0]["state"] == "Cured").await;
                rig.settle().await;
            }
            Self::NotCuredByReboot => {
                rig.kill_for_good(b).await;
                backdate_death(rig, b).await;
                rig.wait_for("the remediator to delete B's Node", |cluster| cluster.node_of(b).is_none())
                    .await;
                rig.edit(json!({"repair": {"firstTry": {"timeout": "1s"}, "wipeHosts": true}})).await;
                wait_until_gone(rig, &[b]).await;
            }
            Self::MemberRemoval => {
                rig.grant_etcd_access().await;
                rig.issue_etcd_client_certificate(false).await;
                let repair = json!({"unhealthyAfter": "2s", "stuckAfter": "3s"});
                rig.edit(json!({"etcd": {"manageMembers": true}, "repair": repair})).await;
                rig.hold_etcd_for(EtcdStep::Revision, a);
                rig.request_revision(Operand::Etcd);
                rig.wait_for("the installer to reach A", |it| it.installing_on(Operand::Etcd) == Some(a))
                    .await;
                rig.kill(a).await;
                wait_until_gone(rig, &[a]).await;
            }
            Self::Recovery => {
                [b, c].into_iter().for_each(|name| rig.power_off(name));
                let host = rig.cluster().instance(a).unwrap().address.to_string();
                rig.run_on_host(&host, &["/usr/local/bin/quorum-restore.sh"]).await.unwrap();
                rig.wait_for("the dead Nodes to be missed", |cluster| {
                    let ready = cluster.master_nodes().into_iter().filter(|node| node.is("Ready"));
                    ready.count() == 1 && cluster.status()["voters"] == 1
                })
                .await;
                for name in [b, c] {
                    rig.patch(
                        Kind::MACHINE,
                        name,
                        json!({"metadata": {"annotations": {format!("{PREFIX}lost"): ""}}}),
                    )
                    .await;
                }
                wait_until_gone(rig, &[b, c]).await;
            }
        }
        // Status has shown the end. quorate may yet be killed, or have no ControlPlane, so no pass can be waited for.
        rig.proxy().wait_until_quiet(A_WHILE).await;
        // The observer takes the loss of quorum that a recovery begins with for a violation.
        if !matches!(self, Self::Recovery) {
            rig.observations().assert_safe();
        }
    }
}
