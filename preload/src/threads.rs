//! Tells the listeners of each new thread.
//!
//! With no listener, a call is passed on as it came. With one, a new thread begins in
//! [`trampoline`], which jumps to the program's routine and so leaves no frame on its stack. Nothing
//! here calls `malloc` or `free`, which would give the thread an arena of glibc's. Once [`prepare`]
//! has run, nothing takes a lock either.

use std::alloc::{GlobalAlloc, Layout};
use std::arch::naked_asm;
use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use roctap_plugin_api::dependencies::ROCTAP_ON_THREAD_START;
use roctap_plugin_api::program::*;
use roctap_support::{arena, guard, helper};

use crate::originals::Next;
use crate::{interrupted, listeners, waits};

static PTHREAD_CREATE: Next = Next::new(c"pthread_create");
static THRD_CREATE: Next = Next::new(c"thrd_create");

/// Finds the next definitions, which takes a lock.
pub fn prepare() {
    for next in [&PTHREAD_CREATE, &THRD_CREATE] {
        next.address();
    }
    interrupted::prepare();
}

/// What a thread is to run. It is returned in `rax` and `rdx`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Start {
    routine: usize,
    argument: usize,
}

/// Carries a [`Start`] to the new thread. It is free while the routine is zero.
#[derive(Default)]
struct Parcel {
    routine: AtomicUsize,
    argument: AtomicUsize,
    /// Joins the creator's post to the new thread's wait. Zero if there was no post.
    ticket: AtomicUsize,
}

/// Leak checkers and garbage collectors search static data, so they find an argument that is on its
/// way. The arena serves when more threads than this have yet to run.
static PARCELS: [Parcel; 256] = [const {
    let [routine, argument, ticket] = [const { AtomicUsize::new(0) }; 3];
    Parcel { routine, argument, ticket }
}; _];

impl Parcel {
    fn pack(start: Start) -> Option<*const Self> {
        let claim = |parcel: &&Self| {
            parcel.routine.load(Relaxed) == 0
                && parcel.routine.compare_exchange(0, start.routine, Acquire, Relaxed).is_ok()
        };
        let parcel = PARCELS.iter().find(claim).or_else(|| {
            // SAFETY: the layout has a size, and zeros are a free parcel.
            unsafe { arena::Allocator.alloc_zeroed(Layout::new::<Self>()).cast::<Self>().as_ref() }
                .filter(claim)
        })?;
        parcel.argument.store(start.argument, Relaxed);
        parcel.ticket.store(post_start(start), Relaxed);
        Some(parcel)
    }

    /// # Safety
    /// `parcel` comes from [`Self::pack`], and is not used again.
    unsafe fn unpack(parcel: *const Self) -> Start {
        // SAFETY: the caller vouches for it, and what is not static is the arena's.
        unsafe {
            let argument = (*parcel).argument.swap(0, Relaxed);
            let routine = (*parcel).routine.swap(0, Release);
            if !PARCELS.as_ptr_range().contains(&parcel) {
                arena::Allocator.dealloc(parcel.cast_mut().cast(), Layout::new::<Self>());
            }
            Start { routine, argument }
        }
    }
}

fn post_start(start: Start) -> usize {
    static LAST_TICKET: AtomicUsize = AtomicUsize::new(0);
    if !waits::are_heard() {
        return 0;
    }
    let ticket = LAST_TICKET.fetch_add(1, Relaxed) + 1;
    waits::post(ROCTAP_ON_THREAD_START, ticket, start.routine);
    ticket
}

/// Calls `create`, which gives zero if it has made a thread, with the start that announces it.
#[inline(always)]
fn announced(start: Start, create: impl FnOnce(Start) -> c_int) -> c_int {
    let is_wanted = (listeners::exist() || waits::are_heard()) && start.routine != 0;
    let Some(parcel) = is_wanted.then(|| Parcel::pack(start)).flatten() else {
        return create(start);
    };
    let routine = trampoline as *const () as usize;
    let result = create(Start { routine, argument: parcel as usize });
    if result != 0 {
        // SAFETY: no thread has it.
        unsafe { Parcel::unpack(parcel) };
    }
    result
}

#[unsafe(naked)]
unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call {announce}",
        "pop rdi",
        ".cfi_adjust_cfa_offset -8",
        "mov rdi, rdx",
        "jmp rax",
        ".cfi_endproc",
        announce = sym announce,
    )
}

unsafe extern "C" fn announce(parcel: *const Parcel) -> Start {
    // SAFETY: the parcel was packed for this thread.
    let (ticket, start) = unsafe { ((*parcel).ticket.load(Relaxed), Parcel::unpack(parcel)) };
    if ticket != 0 {
        waits::Wait::begin(ROCTAP_ON_THREAD_START, ticket, start.routine).end(true, 0);
    }
    tell(ROCTAP_PROGRAM_THREAD, start.routine as _);
    start
}

/// The guard keeps a request to cancel the thread for the program's own first cancellation point.
pub fn tell(kind: u32, function: *const c_void) {
    let event = roctap_program_event_t { function, ..roctap_program_event_t::new(kind) };
    guard(|| listeners::tell(|| Some(event)));
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn pthread_create(
    thread: *mut c_void,
    attributes: *const c_void,
    routine: usize,
    argument: usize,
) -> c_int {
    type Create = unsafe extern "C-unwind" fn(*mut c_void, *const c_void, usize, usize) -> c_int;
    // SAFETY: the attributes are the caller's.
    interrupted::note_thread(unsafe { helper::is_ours(attributes.cast()) });
    // SAFETY: the next definition has this type, and is given the program's own arguments.
    announced(Start { routine, argument }, |start| unsafe {
        let next = transmute::<usize, Create>(PTHREAD_CREATE.address());
        next(thread, attributes, start.routine, start.argument)
    })
}

/// glibc's does not go through `pthread_create`. Other libraries' do, and some of those report
/// success with another number, so they are left alone.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thrd_create(
    thread: *mut c_void,
    routine: usize,
    argument: usize,
) -> c_int {
    type Create = unsafe extern "C-unwind" fn(*mut c_void, usize, usize) -> c_int;
    const THRD_ERROR: c_int = 2;
    // SAFETY: as in `pthread_create`. Before 2.28, glibc has no such function.
    let create = |start: Start| unsafe {
        let next = transmute::<usize, Option<Create>>(THRD_CREATE.address());
        next.map_or(THRD_ERROR, |next| next(thread, start.routine, start.argument))
    };
    interrupted::note_thread(false);
    let start = Start { routine, argument };
    if THRD_CREATE.is_glibcs() { announced(start, create) } else { create(start) }
}
