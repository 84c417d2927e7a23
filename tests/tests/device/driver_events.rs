//! The kernel driver's events, injected on the virtual GPU, as they reach a tool's buffer.

use std::fs;
use std::process::Command;

use roctap_tests::{Finished, Place, program, run};

fn scenario(place: &Place, name: &str) -> Command {
    let build = program("driver_events.c").rocm(&["hsa-runtime64"]);
    super::command(place, &build.host().unwrap().compile().unwrap(), &[name])
}

#[track_caller]
fn check(command: &mut Command, expected_stdout: &str, expected_stderr: &str) {
    let Finished { stdout, stderr, .. } = run(command).success();
    assert_eq!((&*stdout, &*stderr), (expected_stdout, expected_stderr));
}

/// In `script`, a line that is indented is a record, and any other is the driver's.
#[track_caller]
fn replay(name: &str, script: &str, stderr: &str) {
    let (place, mut events, mut records) = (Place::new(), String::new(), String::new());
    for line in script.split_inclusive('\n').skip(1) {
        match line.strip_prefix("    ") {
            Some(record) => records += record,
            None => events += line,
        }
    }
    fs::write(place.path("events"), events).unwrap();
    check(&mut scenario(&place, name), &(records + "flushed\nfinalize\n"), stderr);
}

#[test]
fn migrations_are_reported_singly_and_in_pairs() {
    let script = "
5 100 -7 @7f000(20) 0->3e8 3e8:ffffffff 0
    EVENT_PAGE_MIGRATE_PREFETCH 100 pid 7 0x7f000000..0x7f020000 1->2 prefetch 2 preferred 0 error 0
5 110 -7 @7f000(20) 3e8->3e9 0:3e9 3
    EVENT_PAGE_MIGRATE_TTM_EVICTION 110 pid 7 0x7f000000..0x7f020000 2->3 prefetch 1 preferred 3 error 0
6 120 -7 @7f000(21) 0->3e8 0 0
    EVENT_PAGE_MIGRATE_END 120 pid 7 0x7f000000..0x7f021000 1->2 prefetch 0 preferred 0 error 0
6 130 -7 @7f000(20) 0->3e8 0
    EVENT_PAGE_MIGRATE_END 130 pid 7 0x7f000000..0x7f020000 1->2 prefetch 0 preferred 0 error 0
    PAGE_MIGRATE_PREFETCH 100..130 pid 7 0x7f000000..0x7f020000 1->2 prefetch 2 preferred 0 error 0
6 140 -7 @7f000(20) 3e8->3e9 3 -12 later
    EVENT_PAGE_MIGRATE_END 140 pid 7 0x7f000000..0x7f020000 2->3 prefetch 0 preferred 0 error -12
    PAGE_MIGRATE_TTM_EVICTION 110..140 pid 7 0x7f000000..0x7f020000 2->3 prefetch 1 preferred 3 error -12
";
    replay("file", script, "");
}

#[test]
fn faults_pair_within_one_process_and_address() {
    let script = "
7 10 -7 @a(3e8) R
    EVENT_PAGE_FAULT_START_READ_FAULT 10 pid 7 agent 2 0xa000
7 11 -8 @a(3e8) W
    EVENT_PAGE_FAULT_START_WRITE_FAULT 11 pid 8 agent 2 0xa000
7 12 -7 @b(3e8) W
    EVENT_PAGE_FAULT_START_WRITE_FAULT 12 pid 7 agent 2 0xb000
8 13 -7 @a(3e8) M
    EVENT_PAGE_FAULT_END_PAGE_MIGRATED 13 pid 7 agent 2 0xa000
    PAGE_FAULT_READ_FAULT_MIGRATED 10..13 pid 7 agent 2 0xa000
8 14 -8 @a(3e8) U
    EVENT_PAGE_FAULT_END_PAGE_UPDATED 14 pid 8 agent 2 0xa000
    PAGE_FAULT_WRITE_FAULT_UPDATED 11..14 pid 8 agent 2 0xa000
7 15 -7 @b(3e8) R
    EVENT_PAGE_FAULT_START_READ_FAULT 15 pid 7 agent 2 0xb000
8 16 -7 @b(3e8) U
    EVENT_PAGE_FAULT_END_PAGE_UPDATED 16 pid 7 agent 2 0xb000
    PAGE_FAULT_READ_FAULT_UPDATED 15..16 pid 7 agent 2 0xb000
8 17 -7 @b(3e8) M
    EVENT_PAGE_FAULT_END_PAGE_MIGRATED 17 pid 7 agent 2 0xb000
    PAGE_FAULT_WRITE_FAULT_MIGRATED 12..17 pid 7 agent 2 0xb000
";
    replay("file", script, "");
}

#[test]
fn evictions_nest_and_every_drivers_restore_is_understood() {
    let script = "
9 1 -7 3e9 0
    EVENT_QUEUE_EVICT_SVM 1 pid 7 agent 3
9 2 -7 3e9 5
    EVENT_QUEUE_EVICT_CRIU_RESTORE 2 pid 7 agent 3
a 3 -7 3e9 R
    EVENT_QUEUE_RESTORE_RESCHEDULED 3 pid 7 agent 3
a 4 -7 3e8
    EVENT_QUEUE_RESTORE 4 pid 7 agent 2
a 5 -7 3e9 0
    EVENT_QUEUE_RESTORE 5 pid 7 agent 3
    QUEUE_EVICT_CRIU_RESTORE 2..5 pid 7 agent 3
a 6 -7 3e9 \0
    EVENT_QUEUE_RESTORE 6 pid 7 agent 3
    QUEUE_EVICT_SVM 1..6 pid 7 agent 3
";
    replay("file", script, "");
}

#[test]
fn lines_that_cannot_be_read_get_one_message_and_spoil_no_others() {
    let script = format!(
        "
7 1 -7 @a(3e8) \x1b
b 2 -7 @10(2) 3e8 1
    EVENT_UNMAP_FROM_GPU_MMU_NOTIFY_MIGRATE 2 pid 7 agent 2 0x10000..0x12000

2 8:1
e 3 -7 1{}
b 4 -7 @10(2) dead 2
    EVENT_UNMAP_FROM_GPU_UNMAP_FROM_CPU 4 pid 7 agent 0 0x10000..0x12000
e 5 -7 42
    EVENT_DROPPED_EVENTS 5 pid 7 count 42
e 6 -7 4",
        " 1".repeat(500)
    );
    let message = r#"skipping driver events that cannot be read, such as "7 1 -7 @a(3e8) \x1b""#;
    replay("file", &script, &format!("roctap: {message}\n"));
}

#[test]
fn a_paired_kind_can_be_had_alone_and_filtered() {
    let script = "
9 1 -7 3e8 1
a 2 -7 3e8
9 3 -7 3e8 2
a 4 -7 3e8
    QUEUE_EVICT_TTM 3..4 pid 7 agent 2
";
    replay("filtered", script, "");
}

const FIRST: &str = "EVENT_DROPPED_EVENTS 1 pid 7 count 1\nflushed\n";

#[test]
fn queued_events_arrive_before_a_flush_returns_and_before_a_stop_or_the_finalizer() {
    let stdout = format!("{FIRST}EVENT_DROPPED_EVENTS 2 pid 7 count 1\nfinalize\n");
    check(&mut scenario(&Place::new(), "end"), &stdout, "");
    check(&mut scenario(&Place::new(), "stop"), &stdout, "");
    check(&mut scenario(&Place::new(), "quit"), &(stdout + "quit\n"), "");
}

#[test]
fn a_flood_is_read_as_it_comes_and_arrives_in_order() {
    check(&mut scenario(&Place::new(), "flood"), "flushed\ncounted 20000\nfinalize\n", "");
}

#[test]
fn the_reader_takes_no_signal_leaks_no_descriptor_and_lets_the_process_end() {
    let stdout = "SigBlk:\tfffffffe7ffbfeff\nsockets after exec 0\nfinalize\n";
    check(&mut scenario(&Place::new(), "thread"), stdout, "");
}

#[test]
fn a_child_gets_its_own_events_and_none_of_its_parents() {
    let child = "flushed\nEVENT_DROPPED_EVENTS 2 pid 8 count 1\nfinalize\n";
    check(&mut scenario(&Place::new(), "fork"), &format!("{child}{FIRST}finalize\n"), "");
}

#[test]
fn a_file_that_takes_the_place_of_a_descriptor_is_left_alone() {
    let message = "the program closed a descriptor of the driver's events, so later ones are lost";
    let stderr = format!("roctap: {message}\n");
    check(&mut scenario(&Place::new(), "closed"), "flushed\nfinalize\n", &stderr);
}

#[test]
fn an_old_or_missing_driver_gets_one_message() {
    let (place, start) =
        (Place::new(), "roctap: the kernel driver's page and queue events are not traced");
    let old = format!("{start}: the driver's interface is 1.9; update it to 1.10 or later\n");
    check(scenario(&place, "join").env("VKFD_MINOR_VERSION", "9"), "finalize\n", &old);

    let missing = run(scenario(&place, "join").env("VKFD_ROOT", "/dev/null")).success();
    let ours: Vec<_> = missing.stderr.lines().filter(|line| !line.starts_with("vkfd:")).collect();
    let cure = "load amdgpu, and join the group that owns that file";
    assert_eq!(
        ours,
        [format!("{start}: cannot open /dev/kfd: No such device (os error 19); {cure}")]
    );
}
