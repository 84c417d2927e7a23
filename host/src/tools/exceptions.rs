//! Stops a C++ exception that a tool throws, which Rust would answer by aborting the program.

use std::arch::naked_asm;
use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn _Unwind_GetLanguageSpecificData(context: *mut c_void) -> usize;
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
    fn _Unwind_DeleteException(exception: *mut c_void);
}

/// Calls a function of six word-sized arguments, and gives `false` if it threw.
///
/// # Safety
/// The arguments suit the function.
#[unsafe(naked)]
pub unsafe extern "C" fn call_catching(function: usize, arguments: &[usize; 6]) -> bool {
    naked_asm!(
        ".cfi_startproc",
        // Both addresses are 32-bit offsets. The second is where an exception lands.
        ".cfi_personality 0x1b, {personality}",
        ".cfi_lsda 0x1b, .Lroctap_caught",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "mov rax, rdi",
        "mov r10, rsi",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call rax",
        "mov eax, 1",
        "jmp 2f",
        ".Lroctap_caught:",
        "mov rdi, rax",
        "call {delete}@PLT",
        "xor eax, eax",
        "2: pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        personality = sym personality,
        delete = sym _Unwind_DeleteException,
    )
}

/// Claims every exception. The unwinding of a thread that is ending goes past.
unsafe extern "C" fn personality(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: *mut c_void,
    context: *mut c_void,
) -> c_int {
    const SEARCH_PHASE: c_int = 1;
    const HANDLER_FRAME: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const INSTALL_CONTEXT: c_int = 7;
    const CONTINUE_UNWIND: c_int = 8;
    const RAX: c_int = 0;
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the context is the unwinder's, for the frame of `call_catching`.
    unsafe {
        _Unwind_SetGR(context, RAX, exception as usize);
        _Unwind_SetIP(context, _Unwind_GetLanguageSpecificData(context));
    }
    INSTALL_CONTEXT
}
