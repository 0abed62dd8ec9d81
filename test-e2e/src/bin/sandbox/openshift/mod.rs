//! Plays scenarios beside OpenShift's own programs, several at a time. `docs/contributing/openshift.md` is the manual.

mod alarms;
mod cluster;
mod comparison;
mod person;
mod play;
mod run;
mod scenarios;
mod verdict;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures::{StreamExt, stream};
use quorate_e2e::openshift::{Lab, Programs, Tempo};

use comparison::Figures;
use scenarios::Case;

pub use cluster::{ClusterOptions, run_cluster};
pub use scenarios::endings;

/// Starting a cluster costs far more than running it.
const GAP_BETWEEN_STARTS: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Options {
    /// The folder with OpenShift's programs, CRDs and manifests.
    #[arg(long, value_name = "FOLDER")]
    programs: PathBuf,
    #[arg(long, value_enum, default_value_t = Tempo::Brisk)]
    pace: Tempo,
    /// How many clusters run at once.
    #[arg(long, default_value = "7")]
    jobs: NonZeroUsize,
    /// How often each scenario is played. The master that it picks on changes each time.
    #[arg(long, default_value = "1")]
    times: NonZeroUsize,
    /// Where the traces go.
    #[arg(long, value_name = "FOLDER")]
    traces: Option<PathBuf>,
    /// Keeps the installed clusters here, and uses those that are here already.
    #[arg(long, value_name = "FOLDER")]
    installations: Option<PathBuf>,
    /// Keep the logs even if every scenario passes.
    #[arg(long)]
    keep_logs: bool,
    /// Time a resize and a repair, with quorate and with the ControlPlaneMachineSet.
    #[arg(long)]
    compare: bool,
    /// What to play: by default, everything. Add `+members` to a name for manageMembers.
    #[arg(value_name = "SCENARIO")]
    cases: Vec<Case>,
}

pub async fn run(options: Options) -> Result<()> {
    let mut cases = if options.compare { Case::timed() } else { Vec::new() };
    cases.extend(&options.cases);
    let cases = if cases.is_empty() { Case::all() } else { cases };
    let programs = Programs::find(&options.programs, cases.iter().any(|case| case.scenario.needs_peer))?;
    let lab = Lab::open(programs.clone()).await?;
    let installations = options.installations.as_deref().unwrap_or(lab.data_folder());
    fs::create_dir_all(installations).with_context(|| format!("create {}", installations.display()))?;
    let runner =
        Runner { lab: &lab, programs, installations: installations.canonicalize()?, options: &options };
    let outcome = runner.play_all(&cases).await;
    if outcome.is_err() || options.keep_logs {
        eprintln!("The logs are in {}", lab.keep_logs().display());
    }
    outcome
}

struct Runner<'a> {
    lab: &'a Lab,
    programs: Programs,
    installations: PathBuf,
    options: &'a Options,
}

impl Runner<'_> {
    async fn play_all(&self, cases: &[Case]) -> Result<()> {
        let is_needed = |masters: &usize| cases.iter().any(|case| case.scenario.masters == *masters);
        futures::future::try_join_all([3, 5].into_iter().filter(is_needed).map(|it| self.install(it)))
            .await?;

        let runs = (0..self.options.times.get()).flat_map(|turn| cases.iter().map(move |&case| (case, turn)));
        let gate = tokio::sync::Mutex::new(tokio::time::interval(GAP_BETWEEN_STARTS));
        gate.lock().await.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let play = async |(case, turn)| {
            gate.lock().await.tick().await;
            self.play(case, turn).await
        };
        let mut rows = stream::iter(runs).map(play).buffer_unordered(self.options.jobs.get());
        println!("{}", verdict::HEADER);
        let (mut passed, mut failed, mut timed) = (0, 0, Vec::new());
        while let Some((row, has_passed, figures)) = rows.next().await {
            timed.extend(figures);
            println!("{row}");
            *(if has_passed { &mut passed } else { &mut failed }) += 1;
        }
        comparison::table(&timed).iter().for_each(|table| print!("\n{table}"));
        println!("\n{passed} passed, {failed} failed");
        ensure!(failed == 0, "not every scenario ended as docs/safety.md says");
        Ok(())
    }

    fn installation(&self, masters: usize) -> PathBuf {
        self.installations.join(format!("{masters}-masters"))
    }

    async fn install(&self, masters: usize) -> Result<()> {
        if self.installation(masters).exists() {
            return Ok(());
        }
        eprintln!("Installing a cluster of {masters} masters, which takes some minutes.");
        self.run_cluster(&format!("install-{masters}"), masters, Tempo::Fast, &[]).await
    }

    async fn play(&self, case: Case, turn: usize) -> (String, bool, Option<(String, Figures)>) {
        let name = format!("{case}-{}-{}", name_of(self.options.pace), turn + 1);
        let arguments = [format!("--case={case}"), format!("--turn={turn}")];
        let mut outcome = self.run_cluster(&name, case.scenario.masters, self.options.pace, &arguments).await;
        let folder = self.lab.folder_of(&name);
        if let Some(traces) = &self.options.traces {
            outcome = outcome.and(keep_trace(&folder, &traces.join(format!("{name}.trace"))));
        }
        let cells =
            fs::read_to_string(folder.join(verdict::ROW_FILE)).unwrap_or_else(|_| verdict::no_cells());
        let verdict = if case.scenario.is_the_peers { "not judged" } else { "as documented" };
        let result = outcome.as_ref().map_or_else(|error| format!("**{error:#}**"), |()| verdict.into());
        let figures = fs::read(folder.join(comparison::FIGURES_FILE))
            .ok()
            .and_then(|it| serde_json::from_slice(&it).ok());
        (
            format!("| {name} | {cells} | {result} |"),
            outcome.is_ok(),
            figures.map(|it| (case.to_string(), it)),
        )
    }

    /// Fails with the last line that the cluster's first process printed.
    async fn run_cluster(&self, name: &str, masters: usize, pace: Tempo, more: &[String]) -> Result<()> {
        let arguments = [
            "openshift-cluster".to_owned(),
            format!("--programs={}", self.programs.folder().display()),
            format!("--installation={}", self.installation(masters).display()),
            format!("--masters={masters}"),
            format!("--pace={}", name_of(pace)),
        ];
        let process = self.lab.start(name, &[&arguments, more].concat())?;
        while process.is_running() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let output = fs::read_to_string(self.lab.folder_of(name).join("output.log"))?;
        let why = output
            .lines()
            .rfind(|line| line.starts_with("error: "))
            .map_or("see its output.log", |it| &it[7..]);
        ensure!(process.exit_status().is_some_and(|status| status.success()), "{why}");
        Ok(())
    }
}

fn keep_trace(folder: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(folder.join(verdict::TRACE_FILE), to)
        .map(drop)
        .with_context(|| format!("write {}", to.display()))
}

fn name_of(pace: Tempo) -> String {
    pace.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
