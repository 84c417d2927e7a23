//! What the report says of regions that were recorded with the profile `functions`.

use std::path::Path;

use roctap_tests::{Place, counts, release, run};
use serde_json::{Value, json};

use crate::{indirect, joined, native, timemory};

const EAGER: [(&str, &str); 2] =
    [("TIMEMORY_THROTTLE_COUNT", "100"), ("TIMEMORY_THROTTLE_VALUE", "1000000000")];

struct Traced {
    /// What the program printed.
    answers: String,
    report: Value,
}

impl Traced {
    #[track_caller]
    fn new(program: &Path, scenario: &str) -> Self {
        Self::with(&[], program, scenario)
    }

    #[track_caller]
    fn with(variables: &[(&str, &str)], program: &Path, scenario: &str) -> Self {
        let (place, args) = (Place::new(), Vec::from_iter(scenario.split_terminator(' ')));
        let mut record = place.record(&["--profile", "functions"], program, &args);
        let finished = run(record.envs(variables.iter().copied())).success();
        assert!(finished.stderr.contains("next: roctap report"), "{}", finished.stderr);
        Self { answers: joined(&finished.stdout), report: place.report() }
    }

    fn counts(&self) -> Vec<(&str, u64)> {
        counts(&self.report, "functions")
    }

    #[track_caller]
    fn row(&self, name: &str) -> &Value {
        let rows = self.report["functions"].as_array().unwrap();
        rows.iter().find(|row| row["name"] == name).expect(name)
    }

    /// Each node of each thread as its path and its count of calls, sorted.
    fn paths(&self) -> Vec<String> {
        let (mut lines, mut path) = (Vec::new(), Vec::new());
        let trees = self.report["call_trees"].as_array().unwrap();
        for node in trees.iter().flat_map(|tree| tree["nodes"].as_array().unwrap()) {
            assert_eq!(node["kind"], "region");
            path.truncate(node["depth"].as_u64().unwrap() as usize);
            path.push(node["name"].as_str().unwrap());
            lines.push(format!("{} {}", path.join("/"), node["calls"]));
        }
        lines.sort();
        lines
    }

    fn measurements(&self, name: &str) -> Vec<&str> {
        self.row(name)["measurements"].as_object().unwrap().keys().map(String::as_str).collect()
    }
}

#[test]
fn regions_nest_by_name_by_id_and_by_scope() {
    let traced = Traced::new(&native(), "basics");
    assert_eq!(traced.paths(), ["outer 1", "outer/caught 1", "outer/inner 2", "outer/thrown 1"]);
    assert_eq!(traced.answers, "errno kept 1");
    assert_eq!(Traced::new(&native(), "in_handler").paths(), ["outer 1", "outer/handler 3"]);
}

#[test]
fn the_rust_guard_ends_its_region_even_in_a_panic() {
    assert_eq!(
        Traced::new(env!("CARGO_BIN_EXE_region-guard").as_ref(), "").paths(),
        ["outer 1", "outer/after 1", "outer/by id 3", "outer/by id/inner 3", "outer/unwound 1"]
    );
}

#[test]
fn regions_count_from_the_first_push_to_the_last_finalize_and_after_another_init() {
    assert_eq!(Traced::new(&native(), "lifetime").paths(), ["again 1", "counted 1", "implicit 1"]);
}

#[test]
fn the_program_sets_its_throttle_unless_the_user_has() {
    let traced = Traced::new(&native(), "throttling");
    assert_eq!(
        traced.answers,
        "count 1, mean 1, bad value 0, bad key 0, \
         after 99 0, after 1000 1, elsewhere 0, unknown 0, reset 0"
    );
    assert_eq!(traced.counts(), [("hot", 1050)]);
    // 100 at first, 50 after the reset, and a probe for every 65 to 192 of the other 900.
    let timed = traced.row("hot")["timed_calls"].as_u64().unwrap();
    assert!((150 + 4..=150 + 14).contains(&timed), "{timed}");

    let traced = Traced::with(&[("ROCTAP_TRACER_THROTTLE_COUNT", "0")], &native(), "throttling");
    assert!(traced.answers.contains("after 1000 0"), "{}", traced.answers);
    assert_eq!(traced.row("hot")["timed_calls"], 1050);
}

#[test]
fn names_past_the_limit_are_still_counted() {
    let traced = Traced::new(&native(), "many_names");
    let calls = |name| &traced.row(name)["calls"];
    assert_eq!([calls("0"), calls("65535"), calls("[other regions]")], [2, 1, 10]);
}

#[test]
fn a_pop_ends_the_latest_push_of_its_name_so_regions_may_overlap() {
    let traced = Traced::new(&timemory(), "overlap");
    assert_eq!(traced.answers, "before 0, after 1");
    assert_eq!(traced.paths(), ["A 1", "A/B 1", "B 0", "R 1", "R/R 1", "R/in the outer R 1"]);
    let total_ns = |name| traced.row(name)["total_ns"].as_u64().unwrap();
    assert!(total_ns("A") >= 20_000_000 && total_ns("B") >= 50_000_000, "{}", traced.report);
    assert_eq!([&traced.row("B")["calls"], &traced.row("B")["open_calls"]], [1, 0]);
}

#[test]
fn an_id_is_an_alias_in_every_thread_and_an_unregistered_one_is_ignored() {
    assert_eq!(Traced::new(&timemory(), "aliases").paths(), ["other 1", "work 1", "work 2"]);
}

#[test]
fn timemorys_variables_throttle_whether_they_are_inherited_or_set_after_init() {
    let inherited = Traced::with(&EAGER, &timemory(), "hot");
    for traced in [inherited, Traced::new(&timemory(), "hot_after_set_env")] {
        assert!(
            traced.answers.ends_with("after 99 0, after 1000 1, reset 0"),
            "{}",
            traced.answers
        );
        assert_eq!(traced.counts(), [("hot", 1000), ("region", 1000)]);
        assert!(traced.row("hot")["timed_calls"].as_u64().unwrap() <= 100 + 14);
        assert_eq!(traced.row("region")["timed_calls"], 1000);
    }
}

#[test]
fn each_way_to_keep_a_hot_region_timed_works() {
    for (variable, scenario) in [
        (("TIMEMORY_INSTRUMENTATION_MODE", "region"), "hot"),
        (("TIMEMORY_THROTTLE_VALUE", "0"), "hot"),
        (("ROCTAP_TRACER_THROTTLE_COUNT", "5000"), "hot"),
        (("TIMEMORY_THROTTLE_COUNT", "5000"), "hot_after_set_env"),
    ] {
        let traced = Traced::with(&[EAGER[0], EAGER[1], variable], &timemory(), scenario);
        assert!(traced.answers.contains("after 1000 0"), "{variable:?}: {}", traced.answers);
        assert_eq!(traced.row("hot")["timed_calls"], 1000, "{variable:?}");
    }
}

#[test]
fn init_names_the_process_and_chooses_components_unless_the_environment_does() {
    let traced = Traced::new(&timemory(), "instrumented");
    assert_eq!(traced.paths(), ["main 1", "main/MPI_Finalize 1", "main/afterwards 2"]);
    assert_eq!(traced.report["processes"][0]["label"], json!("solver"));
    assert_eq!(traced.measurements("main"), ["peak_rss"]);

    let components = ("TIMEMORY_TRACE_COMPONENTS", "wall_clock, cpu_clock");
    let traced = Traced::with(&[components], &timemory(), "instrumented");
    assert_eq!(traced.measurements("main"), ["cpu_time"]);
}

/// Runs a scenario with no `record` and no `output`. Gives the directory's name, less its process
/// id, with what the program said and the report.
#[track_caller]
fn preloaded(variables: &[(&str, &str)], scenario: &str) -> (String, String, Value) {
    let place = Place::new();
    let mut command = place.command(timemory(), &[scenario]);
    command.env("LD_PRELOAD", release().join("libroctap_preload.so"));
    command.env("ROCTAP_CONFIG", "functions").envs(variables.iter().copied());
    let stderr = run(&mut command).success().stderr;
    let made: Vec<_> = place.root().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(made.len(), 1, "{made:?} {stderr}");
    std::fs::rename(place.root().join(&made[0]), place.path("run")).unwrap();
    let (name, _) = made[0].to_str().unwrap().rsplit_once('-').unwrap();
    (name.into(), stderr, place.report())
}

fn usual_directory() -> String {
    format!("roctap-{}", timemory().file_name().unwrap().display())
}

#[test]
fn cmd_names_the_directory_where_nothing_else_does() {
    for (cmd, expected) in [
        ("./bin/solver", "roctap-solver".into()),
        ("..", usual_directory()),
        ("/", usual_directory()),
        ("two\nlines", "roctap-two_lines".into()),
        (&"€".repeat(40_000), format!("roctap-{}", "€".repeat(66))),
    ] {
        let (directory, _, report) = preloaded(&[("LABEL", cmd)], "labelled");
        assert_eq!((directory, counts(&report, "functions")), (expected, vec![("work", 1)]));
        assert_eq!(report["processes"][0]["label"], cmd[..cmd.floor_char_boundary(1024)]);
    }
}

#[test]
fn beside_the_api_tracer_cmd_is_only_a_label_and_regions_alone_are_a_trace() {
    let (directory, said, report) = preloaded(&[("ROCTAP_CONFIG", "full")], "instrumented");
    assert_eq!(
        (directory, &report["processes"][0]["label"]),
        (usual_directory(), &json!("solver"))
    );
    assert!(said.starts_with("roctap: recorded to") && said.lines().count() == 1, "{said}");
}

#[test]
fn a_region_that_is_open_at_exec_lasts_until_the_new_image_starts() {
    let (.., report) = preloaded(&[], "execing");
    assert_eq!(counts(&report, "functions"), [("replace", 1), ("work", 1)]);
    let total_ns = report["functions"][0]["total_ns"].as_u64().unwrap();
    assert!((10_000_000..2_000_000_000).contains(&total_ns), "{report}");
}

#[test]
fn an_unknown_instrumentation_mode_is_said_once() {
    for (mode, count) in [("regoin", 1), ("trace", 0), ("REGION", 0), ("", 0)] {
        let (_, said, _) =
            preloaded(&[("TIMEMORY_INSTRUMENTATION_MODE", mode)], "hot_after_set_env");
        assert_eq!(said.matches("is neither `trace` nor `region`").count(), count, "{said}");
    }
}

#[test]
fn the_tracers_keys_without_the_tracer_are_warned_of_once() {
    const WARNING: &str = "`tracer.max_depth` has no effect";
    let place = Place::new();
    let mut recorded = place.record(&[], &timemory(), &["aliases"]);
    let mut direct = place.command(timemory(), &["aliases"]);
    direct.env("LD_PRELOAD", release().join("libroctap_preload.so")).env("ROCTAP_CONFIG", "hip");
    for command in [&mut recorded, &mut direct] {
        let said = run(command.env("ROCTAP_TRACER_MAX_DEPTH", "3")).success().stderr;
        assert_eq!(said.matches(WARNING).count(), 1, "{said}");
    }
}

#[test]
fn without_the_preload_the_library_says_so_once_if_the_tracer_is_wanted() {
    let tracer = release().join("libroctap_tracer.so");
    for (name, value, lines) in [
        ("ROCP_TOOL_LIBRARIES", tracer.to_str().unwrap(), 1),
        ("ROCTAP_CONFIG", "functions", 1),
        ("ROCTAP_PLUGINS", "api-trace,tracer", 1),
        ("ROCP_TOOL_LIBRARIES", "libother.so", 0),
        ("ROCTAP_CONFIG", "", 0),
    ] {
        let place = Place::new();
        let finished = run(place.command(timemory(), &["no_malloc"]).env(name, value)).success();
        assert_eq!(joined(&finished.stdout), "allocations 0, allocations 0");
        let said: Vec<_> = finished.stderr.lines().collect();
        assert!(said.len() == lines && said.iter().all(|it| it.contains("LD_PRELOAD")), "{said:?}");
    }
}

#[test]
fn regions_never_call_malloc_even_as_a_threads_first_event() {
    let traced = Traced::new(&timemory(), "no_malloc");
    assert_eq!(traced.answers, "allocations 0, allocations 0");
    assert_eq!(traced.counts(), [("by id", 40_000), ("by name", 40_000)]);
}

#[test]
fn a_librarys_constructor_and_destructor_and_a_lookup_are_counted() {
    let expected = ["constructor 1", "destructor 1", "found 1"];
    assert_eq!(Traced::new(&indirect(true), "").paths(), expected);
}
