//! Says which GPU work a finalizer has stopped waiting for.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use roctap_support::say;
use roctap_support::text::counted;

use super::{code_objects, completion};
use crate::tools;

const MAX_NAMED: usize = 4;

static IS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

/// Exit has several phases, and one wait in vain is enough for all.
pub fn is_given_up() -> bool {
    IS_GIVEN_UP.load(Relaxed)
}

/// Names the kernel at the head of each queue, which the others are behind.
pub fn give_up(limit: Duration, [kernels, copies]: [u64; 2]) {
    IS_GIVEN_UP.store(tools::finalization_status() != 0, Relaxed);
    let oldest = completion::oldest_in_flight().into_iter().filter_map(code_objects::kernel_name);
    let names: Vec<_> = oldest.take(MAX_NAMED).collect();
    let names: Vec<_> = names.iter().map(|name| name.trim_end_matches(".kd")).collect();
    say!(
        "gave up after {} s on {} and {} still running{}{}",
        limit.as_secs(),
        counted(kernels, "kernel", "kernels"),
        counted(copies, "copy", "copies"),
        if names.is_empty() { "" } else { ", beginning with " },
        names.join(" and "),
    );
}
