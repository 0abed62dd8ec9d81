//! Plays the day in docs/contributing/autoscaling.md, with the spec at the top of that page.

use quorate_api::{Truth, condition};
use serde_json::{Value, json};

use super::cluster::Cluster;

const PAGE: &str = include_str!("../../../docs/contributing/autoscaling.md");
const MINUTES_PER_REPLACEMENT: i64 = 20;
const GIB_IN_USE: f64 = 12.0;

struct Row {
    from: i64,
    workers: usize,
    /// One set of figures for each minute, in turn. There is none in a gap.
    cpus: Vec<Vec<f64>>,
    outcome: Outcome,
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    chosen: String,
    writes: usize,
}

fn rows() -> Vec<Row> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with("A day")).unwrap();
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let (hours, minutes) = cells[1].split_once(':').unwrap();
        let turns = cells[3].trim_end_matches(" by turns").split(" and ").filter(|it| *it != "unknown");
        Row {
            from: hours.parse::<i64>().unwrap() * 60 + minutes.parse::<i64>().unwrap(),
            workers: cells[2].parse().unwrap(),
            cpus: turns.map(|turn| turn.split(", ").map(|it| it.parse().unwrap()).collect()).collect(),
            outcome: Outcome { chosen: cells[5].into(), writes: cells[6].parse().unwrap() },
        }
    };
    section.lines().filter(|line| line.starts_with('|')).skip(2).map(row).collect()
}

fn at_midnight() -> Cluster {
    let example = PAGE.split("```").nth(1).unwrap().trim_start_matches("yaml");
    let mut cluster = Cluster::sized(json!({"instanceType": "m5.2xlarge"}));
    cluster.set_spec(serde_saphyr::from_str::<Value>(example).unwrap()["spec"].take());
    cluster.snapshot.now = "2027-01-05T00:00:00Z".parse().unwrap();
    cluster.snapshot.workers = Some(Ok(0));
    cluster.under_load(&[1.0], GIB_IN_USE, 0);
    cluster
}

/// Plans until nothing is left to do, and notes what was chosen and how often status was written outside a rollout.
fn run_a_minute(cluster: &mut Cluster, cpus: Option<&Vec<f64>>, outcome: &mut Outcome) {
    let measure = |cluster: &mut Cluster| cpus.iter().for_each(|cpus| cluster.measure(cpus, GIB_IN_USE));
    measure(cluster);
    let (size, now) = (cluster.autoscaling().size().to_owned(), cluster.snapshot.now);
    while cluster.control_plane.status.condition(condition::UP_TO_DATE).unwrap().status == Truth::True {
        let plan = cluster.plan();
        if !cluster.carry_out(plan.status, &plan.steps) {
            return;
        }
        outcome.writes += 1;
    }
    cluster.settle();
    let status = cluster.autoscaling();
    if status.size() != size {
        outcome.chosen += &format!("{} `{}` `{}`", now.format("%H:%M"), status.size(), status.cause.unwrap());
    }
    let record = cluster.control_plane.status.replacement.clone();
    if let Some(record) = record.filter(|it| (now - it.started_at).num_minutes() >= MINUTES_PER_REPLACEMENT) {
        cluster.join(&record.new_machine);
        measure(cluster);
        cluster.settle();
        cluster.terminate(&record.machine);
        cluster.remove_member(&record.machine);
        cluster.settle();
    }
}

#[test]
fn a_day_of_load_gives_exactly_the_resizes_and_the_writes_that_the_docs_predict() {
    let (mut cluster, rows) = (at_midnight(), rows());
    let ends = rows.iter().skip(1).map(|row| row.from).chain([24 * 60]);
    for (row, end) in rows.iter().zip(ends) {
        let (mut outcome, mut turns) = (Outcome::default(), row.cpus.iter().cycle());
        cluster.snapshot.workers = Some(Ok(row.workers));
        for _ in row.from..end {
            run_a_minute(&mut cluster, turns.next(), &mut outcome);
            cluster.pass_time(60);
        }
        assert_eq!(outcome, row.outcome, "from {:02}:{:02}", row.from / 60, row.from % 60);
    }
    let status = cluster.control_plane.status;
    assert!(
        status.replacement.is_none() && status.machines.iter().all(|it| it.instance_type == "m5.2xlarge")
    );
    assert_eq!(rows.iter().filter(|row| !row.outcome.chosen.is_empty()).count(), 4);
}
