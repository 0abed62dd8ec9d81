//! etcd's member list: real in stacked mode, and kept in memory in light mode.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::World;
use crate::config::Mode;
use crate::host::http::Endpoint;
use crate::host::random::random;
use crate::lock::lock;
use crate::objects::object::Object;
use crate::state::member::{Change, Entry};

/// A call can hang while etcd elects a leader. Its caller tries again.
const TIMEOUT: Duration = Duration::from_secs(2);

impl World {
    pub fn most_learners(&self, desired_voters: usize) -> usize {
        match self.config.mode {
            Mode::Light => desired_voters,
            // etcd's own default.
            Mode::Stacked | Mode::OpenShift => 1,
        }
    }

    pub async fn change_members(&self, change: Change) -> Result<()> {
        let _turn = self.membership_turn.lock().await;
        match self.config.mode {
            Mode::Light => self.simulate(change),
            Mode::Stacked | Mode::OpenShift => self.ask_etcd(change).await,
        }
    }

    /// Reads the real list, to see changes whose reply was lost and those made by others.
    pub async fn refresh_members(&self) -> Result<()> {
        let _turn = self.membership_turn.lock().await;
        let etcd = self.live_voter(None)?;
        // A member lists what it has applied, and a linearizable read makes it catch up first.
        post(&etcd, "/v3/kv/range", json!({"key": "AA=="})).await?;
        self.adopt_list(&post(&etcd, "/v3/cluster/member/list", json!({})).await?)
    }

    fn simulate(&self, change: Change) -> Result<()> {
        ensure!(self.cluster().has_quorum(), "etcd has no quorum");
        let mut hardware = lock(&self.hardware);
        match change {
            Change::AddLearner(address) => {
                let instance = hardware.newest_at(address);
                hardware.entries.push(Entry {
                    id: random(),
                    address,
                    is_voter: false,
                    has_started: true,
                    instance,
                });
            }
            Change::Promote(id) => {
                let entry = hardware.entries.iter_mut().find(|entry| entry.id == id);
                entry.context("no such member")?.is_voter = true;
            }
            Change::Remove(id) => hardware.entries.retain(|entry| entry.id != id),
        }
        drop(hardware);
        self.changed();
        Ok(())
    }

    async fn ask_etcd(&self, change: Change) -> Result<()> {
        let (verb, body, subject) = match change {
            Change::AddLearner(address) => {
                ("add", json!({"peerURLs": [self.host.peer_url(address)], "isLearner": true}), None)
            }
            Change::Promote(id) => ("promote", json!({"ID": id.to_string()}), Some(id)),
            Change::Remove(id) => ("remove", json!({"ID": id.to_string()}), Some(id)),
        };
        self.adopt_list(&post(&self.live_voter(subject)?, &format!("/v3/cluster/member/{verb}"), body).await?)
    }

    pub fn live_voter(&self, except: Option<u64>) -> Result<Endpoint> {
        let cluster = self.cluster();
        let voter = cluster.voting_members().find(|member| member.is_live && Some(member.id) != except);
        let founder = cluster.instances.first().filter(|_| cluster.members.is_empty());
        let address = voter.map(|member| member.address).or(founder.map(|instance| instance.address));
        Ok(Endpoint::plain((address.context("no voter is alive")?, self.host.network.etcd_client_port)))
    }

    fn adopt_list(&self, reply: &Value) -> Result<()> {
        let mut hardware = lock(&self.hardware);
        let parse = |member: &Value| {
            let peer: std::net::SocketAddrV4 =
                member["peerURLs"][0].text().rsplit('/').next().unwrap_or_default().parse()?;
            let id = member["ID"].text().parse()?;
            let known = hardware.entries.iter().find(|entry| entry.id == id);
            Ok(Entry {
                id,
                instance: known.and_then(|entry| entry.instance).or(hardware.newest_at(*peer.ip())),
                address: *peer.ip(),
                is_voter: member["isLearner"] != true,
                has_started: !member["name"].text().is_empty(),
            })
        };
        let mut entries = reply["members"].items().iter().map(parse).collect::<Result<Vec<_>>>()?;
        ensure!(!entries.is_empty(), "etcd listed no members: {reply}");
        entries.sort_by_key(|entry| entry.address);
        let old = std::mem::replace(&mut hardware.entries, entries.clone());
        drop(hardware);
        if old != entries {
            self.changed();
        }
        Ok(())
    }
}

pub async fn post(etcd: &Endpoint, path: &str, body: Value) -> Result<Value> {
    let response = etcd.exchange(http::Request::post(path).body(body.to_string().into())?, TIMEOUT).await?;
    ensure!(response.status().is_success(), "{path}: {}", String::from_utf8_lossy(response.body()).trim());
    Ok(serde_json::from_slice(response.body())?)
}
