//! Checks the source of the lock-free cores with `loom`, over interleavings and memory orderings.

pub(crate) mod atomics;
mod containers;
mod lanes;
mod publication;

use loom::cell::UnsafeCell;

/// What the lanes' source imports.
mod sync {
    pub(crate) use crate::atomics;
    pub use crate::lanes::pool::{Pool, Pooled};
}

/// Data that is not itself synchronized, so that `loom` reports any race on it.
#[derive(Default)]
struct Plain(UnsafeCell<usize>);

// SAFETY: `loom` runs one thread at a time, and fails the test on an unordered access.
unsafe impl Sync for Plain {}

impl Plain {
    fn get(&self) -> usize {
        // SAFETY: as above.
        self.0.with(|value| unsafe { *value })
    }

    fn set(&self, new: usize) {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { *value = new });
    }
}

fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Runs `body` under every schedule with up to three preemptions, on a stack with room for a page.
fn check(body: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    let roomy = || loom::thread::Builder::new().stack_size(1 << 17);
    model.check(move || roomy().spawn(body).unwrap().join().unwrap());
}
