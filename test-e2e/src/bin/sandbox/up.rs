//! A cluster to try things on.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use quorate_e2e::{Addressing, Config, Power, Release, Remediator, Sandbox, StandIn, program};
use serde_json::{Value, json};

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
    /// Switch a stand-in off, to attach the real controller. Can be repeated.
    #[arg(long, value_name = "STAND-IN")]
    without: Vec<StandIn>,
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
    let kubectl = program("kubectl")?;
    let mut config = if options.light { Config::light().haproxy() } else { Config::stacked() };
    config = if options.no_quorate { config.managed_haproxy() } else { config.quorate_crd() };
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
    let quorate = if options.no_quorate { None } else { Some(sandbox.start_quorate().await) };
    let switches = sandbox.folder().join("power-off");
    std::fs::create_dir(&switches)?;

    let masters = sandbox.cluster().master_names();
    let (first, last) = (&masters[0], &masters[masters.len() - 1]);
    println!("The sandbox is up. In another terminal:\n");
    println!("  export KUBECONFIG={}", sandbox.kubeconfig().display());
    println!("  alias kubectl={}", kubectl.display());
    println!("  kubectl get machines,nodes\n");
    let mut control_plane = crate::control_plane(&sandbox);
    describe_platform(&sandbox, options.platform, &mut control_plane["spec"]);
    if let Some(quorate) = &quorate {
        let manifest = sandbox.folder().join("controlplane.yaml");
        let yaml = serde_saphyr::to_string(&control_plane)?;
        std::fs::write(&manifest, &yaml)?;
        println!("Opt in with this ControlPlane:\n");
        yaml.lines().for_each(|line| println!("    {line}"));
        println!("\n  kubectl apply -f {}", manifest.display());
        println!("  kubectl get controlplane,machinesets,machinehealthchecks");
        println!("  tail -f {}\n", quorate.log_path().display());
    }
    println!(
        "Delete a master:\n\n  kubectl delete machine {first} --wait=false\n  kubectl get machines --watch\n"
    );
    println!(
        "Kill a master, and remove the file to power it on again:\n\n  touch {}\n",
        switches.join(last).display()
    );
    println!("To go through HAProxy, use {}.", sandbox.haproxy().kubeconfig.display());
    println!("Logs are in {}. Ctrl-C stops and removes everything.\n", sandbox.folder().display());

    let mut told = 0;
    let mut switched_off = HashSet::new();
    loop {
        follow_power_switches(&sandbox, &switches, &mut switched_off);
        let events = sandbox.observations().events;
        events[told..].iter().for_each(|event| println!("{}: {:?}", event.machine, event.step));
        told = events.len();
        if let Some(status) = quorate.as_ref().and_then(|quorate| quorate.exit_status()) {
            sandbox.keep_logs();
            bail!("quorate ended with {status}");
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Also puts the platform's settings into the ControlPlane's spec.
fn describe_platform(sandbox: &Sandbox, platform: Platform, spec: &mut Value) {
    let remediator = match platform {
        Platform::Cloud => return,
        Platform::Vsphere => {
            let spare = sandbox.spare_address(0);
            println!(
                "A new master boots once its claim is bound. A spare address is {spare}, with the gateway {}.\n",
                spare.gateway
            );
            println!("  kubectl get ipaddressclaims,ipaddresses.ipam.cluster.x-k8s.io\n");
            spec["spareAddresses"] = json!([{"address": spare.to_string(), "gateway": spare.gateway}]);
            Remediator::FenceAgents
        }
        Platform::Baremetal => {
            println!("A new master needs an available host.\n\n  kubectl get baremetalhosts\n");
            Remediator::Metal3
        }
    };
    let kind = remediator.template_kind();
    let template = json!({"kind": kind.name, "name": Remediator::TEMPLATE});
    spec["repair"]["firstTry"] = json!({"remediationTemplate": template, "timeout": "1m"});
    println!("The {} `{}`, of {}, reboots a master.\n", kind.name, Remediator::TEMPLATE, kind.api_version);
}

/// Files work as switches even when the API is down. Only a change counts, since remediators switch too.
fn follow_power_switches(sandbox: &Sandbox, switches: &Path, switched_off: &mut HashSet<String>) {
    for instance in sandbox.cluster().instances.iter().filter(|instance| instance.power != Power::Terminated)
    {
        let machine = &instance.machine;
        if switches.join(machine).exists() {
            if switched_off.insert(machine.clone()) {
                sandbox.power_off(machine);
            }
        } else if switched_off.remove(machine) {
            sandbox.power_on(machine);
        }
    }
}
