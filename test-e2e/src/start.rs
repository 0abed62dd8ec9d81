//! Starts a sandbox, in the mode that its [`Config`] asks for.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::config::platform::OPTIONAL_KINDS;
use crate::config::stand_ins::StandIn;
use crate::config::{Config, Mode};
use crate::host::api::Call;
use crate::host::haproxy::HaProxy;
use crate::host::programs::Peers;
use crate::host::tools::program;
use crate::lock::lock;
use crate::objects::crds;
use crate::objects::object::Object;
use crate::sandbox::{Sandbox, quorate};
use crate::state::cluster::Cluster;
use crate::world::{World, relay, static_pods, watches};
use crate::{platform, stand_in};

/// How many light sandboxes one process runs at once. A stacked one takes every permit.
static CAPACITY: LazyLock<u32> = LazyLock::new(|| {
    let asked = std::env::var("QUORATE_SANDBOXES").ok().and_then(|count| count.parse().ok());
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    asked.unwrap_or((cores * 3).min(8)).max(1)
});

static PERMITS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CAPACITY as usize));

impl Config {
    pub async fn start(self) -> Sandbox {
        Sandbox::start(self).await.unwrap_or_else(|error| panic!("the sandbox did not start: {error:#}"))
    }
}

impl Sandbox {
    /// Returns once every master is a healthy voter and the stand-ins have nothing left to do.
    pub async fn start(mut config: Config) -> Result<Self> {
        let programs = ["etcd", "kube-apiserver", "kube-controller-manager"];
        for name in programs {
            program(name)?;
        }
        if config.haproxy {
            config.haproxy_setup.program()?;
        }
        let mut masters = platform::first_masters(&config);
        config.masters = masters.len();
        ensure!(
            config.mode == Mode::Light || !masters.is_empty(),
            "stacked mode needs a master to serve the API"
        );
        let mut crds = config.extra_crds.clone();
        let kinds = crds::OPENSHIFT_KINDS.into_iter().chain(OPTIONAL_KINDS);
        for kind in kinds.filter(|&kind| config.has_crd(kind)) {
            // The oldest Kubernetes cannot compile the rules in today's CRDs.
            crds.push(if config.is_oldest_kubernetes {
                crds::minimal(kind)
            } else {
                crds::definition(kind)?
            });
        }
        if config.quorate_crd {
            crds.extend(quorate::try_crds().await?);
        }

        let permit = PERMITS.acquire_many(if config.mode == Mode::Stacked { *CAPACITY } else { 1 }).await?;
        let world = Arc::new(World::new(config)?);
        platform::place_first_masters(&world, &mut masters)?;
        let pki = &world.host.pki;
        let sandbox = Self {
            kubeconfig: world
                .host
                .write("kubeconfig", pki.kubeconfig(world.api.address(), &pki.admin_token))?,
            first_masters: masters.iter().map(|machine| machine.name().to_owned()).collect(),
            proxy: OnceLock::new(),
            quorate_token: OnceLock::new(),
            keeps_logs: AtomicBool::new(false),
            world,
            _permit: permit,
        };
        let outcome = match sandbox.world.config.mode {
            Mode::Light | Mode::Stacked => sandbox.bring_up(&masters, &crds).await,
            Mode::OpenShift => sandbox.bring_up_openshift(&masters, &crds).await,
        };
        outcome.inspect_err(|_| sandbox.keep_logs())?;
        Ok(sandbox)
    }

    async fn bring_up(&self, masters: &[Value], crds: &[Value]) -> Result<()> {
        let (world, started) = (&self.world, Instant::now());
        let reached = |stage| world.host.log(format!("{stage} after {:.1?}", started.elapsed()));
        self.start_api(masters).await?;
        reached("the API is up");
        futures::future::try_join_all(crds.iter().map(|crd| self.try_install_crd(crd))).await?;
        let more_controllers = [
            (!world.config.remediators.is_empty()).then_some("clusterrole-aggregation"),
            world.config.runs_pods.then_some("deployment,replicaset"),
        ];
        world.host.start_controller_manager(self.kubeconfig(), more_controllers.into_iter().flatten())?;
        reached("the CRDs are served");
        self.seed(masters).await?;
        if !world.config.runs_pods {
            self.install_quorate_account().await?;
        }
        watches::start(world);
        world.switches.set(StandIn::Balancer, !world.config.switched_off.contains(&StandIn::Balancer)).await;
        self.catch_up().await?;
        stand_in::start(world);
        self.try_wait_for("the masters to be seeded", |cluster| self.is_seeded(cluster, masters.len()))
            .await?;

        if world.config.haproxy {
            let all_serve = |cluster: &Cluster| cluster.instances.iter().all(|instance| instance.is_serving);
            let cluster = self.try_wait_for("every API server", all_serve).await?;
            let addresses: Vec<_> = cluster.instances.iter().map(|instance| instance.address).collect();
            let haproxy =
                HaProxy::start(&world.host, &addresses, world.config.mode, &world.config.haproxy_setup)
                    .await?;
            world.haproxy.get_or_init(|| haproxy);
        }
        self.try_settle().await?;
        world.end_seeding();
        for &stand_in in &world.config.switched_off {
            world.switches.set(stand_in, false).await;
        }
        lock(&world.observer).begin(world.cluster());
        reached("the sandbox is ready");
        Ok(())
    }

    async fn start_api(&self, masters: &[Value]) -> Result<()> {
        let (world, host) = (&self.world, &self.world.host);
        match world.config.mode {
            Mode::Light | Mode::OpenShift => {
                let address = host.network.service_address();
                host.start_etcd("etcd", address, Peers::None)?;
                host.start_api_server(
                    "kube-apiserver",
                    address,
                    (address, host.network.etcd_client_port).into(),
                )?;
                masters.iter().try_for_each(|machine| self.launch_simulated_voter(machine))?;
            }
            Mode::Stacked => {
                masters.iter().try_for_each(|machine| world.launch_installed(machine))?;
                static_pods::start_first_members(world)?;
                relay::start(world, world.api.address(), static_pods::serving_api_servers)?;
            }
        }
        static_pods::start(world);
        self.retry("the API server", async || world.api.call(Call::Get, "/readyz").await).await.map(drop)
    }
}
