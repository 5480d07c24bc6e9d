//! The cost of one run of one command.

use std::{
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use testkit::Home;
use wait4::Wait4;

use crate::process::show;

const CLOCK_SCRIPT: &str = r#"#!/bin/bash
start=$EPOCHREALTIME
"$0.real" "$@"
status=$?
echo "$start $EPOCHREALTIME" >>"$0.log"
exit $status
"#;

#[derive(Clone, Copy, Serialize)]
pub struct Sample {
    pub wall_ms: f64,
    /// User and system time, children included.
    pub cpu_ms: f64,
    /// The resident peak of the largest process.
    pub peak_mb: f64,
    /// The part of the wall time during which a host's own program ran.
    pub host_ms: f64,
}

/// Runs `command` to a successful end. What it prints goes to `log`.
pub fn time(command: &mut Command, log: &Path, limit: Duration) -> Result<Sample> {
    let output = fs::File::create(log)?.into_file();
    command.stdout(output.try_clone()?).stderr(output).process_group(0);
    // Linux starts a child's peak memory at its parent's; this lowers ours to what we hold now.
    fs::write("/proc/self/clear_refs", "5")?;

    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start `{}`", show(command)))?;
    let (group, (finished, watch)) = (Pid::from_child(&child), mpsc::channel::<()>());
    thread::spawn(move || {
        if watch.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            kill_process_group(group, Signal::KILL).ok();
        }
    });
    let ended = child.wait4()?;
    let wall = start.elapsed();
    drop(finished);

    ensure!(wall < limit, "over {} s", limit.as_secs());
    if !ended.status.success() {
        let printed = anyhow::anyhow!("`{}`: {}", show(command), fs::read_to_string(log)?);
        return Err(printed.context(ended.status));
    }
    Ok(Sample {
        wall_ms: millis(wall),
        cpu_ms: millis(ended.rusage.utime + ended.rusage.stime),
        peak_mb: ended.rusage.maxrss as f64 / 1e6,
        host_ms: 0.0,
    })
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Stands on `PATH` in front of a host's program, and notes when that starts and ends.
pub struct HostClock {
    log: PathBuf,
}

impl HostClock {
    pub fn install(home: &Home, name: &str, program: &Path) -> Result<Self> {
        let shim = home.write(home.outside("bin").join(name), CLOCK_SCRIPT);
        fs::set_permissions(&shim, PermissionsExt::from_mode(0o755))?;
        fs::os::unix::fs::symlink(program, shim.with_extension("real"))?;
        Ok(Self { log: home.write(shim.with_extension("log"), "") })
    }

    /// Milliseconds that the host has run since the last call.
    pub fn take(&self) -> Result<f64> {
        let log = fs::read_to_string(&self.log)?;
        fs::write(&self.log, "")?;
        let times = log.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        Ok(covered(times.as_chunks().0.to_vec()) * 1e3)
    }
}

/// The length of the union of spans, which may overlap.
fn covered(mut spans: Vec<[f64; 2]>) -> f64 {
    spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let (mut total, mut reached) = (0.0, 0.0_f64);
    for [start, end] in spans {
        total += (end - start.max(reached)).max(0.0);
        reached = reached.max(end);
    }
    total
}

#[test]
fn hosts_that_run_side_by_side_count_once() {
    assert_eq!(covered(vec![[7.0, 8.0], [1.0, 4.0], [2.0, 3.0], [3.0, 5.0]]), 5.0);
}
