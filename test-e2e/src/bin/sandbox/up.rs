//! A cluster to try things on.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use quorate_e2e::{Config, Power, Release, Sandbox, StandIn, program};

#[derive(clap::Args)]
pub struct Options {
    /// Run one API server and simulate the masters' etcd members.
    #[arg(long)]
    light: bool,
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
    if let Some(quorate) = &quorate {
        let manifest = sandbox.folder().join("controlplane.yaml");
        let yaml = serde_saphyr::to_string(&crate::control_plane(&sandbox))?;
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
    loop {
        follow_power_switches(&sandbox, &switches);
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

/// Files work as switches even when the API is down.
fn follow_power_switches(sandbox: &Sandbox, switches: &Path) {
    for instance in sandbox.cluster().instances {
        match (instance.power, switches.join(&instance.machine).exists()) {
            (Power::On, true) => sandbox.power_off(&instance.machine),
            (Power::Off, false) => sandbox.power_on(&instance.machine),
            _ => {}
        }
    }
}
