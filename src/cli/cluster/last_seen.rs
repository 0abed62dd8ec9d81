//! What the command line keeps of a cluster, so that while the API is down `recover` can name its hosts, and an
//! error can say that the address was right. No plan reads it.

use std::{
    env, fs,
    io::Write,
    net::IpAddr,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use chrono::SubsecRound;
use quorate_api::Time;
use serde::{Deserialize, Serialize};

use crate::{
    client::Connection,
    json,
    model::{Address, Snapshot, internal_ips},
};

#[derive(Default, Serialize, Deserialize)]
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
    /// None if the voters were unknown.
    pub voter: Option<bool>,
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
            let listed = own.iter().find(|it| voters.contains(it));
            Host {
                name: name.clone(),
                address: listed.or(only).copied(),
                voter: (!voters.is_empty()).then_some(listed.is_some()),
            }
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

    /// A reading that was forbidden some kind must not take what an earlier one saw of the same cluster.
    pub fn update(snapshot: &Snapshot, connection: &Connection) -> Result<()> {
        let mut seen = Self::of(snapshot).context("there is no master")?;
        let is_the_same = |old: &Self| {
            [&seen.cluster, &old.cluster].contains(&&String::new()) || old.cluster == seen.cluster
        };
        if let Some(old) = Self::load(connection).ok().filter(is_the_same) {
            for (new, old) in [(&mut seen.cluster, old.cluster), (&mut seen.version, old.version)] {
                *new = if new.is_empty() { old } else { std::mem::take(new) };
            }
            for old in old.hosts {
                match seen.hosts.iter_mut().find(|it| it.name == old.name) {
                    Some(new) => {
                        (new.address, new.voter) = (new.address.or(old.address), new.voter.or(old.voter))
                    }
                    None if snapshot.machines.is_err() => seen.hosts.push(old),
                    None => {}
                }
            }
        }
        paths_for(connection)?.iter().try_for_each(|path| seen.save(path))
    }

    fn save(&self, path: &Path) -> Result<()> {
        fs::create_dir_all(path.with_file_name(""))?;
        // Another command may be reading it, and another context of the same cluster writing it.
        let draft = path.with_extension(fastrand::u64(..).to_string());
        let mut file =
            fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        Ok(fs::rename(draft, path)?)
    }

    pub fn load(connection: &Connection) -> Result<Self> {
        let read = |path: &PathBuf| serde_json::from_slice(&fs::read(path).ok()?).ok();
        paths_for(connection)?.iter().find_map(read).context("nothing is kept of this cluster")
    }
}

/// The context's own file, and then its cluster's, since `oc project` makes a new context each time.
fn paths_for(connection: &Connection) -> Result<[PathBuf; 2]> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named.or_else(|| Some(env::home_dir()?.join(".cache"))).context("there is no home folder")?;
    let name = |context| json::digest(&serde_json::json!([connection.route(), context])) + ".json";
    Ok([connection.context_name(), None].map(|context| cache.join("quorate/last-seen").join(name(context))))
}
