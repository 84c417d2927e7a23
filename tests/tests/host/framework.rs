//! A HIP program with a profiler of its own, recorded on the virtual GPU.

use std::process::Command;

use roctap_tests::{Place, counts, program, run};

/// What the profiler prints for the program's two kernels.
pub const FIRST: &str = "_Z11timed_firstj.kd on GPU 0 of 2 for 2000000 ns";
pub const SECOND: &str = "_Z12timed_secondj.kd on GPU 1 of 2 for 3000000 ns";

/// `habit` is one of `client.c`, and `ending` one of `client_user.hip`.
pub fn command(place: &Place, habit: &str, ending: &str) -> Command {
    let client = program("client.c").shared().host().unwrap().compile().unwrap();
    let user = program("client_user.hip").flags([client]).compile().unwrap();
    let mut command = place.record(&["--virtual-gpu"], &user, &[ending]);
    command.env("HABIT", habit);
    command
}

/// Asserts that roctap's own tracer has recorded both kernels.
#[track_caller]
pub fn assert_recorded(place: &Place) {
    let kernels = [("timed_first(unsigned int)", 1), ("timed_second(unsigned int)", 1)];
    assert_eq!(counts(&place.report(), "kernels"), kernels);
}

/// The lines of a profiler with this habit, which has not disturbed roctap's own tracer.
#[track_caller]
pub fn lines(habit: &str) -> Vec<String> {
    let place = Place::new();
    let stdout = run(&mut command(&place, habit, "return")).success().stdout;
    assert_recorded(&place);
    stdout.lines().map(String::from).collect()
}
