use std::{io::IsTerminal, net::SocketAddr};

use anyhow::{Result, ensure};
use clap::{ArgAction, Args, ValueEnum};
use quorate_api::Duration;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

use crate::{
    cli::{cluster::ClusterArgs, terminal::may_colour},
    controller::{self, LeaseTimings, Options},
};

/// They log what etcd answers.
const GRPC_CRATES: [&str; 2] = ["h2", "tonic"];

#[derive(Args)]
pub struct RunArgs {
    /// Act only while holding the Lease, so that several replicas can run
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    leader_elect: bool,
    /// How long a standby waits after the leader's last renewal
    #[arg(long, value_name = "DURATION", default_value = "137s")]
    leader_elect_lease_duration: Duration,
    /// How long a leader that cannot renew goes on writing
    #[arg(long, value_name = "DURATION", default_value = "107s")]
    leader_elect_renew_deadline: Duration,
    /// How often the leader renews
    #[arg(long, value_name = "DURATION", default_value = "26s")]
    leader_elect_retry_period: Duration,
    /// Where to serve /metrics: HOST:PORT, :PORT for every interface, or 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = bind_address)]
    metrics_bind_address: BindAddress,
    /// Where to serve /healthz and /readyz, in the same form
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081", value_parser = bind_address)]
    health_probe_bind_address: BindAddress,
    /// The form of the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// How much to log: a level, or levels by module such as "warn,quorate=debug"
    #[arg(long, value_name = "FILTER", env = "RUST_LOG", default_value = "error,kube=off,quorate=info")]
    log_level: Targets,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy)]
struct BindAddress(Option<SocketAddr>);

fn bind_address(text: &str) -> Result<BindAddress, &'static str> {
    let address = match text.strip_prefix(':') {
        _ if text == "0" => return Ok(BindAddress(None)),
        Some(port) => format!("[::]:{port}"),
        None => text.replace("localhost:", "127.0.0.1:"),
    };
    address
        .parse()
        .map(|address| BindAddress(Some(address)))
        .map_err(|_| "write an IP address and a port, such as 127.0.0.1:8080")
}

pub async fn run(args: RunArgs, cluster: &ClusterArgs) -> Result<()> {
    let span = |duration: Duration| duration.as_delta().to_std();
    let timings = LeaseTimings {
        duration: span(args.leader_elect_lease_duration)?,
        renew_deadline: span(args.leader_elect_renew_deadline)?,
        retry_period: span(args.leader_elect_retry_period)?,
    };
    // The Lease stores whole seconds.
    ensure!(
        !timings.retry_period.is_zero()
            && timings.retry_period < timings.renew_deadline
            && timings.renew_deadline.as_secs() < timings.duration.as_secs(),
        "the Lease's timings must grow: 0 < --leader-elect-retry-period < --leader-elect-renew-deadline < --leader-elect-lease-duration"
    );
    let (log, layer) = (
        tracing_subscriber::registry()
            .with(args.log_level.with_targets(GRPC_CRATES.map(|name| (name, LevelFilter::OFF)))),
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr),
    );
    match args.log_format {
        LogFormat::Text => {
            log.with(layer.with_target(false).with_ansi(may_colour(std::io::stderr().is_terminal()))).init()
        }
        LogFormat::Json => log.with(layer.json().flatten_event(true)).init(),
    }
    controller::run(Options {
        connection: cluster.connection().with_a_socket_per_request(),
        scope: cluster.scope(),
        lease: args.leader_elect.then_some(timings),
        metrics_address: args.metrics_bind_address.0,
        probe_address: args.health_probe_bind_address.0,
    })
    .await
}
