//! Finds out whether the caller is a signal handler that has interrupted `malloc`.
//!
//! While a process has one thread, glibc's allocator takes no lock, so such a handler may `fork` or set
//! its user. Crash handlers do. A thread of roctap's would take that from the program. One with threads
//! of its own never had it, and pays nothing here.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use roctap_support::{guard, link_map, signals, stack, with_signals_blocked};

use crate::{bare_fork, originals};

/// Who has made threads in this image, as bits.
static MAKERS: AtomicU8 = AtomicU8::new(0);
const ROCTAP: u8 = 1;
const PROGRAM: u8 = 2;

/// glibc's exported functions jump to others that lie just before them.
const INTERNAL_BYTES: usize = 12 << 10;

/// Where the allocator's functions begin.
static ALLOCATOR: OnceLock<[RangeInclusive<usize>; 7]> = OnceLock::new();

/// glibc's `_Fork`, or ours before 2.34, if the allocator is glibc's too.
static LOCKLESS_FORK: OnceLock<Option<extern "C" fn() -> c_int>> = OnceLock::new();

pub fn note_thread(is_ours: bool) {
    let maker = if is_ours { ROCTAP } else { PROGRAM };
    if MAKERS.load(Relaxed) & maker == 0 {
        MAKERS.fetch_or(maker, Relaxed);
    }
}

/// Finds the allocator, which takes a lock.
pub fn prepare() {
    let is_glibcs = originals::is_malloc_glibcs();
    LOCKLESS_FORK.get_or_init(|| {
        is_glibcs.then_some(())?;
        let Some(address) = originals::address(c"_Fork") else { return bare_fork::find() };
        // SAFETY: this is its type.
        Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> c_int>(address) })
    });
    ALLOCATOR.get_or_init(|| {
        let before = if is_glibcs { INTERNAL_BYTES } else { 0 };
        [
            c"malloc",
            c"free",
            c"calloc",
            c"realloc",
            c"memalign",
            c"aligned_alloc",
            c"posix_memalign",
        ]
        .map(|name| link_map::find(name).unwrap_or(0))
        .map(|start| start.saturating_sub(before)..=start)
    });
}

/// Whether it is, in a program that would have one thread without roctap.
pub fn is_in_malloc() -> bool {
    // A handler runs with its signal blocked, unless it has asked otherwise.
    MAKERS.load(Relaxed) == ROCTAP && signals::blocked() != 0 && search_stack() == Some(true)
}

/// What to call in place of `fork`, if that would deadlock. It runs no `pthread_atfork` handler.
pub fn lockless_fork() -> Option<extern "C" fn() -> c_int> {
    LOCKLESS_FORK.get()?.filter(|_| is_in_malloc())
}

#[derive(Default)]
#[repr(C)]
struct Search {
    frames: u32,
    is_past_handler: bool,
    is_found: bool,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, &mut Search) -> c_int,
        search: &mut Search,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: &mut c_int) -> usize;
    fn _Unwind_GetRegionStart(context: *mut c_void) -> usize;
}

/// The unwinder needs more than a crash handler's stack may have left.
fn search_stack() -> Option<bool> {
    struct Spare(UnsafeCell<[MaybeUninit<u128>; 2048]>, AtomicBool);
    // SAFETY: the flag keeps the stack to one user.
    unsafe impl Sync for Spare {}
    static SPARE: Spare =
        Spare(UnsafeCell::new([MaybeUninit::uninit(); _]), AtomicBool::new(false));

    let mut search = Search::default();
    with_signals_blocked(|| {
        (!SPARE.1.swap(true, Acquire)).then_some(())?;
        // SAFETY: the flag is ours, and the stack is several times too large.
        guard(|| unsafe {
            stack::run_aside(&mut *SPARE.0.get(), || _Unwind_Backtrace(visit, &mut search))
        });
        SPARE.1.store(false, Release);
        Some(search.is_found)
    })
}

unsafe extern "C" fn visit(context: *mut c_void, search: &mut Search) -> c_int {
    /// Far more than a handler and the allocator have.
    const MAX_FRAMES: u32 = 64;
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    let mut is_interrupted = 0;
    // SAFETY: the context is the unwinder's.
    let function = unsafe {
        _Unwind_GetIPInfo(context, &mut is_interrupted);
        _Unwind_GetRegionStart(context)
    };
    search.frames += 1;
    search.is_past_handler |= is_interrupted != 0;
    search.is_found = search.is_past_handler
        && ALLOCATOR.get().into_iter().flatten().any(|starts| starts.contains(&function));
    if search.is_found || search.frames == MAX_FRAMES { STOP } else { GO_ON }
}
