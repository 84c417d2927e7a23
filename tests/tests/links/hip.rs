//! Streams, events, copies and graphs.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use roctap_recording::links::{Act, Link, NodeWork, Object};
use roctap_tests::{Place, program, run};

use crate::traced::Traced;

pub fn streams() -> PathBuf {
    let headers = xtask::setup::hip_headers().unwrap();
    let build = program("links/streams.hip").flags(["-D__HIP_PLATFORM_AMD__", "-isystem"]);
    build.flags([headers]).compile().unwrap()
}

fn scenario(name: &str) -> Traced {
    Traced::scenario(&streams(), &["--virtual-gpu"], name)
}

/// The main thread's, without those of the runtime's own signals and threads, a graph's parts or the exit.
pub fn hip_links(traced: &Traced) -> impl Iterator<Item = &Link> {
    use Act::*;
    traced.of_thread("main").filter(|link| {
        let is_lower =
            matches!(link.act, Barrier { .. } | KernelSignal { .. } | CopySignals { .. })
                || matches!(link.act, Arm { .. } | Post { .. } | Wait { .. } | Exit);
        !is_lower
            && !matches!(
                link.act,
                GraphNode { .. } | GraphEdge { .. } | SyncDevice { device: None }
            )
    })
}

/// Each with the name of the call that has its correlation id.
pub fn lines(traced: &Traced) -> Vec<String> {
    let line =
        |it: &Link| format!("{}: {}", traced.calls[&it.correlation_id].0, traced.text(it.act));
    hip_links(traced).map(line).collect()
}

/// Asserts that each kernel and copy has the id of a call that submitted it.
pub fn assert_work_is_linked(traced: &Traced) {
    let submits = |link: &&Link| matches!(link.act, Act::Submit { .. } | Act::LaunchGraph { .. });
    let ids: HashSet<_> =
        hip_links(traced).filter(submits).map(|link| link.correlation_id).collect();
    let kernels = traced.kernels.iter().map(|kernel| kernel.launch.correlation_id);
    for id in kernels.chain(traced.copies.iter().map(|copy| copy.correlation_id)) {
        assert!(ids.contains(&id), "{:?}", traced.calls.get(&id));
    }
}

#[test]
fn each_call_says_what_it_did_to_which_stream() {
    let traced = scenario("ordering");
    let expected = [
        "hipStreamCreate: new plain blocking",
        "hipStreamCreateWithFlags: new apart",
        "hipStreamCreateWithPriority: new urgent",
        "hipExtStreamCreateWithCUMask: new masked blocking",
        "hipLaunchKernel: submit null0",
        "hipLaunchKernel: submit null0",
        "hipLaunchKernel: submit own0",
        "hipLaunchKernel_spt: submit own0",
        "hipModuleLaunchKernel: submit plain",
        "hipExtLaunchKernel: record start on apart",
        "hipExtLaunchKernel: submit apart",
        "hipExtLaunchKernel: record stop on apart",
        // The runtime calls itself here.
        "hipModuleLaunchKernel: submit urgent",
        "hipLaunchByPtr: submit urgent",
        "hipEventRecord: record event on plain",
        "hipStreamWaitEvent: apart waits for event",
        "hipEventRecord_spt: record event on own0",
        "hipEventSynchronize: sync event",
        "hipStreamSynchronize: sync apart",
        "hipStreamSynchronize_spt: sync own0",
        "hipDeviceSynchronize: sync device 0",
        "hipStreamQuery: sync plain",
        "hipEventQuery: sync stop",
        "hipLaunchKernel: submit null1",
        "hipStreamCreate: new far blocking",
        "hipDeviceSynchronize: sync device 1",
        "hipFree: sync device 1",
        "hipExtLaunchMultiKernelMultiDevice: submit plain blocks",
        "hipExtLaunchMultiKernelMultiDevice: submit far blocks",
        "hipLaunchCooperativeKernel: submit plain",
        "hipStreamSynchronize: sync plain",
        "hipStreamDestroy: sync masked",
    ];
    assert_eq!(lines(&traced), expected);
    let symbols = traced.kernels.iter().map(|kernel| &traced.symbols[&kernel.launch.kernel_id]);
    assert_eq!(symbols.filter(|symbol| !symbol.starts_with("__amd_rocclr_")).count(), 11);
    assert_work_is_linked(&traced);
    assert_eq!(traced.of_thread("main").last().unwrap().act, Act::Exit);
    assert!(traced.is_complete);

    // The virtual GPU has a thread for each queue, and the runtime has fewer of its own than that.
    let acts = || traced.links.values().flatten().map(|(link, _)| link.act);
    let starts = acts().filter(|act| matches!(act, Act::Wait { on: Object::Start, .. })).count();
    let queues = BTreeSet::from_iter(traced.kernels.iter().map(|kernel| kernel.launch.queue_id));
    assert!(starts < queues.len(), "{starts} {queues:?}");
}

#[test]
fn a_call_blocks_exactly_where_the_runtime_waits() {
    let traced = scenario("blocking");
    let mut found = lines(&traced);
    found.retain(|line| {
        !["hipLaunch", "hipDeviceSync", "hipStreamCreate"].iter().any(|it| line.starts_with(it))
    });
    let expected = [
        "hipMemcpy: submit null0 blocks",
        "hipMemcpy: submit null0 blocks",
        "hipMemcpy: submit null0",
        "hipMemcpyPeer: submit null0",
        "hipMemcpyToSymbol: submit null0 blocks",
        "hipMemcpy2D: submit null0 blocks",
        "hipMemcpy_spt: submit own0 blocks",
        "hipMemcpyWithStream: submit stream blocks",
        "hipMemcpyAsync: submit stream blocks",
        "hipMemcpyAsync: submit stream blocks",
        "hipMemcpyAsync: submit stream",
        "hipMemset: submit null0",
        "hipMemset: submit null0 blocks",
        "hipMemset: submit null0 blocks",
        "hipMemsetAsync: submit stream",
        "hipFree: sync device 0",
        "hipHostFree: sync device 0",
        "hipStreamDestroy: sync doomed",
    ];
    assert_eq!(found, expected);
    assert_work_is_linked(&traced);

    let links: Vec<_> = hip_links(&traced).collect();
    let is_ahead =
        |it: &&roctap_recording::Dispatch| traced.symbols[&it.launch.kernel_id].contains("second");
    assert_eq!(traced.kernels.iter().filter(is_ahead).count(), 13);
    for kernel in traced.kernels.iter().filter(is_ahead) {
        let launch = links.iter().position(|it| it.correlation_id == kernel.launch.correlation_id);
        let waiter = links[launch.unwrap() + 1];
        // The device's clock is converted, so the two may differ a little. The kernel takes 5 ms.
        assert!(
            waiter.end_ns + 100_000 >= kernel.end_ns,
            "{}",
            traced.calls[&waiter.correlation_id].0
        );
        let is_nested = |it: &&Link| waiter.begin_ns < it.begin_ns && it.end_ns < waiter.end_ns;
        let mut nested = traced.of_thread("main").filter(is_nested);
        assert_eq!(nested.find(|it| matches!(it.act, Act::Wait { .. })), None);
    }
}

#[test]
fn a_run_of_polls_is_one_wait_that_begins_after_the_last_work() {
    let traced = scenario("polling");
    let sync = traced.only("main", "sync stream");
    let polls = traced.calls.values().filter(|(name, _)| name == "hipStreamQuery");
    let polls: Vec<_> = polls.map(|&(_, time_ns)| time_ns).collect();
    assert!(polls.len() >= 23, "{polls:?}");
    assert!(polls[0] + 5_000_000 < sync.begin_ns, "{polls:?} {sync:?}");
    // An interrupt that is charged to the thread may end a run while that is still short.
    assert!(sync.begin_ns < polls[20] && polls[polls.len() - 1] < sync.end_ns);
}

/// Each version of a graph as its edges, which are sorted since HIP numbers nodes as it likes.
fn shapes(traced: &Traced) -> Vec<String> {
    let (mut shapes, mut nodes) = (Vec::<Vec<String>>::new(), Vec::new());
    for (link, symbol) in &traced.links[&(traced.handle("main") as u32)] {
        match link.act {
            Act::NewGraph { .. } => {
                shapes.push(Vec::new());
                nodes.clear();
            }
            Act::GraphNode { node, work, .. } => {
                assert_eq!(node as usize, nodes.len());
                assert_eq!(
                    traced.symbols.values().any(|it| it == symbol),
                    work == NodeWork::Kernel
                );
                let name =
                    symbol.split_once("timed_").map(|(_, rest)| rest.trim_end_matches("j.kd"));
                nodes.push(name.map_or(format!("{work:?}"), String::from));
            }
            Act::GraphEdge { from, to, .. } => {
                let edge = format!("{}>{}", nodes[from as usize], nodes[to as usize]);
                shapes.last_mut().unwrap().push(edge);
            }
            _ => {}
        }
    }
    shapes.iter_mut().for_each(|edges| edges.sort());
    shapes.iter().map(|edges| edges.join(" ")).collect()
}

#[test]
fn captured_calls_leave_no_link_and_a_graph_has_its_shape() {
    let traced = scenario("graphs");
    let expected = [
        "hipStreamCreate: new origin blocking",
        "hipStreamCreate: new branch blocking",
        "hipLaunchKernel: submit own0",
        "hipGraphInstantiate: new diamond",
        "hipGraphLaunch: launch diamond on origin",
        "hipGraphInstantiateWithFlags: new nested",
        "hipGraphExecKernelNodeSetParams: new nested",
        "hipGraphNodeSetEnabled: new nested",
        "hipGraphLaunch: launch nested on branch",
        "hipDeviceSynchronize: sync device 0",
    ];
    assert_eq!(lines(&traced), expected);
    assert_work_is_linked(&traced);
    let expected = [
        "Copy>third first>Copy first>second second>third",
        "Copy>third Other>first first>Copy first>Other first>second second>third third>Other",
        "Copy>third Other>first first>Copy first>second second>third third>Other third>Other",
        "Copy>third Other>Other Other>first first>Copy first>second second>third third>Other",
    ];
    assert_eq!(shapes(&traced), expected);
}

#[test]
fn a_pause_leaves_out_work_but_not_the_streams_made_in_it() {
    for plugins in ["plugins=api-trace,critical-trace", "plugins=critical-trace"] {
        let traced = Traced::scenario(&streams(), &["--virtual-gpu", plugins], "pausing");
        let texts: Vec<_> = hip_links(&traced).map(|link| traced.text(link.act)).collect();
        assert_eq!(texts, ["new stream blocking", "submit stream", "sync stream"]);
        assert_eq!(traced.kernels.len(), 1);
        assert_work_is_linked(&traced);
    }
}

#[test]
fn neither_throttling_nor_a_filter_removes_a_link() {
    let throttled = [
        "plugins=tracer,critical-trace",
        "tracer.throttle_count=5",
        "tracer.throttle_ns=10000000000",
    ];
    for settings in [&throttled[..], &["exclude=^hip"], &["domains=kernels"]] {
        let traced =
            Traced::scenario(&streams(), &[&["--virtual-gpu"], settings].concat(), "repeating");
        let launches = traced.calls.values().filter(|(name, _)| name == "hipLaunchKernel").count();
        assert!(launches < 10, "{launches}");
        assert_eq!((hip_links(&traced).count(), traced.kernels.len()), (301, 300));
        assert_work_is_linked(&traced);
    }
}

#[test]
fn links_survive_sigkill() {
    let place = Place::new();
    let finished =
        run(&mut place.record_with("critical-path", &["--virtual-gpu"], &streams(), &["killed"]));
    let traced = Traced::read(&place, &finished, "main");
    assert_eq!((hip_links(&traced).count(), traced.kernels.len()), (301, 300));
    assert!(!traced.is_complete && traced.of_thread("main").all(|link| link.act != Act::Exit));
}

#[test]
fn hip_waits_for_all_devices_as_it_unloads_the_program() {
    let traced = scenario("leaving");
    let wait = traced.only("main", "sync all");
    assert_eq!(traced.calls[&wait.correlation_id].0, "__hipUnregisterFatBinary");
    assert!(wait.end_ns + 100_000 >= traced.kernels[0].end_ns);
}
