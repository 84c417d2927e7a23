//! `loom`'s atomics in the shape that the containers need: made by a `const fn`, and valid as zeros.
//!
//! One comes into being at its first use, which must be ordered before every other. Under
//! [`weakened`], all are relaxed, to show that a check can fail.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use loom::sync::atomic::AtomicU64 as Model;

pub type AtomicBool = Atomic<bool>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicPtr<T> = Atomic<*mut T>;

thread_local!(static IS_WEAKENED: Cell<bool> = const { Cell::new(false) });

pub fn weakened(check: fn()) {
    IS_WEAKENED.set(true);
    check();
}

fn or_relaxed(order: Ordering) -> Ordering {
    if IS_WEAKENED.get() { Ordering::Relaxed } else { order }
}

pub trait Word: Copy {
    fn pack(self) -> u64;
    fn unpack(word: u64) -> Self;
}

macro_rules! word {
    ($([$($generic:ident)?] $type:ty: |$word:ident| $unpack:expr;)*) => {$(
        impl<$($generic)?> Word for $type {
            fn pack(self) -> u64 {
                self as _
            }

            fn unpack($word: u64) -> Self {
                $unpack
            }
        }
    )*};
}

word! {
    [] bool: |word| word != 0;
    [] u64: |word| word;
    [T] *mut T: |word| word as _;
}

pub struct Atomic<W>(W, Cell<Option<&'static Model>>);

// SAFETY: `loom` runs all its threads on one real one.
unsafe impl<W> Send for Atomic<W> {}
// SAFETY: as above.
unsafe impl<W> Sync for Atomic<W> {}

impl<W: Word> Atomic<W> {
    pub const fn new(value: W) -> Self {
        Self(value, Cell::new(None))
    }

    fn model(&self) -> &Model {
        let model = self.1.get().unwrap_or_else(|| Box::leak(Box::new(Model::new(self.0.pack()))));
        self.1.set(Some(model));
        model
    }

    pub fn load(&self, order: Ordering) -> W {
        W::unpack(self.model().load(or_relaxed(order)))
    }

    /// `loom` may order a plain store between another thread's swap and the value that the swap read,
    /// which no machine does.
    pub fn store(&self, value: W, order: Ordering) {
        self.swap(value, order);
    }

    pub fn swap(&self, value: W, order: Ordering) -> W {
        W::unpack(self.model().swap(value.pack(), or_relaxed(order)))
    }

    pub fn compare_exchange(&self, old: W, new: W, set: Ordering, get: Ordering) -> Result<W, W> {
        let (set, get) = (or_relaxed(set), or_relaxed(get));
        let outcome = self.model().compare_exchange(old.pack(), new.pack(), set, get);
        outcome.map(W::unpack).map_err(W::unpack)
    }

    pub fn fetch_update(
        &self,
        set: Ordering,
        get: Ordering,
        mut change: impl FnMut(W) -> Option<W>,
    ) -> Result<W, W> {
        let change = |word| change(W::unpack(word)).map(W::pack);
        let outcome = self.model().fetch_update(or_relaxed(set), or_relaxed(get), change);
        outcome.map(W::unpack).map_err(W::unpack)
    }
}

impl<W: Word> From<W> for Atomic<W> {
    fn from(value: W) -> Self {
        let atomic = Self::new(value);
        atomic.model();
        atomic
    }
}

impl<W: Word> Default for Atomic<W> {
    fn default() -> Self {
        W::unpack(0).into()
    }
}
