//! Allocations and frees, checked against the addresses that the program was given.

use roctap_tests::{Place, program};

use super::{command, hip_work, stdout_with, with_tool};

/// A tool's lines for one operation. `address` is known on entry only to a free.
fn reports(operation: &str, agent: u32, address: &str, bytes: u64) -> [String; 3] {
    let line = |start: &str, at: &str| {
        format!("{start} MEMORY_ALLOCATION_{operation} agent {agent} at {at} bytes {bytes}")
    };
    let on_entry = if operation.ends_with("FREE") { address } else { "0" };
    [line("callback enter", on_entry), line("callback exit", address), line("record", address)]
}

fn lines_of<'a>(stdout: &'a str, start: &str) -> Vec<&'a str> {
    stdout.lines().filter(|line| line.starts_with(start)).collect()
}

/// Runs `hsa_memory.c`, and expects the operations whose names are chosen.
fn check_hsa(services: &str, is_late: bool, is_chosen: fn(&str) -> bool) {
    let place = Place::new();
    let mut command =
        command(&place, &with_tool(program("hsa_memory.c").rocm(&["hsa-runtime64"])), &[]);
    command.env("VKFD_MINOR_VERSION", "15");
    let stdout = stdout_with(services, command.envs(is_late.then_some(("LATE", "1"))));
    let at: Vec<_> = stdout.lines().filter_map(|line| line.strip_prefix("= ")).collect();
    let all = [
        ("ALLOCATE", 1, at[0], 4096),
        ("FREE", 0, at[0], 0),
        ("ALLOCATE", 3, at[1], 4 << 20),
        ("FREE", 0, at[1], 0),
        ("ALLOCATE", 1, at[2], 100),
        ("FREE", 0, at[2], 0),
        ("VMEM_ALLOCATE", 2, at[3], 2 << 20),
        ("VMEM_FREE", 0, at[3], 0),
        ("ALLOCATE", 2, "0", 1 << 40),
        ("ALLOCATE", 0, "0", 8),
        ("ALLOCATE", 2, at[4], 8 << 20),
        ("FREE", 0, at[4], 0),
    ];
    let (mut callbacks, mut records) = (Vec::new(), Vec::new());
    for (operation, agent, address, bytes) in all.into_iter().filter(|one| is_chosen(one.0)) {
        let [enter, exit, record] = reports(operation, agent, address, bytes);
        callbacks.extend([enter, exit]);
        records.push(record);
    }
    assert_eq!(lines_of(&stdout, "callback"), callbacks);
    assert_eq!(lines_of(&stdout, "record"), records);
    assert!(stdout.ends_with("flushed\n"), "{stdout}");
}

#[test]
fn every_way_to_allocate_names_its_agent_address_and_size() {
    check_hsa("memory", false, |_| true);
}

#[test]
fn a_late_tool_can_ask_for_frees_alone() {
    check_hsa("frees", true, |operation| operation == "FREE");
}

#[test]
fn what_hip_allocates_has_the_correlation_id_of_its_call() {
    let stdout = stdout_with("memory", &mut command(&Place::new(), &hip_work(), &["malloc"]));
    let (during, after) = stdout.split_once("begin\n").unwrap().1.split_once("end ").unwrap();
    let address = after.lines().next().unwrap();
    let expected = [reports("ALLOCATE", 3, address, 5 << 20), reports("FREE", 0, address, 0)];
    let callbacks = expected.iter().flat_map(|lines| &lines[..2]);
    assert_eq!(during, callbacks.map(|line| format!("{line} in a HIP call\n")).collect::<String>());
}
