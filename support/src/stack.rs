//! Runs code on another stack, for a thread whose own may be nearly used up.

use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};

use std::{ptr, slice};

use crate::{arena, valgrind, with_sampling_blocked, with_signals_blocked};

/// Runs something rare on a stack that is made for it, with signals blocked. If there is no memory for
/// one, it runs where it is.
#[inline(never)]
pub fn with_room<R>(body: impl FnOnce() -> R) -> R {
    /// Several times what making the process's file needs.
    const BYTES: usize = 128 << 10;
    let Some(start) = arena::map(BYTES) else { return body() };
    // SAFETY: the mapping is aligned, large enough and ours alone until it is unmapped.
    with_signals_blocked(|| unsafe {
        let stack = slice::from_raw_parts_mut(start.as_ptr().cast(), BYTES / size_of::<u128>());
        let result = run_aside(stack, body);
        arena::unmap(start.as_ptr(), BYTES);
        result
    })
}

/// Like [`run_on`], for a caller that may be on the program's alternate signal stack. The kernel would
/// take that for free once it is left, and put the sampler's signal on top of the handler's frames.
///
/// # Safety
/// As for [`run_on`], and the program's signals are blocked.
pub unsafe fn run_aside<R>(stack: &mut [MaybeUninit<u128>], body: impl FnOnce() -> R) -> R {
    const NONE: libc::stack_t =
        libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    let mut alternate = NONE;
    // SAFETY: the call only writes to the struct, and the caller vouches for the stack.
    unsafe {
        libc::syscall(libc::SYS_sigaltstack, 0_usize, &raw mut alternate);
        let is_on_it = alternate.ss_flags & libc::SS_ONSTACK != 0;
        if is_on_it { with_sampling_blocked(|| run_on(stack, body)) } else { run_on(stack, body) }
    }
}

/// Runs `body` on `stack`. A panic is passed on.
///
/// # Safety
/// `stack` is large enough for `body`.
pub unsafe fn run_on<R>(stack: &mut [MaybeUninit<u128>], body: impl FnOnce() -> R) -> R {
    extern "C" fn call(job: &mut &mut dyn FnMut()) {
        job();
    }
    let (mut body, mut outcome) = (Some(body), None);
    let mut job = || outcome = body.take().map(|body| panic::catch_unwind(AssertUnwindSafe(body)));
    let bounds = stack.as_mut_ptr_range();
    // SAFETY: the stack is aligned to 16 bytes and outlives the call, and `job` does not unwind.
    valgrind::with_stack(bounds.start.addr()..bounds.end.addr(), || unsafe {
        switch(&mut (&mut job as &mut dyn FnMut()), call, bounds.end.cast())
    });
    outcome.expect("the job has run").unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// Calls `function(job)` with `top` as the stack pointer. Unwinders can follow the frame.
#[unsafe(naked)]
unsafe extern "C" fn switch(
    job: &mut &mut dyn FnMut(),
    function: extern "C" fn(&mut &mut dyn FnMut()),
    top: *mut u8,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
