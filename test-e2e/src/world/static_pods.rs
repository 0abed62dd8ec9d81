//! Keeps etcd and the API server running on every master that has power, as static pods would.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{World, partition, relay};
use crate::config::Mode;
use crate::host::http::Endpoint;
use crate::host::process::Process;
use crate::host::programs::{Peers, SHUTDOWN_DELAY};
use crate::lock::lock;
use crate::state::faults::EtcdStep;
use crate::state::instance::{Etcd, Instance, Power};
use crate::state::member::Entry;
use crate::state::operand::Operand;

const TICK: Duration = Duration::from_millis(25);
/// How long a program has to hand over etcd's leadership or finish its requests. Each would wait far
/// longer for idle connections.
const GRACE: Duration = Duration::from_millis(400);

pub fn start(world: &Arc<World>) {
    let task_world = world.clone();
    world.host.spawn(async move {
        loop {
            task_world.end_frozen_processes();
            if let Err(error) = start_what_is_missing(&task_world) {
                task_world.host.log(format!("static pods: {error:#}"));
            }
            tokio::time::sleep(TICK).await;
        }
    });
    if world.config.mode == Mode::Light {
        return;
    }
    if world.config.can_partition_etcd {
        world.host.spawn(partition::relay_peers(world.clone()));
    }
    repeat(world, TICK, async |world| notice_answering_members(&world).await);
    repeat(world, TICK * 4, async |world| notice_ready_servers(&world).await);
    // Without quorum the list cannot change, so the last one stays true.
    repeat(world, TICK * 12, async |world| drop(world.refresh_members().await));
}

pub fn repeat<Task: Future<Output = ()> + Send>(
    world: &Arc<World>,
    pause: Duration,
    task: impl Fn(Arc<World>) -> Task + Send + 'static,
) {
    let task_world = world.clone();
    world.host.spawn(async move {
        loop {
            task(task_world.clone()).await;
            tokio::time::sleep(pause).await;
        }
    });
}

/// Starts the first members, which need no cluster to join.
pub fn start_first_members(world: &World) -> Result<()> {
    let instances = &mut lock(&world.hardware).instances;
    let peers: Vec<_> = instances.iter().map(|instance| (instance.member_name(), instance.address)).collect();
    for instance in instances {
        let process =
            world.host.start_etcd(&instance.member_name(), instance.address, Peers::Founding(&peers))?;
        instance.set_etcd(Etcd::Starting(process));
    }
    Ok(())
}

fn start_what_is_missing(world: &Arc<World>) -> Result<()> {
    let mut hardware = lock(&world.hardware);
    let entries = hardware.entries.clone();
    if entries.is_empty() {
        return Ok(());
    }
    let is_listed =
        |instance: &&Instance| entries.iter().any(|entry| entry.instance == Some(instance.number));
    let peers: Vec<_> = hardware
        .instances
        .iter()
        .filter(is_listed)
        .map(|instance| (instance.member_name(), instance.address))
        .collect();
    let mut changed = false;
    for instance in hardware.instances.iter_mut().filter(|instance| instance.power == Power::On) {
        let entry = entries.iter().find(|entry| entry.instance == Some(instance.number));
        changed |= tend_etcd(world, instance, entry, &peers)?;
        // An API server works through the voters, so it needs no member of its own. Here it takes far
        // longer to start than etcd does, so it starts with the Node.
        let has_booted = instance.is_master && instance.has_registered && instance.node_is_ready;
        let awaits_its_pod = world.config.restarts_api_servers && instance.etcd_servers.is_empty();
        if !awaits_its_pod && (entry.is_some() || has_booted && world.config.mode == Mode::Stacked) {
            changed |= tend_api_server(world, instance)?;
        }
    }
    drop(hardware);
    if changed {
        world.changed();
    }
    Ok(())
}

fn tend_etcd(
    world: &World,
    instance: &mut Instance,
    entry: Option<&Entry>,
    peers: &[(String, Ipv4Addr)],
) -> Result<bool> {
    let is_restarting = instance.static_pod(Operand::Etcd).is_some_and(|pod| !pod.has_started());
    let entry = entry.filter(|_| !instance.etcd_is_broken && !instance.etcd_is_disabled);
    let has_ended = match &instance.etcd {
        Etcd::Stopped => true,
        Etcd::Simulated => false,
        Etcd::Starting(process) | Etcd::Answering(process) => !process.is_running(),
        Etcd::Stopping(process, since) => !process.is_running() || since.elapsed() >= GRACE,
    };
    let Some(entry) = entry else {
        let was_there = !matches!(instance.etcd, Etcd::Stopped);
        instance.kill_etcd();
        return Ok(was_there);
    };
    let is_slow = !entry.is_voter && !lock(&world.faults).allows(EtcdStep::CatchUp, &instance.machine);
    if !has_ended || is_restarting || is_slow {
        return Ok(false);
    }
    instance.kill_etcd();
    let name = instance.member_name();
    let etcd = match world.config.mode {
        Mode::Light => Etcd::Simulated,
        Mode::Stacked | Mode::OpenShift => {
            // Data from an earlier membership would be refused.
            if !entry.has_started && !entry.is_voter {
                let _ = std::fs::remove_dir_all(world.host.data_folder.join(&name));
            }
            Etcd::Starting(world.host.start_etcd(&name, instance.address, Peers::Joining(peers))?)
        }
    };
    instance.set_etcd(etcd);
    Ok(true)
}

fn tend_api_server(world: &Arc<World>, instance: &mut Instance) -> Result<bool> {
    let network = &world.host.network;
    let address = instance.address;
    let is_crashing = world.config.restarts_api_servers && instance.api_server_is_crashing;
    match world.config.mode {
        _ if instance
            .api_server_stopping_since
            .is_some_and(|since| since.elapsed() >= SHUTDOWN_DELAY + GRACE) =>
        {
            instance.kill_api_server();
        }
        Mode::Light if world.config.haproxy && instance.relay.is_none() => {
            let api = |world: &World| vec![world.api.address()];
            instance.relay = Some(relay::start(world, (address, network.api_port).into(), api)?);
            instance.is_serving = true;
        }
        Mode::Stacked if !is_crashing && !instance.api_server.as_ref().is_some_and(Process::is_running) => {
            instance.kill_api_server();

            let etcd = (address, network.etcd_relay_port).into();
            if instance.relay.is_none() {
                instance.relay = Some(relay::start(world, etcd, move |world| live_voters(world, address))?);
            }
            let name = format!("kube-apiserver-{}", address.octets()[3]);
            instance.api_server = Some(world.host.start_api_server(&name, address, etcd)?);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Where revisions restart the API servers, each reaches only its own member and those that its revision lists.
fn live_voters(world: &World, own: Ipv4Addr) -> Vec<SocketAddr> {
    let hardware = lock(&world.hardware);
    let listed =
        hardware.instances.iter().rfind(|it| it.address == own).map_or(&[][..], |it| &it.etcd_servers);
    let is_known =
        |address| !world.config.restarts_api_servers || address == own || listed.contains(&address);
    let mut voters = hardware.members();
    voters.retain(|member| member.is_voter && member.is_live && is_known(member.address));
    voters.sort_by_key(|member| member.address != own);
    voters.iter().map(|member| (member.address, world.host.network.etcd_client_port).into()).collect()
}

/// The API servers that are up, oldest first, and then those that are finishing their requests.
pub fn serving_api_servers(world: &World) -> Vec<SocketAddr> {
    let hardware = lock(&world.hardware);
    let serving = hardware.instances.iter().filter(|instance| instance.is_serving);
    let stopping = hardware.instances.iter().filter(|instance| instance.api_server_stopping_since.is_some());
    serving.chain(stopping).map(|instance| (instance.address, world.host.network.api_port).into()).collect()
}

/// By a local read, as etcd's readiness probe does.
pub async fn notice_answering_members(world: &World) {
    let instances = lock(&world.hardware).instances.clone();
    for instance in instances {
        let Etcd::Starting(process) = instance.etcd else { continue };
        let etcd = Endpoint::plain((instance.address, world.host.network.etcd_client_port));
        let health = etcd.get("/health?serializable=true", Duration::from_secs(1)).await;
        if health.is_ok_and(|response| response.status().is_success()) {
            let _ = world.change_instance(&instance.machine, |now| {
                if matches!(&now.etcd, Etcd::Starting(current) if current.id() == process.id()) {
                    now.set_etcd(Etcd::Answering(process));
                }
            });
        }
    }
}

async fn notice_ready_servers(world: &World) {
    let is_starting = |instance: &&Instance| {
        instance.api_server.is_some() && instance.api_server_stopping_since.is_none() && !instance.is_serving
    };
    let starting: Vec<_> = lock(&world.hardware).instances.iter().filter(is_starting).cloned().collect();
    for instance in starting {
        let server =
            Endpoint::secure((instance.address, world.host.network.api_port), &world.host.pki.connector);
        if server
            .get("/readyz", Duration::from_secs(1))
            .await
            .is_ok_and(|response| response.status().is_success())
        {
            let _ = world.change_instance(&instance.machine, |now| {
                now.is_serving =
                    now.api_server.as_ref().map(Process::id) == instance.api_server.as_ref().map(Process::id)
            });
        }
    }
}
