//! HAProxy's runtime API. The wording of its answers differs between versions, so a change is judged by reading it back.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use futures::{FutureExt, future::BoxFuture};
use quorate_api::TargetState;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Backend, CALL_TIMEOUT, Pace, within};
use crate::model::{BalancerError, Contents, Drains, Pool, Takes, Target, TargetChange, TargetKey};

/// Marks the servers that quorate added.
const NAME_PREFIX: &str = "quorate-";
/// An added server inherits nothing from `default-server`. It does use the back end's `option httpchk`.
const SERVER_OPTIONS: &str = "check check-ssl verify none inter 1s fall 2 rise 2";
/// Where a server that cannot be deleted is pointed, in maintenance. No host has this address, and at its old one the
/// server would pass for the next master to get that.
const PARKED: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 0));
const MAX_REPLY_BYTES: u64 = 4 << 20;
/// A reload forgets added servers, which can empty the back end, so it is read often.
const PACE: Pace = Pace {
    idle: Duration::from_secs(2),
    busy: Duration::from_millis(250),
    longest_retry: Duration::from_secs(10),
};

// The columns of `show servers state`, as HAProxy's management guide defines them.
const ADMIN_MAINTENANCE: u32 = 0x01 | 0x02 | 0x20 | 0x40;
const ADMIN_DRAIN: u32 = 0x08 | 0x10;
const CHECK_ENABLED: u32 = 0x04;
const CHECK_NOT_RUN_YET: u32 = 1;
const RUNNING: u32 = 2;

pub struct Haproxy(pub quorate_api::Haproxy);

impl Backend for Haproxy {
    fn read(&mut self) -> BoxFuture<'_, Result<Contents, BalancerError>> {
        bounded(async {
            let (parked, targets): (Vec<_>, _) =
                self.targets().await?.into_iter().partition(|target| target.key == TargetKey::Address(PARKED));
            let caveat = parked.first().map(|server| {
                format!(
                    "server {} is only switched off, since a `track` or `use-server` keeps HAProxy from deleting it; \
                     take it out of the configuration file",
                    server.handle
                )
            });
            Ok(Contents { pools: Pool::only(Takes::Addresses, Drains::UntilRemoved, targets), caveat })
        })
        .boxed()
    }

    fn change<'a>(
        &'a mut self,
        _: &'a str,
        change: &'a TargetChange,
    ) -> BoxFuture<'a, Result<(), BalancerError>> {
        bounded(async move {
            match change {
                TargetChange::Add { machine, key: TargetKey::Address(address), .. } => {
                    self.add(&format!("{NAME_PREFIX}{machine}"), *address).await
                }
                TargetChange::Add { key, .. } => bail!("it takes addresses, and {key} is none"),
                TargetChange::Drain(target) => self.drain(&target.handle).await,
                TargetChange::Remove(target) => self.remove(&target.handle).await,
            }
        })
        .boxed()
    }

    fn pace(&self) -> Pace {
        PACE
    }
}

async fn bounded<T>(call: impl Future<Output = Result<T>>) -> Result<T, BalancerError> {
    within(CALL_TIMEOUT, async { call.await.map_err(|error| BalancerError::Failed(format!("{error:#}"))) })
        .await
}

impl Haproxy {
    async fn targets(&self) -> Result<Vec<Target>> {
        let backend = &self.0.backend;
        let servers = self.send(&format!("show servers state {backend}")).await?;
        let stats = self.send(&format!("show stat {backend} 4 -1")).await?;
        parse_targets(&servers, &stats, self.0.server_port())
    }

    async fn target(&self, name: &str) -> Result<Option<Target>> {
        Ok(self.targets().await?.into_iter().find(|target| target.handle == name))
    }

    /// The server gets no request until it passes its check. The check is switched on last, so a server
    /// without one is half added, and the next try finishes it.
    async fn add(&self, name: &str, address: IpAddr) -> Result<()> {
        let (server, port) = (format!("{}/{name}", self.0.backend), self.0.server_port());
        let socket = SocketAddr::new(address, port);
        let answer = self.send(&format!("add server {server} {socket} {SERVER_OPTIONS}")).await?;
        ensure!(
            !answer.contains("dynamic load balancing"),
            "the back end's `balance` algorithm takes no added server; use roundrobin or leastconn, or add \
             `hash-type consistent`"
        );
        self.set(
            name,
            &[&format!("addr {address} port {port}"), "state drain", "health down", "state ready"],
        )
        .await?;
        self.send(&format!("enable health {server}")).await?;
        let is_in = self.target(name).await?.is_some_and(|target| {
            target.key == TargetKey::Address(address)
                && target.state != TargetState::Absent
                && !is_off(&target)
        });
        ensure!(is_in, "it did not add server {name}, and answered \"{}\"", first_line(&answer));
        Ok(())
    }

    async fn drain(&self, name: &str) -> Result<()> {
        let answer = self.set(name, &["state drain"]).await?;
        let is_drained = self.target(name).await?.as_ref().is_none_or(is_off);
        ensure!(is_drained, "it did not drain server {name}, and answered \"{}\"", first_line(&answer));
        Ok(())
    }

    async fn remove(&self, name: &str) -> Result<()> {
        let server = format!("{}/{name}", self.0.backend);
        self.set(name, &["state maint"]).await?;
        self.send(&format!("shutdown sessions server {server}")).await?;
        let mut answer = self.send(&format!("del server {server}")).await?;
        // Sessions take a moment to close. The call's time-out bounds this.
        while answer.contains("still has connections") {
            tokio::time::sleep(PACE.busy).await;
            answer = self.send(&format!("del server {server}")).await?;
        }
        if answer.contains("cannot be removed at runtime") {
            answer = self.set(name, &[&format!("addr {PARKED}")]).await?;
        }
        let is_out =
            self.target(name).await?.is_none_or(|it| it.key == TargetKey::Address(PARKED) && is_off(&it));
        ensure!(is_out, "it did not remove server {name}, and answered \"{}\"", first_line(&answer));
        Ok(())
    }

    /// Gives the answer to the last setting.
    async fn set(&self, name: &str, settings: &[&str]) -> Result<String> {
        let mut answer = String::new();
        for setting in settings {
            answer = self.send(&format!("set server {}/{name} {setting}", self.0.backend)).await?;
        }
        Ok(answer)
    }

    async fn send(&self, command: &str) -> Result<String> {
        // Names come from the cluster, and these characters would start a second command.
        ensure!(
            !command.contains([';', '\n', '\r', '\\', '<']),
            "a name holds a character that HAProxy does not allow"
        );
        let exchange = async {
            let mut stream = TcpStream::connect(&self.0.runtime_api.address).await?;
            stream.write_all(format!("{command}\n").as_bytes()).await?;
            let mut reply = Vec::new();
            stream.take(MAX_REPLY_BYTES).read_to_end(&mut reply).await?;
            std::io::Result::Ok(reply)
        };
        let reply = exchange
            .await
            .context("cannot reach its runtime API; check runtimeAPI.address and HAProxy's `stats socket`")?;
        // A command that succeeds in silence is still answered with an empty line.
        ensure!(
            !reply.is_empty(),
            "its runtime API closed the connection with no answer; check what listens at runtimeAPI.address"
        );
        let reply = String::from_utf8_lossy(&reply).trim().to_owned();
        ensure!(
            !reply.starts_with("Permission denied"),
            "its runtime API needs `level admin` on the `stats socket` line"
        );
        Ok(reply)
    }
}

fn is_off(target: &Target) -> bool {
    matches!(target.state, TargetState::Draining | TargetState::Disabled)
}

fn first_line(reply: &str) -> String {
    let line = reply.lines().next().unwrap_or_default().trim_end_matches('.');
    line.chars().filter(|c| !c.is_control()).take(200).collect()
}

/// Rows by column name, from a table whose header line starts with `# `.
fn rows(table: &str, separator: char) -> Result<Vec<BTreeMap<&str, &str>>> {
    let mut lines = table.lines();
    let Some(header) = lines.find_map(|line| line.strip_prefix("# ")) else {
        bail!("it answered \"{}\"; check the back end's name and runtimeAPI.address", first_line(table));
    };
    Ok(lines.map(|line| header.split(separator).zip(line.split(separator)).collect()).collect())
}

fn parse_targets(servers: &str, stats: &str, port: u16) -> Result<Vec<Target>> {
    let (servers, stats) = (rows(servers, ' ')?, rows(stats, ',')?);
    let target = |server: &BTreeMap<&str, &str>| {
        let number = |column: &str| server.get(column)?.parse::<u32>().ok();
        let name = *server.get("srv_name")?;
        // Port 0 means the one that the client used.
        number("srv_port").filter(|own| *own == 0 || *own == u32::from(port))?;
        let (admin, is_checked) =
            (number("srv_admin_state")?, number("srv_check_state")? & CHECK_ENABLED != 0);
        let is_in_use =
            stats.iter().any(|row| row.get("svname") == Some(&name) && row.get("scur") != Some(&"0"));
        // Such a server is up, and gets nothing.
        let is_weightless = number("srv_uweight")? == 0;
        let state = if name.starts_with(NAME_PREFIX) && !is_checked {
            TargetState::Absent
        } else if admin & (ADMIN_MAINTENANCE | ADMIN_DRAIN) != 0 || is_weightless {
            if is_in_use { TargetState::Draining } else { TargetState::Disabled }
        } else if number("srv_op_state")? != RUNNING {
            TargetState::Unhealthy
        } else if !is_checked || number("srv_check_status")? <= CHECK_NOT_RUN_YET {
            TargetState::Registered
        } else {
            TargetState::Healthy
        };
        Some(Target {
            handle: name.into(),
            key: TargetKey::Address(server.get("srv_addr")?.parse().ok()?),
            state,
            cause: is_weightless
                .then_some("Its server has weight 0, so HAProxy sends it nothing; give it a weight."),
        })
    };
    Ok(servers.iter().filter_map(target).collect())
}
