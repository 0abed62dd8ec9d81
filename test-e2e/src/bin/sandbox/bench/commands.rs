//! The time and memory of each command, beside `kubectl get` doing the same reads.

use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quorate_e2e::{Config, Sandbox, program, quorate_binary};
use serde_json::{Value, json};
use wait4::Wait4;

use super::contender::Contender;
use super::options::Options;

const MOST_MIB_FOR_A_FLEET: f64 = 300.0;
/// kubectl reads one context a run, so this many are timed, and that is scaled to the fleet.
const CONTEXTS_FOR_KUBECTL: usize = 5;

const CONTROL_PLANE: &str = "get -n openshift-machine-api -o json controlplanes";
/// One run takes one namespace and one selector.
const WHOLE_STATE: &[&str] = &[
    "get -n openshift-machine-api -o json controlplanes,machinesets,machinehealthchecks,controlplanemachinesets,\
     leases,infrastructures,clusterversions,etcds,kubeapiservers",
    "get -n openshift-machine-api -o json machines -l machine.openshift.io/cluster-api-machine-role=master",
    "get -o json nodes -l node-role.kubernetes.io/master",
    "get -n openshift-etcd -o json pods,pdb,configmaps",
];
const INSTALLED: &[&str] = &[
    "get -A -o json crd,clusterroles,clusterrolebindings,roles,deployments -l app.kubernetes.io/name=quorate",
];
const COMMANDS: &[(&str, &[&str])] = &[
    ("status", WHOLE_STATE),
    ("plan", WHOLE_STATE),
    ("history", &[CONTROL_PLANE]),
    ("wait", &[CONTROL_PLANE]),
    ("resize m6i.2xlarge --dry-run", WHOLE_STATE),
    ("replace 1 --dry-run", WHOLE_STATE),
    ("opt-out --dry-run", WHOLE_STATE),
    ("recover --dry-run", WHOLE_STATE),
    ("gather BUNDLE", WHOLE_STATE),
    ("install --image registry.example.com/quorate --dry-run -o yaml", INSTALLED),
];

#[derive(Clone, Copy, Default)]
struct Cost {
    time: Duration,
    mib: f64,
}

struct Row {
    label: String,
    own: Cost,
    kubectl: Cost,
    is_whole: bool,
}

pub struct Table(Vec<Row>);

impl Row {
    fn is_met(&self) -> bool {
        self.is_whole && self.own.time <= self.kubectl.time && self.own.mib <= MOST_MIB_FOR_A_FLEET
    }
}

impl Table {
    pub fn missed(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|row| !row.is_met()).map(|row| row.label.clone())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "| Command | quorate | kubectl | Target |\n| --- | --- | --- | --- |")?;
        let show = |it: Cost| format!("{} ms, {:.0} MiB", it.time.as_millis(), it.mib);
        self.0.iter().try_for_each(|row| {
            let verdict = if row.is_met() { "met" } else { "**missed**" };
            write!(out, "\n| {} | {} | {} | {verdict} |", row.label, show(row.own), show(row.kubectl))
        })
    }
}

pub async fn measure(config: Config, options: &Options) -> Result<Table> {
    let (sandbox, mut rows) = (Sandbox::start(config).await?, Vec::new());
    let _controller = Contender::Quorate.take_charge(&sandbox).await?;
    for contexts in options.fleets.iter().copied() {
        eprintln!("Reading {contexts} contexts");
        rows.extend(fleet(&sandbox, contexts)?);
    }
    for workers in [0, options.workers.get()] {
        eprintln!("Timing the commands with {workers} workers");
        sandbox.add_workers(0..workers).await;
        for (line, reads) in COMMANDS {
            let own = median(options, || {
                run(&sandbox, &quorate_binary()?, sandbox.kubeconfig(), line).map(|it| it.0)
            })?;
            let kubectl = median(options, || kubectl(&sandbox, sandbox.kubeconfig(), reads, ""))?;
            let label = format!("`{}`, {workers} workers", line.split(' ').next().unwrap_or_default());
            rows.push(Row { label, own, kubectl, is_whole: true });
        }
    }
    Ok(Table(rows))
}

/// Each context has its own cluster and user entries, and all lead to the one API server.
fn fleet(sandbox: &Sandbox, contexts: usize) -> Result<[Row; 2]> {
    let own: Value = serde_json::from_slice(&std::fs::read(sandbox.kubeconfig())?)?;
    let list =
        |entry: &dyn Fn(String) -> Value| Value::from_iter((0..contexts).map(|it| entry(format!("c-{it}"))));
    let kubeconfig = json!({
        "clusters": list(&|name| json!({"name": name, "cluster": own["clusters"][0]["cluster"]})),
        "users": list(&|name| json!({"name": name, "user": own["users"][0]["user"]})),
        "contexts": list(&|name| json!({"name": name, "context": {"cluster": name, "user": name}})),
    });
    let file = sandbox.folder().join("fleet");
    std::fs::write(&file, kubeconfig.to_string())?;
    let row = |flags: &str, reads: &[&str]| {
        let (own, printed) =
            run(sandbox, &quorate_binary()?, &file, &format!("status --all-contexts{flags}"))?;
        let timed = CONTEXTS_FOR_KUBECTL.min(contexts);
        let each = (0..timed).map(|it| kubectl(sandbox, &file, reads, &format!(" --context c-{it}")));
        let sum = each.collect::<Result<Vec<_>>>()?.into_iter().fold(Cost::default(), one_after_another);
        let kubectl = Cost { time: sum.time.mul_f64(contexts as f64 / timed as f64), ..sum };
        let label = format!("`status --all-contexts{flags}`, {contexts} contexts");
        anyhow::Ok(Row { label, own, kubectl, is_whole: printed.ends_with(" 0 not read.\n") })
    };
    Ok([row("", &[CONTROL_PLANE])?, row(" --check --timeout 10m", WHOLE_STATE)?])
}

fn kubectl(sandbox: &Sandbox, kubeconfig: &Path, reads: &[&str], flags: &str) -> Result<Cost> {
    let each = reads
        .iter()
        .map(|read| Ok(run(sandbox, &program("kubectl")?, kubeconfig, &format!("{read}{flags}"))?.0));
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().fold(Cost::default(), one_after_another))
}

fn one_after_another(one: Cost, other: Cost) -> Cost {
    Cost { time: one.time + other.time, mib: one.mib.max(other.mib) }
}

fn median(options: &Options, measure: impl Fn() -> Result<Cost>) -> Result<Cost> {
    let mut costs = (0..options.runs.get()).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    costs.sort_by_key(|cost| cost.time);
    Ok(costs[costs.len() / 2])
}

fn run(sandbox: &Sandbox, program: &Path, kubeconfig: &Path, line: &str) -> Result<(Cost, String)> {
    let (folder, output) = (sandbox.folder(), sandbox.folder().join("output"));
    drop(std::fs::remove_dir_all(folder.join("BUNDLE")));
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("measure").arg(&output).arg(std::path::absolute(program)?);
    command
        .env_clear()
        .env("HOME", folder)
        .env("KUBECONFIG", kubeconfig)
        .current_dir(folder)
        .args(line.split(' '));
    let measured = tokio::task::block_in_place(|| command.output())?;
    ensure!(measured.status.success(), "`{line}`: {}", String::from_utf8_lossy(&measured.stderr));
    let (micros, bytes): (u64, f64) = serde_json::from_slice(&measured.stdout)?;
    Ok((
        Cost { time: Duration::from_micros(micros), mib: bytes / f64::from(1 << 20) },
        std::fs::read_to_string(output)?,
    ))
}

/// A child's peak memory starts at its parent's, so each command is started by a fresh, small process.
pub fn measure_one(output: &Path, program: &Path, arguments: &[String]) -> Result<()> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(std::fs::File::create(output)?).stderr(Stdio::null());
    let started = Instant::now();
    let ended = command.spawn()?.wait4()?;
    println!("[{}, {}]", started.elapsed().as_micros(), ended.rusage.maxrss);
    ensure!(ended.status.success(), "it ended with {}", ended.status);
    Ok(())
}
