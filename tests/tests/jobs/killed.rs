//! A launcher that kills its workers loses nothing that had completed.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use libc::{SIGKILL, SIGTERM};
use roctap_tests::{Mpi, Place, Running, counts, program};

use crate::{busy, send, until, whereabouts};

const KERNELS: u64 = 300;

fn worker() -> PathBuf {
    program("jobs/doomed.hip").compile().unwrap()
}

/// Starts a job of two ranks, and gives their ids once both have finished their kernels.
fn start(command: &mut Command) -> (Running, Vec<i32>) {
    let mut running = Running::start(command.arg(KERNELS.to_string()).stdin(Stdio::piped()));
    until(|| running.wait_for_stdout("ready").matches('\n').count() == 2);
    let stdout = running.wait_for_stdout("ready");
    (running, stdout.lines().map(|line| line["ready ".len()..].parse().unwrap()).collect())
}

#[track_caller]
fn assert_nothing_lost(place: &Place) {
    let report = place.report();
    let fields = ["rank", "kernels", "complete", "lost_events", "damaged_chunks"];
    assert_eq!(busy(&report, fields), [0, 1].map(|rank| [rank, KERNELS as i64, 0, 0, 0]));
    assert_eq!(counts(&report, "kernels"), [("timed_work(unsigned int)", 2 * KERNELS)]);
    let mut calls = counts(&report, "api");
    calls.retain(|(name, _)| ["hipLaunchKernel", "hipDeviceSynchronize"].contains(name));
    assert_eq!(calls, [("hipDeviceSynchronize", 2), ("hipLaunchKernel", 2 * (KERNELS + 1))]);
    assert_eq!(report["open_kernels"].as_array().unwrap().len(), 2);

    // The program chose its GPU itself, before the runtime started.
    let last =
        whereabouts::recorded(place).into_iter().filter_map(|it| it.placements.last().cloned());
    assert_eq!(last.filter(|[_, gpus]| gpus == "ROCR_VISIBLE_DEVICES=1").count(), 2);
}

#[test]
fn a_launcher_that_sends_either_signal_to_its_workers() {
    for (signal, profile) in [("TERM", "default"), ("KILL", "default"), ("KILL", "full")] {
        let place = Place::new();
        let launcher = format!(
            "for rank in 0 1; do RANK=$rank \"$0\" $1 & workers=\"$workers $!\"; done; \
             read order; kill -{signal} $workers; wait"
        );
        let mut record =
            place.record_with(profile, &["--virtual-gpu"], "sh".as_ref(), &["-c", &launcher]);
        start(record.arg(worker())).0.wait().success();
        assert_nothing_lost(&place);
    }
}

#[test]
fn mpirun_that_is_told_to_end_the_job() {
    for mpi in Mpi::BOTH {
        let place = Place::new();
        let (mut running, _) = start(&mut mpi.record_all(&place, 2, &["--virtual-gpu"], &worker()));
        send(SIGTERM, running.child().id() as i32);
        running.wait();
        assert_nothing_lost(&place);
    }
}

#[test]
fn mpirun_that_kills_the_other_ranks_with_their_roctaps_when_one_dies() {
    for mpi in Mpi::BOTH {
        let place = Place::new();
        let (running, workers) =
            start(&mut mpi.record_each(&place, 2, &["--virtual-gpu"], &worker()));
        send(SIGKILL, workers[0]);
        assert!(!running.wait().status.success());
        assert_nothing_lost(&place);
    }
}
