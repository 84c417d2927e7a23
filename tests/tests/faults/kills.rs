//! Kills a busy program at seeded moments, and holds each recording against what the program saw complete.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use roctap_tests::{Place, Running, run, until};
use serde_json::Value;

use crate::{calls, column, instrumented, kernels};

const THREADS: usize = 8;

/// A number from 0 to 1 that follows from the seed.
fn fraction(seed: u64) -> f64 {
    let mixed = (0..3).fold(seed + 1, |x, _| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    (mixed >> 11) as f64 / (1u64 << 53) as f64
}

/// Runs the program with nothing between, so that no launcher outlives it to tidy up.
struct Trial {
    place: Place,
    command: Command,
}

impl Trial {
    fn new(options: &[&str], program: &Path) -> Self {
        let place = Place::new();
        let mut env = place.record_with("full", options, "env".as_ref(), &["-0"]);
        let variables = run(&mut env).success().stdout;
        let mut command = place.command(program, &["counts"]);
        command.envs(variables.split('\0').filter_map(|pair| pair.split_once('=')));
        Self { place, command }
    }

    fn counts(&self) -> Vec<u64> {
        let bytes = fs::read(self.place.path("counts")).unwrap();
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
    }

    /// Gives what each thread had completed, and the report.
    fn kill(&mut self, lets_work_begin: bool, delay: Duration) -> (Vec<u64>, Value) {
        for file in fs::read_dir(self.place.path("run")).unwrap() {
            // The virtual GPU's folder stays.
            let _ = fs::remove_file(file.unwrap().path());
        }
        fs::write(self.place.path("counts"), [0; 8 * THREADS]).unwrap();
        let mut running = Running::start(&mut self.command);
        if lets_work_begin {
            until(|| self.counts().iter().any(|&count| count > 0));
        }
        thread::sleep(delay);
        running.child().kill().unwrap();
        let finished = running.wait();
        assert_eq!((finished.status.signal(), &*finished.stderr), (Some(libc::SIGKILL), ""));
        (self.counts(), self.place.report())
    }
}

/// A thread may have completed one more than it had the time to count.
#[track_caller]
fn assert_holds(report: &Value, seed: u64, table: &str, name: &str, seen: &[u64]) {
    let (found, least) = (calls(report, table, name), seen.iter().sum::<u64>());
    let expected = least..=least + seen.len() as u64;
    assert!(expected.contains(&found), "seed {seed}: {found} of {name}, not {expected:?}");
}

fn check(seed: u64, seen: &[u64], report: &Value) {
    for field in ["lost_events", "damaged_chunks"] {
        assert!(column(report, "processes", field).iter().all(|&count| count == 0), "seed {seed}");
    }
    assert!(!column(report, "processes", "complete").contains(&&true.into()), "seed {seed}");
    for thread in 0..THREADS {
        assert_holds(report, seed, "ranges", &format!("range_{thread}"), &seen[thread..=thread]);
        assert_holds(report, seed, "functions", &format!("step_{thread}"), &seen[thread..=thread]);
    }
    assert_holds(report, seed, "api", "roctxRangePushA", seen);
    assert_holds(report, seed, "api", "roctxRangePop", seen);
}

/// A quarter of the moments count from the launch, and so fall in start-up too.
fn kill_on_cpu(seeds: std::ops::Range<u64>) {
    let mut trial = Trial::new(&[], &instrumented("busy.c").compile().unwrap());
    for seed in seeds {
        let delay = Duration::from_secs_f64(fraction(seed).powi(2) * 0.012);
        let (seen, report) = trial.kill(seed % 4 != 0, delay);
        check(seed, &seen, &report);
    }
}

#[test]
fn at_moments_1_to_240() {
    kill_on_cpu(1..241);
}

#[test]
fn at_moments_241_to_480() {
    kill_on_cpu(241..481);
}

#[test]
fn at_moments_481_to_500_with_kernels() {
    let program = instrumented("busy.c").flags(["-DON_GPU"]).rocm(&["amdhip64"]).compile().unwrap();
    let mut trial = Trial::new(&["--virtual-gpu"], &program);
    trial.command.arg(kernels());
    for seed in 481..=500 {
        let (seen, report) = trial.kill(true, Duration::from_secs_f64(fraction(seed) * 0.1));
        check(seed, &seen, &report);
        assert_holds(&report, seed, "kernels", "timed_brief", &seen);
        assert_holds(&report, seed, "api", "hipStreamSynchronize", &seen);
    }
}
