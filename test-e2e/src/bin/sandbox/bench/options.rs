//! The benchmark's flags.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A binary of cluster-control-plane-machine-set-operator, to measure beside quorate.
    #[arg(long, value_name = "PATH")]
    pub peer: Option<PathBuf>,
    /// How many workers the larger cluster has.
    #[arg(long, default_value = "5000")]
    pub workers: std::num::NonZeroUsize,
    /// How many MachineSets of workers the crowded cluster has, each with a health check.
    #[arg(long, default_value_t = 2000)]
    pub pools: usize,
    /// How long requests are counted. Processor time is counted for half of it when idle, and half during heartbeats.
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    pub window: u64,
    /// How many changes of a Machine are timed.
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..))]
    pub changes: u16,
    /// How many masters one process replaces before its memory is read again.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=100))]
    pub replacements: u8,
    /// How often etcd's leader is replaced with manageMembers, and how often without.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=40))]
    pub removals: u8,
    /// Leave out what needs an etcd member for each master: those removals, and memory with every feature on.
    #[arg(long)]
    pub light: bool,
    /// The numbers of contexts in the fleets whose status is timed.
    #[arg(long, value_delimiter = ',', default_value = "20,200,2000")]
    pub fleets: Vec<usize>,
    /// How often each command is run. The median counts.
    #[arg(long, default_value = "5")]
    pub runs: std::num::NonZeroUsize,
    /// Measure only the command line.
    #[arg(long)]
    pub commands_only: bool,
}
