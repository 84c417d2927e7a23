//! Host kernel symbols, and the agents' families.

use std::fs;

use roctap_tests::{Place, program, run};

use super::{command, hip_work, stdout_with};

const SPILLS: [&str; 4] =
    ["_Z5spillILi1000EEvi", "_Z5spillILi500EEvi", "_Z5spillILi2000EEvi", "_Z5spillILi16000EEvi"];

fn twin() -> String {
    let library = program("device_work.hip").shared().flags(["-DLIBRARY"]).compile().unwrap();
    library.to_str().unwrap().into()
}

/// Expects a line for each function of the program and of a library, on each of these agents.
fn check_symbols(variables: &[(&str, &str)], agents: &[u32]) {
    let place = Place::new();
    let mut command = command(&place, &hip_work(), &["open", &twin()]);
    let stdout =
        run(command.env("SERVICES", "symbols").envs(variables.iter().copied())).success().stdout;
    let mut lines: Vec<_> = stdout.lines().collect();
    let functions = SPILLS.iter().chain(&["_ZL4twinv"]).map(|name| (name, "device_work"));
    let mut expected = Vec::new();
    for (name, file) in functions.chain([(&"_ZL4twinv", "libdevice_work.so")]) {
        expected.extend(
            agents.iter().map(|on| format!("symbol {name} in {file} is {name}.kd on {on}")),
        );
    }
    // The runtime lists a code object's symbols in the order of a hash table.
    lines.sort();
    expected.sort();
    assert_eq!(lines, expected);
}

#[test]
fn each_kernel_gets_the_host_function_of_its_own_module() {
    check_symbols(&[], &[3]);
}

#[test]
fn functions_that_are_registered_after_their_code_is_loaded_are_matched_too() {
    check_symbols(&[("HIP_ENABLE_DEFERRED_LOADING", "0")], &[2, 3]);
}

#[test]
fn a_late_tool_is_told_of_host_functions_that_came_before_it() {
    // They are followed only once some tool has asked for them.
    let earlier = program("gpu_tool.c").shared().compile().unwrap();
    check_symbols(&[("LATE", "1"), ("ROCP_TOOL_LIBRARIES", earlier.to_str().unwrap())], &[3]);
}

#[test]
fn code_that_is_loaded_from_a_copy_is_matched_by_its_names() {
    let stdout =
        stdout_with("symbols", &mut command(&Place::new(), &hip_work(), &["copy", &twin()]));
    assert_eq!(stdout, "symbol _ZL4twinv in libdevice_tool.so is _ZL4twinv.kd on 3\n");
}

#[test]
fn agents_have_the_family_that_the_processor_and_the_graphics_driver_give() {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap();
    let cpu = processors.lines().find_map(|line| line.strip_prefix("cpu family\t: ")).unwrap();
    let stdout = stdout_with("families", &mut command(&Place::new(), &hip_work(), &["nothing"]));
    assert_eq!(stdout, format!("family {cpu}\nfamily 141\nfamily 141\n"));
}
