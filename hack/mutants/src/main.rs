//! Breaks each safety rule in turn, and fails unless a test of the planner notices.
//!
//! A copy of the tree is built once, with every mutant behind a switch. A clean run shows which tests reach which
//! mutant, and only those are run for it. Arguments choose the mutants whose description contains one of them.

mod rewrite;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use rewrite::Mutant;

const RULES: &str = "src/plan/safety";
const TESTS: &str = "plan::";
const EQUIVALENT: &str = "hack/mutants/equivalent.txt";
/// Far longer than any test takes on a busy machine, since a test that is stopped counts as having noticed.
const TIMEOUT_SECONDS: &str = "180";

fn main() -> Result<()> {
    let started = Instant::now();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let work = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("mutants");
    let chosen: Vec<_> = env::args().skip(1).collect();
    let (tried, survivors) = try_mutants(&root, &work, &chosen)?;

    let (missed, stale) = compare(&survivors, &fs::read_to_string(root.join(EQUIVALENT))?);
    for mutant in &missed {
        println!("MISSED {mutant}");
    }
    let (killed, equivalent) = (tried - survivors.len(), survivors.len() - missed.len());
    let seconds = started.elapsed().as_secs();
    println!(
        "{tried} mutants in {seconds} s: {killed} killed, {equivalent} equivalent, {} missed",
        missed.len()
    );
    ensure!(stale.is_empty() || !chosen.is_empty(), "{EQUIVALENT} lists what did not survive: {stale:#?}");
    ensure!(missed.is_empty(), "no test of the planner notices the mutants above");
    Ok(())
}

/// The survivors that are not listed, and the entries that are no survivors. An entry excuses one mutant.
fn compare<'a>(survivors: &'a [Mutant], list: &str) -> (Vec<&'a Mutant>, Vec<String>) {
    let mut missed: Vec<_> = survivors.iter().collect();
    let mut stale = Vec::new();
    for entry in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match missed.iter().position(|it| format!("{}: {}", it.file, it.name) == entry) {
            Some(index) => drop(missed.remove(index)),
            None => stale.push(entry.to_owned()),
        }
    }
    (missed, stale)
}

/// How many mutants were tried, and those that survived.
fn try_mutants(root: &Path, work: &Path, chosen: &[String]) -> Result<(usize, Vec<Mutant>)> {
    let tree = work.join("tree");
    let mut mutants: Vec<_> = copy_with_mutants(root, &tree)?.into_iter().enumerate().collect();
    mutants.retain(|(_, it)| chosen.is_empty() || chosen.iter().any(|text| it.to_string().contains(text)));
    ensure!(!mutants.is_empty(), "there are no such mutants in {RULES}");

    let suite = Suite::build(tree, &work.join("target"))?;
    let mut tests = on_all_cores(suite.names()?, |name| suite.run_clean(name))?;
    tests.sort_by_key(|test| test.time);
    eprintln!("{} tests pass. Trying {} mutants.", tests.len(), mutants.len());

    let tried = mutants.len();
    let survivors = on_all_cores(mutants, |(id, mutant)| {
        for test in tests.iter().filter(|test| test.reaches.contains(&id)) {
            match suite.run(&test.name, Some(id))?.status.code() {
                Some(0) => continue,
                Some(124) => eprintln!("{} timed out on {mutant}", test.name),
                Some(125..=127) => bail!("cannot run {}", test.name),
                _ => {}
            }
            return Ok(None);
        }
        eprintln!("survived: {mutant}");
        Ok(Some(mutant))
    })?;
    Ok((tried, survivors.into_iter().flatten().collect()))
}

fn copy_with_mutants(root: &Path, tree: &Path) -> Result<Vec<Mutant>> {
    if tree.exists() {
        fs::remove_dir_all(tree)?;
    }
    let files =
        stdout(Command::new("git").current_dir(root).args(["ls-files", "-coz", "--exclude-standard"]))?;
    let mut mutants = Vec::new();
    for file in files.split('\0').filter(|file| root.join(file).is_file()) {
        let (from, to) = (root.join(file), tree.join(file));
        fs::create_dir_all(to.parent().context("no folder")?)?;
        if Path::new(file).starts_with(RULES) && file.ends_with(".rs") {
            fs::write(to, rewrite::rewrite(file, &fs::read_to_string(from)?, &mut mutants)?)?;
        } else if file == "src/lib.rs" {
            fs::write(
                to,
                format!("#![allow(warnings)] {}{}", fs::read_to_string(from)?, include_str!("switch.rs")),
            )?;
        } else {
            fs::copy(&from, &to)?;
            // Otherwise cargo would build the other crates again.
            fs::File::open(to)?.set_modified(from.metadata()?.modified()?)?;
        }
    }
    Ok(mutants)
}

struct Suite {
    tree: PathBuf,
    program: PathBuf,
}

struct Test {
    name: String,
    time: Duration,
    reaches: Vec<usize>,
}

impl Suite {
    /// The target folder is its own, so that nothing broken can be mistaken for a real build.
    fn build(tree: PathBuf, target: &Path) -> Result<Self> {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(&tree).env("CARGO_TARGET_DIR", target);
        // The tests run thousands of times, which repays optimizing them.
        cargo.arg("--config=profile.dev.package.quorate.opt-level=1");
        let messages =
            stdout(cargo.args(["test", "--lib", "--no-run", "--message-format=json-render-diagnostics"]))?;
        let program = messages.split(r#""executable":""#).nth(1).and_then(|rest| rest.split('"').next());
        Ok(Self { program: program.context("cargo built no tests")?.into(), tree })
    }

    fn names(&self) -> Result<Vec<String>> {
        let list = stdout(Command::new(&self.program).args(["--list", TESTS]))?;
        Ok(list.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect())
    }

    fn run(&self, name: &str, mutant: Option<usize>) -> Result<Output> {
        let mut test = Command::new("timeout");
        test.arg(TIMEOUT_SECONDS).arg(&self.program).args(["--exact", "--nocapture", name]);
        test.env("MUTANT", mutant.map(|id| id.to_string()).unwrap_or_default()).env("RUST_BACKTRACE", "0");
        test.current_dir(&self.tree).output().context("cannot run `timeout`")
    }

    fn run_clean(&self, name: String) -> Result<Test> {
        let started = Instant::now();
        let output = self.run(&name, None)?;
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{name} fails with no mutant. Run `cargo test --lib {TESTS}`.");
        let reaches = log.lines().filter_map(|line| line.strip_prefix("reached mutant ")?.parse().ok());
        Ok(Test { name, time: started.elapsed(), reaches: reaches.collect() })
    }
}

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// Keeps the order of the items.
fn on_all_cores<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((item, result)) = next() {
                    *result = Some(work(item));
                }
            });
        }
    });
    results.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests;
