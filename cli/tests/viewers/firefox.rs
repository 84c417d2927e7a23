//! The Firefox Profiler's own command line reads the export.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::running::Run;
use crate::synthetic::process;
use crate::synthetic::tree::{ALONE, traced_sample};
use crate::{AWKWARD, CPU_CLOCK, Sampler, State, inlined, job, run_of};

struct Viewer(xtask::firefox::Viewer);

impl Viewer {
    fn of(run: &Run, options: &[&str]) -> Self {
        Self::load(&run.export("firefox", options).0)
    }

    fn load(profile: &Path) -> Self {
        Self(xtask::firefox::Viewer::load(profile).unwrap())
    }

    fn ask(&self, command: &str) -> Value {
        self.0.ask(command).unwrap()
    }

    /// A thread's call tree as folded stacks, in order.
    fn stacks(&self, thread: usize) -> Vec<String> {
        let answer = self.ask(&format!("thread samples-top-down --thread t-{thread}"));
        let (mut waiting, mut lines) =
            (vec![(String::new(), &answer["regularCallTree"])], Vec::new());
        while let Some((path, node)) = waiting.pop() {
            if node["selfSamples"] != 0 {
                lines.push(format!("{} {}", &path[1..], node["selfSamples"]));
            }
            let name =
                |child: &Value| format!("{path};{}", child["nameWithLibrary"].as_str().unwrap());
            waiting.extend(list(&node["children"]).map(|child| (name(child), child)));
        }
        lines.sort();
        lines
    }

    fn markers(&self, thread: usize) -> Value {
        self.ask(&format!("thread markers --list --thread t-{thread}"))["flatMarkers"].take()
    }
}

fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

/// Some fields of each object, with numbers rounded.
fn columns(objects: &Value, pointers: &[&str]) -> Value {
    let cell = |value: Option<&Value>| match value.and_then(Value::as_f64) {
        Some(number) => json!(number.round() as i64),
        None => json!(value),
    };
    list(objects)
        .map(|it| Value::from_iter(pointers.iter().map(|at| cell(it.pointer(at)))))
        .collect()
}

#[test]
fn threads_stacks_ranges_and_series_are_all_there() {
    let (run, marked) = job();
    let viewer = Viewer::of(&run, &[]);
    let processes = &viewer.ask("profile info --all")["processes"];
    assert_eq!(
        columns(processes, &["/name", "/pid"]),
        json!([["app (rank 0) on node1", "100"], ["app (rank 1) on node2", "100.1"]])
    );
    // The viewer gives a thread's first sample no CPU time.
    let threads = json!([["marked", marked.to_string(), 30], ["app (rank 0) on node1", "100", 4]]);
    assert_eq!(columns(&processes[0]["threads"], &["/name", "/tid", "/cpuMs"]), threads);

    let main = [
        "app!main;app!load 3",
        "app!main;app!load;libc.so.6!read;[kernel] 2",
        "app!main;app!solve;libc.so.6!futex 9",
    ];
    assert_eq!(viewer.stacks(0), main);
    assert_eq!(
        viewer.stacks(1),
        [&format!("app!worker;app!{AWKWARD} 1"), "app!worker;app!step 30"]
    );
    assert_eq!(viewer.stacks(2), ["app!main;app!step 4"]);
    assert_eq!(viewer.ask("thread info --thread t-0")["sampleCount"], 14);
    assert_eq!(viewer.ask("thread info --thread t-2")["createdAt"], 0);

    // Its times count from the first sample.
    let ranges = columns(&viewer.markers(1), &["/name", "/start", "/duration"]);
    assert_eq!(ranges, json!([["step 0", 9, 10], ["saved", 24, null]]));
    let busy =
        [(9, 10), (19, 54), (29, 36)].map(|(at, it)| json!(["gpu_busy 1 (percent)", at, it]));
    assert_eq!(columns(&viewer.markers(0), &["/name", "/start", "/data/value"]), json!(busy));
    // 5.4 W and 3.6 W, for 10 ms each, are 25 microwatt-hours.
    let counters = columns(&processes[0]["counters"], &["/name", "/unit", "/stats/0/value"]);
    assert_eq!(
        counters,
        json!([["resident_memory", "bytes", 5400], ["gpu_power 1", "pWh", 25_000_000]])
    );
}

#[test]
fn options_choose_the_samples_and_their_weight() {
    let (run, _) = job();
    let by_wall = Viewer::of(&run, &["--weight", "wall", "--thread", "100"]);
    assert_eq!(by_wall.stacks(0)[2], "app!main;app!solve;libc.so.6!futex 90");
    assert_eq!(by_wall.ask("thread info --thread t-1")["markerCount"], 2);
    assert_eq!(by_wall.stacks(1), [""; 0]);

    let output =
        run.roctap(&["export", "run", "--format=firefox", "--range=step", "-o", "a.json.gz"]);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(fs::read(run.path("a.json.gz")).unwrap()[..2], [0x1f, 0x8b]);
    assert_eq!(Viewer::load(&run.path("a.json.gz")).stacks(1), ["app!worker;app!step 10"]);
}

#[test]
fn inlined_functions_are_frames_with_their_lines() {
    let stack =
        "inlined!outer (inlined.c:9);inlined!middle (inlined.c:6);inlined!inner (inlined.c:3) 1";
    assert_eq!(Viewer::of(&inlined(), &["--lines"]).stacks(0), ["JS:*f(a)<b> 1", stack]);
}

#[test]
fn a_very_long_wait_keeps_its_count_in_few_rows() {
    let run = Run::sampled(crate::BOTH_CLOCKS, "", |s| {
        s.thread(100, "app").sample(run_of(State::Blocked, 9_999_999, 100_000_000), "main");
    });
    let viewer = Viewer::of(&run, &[]);
    assert_eq!(viewer.stacks(0), ["app!main 9999999"]);
    assert_eq!(viewer.ask("thread info")["sampleCount"], 4096);
}

#[test]
fn the_function_tracers_ranges_and_regions_are_markers_too() {
    let run = Run::new();
    let main = traced_sample(&run.input(), process(100), ALONE, &[]);
    Sampler::new(&run.input(), process(100), CPU_CLOCK, "").thread(main, "main").run([0], "main");
    let names = columns(&Viewer::of(&run, &[]).markers(0), &["/name"]);
    assert_eq!(names, json!([["main"], ["step"], ["=load\x1b[2J"], ["late"]]));
}
