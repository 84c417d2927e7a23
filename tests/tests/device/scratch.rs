//! Scratch memory: what the real runtime allocates and frees, and injected events for the rest.

use std::process::Command;

use roctap_tests::{Place, program, run};

use super::{command, hip_work, library, stdout_with, with_tool};

/// A tool's lines for an allocation for the dispatch with index `packet`, which has 4 waves.
fn allocation(packet: u32, bytes: u64, is_lent: bool) -> String {
    let callback = |what: &str, event: u32, rest: String| {
        format!("callback {what} event {event} agent 3 queue kernel's flags {rest}\n")
    };
    let flags = u32::from(is_lent);
    let mut lines = vec![
        callback("enter SCRATCH_MEMORY_ALLOC", 1, format!("0 packet {packet} bytes 0 slots 0")),
        callback(
            "exit SCRATCH_MEMORY_ALLOC",
            2,
            format!("{flags} packet {packet} bytes {bytes} slots 4"),
        ),
        format!("record SCRATCH_MEMORY_ALLOC agent 3 flags {flags} bytes {bytes}\n"),
    ];
    if is_lent {
        let free = |what, event| callback(what, event, "1 packet 0 bytes 0 slots 0".into());
        lines
            .insert(2, free("enter SCRATCH_MEMORY_FREE", 3) + &free("exit SCRATCH_MEMORY_FREE", 4));
        lines.push("record SCRATCH_MEMORY_FREE agent 3 flags 1 bytes 0\n".into());
    }
    lines.concat()
}

#[test]
fn the_runtimes_own_allocations_and_frees_are_reported_before_a_flush_returns() {
    // The runtime keeps scratch for all 256 waves of the device, unless that is over 140 MiB. Then
    // it lends enough for one dispatch. The compiler adds a few bytes to each work-item's array.
    let expected = format!(
        "launch 1000\n{}launch 500\nlaunch 2000\n{}launch 16000\n{}launch 16000\n{}",
        allocation(2, 1008 * 64 * 256, false),
        allocation(6, 2016 * 64 * 256, false),
        allocation(8, 16016 * 64 * 4, true),
        allocation(10, 16016 * 64 * 4, true),
    );
    for late in [None, Some(("LATE", "1"))] {
        let place = Place::new();
        let stdout = stdout_with("scratch", command(&place, &hip_work(), &["scratch"]).envs(late));
        assert_eq!(stdout, expected);
    }
}

/// Without the preload: the table arrives as it does from rocprofiler-register.
fn injecting(place: &Place) -> Command {
    let register = with_tool(program("hsa_register.c").shared().rocm(&["hsa-runtime64"]));
    let program = program("scratch_injected.c").flags([register]).rocm(&["hsa-runtime64"]);
    let mut command = command(place, &program.compile().unwrap(), &[]);
    command.env("LD_PRELOAD", library("virtual_gpu"));
    command
}

const INJECTED: &str = "\
callback enter SCRATCH_MEMORY_ALLOC event 1 agent 3 queue other flags 0 packet 7 bytes 0 slots 0
callback enter SCRATCH_MEMORY_ASYNC_RECLAIM event 5 agent 3 queue other flags 2 packet 0 bytes 0 slots 0
callback exit SCRATCH_MEMORY_ASYNC_RECLAIM event 6 agent 3 queue other flags 2 packet 0 bytes 0 slots 0
callback exit SCRATCH_MEMORY_ALLOC event 2 agent 3 queue other flags 1 packet 7 bytes 4096 slots 3
callback enter SCRATCH_MEMORY_FREE event 3 agent 0 queue none flags 0 packet 0 bytes 0 slots 0
callback exit SCRATCH_MEMORY_FREE event 4 agent 0 queue none flags 0 packet 0 bytes 0 slots 0
record SCRATCH_MEMORY_ASYNC_RECLAIM agent 3 flags 2 bytes 0
record SCRATCH_MEMORY_ALLOC agent 3 flags 1 bytes 4096
record SCRATCH_MEMORY_FREE agent 0 flags 0 bytes 0
passed on 8
";

#[test]
fn injected_events_pair_and_go_on_to_an_earlier_handler_in_each_run_of_the_runtime() {
    assert_eq!(stdout_with("scratch", &mut injecting(&Place::new())), INJECTED.repeat(2));
}

#[test]
fn a_table_that_arrives_by_both_ways_is_reported_once() {
    let place = Place::new();
    let both = roctap_tests::list(&[&library("virtual_gpu"), &library("preload")]);
    assert_eq!(
        stdout_with("scratch", injecting(&place).env("LD_PRELOAD", both)),
        INJECTED.repeat(2)
    );
}

#[test]
fn a_root_table_that_ends_early_is_not_read_past_its_end() {
    let finished = run(injecting(&Place::new()).envs([("SERVICES", "scratch"), ("OLD_ROOT", "1")]));
    let message =
        "roctap: scratch memory is not traced: this HSA runtime is too old to report it\n";
    let finished = finished.success();
    assert_eq!((finished.stdout, finished.stderr), ("passed on 8\n".repeat(2), message.repeat(2)));
}
