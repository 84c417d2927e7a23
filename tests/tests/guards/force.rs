//! `record` removes a recording only with `--force`, and never anything else.

use std::fs;
use std::os::unix::fs::symlink;

use roctap_recording::read::process_files;
use roctap_tests::{Place, run};

use crate::{as_rank, assert_refused, put, roctap, tree};

#[test]
fn a_file_that_only_has_the_name_of_ours_stops_the_command_before_anything_is_removed() {
    for name in ["run/control", "run/zz.roctap", "run/zz.roctap/notes"] {
        let place = Place::new();
        run(&mut roctap(&place, "record -o run true")).success();
        put(&place, name, "mine");
        let before = tree(&place.root());
        for words in ["record -o run --force true", "record -o run true", "env -o run --force"] {
            assert_refused(
                roctap(&place, words),
                "has the name of a recording's file, but is none",
            );
            assert_eq!(tree(&place.root()), before, "{words}");
        }
        assert_refused(as_rank(roctap(&place, "record -o run --force true")), "but is none");
        assert!(before.iter().all(|path| path.exists()));
    }
}

#[test]
fn a_file_called_control_is_neither_removed_nor_taken_for_an_order() {
    let place = Place::new();
    put(&place, "debian/control", "Source: app");
    assert_refused(roctap(&place, "record -o debian true"), "debian/control has the name");
    assert_refused(roctap(&place, "ctl debian stop"), "something other than an order");
    assert_eq!(fs::read(place.path("debian/control")).unwrap(), b"Source: app");
    put(&place, "zeros/control", &format!("{}data", "\0".repeat(8192)));
    assert_refused(roctap(&place, "record -o zeros true"), "zeros/control has the name");
}

#[test]
fn a_program_that_cannot_run_costs_no_recording() {
    let place = Place::new();
    run(&mut roctap(&place, "record -o run true")).success();
    put(&place, "text", "");
    let before = tree(&place.root());
    for (program, status) in [("./absent", 127), ("absent", 127), ("./text", 126), ("./run", 126)] {
        let refused = run(&mut roctap(&place, &format!("record -o run --force {program}")));
        assert_eq!((refused.status.code(), &tree(&place.root())), (Some(status), &before));
    }
}

#[test]
fn force_removes_renamed_and_damaged_files_and_links_but_not_what_those_lead_to() {
    let place = Place::new();
    for directory in ["run", "kept"] {
        run(&mut roctap(&place, &format!("record -o {directory} true"))).success();
    }
    let only_file = |directory| process_files(&place.path(directory)).unwrap().remove(0);
    fs::rename(only_file("run"), place.path("run/renamed.roctap")).unwrap();
    put(&place, "run/node-boot-1-2-0.roctap", "damaged");
    put(&place, "kept/gpu/sys/devices/virtual/kfd/file", "");
    symlink(only_file("kept"), place.path("run/linked.roctap")).unwrap();
    symlink(only_file("kept"), place.path("run/control")).unwrap();
    symlink("../kept/gpu", place.path("run/virtual-gpu")).unwrap();
    let kept = tree(&place.path("kept"));
    run(&mut roctap(&place, "env -o run --force")).success();
    assert_eq!(tree(&place.path("run")), [place.path("run/virtual-gpu")]);
    assert_eq!(tree(&place.path("kept")), kept);
}
