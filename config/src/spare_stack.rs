//! Runs a parser on a stack of its own.
//!
//! The thread that first needs the settings may be one of the program's, with 16 KiB in all. Even
//! within the limits on nesting, the parsers of TOML and of patterns can use that much. A thread
//! cannot be started for them, since the caller may hold the dynamic loader's lock.

use std::panic::{self, AssertUnwindSafe};

/// Several times what an unoptimized parser needs, and below the size that `malloc` maps: freeing
/// a mapped block would change its thresholds for the program.
const BYTES: usize = 120 << 10;

pub fn run<R>(body: impl FnOnce() -> R) -> R {
    extern "C" fn call(job: &mut &mut dyn FnMut()) {
        job();
    }
    let (mut body, mut outcome) = (Some(body), None);
    let mut job = || outcome = body.take().map(|body| panic::catch_unwind(AssertUnwindSafe(body)));
    let mut stack = Box::<[u128]>::new_uninit_slice(BYTES / size_of::<u128>());
    // SAFETY: the stack is aligned to 16 bytes and outlives the call, and `job` does not unwind.
    unsafe {
        switch(&mut (&mut job as &mut dyn FnMut()), call, stack.as_mut_ptr_range().end.cast())
    };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_and_a_panic_both_come_back() {
        assert_eq!(run(|| run(|| vec![1, 2])), [1, 2]);
        let silent = || run(|| panic::resume_unwind(Box::new(7)));
        assert_eq!(panic::catch_unwind::<_, ()>(silent).unwrap_err().downcast_ref(), Some(&7));
    }
}
