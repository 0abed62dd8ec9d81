//! Runs the real quorate binary.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Sandbox;
use crate::host::api::Call;
use crate::host::http::Endpoint;
use crate::host::process::{Output, Process, Signal, isolated, run_to_end};
use crate::host::tools::{program, quorate_binary};
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, try_parse_yaml};
use crate::proxy::Proxy;
use crate::world::World;

const RBAC: &str = concat!(
    include_str!("../../../manifests/rbac.yaml"),
    "---\n",
    include_str!("../../../manifests/remediation.yaml")
);

#[derive(Clone, Default)]
pub struct QuorateOptions<'a> {
    /// Added to `quorate run`.
    pub arguments: &'a [&'a str],
    pub environment: &'a [(&'a str, &'a str)],
    /// Who quorate is. The shipped ServiceAccount by default.
    pub token: Option<&'a str>,
    /// [`Sandbox::proxy`] by default.
    pub proxy: Option<&'a Proxy>,
    /// In place of one for the proxy and the token.
    pub kubeconfig: Option<&'a Path>,
    /// The one that cargo built by default.
    pub binary: Option<&'a Path>,
}

/// A `quorate run` that ends with its sandbox. Copies control the same process.
#[derive(Clone)]
pub struct Quorate {
    world: Arc<World>,
    name: String,
    proxy: Proxy,
    binary: PathBuf,
    kubeconfig: PathBuf,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    metrics_address: SocketAddr,
    probe_address: SocketAddr,
    process: Arc<Mutex<Option<Process>>>,
}

/// Runs a command that has no cluster, no kubeconfig and no home folder.
pub async fn run_quorate(arguments: &[&str]) -> Output {
    try_run(arguments).await.unwrap_or_else(|error| panic!("{error:#}"))
}

/// What `quorate crd` prints, the ControlPlane's first.
pub async fn quorate_crds() -> Vec<Value> {
    try_crds().await.unwrap_or_else(|error| panic!("{error:#}"))
}

/// Runs one of the installed programs, such as `promtool`, to its end.
pub async fn run_program(name: &str, arguments: &[&str], input: &str) -> Output {
    let run = async {
        let mut command = isolated(&program(name)?);
        command.args(arguments);
        run_to_end(command, input).await
    };
    run.await.unwrap_or_else(|error| panic!("{error:#}"))
}

async fn try_run(arguments: &[&str]) -> Result<Output> {
    let mut command = isolated(&quorate_binary()?);
    command.env("HOME", "/nonexistent").args(arguments);
    run_to_end(command, "").await
}

pub async fn try_crds() -> Result<Vec<Value>> {
    let output = try_run(&["crd"]).await?;
    ensure!(output.status.success(), "`quorate crd` failed: {}", output.stderr);
    try_parse_yaml(&output.stdout)
}

impl Sandbox {
    pub(crate) async fn install_quorate_account(&self) -> Result<()> {
        let install = async |mut object: Value| {
            // As kustomize does.
            object["metadata"]["labels"]["app.kubernetes.io/name"] = "quorate".into();
            let path = Kind::of(&object)?.path_of(&object) + "?fieldManager=kubectl";
            self.send_until_answered(Call::Apply(&object), &path).await?.into_result()
        };
        futures::future::try_join_all(try_parse_yaml(RBAC)?.into_iter().map(install)).await?;
        let request = json!({"spec": {"expirationSeconds": 30 * 86400}});
        let reply = self
            .send_until_answered(Call::Create(&request), &Kind::SERVICE_ACCOUNT.path("quorate/token"))
            .await?;
        let token = reply.into_result()?["status"]["token"].text().to_owned();
        self.quorate_token.get_or_init(|| token);
        Ok(())
    }

    /// A token of the ServiceAccount in `manifests/rbac.yaml`.
    pub fn quorate_token(&self) -> &str {
        self.quorate_token.get().expect("a sandbox has quorate's account, unless it runs pods")
    }

    /// Starts quorate as its own account behind [`Sandbox::proxy`], and waits until its `/healthz` answers.
    pub async fn start_quorate(&self) -> Quorate {
        let quorate = self.spawn_quorate(QuorateOptions::default());
        self.eventually("quorate's /healthz", async || {
            if let Some(status) = quorate.exit_status() {
                self.fail(&format!("quorate ended with {status}"));
            }
            quorate.probe("/healthz").await == Some(200)
        })
        .await;
        quorate
    }

    /// Starts quorate, and waits for nothing.
    pub fn spawn_quorate(&self, options: QuorateOptions) -> Quorate {
        let (host, proxy) = (&self.world.host, options.proxy.unwrap_or_else(|| self.proxy()));
        let names =
            std::iter::once("quorate".to_owned()).chain((2..).map(|number| format!("quorate-{number}")));
        let quorate = Quorate {
            world: self.world.clone(),
            name: names.into_iter().find(|name| !host.log_path(name).exists()).unwrap_or_default(),
            proxy: proxy.clone(),
            binary: options.binary.map_or_else(|| self.must(quorate_binary()), Path::to_owned),
            kubeconfig: options.kubeconfig.map_or_else(
                || proxy.kubeconfig(Some(options.token.unwrap_or_else(|| self.quorate_token()))),
                Path::to_owned,
            ),
            arguments: options.arguments.iter().map(ToString::to_string).collect(),
            environment: options
                .environment
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            metrics_address: self.free_socket(),
            probe_address: self.free_socket(),
            process: Arc::default(),
        };
        quorate.restart();
        quorate
    }

    /// Runs a command to its end, with `KUBECONFIG` naming an admin behind [`Sandbox::proxy`].
    pub async fn run_quorate(&self, arguments: &[&str]) -> Output {
        let mut command = self.world.host.command(&self.must(quorate_binary()));
        command.env("KUBECONFIG", self.proxy().kubeconfig(None)).args(arguments);
        self.must(run_to_end(command, "").await)
    }
}

impl Quorate {
    /// Kills it if it runs, and starts it again with the same arguments and log.
    pub fn restart(&self) {
        self.kill();
        let start = || {
            let mut command = self.world.host.command(&self.binary);
            command
                .env("NO_COLOR", "1")
                // As in a pod, a restart takes up its own Lease at once.
                .env("POD_NAME", &self.name)
                .envs(self.environment.iter().cloned())
                .args(["run", "--kubeconfig"])
                .arg(&self.kubeconfig)
                .args(["--metrics-bind-address", &self.metrics_address.to_string()])
                .args(["--health-probe-bind-address", &self.probe_address.to_string()])
                .args(&self.arguments);
            self.world.host.start(&self.name, command)
        };
        *lock(&self.process) = Some(start().unwrap_or_else(|error| panic!("{error:#}")));
    }

    /// SIGKILL. The process is gone when this returns.
    pub fn kill(&self) {
        lock(&self.process).iter().for_each(Process::kill);
    }

    pub fn signal(&self, signal: Signal) {
        lock(&self.process).iter().for_each(|process| process.signal(signal));
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.process).as_ref()?.exit_status()
    }

    pub async fn wait_for_exit(&self) -> ExitStatus {
        let status = self.world.until(self.world.config.deadline, || self.exit_status()).await;
        status.unwrap_or_else(|| panic!("quorate did not end; see {}", self.log_path().display()))
    }

    /// Its `POD_NAME`, and so its name in the Lease.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it connects through, unless it was given a kubeconfig for something else.
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }

    pub fn log_path(&self) -> PathBuf {
        self.world.host.log_path(&self.name)
    }

    /// Its standard output and error, over all restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    /// The status of `/healthz` or `/readyz`, or `None` if nothing answers.
    pub async fn probe(&self, path: &str) -> Option<u16> {
        let response = Endpoint::plain(self.probe_address).get(path, Duration::from_secs(5)).await;
        response.ok().map(|response| response.status().as_u16())
    }

    /// The text of `/metrics`, which is empty if nothing answers.
    pub async fn metrics(&self) -> String {
        let response = Endpoint::plain(self.metrics_address).get("/metrics", Duration::from_secs(5)).await;
        response.map(|response| String::from_utf8_lossy(response.body()).into_owned()).unwrap_or_default()
    }

    /// The value of one series, named as `/metrics` prints it: `name{label="value"}`.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        self.metrics()
            .await
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }
}
