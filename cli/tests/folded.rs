//! `roctap export --format folded` on samples of known contents, which shows how stacks are named
//! and chosen.

mod running;
#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use roctap_recording::Process;
use roctap_recording::samples::{CodeFrame, Cut, MAX_FRAMES, Sample, Sampling, State};
use running::Run;
use synthetic::samples::{
    AWKWARD, BOTH_CLOCKS, CPU_CLOCK, MS, Sampler, WRAPPER, run_of, running, stack,
};
use synthetic::tree::{ALONE, traced_sample};
use synthetic::{image, process, thread};

#[test]
fn equal_stacks_share_a_line_and_lines_are_sorted() {
    let run = Run::sampled(CPU_CLOCK, "", |s| {
        s.thread(100, "app").run(1..=3, "main solve step").run([4], "main+1 solve+2 step+3");
        s.run([5], "main solve step2").run([6], "main solve step load").run([7], "main");
        s.thread(101, "other").run([1], "main solve").run([2], &format!("main {AWKWARD}"));
    });
    let expected = [
        "main 1",
        "main;=a:b_[2J 1",
        "main;solve 1",
        "main;solve;step 4",
        "main;solve;step2 1",
        "main;solve;step;load 1",
    ];
    assert_eq!(run.folded(&[]), expected);
    assert!(expected.is_sorted());
    assert_eq!(run.folded(&["--thread", "other", "--weight", "cpu"])[1], "main;solve 1000000");
    assert_eq!(run.folded(&["--thread", "100"]).len(), 4);
    run.refuses(&["--thread", "othr"], "the nearest are `other`");
}

#[test]
fn stdout_is_added_to_when_it_is_a_file() {
    let run = Run::sampled(CPU_CLOCK, "", |s| _ = s.thread(100, "app").run([1], "main"));
    let script = "for _ in 1 2; do \"$0\" export run --format folded -o /dev/stdout; done > all";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", script, env!("CARGO_BIN_EXE_roctap")]).current_dir(run.path(""));
    assert!(shell.status().unwrap().success());
    assert_eq!(std::fs::read_to_string(run.path("all")).unwrap(), "main 1\nmain 1\n");
}

#[test]
fn time_in_the_kernel_goes_to_the_latest_system_call_while_that_is_evidence() {
    let run = Run::sampled(CPU_CLOCK, "", |s| {
        s.thread(100, "app").sample(run_of(State::Kernel, 2, 5), "main step");
        s.sample(run_of(State::SystemCall, 0, 10), "main load read");
        s.sample(run_of(State::Kernel, 39, 50), "main step").run([51], "main step");
        s.sample(run_of(State::Kernel, 100, 160), "main step");
        s.sample(run_of(State::Kernel, 5, 170), "main step");
        s.sample(run_of(State::SystemCall, 3, 180), "main futex");
        s.sample(run_of(State::SystemCall, 0, 190), "main clock_gettime");
        s.thread(101, "next").sample(run_of(State::Kernel, 1, 200), "worker");
    });
    let expected = [
        "main;futex;[kernel] 3",
        "main;load;read;[kernel] 139",
        "main;step 1",
        "main;step;[kernel] 7",
        "worker;[kernel] 1",
    ];
    assert_eq!(run.folded(&[]), expected);
}

#[test]
fn a_system_call_is_no_evidence_when_it_is_old_or_pages_were_faulted_in() {
    let run = Run::sampled(CPU_CLOCK, "cycles,page_faults", |s| {
        let with_faults = |time_ms, faults| {
            let mut sample = running(time_ms);
            sample.measurements[..2].copy_from_slice(&[Some(900), Some(faults)]);
            sample
        };
        s.thread(100, "app").sample(run_of(State::SystemCall, 0, 1), "read");
        s.sample(run_of(State::Kernel, 4, 6), "load").sample(with_faults(6, 500), "load");
        s.sample(run_of(State::Kernel, 2, 9), "step").sample(with_faults(9, 0), "step");
        s.run(10..=100, "step").sample(run_of(State::Kernel, 1, 101), "step");
        s.sample(run_of(State::Kernel, 8, 109), "step");
    });
    let expected = ["load 1", "load;[kernel] 4", "read;[kernel] 3", "step 92", "step;[kernel] 8"];
    assert_eq!(run.folded(&[]), expected);
}

#[test]
fn a_range_takes_neither_a_system_call_nor_a_wait_from_before_it() {
    let run = Run::new();
    let main = thread(image(&run.input(), process(100)), "main", |t| {
        t.roctx("RangePushA", 1, 100 * MS - 1, "late");
    });
    let mut s = Sampler::new(&run.input(), process(100), CPU_CLOCK, "");
    s.thread(main, "main").sample(run_of(State::SystemCall, 0, 1), "read");
    s.sample(Sample { wall_ns: 102 * MS, ..running(103) }, "solve");
    s.sample(run_of(State::Kernel, 2, 105), "step")
        .sample(run_of(State::SystemCall, 0, 106), "futex");
    s.sample(run_of(State::Kernel, 3, 109), "step");
    assert_eq!(run.folded(&[]), ["futex;[kernel] 3", "read;[kernel] 2", "solve 1"]);
    assert_eq!(
        run.folded(&["--range", "late"]),
        ["futex;[kernel] 3", "solve 1", "step;[kernel] 2"]
    );
    assert_eq!(run.folded(&["--range", "late", "--weight", "wall"])[1], "solve 3000000");
}

#[test]
fn own_frames_and_threads_are_hidden_and_their_time_is_not_the_programs() {
    let run = Run::sampled(CPU_CLOCK, "", |s| {
        s.thread(100, "app").run(1..=2, &format!("main {WRAPPER} trace await_signal futex"));
        s.run(3..=5, &format!("main {WRAPPER} trace hipStreamSynchronize await_signal futex"));
        s.run([6], &format!("main {WRAPPER} trace on_call clock_gettime"));
        s.run([7], &format!("main {WRAPPER}")).run([8], "main interposer");
        s.run([9], "main interposer pthread_create").run([9], "main interposer read on_call");
        s.sample(run_of(State::SystemCall, 1, 10), "main trace futex");
        s.thread(101, "app").run([1], "start_thread trampoline worker");
        s.thread(102, "roctap-pager").run([1], "start_thread on_call");
    });
    let expected = [
        "main;[profiler] 2",
        "main;[profiler];[kernel] 1",
        "main;hipStreamSynchronize;[profiler] 2",
        "main;hipStreamSynchronize;await_signal;futex 5",
        "main;pthread_create 1",
        "start_thread;worker 1",
    ];
    assert_eq!(run.folded(&[]), expected);
    let all = run.folded(&["--own-frames"]);
    assert_eq!(all[4], format!("main;{WRAPPER};trace;await_signal;futex 2"));
    assert_eq!(all[8..], ["start_thread;on_call 1", "start_thread;trampoline;worker 1"]);
}

#[test]
fn the_virtual_gpu_is_one_frame_where_it_works_and_none_where_it_passes_a_call_on() {
    let run = Run::sampled(CPU_CLOCK, "", |s| {
        s.thread(100, "app").run([1], "main forward read").run([2], "main forward serve futex");
        s.run([3], "main forward").run([4], "main on_call forward read");
        s.thread(101, "vkfd-queue-1").run([1], "start_thread serve");
    });
    assert_eq!(run.folded(&[]), ["main;[profiler] 1", "main;[virtual GPU] 2", "main;read 1"]);
    assert_eq!(run.folded(&["--own-frames"])[2], "main;forward;serve;futex 1");
    assert_eq!(run.folded(&["--own-frames"])[4], "start_thread;serve 1");
}

#[test]
fn a_program_with_a_name_like_ours_keeps_its_threads() {
    let run = Run::new();
    let process = Process { program: "/bin/roctap-demo-of-threads".into(), ..process(100) };
    let mut sampler = Sampler::new(&run.input(), process, CPU_CLOCK, "");
    sampler.thread(101, "roctap-demo-of-").run([1], "worker");
    assert_eq!(run.folded(&[]), ["worker 1"]);
}

#[test]
fn suffixes_are_stripped_unless_the_recording_keeps_them() {
    let folded = |keeps_suffixes| {
        let run = Run::sampled(Sampling { keeps_suffixes, ..CPU_CLOCK }, "", |s| {
            s.thread(100, "app").run([1], "main step").run([2], "main step_dyninst");
        });
        run.folded(&[])
    };
    assert_eq!(folded(false), ["main;step 2"]);
    assert_eq!(folded(true), ["main;step 1", "main;step_dyninst 1"]);
}

#[test]
fn cut_empty_unknown_and_deepest_stacks_are_all_counted() {
    let run = Run::sampled(CPU_CLOCK, "", |s| {
        s.thread(100, "app").run([1], "solve step").run([2], "");
        s.sample(Sample { cut: Cut::Depth, ..running(3) }, "solve step");
        s.sample(Sample { cut: Cut::Unwinding, ..running(4) }, "").run([5], "solve step");
        let [main] = stack("main")[..] else { unreachable!() };
        for module in [0, 77] {
            s.stream.sample(&running(6), &[main, CodeFrame { module, offset: 0x1000 }]);
        }
        s.run([7], &"worker ".repeat(MAX_FRAMES));
    });
    let deepest = format!("{} 1", ["worker"; MAX_FRAMES].join(";"));
    let expected = [
        "[truncated] 1",
        "[truncated];solve;step 1",
        "[unknown] 1",
        "main;[unknown] 2",
        "solve;step 2",
        &deepest,
    ];
    assert_eq!(run.folded(&[]), expected);
}

#[test]
fn a_measurement_is_a_weight_only_if_it_was_taken() {
    let run = Run::sampled(CPU_CLOCK, "cycles,page_faults,instructions", |s| {
        let mut sample = running(1);
        sample.measurements[..2].copy_from_slice(&[Some(900), Some(7)]);
        s.thread(100, "app").sample(sample, "main load").run([2], "main step");
    });
    assert_eq!(run.folded(&["--weight", "page_faults"]), ["main;load 7"]);
    assert_eq!(run.folded(&["--weight", "cpu-cycles"]), ["main;load 900"]);
    run.refuses(&["--weight", "instructions"], "from samples, cpu, wall, cycles, page_faults,");
}

/// `main` pushes `step 0`, `step 1` around `inner`, and `last`, and starts `io`.
fn ranges() -> Run {
    let run = Run::new();
    let main = thread(image(&run.input(), process(100)), "main", |t| {
        let push = ("RangePushA", "step 0");
        let (pop, inner) = (("RangePop", ""), ("RangePushA", "inner"));
        let calls = [push, pop, ("RangePushA", "step 1"), inner, pop, pop, ("RangePushA", "last")];
        for ((function, name), time_ms) in calls.into_iter().zip([10, 20, 30, 32, 34, 40, 90]) {
            t.roctx(function, 1, time_ms * MS - 1000, name);
        }
        t.roctx("MarkA", 1, 95 * MS, "step mark");
    });
    thread(image(&run.input(), process(100)), "io", |t| {
        t.roctx_with_id("RangeStartA", 1, 45 * MS - 1000, "io", Some(1));
        t.roctx_with_id("RangeStop", 1, 65 * MS - 1000, "", Some(1));
    });
    let mut sampler = Sampler::new(&run.input(), process(100), BOTH_CLOCKS, "");
    sampler.thread(main, "main").run(1..25, "main load").run(25..100, "main step");
    sampler.thread(1, "worker").sample(run_of(State::Blocked, 9, 95), "worker futex");
    run
}

#[test]
fn a_pushed_range_chooses_its_threads_samples_and_a_started_one_all() {
    let run = ranges();
    let within = |range| run.folded(&["--range", range]);
    assert_eq!(within("step"), ["main;load 10", "main;step 10"]);
    assert_eq!(within("step#0"), ["main;load 10"]);
    assert_eq!([within("step#1"), within("step 1"), within("last")], [["main;step 10"]; 3]);
    assert_eq!(within("inner"), ["main;step 2"]);
    assert_eq!(within("io"), ["main;step 20", "worker;futex 2"]);
    // Nested ranges count a sample once.
    assert_eq!(within(""), ["main;load 10", "main;step 40", "worker;futex 2"]);

    let all = run.folded(&["--range", "step", "--all-threads", "--weight", "wall"]);
    assert_eq!(all, ["main;load 10000000", "main;step 10000000", "worker;futex 20000000"]);
    let said = run.export("folded", &["--range", "inner", "--thread", "worker"]).1;
    assert!(said.contains("none of the samples is among those chosen"), "{said}");
    let said = run.export("folded", &["--range", "step"]).1;
    assert!(said.contains("--all-threads adds the 2 that other threads have"), "{said}");
}

#[test]
fn a_range_that_is_not_there_is_refused_with_the_nearest() {
    let run = ranges();
    run.refuses(&["--range", "stpe 1"], "`stpe 1`; the nearest are `step 1`, `step 0`");
    run.refuses(&["--range", "step#2"], "the last is `step#1`");
    run.refuses(&["--range", "step#99999999999999999999999"], "the last is `step#1`");
    let run = Run::sampled(CPU_CLOCK, "", |s| _ = s.thread(100, "app").run([1], "main"));
    run.refuses(&["--range", "step"], "the recording has no ROCTx range or region");
}

#[test]
fn the_function_tracers_regions_and_ranges_choose_samples_too() {
    let run = Run::new();
    let main = traced_sample(&run.input(), process(100), ALONE, &[]);
    let mut sampler = Sampler::new(&run.input(), process(100), CPU_CLOCK, "");
    sampler.thread(main, "main");
    for time_ns in [500, 1500, 2500, 5000, 7050, 7200, 7500, 8000] {
        sampler.sample(Sample { time_ns, ..running(0) }, "main");
    }
    // `late` outlives its caller, and is still one range.
    for (range, count) in [("main", 7), ("step", 2), ("=load", 2), ("late#0", 2)] {
        assert_eq!(run.folded(&["--range", range]), [format!("main {count}")], "{range}");
    }
}

#[test]
fn with_no_sample_it_folds_the_call_trees_or_says_what_to_record() {
    let run = Run::new();
    traced_sample(&run.input(), process(100), ALONE, &[]);
    let self_ns = |row: &serde_json::Value| row["self_ns"].as_u64().unwrap();
    let whole: u64 = run.json(&[])["functions"].as_array().unwrap().iter().map(self_ns).sum();
    let lines = run.folded(&[]);
    assert!(lines.contains(&"main;step;hipEventQuery 2200".into()), "{lines:?}");
    let count = |line: &String| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert_eq!(lines.iter().map(count).sum::<u64>(), whole);
    assert!(run.export("folded", &[]).1.contains("nanoseconds of self time"));
    run.refuses(&["--range", "step"], "record with `--profile sampling`");

    let run = Run::new();
    synthetic::sample(&run.input(), process(100));
    let output = run.roctap(&["export", "run", "--format", "folded", "-o", "out"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("--profile sampling"), "{output:?}");
    assert_eq!((output.status.code(), run.path("out").exists()), (Some(1), false));
}
