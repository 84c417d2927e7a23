//! ROCTx for a program that loads no library of that name.
//!
//! The functions only keep the counts that callers expect. Tools see the calls through the table.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_plugin_api::operations::{MARKER_CORE, RCCL, index};

thread_local! {
    static DEPTH: Cell<i32> = const { Cell::new(0) };
}

/// Our definition of an operation, if it is one of ROCTx's. Each ignores what it does not need.
pub fn built_in(operation: usize) -> Option<usize> {
    let function = match operation {
        index::roctxRangePushA => push as *const (),
        index::roctxRangePop => pop as *const (),
        index::roctxRangeStartA => start as *const (),
        index::roctxGetThreadId => get_thread_id as *const (),
        _ if (MARKER_CORE.first..RCCL.first).contains(&operation) => succeed as *const (),
        _ => return None,
    };
    Some(function as usize)
}

/// The level of the new range, from 0.
extern "C" fn push() -> i32 {
    DEPTH.replace(DEPTH.get().saturating_add(1))
}

/// The level of the range that ended, or -1 if none was open.
extern "C" fn pop() -> i32 {
    let level = DEPTH.get() - 1;
    DEPTH.set(level.max(0));
    level
}

extern "C" fn start() -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    NEXT_ID.fetch_add(1, Relaxed)
}

extern "C" fn get_thread_id(id: Option<&mut u64>) -> i32 {
    id.map_or(-1, |id| {
        *id = roctap_support::thread_id().into();
        0
    })
}

extern "C" fn succeed() -> i32 {
    0
}
