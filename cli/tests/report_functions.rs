//! `roctap report` on call trees of known contents.

#[path = "../../analysis/tests/compiled/mod.rs"]
mod compiled;
#[path = "../../analysis/tests/synthetic/mod.rs"]
mod synthetic;

use std::fs;
use std::path::Path;
use std::process::Command;

use compiled::{module, offsets, recorded, shell};
use roctap_recording::tree::{Role, SiteKind, TracingText};
use serde_json::{Value, json};
use synthetic::process;
use synthetic::tree::{ALONE, At, Tree, traced_image, traced_sample};
use tempfile::{TempDir, tempdir};

/// Stdout and stderr.
fn report(input: &Path, options: &[&str]) -> [String; 2] {
    let mut command = Command::new(env!("CARGO_BIN_EXE_roctap"));
    let output = command.arg("report").arg(input).args(options).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
}

fn json_of(input: &Path) -> Value {
    serde_json::from_str(&report(input, &["--json"])[0]).unwrap()
}

/// A complete image with one tree.
fn record(directory: &Path, script: impl FnOnce(&mut Tree)) {
    let recorder = traced_image(directory, process(100));
    let mut tree = Tree::new(recorder);
    tree.settings(ALONE, &[]);
    script(&mut tree);
    recorder.finish();
}

fn sample() -> (TempDir, u32) {
    let directory = tempdir().unwrap();
    let thread = traced_sample(directory.path(), process(100), ALONE, &[]);
    (directory, thread)
}

fn function(tree: &mut Tree, file: &Path, symbol: &str, which: usize) -> At {
    let site = tree.function(recorded(&module(file)), offsets(file, symbol)[which]);
    tree.path(None, site, Role::Exact)
}

#[test]
fn json_has_exact_values() {
    let (directory, thread) = sample();
    let found = json_of(directory.path());
    let mut poll = json!({
        "name": "hipEventQuery", "kind": "api", "calls": 110, "timed_calls": 10, "total_ns": 2200,
        "self_ns": 2200, "throttled": true, "estimated_ns": 2000, "mean_ns": 20, "min_ns": 20,
        "max_ns": 20, "deviation_ns": 0, "open_calls": 0, "near_threshold": false,
        "module": null, "offset": null,
        "measurements": {"cpu_time": {
            "unit": "ns", "calls": 10, "total": 150, "self": 150,
            "mean": 15.0, "min": 15, "max": 15, "deviation": 0.0,
        }},
    });
    assert_eq!(found["functions"][2], poll);
    let place = json!({"depth": 2, "continued": 0, "detached": false, "role": "exact"});
    poll.as_object_mut().unwrap().extend(place.as_object().unwrap().clone());
    let tree = &found["call_trees"][0];
    assert_eq!(tree["nodes"][2], poll);
    assert_eq!(
        json!([tree["pid"], tree["thread"], tree["thread_name"]]),
        json!([100, thread, "main"])
    );
    let api = json!({
        "domain": "HIP_RUNTIME_API", "name": "hipEventQuery", "calls": 110, "timed_calls": 10,
        "total_ns": 2200, "estimated_ns": 2000, "min_ns": 20, "max_ns": 20, "throttled": true,
    });
    assert_eq!(found["api"][0], api);
    let entry = &found["processes"][0];
    assert_eq!(
        json!([entry["label"], entry["calls"], entry["function_calls"]]),
        json!(["demo", 111, 4])
    );
}

#[test]
fn tables_mark_what_is_estimated_or_partial() {
    let [text, _] = report(sample().0.path(), &[]);
    let expected = r"
Functions
  Calls  Timed     Total      Self     Mean      Min      Max  Deviation      State    Kind  Name
      1      1   8.00 us   3.30 us        -        -        -          -       open  region  main
      1      1   4.00 us  ~1.30 us  4.00 us  4.00 us  4.00 us       0 ns              range  step
    110     10  ~2.20 us  ~2.20 us    20 ns    20 ns    20 ns       0 ns  throttled     api  hipEventQuery
      1      1    600 ns    600 ns   600 ns   600 ns   600 ns       0 ns  continued   range  late
      1      1    500 ns    500 ns   500 ns   500 ns   500 ns       0 ns                api  hipLaunchKernel
      1      1    300 ns    100 ns   300 ns   300 ns   300 ns       0 ns             region  =load\u{1b}[2J
      1      1      0 ns      0 ns        -        -        -          -       open     api  hipDeviceSynchronize

What is throttled is tiny and hot, so all its calls are counted and only some are timed: ~ marks an estimate.
  to spare an API call's cost, record with --set exclude=NAME

cpu_time, in timed calls (> marks a total that lacks others)
  Measured    Total     Self     Mean      Min      Max  Deviation  Name
         1  3.00 us  2.85 us  3.00 us  3.00 us  3.00 us       0 ns  step
        10  >150 ns   150 ns    15 ns    15 ns    15 ns       0 ns  hipEventQuery

";
    assert!(text.contains(expected) && text.contains("110  ~2.20 us   20 ns    81.5%"), "{text}");
}

#[test]
fn the_tree_has_kernels_under_their_launch() {
    let (directory, thread) = sample();
    let [text, _] = report(directory.path(), &["--tree"]);
    let expected = r" (main) of process 100: /opt/app (demo)
  Calls  Timed     Total      Self     Mean      Min      Max  Deviation      State    Kind     bytes  cpu_time  Name
      1      1   8.00 us   3.30 us        -        -        -          -       open  region         -         -  main
      1      1   4.00 us  ~1.30 us  4.00 us  4.00 us  4.00 us       0 ns              range         -   3.00 us    step
    110     10  ~2.20 us  ~2.20 us    20 ns    20 ns    20 ns       0 ns  throttled     api         -   >150 ns      hipEventQuery
      1      1    500 ns    500 ns   500 ns   500 ns   500 ns       0 ns                api         -         -      hipLaunchKernel
      1      1   6.00 us   6.00 us  6.00 us  6.00 us  6.00 us       0 ns             kernel         -         -        scale(float*, int)
      1      1     50 ns     50 ns    50 ns    50 ns    50 ns       0 ns               copy  4.00 KiB         -        MEMORY_COPY_HOST_TO_DEVICE
      0      0    400 ns    400 ns        -        -        -          -  continued   range         -         -    late
      1      1    300 ns    100 ns   300 ns   300 ns   300 ns       0 ns             region         -         -    =load\u{1b}[2J
      1      1    200 ns    200 ns   600 ns   600 ns   600 ns       0 ns              range         -         -      late
      1      1      0 ns      0 ns        -        -        -          -       open     api         -         -    hipDeviceSynchronize
";
    assert!(text.starts_with(&format!("Thread {thread}{expected}")), "{text}");
    assert!(text.contains("\nA continued call outlived its caller"), "{text}");
}

#[test]
fn a_large_tree_keeps_its_longest_paths_unless_all_are_asked_for() {
    let directory = tempdir().unwrap();
    record(directory.path(), |tree| {
        for index in 0..300 {
            tree.region(None, &format!("wide{index}")).timed(&[1000 + index]);
        }
        let deep = (0..50).fold(None, |parent, _| Some(tree.region(parent, "deep").timed(&[1])));
        tree.named(deep, SiteKind::StartedRange, "long").timed(&[1_000_000]);
    });
    let [text, _] = report(directory.path(), &["--tree"]);
    assert!(text.contains("  [50] long\n  and 151 more; --all or --json lists them\n"), "{text}");
    assert!(text.contains("wide151\n") && !text.contains("wide150\n"), "{text}");
    assert_eq!(report(directory.path(), &["--tree", "--all"])[0].lines().count(), 2 + 351 + 1);
    assert!(report(directory.path(), &["--all"])[0].contains("wide0\n"));
}

#[test]
fn the_exclude_list_builds_without_the_throttled_functions_and_names_the_others_it_takes() {
    let directory = tempdir().unwrap();
    let source = "struct V { int operator,(int i) { return i; } int operator<(V) { return 0; } };
        extern \"C\" { int add() { return 0; } int add_all() { return 0; } int later() { return 0; } }
        int main() { return (V(), 0) + (V() < V()); }";
    fs::write(directory.path().join("app.cpp"), source).unwrap();
    shell(directory.path(), "g++ app.cpp -o app");
    let app = directory.path().join("app");
    record(directory.path(), |tree| {
        for symbol in ["add", "_ZN1VcmEi", "_ZN1VltES_"] {
            function(tree, &app, symbol, 0).throttled(100, 10, 20);
        }
        function(tree, &app, "later", 0).throttled(100, 10, 20).timed(&[9_000_000]);
        function(tree, &app, "add_all", 0).timed(&[20]);
        tree.region(None, "region").throttled(100, 10, 20);
    });
    let [option, warnings] = report(directory.path(), &["--exclude-list"]);
    assert_eq!(
        option,
        "-finstrument-functions-exclude-function-list=V::operator\\,,V::operator<,add\n"
    );
    let warnings: Vec<_> = warnings.lines().collect();
    assert!(warnings[0].ends_with("`add` also leaves out add_all"), "{warnings:?}");
    assert!(warnings[1].ends_with("the list lacks later") && warnings[3].contains("clang"));
    assert!(warnings[2].contains("only for functions; to spare a region's cost"), "{warnings:?}");
    assert!(report(directory.path(), &[])[0].contains("\n  --exclude-list helps"));
    let script = format!(
        "g++ -finstrument-functions $('{}' report . --exclude-list) -S app.cpp; grep -c func_enter app.s",
        env!("CARGO_BIN_EXE_roctap"),
    );
    assert_eq!(shell(directory.path(), &script), "2\n", "only `later` and `main` are left");

    let [option, warnings] = report(sample().0.path(), &["--exclude-list"]);
    assert!(
        option.is_empty() && warnings.ends_with("no throttled function to list\n"),
        "{warnings}"
    );
}

#[test]
fn functions_of_one_name_or_of_none_are_told_apart() {
    let directory = tempdir().unwrap();
    let script = "for f in main other; do
            echo \"static int same(void) { return 0; } int $f(void) { return same(); }\" >$f.c
        done; gcc main.c other.c -o app";
    shell(directory.path(), script);
    let app = directory.path().join("app");
    record(directory.path(), |tree| {
        function(tree, &app, "same", 0).timed(&[2]);
        function(tree, &app, "same", 1).timed(&[1]);
    });
    let places: Vec<_> = offsets(&app, "same").iter().map(|at| format!("app+{at:#x}")).collect();
    let [text, _] = report(directory.path(), &[]);
    assert!(places.iter().all(|place| text.contains(&format!("same [{place}]\n"))), "{text}");
    assert!(!text.contains("Note"), "{text}");
    for (script, why) in [("echo >app", "changed since the run"), ("rm app", "No such file")] {
        shell(directory.path(), script);
        let found = json_of(directory.path());
        assert_eq!(found["functions"][1]["name"], places[1]);
        assert_eq!(found["functions"][1]["module"], app.to_str().unwrap());
        assert!(found["notes"][0].as_str().unwrap().contains(why), "{found}");
    }
}

#[test]
fn an_empty_trace_is_explained() {
    let note = |script: &dyn Fn(&mut Tree)| {
        let directory = tempdir().unwrap();
        record(directory.path(), script);
        assert!(report(directory.path(), &["--tree"])[0].starts_with("There is no call tree."));
        json_of(directory.path())["notes"][0].to_string()
    };
    assert!(note(&|_| {}).contains("Build it with -finstrument-functions"));
    let idle = tempdir().unwrap();
    traced_image(idle.path(), process(100)).finish();
    assert_eq!(json_of(idle.path())["notes"][0].to_string(), note(&|_| {}));
    let all_excluded = |tree: &mut Tree| {
        let tracing = roctap_recording::tree::Tracing { revision: 2, ..ALONE };
        tree.settings(tracing, &[(TracingText::Exclude, ".")]);
        tree.region(None, "main").timed(&[1]);
    };
    assert!(note(&all_excluded).contains("`tracer.exclude` leave none"));
}

#[test]
fn the_list_of_those_near_the_threshold_is_short() {
    let directory = tempdir().unwrap();
    record(directory.path(), |tree| {
        for calls in 1..=130 {
            tree.region(None, &format!("r{calls}")).timed(&vec![20_000; calls]);
        }
    });
    let [text, _] = report(directory.path(), &[]);
    assert!(
        text.contains("near  region  r100\n") && !text.contains("near  region  r99\n"),
        "{text}"
    );
    let near: Vec<_> = text.split_once("Near the threshold").unwrap().1.lines().collect();
    assert_eq!(near[2], "    130  20.00 us  r130");
    assert_eq!(near[12], "  and 21 more; --all or --json lists them");
}

#[test]
fn throttled_regions_and_ranges_get_their_own_cure() {
    for (kind, cure) in [(SiteKind::Region, "its push and pop"), (SiteKind::Range, "`domains`")] {
        let directory = tempdir().unwrap();
        record(directory.path(), |tree| _ = tree.named(None, kind, "hot").throttled(100, 10, 20));
        for view in [&[][..], &["--tree"], &["--exclude-list"]] {
            let said = report(directory.path(), view).concat();
            assert!(said.contains(cure) && !said.contains("--exclude-list"), "{said}");
        }
    }
}

#[test]
fn the_exclude_lists_warnings_are_short_unless_all_are_asked_for() {
    let directory = tempdir().unwrap();
    let class = "L".repeat(200);
    let members: String =
        (0..8).map(|i| format!("void f{i}() {{}} void f{i}_all() {{}} ")).collect();
    let source = format!(
        "struct {class}; template <class> struct T {{ {members} }}; template struct T<{class}>;
        int main() {{}}"
    );
    fs::write(directory.path().join("app.cpp"), source).unwrap();
    shell(directory.path(), "g++ app.cpp -o app");
    let app = directory.path().join("app");
    record(directory.path(), |tree| {
        for i in 0..8 {
            function(tree, &app, &format!("_ZN1TI200{class}E2f{i}Ev"), 0).throttled(100, 10, 20);
            function(tree, &app, &format!("_ZN1TI200{class}E6f{i}_allEv"), 0).timed(&[20]);
        }
    });
    let [option, warnings] = report(directory.path(), &["--exclude-list"]);
    let warnings: Vec<_> = warnings.lines().collect();
    assert!(warnings[4].ends_with("`>::f4` also leaves out T<>::f4_all()"), "{warnings:?}");
    assert_eq!(warnings[5], "roctap: 3 more entries match other functions too; --all names them");
    let [same, all] = report(directory.path(), &["--exclude-list", "--all"]);
    assert!(same == option && all.contains(&format!("T<{class}>::f7_all()\n")), "{all}");
}
