//! `roctap export` on recordings of known contents. Perfetto's own trace processor reads the traces.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::synthetic::{image, process, sample, thread};
use roctap_recording::Process;
use roctap_recording::read::process_files;
use roctap_tests::{Finished, run};
use tempfile::tempdir;
use xtask::perfetto::{PROBLEMS, query_all};

const FLOWS: &str = "select printf('%s %d -> %s %d', a.name, a.ts, b.name, b.ts) line from flow \
    join slice a on a.id = slice_out join slice b on b.id = slice_in order by a.ts, b.ts";

fn export_command(input: &Path, format: &str, output: &Path) -> Command {
    let mut command = Command::new(xtask::release_dir().unwrap().join("roctap"));
    command.arg("export").arg(input).args(["--format", format, "-o"]).arg(output);
    command
}

fn export(input: &Path, format: &str, output: &Path) -> Finished {
    run(&mut export_command(input, format, output))
}

/// Exports to Perfetto, and gives the `line` column of three queries.
fn perfetto(input: &Path, [a, b, c]: [&str; 3]) -> [Vec<String>; 3] {
    let trace = input.join("trace.pftrace");
    export(input, "perfetto", &trace).success();
    let [problems, results @ ..] = query_all(&trace, [PROBLEMS, a, b, c]).unwrap();
    assert!(problems.is_empty(), "{problems:?}");
    results.map(|rows| rows.iter().map(|row| row["line"].as_str().unwrap().into()).collect())
}

fn file_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn perfetto_has_every_slice_on_its_track_with_its_arrow() {
    let directory = tempdir().unwrap();
    sample(directory.path(), process(100));
    let slices = "select printf('%s|%s|%s|%s|%d|%d|%d', h.name, t.name, category, s.name, ts, dur, \
        extract_arg(s.arg_set_id, 'debug.correlation_id')) line from slice s \
        join track t on t.id = s.track_id left join thread_track u on u.id = t.id \
        left join thread h on h.utid = u.utid order by ts, s.name";
    let annotations = "select printf('%s=%s', key, display_value) line from slice \
        join args using (arg_set_id) where key like 'debug.%' and ts in (1080, 1150, 1500) \
        order by ts, key";
    let [slices, flows, annotations] = perfetto(directory.path(), [slices, FLOWS, annotations]);
    let expected = [
        "main||MARKER_CORE_API|roctxRangePushA|1000|1|1",
        "main|ROCTx ranges|range|step|1001|1000|1",
        "loader||MARKER_CORE_API|roctxRangeStartA|1049|1|101",
        "loader|ROCTx start/stop ranges|range|=load, \"a\"\n\x1b[2J|1050|1050|101",
        "loader||RCCL_API|ncclAllReduce|1060|7|102",
        "loader|ROCTx ranges|range|ready|1070|0|103",
        "loader||MARKER_CORE_API|roctxMarkA|1070|1|103",
        "loader||MARKER_NAME_API|roctxNameOsThread|1080|1|104",
        "loader||MARKER_CORE_API|roctxRangePushA|1090|1|105",
        "loader|ROCTx ranges|range|forever|1091|-1|105",
        "main||HIP_RUNTIME_API|hipMemcpyAsync|1100|100|2",
        "main||HSA_CORE_API|hsa_signal_create|1110|20|3",
        "|Copies CPU 0 to GPU 0|copy|MEMORY_COPY_HOST_TO_DEVICE|1150|500|2",
        "main||HIP_RUNTIME_API|hipGraphLaunch|1300|40|4",
        "main||HIP_RUNTIME_API|hipMemsetAsync|1400|10|5",
        "|GPU 0 queue 1|kernel|scale(float*, int)|1400|200|4",
        "|GPU 0 queue 1|kernel|scale(float*, int)|1500|400|4",
        "|GPU 0 queue 1|kernel|__amd_rocclr_fillBufferAligned|1900|50|5",
        "main||MARKER_CORE_API|roctxRangePop|2001|1|6",
        "main||MARKER_CORE_API|roctxRangeStop|2100|1|7",
        "main||HIP_RUNTIME_API|hipLaunchKernel|2200|30|8",
        "|GPU 0 queue 1 (never finished)|open_kernel|scale(float*, int)|2210|0|8",
        "main||HIP_RUNTIME_API|hipDeviceSynchronize|2300|-1|9",
    ];
    assert_eq!(slices, expected);
    let expected = [
        "hipMemcpyAsync 1100 -> MEMORY_COPY_HOST_TO_DEVICE 1150",
        "hipGraphLaunch 1300 -> scale(float*, int) 1400",
        "hipGraphLaunch 1300 -> scale(float*, int) 1500",
        "hipMemsetAsync 1400 -> __amd_rocclr_fillBufferAligned 1900",
        "hipLaunchKernel 2200 -> scale(float*, int) 2210",
    ];
    assert_eq!(flows, expected);
    let expected = "correlation_id=104 message=loader bytes=4096 correlation_id=2 \
        correlation_id=4 dispatch_id=2 grid_x=1024 grid_y=6 grid_z=9 kernel_id=7 lds_bytes=512 \
        scratch_bytes=32 workgroup_x=64 workgroup_y=2 workgroup_z=3";
    assert_eq!(annotations.join(" ").replace("debug.", ""), expected);
}

#[test]
fn perfetto_keeps_equal_times_and_zero_lengths_apart() {
    // More digits than a floating-point number holds.
    const T: u64 = 9_007_199_254_740_993;
    let directory = tempdir().unwrap();
    thread(image(directory.path(), process(100)), "t", |t| {
        t.agents();
        t.symbol(7, "k");
        let outer = t.enter("hipOuter", 1, T);
        t.call("hsa_empty", 2, T, T);
        t.call("hsa_whole", 3, T, T + 10);
        t.enter("hsa_jumped_over", 4, T + 10);
        t.exit(outer, T + 10);
        t.call("hipEmpty", 5, T + 10, T + 10);
        t.call("hipNext", 6, T + 10, T + 20);
        for (id, start, end) in [(1, 10, 30), (2, 10, 10), (3, 10, 30), (4, 30, 30), (5, 30, 40)] {
            let launch = t.launch(id, 7, 5, T + 10);
            t.finish(launch, T + start, T + end);
        }
    });
    let calls = format!(
        "select printf('%s %d %d %d %s', name, ts - {T}, dur, depth, \
         extract_arg(arg_set_id, 'debug.outcome')) line from slice where category != 'kernel' \
         order by extract_arg(arg_set_id, 'debug.correlation_id')"
    );
    let kernels = format!(
        "select printf('%d %d %d', ts - {T}, dur, depth) line from slice where category = 'kernel' \
         order by extract_arg(arg_set_id, 'debug.dispatch_id')"
    );
    let [calls, kernels, flows] = perfetto(directory.path(), [&calls, &kernels, FLOWS]);
    let expected = [
        "hipOuter 0 10 0 ",
        "hsa_empty 0 0 1 ",
        "hsa_whole 0 10 1 ",
        "hsa_jumped_over 10 0 1 never returned",
        "hipEmpty 10 0 0 ",
        "hipNext 10 10 0 ",
    ];
    assert_eq!(calls, expected);
    assert_eq!(kernels, ["10 20 0", "10 0 0", "10 20 0", "30 0 0", "30 10 0"]);
    let arrow = |start| format!("hipEmpty {} -> k {}", T + 10, T + start);
    assert_eq!(flows, [10, 10, 10, 30, 30].map(arrow));
}

#[test]
fn perfetto_keeps_processes_apart_though_their_ids_repeat() {
    let directory = tempdir().unwrap();
    let rank = |rank, pid| Process { rank: Some(rank), ..process(pid) };
    sample(directory.path(), Process { simulated: true, ..rank(0, 100) });
    sample(directory.path(), rank(1, 200));
    sample(directory.path(), Process { image_id: 1, ..rank(1, 200) });
    sample(directory.path(), Process { host: "node2".into(), ..rank(2, 100) });
    image(directory.path(), process(300)).finish();

    let placed = "with placed as (select s.id, coalesce(p.upid, h.upid) upid from slice s \
        left join process_track p on p.id = s.track_id left join thread_track t on t.id = s.track_id \
        left join thread h on h.utid = t.utid)";
    let processes = format!(
        "{placed} select printf('%d %s: %d threads, %d slices', pid, name, \
         (select count(*) from thread where upid = p.upid and name is not null), \
         (select count(*) from placed where upid = p.upid)) line \
         from process p where pid != 0 order by pid"
    );
    let flows = format!(
        "{placed} select printf('%d of %d', sum(a.upid = b.upid), count(*)) line from flow \
         join placed a on a.id = slice_out join placed b on b.id = slice_in"
    );
    let total = "select printf('%d', count(*)) line from slice";
    let [processes, flows, total] = perfetto(directory.path(), [&processes, &flows, total]);
    let expected = [
        "100 app (rank 0, on node1, simulated): 2 threads, 23 slices",
        "200 app (rank 1, on node1): 4 threads, 46 slices",
        "4194304 app (rank 2, pid 100 on node2): 2 threads, 23 slices",
    ];
    assert_eq!(processes, expected);
    assert_eq!([flows, total], [["20 of 20"], ["92"]]);
}

#[test]
fn csv_has_rocprofv3s_files_and_columns() {
    let directory = tempdir().unwrap();
    let [main, worker] = sample(directory.path(), process(100));
    let out = directory.path().join("new/csv");
    let said = export(directory.path(), "csv", &out).success();
    assert!(said.stdout.is_empty() && said.stderr.contains("1 process is incomplete"), "{said:?}");

    let api = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp""#;
    let stats =
        r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev""#;
    let load = "\"'=load, \"\"a\"\"\n\x1b[2J\"";
    let expected = format!(
        r#"domain_stats.csv
{stats}
"MARKER_API",4,2051,512.750000,60.18,0,1050,591.847601
"KERNEL_DISPATCH",3,650,216.666667,19.07,50,400,175.594229
"MEMORY_COPY",1,500,500.000000,14.67,500,500,0.000000
"HIP_API",4,180,45.000000,5.28,10,100,38.729833
"HSA_API",1,20,20.000000,0.59,20,20,0.000000
"RCCL_API",1,7,7.000000,0.21,7,7,0.000000
hip_api_stats.csv
{stats}
"hipMemcpyAsync",1,100,100.000000,55.56,100,100,0.000000
"hipGraphLaunch",1,40,40.000000,22.22,40,40,0.000000
"hipLaunchKernel",1,30,30.000000,16.67,30,30,0.000000
"hipMemsetAsync",1,10,10.000000,5.56,10,10,0.000000
hip_api_trace.csv
{api}
"HIP_RUNTIME_API","hipMemcpyAsync",100,{main},2,1100,1200
"HIP_RUNTIME_API","hipGraphLaunch",100,{main},4,1300,1340
"HIP_RUNTIME_API","hipMemsetAsync",100,{main},5,1400,1410
"HIP_RUNTIME_API","hipLaunchKernel",100,{main},8,2200,2230
hsa_api_stats.csv
{stats}
"hsa_signal_create",1,20,20.000000,100.00,20,20,0.000000
hsa_api_trace.csv
{api}
"HSA_CORE_API","hsa_signal_create",100,{main},3,1110,1130
kernel_stats.csv
{stats}
"scale(float*, int)",2,600,300.000000,92.31,200,400,141.421356
"__amd_rocclr_fillBufferAligned",1,50,50.000000,7.69,50,50,0.000000
kernel_trace.csv
"Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH","Agent 1",1,0,{main},2,7,"scale(float*, int)",4,1500,1900,512,32,8,4,16,64,2,3,1024,6,9
"KERNEL_DISPATCH","Agent 1",1,0,{main},1,7,"scale(float*, int)",4,1400,1600,512,32,8,4,16,64,2,3,1024,6,9
"KERNEL_DISPATCH","Agent 1",1,0,{main},3,8,"__amd_rocclr_fillBufferAligned",5,1900,1950,512,32,8,4,16,64,2,3,1024,6,9
marker_api_stats.csv
{stats}
{load},1,1050,1050.000000,51.19,1050,1050,0.000000
"step",1,1000,1000.000000,48.76,1000,1000,0.000000
"roctxNameOsThread",1,1,1.000000,0.05,1,1,0.000000
"ready",1,0,0.000000,0.00,0,0,0.000000
marker_api_trace.csv
{api}
"MARKER_CORE_API","step",100,{main},1,1001,2001
"MARKER_CORE_API",{load},100,{worker},101,1050,2100
"MARKER_CORE_API","ready",100,{worker},103,1070,1070
"MARKER_NAME_API","roctxNameOsThread",100,{worker},104,1080,1081
memory_copy_stats.csv
{stats}
"MEMORY_COPY_HOST_TO_DEVICE",1,500,500.000000,100.00,500,500,0.000000
memory_copy_trace.csv
"Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",0,"Agent 0","Agent 1",2,1150,1650
rccl_api_stats.csv
{stats}
"ncclAllReduce",1,7,7.000000,100.00,7,7,0.000000
rccl_api_trace.csv
{api}
"RCCL_API","ncclAllReduce",100,{worker},102,1060,1067
"#
    );
    let show = |name: &String| format!("{name}\n{}", fs::read_to_string(out.join(name)).unwrap());
    assert_eq!(file_names(&out).iter().map(show).collect::<String>(), expected);
}

#[test]
fn csv_files_get_a_prefix_once_two_processes_have_events() {
    let (input, out) = (tempdir().unwrap(), tempdir().unwrap());
    let kernel_traces = || {
        let said = export(input.path(), "csv", out.path()).success().stderr;
        let mut names = file_names(out.path());
        names.retain(|name| name.ends_with("kernel_trace.csv"));
        (names.join(" "), said)
    };
    image(input.path(), process(99)).finish();
    let (names, said) = kernel_traces();
    assert_eq!(names, "kernel_trace.csv");
    assert!(said.contains("nothing was traced: the program made no HIP"), "{said}");

    sample(input.path(), process(100));
    assert_eq!(kernel_traces().0, "kernel_trace.csv");

    sample(input.path(), Process { host: "node2".into(), ..process(100) });
    let (names, said) = kernel_traces();
    assert_eq!(names, "100-2_kernel_trace.csv 100_kernel_trace.csv kernel_trace.csv");
    assert!(said.contains("left 13 files of another export in place"), "{said}");
}

#[test]
fn a_failed_export_leaves_the_earlier_one() {
    let (input, out) = (tempdir().unwrap(), tempdir().unwrap());
    thread(image(input.path(), process(100)), "t", |t| {
        (1..20_000).for_each(|id| t.call("hsa_init", id, 10 * id, 10 * id + 5));
    });
    let earlier = out.path().join("hip_api_trace.csv");
    fs::write(&earlier, "earlier").unwrap();
    let files = ["perfetto", "chrome", "rocpd"].map(|format| (format, &*earlier));
    for (format, output) in files.into_iter().chain([("csv", out.path())]) {
        let export = export_command(input.path(), format, output);
        let mut limited = Command::new("sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$@\"", "sh"]);
        let failed = run(limited.arg(export.get_program()).args(export.get_args()));
        assert_eq!(failed.status.code(), Some(1));
        assert!(failed.stderr.contains("File too large"), "{}", failed.stderr);
        assert_eq!(file_names(out.path()), ["hip_api_trace.csv"]);
        assert_eq!(fs::read_to_string(&earlier).unwrap(), "earlier");
    }
}

#[test]
fn an_output_of_the_wrong_kind_is_refused() {
    let input = tempdir().unwrap();
    sample(input.path(), process(100));
    let own_file = process_files(input.path()).unwrap().remove(0);
    let recorded = fs::read(&own_file).unwrap();
    for (format, output, cause) in [
        ("perfetto", &*own_file, "a recording's own file"),
        ("perfetto", input.path(), "must name a file"),
        ("perfetto", &input.path().join("absent/trace"), "No such file"),
        ("csv", Path::new("/dev/null"), "must name a directory"),
    ] {
        let refused = export(input.path(), format, output);
        assert_eq!(refused.status.code(), Some(1));
        assert!(refused.stderr.contains(cause), "{}", refused.stderr);
    }
    assert!(fs::read(&own_file).unwrap() == recorded);
}
