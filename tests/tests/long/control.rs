//! `roctap ctl`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use roctap_tests::{Place, counts, run};
use serde_json::json;

use crate::driven::{ALL_FOUR, Driven, calls};

#[test]
fn it_starts_and_stops_all_four_plugins() {
    let mut driven = Driven::start(&[ALL_FOUR, "api_trace.start_paused=true"]);
    for _ in 0..2 {
        driven.tell("mark unseen 5, spin unseen 60, brief x 2");
        assert_eq!(driven.order("start"), "roctap: recording started in 1 process\n");
        driven.tell("mark seen 7, spin seen 60, brief x 1");
        assert_eq!(driven.order("stop"), "roctap: recording stopped in 1 process\n");
    }
    let text = driven.ctl(&["status"]).success().stdout;
    assert!(text.starts_with("Standing order: stop\n") && text.contains("paused (ctl)"), "{text}");
    let report = driven.finish();
    assert_eq!(counts(&report, "ranges"), [("brief", 2), ("seen", 14)]);
    assert_eq!(
        ["leaf", "spin_seen", "spin_unseen"].map(|it| calls(&report, "functions", it)),
        [16, 2, 0]
    );
    assert_eq!(report["processes"][0]["window_count"], 2);
    let stacks = fs::read_to_string(driven.place.export("folded")).unwrap();
    assert!(stacks.contains("spin_seen") && !stacks.contains("spin_unseen"), "{stacks}");
    assert_eq!(crate::flight::thread_starts(&driven), 2);
}

#[test]
fn it_stops_a_gpu_program_that_was_recorded_with_no_setting() {
    let mut driven = Driven::on_gpu(&[]);
    driven.tell("step kept 2");
    driven.order("stop");
    driven.tell("early x 4, poll x 9, sync x 1");
    driven.order("start");
    driven.tell("step kept 1, poll x 5, sync x 1");
    let report = driven.finish();
    assert_eq!(counts(&report, "kernels"), [("timed_late(unsigned int)", 3)]);
    assert_eq!(calls(&report, "api", "hipGetDeviceCount"), 5);
}

#[test]
fn a_stop_outlasts_the_programs_resume_and_a_start_ends_any_pause() {
    let mut driven = Driven::start(&["window.delay_s=1e9", "window.range=never"]);
    driven.tell("pause");
    driven.wait_for_pause(&["roctx", "delay", "range"]);
    driven.order("start");
    driven.tell("mark seen, pause, mark unseen, resume, mark seen");
    driven.order("stop");
    driven.tell("resume, mark unseen");
    assert_eq!(counts(&driven.finish(), "ranges"), [("seen", 2)]);
}

#[test]
fn the_order_reaches_processes_that_come_later() {
    // This one has no thread yet, and looks when it first calls a runtime.
    let mut driven = Driven::start(&[]);
    assert_eq!(driven.status()["processes"][0]["state"], "idle");
    driven.order("stop");
    driven.tell("mark unseen, spawn");
    driven.tell("mark unseen, fork");
    driven.tell("mark unseen");
    assert_eq!(driven.order("start"), "roctap: recording started in 3 processes\n");
    driven.tell("mark forked 2, spawn");
    driven.tell("mark spawned 3");
    assert_eq!(counts(&driven.finish(), "ranges"), [("forked", 2), ("spawned", 3)]);

    let late = driven.ctl(&["stop"]);
    assert!(
        late.status.code() == Some(3) && late.stderr.contains("no process is writing"),
        "{late:?}"
    );
    run(&mut driven.place.record(&["--force"], "true".as_ref(), &[])).success();
    assert_eq!(driven.status(), json!({"order": null, "processes": []}));
}

#[test]
fn it_says_which_process_has_not_followed() {
    let mut driven = Driven::start(&["window.ctl=false"]);
    let deaf = driven.ctl(&["stop"]);
    assert!(
        deaf.status.code() == Some(3) && deaf.stderr.contains("`window.ctl` is off"),
        "{deaf:?}"
    );
    driven.tell("mark seen");
    assert_eq!(counts(&driven.finish(), "ranges"), [("seen", 1)]);

    // The function tracer starts no thread unasked.
    for (settings, status) in
        [(&["plugins=tracer"][..], 3), (&["plugins=tracer", "window.ctl=true"], 0)]
    {
        let mut driven = Driven::start(settings);
        driven.tell("spin seen 1");
        assert_eq!(driven.ctl(&["stop", "--timeout", "200"]).status.code(), Some(status));
        driven.tell("spin seen 1");
        assert_eq!(
            calls(&driven.finish(), "functions", "spin_seen"),
            if status == 0 { 1 } else { 2 }
        );
    }

    let mut driven = Driven::start(&["api_trace.start_paused=true", "window.poll_s=3600"]);
    let slow = driven.ctl(&["start", "--timeout", "0"]);
    assert!(
        slow.stderr.starts_with("roctap: recording started in only 0 of 1 process"),
        "{slow:?}"
    );
    assert!(slow.status.code() == Some(3) && slow.stderr.contains("did not answer"), "{slow:?}");
    driven.finish();
}

#[test]
fn the_thread_gives_way_to_unshare_and_setuid_and_never_holds_up_the_exit() {
    for plugins in ["plugins=api-trace", "plugins=tracer", "plugins=critical-trace", ALL_FOUR] {
        let mut driven = Driven::start(&[plugins, "api_trace.start_paused=true"]);
        assert!(driven.tell("unshare, setuid").contains("unshare 0\n"), "{plugins}");
        driven.order("start");
        driven.tell("pthread_exit");
        assert_eq!(driven.finish()["processes"][0]["complete"], true, "{plugins}");
    }
}

#[test]
fn an_order_that_others_could_have_given_is_not_followed() {
    let mut driven = Driven::start(&[]);
    let control = driven.place.path("run/control");
    fs::write(&control, [0; 2]).unwrap();
    fs::set_permissions(&control, Permissions::from_mode(0o666)).unwrap();
    driven.tell("spawn, mark seen");
    driven.order("stop");
    driven.tell("mark unseen");
    assert_eq!(fs::metadata(&control).unwrap().mode() & 0o777, 0o600);
    assert_eq!(counts(&driven.finish(), "ranges"), [("seen", 1)]);
}

#[test]
fn only_the_owner_of_a_recording_may_give_an_order() {
    let place = Place::new();
    let refusal = |directory: &str| {
        let refused = run(&mut place.roctap(&["ctl", directory, "start"]));
        assert_eq!(refused.status.code(), Some(1), "{refused:?}");
        refused.stderr
    };
    run(&mut place.record(&[], "true".as_ref(), &[])).success();
    fs::write(place.path("notes"), "kept").unwrap();
    symlink(place.path("notes"), place.path("run/control")).unwrap();
    assert!(refusal("run").contains("cannot give the order"));
    assert_eq!(fs::read(place.path("notes")).unwrap(), b"kept");
    fs::remove_file(place.path("run/control")).unwrap();
    assert!(refusal("absent").contains("cannot read absent"));
    assert!(refusal("notes").contains("not a directory"));
    fs::create_dir_all(place.path("other/things")).unwrap();
    assert!(refusal("other").contains("holds no recording"));

    // Only root can give a directory away. Anyone else can point to one of root's.
    let theirs = if chown(place.path("run"), Some(65534), None).is_ok() { "run" } else { "/usr" };
    assert!(refusal(theirs).contains("only its owner may control it"));
    assert!(!place.path("run/control").exists());
}
