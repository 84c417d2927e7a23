//! Kokkos's regions and labels, from the real library.

use std::path::{Path, PathBuf};

use roctap_tests::{Place, counts, program, run};

use crate::traced::Traced;
use crate::{is_the_programs, launching, region_count, trace, with_libraries_in};

const TREE: &str = "
    region:solve
      region:step x3
        region:axpy x3
          api:hipLaunchKernel x3
            kernel:timed_work x3
      region:dot
        api:hipLaunchKernel
          kernel:timed_work
      region:prefix
        api:hipLaunchKernel
          kernel:timed_work
      region:Kokkos::deep_copy(to, from)
      region:settle
        api:hipDeviceSynchronize
      range:solved";

fn solver() -> PathBuf {
    let usr = xtask::setup::kokkos().unwrap();
    let build = launching("kokkos.cpp").flags(["-O0", "-ltrilinos_kokkoscore", "-isystem"]);
    let build = build.flags([usr.join("include/trilinos")]);
    with_libraries_in(build, &usr.join("lib/x86_64-linux-gnu")).compile().unwrap()
}

fn tool(flags: &[&str]) -> PathBuf {
    program("frameworks/kokkos_tool.c").shared().flags(flags).compile().unwrap()
}

/// What the program prints when no plugin and no hook of ours is there.
fn plain_output(variables: &[(&str, &Path)]) -> String {
    let (place, gpu) = (Place::new(), roctap_tests::release().join("libroctap_virtual_gpu.so"));
    let mut command = place.command(solver(), &[]);
    command.env("LD_PRELOAD", gpu).env("VKFD_ROOT", place.path("gpu"));
    run(command.envs(variables.iter().copied())).success().stdout
}

#[test]
fn kernels_are_under_their_labels_and_no_fence_is_added() {
    let traced = trace(&[], &[], &solver(), &[]);
    traced.assert_trees_of(is_the_programs, TREE);
    assert!(traced.finished.stdout.contains("sum 7, copied 7"));
    assert_eq!(traced.finished.stdout, plain_output(&[]));
    let timeline = [
        ">solve x1",
        "axpy>hipLaunchKernel x3",
        "dot>hipLaunchKernel x1",
        "solve>step x3",
        "step>axpy x3",
    ];
    let condition = "name in ('solve', 'step', 'axpy') or name = 'hipLaunchKernel' \
                     and parent_id in (select id from slice where name in ('axpy', 'dot'))";
    assert_eq!(traced.timeline(condition), timeline);
}

#[test]
fn without_the_function_tracer_they_are_ranges() {
    let traced = trace(&["--profile=default"], &[], &solver(), &[]);
    let expected = [
        ("Kokkos::deep_copy(to, from)", 1),
        ("axpy", 3),
        ("dot", 1),
        ("prefix", 1),
        ("settle", 1),
        ("solve", 1),
        ("solved", 1),
        ("step", 3),
    ];
    assert_eq!(counts(&traced.report, "ranges"), expected);
    assert_eq!(traced.timeline("name in ('axpy', 'dot')"), ["solve>axpy x3", "solve>dot x1"]);
}

#[test]
fn a_label_opens_a_window_and_is_recorded_in_it() {
    for (profile, table) in [("--profile=default", "ranges"), ("--profile=functions", "functions")]
    {
        let traced = trace(&[profile, "window.range=step#1-2"], &[], &solver(), &[]);
        let mut names = counts(&traced.report, table);
        names.retain(|it| !it.0.contains("hip") && !it.0.starts_with("hsa_"));
        assert_eq!(names, [("axpy", 2), ("step", 2)]);
    }
}

#[test]
fn a_users_tool_hears_the_same_and_gets_the_fences_that_it_had() {
    let mut fences = Vec::new();
    for tool in [tool(&[]), tool(&["-DONLY_MEMORY"])] {
        let variables = [("KOKKOS_PROFILE_LIBRARY", &*tool)];
        let plain = plain_output(&variables);
        assert!(plain.contains("allocate from in Host"), "{plain}");
        fences.push(plain.matches("fence").count());
        let option = format!("--kokkos-tools-library={}", tool.display());
        for traced in
            [trace(&[], &variables, &solver(), &[]), trace(&[], &[], &solver(), &[&option])]
        {
            assert_eq!(traced.finished.stdout, plain);
            traced.assert_trees_of(is_the_programs, TREE);
        }
    }
    // Kokkos fences before and after each of the three kernels that the first tool hears of.
    assert_eq!(fences[0], fences[1] + 6);
}

#[test]
fn ends_that_do_not_match_harm_nothing() {
    let traced = trace(&[], &[], &solver(), &["misuse"]);
    let tree = "
        region:after
        region:outer
          region:first
            region:second
          region:second x0 (continued)";
    traced.assert_trees_of(|node| node["kind"] == "region" && node["name"] != "deep", tree);
    assert_eq!((traced.get("deep", "calls"), traced.get("deep", "open_calls")), (63, 0));
}

#[test]
fn a_setting_turns_it_off() {
    let tool = tool(&[]);
    for variables in [&[][..], &[("KOKKOS_PROFILE_LIBRARY", &*tool)]] {
        let traced = trace(&["frameworks.kokkos=false"], variables, &solver(), &[]);
        assert_eq!((region_count(&traced), traced.finished.stdout), (0, plain_output(variables)));
    }
}

#[test]
fn env_sets_it_up_too() {
    let (place, roctap) = (Place::new(), roctap_tests::release().join("roctap"));
    let script = r#"eval "$("$0" env --profile functions --virtual-gpu -o run)"; exec "$1""#;
    let finished = run(place.command("sh", &["-c", script]).args([roctap, solver()])).success();
    Traced::read(place, finished).assert_trees_of(is_the_programs, TREE);
}

/// From 3.7 on, Kokkos warns of the old variable, and aborts if the two differ.
#[test]
fn a_process_without_an_old_kokkos_never_has_both_variables() {
    let show = "env | grep ^KOKKOS_";
    for (script, expected) in [
        (show.into(), "KOKKOS_TOOLS_LIBS=libroctap_preload.so\n"),
        (format!("KOKKOS_PROFILE_LIBRARY=a.so {show}"), "KOKKOS_PROFILE_LIBRARY=a.so\n"),
        (format!("KOKKOS_PROFILE_LIBRARY=a.so bash -c '{show}'"), "KOKKOS_PROFILE_LIBRARY=a.so\n"),
        (
            format!("KOKKOS_PROFILE_LIBRARY=$KOKKOS_TOOLS_LIBS KOKKOS_TOOLS_LIBS=a.so {show}"),
            "KOKKOS_TOOLS_LIBS=a.so\n",
        ),
    ] {
        let place = Place::new();
        let finished = run(&mut place.record(&[], "sh".as_ref(), &["-c", &script])).success();
        assert_eq!(finished.stdout, expected, "{script}");
    }
}
