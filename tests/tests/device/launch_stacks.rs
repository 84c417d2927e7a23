//! `api_trace.launch_stacks`, on optimised programs with no frame pointers.

use std::fs;
use std::path::Path;

use roctap_tests::{Place, program, run};
use serde_json::{Value, json};

const ON: &str = "api_trace.launch_stacks=true";
const WORK: &str = "timed_work(unsigned int)";

fn recorded_with(program: &Path, settings: &[&str], scenario: &str) -> Place {
    let (place, settings) = (Place::new(), [&["--virtual-gpu"], settings].concat());
    let finished = run(&mut place.record_with("default", &settings, program, &[scenario]));
    assert_eq!(finished.status.success(), scenario != "killed", "{}", finished.stderr);
    place
}

fn recorded(settings: &[&str], scenario: &str) -> Place {
    recorded_with(&program("sites.hip").compile().unwrap(), settings, scenario)
}

/// The line of a program that has this text.
fn line_in(file: &str, text: &str) -> usize {
    let source = fs::read_to_string(xtask::root().join("tests/programs").join(file)).unwrap();
    1 + source.lines().position(|line| line.contains(text)).unwrap()
}

fn line(comment: &str) -> usize {
    line_in("sites.hip", &format!(" // {comment}"))
}

/// These fields of each site, sorted by line.
fn sites(report: &Value, fields: &[&str]) -> Value {
    let mut sites = report["launch_sites"].as_array().expect("there are sites").clone();
    sites.sort_by_key(|site| site["line"].as_u64());
    sites.iter().map(|site| Value::from_iter(fields.iter().map(|it| site[it].clone()))).collect()
}

/// The lines of a stack that are in one source file, outermost first.
fn lines_of(stack: &Value, file: &str) -> Vec<Value> {
    let is_there = |frame: &&Value| frame["file"].as_str().is_some_and(|it| it.ends_with(file));
    let frames = stack["frames"].as_array().unwrap().iter().filter(is_there);
    frames.map(|frame| frame["line"].clone()).collect()
}

fn text(place: &Place) -> String {
    run(&mut place.roctap(&["report", "run"])).success().stdout
}

#[test]
fn one_kernel_is_traced_to_its_two_lines() {
    let place = recorded(&[ON], "two_lines");
    let report = place.report();
    let expected = json!([[WORK, line("inner"), 5, true], [WORK, line("long"), 3, false]]);
    assert_eq!(sites(&report, &["kernel", "line", "calls", "inlined"]), expected);
    let [long, inner] = [0, 1].map(|at| &report["launch_sites"][at]);
    let [long_ns, inner_ns] = [long, inner].map(|site| site["total_ns"].as_u64().unwrap());
    assert!(long_ns >= 150_000_000 && inner_ns >= 500_000, "{report:#}");
    assert_eq!(report["kernels"][0]["total_ns"], long_ns + inner_ns);

    let mut stacks = inner["stacks"].as_array().unwrap().clone();
    stacks.sort_by_key(|stack| stack["calls"].as_u64());
    let ways = stacks.iter().map(|it| json!([it["calls"], lines_of(it, "sites.hip")[..4]]));
    let way =
        |caller| [line_in("sites.hip", "RUN_SCENARIO"), line(caller), line("outer"), line("inner")];
    assert_eq!(
        Value::from_iter(ways),
        json!([[1, way("second caller")], [4, way("first caller")]])
    );
    let names = stacks[0]["frames"].as_array().unwrap().iter().map(|it| &it["function"]);
    assert_eq!(names.clone().next().unwrap(), "_start");
    assert_eq!(names.clone().next_back().unwrap(), "hipLaunchKernel");

    let (text, label) = (text(&place), format!("    sites.hip:{} in inner()\n", line("inner")));
    assert!(text.contains(&label) && !text.contains("others"), "{text}");
    run(&mut place.roctap(&["report", "run", "--html", "-o", "page.html"])).success();
    assert!(fs::read_to_string(place.path("page.html")).unwrap().contains(label.trim()));
}

#[test]
fn a_kill_loses_nothing_and_the_open_kernel_has_its_line() {
    let place = recorded(&[ON], "killed");
    let expected = json!([
        [WORK, line("inner"), 5, 0],
        [WORK, line("long"), 3, 0],
        ["timed_endless(unsigned int)", line("endless"), 0, 1],
    ]);
    assert_eq!(sites(&place.report(), &["kernel", "line", "calls", "open_calls"]), expected);
    let (text, row) = (text(&place), format!("1    sites.hip:{} in killed()\n", line("endless")));
    assert!(text.contains(&row), "{text}");
}

#[test]
fn every_way_to_launch_has_its_line_even_if_no_call_is_recorded() {
    let once = |comment| json!([line(comment), 1]);
    let expected = json!([
        once("call"),
        once("extended"),
        once("cooperative"),
        once("module"),
        [line("graph"), 6]
    ]);
    for profile in ["--profile=full", "--profile=gpu"] {
        let mut report = recorded(&[ON, profile], "every_api").report();
        // A cooperative launch also runs a kernel of HIP's own.
        report["launch_sites"].as_array_mut().unwrap().retain(|site| site["kernel"] == "plain()");
        assert_eq!(sites(&report, &["line", "calls"]), expected);
    }
}

#[test]
fn a_packet_that_the_program_writes_has_the_line_that_rings_the_doorbell() {
    let file = "links/signals.hip";
    let signals = program(file).rocm(&["hsa-runtime64"]).compile().unwrap();
    let report = recorded_with(&signals, &[ON], "").report();
    let stacks = sites(&report, &["stacks"]);
    let [doorbell, caller, with_hip] =
        ["doorbell_signal", "_KERNEL_DISPATCH", "idle<<<"].map(|text| line_in(file, text));
    assert_eq!(sites(&report, &["line", "calls"]), json!([[doorbell, 1], [with_hip, 1]]));
    assert_eq!(lines_of(&stacks[0][0][0], file), [caller, doorbell]);
}

#[test]
fn threads_that_share_queues_keep_their_own_lines() {
    let report = recorded(&[ON], "threads").report();
    let expected = json!([[line("odd"), 2100], [line("even"), 4200]]);
    assert_eq!(sites(&report, &["line", "calls"]), expected);
}

#[test]
fn a_flight_recorder_keeps_the_stacks_of_launches_that_it_dropped() {
    let report = recorded(&[ON, "flight_recorder.megabytes=1"], "many").report();
    let kept = report["kernels"][0]["calls"].as_u64().unwrap();
    assert!((1..3 * 6300).contains(&kept), "{kept}");
    let lines = sites(&report, &["line"]);
    let known = [json!([line("odd")]), json!([line("even")])];
    assert!(lines.as_array().unwrap().iter().all(|it| known.contains(it)), "{lines}");
}

#[test]
fn without_debug_information_a_site_is_a_function_and_the_cure_is_told() {
    let bare = program("sites.hip").flags(["-g0"]).compile().unwrap();
    let place = recorded_with(&bare, &[ON], "two_lines");
    let expected = json!([["two_lines()", null, 3], ["outer()", null, 5]]);
    assert_eq!(sites(&place.report(), &["function", "line", "calls"]), expected);
    let text = text(&place);
    assert!(text.contains("outer() in sites\n") && text.contains("build it with -g"), "{text}");
}

#[test]
fn it_is_off_by_default() {
    let place = recorded(&[], "two_lines");
    let report = place.report();
    assert_eq!((&report["kernels"][0]["calls"], report.get("launch_sites")), (&json!(8), None));
    assert!(!text(&place).contains("Launch sites"));
}
