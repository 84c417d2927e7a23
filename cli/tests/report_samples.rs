//! `roctap report` on samples of known contents.

#[path = "../../analysis/tests/compiled/mod.rs"]
mod compiled;
mod running;
#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use roctap_analysis::{Recording, Summary};
use roctap_recording::samples::{CodeFrame, Cut, Quantity, Sample, Sampling, Source, State};
use roctap_recording::{Process, Record, tree};
use running::Run;
use serde_json::{Value, json};
use synthetic::samples::{AWKWARD, BOTH_CLOCKS, CPU_CLOCK, MS, Sampler, run_of, running, stack};
use synthetic::{image, process, thread};

/// Ten samples of `main`, in which `solve` recurses, and two of a blocked worker.
fn job() -> Run {
    Run::sampled(BOTH_CLOCKS, "page_faults", |s| {
        s.thread(100, "app").run(1..=4, "main solve step").run(5..=6, "main solve solve step");
        s.run([7], "main solve solve").sample(run_of(State::Kernel, 2, 9), "main load");
        let mut faulting = running(10);
        faulting.measurements[0] = Some(7);
        s.sample(faulting, "main load");
        s.thread(101, "pool").sample(run_of(State::Blocked, 2, 20), "worker futex");
        for (time_ms, mib, millicores) in [(0, 1, 500), (10, 5, 1505)] {
            s.reading(Quantity::ResidentMemory, 0, time_ms, mib << 20);
            s.reading(Quantity::CpuUse, 0, time_ms, millicores);
        }
        s.reading(Quantity::GpuPower, 1, 0, 91_500_000);
        s.reading(Quantity::Unknown, 0, 0, 1);
    })
}

/// The depth, if there is one, the name, and the self and total samples of each row.
fn rows(view: &Value) -> Vec<String> {
    let line = |row: &Value| {
        let indent = " ".repeat(row["depth"].as_u64().unwrap_or(0) as usize);
        let name = row["name"].as_str().unwrap();
        format!("{indent}{name} {}/{}", row["self"]["samples"], row["total"]["samples"])
    };
    view.as_array().unwrap().iter().map(line).collect()
}

fn notes(run: &Run, options: &[&str]) -> Vec<String> {
    serde_json::from_value(run.json(options)["notes"].take()).unwrap()
}

#[test]
fn the_default_text_has_the_flat_table_and_the_series() {
    assert_eq!(job().text(&[]), include_str!("expected/samples.txt"));
}

#[test]
fn the_samples_that_interrupt_a_thread_are_counted_by_their_source() {
    let run = Run::sampled(BOTH_CLOCKS, "", |s| {
        s.thread(100, "app").run(1..=4, "main").sample(run_of(State::Kernel, 20, 30), "main");
        s.source = Source::Timer;
        s.thread(101, "pool").run(1..=3, "worker").sample(run_of(State::Blocked, 9, 99), "worker");
    });
    let summary = Summary::of(&Recording::open(&run.input()).unwrap());
    let counts = summary.sampled().map(|(_, it)| [it.by_perf, it.by_timer, it.samples()]);
    assert_eq!(Vec::from_iter(counts), [[4, 3, 36]]);
}

#[test]
fn the_views_combine_in_text() {
    let options = ["--tree", "--bottom-up", "--timeline=3", "--per-thread", "--weight", "samples"];
    assert_eq!(job().text(&options), include_str!("expected/sample_views.txt"));
}

#[test]
fn json_has_exact_values() {
    let mut report = job().json(&[]);
    assert_eq!((&report["processes"][0]["samples"], &report["notes"]), (&json!(12), &json!([])));
    let weights = |samples: u64, cpu_ms: u64, wall_ms: u64| {
        json!({
            "samples": samples, "cpu_ns": cpu_ms * MS, "wall_ns": wall_ms * MS,
            "measurements": {"page_faults": 7},
        })
    };
    let mut functions = report["sampling"]["functions"].take();
    assert_eq!(functions[0]["self"]["measurements"], json!({}));
    assert!(functions[4]["module"].take().as_str().unwrap().ends_with("/app"));
    let load = json!({
        "name": "load", "module": null, "file": null, "line": null,
        "self_percent": 100.0 / 30.0, "self": weights(1, 1, 1),
        "total_percent": 10.0, "total": weights(3, 3, 3),
    });
    assert_eq!(functions[4], load);
    let series = |name, gpu: Option<u32>, unit, readings, [min, mean, max]: [f64; 3]| {
        json!({
            "pid": 100, "rank": null, "host": process(100).host,
            "name": name, "gpu": gpu, "unit": unit, "readings": readings,
            "min": min, "mean": mean, "max": max,
        })
    };
    let expected = json!({
        "weight": "wall", "frequency_hz": 1000.0, "achieved_hz": 1000.0, "wall_frequency_hz": 100.0,
        "wall_achieved_hz": 100.0,
        "source": "perf", "perf_error": null, "max_depth": 128, "total": weights(12, 10, 30),
        "user_samples": 8, "kernel_samples": 2, "blocked_samples": 2,
        "truncated": {"depth": 0, "unwinding": 0}, "unnamed_files": [], "functions": null,
        "series": [
            series("resident_memory", None, "bytes", 2, [1.0, 3.0, 5.0].map(|mib| mib * 1048576.0)),
            series("cpu_use", None, "percent", 2, [50.0, 100.25, 150.5]),
            series("gpu_power", Some(1), "watts", 1, [91.5; 3]),
        ],
    });
    assert_eq!(report["sampling"], expected);
}

#[test]
fn a_recursive_function_counts_once_in_every_view() {
    let options = ["--tree", "--bottom-up", "--timeline=3", "--thread", "app"];
    let views = job().json(&options)["sampling"].take();
    let flat = ["step 6/6", "[kernel] 2/2", "solve 1/7", "load 1/3", "main 0/10"];
    assert_eq!(rows(&views["functions"]), flat);
    let tree = "main 0/10, solve 0/7,  step 4/4,  solve 1/3,   step 2/2, load 1/3,  [kernel] 2/2";
    assert_eq!(rows(&views["tree"]).join(","), tree);
    let bottom_up = "step 6/6, solve 0/6,  main 0/4,  solve 0/2,   main 0/2,\
        [kernel] 2/2, load 0/2,  main 0/2,load 1/1, main 0/1,solve 1/1, solve 0/1,  main 0/1";
    assert_eq!(rows(&views["bottom_up"]).join(","), bottom_up);
    let bucket = |it: &Value| json!([it["start_ns"], it["end_ns"], it["total"]["samples"]]);
    let buckets: Vec<_> = views["timeline"].as_array().unwrap().iter().map(bucket).collect();
    let expected = [[1000000, 4000001, 4], [4000001, 7000002, 3], [7000002, 10000003, 3]];
    assert_eq!(json!(buckets), json!(expected));
}

#[test]
fn processes_are_merged_and_their_clocks_aligned() {
    let run = Run::new();
    // The second host booted a minute earlier, and its thread has the same id.
    for (rank, boot_ms) in [(0, 0), (1, 60_000)] {
        let (host, rank, start_ns) = (format!("node{rank}"), Some(rank), boot_ms * MS);
        let process = Process { host, rank, start_ns, ..process(100) };
        let mut sampler = Sampler::new(&run.input(), process, CPU_CLOCK, "");
        sampler.thread(100, "app").run([boot_ms + 1], "main load").run([boot_ms + 9], "main step");
    }
    let merged = run.json(&["--timeline=2"])["sampling"].take();
    assert_eq!(rows(&merged["functions"]), ["load 2/2", "step 2/2", "main 0/4"]);
    let leader = |place: usize| &merged["timeline"][place]["functions"][0];
    assert_eq!([&leader(0)["name"], &leader(1)["name"]], ["load", "step"]);
    assert_eq!(leader(0)["self"]["samples"], 2);
    let apart = run.json(&["--per-thread"])["sampling"].take();
    assert_eq!((apart.get("functions"), apart["threads"].as_array().unwrap().len()), (None, 2));
    let thread = &apart["threads"][1];
    assert_eq!(json!([thread["rank"], thread["host"]]), json!([1, "node1"]));
    assert_eq!(rows(&apart["threads"][1]["functions"]), ["load 1/1", "step 1/1", "main 0/2"]);
}

#[test]
fn timers_are_reported_with_their_rate_and_their_reason() {
    let text = |perf_error| {
        let settings = Sampling { cpu_period_ns: 3_333_333, perf_error, ..CPU_CLOCK };
        let run = Run::sampled(settings, "", |s| {
            s.source = Source::Timer;
            let slow = Sample { cpu_ns: 4 * MS, wall_ns: 4 * MS, ..running(4) };
            s.thread(100, "app").sample(slow, "main").sample(run_of(State::Kernel, 9, 20), "main");
        });
        assert_eq!(run.json(&[])["sampling"]["source"], "timer");
        run.text(&[])
    };
    let refused = text(13);
    assert!(
        refused.contains("300 Hz asked for, 250.0 Hz achieved per second of user"),
        "{refused}"
    );
    assert!(
        refused.contains("timers, as perf events were refused: Permission denied"),
        "{refused}"
    );
    assert!(text(0).contains("timers, as sampler.perf_events is off"));
}

#[test]
fn truncation_and_time_off_the_cpu_are_explained() {
    let record = |settings| {
        Run::sampled(settings, "", |s| {
            s.thread(100, "app").sample(Sample { wall_ns: 801 * MS, ..running(801) }, "main");
            s.run(802..998, "main").sample(Sample { cut: Cut::Unwinding, ..running(998) }, "step");
            s.sample(Sample { cut: Cut::Depth, ..run_of(State::Running, 2, 1000) }, "step");
        })
    };
    let run = record(CPU_CLOCK);
    assert_eq!(run.json(&[])["sampling"]["truncated"], json!({"depth": 2, "unwinding": 1}));
    let expected = [
        "80.0% of the wall time was off the CPU, and is charged to the next stack that was \
         sampled; sampler.clock=both shows where threads block",
        "1.0% of the stacks are [truncated] at 128 frames; raise sampler.max_depth",
    ];
    assert_eq!(notes(&run, &[]), expected);
    let [unseen, cut] = &notes(&record(BOTH_CLOCKS), &[])[..] else { panic!() };
    assert!(unseen.starts_with("80.0%") && unseen.contains("task/TID/syscall"), "{unseen}");
    assert_eq!(cut, expected[1]);
    let rare_looks = Sampling { wall_period_ns: 100 * MS, ..CPU_CLOCK };
    assert_eq!(notes(&record(rare_looks), &[]), expected[1..]);
}

#[test]
fn blocked_threads_have_an_achieved_rate_and_folded_counts_warn_of_it() {
    let run = Run::sampled(BOTH_CLOCKS, "", |s| {
        s.thread(100, "app").run([1], "main");
        s.sample(Sample { wall_ns: 200 * MS, ..run_of(State::Blocked, 5, 201) }, "futex");
    });
    assert_eq!(run.json(&[])["sampling"]["wall_achieved_hz"], 25.0);
    assert!(run.text(&[]).contains("for blocked threads 100 Hz asked for, 25.0 Hz achieved"));
    assert!(run.export("folded", &[]).1.contains("`--weight wall`"));
    assert!(!run.export("folded", &["--weight", "samples"]).1.contains("--weight"));
}

#[test]
fn a_missing_measurement_and_differing_settings_are_noted() {
    let run = Run::sampled(CPU_CLOCK, "page_faults,cycles", |s| {
        let mut faulting = running(1);
        faulting.measurements[0] = Some(7);
        s.thread(100, "app").sample(faulting, "main");
    });
    let [note] = &notes(&run, &[])[..] else { panic!() };
    assert!(note.starts_with("sampler.measure asked for cycles, which no sample has"), "{note}");
    assert!(!run.text(&[]).contains("Self cycles"));

    let mut other = Sampler::new(&run.input(), process(200), BOTH_CLOCKS, "");
    other.thread(200, "app").run([1], "main").finish();
    assert!(notes(&run, &[])[1].starts_with("the processes differ in the sampler's clock"));
}

#[test]
fn a_choice_with_no_sample_suggests_the_wall_clock() {
    let run = Run::sampled(CPU_CLOCK, "", |s| {
        s.thread(100, "app").run([1], "main");
        s.thread(101, "idle").sample(run_of(State::SystemCall, 0, 1), "futex");
    });
    let [note] = &notes(&run, &["--thread", "idle"])[..] else { panic!() };
    assert!(note.ends_with("set sampler.clock=both to see where it waits"), "{note}");
    run.refuses(&["--range", "step"], "load api-trace beside the sampler");
}

#[test]
fn a_run_with_no_sample_is_explained_and_one_with_only_samples_is_not_empty() {
    let filtered = Process { filtered: true, ..process(100) };
    let record = |settings, script: &dyn Fn(&mut Sampler)| {
        let run = Run::new();
        let mut sampler = Sampler::new(&run.input(), filtered.clone(), settings, "");
        sampler.thread(101, "roctap-sampler").run([1], "on_call");
        sampler.reading(Quantity::ResidentMemory, 0, 1, 4096);
        script(sampler.thread(100, "app"));
        sampler.finish();
        run
    };
    assert_eq!(notes(&record(CPU_CLOCK, &|s| _ = s.run([1], "main")), &[]), [""; 0]);

    let run = record(Sampling { delay_ns: 2000 * MS, ..CPU_CLOCK }, &|_| {});
    let [note] = &notes(&run, &[])[..] else { panic!() };
    assert!(note.starts_with("nothing was traced: no sample was taken"), "{note}");
    for words in [
        "1.00 ms after the 2.00 s of sampler.delay_s",
        "lower sampler.delay_s",
        "frequency_hz",
        "clock=both",
    ] {
        assert!(note.contains(words), "{note}");
    }
    assert!(run.text(&[]).contains("4.00 KiB  resident_memory"));
    assert_eq!(run.folded(&[]), [""; 0]);
    assert!(run.export("csv", &[]).0.join("series.csv").exists());

    let markers = image(&run.input(), filtered.clone());
    thread(markers, "app", |t| t.roctx("MarkA", 1, 1, "here"));
    markers.finish();
    assert!(notes(&run, &[])[0].starts_with("no sample was taken"));
    markers.count_lost();
    let [note] = &notes(&run, &[])[..] else { panic!() };
    assert!(note.starts_with("1 event was lost"), "{note}");
}

#[test]
fn options_for_samples_are_refused_without_the_sampler() {
    let run = Run::new();
    synthetic::sample(&run.input(), process(100));
    assert_eq!(run.json(&[])["sampling"], Value::Null);
    run.refuses(&["--lines"], "record with `--profile sampling`");
    run.refuses(&["--range", "step"], "`roctap critical-path --range` needs none");
    for (options, status) in [
        (&["--bottom-up"][..], 1),
        (&["--timeline=0"], 2),
        (&["--all-threads"], 2),
        (&["--exclude-list", "--per-thread"], 2),
        (&["--exclude-list", "--lines"], 2),
    ] {
        let output = run.roctap(&[&["report", "run"], options].concat());
        assert_eq!(output.status.code(), Some(status), "{output:?}");
    }
}

#[test]
fn trees_leave_out_light_rows_unless_all_are_asked_for_and_keep_text_harmless() {
    let run = Run::sampled(CPU_CLOCK, "", |s| {
        s.thread(100, "app").run(1..=300, AWKWARD).run([301], "load");
        s.run(302..=310, &"solve ".repeat(4096));
    });
    let lines = |options: &[&str], name: &str| {
        run.text(options).lines().filter(|line| line.ends_with(name)).count()
    };
    assert_eq!(lines(&["--tree"], r"=a;b\u{1b}[2J"), 1);
    assert_eq!([lines(&["--tree"], "load"), lines(&["--tree", "--all"], "load")], [0, 1]);
    assert_eq!(lines(&["--tree", "--all"], "[4095] solve"), 1);
    assert_eq!(
        [lines(&["--bottom-up"], "solve"), lines(&["--bottom-up", "--all"], "solve")],
        [9, 4096]
    );
}

const CALLER: &str = "void hipStreamSynchronize(void);
static inline __attribute__((always_inline)) void wait_all(void) {
    hipStreamSynchronize();
    __asm__ volatile(\"returned:\");
}
void outer(void) {
    wait_all();
}";

#[test]
fn inlined_functions_lines_and_api_calls_come_from_the_file_that_ran() {
    let run = Run::new();
    let file = run.path("libsolver.so");
    std::fs::write(run.path("solver.c"), CALLER).unwrap();
    let build = |flags: &str| {
        let script = format!("cc -g -shared -fPIC {flags} solver.c -o libsolver.so");
        compiled::shell(&run.path(""), &script)
    };
    build("-O2");
    let mut sampler = Sampler::new(&run.input(), process(100), CPU_CLOCK, "");
    let module = compiled::module(&file);
    sampler.stream.write(&Record::Module(tree::Module { id: 50, ..compiled::recorded(&module) }));
    let call = CodeFrame { module: 50, offset: compiled::offsets(&file, "returned")[0] - 1 };
    sampler.thread(100, "app");
    for callees in ["await_signal", "hipStreamSynchronize await_signal", "trace await_signal"] {
        sampler.stream.sample(&running(1), &[vec![call], stack(callees)].concat());
    }
    sampler.finish();

    assert_eq!(run.folded(&[]), ["outer;wait_all;hipStreamSynchronize;await_signal 3"]);
    let by_line = "outer (solver.c:7);wait_all (solver.c:3);hipStreamSynchronize;await_signal 3";
    assert_eq!(run.folded(&["--lines"]), [by_line]);
    let row = run.json(&["--lines", "--tree"])["sampling"]["tree"][1].take();
    assert!(row["file"].as_str().unwrap().ends_with("/solver.c") && row["line"] == 3, "{row}");

    build("-O0");
    let unnamed = json!([{"path": file, "reason": "changed"}]);
    assert_eq!(run.json(&[])["sampling"]["unnamed_files"], unnamed);
    assert!(notes(&run, &[])[0].contains("it has changed since the run"));
    assert!(notes(&run, &[])[0].contains("ROCTAP_DEBUG_DIRS"));
    assert!(run.folded(&[]).iter().all(|line| line.starts_with("libsolver.so+0x")));
}
