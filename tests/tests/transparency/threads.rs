//! What roctap's own threads, and its memory for the program's, could take from a program.

use std::fs;

use roctap_tests::{Place, release, run};

use crate::compared::{Case, source, total};

fn handler(name: &str) -> Case {
    Case::new(source("handlers.c").compile().unwrap(), &[name])
}

#[test]
fn a_crash_handler_may_set_the_user_and_fork_while_malloc_is_locked() {
    let recorded = handler("crash").compare(libc::SIGABRT, "a debugger");
    assert!(recorded.behaviour.stderr.contains("double free"));
}

#[test]
fn a_handlers_child_may_go_back_into_malloc() {
    handler("timer").compare(0, "40 children");
}

#[test]
fn outside_malloc_a_handlers_fork_runs_the_programs_fork_handlers() {
    handler("elsewhere").compare(0, "1 prepared");
}

#[test]
fn a_program_may_take_the_thread_register_from_glibc() {
    let program = source("own_storage.c").flags(["-fno-stack-protector"]).compile().unwrap();
    Case::new(program, &[]).compare(0, "survived");
}

#[test]
fn a_helper_thread_has_a_stack_beside_8_mib_of_thread_local_storage() {
    let program = source("large_tls.c").host().unwrap().compile().unwrap();
    assert_eq!(run(&mut Place::new().command(program, &[])).success().stdout, "3 records\n");
}

#[test]
fn the_plugins_leave_the_program_most_of_its_mappings() {
    const LIMIT: u64 = 2048;
    let place = Place::new();
    fs::write(place.path("limit"), LIMIT.to_string()).unwrap();
    let script = "mount --bind limit /proc/sys/vm/max_map_count && exec \"$@\"";
    let mut command =
        place.command("unshare", &["--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    command.arg(release().join("roctap")).args(["record", "-o", "run", "--profile", "full"]);
    command.arg("--").arg(source("crowd.c").compile().unwrap());
    let finished = run(command.arg("600")).success();
    // The rest is for what the libraries map once.
    assert!(finished.stdout.trim().parse::<u64>().unwrap() < LIMIT / 4 + 100, "{finished:?}");
    // The sampler and the critical trace follow every thread, the main one included.
    let followed = [LIMIT / 32, LIMIT / 16];
    for threads in followed {
        let warning = format!("can follow only {threads} threads");
        assert!(finished.stderr.contains(&warning), "{finished:?}");
    }
    assert_eq!(total(&place.report(), "lost_events"), 2 * 601 - followed.iter().sum::<u64>());
}
