//! The text of arguments. `services.rs` checks each operation's names, addresses and numbers.
//!
//! After a pointer's name come the counts of dereferences and of stars.

use roctap_tests::{Finished, Place, program, run};

#[track_caller]
fn check(scenario: &str, expected: &[&str]) {
    let arguments = program("arguments.c").host().unwrap().compile().unwrap();
    let Finished { stdout, stderr, .. } =
        run(&mut Place::new().command(arguments, &[scenario])).success();
    assert_eq!((stdout.lines().collect::<Vec<_>>(), &*stderr), (expected.to_vec(), ""));
}

#[test]
fn numbers_enums_and_structs_read_as_tools_expect() {
    check(
        "values",
        &[
            "dst(0/1) 0x1000; src(0/1) 0; sizeBytes 4096; kind DeviceToHost; stream(0/1) 0xabc0",
            "dst(0/1) 0; src(0/1) 0; sizeBytes 18446744073709551615; kind 77",
            "function_address(0/1) 0x2000; numBlocks {z=1, y=20, x=310}; dimBlocks {z=1, y=2, x=64}; args(0/2) 0x10000000; sharedMemBytes 0; stream(0/1) 0",
            "deviceId -1",
            "pi(1/1) -64; attr hipDeviceAttributeWarpSize; deviceId 0",
            "texRef(0/1) (null); bias 0.25",
            "pitchedDevPtr(1/1) {ysize=1, xsize=2, pitch=3, ptr=0x40}; extent {depth=6, height=5, width=4}",
            r#"event(0/2) (null); handle {reserved="a\"\n\xff"}"#,
            "agent handle=12; attribute HSA_AGENT_INFO_DEVICE; value(0/1) 0",
            "signal {handle=34}; value -5",
            "extension 1; version_major 2; version_minor 3; result(1/1) true",
            "ptr(0/1) 0; len 8; handle(1/1) {handle=[1, 2, 3, 0, 0, 0, 0, 0]}",
            "sendbuff(0/1) 0x10; recvbuff(0/1) 0x20; count 1024; datatype ncclFloat32; op ncclMax; comm(0/1) 0x30; stream(0/1) 0",
            "message(0/1) mark",
            "message(0/1) pushed",
            "message(0/1) started",
            "tid(1/1) 99",
        ],
    );
}

#[test]
fn pointers_are_followed_as_far_as_asked_and_readable_even_in_a_sandbox() {
    let expected = [
        "signal {handle=1}; value_ptr(0/2) 0x10000000",
        "signal {handle=1}; value_ptr(0/2) 0x10000000",
        "signal {handle=1}; value_ptr(1/2) 0x10000008",
        "signal {handle=1}; value_ptr(2/2) 7",
        "signal {handle=1}; value_ptr(2/2) 7",
        "ptr(0/2) 0x10000000; size 1",
        "stream(1/2) 0x10000008",
        "signal {handle=1}; value_ptr(1/2) 0x10002000",
        "deviceId(0/1) 0x10001ffe",
        "deviceId(0/1) 0xffffffffffffffff",
        "message(0/1) (null)",
        "message(0/1) 0x10002000",
        "message(0/1) 0xffffffffffffffff",
        "message(0/1) 0x10000000",
        "message(0/1) end",
        "message(0/1) xxx...511",
        "message(0/1) xxx...512",
        "message(0/1) xxx...513",
        "message(0/1) xxx...8191",
        "name(0/1) gfx90a; len 7; device 0",
        "name(0/1) 0x10000000; len 7; device 0",
    ];
    check("pointers", &expected);
    check("sandboxed", &expected);
}

#[test]
fn a_string_past_the_limit_is_shown_as_its_address() {
    check("longest", &["message(0/1) yyy...1048576", "message(0/1) 0x20000000"]);
}

#[test]
fn a_buffered_string_that_is_gone_is_shown_as_its_address() {
    let start = "PP18ihipModuleSymbol_t function at 0 (2) 0x10001000; \
                 P12ihipModule_t module at 8 (1) 0x50; PKc kname at 16 (1)";
    let (there, gone) = (format!("{start} saxpy"), format!("{start} 0x10000000"));
    check("buffered", &[&there, &gone, &gone, "PPv modules at 0 (2) 0x10001000"]);
}

#[test]
fn bad_records_get_their_status_and_a_visitor_can_stop() {
    check("refused", &["ptr(0/2) (null)"]);
}

#[test]
fn the_hosts_own_ranges_and_buffered_records_are_described() {
    let allocation = "PPv ptr at 0 (2) 0x10002000; m size at 8 (0) 300";
    check("traced", &["message(0/1) step", "message(0/1) step", allocation]);
}
