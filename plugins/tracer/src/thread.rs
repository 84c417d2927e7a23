//! Each thread's tracker, from its first event to its end, and the rule that keeps it to one user.
//!
//! A signal handler may interrupt the tracker, and have instrumented functions of its own. It finds
//! the tracker held, and leaves its events for the holder. If it then jumps away or ends the process,
//! the holder never comes back, and whoever can tell that takes its place.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, compiler_fence};

use roctap_plugin_common::output;
use roctap_support::{clock, guard, with_signals_blocked};

use crate::careful::Careful;
use crate::deferred::Deferred;
use crate::event::Event;
use crate::liveness::{self, FAR_BYTES};
use crate::tracker::{Now, Tracker};
use crate::{detached, memory, plan};

/// glibc runs the destructors of a thread's keys up to this many times.
const DESTRUCTOR_ROUNDS: u8 = 4;

/// In place of a thread's state: its events are ignored, as it is starting, has ended or has no file.
const IGNORED: *mut c_void = ptr::without_provenance_mut(1);

pub struct Thread {
    /// The stack pointer of the tracker's holder, or zero.
    holder: AtomicUsize,
    deferred: Deferred,
    tracker: UnsafeCell<Tracker>,
    careful: Rc<Careful>,
    /// The word in which the function hooks keep a pointer to this.
    word: Cell<*mut *mut c_void>,
    rounds_left: Cell<u8>,
    /// In the child of a `fork`, this is the parent's, and its file is not to be touched.
    forked_ns: Cell<Option<u64>>,
}

/// Not a thread-local variable, whose first use in a library may call `malloc`.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// The state of the thread that made this process with `fork`, until that thread has a new one.
static INHERITED: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());
static HEIR: AtomicU64 = AtomicU64::new(0);

/// Tells this process from a child of `vfork`.
static PID: AtomicU32 = AtomicU32::new(0);

pub fn prepare() -> Result<(), String> {
    let mut key = 0;
    // SAFETY: `key` is valid for writing, and this library is never unloaded.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(at_thread_exit)) != 0 {
            return Err("the process has no thread key left".into());
        }
        libc::pthread_atfork(None, None, Some(in_child));
    }
    KEY.get_or_init(|| key);
    PID.store(std::process::id(), Relaxed);
    Ok(())
}

/// The state that a hook's word leads to.
///
/// # Safety
/// `value` is that of the calling thread's word or key.
#[inline(always)]
pub unsafe fn from_word<'a>(value: *mut c_void) -> Option<&'a Thread> {
    // SAFETY: any other value is the thread's state, which lasts until both are changed.
    (value > IGNORED).then(|| unsafe { &*value.cast() })
}

/// The calling thread's state, if it has recorded anything.
pub fn current<'a>() -> Option<&'a Thread> {
    // SAFETY: it is the key's value.
    unsafe { from_word(key_value()) }
}

/// Takes an event, from code whose stack pointer is about `stack`. A hook passes its word too.
pub fn deliver(event: &Event, stack: usize, word: Option<&mut *mut c_void>) {
    if key_value().is_null() && (event.begins_something() || is_heir()) {
        attach();
    }
    let Some(thread) = current() else { return };
    if let Some(word) = word.filter(|word| word.is_null()) {
        *word = key_value();
        thread.word.set(word);
    }
    if thread.try_hold(stack) || thread.take_over(event, stack) {
        thread.apply_and_release(event);
    } else if !thread.careful.is_running() && !thread.deferred.push(*event, clock::now_ns()) {
        guard(|| output::recorder().map(|recorder| recorder.count_lost()));
    }
}

/// Runs `body` on the calling thread's tracker, if it has one that is free.
pub fn with_tracker<R>(body: impl FnOnce(&mut Tracker) -> R) -> Option<R> {
    let thread = current().filter(|thread| thread.try_hold(stack_pointer()))?;
    // SAFETY: the tracker is held.
    let result = body(unsafe { thread.tracker() });
    thread.release();
    Some(result)
}

/// For the thread that ends the process. What it interrupted will not go on.
pub fn settle() {
    let is_usable = |thread: &&Thread| !thread.careful.is_running();
    if let Some(thread) = current().filter(is_usable)
        && std::process::id() == PID.load(Relaxed)
    {
        let tracker = thread.seize(stack_pointer());
        tracker.refresh();
        tracker.measure_open_calls();
        thread.release();
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let local = 0u8;
    ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl Thread {
    #[inline(always)]
    pub fn try_hold(&self, stack: usize) -> bool {
        let is_free = self.holder.load(Relaxed) == 0;
        if is_free {
            self.holder.store(stack, Relaxed);
            compiler_fence(SeqCst);
        }
        is_free
    }

    /// # Safety
    /// The caller holds the tracker, and uses this only until it releases that.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn tracker(&self) -> &mut Tracker {
        // SAFETY: there is one holder at a time.
        unsafe { &mut *self.tracker.get() }
    }

    /// The time for the holder's event, unless finding it would take a call.
    #[inline(always)]
    pub fn try_now_ns(&self) -> Option<u64> {
        let now_ns = clock::try_now_ns()?;
        compiler_fence(SeqCst);
        self.deferred.is_empty().then_some(now_ns)
    }

    #[inline(always)]
    pub fn release(&self) {
        compiler_fence(SeqCst);
        self.holder.store(0, Relaxed);
        compiler_fence(SeqCst);
        if !self.deferred.is_empty() {
            self.catch_up();
        }
    }

    /// The caller holds the tracker.
    pub fn apply_and_release(&self, event: &Event) {
        let now_ns = || {
            let now_ns = clock::now_ns();
            compiler_fence(SeqCst);
            self.deferred.first_time_ns().map_or(now_ns, |first_ns| first_ns.min(now_ns))
        };
        // SAFETY: the caller holds it.
        unsafe { self.tracker() }.apply(event, &Now::new(&now_ns));
        self.release();
    }

    #[cold]
    #[inline(never)]
    extern "C-unwind" fn catch_up(&self) {
        while !self.deferred.is_empty() && self.try_hold(stack_pointer()) {
            self.replay();
            compiler_fence(SeqCst);
            self.holder.store(0, Relaxed);
            compiler_fence(SeqCst);
        }
    }

    /// The caller holds the tracker.
    fn replay(&self) {
        while let Some((event, time_ns)) = self.deferred.pop() {
            if self.forked_ns.get().is_none() {
                // SAFETY: the caller holds it.
                unsafe { self.tracker() }.apply(&event, &Now::new(&|| time_ns));
            }
        }
    }

    /// Takes the place of a holder that a signal handler has left, or is about to.
    fn take_over(&self, event: &Event, stack: usize) -> bool {
        let holder = self.holder.load(Relaxed);
        let is_left = !self.careful.is_running()
            && match *event {
                Event::Jump(target) => liveness::has_left(holder, target),
                _ => stack.wrapping_sub(holder) < FAR_BYTES && liveness::has_left(holder, stack),
            };
        if is_left {
            self.seize(stack);
        }
        is_left
    }

    /// Holds the tracker, whose holder, if there is one, will never go on.
    #[allow(clippy::mut_from_ref)]
    fn seize(&self, stack: usize) -> &mut Tracker {
        let was_held = self.holder.swap(stack, SeqCst) != 0;
        if was_held {
            // SAFETY: it is held now.
            unsafe { self.tracker() }.recover(self.deferred.first_time_ns().unwrap_or(0));
        }
        self.replay();
        // SAFETY: as above.
        unsafe { self.tracker() }
    }

    fn point_to(&self, value: *mut c_void) {
        set_key_value(value);
        // SAFETY: the word is null or the calling thread's, and lasts as long as the thread.
        if let Some(word) = unsafe { self.word.get().as_mut() } {
            *word = value;
        }
    }
}

fn key_value() -> *mut c_void {
    // SAFETY: the key was created in `prepare`.
    KEY.get().map_or(IGNORED, |&key| unsafe { libc::pthread_getspecific(key) })
}

fn set_key_value(value: *mut c_void) {
    // SAFETY: the key was created in `prepare`.
    KEY.get().map(|&key| unsafe { libc::pthread_setspecific(key, value) });
}

fn is_heir() -> bool {
    // SAFETY: takes no argument.
    !INHERITED.load(Relaxed).is_null() && HEIR.load(Relaxed) == unsafe { libc::pthread_self() }
}

#[cold]
fn attach() {
    let start = || {
        let careful = Rc::new(Careful::new()?);
        careful.run(|_| {
            let mut tracker = Tracker::new(output::recorder()?, plan::begin(), careful.clone())?;
            output::note_event();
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
                rounds_left: Cell::new(DESTRUCTOR_ROUNDS),
                forked_ns: Cell::new(None),
            })
        })
    };
    with_signals_blocked(|_| {
        // A handler may have come first.
        if key_value().is_null() {
            guard(|| {
                set_key_value(IGNORED);
                start().map(|thread| set_key_value(Box::into_raw(thread).cast()))
            });
        }
    });
}

/// Waits for the last round, since other keys' destructors may be instrumented.
unsafe extern "C" fn at_thread_exit(value: *mut c_void) {
    set_key_value(value);
    // SAFETY: it is the key's value.
    let Some(thread) = (unsafe { from_word(value) }) else { return };
    thread.rounds_left.update(|left| left - 1);
    if thread.rounds_left.get() == 0 {
        with_signals_blocked(|_| {
            guard(|| {
                thread.seize(stack_pointer()).close_everything(&Now::new(&clock::now_ns));
                thread.point_to(IGNORED);
                // SAFETY: it is the box from `attach`, and nothing points to it now.
                drop(unsafe { Box::from_raw(value.cast::<Thread>()) });
            })
        });
    }
}

/// The inherited trackers map the parent's file, so the child must never write through them.
extern "C" fn in_child() {
    PID.store(std::process::id(), Relaxed);
    detached::after_fork();
    if let Some(thread) = current() {
        thread.forked_ns.set(Some(clock::now_ns()));
        INHERITED.store(ptr::from_ref(thread).cast_mut(), Relaxed);
        // SAFETY: takes no argument.
        HEIR.store(unsafe { libc::pthread_self() }, Relaxed);
        thread.point_to(ptr::null_mut());
    }
}
