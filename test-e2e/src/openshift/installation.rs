//! Installs a cluster around the real etcd operator, saves it, and starts copies of it.
//!
//! Every cluster has the same addresses, so a copy needs only the data of the API's etcd and the masters' disks.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::kubelet;
use crate::host::api::Call;
use crate::host::process::run_to_end;
use crate::host::programs::Peers;
use crate::lock::lock;
use crate::objects::crds;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::sandbox::Sandbox;
use crate::stand_in;
use crate::state::cluster::{Cluster, ENDPOINTS_NAME};
use crate::state::operand::Operand;
use crate::world::watches;

/// What the operators read, beyond the kinds that every sandbox has.
const MORE_KINDS: [Kind; 5] =
    [Kind::CLUSTER_OPERATOR, Kind::FEATURE_GATE, Kind::DNS, Kind::NETWORK, Kind::API_SERVER_CONFIG];
/// The etcd operator panics at a gate that the cluster does not list.
const FEATURE_GATES: [&str; 3] = ["AutomatedEtcdBackup", "EtcdBackendQuota", "ShortCertRotation"];
/// Longer than the operator takes to start a last revision after the first calm.
const LASTING_CALM: Duration = Duration::from_secs(75);

impl Sandbox {
    pub(crate) async fn bring_up_openshift(&self, masters: &[Value], crds: &[Value]) -> Result<()> {
        ensure!(std::process::id() == 1, "this mode needs namespaces of its own; run `sandbox openshift`");
        let (world, host) = (&self.world, &self.world.host);
        let saved = &world.config.openshift_setup().installation;
        masters.iter().try_for_each(|machine| world.launch_installed(machine))?;
        if let Some(saved) = saved {
            copy_folder(saved, &host.data_folder).await?;
            for instance in &mut lock(&world.hardware).instances {
                (instance.has_registered, instance.registers_at) = (true, None);
            }
        }
        host.start_etcd("etcd", host.network.service_address(), Peers::None)?;
        self.start_api_server().await?;
        watches::start(world);
        match saved {
            None => self.create_what_the_operators_read(crds).await?,
            // The operator that held it was killed.
            Some(_) => {
                let leases = Kind::LEASE.within("openshift-etcd-operator").collection();
                self.send_until_answered(Call::Delete(&json!({})), &leases).await?.into_result()?;
            }
        }
        self.start_controllers().await?;
        self.catch_up().await?;
        stand_in::start(world);
        kubelet::start(world)?;
        if saved.is_none() {
            self.bootstrap(masters).await?;
        }
        let has_started = |cluster: &Cluster| self.is_seeded(cluster, masters.len()) && is_served(cluster);
        self.try_wait_for("the masters to be healthy", has_started).await?;
        world.end_seeding();
        lock(&world.observer).begin(world.cluster());
        Ok(())
    }

    async fn create_what_the_operators_read(&self, crds: &[Value]) -> Result<()> {
        let mut more = MORE_KINDS.into_iter().map(crds::definition).collect::<Result<Vec<_>>>()?;
        // The etcd operator would try for ever to create one.
        more.push(crds::minimal(Kind::SERVICE_MONITOR));
        futures::future::try_join_all(crds.iter().chain(&more).map(|crd| self.try_install_crd(crd))).await?;
        self.seed(&[]).await?;
        let aws = json!({"aws": {"region": "us-east-1"}});
        let infrastructure = json!({"infrastructureTopology": "HighlyAvailable", "platformStatus": aws});
        self.patch_status(Kind::INFRASTRUCTURE, "cluster", infrastructure).await;
        let capabilities = json!({"capabilities": {"enabledCapabilities": ["MachineAPI"]}});
        self.patch_status(Kind::CLUSTER_VERSION, "version", capabilities).await;

        let gates = FEATURE_GATES.map(|name| json!({"name": name}));
        let gates = json!({"featureGates": [{"version": self.world.config.version(), "disabled": gates}]});
        let install_config =
            json!({"install-config": format!("controlPlane:\n  replicas: {}\n", self.world.config.masters)});
        let founder = self.cluster().instances.first().context("there is no master")?.address;
        for (kind, name, mut object) in [
            (Kind::NAMESPACE, "openshift-config", json!({})),
            (Kind::FEATURE_GATE, "cluster", json!({"spec": {}, "status": gates})),
            (Kind::DNS, "cluster", json!({"spec": {"baseDomain": "sandbox.invalid"}})),
            (Kind::NETWORK, "cluster", json!({"spec": {}, "status": {"serviceNetwork": ["10.0.0.0/24"]}})),
            (Kind::API_SERVER_CONFIG, "cluster", json!({"spec": {}})),
            (Kind::CLUSTER_OPERATOR, "control-plane-machine-set", json!({"spec": {}})),
            (Kind::CONFIG_MAP.within("kube-system"), "cluster-config-v1", json!({"data": install_config})),
            // In place of the bootstrap machine's address.
            (Kind::CONFIG_MAP, ENDPOINTS_NAME, json!({"data": {"1": founder}})),
            (Kind::SECRET, "aws-cloud-credentials", json!({})),
            (Kind::SECRET, "master-user-data", json!({})),
        ] {
            object["metadata"] = json!({"name": name, "namespace": kind.namespace});
            self.seed_object(kind, object).await.with_context(|| format!("create {} {name}", kind.name))?;
        }
        Ok(())
    }

    /// The first master founds etcd, and the operator adds the others.
    async fn bootstrap(&self, masters: &[Value]) -> Result<()> {
        for machine in masters {
            self.try_create(machine).await.into_result()?;
        }
        self.try_wait_for("the Nodes", |cluster| cluster.master_nodes().len() == masters.len()).await?;
        let manifests = self.world.config.openshift_setup().programs.path("manifests");
        let applied = self.kubectl(&["create", "--filename", &manifests.to_string_lossy()]).await;
        ensure!(applied.status.success(), "create what is in {}: {}", manifests.display(), applied.stderr);
        self.try_wait_for("every master to vote", |cluster| cluster.voters().len() == masters.len()).await?;
        // The operator removes no member before this.
        let complete = json!({"metadata": {"name": "bootstrap"}, "data": {"status": "complete"}});
        self.seed_object(Kind::CONFIG_MAP.within("kube-system"), complete).await?;
        self.try_wait_for_lasting("calm", LASTING_CALM, |cluster| cluster.is_steady(masters.len())).await
    }

    /// Stops the cluster for good, and copies what [`crate::openshift::Setup::installation`] needs into a new folder.
    pub async fn save_installation(&self, folder: &Path) -> Result<()> {
        self.stop_everything()?;
        let draft = folder.with_added_extension("new");
        copy_folder(&self.world.host.data_folder, &draft).await?;
        std::fs::rename(&draft, folder).with_context(|| format!("create {}", folder.display()))
    }
}

/// Whether every pod is Ready or has ended, and the etcd operator has found no member unhealthy.
fn is_served(cluster: &Cluster) -> bool {
    let pods = cluster.all(Kind::POD.everywhere());
    pods.iter().all(|pod| pod.is("Ready") || matches!(pod.phase(), "Succeeded" | "Failed"))
        && !cluster.operator(Operand::Etcd).is("EtcdMembersDegraded")
}

async fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let mut command = Command::new("cp");
    // etcd's logs are mostly room that it has set aside.
    command.args(["--recursive", "--sparse=always", "--no-target-directory"]).args([from, to]);
    let output = run_to_end(command, "").await?;
    ensure!(output.status.success(), "copy {}: {}", from.display(), output.stderr.trim());
    Ok(())
}
