//! Calls that end without returning, or never end, and regions that do not nest.

use std::os::unix::process::ExitStatusExt;

use roctap_tests::{Place, counts, run};
use serde_json::Value;

use crate::traced::{GCC, MS, TOOLCHAINS, Traced, check_everywhere, record, trace};

#[test]
fn an_exception_leaves_destructors_and_handlers_under_their_own_frames() {
    let expected = "
        throwing()
          catcher()
            rethrower() x3
              guarded() x3
                thrower() x3
                  check() x3
                Guard::~Guard() x3
                  leaf() x3
              leaf() x3
            recover() x3
          leaf()";
    check_everywhere("objects.cpp", &["throwing"], expected);
}

#[test]
fn exceptions_in_a_loop_do_not_deepen_the_tree() {
    let expected = "
        swallowing()
          swallower()
            thrower() x1000
              check() x1000
          inlined_swallower()
            check() x1000
          recover()";
    check_everywhere("objects.cpp", &["swallowing"], expected);
}

#[test]
fn an_exception_in_recursion_ends_the_right_calls() {
    let expected = "
        throwing_in_recursion()
          recurse(int)
            recurse(int)
              recurse(int)
                recurse(int)
                  check()
          leaf()";
    check_everywhere("objects.cpp", &["throwing_in_recursion"], expected);
}

#[test]
fn an_exception_from_the_standard_library_leaves_its_inlined_templates() {
    for toolchain in TOOLCHAINS {
        let traced = trace(&[], &toolchain.compile("containers.cpp"), &[]);
        let is_own = |node: &Value| {
            ["main", "lookup", "recover()"].contains(&node["name"].as_str().unwrap())
        };
        traced.assert_trees_of(is_own, "main\n  lookup x50\n  recover() x25");
        let rows = counts(&traced.report, "functions");
        let is_unread = |name: &str| name.starts_with("_Z") || name.contains("+0x");
        assert!(rows.len() > 50 && !rows.iter().any(|row| is_unread(row.0)), "{rows:?}");
    }
}

const JUMPING: &str = "
    jumping
      attempt
        outer x3
          inner x3
            leaf x3
            inlined x3
        recover x3
      leaf";

#[test]
fn longjmp_ends_the_calls_that_it_skips() {
    check_everywhere("leaving.c", &["jumping"], JUMPING);
    let expected = "
        jumping_in_recursion
          recurse
            recurse
              recurse
                recurse
              recover
            leaf";
    check_everywhere("leaving.c", &["jumping_in_recursion"], expected);
}

#[test]
fn a_fortified_longjmp_ends_them_at_once_in_the_timeline_too() {
    let program = GCC.build("leaving.c").flags(["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"]);
    let program = program.compile().unwrap();
    let traced = trace(&[], &program, &["jumping"]);
    assert_eq!(
        traced.timeline("name in ('outer', 'recover', 'leaf')"),
        ["attempt>outer x3", "attempt>recover x3", "inner>leaf x3", "jumping>leaf x1"]
    );
    let traced = trace(&[], &program, &["jumping_then_sleeping"]);
    assert!(traced.get("jumping_then_sleeping", "self_ns") >= 20 * MS);
}

#[test]
fn pthread_exit_and_cancellation_close_a_threads_calls() {
    for (scenario, pending) in [("thread_exit", ""), ("thread_cancel", "\n        leaf x200000")] {
        let expected = format!(
            "{scenario}\n  leaf\n
worker
  outer
    inner
      leaf
      inlined{pending}
  clean_up
    leaf"
        );
        check_everywhere("leaving.c", &[scenario], &expected);
    }
}

#[test]
fn asynchronous_cancellation_inside_a_hook_ends_only_that_thread() {
    for setting in ["tracer.throttle_count=0", "tracer.measure=cpu_time", "tracer.min_duration=1us"]
    {
        trace(&[setting], &GCC.compile("leaving.c"), &["async_cancel"]).assert_trees_of(
            |node| node["name"] != "leaf",
            &format!("async_cancel{}", "\n\nspin".repeat(60)),
        );
    }
}

#[test]
fn the_main_thread_may_end_first_and_another_may_end_the_process() {
    let expected = "
        main_thread_exit
          outer
            inner
              leaf
              inlined

        outlive
          leaf";
    check_everywhere("leaving.c", &["main_thread_exit"], expected);
    trace(&["tracer.throttle_count=0"], &GCC.compile("leaving.c"), &["exit_on_a_thread"])
        .assert_trees_of(
            |node| node["name"] != "leaf",
            "exit_on_a_thread (open)\n\nspin (open)\n\nquit (open)\n  recover",
        );
}

#[test]
fn the_end_of_a_process_leaves_its_calls_open_with_their_time() {
    const OPEN: &str = "
        process_end (open)
          outer (open)
            inner (open)
              leaf
              inlined (open)
                region:unfinished (open)
                  leaf";
    let with_handler = format!("{OPEN}\n{0:18}handler\n{0:20}leaf", "");
    for (toolchain, is_summary) in TOOLCHAINS.into_iter().zip([false, true, true, false]) {
        let setting = format!("tracer.summary_only={is_summary}");
        for (how, expected) in [
            ("exit", &*with_handler),
            ("quick_exit", &with_handler),
            ("_exit", OPEN),
            ("kill", OPEN),
        ] {
            let (place, program) = (Place::new(), toolchain.compile("leaving.c"));
            let finished = run(&mut record(&place, &[&setting], &program, &["process_end", how]));
            let status = (finished.status.code(), finished.status.signal());
            assert_eq!(status, if how == "kill" { (None, Some(9)) } else { (Some(3), None) });
            let traced = Traced::read(place, finished);
            assert!(traced.assert_trees(expected).get("unfinished", "total_ns") >= 10 * MS);
            if matches!(how, "exit" | "kill") {
                assert_eq!(traced.report["processes"][0]["complete"], how == "exit");
            }
            if how == "kill" && !is_summary && !toolchain.is_clang && toolchain.level == "-O2" {
                assert_eq!(
                    traced.timeline("name = 'leaf'"),
                    ["inner>leaf x1", "unfinished>leaf x1"]
                );
            }
        }
    }
}

#[test]
fn a_pop_with_no_push_changes_nothing() {
    let expected = "
        unmatched
          region:a
            leaf
          leaf";
    trace(&[], &GCC.compile("leaving.c"), &["unmatched"]).assert_trees(expected);
}

#[test]
fn a_region_outlives_the_function_that_began_it() {
    let expected = "
        spanning
          begin
            region:spanning
          region:spanning x0 (continued)
            leaf
            end
          end x0 (continued)
            leaf";
    for toolchain in TOOLCHAINS {
        trace(&[], &toolchain.compile("leaving.c"), &["spanning"]).assert_trees(expected);
    }
}
