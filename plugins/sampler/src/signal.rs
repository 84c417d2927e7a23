//! The signal that interrupts a thread, and the stacks that its handler runs on.
//!
//! It is the one that glibc reserves for `setuid`. glibc leaves that out of every mask and refuses it
//! in `sigaction`, so a program cannot block it, take it or see it. glibc's own uses are passed on.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, mem, slice};

use libc::{siginfo_t, stack_t, ucontext_t};
use roctap_support::{guard, signals};

use crate::threads;

pub const NUMBER: c_int = signals::SAMPLING;

/// `si_code` of a perf event that goes on, and of one that has fired its last.
const POLL_IN: c_int = 1;
const POLL_HUP: c_int = 6;

/// glibc's signal for cancellation, in a mask. It must be able to arrive in the handler, since `guard`
/// waits for one that is on its way. So a thread that is already handling it is not sampled.
const CANCEL: u64 = signals::bit(signals::CANCELLATION);

/// What sent the signal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Perf,
    Timer,
}

/// The kernel's `struct sigaction`.
#[repr(C)]
#[derive(Default)]
struct Action {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

type Handler = unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut ucontext_t);

static GLIBCS: AtomicUsize = AtomicUsize::new(0);

/// glibc installs its handler as it makes a process's second thread, so that must have been tried.
pub fn install() -> Result<(), String> {
    let change = |new: *const Action, old: *mut Action| {
        // SAFETY: each pointer is null or an action, whose mask has eight bytes.
        (unsafe { libc::syscall(libc::SYS_rt_sigaction, NUMBER, new, old, 8_usize) }) == 0
    };
    let mut old = Action::default();
    if !change(ptr::null(), &mut old) || old.handler <= libc::SIG_IGN || old.restorer == 0 {
        return Err(format!("the C library has no handler for signal {NUMBER}; it needs glibc"));
    }
    GLIBCS.store(old.handler, Relaxed);
    let flags = old.flags | (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART) as u64;
    let new = Action { handler: handle as Handler as usize, flags, mask: !CANCEL, ..old };
    change(&new, ptr::null_mut())
        .then_some(())
        .ok_or_else(|| io::Error::last_os_error().to_string())
}

/// This may be on a small stack of the program's, so it uses little before it changes stacks.
unsafe extern "C-unwind" fn handle(number: c_int, info: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the kernel passes both structs, and `install` has stored a handler.
    unsafe {
        let cause = match (*info).si_code {
            POLL_IN | POLL_HUP => Cause::Perf,
            libc::SI_TIMER => Cause::Timer,
            _ => {
                return mem::transmute::<usize, Handler>(GLIBCS.load(Relaxed))(
                    number, info, context,
                );
            }
        };
        if (&raw const (*context).uc_sigmask).cast::<u64>().read() & CANCEL == 0
            && has_glibcs_storage()
        {
            guard(|| threads::interrupt(cause, &mut *context));
        }
    }
}

/// Go without cgo points `fs` at storage of its own, and then no function of glibc's can be called. In
/// glibc's, the first and the third word both hold its address.
#[inline(always)]
fn has_glibcs_storage() -> bool {
    let (first, third): (usize, usize);
    // SAFETY: it only reads words that any user of the register has.
    unsafe {
        std::arch::asm!(
            "mov {}, qword ptr fs:[0]", "mov {}, qword ptr fs:[16]", out(reg) first, out(reg) third,
            options(nostack, readonly, preserves_flags),
        );
    }
    first != 0 && first == third
}

/// A thread's alternate signal stack, for when it has none of its own, and the stack that the
/// handler works on. They are never unmapped, and cost memory only as far as they are used.
pub struct Stacks(NonNull<c_void>);

// SAFETY: the memory belongs to the process, and `work` leaves it to its caller to keep one user.
unsafe impl Send for Stacks {}
// SAFETY: as above.
unsafe impl Sync for Stacks {}

impl Stacks {
    const GUARD_BYTES: usize = 4096;
    /// The program's own handlers may come to use it.
    const SIGNAL_BYTES: usize = 256 << 10;
    const WORK_BYTES: usize = 124 << 10;

    pub fn new() -> Option<Self> {
        let bytes = Self::GUARD_BYTES + Self::SIGNAL_BYTES + Self::WORK_BYTES;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        // SAFETY: the kernel chooses the address, and the other calls are on that new memory.
        unsafe {
            let start = libc::mmap(
                ptr::null_mut(),
                bytes,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?;
            libc::madvise(start.as_ptr(), bytes, libc::MADV_NOHUGEPAGE);
            libc::mprotect(start.as_ptr(), Self::GUARD_BYTES, libc::PROT_NONE);
            Some(Self(start))
        }
    }

    /// # Safety
    /// There is one user at a time.
    pub unsafe fn work<'a>(&self) -> &'a mut [MaybeUninit<u128>] {
        // SAFETY: that part of the mapping is aligned, and the caller vouches for the rest.
        unsafe {
            let start = self.0.byte_add(Self::GUARD_BYTES + Self::SIGNAL_BYTES).cast();
            slice::from_raw_parts_mut(start.as_ptr(), Self::WORK_BYTES / size_of::<u128>())
        }
    }

    fn alternate(&self) -> stack_t {
        let ss_sp = self.0.as_ptr().wrapping_byte_add(Self::GUARD_BYTES);
        stack_t { ss_sp, ss_flags: 0, ss_size: Self::SIGNAL_BYTES }
    }

    /// Gives it to the calling thread, unless that has one.
    pub fn offer(&self) {
        if exchange(None).ss_size == 0 {
            exchange(Some(&self.alternate()));
        }
    }

    /// The same from the handler, whose return sets the alternate stack that the context names.
    pub fn offer_in(&self, context: &mut ucontext_t) {
        if context.uc_stack.ss_size == 0 {
            context.uc_stack = self.alternate();
        }
    }

    /// Takes it from the calling thread. Gives `false` if that is running on it.
    pub fn withdraw(&self) -> bool {
        let current = exchange(None);
        if current.ss_sp != self.alternate().ss_sp {
            return true;
        }
        exchange(Some(&stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 }));
        current.ss_flags & libc::SS_ONSTACK == 0
    }
}

fn exchange(new: Option<&stack_t>) -> stack_t {
    let mut old = stack_t { ss_sp: ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    let new = new.map_or(ptr::null(), ptr::from_ref);
    // SAFETY: both structs are valid, and a stack that is installed is never unmapped.
    unsafe { libc::syscall(libc::SYS_sigaltstack, new, &raw mut old) };
    old
}
