//! The count of inits, in one word for the process.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

const UNUSED: i64 = 0;
/// Begun by a push. It counts as one init, until an explicit one takes its place.
const IMPLICIT: i64 = -1;
/// The last finalize has come, and no init since.
const OVER: i64 = -2;

/// One of the above, or the number of explicit inits that are not yet finalized.
static STATE: AtomicI64 = AtomicI64::new(UNUSED);

/// Initializes if nothing has.
#[inline(always)]
pub fn admits_push() -> bool {
    if STATE.load(Relaxed) == UNUSED {
        let _ = STATE.compare_exchange(UNUSED, IMPLICIT, Relaxed, Relaxed);
    }
    STATE.load(Relaxed) != OVER
}

pub fn is_initialized() -> bool {
    !matches!(STATE.load(Relaxed), UNUSED | OVER)
}

pub fn init() {
    let _ = STATE.fetch_update(Relaxed, Relaxed, |state| Some(state.max(0) + 1));
}

/// Gives whether this was the last.
pub fn finalize() -> bool {
    let before = STATE.fetch_update(Relaxed, Relaxed, |state| match state {
        UNUSED | OVER => None,
        IMPLICIT | 1 => Some(OVER),
        count => Some(count - 1),
    });
    matches!(before, Ok(IMPLICIT | 1))
}
