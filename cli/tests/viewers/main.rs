//! The exports `pprof` and `firefox` of samples of known contents, each read by its own viewer.

#[path = "../../../analysis/tests/compiled/mod.rs"]
mod compiled;
mod firefox;
mod pprof;
#[path = "../running/mod.rs"]
mod running;
#[path = "../../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use std::path::Path;

use roctap_recording::samples::{CodeFrame, Quantity, State};
use roctap_recording::{Process, Record, tree};
use running::Run;
use synthetic::samples::{AWKWARD, BOTH_CLOCKS, CPU_CLOCK, MS, Sampler, run_of, running};
use synthetic::{image, process, thread};

/// Two ranks with one process id, whose hosts started a second apart. Gives the id of the thread
/// `marked`, which has the ranges.
fn job() -> (Run, u32) {
    let run = Run::new();
    let first = Process { rank: Some(0), start_unix_ns: 5000 * MS, ..process(100) };
    let marked = thread(image(&run.input(), first.clone()), "marked", |t| {
        t.roctx("RangePushA", 1, 10 * MS - 1000, "step 0");
        t.roctx("RangePop", 1, 20 * MS, "");
        t.roctx("MarkA", 1, 25 * MS, "saved");
    });
    let mut s = Sampler::new(&run.input(), first.clone(), BOTH_CLOCKS, "page_faults,cycles");
    let mut faulted = running(1);
    faulted.measurements[0] = Some(7);
    s.thread(100, "app").sample(faulted, "main load").run(2..=3, "main+1 load+1");
    s.sample(run_of(State::SystemCall, 2, 5), "main load read");
    s.sample(run_of(State::Blocked, 9, 95), "main solve futex");
    s.thread(marked, "marked").run(1..=30, "worker step").run([31], &format!("worker {AWKWARD}"));
    for (time_ms, value) in [(10, 1000), (20, 5400), (30, 3600)] {
        s.reading(Quantity::ResidentMemory, 0, time_ms, value);
        s.reading(Quantity::GpuPower, 1, time_ms, value * 1000);
        s.reading(Quantity::GpuBusy, 1, time_ms, value / 100);
    }
    let second = Process { rank: Some(1), host: "node2".into(), start_ns: 1000 * MS, ..first };
    Sampler::new(&run.input(), second, BOTH_CLOCKS, "")
        .thread(100, "app")
        .run(1001..=1004, "main step");
    (run, marked)
}

/// One sample in code that is inlined twice over, and one in code that is in no file.
fn inlined() -> Run {
    let run = Run::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../analysis/tests/programs/inlined.c");
    std::fs::copy(source, run.path("inlined.c")).unwrap();
    compiled::shell(&run.path(""), "gcc -g -O2 -Wl,--build-id=0xabcdef01 inlined.c -o inlined");
    let program = run.path("inlined");
    let frame = CodeFrame { module: 99, offset: compiled::offsets(&program, "probe")[0] };
    let mut s = Sampler::new(&run.input(), process(100), CPU_CLOCK, "");
    s.stream.write(&Record::Module(tree::Module {
        id: 99,
        ..compiled::recorded(&compiled::module(&program))
    }));
    s.thread(100, "app").stream.sample(&running(1), &[frame]);
    s.stream.sample(&running(2), &[CodeFrame { module: 0, offset: 0x7010 }]);
    std::fs::write(run.input().join("perf-100.map"), "7000 20 JS:*f(a)<b>\n").unwrap();
    run
}

#[test]
fn a_recording_without_samples_is_refused() {
    let run = Run::new();
    synthetic::sample(&run.input(), process(100));
    for format in ["pprof", "firefox"] {
        let output = run.roctap(&["export", "run", "--format", format, "-o", "out"]);
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("--profile sampling"),
            "{output:?}"
        );
        assert_eq!((output.status.code(), run.path("out").exists()), (Some(1), false));
    }
}

#[test]
fn a_variable_names_the_directories_of_debug_files() {
    let run = inlined();
    let script = "mkdir kept; mv inlined kept; echo rebuilt >inlined";
    compiled::shell(&run.path(""), script);
    let export = |directories: &str| {
        let roctap = env!("CARGO_BIN_EXE_roctap");
        let command = format!(
            "ROCTAP_DEBUG_DIRS={directories} '{roctap}' export run --format folded -o /dev/stdout 2>&1"
        );
        compiled::shell(&run.path(""), &command)
    };
    let (without, with) = (export(""), export("absent::kept"));
    assert!(without.contains("inlined+0x") && without.contains("has changed"), "{without}");
    assert!(with.contains("outer;middle;inner 1\n") && !with.contains("has changed"), "{with}");
}

#[test]
fn a_map_that_two_processes_could_own_names_neither() {
    let run = inlined();
    let namesake = Process { host: "node2".into(), ..process(100) };
    Sampler::new(&run.input(), namesake, CPU_CLOCK, "").finish();
    assert_eq!(run.folded(&[])[0], "[unknown] 1");
    let said = run.export("folded", &[]).1;
    assert!(said.contains("several processes of the recording had that id"), "{said}");
}
