//! The habits of real tools (Kineto, Proton, XLA, HPCToolkit, PAPI and others), one to a test.

use std::fs;

use crate::framework::{FIRST, SECOND, lines};
use roctap_tests::{Place, program, release, run};

use crate::framework;
use serde_json::Value;

const END: &str = "finalized";

#[test]
fn every_tracer_joins_buffered_dispatches_to_code_object_names_and_the_agent_list() {
    assert_eq!(lines("kernels"), [FIRST, SECOND, END]);
}

#[test]
fn most_force_their_configuration_before_or_after_start_up_and_some_with_null() {
    let [early, late] = [0, 1].map(|status| format!("forced while is_initialized gave {status}"));
    assert_eq!(lines("force_early"), [&early, FIRST, SECOND, END]);
    assert_eq!(lines("force_late"), [&late, SECOND, END]);
    assert_eq!(lines("force_null"), [&early, &late, FIRST, SECOND, END]);
}

#[test]
fn all_link_or_open_the_host_by_its_versioned_or_its_bare_name() {
    let (place, tool) = (Place::new(), program("named_tool.c").shared().compile().unwrap());
    for name in ["librocprofiler-sdk.so.1", "librocprofiler-sdk.so"] {
        let linked = program("tool_user.c").flags(["-L".as_ref(), release().as_os_str()]);
        let linked = linked.flags([format!("-l:{name}")]).compile().unwrap();
        let opener = program("lookups.c").compile().unwrap();
        for mut command in
            [place.command(linked, &["table"]), place.command(opener, &["local_host", name])]
        {
            command.env("LD_LIBRARY_PATH", release()).env("ROCP_TOOL_LIBRARIES", &tool);
            assert_eq!(
                run(&mut command).success().stdout,
                "tool configure 0\ntool initialize -1 0\ntool finalize 1 -1\n"
            );
        }
    }
}

#[test]
fn under_record_the_bare_name_is_our_host_even_with_another_on_the_search_path() {
    let place = Place::new();
    program("other_sdk.c").shared().compile_to(place.path("librocprofiler-sdk.so")).unwrap();
    let opener = program("device_count.c").rocm(&["amdhip64"]).compile().unwrap();
    for search in [place.path("absent"), place.root()] {
        let mut command = place.record(&["--force"], &opener, &["+librocprofiler-sdk.so"]);
        let stderr = run(command.env("LD_LIBRARY_PATH", search)).success().stderr;
        assert!(!stderr.contains("a second rocprofiler-sdk"), "{stderr}");
    }
}

/// roctap's own tracer is listed in `ROCP_TOOL_LIBRARIES`, the route that comes before this tool's.
#[test]
fn hpctoolkit_declines_unless_its_priority_is_zero() {
    assert_eq!(lines("first_or_nothing"), [FIRST, SECOND, END]);
}

#[test]
fn hpctoolkit_returns_non_zero_from_initialize_on_success() {
    assert_eq!(lines("non_zero"), [FIRST, SECOND, END]);
}

#[test]
fn proton_calls_the_host_from_its_finalizer() {
    assert_eq!(lines("call_back"), [FIRST, SECOND, "flushed", "flushed", END]);
}

#[test]
fn proton_reads_the_argument_union_at_fixed_offsets() {
    assert_eq!(
        lines("union"),
        [
            "allocate 4242 gave 0",
            "launch 3,2,1 of 64,1,2 with 2000 and 512 shared gave 0",
            "device 99 gave 101",
            "device 1 gave 0",
            "launch 5,1,1 of 32,1,1 with 3000 and 0 shared gave 0",
            END
        ]
    );
}

#[test]
fn proton_asks_for_kinds_of_a_later_version() {
    assert_eq!(lines("newer_kinds"), [FIRST, SECOND, END]);
}

#[test]
fn kineto_picks_arguments_by_name_and_reads_them_by_address() {
    assert_eq!(
        lines("iterate"),
        [
            "1 size is 4242, as text 4242",
            "1 numBlocks is 3,2,1",
            "2 dimBlocks is 64,1,2",
            "4 sharedMemBytes is 512, as text 512",
            "1 numBlocks is 5,1,1",
            "2 dimBlocks is 32,1,1",
            "4 sharedMemBytes is 0, as text 0",
            END
        ]
    );
}

/// Its other context goes on, and this one still works once it is started.
#[test]
fn kineto_stops_a_context_that_it_never_started() {
    let calls = ["device 99 gave 101", "device 1 gave 0"];
    assert_eq!(lines("stop_unstarted"), [calls[0], calls[1], FIRST, SECOND, END]);
}

/// A kernel is put on its GPU only if the cut handle equals the whole one in its record.
#[test]
fn xla_cuts_agent_handles_to_32_bits() {
    assert_eq!(lines("short_handles"), ["handle 2", "handle 3", FIRST, SECOND, END]);
}

#[test]
fn xla_reads_its_records_as_soon_as_a_flush_returns() {
    assert_eq!(lines("flush"), [FIRST, "flushed", SECOND, "flushed", END]);
}

#[test]
fn papi_resolves_every_symbol_before_it_asks_for_counters() {
    let abi = fs::read(xtask::root().join("plugin-api/abi/tool-api.json")).unwrap();
    let abi: Value = serde_json::from_slice(&abi).unwrap();
    let names: Vec<_> = abi["functions"].as_object().unwrap().keys().map(String::as_str).collect();
    let place = Place::new();
    let finished =
        run(framework::command(&place, "resolve", "return").env("SYMBOLS", names.join(" ")))
            .success();
    // That one is the tool's to define.
    let expected = ["no rocprofiler_configure", FIRST, SECOND, END];
    assert_eq!(finished.stdout.lines().collect::<Vec<_>>(), expected);
}
