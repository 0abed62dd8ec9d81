//! What a test can ask of a stacked master's real etcd, and do to it.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Sandbox;
use crate::host::api::Call;
use crate::host::http::Endpoint;

use crate::objects::kind::{ETCD_NAMESPACE, Kind};
use crate::objects::object::{Object, try_parse_yaml};

use crate::world::membership::post;

const ACCESS: &str = include_str!("../../../manifests/etcd-access/rbac.yaml");

/// One member's line of `etcdctl endpoint status`. The greater has the newer data.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RaftPosition {
    pub term: u64,
    pub index: u64,
    /// The Machine that it takes for the leader.
    pub leader: Option<String>,
}

impl Sandbox {
    /// Applies the `etcd-access` component.
    pub async fn grant_etcd_access(&self) {
        for object in self.must(try_parse_yaml(ACCESS)) {
            self.create(&object).await;
        }
    }

    /// Puts a new client certificate where OpenShift keeps it, and returns its key.
    pub async fn issue_etcd_client_certificate(&self, has_expired: bool) -> String {
        let pki = self.must(self.world.host.etcd_pki.as_ref().context("ask for Config::secure_etcd"));
        let pair = self.must(pki.client(has_expired));
        for (kind, name, field, data) in [
            (Kind::CONFIG_MAP, "etcd-ca-bundle", "data", json!({"ca-bundle.crt": pki.authority})),
            (
                Kind::SECRET,
                "etcd-client",
                "stringData",
                json!({"tls.crt": pair.certificate, "tls.key": pair.key}),
            ),
        ] {
            let object =
                json!({"apiVersion": "v1", "kind": kind.name, "metadata": {"name": name}, field: data});
            let path = kind.within(ETCD_NAMESPACE).path(name) + "?fieldManager=etcd-operator&force=true";
            self.must(
                self.send_until_answered(Call::Apply(&object), &path)
                    .await
                    .and_then(|reply| reply.into_result()),
            );
        }
        pair.key
    }

    /// None while its etcd does not answer.
    pub async fn raft_position(&self, machine: &str) -> Option<RaftPosition> {
        let status = self.ask_member(machine, "maintenance/status", json!({})).await.ok()?;
        let number = |field: &str| status[field].text().parse().unwrap_or_default();
        let leader = self.cluster().members.into_iter().find(|member| member.id == number("leader"));
        Some(RaftPosition {
            term: number("raftTerm"),
            index: number("raftIndex"),
            leader: leader.map(|it| it.machine),
        })
    }

    pub async fn make_etcd_leader(&self, machine: &str) {
        self.eventually(&format!("{machine} to lead etcd"), async || {
            let leader = self.raft_position(machine).await.and_then(|position| position.leader);
            let (Some(leader), Some(heir)) = (leader, self.cluster().member_of(machine).cloned()) else {
                return false;
            };
            let target = json!({"targetID": heir.id.to_string()});
            leader == machine
                || self.ask_member(&leader, "maintenance/transfer-leadership", target).await.is_ok()
        })
        .await;
    }

    /// While it is raised, etcd takes no write.
    pub async fn set_no_space_alarm(&self, via: &str, member: u64, is_raised: bool) {
        let action = if is_raised { "ACTIVATE" } else { "DEACTIVATE" };
        let alarm = json!({"action": action, "memberID": member.to_string(), "alarm": "NOSPACE"});
        self.eventually("the alarm", async || {
            self.ask_member(via, "maintenance/alarm", alarm.clone()).await.is_ok()
        })
        .await;
    }

    pub(super) async fn ask_member(&self, machine: &str, call: &str, body: Value) -> Result<Value> {
        let address = self.cluster().instance(machine).context("no such instance")?.address;
        post(
            &Endpoint::plain((address, self.world.host.network.etcd_client_port)),
            &format!("/v3/{call}"),
            body,
        )
        .await
    }
}
