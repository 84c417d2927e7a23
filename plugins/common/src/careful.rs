//! Runs what is done only now and then, and makes system calls or allocates.
//!
//! Signals are blocked meanwhile, so no handler sees the work half done or jumps out of it. It has
//! a stack of its own, as a hook may be on a thread's last pages or on a small signal stack.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_support::{arena, guard, stack, with_signals_blocked};

use crate::memory;
use crate::quota::Mappings;

/// Several times what making the process's file needs.
const STACK_BYTES: usize = 96 << 10;

type Stack = [MaybeUninit<u128>; STACK_BYTES / size_of::<u128>()];

/// One thread's means of doing so.
pub struct Careful {
    stack: Box<UnsafeCell<Stack>>,
    is_running: AtomicBool,
    /// For the stack, and for the chunk that its thread writes to.
    _mappings: Mappings,
}

impl Careful {
    /// `None` if memory or mappings are short.
    pub fn new() -> Option<Self> {
        let _mappings = Mappings::take(2)?;
        // SAFETY: a stack needs no initializing.
        let stack = unsafe { memory::try_zeroed()?.assume_init() };
        Some(Self { stack, is_running: AtomicBool::new(false), _mappings })
    }

    /// If so, a hook comes from the plugin's own call of a function that the program replaces.
    pub fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    /// Keeps `errno`, and a panic gives `None`.
    #[cold]
    #[inline(never)]
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        if self.is_running() {
            return Some(body());
        }
        with_signals_blocked(|| {
            self.is_running.store(true, Relaxed);
            let body = || guard(body);
            // SAFETY: the flag keeps the stack to one user, and it is large enough.
            let result = unsafe { stack::run_aside(&mut *self.stack.get(), body) };
            self.is_running.store(false, Relaxed);
            result
        })
    }

    /// Like [`Self::run`], for work that makes the state grow. It is not begun if memory is short.
    pub fn attempt<R>(&self, body: impl FnOnce() -> Option<R>) -> Option<R> {
        self.run(|| arena::has_room().then(body)?).flatten()
    }
}
