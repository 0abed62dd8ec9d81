//! The command lines of etcd, kube-apiserver and kube-controller-manager.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::Host;
use super::process::Process;
use super::tools::program;

/// Every group costs an etcd client in the API server and watches in the garbage collector.
const UNUSED_GROUPS: &str = "autoscaling/v1=false,autoscaling/v2=false,\
    certificates.k8s.io/v1=false,node.k8s.io/v1=false,scheduling.k8s.io/v1=false,storage.k8s.io/v1=false";
const UNUSED_NEWER_GROUPS: &str = ",flowcontrol.apiserver.k8s.io/v1=false,resource.k8s.io/v1=false";

/// These need controllers or API groups that the sandbox leaves out.
const UNUSED_ADMISSION: &str = "CertificateApproval,CertificateSigning,CertificateSubjectRestriction,\
    DefaultIngressClass,DefaultStorageClass,LimitRanger,\
    PersistentVolumeClaimResize,Priority,ResourceQuota,RuntimeClass,ServiceAccount,\
    StorageObjectInUseProtection,TaintNodesByCondition";
const UNUSED_NEWER_ADMISSION: &str = ",ClusterTrustBundleAttest";

/// The etcd operator has privileged pods, checks its own clients with these authorities, and watches these groups.
const FOR_OPENSHIFT: [&str; 5] = [
    "--allow-privileged",
    "--client-ca-file=ca.crt",
    "--requestheader-client-ca-file=ca.crt",
    "--requestheader-allowed-names=aggregator",
    "--runtime-config=storage.k8s.io/v1=true",
];

/// How long an API server that is told to stop fails `/readyz` and still serves. HAProxy needs a second.
pub const SHUTDOWN_DELAY: Duration = Duration::from_millis(1300);

pub const SECURE_ETCD_PORT: u16 = 2379;

pub enum Peers<'a> {
    None,
    Founding(&'a [(String, Ipv4Addr)]),
    Joining(&'a [(String, Ipv4Addr)]),
    /// It keeps its data, and drops every other member.
    Abandoned,
}

impl Host {
    fn go_command(&self, name: &str) -> Result<Command> {
        let mut command = self.command(&program(name)?);
        // Start-up allocates heavily, and memory is cheaper here than processor time.
        command.env("GOGC", "400").current_dir(&self.folder);
        if self.runs_openshift {
            // Many of these clusters run at once, for long.
            command.env("GOGC", "100").env("GOMAXPROCS", "1");
        }
        Ok(command)
    }

    fn kubernetes_command(&self, name: &str) -> Result<Command> {
        self.go_command(&format!("{name}{}", if self.is_oldest_kubernetes { "-oldest" } else { "" }))
    }

    pub fn peer_url(&self, address: Ipv4Addr) -> String {
        format!("http://{address}:{}", self.network.etcd_peer_port)
    }

    pub fn start_etcd(&self, name: &str, address: Ipv4Addr, peers: Peers) -> Result<Process> {
        let client_url = format!("http://{address}:{}", self.network.etcd_client_port);
        let peer_url = self.peer_url(address);
        let alone = [(name.to_owned(), address)];
        let (state, members, heartbeat, election) = match peers {
            Peers::None if self.runs_openshift => ("new", &alone[..], "500", "2500"),
            Peers::None => ("new", &alone[..], "50", "250"),
            Peers::Abandoned => ("existing", &alone[..], "100", "1000"),
            Peers::Founding(members) => ("new", members, "100", "1000"),
            Peers::Joining(members) => ("existing", members, "100", "1000"),
        };
        let members: Vec<_> =
            members.iter().map(|(name, address)| format!("{name}={}", self.peer_url(*address))).collect();
        let mut command = self.go_command("etcd")?;
        command
            .args(["--name", name, "--data-dir"])
            .arg(self.data_folder.join(name))
            .args(["--advertise-client-urls", &client_url])
            .arg(format!("--listen-peer-urls=http://{address}:{}", self.network.etcd_peer_listen_port))
            .args(["--initial-advertise-peer-urls", &peer_url])
            .args(["--initial-cluster", &members.join(","), "--initial-cluster-state", state])
            .args(["--heartbeat-interval", heartbeat, "--election-timeout", election, "--pre-vote"])
            .args(matches!(peers, Peers::Abandoned).then_some("--force-new-cluster"));
        match &self.etcd_pki {
            // The API servers and the stand-ins keep to the plain port, which quorate does not know.
            Some(pki) => {
                let serving = pki.serving(address)?;
                command
                    .arg(format!("--listen-client-urls={client_url},https://{address}:{SECURE_ETCD_PORT}"))
                    .args(["--client-cert-auth", "--strict-reconfig-check=true", "--trusted-ca-file"])
                    .arg(self.write(&format!("{name}-ca.crt"), &pki.authority)?)
                    .arg("--cert-file")
                    .arg(self.write(&format!("{name}.crt"), serving.certificate)?)
                    .arg("--key-file")
                    .arg(self.write(&format!("{name}.key"), serving.key)?)
            }
            // etcd must not cover for an unsafe change, and the check makes every change wait 5 s.
            None => command.args(["--listen-client-urls", &client_url, "--strict-reconfig-check=false"]),
        };
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        self.start(name, command)
    }

    pub fn start_api_server(&self, name: &str, address: Ipv4Addr, etcd: SocketAddr) -> Result<Process> {
        let (newer_groups, newer_admission) =
            if self.is_oldest_kubernetes { ("", "") } else { (UNUSED_NEWER_GROUPS, UNUSED_NEWER_ADMISSION) };
        let mut command = self.kubernetes_command("kube-apiserver")?;
        command
            .arg(format!("--etcd-servers=http://{etcd}"))
            .arg(format!("--bind-address={address}"))
            .arg(format!("--advertise-address={address}"))
            .arg(format!("--secure-port={}", self.network.api_port))
            .arg(format!("--runtime-config={UNUSED_GROUPS}{newer_groups}"))
            .args(FOR_OPENSHIFT.iter().filter(|_| self.runs_openshift))
            .arg(format!("--disable-admission-plugins={UNUSED_ADMISSION}{newer_admission}"))
            // OpenShift has it, and it asks more of a controller's role.
            .arg("--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
            .arg(format!("--shutdown-delay-duration={}ms", SHUTDOWN_DELAY.as_millis()))
            .arg("--cert-dir")
            .arg(&self.folder)
            .args([
                "--tls-cert-file=serving.crt",
                "--tls-private-key-file=serving.key",
                "--token-auth-file=tokens.csv",
                "--service-account-key-file=tokens.pub",
                "--service-account-signing-key-file=tokens.key",
                "--service-account-issuer=https://localhost",
                "--authorization-mode=RBAC",
                "--service-cluster-ip-range=10.0.0.0/24",
                "--endpoint-reconciler-type=none",
                "--enable-priority-and-fairness=false",
                "--profiling=false",
                "--etcd-count-metric-poll-period=0",
                "--etcd-db-metric-poll-interval=0",
            ]);
        self.start(name, command)
    }

    pub fn start_controller_manager(
        &self,
        kubeconfig: &Path,
        more: impl Iterator<Item = &'static str>,
    ) -> Result<Process> {
        let more: String = more.map(|names| format!(",{names}")).collect();
        let mut command = self.kubernetes_command("kube-controller-manager")?;
        command.arg("--kubeconfig").arg(kubeconfig).args([
            // The old names, which every version knows.
            &format!("--controllers=disruption,garbagecollector{more}"),
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
        ]);
        self.start("kube-controller-manager", command)
    }
}
