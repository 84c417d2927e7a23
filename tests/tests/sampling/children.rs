//! The first moments of a forked child.

use crate::sampled::{BOTH, FASTEST, build, sample, scenario};

#[test]
fn a_child_is_sampled_though_its_allocator_is_locked_across_the_fork() {
    let program = build("children.c").flags(["-DOWN_ALLOCATOR"]).compile().unwrap();
    let sampled = sample(&[BOTH], &program, &["every_way"]);
    for way in ["fork", "forkpty", "daemon"] {
        sampled.assert_path(&format!("main;every_way;after_{way}"));
    }
}

#[test]
fn a_child_that_cannot_make_its_file_says_so_and_goes_on() {
    let sampled = scenario(&[FASTEST], "children.c", "without_a_directory");
    assert!(sampled.finished.stderr.contains("nothing is recorded: cannot write to"));
    assert_eq!(sampled.files().len(), 1);
}

#[test]
fn a_child_has_one_file_whichever_plugin_makes_it() {
    let sampled = scenario(&[FASTEST], "children.c", "marking");
    assert_eq!(sampled.files().len() as f64, sampled.said("children") + 1.0);
    let processes = sampled.report()["processes"].as_array().unwrap();
    assert_eq!(processes.len(), sampled.files().len());
    assert!(processes.iter().all(|process| process["complete"] == true));
}

#[test]
fn a_leak_checker_finds_nothing_in_a_child() {
    let flags = ["-fsanitize=address", "-static-libasan"];
    let program = build("children.c").flags(flags).compile().unwrap();
    let stderr = sample(&[FASTEST], &program, &["descending"]).finished.stderr;
    assert!(!stderr.contains("ERROR: LeakSanitizer"));
}
