//! Real HIP and HSA programs on the virtual GPU, checked against the device's own log.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::device_log::{self, Kind, Work};
use roctap_tests::{Place, Row, counts, csv_rows, list, program, release, run};
use serde_json::json;
use xtask::{perfetto, prototype};

fn hip(file: &str) -> PathBuf {
    program(file).compile().unwrap()
}

fn on_virtual_gpu(place: &Place, program: &Path, args: &[&str]) -> Command {
    place.record(&["--virtual-gpu"], program, args)
}

fn on_prototype(place: &Place, program: &Path) -> Command {
    prototype::write_sysfs(&place.path("sys"), 2).unwrap();
    let mut command = place.record(&[], program, &[]);
    command.env("LD_PRELOAD", prototype::library().unwrap()).env("VKFD_ROOT", place.path("sys"));
    command
}

fn number(row: &Row, column: &str) -> u64 {
    row[column].parse().unwrap()
}

fn span(row: &Row) -> (u64, u64) {
    (number(row, "Start_Timestamp"), number(row, "End_Timestamp"))
}

fn visible_kernels(place: &Place) -> Vec<Work> {
    device_log::read(&place.path("device.log"))
        .into_iter()
        .filter(Work::is_visible_kernel)
        .collect()
}

/// What `gpu_tool.c` writes for a kernel.
fn tool_line(kernel: &Work) -> String {
    format!("kernel {} {} {}", kernel.start_ns, kernel.end_ns, kernel.name)
}

/// A kernel or copy, and the HIP call that has its correlation id.
struct Joined {
    work: Row,
    call: Row,
}

fn joined(csv: &Path, file: &str) -> Vec<Joined> {
    let calls = csv_rows(&csv.join("hip_api_trace.csv"));
    let by_id: HashMap<_, _> = calls.iter().map(|call| (&call["Correlation_Id"], call)).collect();
    assert_eq!(by_id.len(), calls.len(), "correlation ids repeat");
    let join = |work: Row| {
        let call =
            by_id.get(&work["Correlation_Id"]).unwrap_or_else(|| panic!("no launch for {work:?}"));
        assert!(span(call).0 < span(&work).0, "{work:?} began before {call:?}");
        Joined { call: (*call).clone(), work }
    };
    csv_rows(&csv.join(file)).into_iter().map(join).collect()
}

/// Checks that the trace has exactly the device's kernels, and gives each with its launch.
#[track_caller]
fn exact_kernels(place: &Place) -> Vec<Joined> {
    let mut kernels = joined(&place.export("csv"), "kernel_trace.csv");
    let mut logged = visible_kernels(place);
    kernels.sort_by_cached_key(|kernel| (span(&kernel.work), kernel.work["Agent_Id"].clone()));
    logged.sort_by_key(|kernel| (kernel.start_ns, kernel.end_ns, kernel.gpu));
    assert_eq!(kernels.len(), logged.len());
    for (Joined { work, call }, truth) in kernels.iter().zip(&logged) {
        assert_eq!(span(work), (truth.start_ns, truth.end_ns), "{work:?}");
        assert_eq!(work["Agent_Id"], format!("Agent {}", truth.gpu + 1));
        assert!(truth.name.contains(work["Kernel_Name"].split('(').next().unwrap()), "{work:?}");
        assert_eq!(work["Thread_Id"], call["Thread_Id"]);
    }
    kernels
}

/// How many kernels or copies each HIP function launched.
fn launchers(all: &[Joined]) -> Vec<(&str, usize)> {
    let mut counts = BTreeMap::new();
    all.iter().for_each(|joined| *counts.entry(&*joined.call["Function"]).or_default() += 1);
    counts.into_iter().collect()
}

fn check_workload(place: &Place, command: &mut Command) {
    assert!(run(command).success().stdout.ends_with("workload ok\n"));
    let expected =
        [("hipGraphLaunch", 5), ("hipLaunchKernel", 7), ("hipMemcpy", 3), ("hipMemset", 5)];
    assert_eq!(launchers(&exact_kernels(place)), expected);
    let report = place.report();
    assert_eq!([&report["simulated"], &report["processes"][0]["complete"]], [true, true]);
    let longest = &report["kernels"][0];
    assert_eq!(
        (&longest["name"], &longest["total_ns"]),
        (&json!("timed_consume(unsigned int)"), &json!(60_000_000))
    );
    assert_eq!(counts(&report, "kernels").iter().map(|row| row.1).collect::<Vec<_>>(), [2; 6]);
}

fn check_stress(place: &Place, command: &mut Command) {
    assert_eq!(run(command).success().stdout, "stress ok\n");
    let kernels = exact_kernels(place);
    assert_eq!(launchers(&kernels), [("hipLaunchKernel", 80_000)]);
    let mut launches: Vec<_> =
        kernels.iter().map(|kernel| &kernel.call["Correlation_Id"]).collect();
    launches.sort();
    launches.dedup();
    assert_eq!(launches.len(), 80_000);
    assert_eq!(
        launchers(&joined(&place.path("csv"), "memory_copy_trace.csv")),
        [("hipMemcpyAsync", 320)]
    );
}

#[test]
fn workload_is_exact() {
    let place = Place::new();
    check_workload(&place, &mut on_virtual_gpu(&place, &hip("workload.hip"), &[]));
}

#[test]
fn workload_is_exact_on_the_prototype() {
    let place = Place::new();
    check_workload(&place, &mut on_prototype(&place, &hip("workload.hip")));
}

#[test]
fn workload_is_exact_from_variables_with_the_preload_first() {
    let (place, dir) = (Place::new(), release());
    let mut command = place.command(hip("workload.hip"), &[]);
    command.env(
        "LD_PRELOAD",
        list(&[&dir.join("libroctap_preload.so"), &dir.join("libroctap_virtual_gpu.so")]),
    );
    command
        .env("ROCP_TOOL_LIBRARIES", dir.join("libroctap_api_trace.so"))
        .env("ROCTAP_OUTPUT", "run");
    check_workload(
        &place,
        command.env("VKFD_ROOT", place.path("sys")).env("VKFD_LOG", "device.log"),
    );
}

#[test]
fn stress_is_exact() {
    let place = Place::new();
    check_stress(&place, &mut on_virtual_gpu(&place, &hip("stress.hip"), &[]));
}

#[test]
fn stress_is_exact_on_the_prototype() {
    let place = Place::new();
    check_stress(&place, &mut on_prototype(&place, &hip("stress.hip")));
}

#[test]
fn perfetto_reads_every_row() {
    for (file, kernels, copies, queues) in
        [("workload.hip", 20, 6, None), ("stress.hip", 80_000, 320, Some(4))]
    {
        let place = Place::new();
        run(&mut on_virtual_gpu(&place, &hip(file), &[])).success();
        let calls = place.report()["processes"][0]["calls"].clone();
        let [rows, times, problems] = perfetto::query_all(
            &place.export("perfetto"),
            [
                "select (select count(*) from slice where category like '%API' and dur >= 0) calls,
                        (select count(*) from slice where category = 'kernel') kernels,
                        (select count(*) from slice where category = 'copy') copies,
                        (select count(*) from flow) arrows,
                        (select count(*) from flow join slice a on a.id = slice_out join slice b on b.id = slice_in
                         where a.category = 'HIP_RUNTIME_API' and extract_arg(a.arg_set_id, 'debug.correlation_id')
                                                                = extract_arg(b.arg_set_id, 'debug.correlation_id')) joined",
                "select ts, dur, track_id from slice where category = 'kernel' order by ts, dur",
                perfetto::PROBLEMS,
            ],
        )
        .unwrap();
        let arrows = kernels + copies;
        assert_eq!(
            rows,
            [
                json!({"calls": calls, "kernels": kernels, "copies": copies, "arrows": arrows, "joined": arrows})
            ]
        );
        assert_eq!(problems, [json!(null); 0]);

        let logged = visible_kernels(&place);
        let mut expected: Vec<_> =
            logged.iter().map(|work| [work.start_ns, work.duration_ns()]).collect();
        expected.sort();
        let found: Vec<_> = times
            .iter()
            .map(|row| ["ts", "dur"].map(|column| row[column].as_u64().unwrap()))
            .collect();
        assert!(found == expected, "the kernels' times differ from the device's");
        let distinct =
            |keys: Vec<u64>| keys.into_iter().collect::<std::collections::BTreeSet<_>>().len();
        let tracks = distinct(times.iter().map(|row| row["track_id"].as_u64().unwrap()).collect());
        assert_eq!(
            tracks,
            queues
                .unwrap_or_else(|| distinct(logged.iter().map(|work| work.queue.into()).collect()))
        );
    }
}

#[test]
fn kernels_keep_their_launch_when_threads_share_a_full_queue() {
    let place = Place::new();
    let mut command = on_virtual_gpu(&place, &hip("launches.hip"), &["shared_queues"]);
    let stdout =
        run(command.env("GPU_MAX_HW_QUEUES", "1").env("ROC_AQL_QUEUE_SIZE", "64")).success().stdout;
    let tags: HashMap<_, _> = stdout.lines().map(|line| line.split_once(' ').unwrap()).collect();
    let mut kernels = exact_kernels(&place);
    assert_eq!((tags.len(), launchers(&kernels)), (8, vec![("hipLaunchKernel", 12_000)]));
    kernels.sort_by_cached_key(|kernel| (kernel.call["Thread_Id"].clone(), span(&kernel.call)));
    for (position, Joined { work, call }) in kernels.iter().enumerate() {
        assert_eq!(work["Workgroup_Size_X"], tags[&*call["Thread_Id"]]);
        assert_eq!(number(work, "Workgroup_Size_Y"), 1 + position as u64 % 100);
    }
}

#[test]
fn copies_span_the_devices_work_and_have_their_direction() {
    let place = Place::new();
    run(&mut on_virtual_gpu(&place, &hip("workload.hip"), &[])).success();
    let copies = joined(&place.export("csv"), "memory_copy_trace.csv");
    assert_eq!(launchers(&copies), [("hipMemcpy", 6)]);
    for truth in
        device_log::read(&place.path("device.log")).iter().filter(|work| work.kind == Kind::Copy)
    {
        let covers = |copy: &&Joined| {
            span(&copy.work).0 <= truth.start_ns && truth.end_ns <= span(&copy.work).1
        };
        assert_eq!(copies.iter().filter(covers).count(), 1, "{truth:?}");
    }
    let report = place.report();
    for direction in ["MEMORY_COPY_HOST_TO_DEVICE", "MEMORY_COPY_DEVICE_TO_HOST"] {
        let row = report["copies"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"] == direction)
            .unwrap();
        assert_eq!([&row["calls"], &row["bytes"]], [3, 37 + 100_003 + (40 << 20)]);
    }
}

#[test]
fn a_rectangle_copy_counts_its_area() {
    let place = Place::new();
    run(&mut on_virtual_gpu(&place, &hip("launches.hip"), &["rectangle"])).success();
    let report = place.report();
    assert_eq!(counts(&report, "copies"), [("MEMORY_COPY_HOST_TO_DEVICE", 1)]);
    assert_eq!(report["copies"][0]["bytes"], 256 * 64);
}

#[test]
fn the_programs_own_kernel_timing_is_unchanged() {
    let place = Place::new();
    assert_eq!(
        run(&mut on_virtual_gpu(&place, &hip("launches.hip"), &["own_timing"])).success().stdout,
        "7.000\n3.000\n"
    );
    assert_eq!(launchers(&exact_kernels(&place)), [("hipExtLaunchKernel", 2)]);
}

#[test]
fn sigkill_keeps_synchronized_kernels_and_shows_the_rest_as_open() {
    for (scenario, launches, open) in [
        ("killed_after_sync", 100, json!([])),
        ("killed", 101, json!(["timed_endless(unsigned int)"])),
    ] {
        let place = Place::new();
        let finished = run(&mut on_virtual_gpu(&place, &hip("launches.hip"), &[scenario]));
        assert_eq!(finished.status.signal(), Some(libc::SIGKILL));
        let report = place.report();
        assert_eq!(report["processes"][0]["complete"], false);
        assert_eq!(counts(&report, "kernels"), [("timed_work(unsigned int)", 100)]);
        assert!(counts(&report, "api").contains(&("hipLaunchKernel", launches)));
        let names: Vec<_> = report["open_kernels"]
            .as_array()
            .unwrap()
            .iter()
            .map(|kernel| &kernel["name"])
            .collect();
        assert_eq!(json!(names), open);
    }
}

#[test]
fn exit_waits_for_kernels_in_flight() {
    let place = Place::new();
    run(&mut on_virtual_gpu(&place, &hip("launches.hip"), &["no_sync"])).success();
    assert_eq!(launchers(&exact_kernels(&place)), [("hipLaunchKernel", 5)]);
}

#[test]
fn kernels_from_a_cooperative_launch_and_a_static_destructor_are_traced() {
    // HIP runs a kernel of its own ahead of a cooperative one.
    for (scenario, expected) in
        [("cooperative", ("hipLaunchCooperativeKernel", 2)), ("in_destructor", ("hipMemset", 1))]
    {
        let place = Place::new();
        run(&mut on_virtual_gpu(&place, &hip("launches.hip"), &[scenario])).success();
        let kernels = exact_kernels(&place);
        assert_eq!(launchers(&kernels), [expected]);
    }
}

#[test]
fn a_blocked_host_function_does_not_hold_up_copies() {
    let place = Place::new();
    run(&mut on_virtual_gpu(&place, &hip("launches.hip"), &["blocked_host_function"])).success();
    assert_eq!(counts(&place.report(), "copies"), [("MEMORY_COPY_HOST_TO_DEVICE", 100)]);
}

#[test]
fn a_tool_that_joins_late_gets_later_kernels_by_name() {
    let (place, dir) = (Place::new(), release());
    let mut command = place.command(hip("launches.hip"), &["late_tool"]);
    command.env(
        "LD_PRELOAD",
        list(&[&dir.join("libroctap_virtual_gpu.so"), &dir.join("libroctap_preload.so")]),
    );
    command.env("VKFD_ROOT", place.path("sys")).env("VKFD_LOG", "device.log");
    run(command.env("LATE_TOOL", program("gpu_tool.c").shared().compile().unwrap())).success();
    let log = fs::read_to_string(place.path("tool.log")).unwrap();
    let [_, second] = &visible_kernels(&place)[..] else { panic!("expected two kernels") };
    assert_eq!(
        log.lines().filter(|line| line.starts_with("kernel")).collect::<Vec<_>>(),
        [tool_line(second)]
    );
}

#[test]
fn hsa_is_traced_again_after_it_is_shut_down() {
    let (place, twice) =
        (Place::new(), program("hsa_twice.c").rocm(&["hsa-runtime64"]).compile().unwrap());
    // The program also checks the times that it gets for its own copies.
    run(&mut on_virtual_gpu(&place, &twice, &[])).success();
    let report = place.report();
    assert_eq!(counts(&report, "copies"), [("MEMORY_COPY_DEVICE_TO_HOST", 2)]);
    let calls = counts(&report, "api");
    assert!(
        calls.contains(&("hsa_queue_create", 6)) && calls.contains(&("hsa_shut_down", 4)),
        "{calls:?}"
    );
}

#[test]
fn any_tool_gets_agents_code_objects_kernels_and_copies() {
    let (place, tool) = (Place::new(), program("gpu_tool.c").shared().compile().unwrap());
    let mut command = place.record(
        &["--virtual-gpu", "--tool", tool.to_str().unwrap()],
        &hip("workload.hip"),
        &[],
    );
    run(command.env("HIP_VISIBLE_DEVICES", "1")).success();
    let log = fs::read_to_string(place.path("tool.log")).unwrap();
    let lines =
        |start: &str| log.lines().filter(|line| line.starts_with(start)).collect::<Vec<_>>();
    assert_eq!(
        lines("agent"),
        [
            "agent 1 cpu 0",
            "agent 2 gfx90a 0 units 8 memory 8 hsa 1 hip 0",
            "agent 3 gfx90a 1 units 8 memory 8 hsa 1 hip 1"
        ]
    );
    assert_eq!((lines("load"), lines("unload")), (vec!["load on 3"; 2], vec!["unload on 3"; 2]));
    let copies = [37, 100_003, 40 << 20].map(|bytes| {
        [format!("copy 2 from 1 to 3 {bytes}"), format!("copy 3 from 3 to 1 {bytes}")]
    });
    assert_eq!(lines("copy"), copies.concat());
    let (mut found, mut expected) =
        (lines("kernel"), visible_kernels(&place).iter().map(tool_line).collect::<Vec<_>>());
    found.sort();
    expected.sort();
    assert_eq!((found.len(), log.lines().last()), (20, Some("finalize")));
    assert_eq!(found, expected);
}
