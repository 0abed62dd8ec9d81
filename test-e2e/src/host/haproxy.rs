//! A real HAProxy in front of the API servers.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Host;
use super::process::Process;
use super::tools::program;
use crate::config::{Config, HaProxySetup, Mode};
use crate::lock::lock;

/// A real API server that shuts down gives little notice.
const STACKED_CHECKS: &str = "check inter 500ms rise 1 fall 2";
/// `inter` also limits a check's handshake, which can take a second while several sandboxes start.
const LIGHT_CHECKS: &str = "check inter 3s fastinter 500ms downinter 500ms rise 1 fall 2";

impl HaProxySetup {
    pub(crate) fn program(&self) -> Result<PathBuf> {
        program(if self.is_newer { "haproxy-newer" } else { "haproxy" })
    }
}

/// One with no cluster behind it. Nothing listens at the addresses of its three servers.
pub struct LoneHaProxy(pub HaProxy);

impl LoneHaProxy {
    pub async fn start(setup: &HaProxySetup) -> Self {
        let host = Arc::new(Host::new(&Config::light()).expect("a folder and a network"));
        let servers = [0, 1, 2].map(|index| host.network.instance_addresses(index).expect("an address").0);
        Self(HaProxy::start(&host, &servers, Mode::Light, setup).await.expect("HAProxy starts"))
    }
}

impl Drop for LoneHaProxy {
    fn drop(&mut self) {
        self.0.host.shut_down(std::thread::panicking());
    }
}

pub struct HaProxy {
    /// Where clients connect.
    pub address: SocketAddr,
    pub runtime_api: SocketAddr,
    /// The port of every API server.
    pub server_port: u16,
    /// An admin's kubeconfig that goes through HAProxy.
    pub kubeconfig: PathBuf,
    checks: &'static str,
    program: PathBuf,
    config: PathBuf,
    host: Arc<Host>,
    processes: Mutex<Vec<Process>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub name: String,
    pub address: SocketAddr,
    /// As `show stat` has it: `UP`, `DOWN`, `DRAIN`, `MAINT`, `no check` and so on.
    pub status: String,
    pub connections: u32,
}

impl Server {
    pub fn is_up(&self) -> bool {
        self.status.starts_with("UP")
    }
}

impl HaProxy {
    pub(crate) async fn start(
        host: &Arc<Host>,
        masters: &[Ipv4Addr],
        mode: Mode,
        setup: &HaProxySetup,
    ) -> Result<Self> {
        let (checks, connect_timeout) =
            if mode == Mode::Stacked { (STACKED_CHECKS, "1s") } else { (LIGHT_CHECKS, "3s") };
        let (address, runtime_api) = (host.network.free_socket()?, host.network.free_socket()?);
        let server_port = host.network.api_port;
        let servers = masters.iter().enumerate();
        let servers: String = servers
            .map(|(index, master)| format!("  server master{index} {master}:{server_port} {checks}\n"))
            .collect();
        // The check's TLS is set on the backend, so that a server added with a bare `check` has it too.
        let config = format!(
            "global
  maxconn 400
  nbthread 1
  max-spread-checks 500ms
  ssl-server-verify none
  stats socket ipv4@{runtime_api} level admin
  log stdout format short daemon notice
defaults
  mode tcp
  log global
  retries 3
  option redispatch 1
  timeout connect {connect_timeout}
  timeout check 3s
  timeout client 1h
  timeout server 1h
frontend clients
  bind {address}
  default_backend api
backend api
  balance roundrobin
  option httpchk
  http-check connect ssl
  http-check send meth GET uri /readyz
  http-check expect status 200
{servers}{}
",
            setup.more
        );
        let haproxy = Self {
            address,
            runtime_api,
            server_port,
            kubeconfig: host
                .write("haproxy.kubeconfig", host.pki.kubeconfig(address, &host.pki.admin_token))?,
            checks,
            program: setup.program()?,
            config: host.write("haproxy.cfg", config)?,
            host: host.clone(),
            processes: Mutex::default(),
        };
        haproxy.launch().await?;
        Ok(haproxy)
    }

    /// The entry for a ControlPlane's `spec.loadBalancers.haproxy`.
    pub fn spec(&self) -> Value {
        json!({"runtimeAPI": {"address": self.runtime_api}, "backend": "api", "serverPort": self.server_port})
    }

    pub async fn servers(&self) -> Vec<Server> {
        self.try_servers().await.expect("HAProxy lists its servers")
    }

    /// Sends a command to the runtime API, and returns the answer.
    pub async fn command(&self, command: &str) -> String {
        self.try_command(command).await.expect("HAProxy answers")
    }

    /// Adds a server that is not a master's, on an address of this sandbox where nothing listens.
    pub async fn add_foreign_server(&self, name: &str) {
        self.try_add_server(name, self.host.network.unused_address()).await.expect("HAProxy adds a server");
    }

    /// Goes back to the configuration file's servers, and keeps open connections. Undoes `stop` too.
    pub async fn reload(&self) {
        self.launch().await.expect("HAProxy reloads");
    }

    pub fn stop(&self) {
        lock(&self.processes).drain(..).for_each(|process| process.kill());
    }

    async fn launch(&self) -> Result<()> {
        let mut command = self.host.command(&self.program);
        command.arg("-db").arg("-f").arg(&self.config);
        if let Some(old) = lock(&self.processes).last().filter(|old| old.is_running()) {
            command.args(["-sf", &old.id().to_string()]);
        }
        let process = self.host.start("haproxy", command)?;
        lock(&self.processes).push(process.clone());

        // For a moment the old process shares the port, so one answer from the new one proves little.
        let (started, identity) = (Instant::now(), format!("\nPid: {}\n", process.id()));
        let mut answers_in_a_row = 0;
        while answers_in_a_row < 20 {
            let log = self.host.log_path("haproxy");
            ensure!(
                process.is_running() && started.elapsed().as_secs() < 60,
                "HAProxy did not start; see {log:?}"
            );
            if self.try_command("show info").await.is_ok_and(|info| info.contains(&identity)) {
                answers_in_a_row += 1;
            } else {
                answers_in_a_row = 0;
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
        Ok(())
    }

    pub(crate) async fn try_command(&self, command: &str) -> Result<String> {
        let exchange = async {
            let mut stream = TcpStream::connect(self.runtime_api).await?;
            stream.write_all(format!("{command}\n").as_bytes()).await?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer).await?;
            Ok(answer)
        };
        tokio::time::timeout(Duration::from_secs(10), exchange).await?
    }

    pub(crate) async fn try_add_server(&self, name: &str, address: Ipv4Addr) -> Result<()> {
        let add = format!("add server api/{name} {address}:{} {}", self.server_port, self.checks);
        let answer =
            self.try_command(&format!("{add}; enable health api/{name}; enable server api/{name}")).await?;
        ensure!(answer.contains("New server registered"), "HAProxy did not add {name}: {answer}");
        Ok(())
    }

    pub(crate) async fn try_servers(&self) -> Result<Vec<Server>> {
        let table = self.try_command("show stat api 4 -1").await?;
        let mut rows = table.lines().filter(|line| !line.is_empty());
        let header: Vec<_> = rows.next().context("HAProxy sent no table")?.split(',').collect();
        let parse = |row: &str| {
            let cell = |name| {
                let column = header.iter().position(|heading| *heading == name);
                column
                    .and_then(|column| row.split(',').nth(column))
                    .with_context(|| format!("no {name} in {row}"))
            };
            Ok(Server {
                name: cell("svname")?.to_owned(),
                address: cell("addr")?.parse()?,
                status: cell("status")?.to_owned(),
                connections: cell("scur")?.parse()?,
            })
        };
        rows.map(parse).collect()
    }
}
