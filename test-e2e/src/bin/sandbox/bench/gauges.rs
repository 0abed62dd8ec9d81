//! Readings from the kernel. A controller is never asked about itself.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_e2e::Process;

/// In MiB.
#[derive(Clone, Copy)]
pub struct Memory {
    pub resident: f64,
    pub peak: f64,
}

pub fn memory(process: &Process) -> Result<Memory> {
    ensure!(process.is_running(), "the controller has ended; set QUORATE_KEEP_LOGS=1 to see why");
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let field = |name: &str| {
        let kib =
            status.lines().find_map(|line| line.strip_prefix(name)?.trim().strip_suffix(" kB")?.parse().ok());
        kib.map(|kib: f64| kib / 1024.0).with_context(|| format!("the kernel reports no {name}"))
    };
    Ok(Memory { resident: field("VmRSS:")?, peak: field("VmHWM:")? })
}

/// From the scheduler's own counts, because `stat` has ticks of 10 ms.
pub fn cpu_time(process: &Process) -> Result<Duration> {
    let of_thread = |thread: std::io::Result<fs::DirEntry>| {
        let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(Duration::from_nanos(counts.split(' ').next().unwrap_or_default().parse()?))
    };
    fs::read_dir(format!("/proc/{}/task", process.id()))?.map(of_thread).sum()
}
