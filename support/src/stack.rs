//! Runs code on another stack, for a thread whose own may be nearly used up.

use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};

use crate::valgrind;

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
