//! `ranks`, `processes.include` and `processes.exclude`.

use std::fs;

use roctap_tests::{Place, program, release, run};

use crate::{busy, family, programs};

/// Records a script in which `./app` and `./helper` are the same program.
fn record(settings: &[&str], script: &str) -> (Place, String) {
    let place = Place::new();
    for name in ["app", "helper"] {
        run(place.command("cp", &[]).arg(family()).arg(name)).success();
    }
    let mut record = place.record_with("default", settings, "bash".as_ref(), &["-c", script]);
    let stderr = run(&mut record).success().stderr;
    (place, stderr)
}

#[test]
fn patterns_choose_images_and_one_that_is_left_out_passes_the_settings_on() {
    let script = "./app work 1; ./helper work 2; env ./app work 3; :";
    for (settings, names, calls) in [
        (&["processes.exclude=^helper$"][..], &["app", "app", "bash", "env"][..], &[1, 3][..]),
        (&["processes.exclude=^bash$,^env$,app work 1$"], &["app", "helper"], &[2, 3]),
        (&["processes.include=^app$"], &["app", "app"], &[1, 3]),
        (
            &["processes.include=^(app|helper)$", "processes.exclude=3$"],
            &["app", "helper"],
            &[1, 2],
        ),
    ] {
        let report = record(settings, script).0.report();
        assert_eq!((&*programs(&report), &*busy(&report, ["calls"]).concat()), (names, calls));
    }
}

#[test]
fn a_process_that_is_left_out_loads_no_plugin() {
    let count = |settings| {
        let (place, _) = record(&["--profile=full", settings], "cat /proc/self/maps > maps");
        let maps = fs::read_to_string(place.path("maps")).unwrap();
        let plugins = ["api_trace", "tracer", "sampler", "critical_trace"];
        plugins.iter().filter(|name| maps.contains(&format!("libroctap_{name}.so"))).count()
    };
    assert_eq!([count("processes.exclude=^dog$"), count("processes.exclude=^cat$")], [4, 0]);
}

#[test]
fn ranks_are_chosen_by_lists_and_ranges() {
    let script = "for r in {0..9}; do PMI_RANK=$r ./app work $((r + 1)); done";
    for (ranks, expected) in [("0,4-7", &[0, 4, 5, 6, 7][..]), ("[3]", &[3]), ("1-9:4", &[1, 5, 9])]
    {
        let report = record(&[&format!("ranks={ranks}")], script).0.report();
        let expected: Vec<_> = expected.iter().map(|&rank| [rank, rank + 1]).collect();
        assert_eq!(busy(&report, ["rank", "calls"]), expected);
        // The shell has no rank.
        assert_eq!(programs(&report).contains(&"bash"), ranks.starts_with('0'));
    }
}

#[test]
fn a_rank_that_is_left_out_still_uses_its_gpu() {
    let (place, app) = (Place::new(), program("launches.hip").compile().unwrap());
    let script = "RANK=0 \"$0\" own_timing; RANK=1 \"$0\" own_timing";
    let mut record =
        place.record_with("full", &["--virtual-gpu", "ranks=1"], "sh".as_ref(), &["-c", script]);
    assert_eq!(run(record.arg(app)).success().stdout, "7.000\n3.000\n".repeat(2));
    let report = place.report();
    assert_eq!((busy(&report, ["rank", "kernels"]), programs(&report).len()), (vec![[1, 2]], 1));
}

#[test]
fn the_variables_choose_without_the_command() {
    let place = Place::new();
    for rank in ["1", "2"] {
        let mut app = place.command(family(), &["work", rank]);
        app.env("LD_PRELOAD", release().join("libroctap_preload.so"))
            .env("ROCTAP_CONFIG", "default");
        app.envs([("ROCTAP_OUTPUT", "run"), ("ROCTAP_RANKS", "2"), ("ROCTAP_LOG", "1")]);
        let stderr = run(app.env("SLURM_PROCID", rank)).success().stderr;
        assert_eq!(stderr.contains("its rank is not among `ranks`"), rank == "1", "{stderr}");
    }
    assert_eq!(busy(&place.report(), ["rank", "calls"]), [[2, 2]]);
}

#[test]
fn a_choice_that_leaves_nothing_is_named_by_record_and_report() {
    for (setting, outcome) in
        [("ranks=9", "no process"), ("processes.exclude=^app$", "only processes with no event")]
    {
        let (place, stderr) = record(&[setting], "./app work 1; :");
        let why = format!("nothing was traced: `{setting}` chose {outcome}.");
        assert!(stderr.contains(&why) && stderr.lines().count() == 1, "{stderr}");
        assert!(place.report()["notes"].to_string().contains(&why), "{}", place.report());

        run(&mut place.record(&["--force"], "true".as_ref(), &[])).success();
        assert!(!place.report().to_string().contains(setting));
    }
}

#[test]
fn a_bad_choice_is_refused_before_the_program_runs() {
    let place = Place::new();
    for (setting, cure) in [("ranks=7-4", "0,4-7"), ("processes.include=*.py", "write .*")] {
        let finished = run(&mut place.record_with("default", &[setting], "true".as_ref(), &[]));
        assert!(
            finished.status.code() == Some(125) && finished.stderr.contains(cure),
            "{finished:?}"
        );
    }
    assert!(!place.path("run").exists());
}
