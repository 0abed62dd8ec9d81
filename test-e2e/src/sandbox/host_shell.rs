//! The commands that quorate tells a person to run on a master, or in its etcd pod. Each acts on the sandbox's etcd as
//! OpenShift's own does, mistakes included.

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::Sandbox;
use crate::host::process::Signal;
use crate::host::programs::Peers;
use crate::objects::object::Object;
use crate::state::instance::{Etcd, Instance, Power};
use crate::state::member::Change;
use crate::state::operand::Operand;

impl Sandbox {
    /// `host` is an address or a Node's name. Gives what the command prints.
    pub async fn run_on_host(&self, host: &str, words: &[&str]) -> Result<String> {
        let is_it = |it: &&Instance| it.node == host || it.address.to_string() == host;
        let instance = self.cluster().instances.iter().rfind(is_it).cloned();
        let instance = instance
            .filter(|it| it.power == Power::On)
            .with_context(|| format!("no route to host {host}"))?;
        let words = match words {
            ["sudo", "-E", rest @ ..] | ["sudo", rest @ ..] | rest => rest,
        };
        match words {
            ["true"] => Ok(String::new()),
            ["crictl", "ps", ..] => Ok("container".into()),
            ["crictl", "logs", _] => {
                Ok(std::fs::read_to_string(self.world.host.log_path(&instance.member_name()))?)
            }
            [
                "crictl",
                "exec",
                _,
                "env",
                "ETCDCTL_ENDPOINTS=https://localhost:2379",
                "etcdctl",
                "endpoint",
                "status",
                ..,
            ] => self.endpoint_status(&instance).await,
            ["etcdctl", "member", "list", ..] => Ok(self.member_list()),
            ["etcdctl", "member", "remove", id] => {
                let number = u64::from_str_radix(id, 16).context("bad member ID, expecting ID in Hex")?;
                ensure!(
                    self.cluster().members.iter().any(|it| it.id == number),
                    "etcdserver: member not found"
                );
                self.world.change_members(Change::Remove(number)).await?;
                Ok(format!("Member {id} removed from cluster"))
            }
            ["ls", script @ "/usr/local/bin/quorum-restore.sh"] => Ok((*script).into()),
            ["/usr/local/bin/disable-etcd.sh"] => {
                self.world.change_instance(&instance.machine, |it| {
                    (it.etcd_is_disabled, it.static_pods[Operand::Etcd as usize]) = (true, None);
                    it.kill_etcd();
                })?;
                Ok("...stopping etcd-pod.yaml".into())
            }
            ["/usr/local/bin/quorum-restore.sh"] => self.restore_quorum(&instance).await,
            _ => bail!(
                "the sandbox's hosts have only the commands that quorate prints for OpenShift 4.18 and newer"
            ),
        }
    }

    fn member_list(&self) -> String {
        let line = |it: &crate::state::member::Member| {
            format!(
                "{:x}, started, {}, https://{address}:2380, https://{address}:2379, {}",
                it.id,
                it.machine,
                !it.is_voter,
                address = it.address
            )
        };
        Vec::from_iter(self.cluster().members.iter().map(line)).join("\n")
    }

    async fn endpoint_status(&self, instance: &Instance) -> Result<String> {
        let status = self.ask_member(&instance.machine, "maintenance/status", json!({})).await;
        let status =
            status.context("context deadline exceeded; a sandbox that is --light has no etcd to ask")?;
        let (leads, learns) =
            (status["leader"] == status["header"]["member_id"], status["isLearner"] == true);
        let (term, index) = (status["raftTerm"].text(), status["raftIndex"].text());
        Ok(format!(
            "| IS LEADER | IS LEARNER | RAFT TERM | RAFT INDEX |\n| {leads:>9} | {learns:>10} | {term:>9} | {index:>10} |"
        ))
    }

    /// The script restarts the host's etcd with `--force-new-cluster`.
    async fn restore_quorum(&self, instance: &Instance) -> Result<String> {
        // It lets etcd end by itself. One that is killed has applied more than its log shows as committed, and the members
        // that join it then get other data.
        let Etcd::Answering(old) = &instance.etcd else { bail!("this host runs no etcd to restore") };
        // etcd waits for ever on a peer that is frozen, whose kernel still answers. Calls to a dead host time out.
        for other in &self.cluster().instances {
            self.world.change_instance(&other.machine, Instance::kill_frozen_programs)?;
        }
        old.signal(Signal::TERM);
        self.eventually("etcd to end", async || !old.is_running()).await;
        self.world.change_instance(&instance.machine, |instance| {
            instance.kill_etcd();
            let process =
                self.world.host.start_etcd(&instance.member_name(), instance.address, Peers::Abandoned)?;
            instance.set_etcd(Etcd::Starting(process));
            Ok("starting restore-etcd static pod".into())
        })?
    }
}
