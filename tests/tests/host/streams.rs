//! HIP stream tracing, on a stand-in table and on the real runtime.

use roctap_tests::{Place, Scenarios, program, run};

#[test]
fn a_stream_has_its_own_number_even_at_an_old_ones_address() {
    Scenarios("streams.c").check(
        "numbered",
        &[
            "HIP_STREAM_CREATE 1, phase 0",
            "HIP_STREAM_DESTROY 1, phase 0",
            "HIP_STREAM_SET 2, phase 1",
            "HIP_STREAM_SET 2, phase 2",
            "HIP_STREAM_SET 3, phase 1",
            "HIP_STREAM_SET 3, phase 2",
            "HIP_STREAM_SET 0, phase 1",
            "HIP_STREAM_SET 0, phase 2",
        ],
    );
}

#[test]
fn a_tool_can_give_each_kernel_of_the_real_runtime_its_stream() {
    let (place, tool) = (Place::new(), program("stream_tool.c").shared().compile().unwrap());
    let options = ["--virtual-gpu", "--tool", tool.to_str().unwrap()];
    let workload = program("workload.hip").compile().unwrap();
    let stderr = run(&mut place.record(&options, &workload, &[])).success().stderr;
    assert_eq!(
        stderr.lines().filter(|line| !line.starts_with("roctap: ")).collect::<Vec<_>>(),
        [
            "RUNTIME_INITIALIZATION_HIP 60300",
            "RUNTIME_INITIALIZATION_HSA 11400",
            "create 1",
            "create 2",
            "RUNTIME_INITIALIZATION_MARKER 0",
            "destroy 1",
            "destroy 2",
            // The graph's five kernels are launched on the first stream.
            "kernels 0 9 3",
        ]
    );
}
