//! The time and memory that a whole process takes.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::bench::measures::median;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub user_seconds: f64,
    pub system_seconds: f64,
    pub peak_gb: f64,
}

/// Runs a command to its end, with its output going to a file.
pub fn measure(command: &mut Command, output: &Path) -> Result<Cost> {
    // SAFETY: the hook does nothing. Having one makes this a `fork`: a child of `vfork` would start
    // with our own peak as its peak.
    unsafe { command.pre_exec(|| Ok(())) };
    // SAFETY: it only returns free memory, which the child would start with too.
    unsafe { libc::malloc_trim(0) };
    // ext4 would write out at once a file that was truncated and refilled, during the next run.
    _ = fs::remove_file(output);
    command.stdout(File::create(output)?);
    let begin = Instant::now();
    let pid = command.spawn()?.id() as libc::pid_t;
    // SAFETY: zeros are a valid `rusage`.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both are writable, and nothing else waits for this child.
    let reaped = unsafe { libc::wait4(pid, &mut status, 0, &mut usage) };
    ensure!(reaped == pid && status == 0, "{command:?} failed, with wait status {status}");
    let in_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Cost {
        seconds: begin.elapsed().as_secs_f64(),
        user_seconds: in_seconds(usage.ru_utime),
        system_seconds: in_seconds(usage.ru_stime),
        peak_gb: usage.ru_maxrss as f64 * 1024e-9,
    })
}

impl Cost {
    /// The median times and the highest peak.
    pub fn typical(costs: &[Self]) -> Self {
        Self {
            seconds: median(costs, |cost| cost.seconds),
            user_seconds: median(costs, |cost| cost.user_seconds),
            system_seconds: median(costs, |cost| cost.system_seconds),
            peak_gb: costs.iter().map(|cost| cost.peak_gb).fold(0.0, f64::max),
        }
    }

    pub fn of(command: &mut Command, output: &Path, runs: usize) -> Result<Self> {
        let costs = (0..runs).map(|_| measure(command, output)).collect::<Result<Vec<_>>>()?;
        Ok(Self::typical(&costs))
    }
}
