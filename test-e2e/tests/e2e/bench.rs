//! The benchmark runs to its end. What it measures is not judged here.

use quorate_e2e::Config;
use tokio::process::Command;

#[tokio::test]
async fn a_small_benchmark_gives_a_figure_in_every_row_and_fails_only_on_a_miss() {
    // Holds a place among the running sandboxes, so that the child does not slow a stacked test.
    let _place = Config::light().masters(0).start().await;
    let mut bench = Command::new(env!("CARGO_BIN_EXE_sandbox"));
    bench.args(["bench", "--workers=5", "--window=0", "--changes=2", "--replacements=1"]);
    bench.args(["--pools=2", "--light", "--fleets=2", "--runs=1"]);
    let output = bench.kill_on_drop(true).output().await.unwrap();
    let [table, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.success(), !table.contains("missed"), "{table}{errors}");

    let figure = |row: &str| row.split('|').nth(2)?.split_whitespace().next()?.parse::<f64>().ok();
    assert_eq!(table.lines().skip(2).filter_map(figure).count(), 20 + 22, "{table}");
    assert!(table.lines().filter(|row| row.contains("memory")).all(|row| figure(row) > Some(1.0)), "{table}");
}
