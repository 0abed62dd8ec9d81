//! The programs that run beside the API server, where no fault of a single master reaches them.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::config::openshift_programs::{HEALTH_CHECKS, MACHINE_SETS, NODE_LINK, PEER};
use crate::host::api::Call;
use crate::host::process::Process;
use crate::lock::lock;
use crate::objects::kind::{Kind, NAMESPACE};
use crate::sandbox::Sandbox;
use crate::state::instance::Power;

/// Beyond those that every sandbox has.
const KUBE_CONTROLLERS: &str = "clusterrole-aggregation,deployment,replicaset,serviceaccount,nodelifecycle,taint-eviction-controller,podgc";
/// Where controller-runtime looks for a webhook's certificate, under `TMPDIR`.
const CERTIFICATES: &str = "k8s-webhook-server/serving-certs";
const MACHINE_API_WEBHOOK_PORT: u16 = 8443;
const PEER_WEBHOOK_PORT: u16 = 9443;

impl Sandbox {
    pub(super) async fn start_api_server(&self) -> Result<()> {
        let (world, network) = (&self.world, &self.world.host.network);
        let address = network.service_address();
        let server = world.host.start_api_server(
            "kube-apiserver",
            address,
            (address, network.etcd_client_port).into(),
        )?;
        lock(&world.hardware).services.push(server);
        self.retry("the API server", async || world.api.call(Call::Get, "/readyz").await).await.map(drop)
    }

    /// Returns once their webhooks answer.
    pub(super) async fn start_controllers(&self) -> Result<()> {
        let (host, setup) = (&self.world.host, self.world.config.openshift_setup());
        let manager = host.start_controller_manager(self.kubeconfig(), [KUBE_CONTROLLERS].into_iter())?;
        lock(&self.world.hardware).services.push(manager);

        let certificates = host.folder.join(CERTIFICATES);
        std::fs::create_dir_all(&certificates)?;
        for extension in ["crt", "key"] {
            let (from, to) = (format!("serving.{extension}"), format!("tls.{extension}"));
            std::fs::copy(host.folder.join(from), certificates.join(to))?;
        }
        let listen = |flag: &str| format!("--{flag}={}", self.free_socket());
        let servers = || vec![listen("metrics-bind-address"), listen("health-addr")];
        let webhooks = vec![
            format!("--webhook-port={MACHINE_API_WEBHOOK_PORT}"),
            format!("--webhook-cert-dir={}", certificates.display()),
        ];
        self.start_controller(MACHINE_SETS, [servers(), webhooks].concat())?;
        self.start_controller(HEALTH_CHECKS, servers())?;
        self.start_controller(NODE_LINK, Vec::new())?;
        let machine_api = [Kind::MACHINE, Kind::MACHINE_SET];
        self.register_webhooks("mutate", MACHINE_API_WEBHOOK_PORT, &machine_api).await?;
        self.register_webhooks("validate", MACHINE_API_WEBHOOK_PORT, &machine_api).await?;
        if setup.runs_peer {
            let flags = vec![
                listen("metrics-bind-address"),
                listen("health-probe-bind-address"),
                format!("--webhook-port={PEER_WEBHOOK_PORT}"),
                "--leader-elect=false".to_owned(),
            ];
            self.start_controller(PEER, flags)?;
            self.register_webhooks("validate", PEER_WEBHOOK_PORT, &[Kind::CONTROL_PLANE_MACHINE_SET]).await?;
        }
        Ok(())
    }

    fn start_controller(&self, name: &str, flags: Vec<String>) -> Result<()> {
        let (host, config) = (&self.world.host, &self.world.config);
        let mut command = host.command(&config.openshift_setup().programs.path(name));
        command.env("GOMAXPROCS", "1").env("KUBECONFIG", self.kubeconfig()).env("TMPDIR", &host.folder);
        command.env("RELEASE_VERSION", config.version()).arg(format!("--namespace={NAMESPACE}")).args(flags);
        let process = host.start(name, command)?;
        lock(&self.world.hardware).services.push(process);
        Ok(())
    }

    /// They fail closed here, unlike on OpenShift, so that a run cannot pass without them.
    async fn register_webhooks(&self, verb: &str, port: u16, kinds: &[Kind]) -> Result<()> {
        let host = &self.world.host;
        let address = SocketAddr::from((host.network.service_address(), port));
        let one_has_ended = || lock(&self.world.hardware).services.iter().any(|it| !it.is_running());
        self.eventually(&format!("the webhooks on port {port}"), async || {
            one_has_ended() || tokio::net::TcpStream::connect(address).await.is_ok()
        })
        .await;
        ensure!(!one_has_ended(), "a controller ended as it started; see its log");

        let (configuration, operations) = match verb {
            "mutate" => (Kind::MUTATING_WEBHOOK, json!(["CREATE"])),
            _ => (Kind::VALIDATING_WEBHOOK, json!(["CREATE", "UPDATE"])),
        };
        let webhook = |kind: &Kind| {
            let path =
                format!("{verb}-{}-{}", kind.api_version.replace(['.', '/'], "-"), kind.name).to_lowercase();
            json!({
                "name": format!("{}.sandbox.invalid", kind.plural),
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": format!("https://{address}/{path}"), "caBundle": host.pki.ca_bundle},
                "rules": [{"apiGroups": [kind.group()], "apiVersions": ["*"], "operations": operations, "resources": [kind.plural]}],
            })
        };
        self.apply(&json!({
            "apiVersion": configuration.api_version,
            "kind": configuration.name,
            "metadata": {"name": kinds[0].plural},
            "webhooks": Value::from_iter(kinds.iter().map(webhook)),
        }))
        .await;
        Ok(())
    }

    /// Ends the API server and the controllers, and powers off every master that is still on.
    pub(super) fn stop_everything(&self) -> Result<()> {
        let services = std::mem::take(&mut lock(&self.world.hardware).services);
        services.iter().for_each(Process::kill);
        let mut instances = self.cluster().instances;
        instances.retain(|instance| instance.power == Power::On);
        instances.iter().try_for_each(|instance| self.world.set_power(&instance.machine, Power::Off))
    }

    /// Stops the whole cluster, the API included, and after that time starts all of it but one master.
    pub async fn hibernate(&self, duration: Duration, left_off: &str) -> Result<()> {
        self.stop_everything()?;
        tokio::time::sleep(duration).await;
        self.start_api_server().await?;
        for instance in
            self.cluster().instances.iter().filter(|it| it.power == Power::Off && it.machine != left_off)
        {
            self.revive(&instance.machine)?;
        }
        self.start_controllers().await
    }
}
