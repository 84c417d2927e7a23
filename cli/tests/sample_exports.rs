//! Samples and series of known contents in the exports. Perfetto's own trace processor reads the
//! traces.

mod running;
#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use roctap_recording::Process;
use roctap_recording::samples::{Quantity, Sample, State};
use running::Run;
use synthetic::samples::{AWKWARD, BOTH_CLOCKS, CPU_CLOCK, MS, Sampler, run_of, running};
use synthetic::{image, process, thread};
use xtask::perfetto::{PROBLEMS, query_all};

const SLICES: &str = "select printf('%s|%s|%d|%d|%d', t.name, s.name, depth, ts / 1000000, \
    dur / 1000000) line from slice s join track t on t.id = s.track_id order by t.name, ts, depth";

const SAMPLES: &str = "select printf('%d|%s|%d|%s|%s', pid, t.name, ts / 1000000, cpu_mode, f.name) \
    line from perf_sample join thread t using (utid) join process using (upid) \
    join stack_profile_callsite c on c.id = callsite_id \
    join stack_profile_frame f on f.id = frame_id order by ts, pid";

/// What the UI draws its flame graph from.
const FLAMES: &str = "include perfetto module linux.perf.samples; \
    select printf('%s|%s|%d|%d', name, substr(mapping_name, -4), self_count, cumulative_count) line \
    from linux_perf_samples_summary_tree order by cumulative_count desc, name";

const COUNTERS: &str = "select printf('%s|%s|%s|%d|%g', type, name, unit, ts / 1000000, value) line \
    from counter join counter_track t on t.id = track_id where name != 'unused' order by name, ts";

/// A thread that calls HIP, runs, enters the kernel and blocks.
fn job() -> Run {
    let run = Run::new();
    let api = image(&run.input(), process(100));
    let main = thread(api, "main", |t| t.call("hipMemcpy", 1, 12 * MS, 16 * MS));
    let mut s = Sampler::new(&run.input(), process(100), BOTH_CLOCKS, "page_faults,cycles");
    let faulting = |time_ms, faults| {
        let mut sample = running(time_ms);
        sample.measurements[0] = Some(faults);
        sample
    };
    s.thread(main, "main").run([11], "main step").sample(faulting(12, 3), "main+1 step+1");
    s.sample(run_of(State::Kernel, 2, 15), "main load").sample(faulting(15, 4), "main load");
    s.sample(run_of(State::Blocked, 2, 35), "main read").run([90], AWKWARD);
    s.reading(Quantity::ResidentMemory, 0, 10, 4096);
    s.reading(Quantity::GpuTemperature, 1, 20, 41_500);
    run
}

fn perfetto<const N: usize>(run: &Run, queries: [&str; N]) -> [Vec<String>; N] {
    let line = |row: &serde_json::Value| row["line"].as_str().map_or(row.to_string(), String::from);
    let results = query_all(&run.export("perfetto", &[]).0, queries).unwrap();
    results.map(|rows| rows.iter().map(line).collect())
}

#[test]
fn perfetto_has_stacks_as_slices_and_as_samples_and_counters() {
    let [problems, slices, samples, flames, counters] =
        perfetto(&job(), [PROBLEMS, SLICES, SAMPLES, FLAMES, COUNTERS]);
    assert_eq!(problems, [""; 0]);
    let expected = [
        "|hipMemcpy|0|12|4",
        "Sampled stacks|main|0|10|25",
        "Sampled stacks|step|1|10|2",
        "Sampled stacks|load|1|12|3",
        "Sampled stacks|[kernel]|2|12|2",
        "Sampled stacks|read|1|15|20",
        &format!("Sampled stacks|{AWKWARD}|0|89|1"),
    ];
    assert_eq!(slices, expected);
    let expected = [
        "100|main|11|user|step",
        "100|main|12|user|step",
        "100|main|14|kernel|[kernel]",
        "100|main|15|kernel|[kernel]",
        "100|main|15|user|load",
        "100|main|25|unknown|read",
        "100|main|35|unknown|read",
        &format!("100|main|90|user|{AWKWARD}"),
    ];
    assert_eq!(samples, expected);
    let awkward = format!("{AWKWARD}|/app|1|1");
    let expected = [
        "main|/app|0|7",
        "load|/app|1|3",
        "[kernel]||2|2",
        "read|so.6|2|2",
        "step|/app|2|2",
        &awkward,
    ];
    assert_eq!(flames, expected);
    let expected = [
        "process_counter_track_event|gpu_temperature (GPU 1)|celsius|20|41.5",
        "thread_counter_track_event|page_faults|count|12|3",
        "thread_counter_track_event|page_faults|count|15|7",
        "process_counter_track_event|resident_memory|bytes|10|4096",
    ];
    assert_eq!(counters, expected);
}

#[test]
fn perfetto_keeps_repeated_ids_apart_and_draws_no_wait_that_was_not_sampled() {
    let run = Run::new();
    for (host, name) in [("a", "step"), ("b", "load")] {
        let process = Process { host: host.into(), ..process(100) };
        let mut s = Sampler::new(&run.input(), process, CPU_CLOCK, "");
        s.thread(100, host).run([1], name).sample(Sample { wall_ns: 50 * MS, ..running(51) }, name);
    }
    let [problems, mut slices, samples] = perfetto(&run, [PROBLEMS, SLICES, SAMPLES]);
    assert_eq!(problems, [""; 0]);
    slices.sort();
    let expected = ["load|0|0|1", "load|0|50|1", "step|0|0|1", "step|0|50|1"];
    assert_eq!(slices, expected.map(|slice| format!("Sampled stacks|{slice}")));
    assert_eq!(samples[..2], ["100|a|1|user|step", "4194304|b|1|user|load"]);
}

#[test]
fn perfetto_keeps_the_time_of_a_thread_that_alternates_between_work_and_waiting() {
    let run = Run::sampled(BOTH_CLOCKS, "", |s| {
        s.thread(100, "app");
        // Two of three looks find it blocked, and each stands for 10 ms.
        for time_ms in 1..=300 {
            match time_ms % 30 {
                10 | 20 => _ = s.sample(run_of(State::Blocked, 1, time_ms), "main futex"),
                phase if phase % 3 == 0 => _ = s.run([time_ms], "main step"),
                _ => {}
            }
        }
    });
    let sums = "select printf('%s|%d|%d', name, count(*), sum(dur) / 1000000) line from slice \
        group by name order by name";
    assert_eq!(perfetto(&run, [sums])[0], ["futex|20|200", "main|1|300", "step|21|100"]);

    // Every look finds it blocked, which with its work is more time than has passed.
    let run = Run::sampled(BOTH_CLOCKS, "", |s| {
        s.thread(100, "app");
        for time_ms in (10..=300).step_by(10) {
            s.sample(run_of(State::Blocked, 1, time_ms), "futex");
            s.sample(run_of(State::Running, 5, time_ms + 5), "step");
        }
    });
    assert_eq!(perfetto(&run, [sums])[0], ["futex|30|195", "step|30|150"]);
}

#[test]
fn csv_has_the_sampled_functions_and_the_series() {
    let run = job();
    let directory = run.export("csv", &[]).0;
    let sheet = std::fs::read_to_string(directory.join("sample_stats.csv")).unwrap();
    // A module's directory is the test's own.
    let last_parts = |line: &str| {
        Vec::from_iter(line.split(',').flat_map(|cell| cell.rsplit('/').next())).join(",")
    };
    let expected = [
        "Name,Module,File,Line,SelfSamples,TotalSamples,SelfCpuNs,TotalCpuNs,SelfWallNs,\
         TotalWallNs,Self_page_faults,Total_page_faults",
        "[kernel],,,,2,2,2000000,2000000,2000000,2000000,,",
        "step,app,,,2,2,2000000,2000000,2000000,2000000,3,3",
        "read,libc.so.6,,,2,2,0,0,20000000,20000000,,",
        "load,app,,,1,3,1000000,3000000,1000000,3000000,4,4",
        &format!("'{AWKWARD},app,,,1,1,1000000,1000000,1000000,1000000,,"),
        "main,app,,,0,7,0,5000000,0,25000000,,7",
    ];
    assert_eq!(Vec::from_iter(sheet.replace('"', "").lines().map(last_parts)), expected);
    let expected = r#""Name","Gpu","Process_Id","Timestamp","Value","Unit"
"resident_memory","",100,10000000,4096,"bytes"
"gpu_temperature",1,100,20000000,41.500,"celsius"
"#;
    assert_eq!(std::fs::read_to_string(directory.join("series.csv")).unwrap(), expected);
}
