//! Our own code under valgrind's memcheck.

use roctap_tests::{Place, counts};

use crate::compared::{Case, Recorded, source};

const FOUND_ERRORS: i32 = 77;

fn memcheck(arguments: &[&str]) -> Recorded {
    let program = source("checked.c").flags(["-finstrument-functions", "-Wno-use-after-free"]);
    let program = program.host().unwrap().compile().unwrap();
    let status = format!("--error-exitcode={FOUND_ERRORS}");
    let options = ["-q", "--vgdb=no", "--fair-sched=yes", &status, program.to_str().unwrap()];
    Case::new(xtask::setup::valgrind().unwrap(), &[&options, arguments].concat())
        .recorded(Place::new(), &[])
}

#[test]
fn memcheck_finds_no_error_in_the_host_the_preload_or_a_plugin() {
    let Recorded { behaviour, said, place } = memcheck(&[]);
    assert_eq!((behaviour.status.code(), &*behaviour.stderr), (Some(0), ""));
    let refusal = "roctap: sampler cannot start: it would upset valgrind; run the two apart";
    assert_eq!(said[0], refusal);
    let report = place.report();
    assert!(counts(&report, "api").contains(&("hipMalloc", 4007)));
    assert!(counts(&report, "functions").contains(&("make_calls", 41)));
    assert!(said.last().unwrap().contains("critical-path"), "{said:#?}");
}

#[test]
fn memcheck_does_find_one_when_our_code_is_given_freed_memory() {
    let Recorded { behaviour, .. } = memcheck(&["freed"]);
    assert_eq!(behaviour.status.code(), Some(FOUND_ERRORS));
    let mut errors = behaviour.stderr.split("Invalid read").skip(1);
    assert!(errors.any(|error| error.contains("roctap")), "{}", behaviour.stderr);
}
