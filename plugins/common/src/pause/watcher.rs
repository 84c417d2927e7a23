//! The keeper's thread, which wakes for the clock and to look for orders.
//!
//! It takes no signal and no descriptor. It is away during the calls that need a process with one
//! thread, and it ends with the main thread, so that it is never the last.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use roctap_recording::window::Hearing;
use roctap_support::{
    ThreadKey, clock, futex, guard, has_main_thread_ended, helper, thread_id, wait_until,
};

use super::keeper;
use super::latch::Latch;
use super::peers::{self, Message};

const NAME: &CStr = c"roctap-window";

const STACK_BYTES: usize = 512 << 10;

/// It may be waiting for a file server.
const STOP_LIMIT: Duration = Duration::from_secs(1);

/// It checks this often that the main thread has not ended unannounced.
const LONGEST_SLEEP_NS: u64 = 1_000_000_000;

/// In [`THREAD`], until the thread has put its id there.
const STARTING: u32 = u32::MAX;

/// The process whose state this is, which a child of `vfork` is not. Zero except in the keeper.
static PROCESS: AtomicU32 = AtomicU32::new(0);
/// That of the last thread that was started, or zero.
static THREAD: AtomicU32 = AtomicU32::new(0);
static IS_WANTED: AtomicBool = AtomicBool::new(false);
static MUST_STOP: AtomicBool = AtomicBool::new(false);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);
/// The thread sleeps on this.
static NUDGES: AtomicU32 = AtomicU32::new(0);
/// How many calls are under way that it must be away for. The holder may stop or start it.
static CALLS_ALONE: Latch<u32> = Latch::new(0);
/// Its destructor runs as the main thread ends.
static KEY: ThreadKey = ThreadKey::new();

pub(super) fn prepare() {
    unsafe extern "C" fn at_main_thread_end(_: *mut c_void) {
        guard(|| {
            end();
            keeper::note_deaf();
        });
    }
    extern "C" fn in_child() {
        THREAD.store(0, SeqCst);
        guard(|| CALLS_ALONE.with(|calls| *calls = 0));
        PROCESS.store(std::process::id(), SeqCst);
    }
    PROCESS.store(std::process::id(), SeqCst);
    // SAFETY: the destructor has no use for its argument, and this library is never unloaded.
    unsafe {
        KEY.create(at_main_thread_end);
        libc::pthread_atfork(None, None, Some(in_child));
    }
    watch_main_thread();
}

/// Whether this process has one, or has had to send it away.
pub(super) fn is_wanted() -> bool {
    IS_WANTED.load(SeqCst) && (THREAD.load(SeqCst) != 0 || HAS_ENDED.load(SeqCst))
}

pub(super) fn start() {
    IS_WANTED.store(true, SeqCst);
    with_calls(|calls| (*calls == 0).then(spawn));
}

/// Ends it, as another thread does its work.
pub(super) fn dismiss() {
    IS_WANTED.store(false, SeqCst);
    with_calls(|_| stop());
}

/// Ends it for good.
pub(super) fn end() {
    with_calls(|_| {
        HAS_ENDED.store(true, SeqCst);
        stop();
    });
}

/// Ends it until each such call has had its [`come_back`].
pub(super) fn step_aside() {
    with_calls(|calls| {
        *calls += 1;
        stop();
    });
}

/// This also gives the child of a `fork` its thread.
pub(super) fn come_back() {
    with_calls(|calls| {
        let is_after_fork = *calls == 0;
        *calls = calls.saturating_sub(1);
        if *calls == 0 && IS_WANTED.load(SeqCst) {
            is_after_fork.then(keeper::show_if_held);
            spawn();
        }
    });
}

/// Has it look at the clock again.
pub(super) fn nudge() {
    NUDGES.fetch_add(1, SeqCst);
    futex(&NUDGES, libc::FUTEX_WAKE, 1, None);
}

fn with_calls<R>(body: impl FnOnce(&mut u32) -> R) {
    // Its own calls may reach the program's code, which must not have it wait for itself.
    if PROCESS.load(SeqCst) == std::process::id() && THREAD.load(SeqCst) != thread_id() {
        CALLS_ALONE.with(body);
    }
}

fn watch_main_thread() {
    if thread_id() == std::process::id() {
        KEY.set(ptr::dangling_mut());
    }
}

fn spawn() {
    if HAS_ENDED.load(SeqCst) {
        return;
    }
    // One that was slow to stop may go on after all.
    MUST_STOP.store(false, SeqCst);
    if !is_gone() {
        return;
    }
    watch_main_thread();
    THREAD.store(STARTING, SeqCst);
    // SAFETY: the routine has no use for its argument.
    let is_started = unsafe { helper::spawn(serve, ptr::null_mut(), STACK_BYTES) };
    if !is_started {
        THREAD.store(0, SeqCst);
    }
    let hearing = if is_started { keeper::hearing(Hearing::Listening) } else { Hearing::Deaf };
    peers::tell(Message::Hearing(hearing, keeper::poll_ns()));
    // AddressSanitizer holds locks as it sets a thread up, and a `fork` just then would copy them.
    wait_until(STOP_LIMIT, || THREAD.load(SeqCst) != STARTING);
}

/// Returns once the kernel no longer counts the thread.
fn stop() {
    MUST_STOP.store(true, SeqCst);
    nudge();
    if wait_until(STOP_LIMIT, is_gone) {
        THREAD.store(0, SeqCst);
    }
}

fn is_gone() -> bool {
    match THREAD.load(SeqCst) {
        0 => true,
        STARTING => false,
        // SAFETY: signal 0 only asks whether the thread exists.
        thread => unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, 0) != 0 },
    }
}

extern "C" fn serve(_: *mut c_void) -> *mut c_void {
    helper::begin(NAME);
    THREAD.store(thread_id(), SeqCst);
    guard(work);
    ptr::null_mut()
}

fn work() {
    loop {
        let nudges = NUDGES.load(SeqCst);
        if MUST_STOP.load(SeqCst) {
            return;
        }
        let sleep_ns = keeper::tick().saturating_sub(clock::now_ns());
        let sleep = Duration::from_nanos(sleep_ns.min(LONGEST_SLEEP_NS));
        let limit =
            libc::timespec { tv_sec: sleep.as_secs() as _, tv_nsec: sleep.subsec_nanos().into() };
        futex(&NUDGES, libc::FUTEX_WAIT, nudges, Some(limit));
        // The key misses a main thread that ends in some other way.
        if has_main_thread_ended() {
            return keeper::note_deaf();
        }
    }
}
