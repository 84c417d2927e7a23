//! A thread's state, from its first event to its end, the process's end or a `fork`.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use roctap_plugin_common::careful::Careful;
use roctap_plugin_common::slot::{IGNORED, Slot};
use roctap_plugin_common::{memory, output, pause, streams};
use roctap_support::{arena, clock, guard, with_signals_blocked};

use super::{Thread, stack_pointer};
use crate::deferred::Deferred;
use crate::event::Event;
use crate::tracker::{Now, Tracker};
use crate::{detached, generation, plan, started};

/// glibc runs the destructors of a thread's keys up to this many times.
const DESTRUCTOR_ROUNDS: u8 = 4;

static SLOT: Slot<Thread> = Slot::new();

/// The state of the thread that made this process with `fork`, until that thread has a new one.
static INHERITED: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());
static HEIR: AtomicU64 = AtomicU64::new(0);

/// Tells this process from a child of `vfork`.
static PID: AtomicU32 = AtomicU32::new(0);

pub fn prepare() -> Result<(), String> {
    // SAFETY: the handlers are the slot's own, and this library is never unloaded.
    unsafe { SLOT.prepare(at_thread_exit, in_child) }?;
    PID.store(std::process::id(), Relaxed);
    Ok(())
}

/// The state that a hook's word leads to.
///
/// # Safety
/// `value` is that of the calling thread's word or slot.
#[inline(always)]
pub unsafe fn from_word<'a>(value: *mut c_void) -> Option<&'a Thread> {
    // SAFETY: the thread's state lasts until both are changed.
    unsafe { Slot::state(value) }
}

/// The calling thread's state, if it has recorded anything.
pub fn current<'a>() -> Option<&'a Thread> {
    // SAFETY: it is the slot's value.
    unsafe { from_word(SLOT.value()) }
}

/// The same, which is made if the event needs it. A hook's word is given a pointer to it.
pub fn for_event<'a>(event: &Event, word: Option<&mut *mut c_void>) -> Option<&'a Thread> {
    notice_fork();
    let mut value = SLOT.value();
    if value.is_null() && (event.begins_something() || is_heir()) {
        attach();
        value = SLOT.value();
    }
    // SAFETY: it is the slot's value.
    let thread = unsafe { from_word(value) }?;
    if let Some(word) = word.filter(|word| word.is_null()) {
        *word = value;
        thread.word.set(word);
    }
    Some(thread)
}

/// For the thread that ends the process. What it interrupted will not go on.
pub fn settle() {
    let is_usable = |thread: &&Thread| !thread.careful.is_running();
    if let Some(thread) = current().filter(is_usable)
        && std::process::id() == PID.load(Relaxed)
    {
        thread.seize(stack_pointer()).settle();
        thread.release();
    }
}

impl Thread {
    /// `value` is null or [`IGNORED`].
    fn point_to(&self, value: *mut c_void) {
        // SAFETY: neither is a state.
        unsafe { SLOT.set(value) };
        // SAFETY: the word is null or the calling thread's, and lasts as long as the thread.
        if let Some(word) = unsafe { self.word.get().as_mut() } {
            *word = value;
        }
    }
}

fn is_heir() -> bool {
    // SAFETY: takes no argument.
    !INHERITED.load(Relaxed).is_null() && HEIR.load(Relaxed) == unsafe { libc::pthread_self() }
}

#[cold]
fn attach() {
    let start = || {
        let careful = arena::has_room().then(Careful::new)?.map(Rc::new)?;
        careful.attempt(|| {
            let mut tracker = Tracker::new(output::recorder()?, plan::begin(), careful.clone())?;
            output::note_event();
            pause::note_busy();
            let inherited =
                if is_heir() { INHERITED.swap(ptr::null_mut(), Relaxed) } else { ptr::null_mut() };
            // SAFETY: an inherited state is never freed, and nothing holds it any more.
            if let Some(old) = unsafe { inherited.as_ref() } {
                // SAFETY: as above.
                tracker.inherit(unsafe { old.tracker() }, old.forked_ns.get()?);
            }
            memory::try_box(Thread {
                holder: AtomicUsize::new(0),
                deferred: Deferred::default(),
                tracker: UnsafeCell::new(tracker),
                careful: careful.clone(),
                word: Cell::new(ptr::null_mut()),
                own_calls: Cell::new(0),
                rounds: Cell::new(0),
                forked_ns: Cell::new(None),
            })
        })
    };
    SLOT.attach(|| {
        let thread = start();
        if thread.is_none() {
            output::count_lost();
        }
        thread
    });
}

/// Other keys' destructors may be instrumented, so this waits for a round in which no hook has run. It
/// cannot simply wait for the last, as the thread's first hook may have been in one of them.
unsafe extern "C" fn at_thread_exit(value: *mut c_void) {
    // SAFETY: it is the thread's own value, which glibc has cleared.
    unsafe { SLOT.set(value) };
    // SAFETY: it is the slot's value.
    let Some(thread) = (unsafe { from_word(value) }) else { return };
    thread.rounds.update(|rounds| rounds + 1);
    // SAFETY: the word is null or the calling thread's.
    let was_hooked = unsafe { thread.word.get().as_mut() }
        .is_some_and(|word| !std::mem::replace(word, ptr::null_mut()).is_null());
    if !was_hooked && thread.rounds.get() > 1 || thread.rounds.get() == DESTRUCTOR_ROUNDS {
        with_signals_blocked(|| {
            guard(|| {
                thread.seize(stack_pointer()).close_everything(&Now::new(&clock::now_ns));
                thread.point_to(IGNORED);
                // SAFETY: it is the box from `attach`, and nothing points to it now.
                drop(unsafe { Box::from_raw(value.cast::<Thread>()) });
            })
        });
    }
}

/// Does what the handler would have, after `_Fork` or the bare system call.
pub fn notice_fork() {
    if generation::current() == generation::FORKED {
        with_signals_blocked(|| {
            streams::notice_fork();
            in_child();
        });
    }
}

/// The inherited trackers map the parent's file, so the child must never write through them.
extern "C" fn in_child() {
    generation::restart();
    PID.store(std::process::id(), Relaxed);
    detached::after_fork();
    started::after_fork();
    if let Some(thread) = current() {
        if thread.holder.load(Relaxed) != 0 {
            // SAFETY: its holder is interrupted, and this changes none of its fields.
            guard(|| unsafe { thread.tracker() }.forsake());
        }
        thread.forked_ns.set(Some(clock::now_ns()));
        INHERITED.store(ptr::from_ref(thread).cast_mut(), Relaxed);
        // SAFETY: takes no argument.
        HEIR.store(unsafe { libc::pthread_self() }, Relaxed);
        thread.point_to(ptr::null_mut());
    }
}
