//! Waits inside allocators, signal handlers, children and sanitized programs.

use std::path::PathBuf;

use roctap_recording::links::{Act, Object};
use roctap_tests::{Place, list, program, release, run};

use crate::threads::{assert_every_wait_has_a_waker, body};
use crate::traced::Traced;

fn awkward(flags: &[&str]) -> PathBuf {
    program("links/awkward.c").flags(flags).compile().unwrap()
}

/// Three threads meet 2000 times. No thread of a plugin has a link.
#[track_caller]
fn assert_crowd(traced: &Traced, other_threads: usize) {
    let count = |wanted: Object| {
        let acts = traced.links.values().flatten().map(|(link, _)| link.act);
        acts.filter(|act| matches!(act, Act::Wait { on, .. } if *on == wanted)).count()
    };
    assert_eq!(
        [Object::Barrier, Object::Start, Object::End].map(count),
        [6000, 3 + other_threads, 3]
    );
    assert_eq!((traced.links.len(), traced.is_complete), (4 + other_threads, true));
}

#[test]
fn hooks_never_call_malloc_and_fit_the_smallest_stack() {
    assert_crowd(&Traced::scenario(&awkward(&["-DOWN_MALLOC"]), &[], "crowd"), 0);
    assert_crowd(&Traced::scenario(&awkward(&[]), &["--profile=full"], "crowd"), 0);
}

#[test]
fn a_lock_inside_malloc_and_a_post_in_a_handler_are_recorded() {
    for (name, object) in [("in_malloc", "Mutex heap"), ("in_handler", "Condition semaphore")] {
        let traced = Traced::scenario(&awkward(&["-DOWN_MALLOC"]), &[], name);
        assert_every_wait_has_a_waker(&traced);
        assert_eq!(body(&traced, "main"), [format!("post {object}")]);
        assert_eq!(body(&traced, "worker"), [format!("wait {object}")]);
    }
}

#[test]
fn jemalloc_works_before_and_after_ours() {
    let (jemalloc, preload) =
        (xtask::setup::jemalloc().unwrap(), release().join("libroctap_preload.so"));
    for order in [[&*jemalloc, &preload], [&preload, &jemalloc]] {
        let place = Place::new();
        let mut command = place.command(awkward(&[]), &["crowd"]);
        command.env("LD_PRELOAD", list(&order)).env("ROCTAP_CONFIG", "critical-path");
        assert_crowd(&Traced::of(&place, command.env("ROCTAP_OUTPUT", "run")), 0);
    }
}

#[test]
fn sanitizers_work_and_report_nothing() {
    for flags in [
        &["-fsanitize=address"][..],
        &["-fsanitize=address", "-static-libasan"],
        &["-fsanitize=thread"],
        &["-fsanitize=thread", "-static-libtsan"],
    ] {
        println!("{flags:?}");
        let traced = Traced::scenario(&awkward(flags), &[], "crowd");
        assert!(!traced.stderr.contains("Sanitizer"), "{}", traced.stderr);
        // Only there does the sanitizer's own thread come through the preload.
        assert_crowd(&traced, flags.contains(&"-static-libtsan").into());
    }
}

#[test]
fn a_child_never_writes_to_its_parents_file() {
    let place = Place::new();
    let finished =
        run(&mut place.record_with("critical-path", &[], &awkward(&[]), &["children"])).success();
    for process in ["main", "child"] {
        let traced = Traced::read(&place, &finished, process);
        assert_eq!(traced.texts(process), ["wait Barrier barrier", "wait Barrier barrier", "Exit"]);
        assert_eq!((traced.links.len(), traced.is_complete), (1, true));
    }
}
