//! Each thread's stream, from its first event to its end.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_recording::write::Stream;
use roctap_support::{ClearedByFork, ThreadKey, clock, guard, stack, thread_word};

use crate::{gpu, memory, output, pause};

thread_word!(mod own_stream: Stream);

/// Its destructor unmaps the stream of a thread that ends.
static KEY: ThreadKey = ThreadKey::new();

/// `false` in a child that still has its parent's streams.
static ARE_OWN: ClearedByFork<AtomicBool> = ClearedByFork(AtomicBool::new(false));

/// Sets up the handlers for the end of a thread and for `fork`.
pub fn prepare() {
    unsafe extern "C" fn at_thread_exit(_: *mut c_void) {
        let stream = own_stream::get();
        own_stream::set(ptr::null_mut());
        if !stream.is_null() {
            // SAFETY: it is the box that `start` made, and nothing else points to it now.
            guard(|| drop(unsafe { Box::from_raw(stream) }));
        }
    }
    ARE_OWN.0.store(true, Relaxed);
    clock::restart_in_children();
    // SAFETY: the flag is atomic, the destructor has no use for its argument, and this library is
    // never unloaded.
    unsafe {
        ARE_OWN.watch();
        KEY.create(at_thread_exit);
        libc::pthread_atfork(None, None, Some(after_fork));
    }
}

/// The inherited streams map the parent's file, so the child must never touch them.
extern "C" fn after_fork() {
    ARE_OWN.0.store(true, Relaxed);
    // A thread's first use of the word may call `malloc`, and end the process if that fails.
    if KEY.get().is_none_or(|value| !value.is_null()) {
        own_stream::set(ptr::null_mut());
    }
    guard(output::after_fork);
}

/// Does what the handler would have, after `_Fork` or the bare system call.
#[inline]
pub fn notice_fork() {
    if !ARE_OWN.0.load(Relaxed) && KEY.get().is_some() {
        after_fork();
    }
}

/// Runs `write` on the thread's stream if it has one. `write` must not panic, and must write only
/// with a time from `clock::try_now_ns`, which gives none to a child that has not been noticed.
#[inline(always)]
pub fn try_with<R>(write: impl FnOnce(&mut Stream) -> Option<R>) -> Option<R> {
    // SAFETY: the stream is this thread's, and a host does not run one callback inside another.
    write(unsafe { own_stream::get().as_mut() }?)
}

/// Runs `write` on the thread's stream, which is started if need be. This keeps `errno`.
pub fn with<R>(write: impl FnOnce(&mut Stream) -> R) -> Option<R> {
    let write = || {
        notice_fork();
        if own_stream::get().is_null() && !output::has_failed() {
            start();
        }
        try_with(|stream| Some(write(stream)))
    };
    guard(write).flatten()
}

#[cold]
fn start() -> Option<()> {
    // A signal handler may have come first.
    stack::with_room(|| if own_stream::get().is_null() { make() } else { None })?;
    pause::expect_orders();
    Some(())
}

#[inline(never)]
fn make() -> Option<()> {
    let output = output::current()?;
    let recorder = output.recorder()?;
    let Some(room) = memory::try_zeroed() else {
        recorder.count_lost();
        return None;
    };
    let mut stream = Box::write(room, Stream::new(recorder));
    if output.note_first_stream() {
        gpu::write_agents(&mut stream);
    }
    own_stream::set(Box::into_raw(stream));
    KEY.set(own_stream::get().cast());
    Some(())
}
