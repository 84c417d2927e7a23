//! Programs that set their user and groups.

use crate::sampled::{BOTH, scenario};

#[test]
fn a_thread_with_rights_of_its_own_may_set_the_user_and_groups() {
    scenario(&[BOTH], "identities.c", "differing").assert_path("main;differing;sleep_ms");
}

#[test]
fn calls_that_overlap_or_follow_vfork_leave_one_sampler_thread() {
    let sampled = scenario(&[BOTH], "identities.c", "overlapping");
    assert_eq!(sampled.assert_path("main;overlapping;sleep_ms").said("threads"), 2.0);
}
