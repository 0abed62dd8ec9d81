//! A cluster's bridge, and the network namespace of each master that is plugged into it.
//!
//! The etcd pod listens on every address at fixed ports, so masters cannot share a network.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::config::tempo::Tempo;
use crate::host::network::{ISOLATED_PREFIX, PREFIX_LENGTH};
use crate::state::instance::Instance;

/// Prepares a cluster's new namespaces. What is in memory there goes when they do.
pub fn bridge_script() -> String {
    let [first, second, third] = ISOLATED_PREFIX;
    format!(
        "mount -t tmpfs tmpfs /run
         mount -t tmpfs tmpfs /dev/shm
         ip link set lo up
         ip link add name masters address 02:00:00:00:00:01 type bridge
         ip address add {first}.{second}.{third}.1/{PREFIX_LENGTH} dev masters
         ip link set masters up"
    )
}

pub fn namespace_of(instance: &Instance) -> String {
    format!("/run/netns/master{}", instance.number)
}

pub fn plug_in(instance: &Instance, tempo: Tempo) -> Result<()> {
    let (name, address) = (format!("master{}", instance.number), instance.address);
    let inside = format!("nsenter --net={}", namespace_of(instance));
    // The same hardware address after every boot, so that no neighbour's cache is wrong.
    let hardware = format!("02:00:00:00:00:{:02x}", address.octets()[3]);
    run(&format!(
        "ip netns add {name}
         ip link add {name} type veth peer name eth0 address {hardware} netns {name}
         ip link set {name} master masters up
         {inside} ip link set lo up
         {inside} ip address add {address}/{PREFIX_LENGTH} dev eth0
         {inside} ip link set eth0 up"
    ))?;
    if !tempo.keeps_ports_in_time_wait() {
        run(&format!("{inside} sh -c 'echo 0 >/proc/sys/net/ipv4/tcp_max_tw_buckets'"))?;
    }
    Ok(())
}

/// Disconnects a master. Call it before its programs are killed. Their sockets would otherwise close, and tell every peer.
pub fn unplug(instance: &Instance) -> Result<()> {
    let (name, namespace) = (format!("master{}", instance.number), namespace_of(instance));
    run(&format!("[ -e {namespace} ] || exit 0\nip link delete {name}\nip netns delete {name}"))
}

fn run(script: &str) -> Result<()> {
    let output = Command::new("sh").args(["-ec", script]).output().context("start sh")?;
    ensure!(output.status.success(), "wire a master: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
