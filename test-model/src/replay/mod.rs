//! Holds the model and the planner to runs that were recorded beside OpenShift's own programs.

mod alarms;
mod conformance;
mod moves;
mod objects;
mod trace;

use std::{
    fs,
    path::{Path, PathBuf},
};

use trace::{Line, Trace};

#[derive(clap::Args)]
pub struct Options {
    /// Traces, or folders of them
    #[arg(default_value = "test-model/traces")]
    paths: Vec<PathBuf>,
    /// Take this kind of move out of the model, such as Promoted, and leave the planner aside
    #[arg(long, value_name = "KIND")]
    without: Option<String>,
}

/// Goes on after a failure, so that one run shows what is wrong with every trace.
pub fn replay_all(options: &Options) -> Result<String, String> {
    let mut files = Vec::new();
    for path in &options.paths {
        files.extend(traces_in(path).map_err(|error| format!("{}: {error}", path.display()))?);
    }
    let mut failed = 0;
    for file in &files {
        let outcome = replay(file, options.without.as_deref());
        failed += usize::from(outcome.is_err());
        println!("{}", outcome.unwrap_or_else(|failure| failure + "\n"));
    }
    match (files.len(), failed) {
        (0, _) => Err("There is no trace to replay.".into()),
        (all, 0) => Ok(format!("{all} traces")),
        (all, _) => Err(format!("{failed} of {all} traces failed.")),
    }
}

fn traces_in(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "trace"));
    files.sort();
    Ok(files)
}

fn replay(path: &Path, without: Option<&str>) -> Result<String, String> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let trace = Trace::parse(path, &text)?;
    let plans = if without.is_none() { alarms::check(&trace) } else { Ok(0) };
    let (moves, plans) = match (conformance::check(&trace, without), plans) {
        (Ok(moves), Ok(plans)) => (moves, plans),
        (moves, plans) => return Err(Vec::from_iter(moves.err().into_iter().chain(plans.err())).join("\n")),
    };
    let ending = if alarms::ended_unaided(&trace) { "ended unaided" } else { "did not end unaided" };
    Ok(format!("{}: {moves} moves, {plans} plans, {ending}{}", path.display(), loss_of_quorum(&trace)))
}

/// Says whether the first loss, if any, came in a revision that the operator's own voter list had started.
fn loss_of_quorum(trace: &Trace) -> String {
    let Some(lost) = trace.lines.iter().position(|line| !trace.has_quorum(&line.state)) else {
        return String::new();
    };
    let is_calm = |line: &Line| {
        let latest = line.state.number("etcd", "latest");
        let mut revisions = trace.masters.iter().filter_map(|it| line.state.revisions(it.0, "etcd"));
        revisions.all(|(current, _)| Some(current) == latest)
    };
    let names_nodes = |index: usize| {
        trace.masters.iter().any(|it| trace.lines[index].state.lists(it.0, "listed", "by-name"))
    };
    let last_calm = trace.lines[..=lost].iter().rposition(is_calm).filter(|calm| *calm < lost);
    let cause = match last_calm.is_some_and(|calm| trace.around(calm + 1).any(names_nodes)) {
        true => ", in a revision that the etcd operator's own faulty voter list started",
        false => "",
    };
    format!(", lost quorum at {:.0} s{cause}", trace.lines[lost].at)
}
