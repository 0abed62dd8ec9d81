//! A cluster to try things on.

use std::time::Duration;

use anyhow::{Result, ensure};
use quorate_e2e::{Addressing, Config, Release, Remediator, Sandbox, StandIn, program, quorate_binary};
use serde_json::{Value, json};

use crate::banner::Quorate;
use crate::{banner, control, control_plane};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Platform {
    /// Instances on demand, with providerSpecs in the shape of AWS's.
    Cloud,
    /// Fixed addresses from the installer's pool, and the fence agents' remediator.
    Vsphere,
    /// BareMetalHosts, and Metal3's remediator.
    Baremetal,
}

#[derive(clap::Args)]
pub struct Options {
    /// Run one API server and simulate the masters' etcd members.
    #[arg(long)]
    light: bool,
    /// What the masters run on.
    #[arg(long, default_value = "cloud")]
    platform: Platform,
    /// How many available hosts bare metal has beside the masters'.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=20))]
    spare_hosts: u8,
    /// How many masters to start with.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=7))]
    masters: u8,
    /// Switch a stand-in off once the cluster is seeded. Can be repeated.
    #[arg(long, value_name = "STAND-IN")]
    without: Vec<StandIn>,
    /// Leave `quorate install` to you.
    #[arg(long, conflicts_with = "no_quorate")]
    not_installed: bool,
    /// Neither run quorate nor install its CRD. The sandbox then keeps HAProxy's servers itself.
    #[arg(long)]
    no_quorate: bool,
    /// The OpenShift release whose etcd operator to imitate. 4.17 stands for the older ones too, and
    /// 4.19 for the newer.
    #[arg(long, default_value = "4.19")]
    release: Release,
    /// Have revisions restart the real API servers, which takes seconds each.
    #[arg(long, conflicts_with = "light")]
    restart_api_servers: bool,
    /// Have no revisions, and an etcd operator that sets no hook and removes a member this long after its Machine is gone.
    #[arg(long, value_name = "SECONDS")]
    hostile_etcd: Option<u64>,
}

pub async fn run(options: Options) -> Result<()> {
    program("kubectl")?;
    let quorate = match (options.no_quorate, options.not_installed) {
        (true, _) => Quorate::Unwanted,
        (_, true) => Quorate::NotInstalled,
        _ => Quorate::Installed,
    };
    let mut config =
        if options.light { Config::light().haproxy() } else { Config::stacked().partitionable_etcd() };
    config =
        if options.no_quorate { config.managed_haproxy() } else { config.running_pods_of(quorate_binary()?) };
    config = options.without.into_iter().fold(config.masters(options.masters.into()), Config::without);
    config = config.release(options.release);
    config = match options.platform {
        Platform::Cloud => config,
        Platform::Vsphere => config.vsphere(Addressing::Claims).remediator(Remediator::FenceAgents),
        Platform::Baremetal => config.bare_metal(options.spare_hosts.into()).remediator(Remediator::Metal3),
    };
    if options.restart_api_servers {
        config = config.restarting_api_servers();
    }
    if let Some(seconds) = options.hostile_etcd {
        config = config.hostile_etcd(Duration::from_secs(seconds));
    }
    eprintln!("Starting the sandbox...");
    let sandbox = Sandbox::start(config).await?;
    let listener = control::listen(&sandbox)?;
    if quorate == Quorate::Installed {
        install(&sandbox).await?;
    }
    let mut control_plane = control_plane::with_short_waits(&sandbox);
    let platform = describe_platform(&sandbox, options.platform, &mut control_plane["spec"]);
    std::fs::write(sandbox.folder().join("controlplane.yaml"), serde_saphyr::to_string(&control_plane)?)?;
    let size = matches!(options.platform, Platform::Cloud).then_some("m6i.2xlarge");
    banner::print(&sandbox, quorate, &platform, size)?;
    tokio::join!(control::serve(&listener, &sandbox), tell_events(&sandbox));
    Ok(())
}

async fn install(sandbox: &Sandbox) -> Result<()> {
    let output = sandbox.run_quorate(&["install", "--image", banner::IMAGE, "--yes", "--timeout=100s"]).await;
    if !output.status.success() {
        sandbox.keep_logs();
    }
    ensure!(output.status.success(), "`quorate install` failed: {}", output.stderr);
    Ok(())
}

async fn tell_events(sandbox: &Sandbox) {
    let mut told = 0;
    loop {
        let events = sandbox.observations().events;
        events[told..].iter().for_each(|event| println!("{}: {:?}", event.machine, event.step));
        told = events.len();
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Also puts the platform's settings into the ControlPlane's spec.
fn describe_platform(sandbox: &Sandbox, platform: Platform, spec: &mut Value) -> String {
    let (remediator, room) = match platform {
        Platform::Cloud => return String::new(),
        Platform::Vsphere => {
            let spare = sandbox.spare_address(0);
            spec["spareAddresses"] = json!([{"address": spare.to_string(), "gateway": spare.gateway}]);
            let room = format!(
                "A new master boots once its claim is bound. A spare address is {spare}, with the gateway {}.\n\n  \
                 kubectl get ipaddressclaims,ipaddresses.ipam.cluster.x-k8s.io",
                spare.gateway
            );
            (Remediator::FenceAgents, room)
        }
        Platform::Baremetal => (
            Remediator::Metal3,
            "A new master needs an available host.\n\n  kubectl get baremetalhosts".into(),
        ),
    };
    let kind = remediator.template_kind();
    let template = json!({"kind": kind.name, "name": Remediator::TEMPLATE});
    spec["repair"]["firstTry"] = json!({"remediationTemplate": template, "timeout": "1m"});
    format!(
        "{room}\n\nThe {} `{}`, of {}, reboots a master that has been down for 90 s.\n\n",
        kind.name,
        Remediator::TEMPLATE,
        kind.api_version
    )
}
