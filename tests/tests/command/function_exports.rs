//! The function tracer's timeline in the exports. Perfetto's own trace processor reads the traces.

use crate::synthetic::tree::{ALONE, traced_sample};
use crate::synthetic::{image, process, thread};
use roctap_recording::tree::Tracing;
use roctap_tests::{Place, csv_rows, program, run};
use xtask::perfetto::{PROBLEMS, query_all};

const SLICES: &str = "select printf('%s|%s|%s|%d|%d|%d|%s%s', t.name, category, s.name, depth, ts, \
    dur, extract_arg(s.arg_set_id, 'debug.origin'), extract_arg(s.arg_set_id, 'debug.outcome')) \
    line from slice s join track t on t.id = s.track_id order by ts, depth, s.name";

const FLOWS: &str = "select printf('%s -> %s', a.name, b.name) line from flow \
    join slice a on a.id = slice_out join slice b on b.id = slice_in order by a.ts, b.ts";

/// The `line` column of two queries.
fn perfetto(place: &Place, [a, b]: [&str; 2]) -> [Vec<String>; 2] {
    let [problems, results @ ..] = query_all(&place.export("perfetto"), [PROBLEMS, a, b]).unwrap();
    assert!(problems.is_empty(), "{problems:?}");
    results.map(|rows| rows.iter().map(|row| row["line"].as_str().unwrap().into()).collect())
}

fn sample(tracing: Tracing, exclude: &[&str]) -> Place {
    let place = Place::new();
    traced_sample(&place.path("run"), process(100), tracing, exclude);
    place
}

#[test]
fn frames_and_calls_nest_on_the_threads_track() {
    let [slices, flows] = perfetto(&sample(ALONE, &[]), [SLICES, FLOWS]);
    let expected = [
        "|region|main|0|1000|-1|",
        "|range|step|1|2000|4000|",
        "|HIP_RUNTIME_API|hipLaunchKernel|2|2100|500|",
        "GPU 0 queue 1|kernel|scale(float*, int)|0|2300|6000|",
        "Copies CPU 0 to GPU 0|copy|MEMORY_COPY_HOST_TO_DEVICE|0|2400|50|",
        "|region|=load\x1b[2J|1|7000|300|",
        "|range|late|2|7100|200|suspended",
        "|range|late|1|7300|400|continued",
        "|HIP_RUNTIME_API|hipDeviceSynchronize|1|9000|-1|",
    ];
    assert_eq!(slices, expected);
    // The call that asked for the copy is not in the timeline.
    assert_eq!(flows, ["hipLaunchKernel -> scale(float*, int)"]);
}

#[test]
fn beside_the_api_tracer_the_frames_that_are_kept_have_a_track() {
    let place = sample(Tracing { owns_api: false, ..ALONE }, &["^main$"]);
    thread(image(&place.path("run"), process(100)), "main", |t| t.call("hipInit", 1, 7100, 7400));
    let [slices, _] = perfetto(&place, [SLICES, FLOWS]);
    assert_eq!(
        slices,
        ["Functions|region|=load\x1b[2J|0|7000|300|", "|HIP_RUNTIME_API|hipInit|0|7100|300|"]
    );
}

#[test]
fn csv_has_whole_ranges_and_the_flat_table() {
    let place = sample(ALONE, &["load"]);
    let finished =
        run(&mut place.roctap(&["export", "run", "--format", "csv", "-o", "csv"])).success();
    assert!(
        finished.stderr.contains("lacks most calls of throttled functions"),
        "{}",
        finished.stderr
    );
    let columns = |file: &str, names: [&str; 3]| -> Vec<_> {
        let rows = csv_rows(&place.path("csv").join(file));
        rows.iter().map(|row| names.map(|name| &*row[name]).join(" ")).collect()
    };
    let ranges = columns("marker_api_trace.csv", ["Function", "Start_Timestamp", "End_Timestamp"]);
    assert_eq!(ranges, ["step 2000 6000", "late 7100 7700"]);
    let expected = [
        "main 1 3400",
        "step 1 1300",
        "hipEventQuery 110 2200",
        "late 1 600",
        "hipLaunchKernel 1 500",
        "hipDeviceSynchronize 1 0",
    ];
    assert_eq!(columns("function_stats.csv", ["Name", "Calls", "SelfNs"]), expected);
}

#[test]
fn a_real_run_is_drawn_once_with_an_arrow_for_each_launch_that_was_timed() {
    let drawn = program("drawn.hip").flags(["-finstrument-functions"]).compile().unwrap();
    let frames = "select printf('%s|%s|%d|%s%s', t.name, s.name, depth, \
        extract_arg(s.arg_set_id, 'debug.origin'), extract_arg(s.arg_set_id, 'debug.outcome')) line \
        from slice s join track t on t.id = s.track_id \
        where s.name in ('main', 'first', 'second', 'launch_all') and category is not 'sample' \
        order by ts, depth";
    let counts = "select printf('%d', count(*)) line from slice where category = 'kernel' \
        union all select printf('%d', count(*)) from slice where name = 'hipLaunchKernel' \
            and category is not 'sample' \
        union all select printf('%d', count(*)) from flow join slice s on s.id = slice_in \
            where category = 'kernel' \
        union all select printf('%d', count(*)) from slice s where name = 'hipLaunchKernel' \
            and category is not 'sample' and 'launch_all' in (select name from ancestor_slice(s.id))";
    // The critical trace is left out, as its tracks draw the path a second time.
    for (plugins, track) in
        [("plugins=tracer", ""), ("plugins=api-trace,tracer,sampler", "Functions")]
    {
        let place = Place::new();
        // Under a threshold of a minute, each function is throttled at its 100th call.
        let throttle =
            ["--set", "tracer.throttle_count=100", "--set", "tracer.throttle_ns=60000000000"];
        let options =
            [&["--virtual-gpu", "--profile", "full", "--set", plugins], &throttle[..]].concat();
        run(&mut place.record(&options, &drawn, &[])).success();
        let [frames, counts] = perfetto(&place, [frames, counts]);
        let expected =
            ["main|0|", "first|1|", "second|2|suspended", "second|1|continued", "launch_all|2|"];
        assert_eq!(frames, expected.map(|line| format!("{track}|{line}")));
        let expected = if track.is_empty() { [500, 100, 100, 100] } else { [500, 500, 500, 0] };
        assert_eq!(counts, expected.map(|count| count.to_string()), "{plugins}");
        let report = place.report();
        assert!(roctap_tests::counts(&report, "api").contains(&("hipLaunchKernel", 500)));
        assert_eq!(roctap_tests::counts(&report, "kernels"), [("nothing()", 500)]);
    }
}
