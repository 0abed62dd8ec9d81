//! Measures quorate, and a peer if one is given, on one API server. `docs/contributing/benchmark.md` has the method.

pub mod commands;
mod contender;
mod figures;
mod gauges;
pub mod options;
mod replacements;
mod report;
mod stacked;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{FutureExt, TryFutureExt, future::OptionFuture};
use quorate_e2e::{Addressing, Cluster, Config, Kind, Object, Request, Sandbox, Signal, StandIn, now};
use serde_json::json;

use contender::{Contender, Running};
use figures::{Figures, HEARTBEATS, Timing};
use options::Options;

/// Lets a controller finish with one change before the next, so that no change queues behind another.
const GAP_BETWEEN_CHANGES: Duration = Duration::from_millis(250);
/// Each live read costs the API server more with every worker, so these take longer.
const REPLACEMENTS_AMONG_WORKERS: usize = 3;

pub async fn run(options: Options) -> Result<()> {
    let mut contenders = vec![Contender::Quorate];
    if let Some(peer) = &options.peer {
        ensure!(peer.is_file(), "{} is not a file; give --peer the operator's binary", peer.display());
        contenders.push(Contender::Peer(peer.canonicalize()?));
    }
    let config = Config::light().quorate_crd().deadline(Duration::from_secs(300));
    let workers = options.workers.get();
    let commands = commands::measure(config.clone(), &options).await?;
    if options.commands_only {
        println!("{commands}");
        return judge(commands.missed().collect());
    }

    let sandbox = Sandbox::start(config.clone()).await?;
    let without_workers = measure_each(&sandbox, &contenders, 0, &options).await?;
    let idle = count_idle_requests(&sandbox, &contenders, &options).await?;
    let floor = time_bare_writes(&sandbox, options.changes).await?;
    let silence =
        OptionFuture::from((options.window > 0).then(|| time_silence(&sandbox))).await.transpose()?;
    eprintln!("Adding {workers} workers");
    sandbox.add_workers(0..workers).await;
    let with_workers = measure_each(&sandbox, &contenders, workers, &options).await?;
    let _quorate = Contender::Quorate.take_charge(&sandbox).await?;
    let waits_among_workers = replacements::added_waits(&sandbox, REPLACEMENTS_AMONG_WORKERS).await?;
    drop(sandbox);

    eprintln!("Replacing {} masters", options.replacements);
    let sandbox = Sandbox::start(config.clone()).await?;
    let quorate = Contender::Quorate.take_charge(&sandbox).await?;
    let mut waits = replacements::added_waits(&sandbox, 1).await?;
    let without_pools = gauges::memory(&quorate.process)?;
    waits.extend(replacements::added_waits(&sandbox, usize::from(options.replacements) - 1).await?);
    let memory_after_replacements = gauges::memory(&quorate.process)?;
    quorate.stand_back(&sandbox).await?;

    eprintln!("Adding {} MachineSets and health checks", options.pools);
    sandbox.add_worker_pools(0..options.pools).await;
    let quorate = Contender::Quorate.take_charge(&sandbox).await?;
    let waits_among_pools = replacements::added_waits(&sandbox, 1).await?;
    let with_pools = gauges::memory(&quorate.process)?;
    drop(sandbox);

    eprintln!("Replacing a master with fixed addresses, beside {workers} workers");
    let (with_addresses, waits_with_addresses) = measure_with_fixed_addresses(config, workers).await?;

    let stacked = match options.light {
        true => None,
        false => Some(stacked::measure(&options).await?),
    };
    let results = report::Results {
        options,
        without_workers,
        with_workers,
        idle,
        floor,
        silence,
        memory_after_replacements,
        without_pools,
        with_pools,
        waits,
        waits_among_workers,
        waits_among_pools,
        with_addresses,
        waits_with_addresses,
        stacked,
    };
    println!("{results}\n\n{commands}");
    judge(results.missed().into_iter().chain(commands.missed()).collect())
}

/// quorate then watches every worker, so as to give no master a worker's address.
async fn measure_with_fixed_addresses(
    config: Config,
    workers: usize,
) -> Result<(gauges::Memory, Vec<Duration>)> {
    let sandbox = Sandbox::start(config.vsphere(Addressing::Claims)).await?;
    sandbox.add_workers(0..workers).await;
    let (quorate, spare) = (Contender::Quorate.take_charge(&sandbox).await?, sandbox.spare_address(0));
    let spec = json!({"spareAddresses": [{"address": spare.to_string(), "gateway": spare.gateway}]});
    sandbox.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": spec})).await;
    let waits = replacements::added_waits(&sandbox, 1).await?;
    Ok((gauges::memory(&quorate.process)?, waits))
}

fn judge(missed: Vec<String>) -> Result<()> {
    ensure!(missed.is_empty(), "these targets were missed: {}", missed.join("; "));
    Ok(())
}

/// Gives each contender's requests in the window.
async fn count_idle_requests(
    sandbox: &Sandbox,
    contenders: &[Contender],
    options: &Options,
) -> Result<Vec<Vec<Request>>> {
    let mut requests = Vec::new();
    for contender in contenders {
        eprintln!("Counting the requests of {} while it idles", contender.name());
        let proxy = sandbox.new_proxy();
        let running = contender.take_charge_through(sandbox, Some(&proxy)).await?;
        // A new process still asks often for the kinds that the cluster lacks.
        proxy.wait_until_quiet(Duration::from_secs(options.window.max(1))).await;
        proxy.forget_requests();
        tokio::time::sleep(Duration::from_secs(options.window)).await;
        requests.push(proxy.requests());
        running.stand_back(sandbox).await?;
    }
    Ok(requests)
}

/// The floor under a change to status: quorate's status is written by a client that has nothing to work out.
async fn time_bare_writes(sandbox: &Sandbox, changes: u16) -> Result<Vec<Duration>> {
    let running = Contender::Quorate.take_charge(sandbox).await?;
    running.process.signal(Signal::STOP);
    let mut times = Vec::new();
    for ready in [2, 3].repeat(changes.div_ceil(2).into()) {
        let sent = Instant::now();
        let (reported, _) = tokio::join!(
            running.wait_until_ready(sandbox, ready).map_ok(|()| sent.elapsed()),
            sandbox.patch_status(Kind::CONTROL_PLANE, "cluster", json!({"readyReplicas": ready})),
        );
        times.push(reported?);
        tokio::time::sleep(GAP_BETWEEN_CHANGES).await;
    }
    running.process.signal(Signal::CONT);
    running.stand_back(sandbox).await?;
    Ok(times)
}

/// How long quorate takes to turn to another server, once its own answers nothing and closes nothing.
async fn time_silence(sandbox: &Sandbox) -> Result<Duration> {
    let proxy = sandbox.new_proxy();
    let running = Contender::Quorate.take_charge_through(sandbox, Some(&proxy)).await?;
    proxy.wait_until_quiet(Duration::from_secs(1)).await;
    proxy.silence_connections();
    let since = Instant::now();
    let is_renewed = |it: &Request| it.at > since && it.is_watch() && it.is("GET", Kind::NODE);
    sandbox.eventually("a new watch of the Nodes", async || proxy.requests().iter().any(is_renewed)).await;
    let time = since.elapsed();
    running.stand_back(sandbox).await?;
    Ok(time)
}

/// One at a time, since each must own the masters, and neither may take the processor from the other.
async fn measure_each(
    sandbox: &Sandbox,
    contenders: &[Contender],
    workers: usize,
    options: &Options,
) -> Result<Vec<Figures>> {
    let mut figures = Vec::new();
    for contender in contenders {
        eprintln!("Measuring {} with {workers} workers", contender.name());
        let running = contender.take_charge(sandbox).await?;
        // These would undo the timed changes, or act on them.
        let meddlers = [StandIn::Provider, StandIn::HealthChecks];
        for stand_in in meddlers {
            sandbox.switch(stand_in, false).await;
        }
        figures.push(measure(sandbox, &running, workers, options).await?);
        for stand_in in meddlers {
            sandbox.switch(stand_in, true).await;
        }
        running.stand_back(sandbox).await?;
    }
    Ok(figures)
}

async fn measure(
    sandbox: &Sandbox,
    running: &Running<'_>,
    workers: usize,
    options: &Options,
) -> Result<Figures> {
    let changes = time_changes(sandbox, running, options.changes).await?;
    let window = Duration::from_secs(options.window / 2);
    let cpu_during = async |heartbeats: usize| {
        let (before, end) = (gauges::cpu_time(&running.process)?, Instant::now() + window);
        for worker in (0..workers).cycle().take(heartbeats) {
            sandbox.send_heartbeat(worker).await;
        }
        tokio::time::sleep_until(end.into()).await;
        anyhow::Ok(gauges::cpu_time(&running.process)?.saturating_sub(before))
    };
    let (idle_cpu, heartbeat_cpu) = match workers {
        0 => Default::default(),
        _ => (cpu_during(0).await?, cpu_during(HEARTBEATS).await?),
    };
    Ok(Figures { memory: gauges::memory(&running.process)?, idle_cpu, heartbeat_cpu, changes })
}

/// Flips a master between Failed and Running, which each controller shows in `status.readyReplicas`.
async fn time_changes(sandbox: &Sandbox, running: &Running<'_>, changes: u16) -> Result<Vec<Timing>> {
    let [master, _, _] = sandbox.first_masters();
    let mut times = Vec::new();
    for _ in 0..changes.div_ceil(2) {
        for (phase, exists, ready) in [("Failed", "False", 2), ("Running", "True", 3)] {
            // A Ready Node outweighs a Failed Machine, unless the instance has only just gone.
            let instance = json!({"type": "InstanceExists", "status": exists, "lastTransitionTime": now()});
            let is_stored = |cluster: &Cluster| cluster.machine(master).is_some_and(|it| it.phase() == phase);
            let sent = Instant::now();
            let (stored, reported, _) = tokio::join!(
                sandbox.wait_for("the change", is_stored).map(|_| Instant::now()),
                running.wait_until_ready(sandbox, ready).map_ok(|()| Instant::now()),
                sandbox.patch_status(
                    Kind::MACHINE,
                    master,
                    json!({"phase": phase, "conditions": [instance]})
                ),
            );
            let reported = reported?;
            times.push(Timing { since_stored: reported - stored, since_sent: reported - sent });
            tokio::time::sleep(GAP_BETWEEN_CHANGES).await;
        }
    }
    Ok(times)
}
