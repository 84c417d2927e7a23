//! Each thread's links, from its first to the thread's end, the process's end or a `fork`.
//!
//! A link is a few stores into a mapped chunk. Whatever needs more runs under `Careful`.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};

use roctap_plugin_common::careful::Careful;
use roctap_plugin_common::slot::{IGNORED, Slot};
use roctap_plugin_common::{memory, output, pause};
use roctap_recording::Record;
use roctap_recording::links::{Act, Link, Object};
use roctap_recording::write::Stream;
use roctap_support::{ClearedByFork, arena, clock, guard};

use crate::polls::Polls;

/// The most that a link needs besides its text.
const LINK_BYTES: usize = 160;

static SLOT: Slot<Journal> = Slot::new();

/// The process that records, or zero once it has ended. The kernel clears it in a child, which so
/// keeps out of its parent's file until our handler has run.
static PID: ClearedByFork<AtomicU32> = ClearedByFork(AtomicU32::new(0));

/// One thread's stream, and what it must remember between two callbacks.
pub struct Journal {
    /// How many HIP calls that order work are open.
    pub open_calls: Cell<u32>,
    /// How many of them wait, and so stand for every wait inside them.
    pub open_syncs: Cell<u32>,
    /// The stream of the latest `hipConfigureCall`.
    pub configured_stream: Cell<u64>,
    /// The device whose memory is being freed.
    pub freed_on: Cell<Option<u32>>,
    /// The signals of the copy that is being submitted.
    pub copy: Cell<Option<Link>>,
    /// When the thread last returned from a signal's handler, or else when it was first seen.
    pub idle_since_ns: Cell<u64>,
    pub polls: Cell<Option<Polls>>,
    stream: UnsafeCell<Option<Stream>>,
    is_writing: AtomicBool,
    is_ending: Cell<bool>,
    careful: Careful,
}

pub fn prepare() -> Result<(), String> {
    // SAFETY: the handlers are the slot's own, this library is never unloaded, and the word is atomic.
    unsafe {
        SLOT.prepare(at_thread_exit, in_child)?;
        PID.watch();
    }
    PID.0.store(std::process::id(), Relaxed);
    Ok(())
}

/// The time, and no earlier than the other thread's step that this one has just seen.
pub fn now_ns() -> u64 {
    clock::ordered_now_ns()
}

/// A link that takes no time and belongs to no call.
pub fn instant(act: Act, time_ns: u64) -> Link {
    Link { act, correlation_id: 0, begin_ns: time_ns, end_ns: time_ns, is_inferred: false }
}

/// The calling thread's journal, which is made if need be. It lasts as long as any hook runs.
pub fn current<'a>() -> Option<&'a Journal> {
    if PID.0.load(Relaxed) == 0 {
        return None;
    }
    if SLOT.value().is_null() {
        attach();
    }
    existing()
}

fn existing<'a>() -> Option<&'a Journal> {
    // SAFETY: a journal is freed only as its thread ends, when no hook is running.
    unsafe { Slot::state(SLOT.value()) }
}

/// Writes the last link, if the process has a file. This is async-signal-safe.
pub fn close() {
    // A child of `vfork` shares the word.
    if PID.0.load(Relaxed) == std::process::id() {
        if output::has_recorder() && !pause::is_paused() {
            current().inspect(|journal| journal.write_step(instant(Act::Exit, now_ns())));
        }
        PID.0.store(0, Relaxed);
    }
}

impl Journal {
    /// Writes a step of this thread, which a run of polls cannot span.
    pub fn write_step(&self, link: Link) {
        self.end_polls();
        self.write(link);
    }

    pub fn write(&self, link: Link) {
        self.write_with_text(link, &[]);
    }

    pub fn write_with_text(&self, link: Link, text: &[u8]) {
        if self.careful.is_running() {
            // Our own system calls have reached a library that locks.
            return;
        }
        if self.is_writing.load(Relaxed) {
            // A signal handler has interrupted the write.
            return output::count_lost();
        }
        self.is_writing.store(true, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: the journal is this thread's, and the flag keeps out its signal handlers.
        let stream = unsafe { &mut *self.stream.get() };
        let record = Record::Link(link, text);
        match stream {
            Some(stream) if stream.needs_only_stores(LINK_BYTES + text.len()) => {
                stream.write(&record)
            }
            _ => self.write_carefully(stream, &record),
        }
        compiler_fence(SeqCst);
        self.is_writing.store(false, Relaxed);
    }

    #[cold]
    fn write_carefully(&self, stream: &mut Option<Stream>, record: &Record) {
        let written = self.careful.attempt(|| {
            if stream.is_none() {
                // This kind starts no thread, which a hook may be unable to do.
                *stream = output::recorder().map(Stream::for_frames);
            }
            // Every shell has an exit, and that alone is no trace.
            if !matches!(record, Record::Link(Link { act: Act::Exit, .. }, _)) {
                output::note_event();
            }
            stream.as_mut().map(|stream| stream.write(record))
        });
        if written.is_none() && output::has_recorder() {
            output::count_lost();
        }
    }
}

#[cold]
fn attach() {
    let new = || {
        memory::try_box(Journal {
            open_calls: Cell::new(0),
            open_syncs: Cell::new(0),
            configured_stream: Cell::new(0),
            freed_on: Cell::new(None),
            copy: Cell::new(None),
            idle_since_ns: Cell::new(now_ns()),
            polls: Cell::new(None),
            stream: UnsafeCell::new(None),
            is_writing: AtomicBool::new(false),
            is_ending: Cell::new(false),
            careful: arena::has_room().then(Careful::new)??,
        })
    };
    SLOT.attach(|| {
        let journal = new();
        if journal.is_none() && output::has_recorder() {
            output::count_lost();
        }
        journal
    });
}

/// Waits one round, so that the other keys' destructors come before the thread's last link.
unsafe extern "C" fn at_thread_exit(value: *mut c_void) {
    // SAFETY: it is the thread's own value, which glibc has cleared.
    unsafe { SLOT.set(value) };
    let Some(journal) = existing().filter(|journal| journal.is_ending.replace(true)) else {
        return;
    };
    if PID.0.load(Relaxed) != 0 && !pause::is_paused() {
        // SAFETY: takes no argument.
        let object = unsafe { libc::pthread_self() };
        journal.write_step(instant(Act::Post { on: Object::End, object }, now_ns()));
    }
    // SAFETY: it is the box from `attach`, and nothing points to it once the slot has changed.
    guard(|| unsafe {
        SLOT.set(IGNORED);
        drop(Box::from_raw(value.cast::<Journal>()));
    });
}

/// The inherited journal maps the parent's file, so the child must never write through it.
extern "C" fn in_child() {
    if let Some(journal) = existing() {
        if journal.is_writing.load(Relaxed) {
            // SAFETY: its writer is interrupted, and this changes none of its fields.
            guard(|| unsafe { &*journal.stream.get() }.as_ref().map(Stream::forsake));
        }
        // SAFETY: null is no state.
        unsafe { SLOT.set(ptr::null_mut()) };
    }
    PID.0.store(std::process::id(), Relaxed);
}
