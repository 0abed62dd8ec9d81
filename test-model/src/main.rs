//! Checks quorate's promises by running its real planner in a model of its surroundings.
//! `docs/contributing/checks.md` says what the model covers.
//!
//! The modules are layers, lowest first: each imports only from those listed before it. The workspace's
//! `tests/layers.rs` enforces that.

mod state;

mod promises;

mod openshift;

mod controller;

mod outside;

mod search;

mod replay;

use std::{
    process::ExitCode,
    sync::Mutex,
    sync::atomic::Ordering::Relaxed,
    sync::atomic::{AtomicBool, AtomicUsize},
    time::Instant,
};

use clap::Parser;

use crate::{
    search::{
        explore,
        scenarios::{self, Scenario},
        simulate, sweep, table,
    },
    state::settings::Operator,
    state::site::Platform,
    state::world::World,
};

/// Planning is mostly small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The search recurses once for each event of a path.
const STACK_BYTES: usize = 256 << 20;

#[derive(Parser)]
enum Command {
    /// Visit every state that follows from each opening, with a bounded number of faults
    Explore {
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        bounds: explore::Bounds,
        /// Also print a way into each known hole
        #[arg(long)]
        holes: bool,
    },
    /// Play each opening in the usual order of events, with each fault at each moment in turn
    Sweep {
        #[command(flatten)]
        settings: Settings,
        /// Only this kind of fault, such as Dies or ZoneDies. Can be repeated
        #[arg(long = "fault", value_name = "KIND")]
        kinds: Vec<String>,
    },
    /// Play each scenario in the usual order of events, and compare how it ends with how it should
    Table {
        /// Print the events of this scenario instead
        #[arg(long, value_name = "SCENARIO")]
        trace: Option<String>,
    },
    /// Check that the model allows each move in recorded runs, and that the planner raises no false alarm there
    Replay(replay::Options),
    /// Run random histories
    Simulate {
        #[arg(long, default_value_t = 10_000)]
        histories: u64,
        #[arg(long, default_value_t = 0)]
        first_seed: u64,
    },
}

#[derive(clap::Args)]
struct Settings {
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(3..=5))]
    masters: u8,
    /// Only these openings, such as "delete all"
    #[arg(long, value_name = "OPENING")]
    only: Vec<String>,
    /// Only these etcd operators
    #[arg(long)]
    operator: Vec<Operator>,
    #[arg(long, default_value = "cloud")]
    platform: Platform,
    /// On premises, how many hosts or addresses are spare
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(..=9))]
    spares: u8,
    /// With etcd.manageMembers
    #[arg(long)]
    manage_members: bool,
}

impl Settings {
    /// Runs each opening with each operator.
    fn run_all(
        &self,
        run: impl Fn(&World, &Scenario) -> Result<usize, String> + Sync,
    ) -> Result<usize, String> {
        let operators = if self.operator.is_empty() { &Operator::ALL[..] } else { &self.operator };
        let openings = scenarios::named(&self.only)?;
        let jobs = openings.iter().flat_map(|opening| operators.iter().map(move |it| (opening, *it)));
        on_every_core(jobs, |(opening, operator)| {
            let installed = World::installed(self.masters.into(), operator, self.platform, self.spares);
            run(&World { reports_at_once: true, ..opening.stage(installed, self.manage_members) }, opening)
        })
    }
}

fn main() -> ExitCode {
    let started = Instant::now();
    let outcome = match Command::parse() {
        Command::Explore { settings, bounds, holes } => {
            let states = settings.run_all(|stage, opening| {
                let extent = explore::explore(stage, opening, &bounds)?;
                println!("{}, {:?} etcd operator: {extent}", opening.name, stage.operator);
                if holes {
                    extent.traces(stage).for_each(|trace| println!("{trace}"));
                }
                Ok(extent.states)
            });
            states.map(|states| {
                format!(
                    "{states} states of {} masters with up to {} further fault(s)",
                    settings.masters, bounds.faults
                )
            })
        }
        Command::Sweep { settings, kinds } => settings
            .run_all(|stage, opening| sweep::sweep(stage, opening, &kinds))
            .map(|runs| format!("{runs} runs")),
        Command::Replay(options) => replay::replay_all(&options),
        Command::Table { trace } => table::play_all(trace),
        Command::Simulate { histories, first_seed } => {
            let events = on_every_core(first_seed..first_seed.saturating_add(histories), simulate::simulate);
            events.map(|events| format!("{histories} histories of {events} events in all"))
        }
    };
    match &outcome {
        Ok(extent) => println!("Every promise held in {extent}, in {:.0?}.", started.elapsed()),
        Err(trace) => println!("{trace}"),
    }
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Adds up what the jobs count, and stops at the first failure.
fn on_every_core<T>(
    jobs: impl Iterator<Item = T> + Send,
    run: impl Fn(T) -> Result<usize, String> + Sync,
) -> Result<usize, String> {
    let (jobs, total, has_failed) = (Mutex::new(jobs), AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        while let Some(job) =
            jobs.lock().ok().and_then(|mut jobs| jobs.next()).filter(|_| !has_failed.load(Relaxed))
        {
            total.fetch_add(run(job).inspect_err(|_| has_failed.store(true, Relaxed))?, Relaxed);
        }
        Ok::<_, String>(())
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores)
            .map(|_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work))
            .collect();
        threads.into_iter().try_for_each(|thread| {
            thread.map_err(|error| error.to_string())?.join().map_err(|_| "the planner panicked")?
        })
    })?;
    Some(total.into_inner()).filter(|total| *total > 0).ok_or_else(|| "nothing was checked".into())
}
