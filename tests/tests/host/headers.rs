//! Our headers beside the real ones of HIP and HSA. `plugin-api` tests them on their own.

use std::fs;

use roctap_tests::{Place, program, run};
use xtask::Build;

fn with_runtimes(build: Build) -> Build {
    let hip = xtask::setup::hip_headers().unwrap();
    build.rocm(&[]).flags(["-D__HIP_PLATFORM_AMD__", "-O0", "-isystem"]).flags([hip])
}

fn output_of(build: Build, place: &Place) -> String {
    let program = build.compile_to(place.path("program")).unwrap();
    run(&mut place.command(program, &[])).success().stdout
}

/// Runs the check of every layout, from a file that has `before` and `after` around it.
fn layouts(file: &str, before: &str, after: &str) -> String {
    let place = Place::new();
    let checks = xtask::root().join("plugin-api/tests/layout.c");
    fs::write(place.path(file), format!("{before}\n#include {checks:?}\n{after}\n")).unwrap();
    output_of(with_runtimes(Build::new(place.path(file))), &place)
}

const RUNTIMES: &str = "#include <hip/hip_runtime_api.h>\n#include <hsa/hsa_ext_amd.h>\n";

#[test]
fn layouts_hold_with_the_runtimes_headers_before_or_after() {
    let real = "static_assert(ROCTAP_HAS_HIP && ROCTAP_HAS_HSA, \"\");";
    for file in ["tool.c", "tool.cpp"] {
        assert_eq!(layouts(file, RUNTIMES, real), "");
        assert_eq!(layouts(file, "", &format!("{RUNTIMES}{real}")), "");
    }
}

#[test]
fn stand_ins_do_not_clash_with_the_runtimes_headers() {
    let (apart, stand_ins) =
        ("#define ROCTAP_NO_ROCM_HEADERS\n", "static_assert(!ROCTAP_HAS_HIP, \"\");");
    assert_eq!(layouts("tool.cpp", &format!("{apart}{RUNTIMES}"), stand_ins), "");
    assert_eq!(layouts("tool.c", apart, &format!("{RUNTIMES}{stand_ins}")), "");
}

#[test]
fn arguments_have_the_types_that_the_host_reports() {
    // HIP 6 and HIP 7 give this struct different layouts, so the headers leave it untyped.
    assert_eq!(
        layouts("tool.cpp", "#define TYPE_NAMES", ""),
        "hipDrvGraphAddMemsetNode.memsetParams\nhipDrvGraphExecMemsetNodeSetParams.memsetParams\n"
    );
}

#[test]
fn the_helpers_for_cpp_work_with_and_without_the_runtimes() {
    let tool = program("sdk_tool.cpp").flags(["-std=c++17", "-O0"]).host().unwrap();
    let alone = tool.clone().flags(["-DROCTAP_NO_ROCM_HEADERS"]);
    for (build, found) in [(alone, "000"), (with_runtimes(tool), "111")] {
        assert_eq!(
            output_of(build, &Place::new()),
            format!(
                "real types: {found}\n2 1 9 65536 0x00ff 0x1f\nHIP_RUNTIME_API 477 hipMalloc\n\
                 0 roctxProfilerPause\n1 roctxProfilerResume\nMEMORY_COPY\nout of range\n"
            )
        );
    }
}
