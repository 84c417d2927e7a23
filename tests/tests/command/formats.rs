//! The statistics, rocpd, Chrome and Hatchet exports, each in a reader that is not ours.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use roctap_recording::Process;
use roctap_recording::samples::Quantity;
use roctap_tests::readers::{duckdb_csv, hatchet, sqlite};
use roctap_tests::{Place, program, run};
use serde_json::Value;
use xtask::perfetto::{PROBLEMS, query_all};

use crate::synthetic::samples::{CPU_CLOCK, Sampler};
use crate::synthetic::tree::{ALONE, traced_sample};
use crate::synthetic::{image, process, sample, thread};

/// The calls and the nanoseconds of each name.
pub type Totals = BTreeMap<String, [u64; 2]>;

/// Sums rows by their name. The columns are those of the name, the calls and the nanoseconds.
#[track_caller]
pub fn totals<'a>(rows: impl IntoIterator<Item = &'a Value>, columns: [&str; 3]) -> Totals {
    let mut totals = Totals::new();
    for row in rows {
        let sums = totals.entry(row[columns[0]].as_str().unwrap().into()).or_default();
        for (sum, column) in sums.iter_mut().zip(&columns[1..]) {
            *sum += row[column].as_u64().unwrap_or_else(|| panic!("{column} of {row}"));
        }
    }
    totals
}

const REPORTED: [&str; 3] = ["name", "calls", "total_ns"];
pub const STATISTICS: [&str; 3] = ["Name", "Calls", "TotalDurationNs"];

/// The rows of these tables of a report whose names pass. There must be some.
#[track_caller]
pub fn reported(report: &Value, tables: &[&str], keeps: impl Fn(&str) -> bool) -> Totals {
    let rows = tables.iter().flat_map(|table| report[table].as_array().unwrap());
    let found = totals(rows.filter(|row| keeps(row["name"].as_str().unwrap())), REPORTED);
    assert!(!found.is_empty(), "{tables:?}");
    found
}

/// What rocprofv3 counts as kernels, with HIP's own, and as copies.
pub fn reported_work(report: &Value) -> [Totals; 2] {
    let is_copy = |name: &str| name.starts_with("MEMORY_COPY");
    [
        reported(report, &["kernels", "copies"], |it| !is_copy(it)),
        reported(report, &["copies"], is_copy),
    ]
}

fn is_no_edge(function: &str) -> bool {
    !function.starts_with("roctxRange")
}

/// The real runtime's trace, and its report.
fn real() -> (Place, Value) {
    let (place, workload) = (Place::new(), program("workload.hip").compile().unwrap());
    run(&mut place.record(&["--virtual-gpu"], &workload, &[])).success();
    let report = place.report();
    (place, report)
}

/// One of everything in each of three ranks, of which two have one id.
fn job() -> Place {
    let place = Place::new();
    for (rank, pid, host) in [(0, 100, "node1"), (1, 200, "node1"), (2, 100, "node2")] {
        sample(&place.path("run"), Process { rank: Some(rank), host: host.into(), ..process(pid) });
    }
    place
}

/// The values of each row, with `|` between.
fn lines(rows: &[Value], columns: &str) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let line = |row: &Value| Vec::from_iter(columns.split(' ').map(|it| cell(&row[it]))).join("|");
    rows.iter().map(line).collect()
}

#[test]
fn duckdb_finds_the_reports_totals_in_the_statistics() {
    let (place, report) = &real();
    let (directory, [kernels, copies]) = (place.export("stats"), reported_work(report));
    let read = |name: &str| totals(&duckdb_csv(&directory.join(name)), STATISTICS);
    let mut domains = Totals::new();
    for (topic, domain, expected) in [
        (
            "hip_api",
            "HIP_API",
            reported(report, &["api"], |it| it.trim_matches('_').starts_with("hip")),
        ),
        ("hsa_api", "HSA_API", reported(report, &["api"], |it| it.starts_with("hsa_"))),
        ("marker_api", "MARKER_API", reported(report, &["ranges"], |_| true)),
        ("kernel", "KERNEL_DISPATCH", kernels),
        ("memory_copy", "MEMORY_COPY", copies),
    ] {
        assert_eq!(read(&format!("{topic}_stats.csv")), expected);
        domains.insert(domain.into(), [0, 1].map(|at| expected.values().map(|it| it[at]).sum()));
    }
    assert_eq!(read("domain_stats.csv"), domains);

    let (csv, mut count) = (place.export("csv"), 0);
    for file in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        assert_eq!(fs::read(file.path()).unwrap(), fs::read(csv.join(file.file_name())).unwrap());
        count += 1;
    }
    assert_eq!(count, 7, "with RCCL's, which is empty");
}

#[test]
fn sqlite_finds_the_reports_totals_in_rocpds_views_and_the_importer_in_its_tables() {
    let (place, report) = &real();
    let from = |rows: &str| format!("select name, 1 calls, duration total_ns from {rows}");
    let micro = |view: &str| {
        format!(
            "select name, total_calls calls, cast(round(total_duration * 1e3) as int) total_ns from {view}"
        )
    };
    let ranges = "(select json_extract(extdata, '$.message') name, duration from regions \
        where category = 'MARKER_CORE_RANGE_API')";
    let queries = [
        from("regions where category not like 'MARKER_CORE%'"),
        from(ranges),
        from("kernels"),
        from("memory_copies"),
        micro("top_kernels"),
        micro("top where name like 'hip%'"),
    ];
    let found = sqlite(&place.export("rocpd"), queries.each_ref().map(|it| &**it));
    let [kernels, copies] = reported_work(report);
    let expected = [
        reported(report, &["api"], is_no_edge),
        reported(report, &["ranges"], |_| true),
        kernels.clone(),
        copies,
        kernels,
        reported(report, &["api"], |name| name.starts_with("hip")),
    ];
    assert_eq!(found.map(|rows| totals(&rows, REPORTED)), expected);

    let again = run(&mut place.roctap(&["report", "rocpd", "--json"])).success().stdout;
    let again = serde_json::from_str(&again).unwrap();
    for table in ["api", "ranges", "kernels", "copies"] {
        assert_eq!(reported(&again, &[table], is_no_edge), reported(report, &[table], is_no_edge));
    }
}

#[test]
fn rocpd_keeps_processes_apart_and_has_every_detail_and_view() {
    let place = job();
    let of_one = |view: &str| format!("select * from {view} where pid = 200 order by start");
    let [processes, regions, kernels, copies, busy, views] = sqlite(
        &place.export("rocpd"),
        [
            "select hostname, pid, command, (select count(*) from kernels k where k.guid = p.guid) \
             kernels, (select group_concat(name) from (select name from threads t \
             where t.guid = p.guid order by name)) threads from processes p",
            &of_one(
                "(select *, json_extract(extdata, '$.message') message from regions_and_samples)",
            ),
            &of_one("kernels"),
            &of_one("memory_copies"),
            "select * from busy",
            "select name, (select count(*) from pragma_table_info(m.name)) columns \
             from sqlite_master m where type = 'view' and name not like 'rocpd%' order by name",
        ],
    );
    assert_eq!(
        lines(&processes, "hostname pid command kernels threads"),
        ["node1|100", "node1|200", "node2|100"].map(|it| format!("{it}|/opt/app|3|loader,main"))
    );
    let expected = [
        "MARKER_CORE_RANGE_API|roctxThreadRangeA|1001|1000|1|step",
        "MARKER_CORE_RANGE_API|roctxProcessRangeA|1050|1050|101|=load, \"a\"\n\x1b[2J",
        "RCCL_API|ncclAllReduce|1060|7|102|null",
        "MARKER_CORE_RANGE_API|MARKER_CORE_RANGE_API|1070|0|103|ready",
        "MARKER_NAME_API|roctxNameOsThread|1080|1|104|null",
        "HIP_RUNTIME_API_EXT|hipMemcpyAsync|1100|100|2|null",
        "HSA_CORE_API|hsa_signal_create|1110|20|3|null",
        "HIP_RUNTIME_API_EXT|hipGraphLaunch|1300|40|4|null",
        "HIP_RUNTIME_API_EXT|hipMemsetAsync|1400|10|5|null",
        "HIP_RUNTIME_API_EXT|hipLaunchKernel|2200|30|8|null",
    ];
    assert_eq!(lines(&regions, "category name start duration stack_id message"), expected);
    let columns = "name start end stack_id dispatch_id agent_type agent_abs_index agent_type_index \
        queue grid_x grid_y grid_z workgroup_x workgroup_y workgroup_z lds_size scratch_size \
        vgpr_count accum_vgpr_count sgpr_count";
    assert_eq!(
        lines(&kernels[1..2], columns),
        ["scale(float*, int)|1500|1900|4|2|GPU|1|0|Queue 1|1024|6|9|64|2|3|512|32|8|4|16"]
    );
    assert_eq!(
        lines(&copies, "name duration size src_device src_agent_type dst_device stack_id"),
        ["MEMORY_COPY_HOST_TO_DEVICE|500|4096|cpu|CPU|gfx90a|2"]
    );
    assert_eq!(lines(&busy, "agent_id type GpuTime WallTime"), ["1|GPU|1150|800"; 3]);
    // As in the databases of ROCm 7.0.
    let expected = "busy|5 code_objects|14 counters_collection|49 events_args|12 kernel_symbols|22 \
        kernels|38 memory_allocations|25 memory_copies|31 pmc_events|14 pmc_info|11 \
        processes|14 region_args|7 regions|17 regions_and_samples|17 sample_regions|17 \
        samples|15 scratch_memory|24 stream_args|10 threads|13 top|5 top_kernels|5";
    assert_eq!(lines(&views, "name columns").join(" "), expected);
}

#[test]
fn rocpd_has_room_for_more_processes_than_one_union() {
    let place = Place::new();
    for pid in 1..=520 {
        let recorder = image(&place.path("run"), process(pid));
        thread(recorder, "t", |t| t.call("hipInit", 1, 10, 10 + u64::from(pid)));
        recorder.finish();
    }
    let query = "select count(distinct pid) pids, sum(duration) ns from regions";
    let [found] = sqlite(&place.export("rocpd"), [query]);
    assert_eq!(lines(&found, "pids ns"), [format!("520|{}", 520 * 521 / 2)]);
}

/// The slices and the arrows, with the processes that they are in.
fn timeline(trace: &Path) -> [Vec<String>; 3] {
    let placed = "with placed as (select s.*, p.pid, p.name process from slice s \
        left join process_track q on q.id = s.track_id left join thread_track t on t.id = s.track_id \
        left join thread h using (utid) left join process p on p.upid = coalesce(q.upid, h.upid))";
    let slices = format!(
        "{placed} select *, (select group_concat(pair) from (select substr(key, instr(key, '.')) \
         || '=' || display_value pair from args a where a.arg_set_id = placed.arg_set_id \
         and (key like 'args.%' or key like 'debug.%') order by key)) pairs \
         from placed order by pid, ts, name, dur"
    );
    let flows = format!(
        "{placed} select a.pid, a.name, a.ts, b.pid b_pid, b.name b_name, b.ts b_ts from flow \
         join placed a on a.id = slice_out join placed b on b.id = slice_in order by 1, 3, 6, 5"
    );
    let counters = "select ts, value from counter order by ts";
    let [problems, slices, flows, counters] =
        query_all(trace, [PROBLEMS, &slices, &flows, counters]).unwrap();
    assert!(problems.is_empty(), "{problems:?}");
    [
        lines(&slices, "pid process category name ts dur depth pairs"),
        lines(&flows, "pid name ts b_pid b_name b_ts"),
        lines(&counters, "ts value"),
    ]
}

#[test]
fn perfettos_processor_finds_the_same_slices_and_arrows_in_chromes_json() {
    let place = job();
    traced_sample(&place.path("run"), process(300), ALONE, &[]);
    let mut sampler = Sampler::new(&place.path("run"), process(300), CPU_CLOCK, "");
    sampler.reading(Quantity::ResidentMemory, 0, 1, 4096);
    let found = timeline(&place.export("chrome"));
    assert_eq!(found.each_ref().map(Vec::len), [3 * 23 + 9, 3 * 5 + 1, 1]);
    // The processor decodes `\u` only in a string that has another escape.
    let found = found.concat().join("\n").replace(r"\u001b", "\x1b");
    assert_eq!(found, timeline(&place.export("perfetto")).concat().join("\n"));
}

#[test]
fn perfettos_processor_finds_the_reports_totals_in_chromes_json() {
    let (place, report) = &real();
    let slices = "select name, 1 calls, dur total_ns from slice";
    let unlaunched = "select name from slice where category in ('kernel', 'copy') \
        and id not in (select slice_in from flow)";
    let peak = "select cast(max(value) as int) bytes from counter";
    let [problems, unlaunched, slices, peak] =
        query_all(&place.export("chrome"), [PROBLEMS, unlaunched, slices, peak]).unwrap();
    assert_eq!(peak[0]["bytes"].as_u64().unwrap(), report["memory"][0]["peak_bytes"]);
    assert_eq!([problems, unlaunched].concat(), [Value::Null; 0]);
    let tables = ["api", "ranges", "kernels", "copies"];
    assert_eq!(totals(&slices, REPORTED), reported(report, &tables, |_| true));
}

/// Adds `NAME_ns` to each node for these metrics of seconds, and joins its path with `;`.
fn in_ns(mut nodes: Vec<Value>, metrics: [(&str, &str); 3]) -> Vec<Value> {
    for node in &mut nodes {
        for (metric, name) in metrics {
            node[name] = ((node[metric].as_f64().unwrap() * 1e9).round() as u64).into();
        }
        let names = node["path"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        node["path"] = Vec::from_iter(names).join(";").into();
    }
    nodes.sort_by_key(|node| node["path"].to_string());
    nodes
}

#[test]
fn hatchet_reads_the_tree_of_calls_of_functions_or_of_samples() {
    let (real, report) = &real();
    let [calls, functions, samples, deep, empty] = [(); 5].map(|()| Place::new());
    sample(&calls.path("run"), process(100));
    traced_sample(&functions.path("run"), process(100), ALONE, &[]);
    let mut sampler = Sampler::new(&samples.path("run"), process(100), CPU_CLOCK, "");
    sampler.thread(100, "main").run(1..=3, "main solve step").run(4..=5, "main solve").finish();
    thread(image(&deep.path("run"), process(100)), "t", |t| {
        (0..1000).for_each(|at| t.roctx("RangePushA", at + 1, 10 * at, ""));
        (1000..2000).for_each(|at| t.roctx("RangePop", at + 1, 10 * at, ""));
    });
    image(&empty.path("run"), process(100)).finish();
    let files = [real, &calls, &functions, &deep, &empty, &samples].map(|it| it.export("hatchet"));
    let [trees @ .., samples] = hatchet(files.each_ref().map(|file| &**file));
    let metrics = [("time", "self_ns"), ("time (inc)", "total_ns"), ("gpu time", "gpu_ns")];
    let [real, calls, functions, deep, empty] = trees.map(|nodes| in_ns(nodes, metrics));

    let is_work = |node: &&Value| node["type"] == "kernel" || node["type"] == "copy";
    let (work, others): (Vec<_>, Vec<_>) = real.iter().partition(is_work);
    assert_eq!(totals(others, REPORTED), reported(report, &["api", "ranges"], is_no_edge));
    let expected = reported(report, &["kernels", "copies"], |_| true);
    assert_eq!(totals(work, ["name", "calls", "gpu_ns"]), expected);

    let columns = "path type calls self_ns total_ns gpu_ns";
    let expected = [
        "forever|range|0|0|0|0",
        "hipDeviceSynchronize|api|0|0|0|0",
        "hipLaunchKernel|api|1|30|30|0",
        "ncclAllReduce|api|1|7|7|0",
        "roctxNameOsThread|api|1|1|1|0",
        "step|range|1|850|1000|0",
        "step;hipGraphLaunch|api|1|40|40|0",
        "step;hipGraphLaunch;scale(float*, int)|kernel|2|0|0|600",
        "step;hipMemcpyAsync|api|1|80|100|0",
        "step;hipMemcpyAsync;MEMORY_COPY_HOST_TO_DEVICE|copy|1|0|0|500",
        "step;hipMemcpyAsync;hsa_signal_create|api|1|20|20|0",
        "step;hipMemsetAsync|api|1|10|10|0",
        "step;hipMemsetAsync;__amd_rocclr_fillBufferAligned|copy|1|0|0|50",
    ];
    assert_eq!(lines(&calls, columns), expected);
    let expected = [
        "main|region|1|3300|8000|0",
        "main;=load\x1b[2J|region|1|100|300|0",
        "main;=load\x1b[2J;late|range|1|200|200|0",
        "main;hipDeviceSynchronize|api|1|0|0|0",
        "main;late|range|0|400|400|0",
        "main;step|range|1|1300|4000|0",
        "main;step;hipEventQuery|api|110|2200|2200|0",
        "main;step;hipLaunchKernel|api|1|500|500|0",
        "main;step;hipLaunchKernel;MEMORY_COPY_HOST_TO_DEVICE|copy|1|0|0|50",
        "main;step;hipLaunchKernel;scale(float*, int)|kernel|1|0|0|6000",
    ];
    assert_eq!(lines(&functions, columns), expected);
    assert_eq!((deep.len(), &lines(&deep, "total_ns")[0]), (200, &"19989".into()));
    assert_eq!(totals(&deep, ["name", "calls", "self_ns"])[""], [1000, 19989]);
    assert_eq!(lines(&empty, "path"), ["(nothing was recorded)"]);

    let metrics = [("time", "self_ns"), ("time (inc)", "total_ns"), ("cpu", "cpu_ns")];
    assert_eq!(
        lines(&in_ns(samples, metrics), "path samples self_ns total_ns cpu_ns"),
        [
            "main|0|0|5000000|0",
            "main;solve|2|2000000|5000000|2000000",
            "main;solve;step|3|3000000|3000000|3000000"
        ]
    );
}
