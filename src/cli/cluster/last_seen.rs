//! What the command line keeps of a cluster, so that while the API is down `recover` can name its hosts, and an
//! error can say that the address was right. No plan reads it.

use std::{env, fs, io::Write, net::IpAddr, os::unix::fs::OpenOptionsExt, path::PathBuf};

use anyhow::{Context, Result};
use chrono::SubsecRound;
use quorate_api::Time;
use serde::{Deserialize, Serialize};

use crate::{
    json,
    model::{Address, Snapshot, internal_ips},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastSeen {
    /// None for files that hold no time.
    pub seen_at: Option<Time>,
    /// The infrastructure name. Like the version, it is empty if unknown.
    pub cluster: String,
    pub version: String,
    pub hosts: Vec<Host>,
}

#[derive(Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub address: Option<IpAddr>,
}

impl LastSeen {
    /// None unless it names a master.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let voters = snapshot.voter_list.iter().flatten().flat_map(|list| list.data.values());
        let voters: Vec<IpAddr> = voters.filter_map(|address| address.parse().ok()).collect();
        // The API's floating address can be among a master's, and leads to another host by now.
        let host = |name: &String, addresses: &[Address]| {
            let own: Vec<_> = internal_ips(addresses).collect();
            let only = own.first().filter(|_| own.len() == 1);
            Host { name: name.clone(), address: own.iter().find(|it| voters.contains(it)).or(only).copied() }
        };
        let nodes = snapshot.nodes.as_ref().ok()?.iter();
        let mut hosts: Vec<_> = nodes.map(|node| host(&node.metadata.name, &node.status.addresses)).collect();
        // A master whose Node is gone may still have the newest data.
        for machine in snapshot.machines.iter().flatten() {
            let node =
                machine.status.node_ref.as_ref().filter(|node| hosts.iter().all(|it| it.name != node.name));
            hosts.extend(node.map(|node| host(&node.name, &machine.status.addresses)));
        }
        let infrastructure = snapshot.infrastructure.iter().flatten().next();
        (!hosts.is_empty()).then(|| Self {
            seen_at: Some(snapshot.now.trunc_subsecs(0)),
            cluster: infrastructure.map(|it| it.status.infrastructure_name.clone()).unwrap_or_default(),
            version: snapshot.cluster_version.iter().flatten().map(|it| it.running()).collect(),
            hosts,
        })
    }

    pub fn save(&self, server: &str) -> Result<()> {
        let path = path_for(server)?;
        fs::create_dir_all(path.with_file_name(""))?;
        // Another command may be reading it, and another context of the same server writing it.
        let draft = path.with_extension(fastrand::u64(..).to_string());
        let mut file =
            fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        Ok(fs::rename(draft, path)?)
    }

    pub fn load(server: &str) -> Result<Self> {
        let path = path_for(server)?;
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}

fn path_for(server: &str) -> Result<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named.or_else(|| Some(env::home_dir()?.join(".cache"))).context("there is no home folder")?;
    Ok(cache.join("quorate/last-seen").join(json::digest(&server.into()) + ".json"))
}
