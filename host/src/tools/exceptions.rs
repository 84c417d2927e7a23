//! Stops an exception that a tool throws, which would otherwise end the program or unwind it.
//!
//! Rust cannot catch another language's exception, so the frames that do are in assembly. The tool's
//! own destructors have run by the time that it lands there.

use std::arch::naked_asm;
use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::mem::transmute;

use roctap_support::{guard, link_map, say};

use super::discovery::library_of;
use crate::sync::{Opaque, Shared};

const MAX_ARGUMENTS: usize = 10;

/// The start of the unwinder's `_Unwind_Exception`.
#[repr(C)]
struct Exception {
    /// Eight characters: four for the vendor and four for the language.
    class: u64,
    cleanup: usize,
}

/// It is returned in `rax` and `rdx`.
#[repr(C)]
struct Outcome {
    value: usize,
    exception: *mut Exception,
}

unsafe extern "C" {
    fn _Unwind_GetLanguageSpecificData(context: *mut c_void) -> usize;
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
    fn _Unwind_DeleteException(exception: *mut Exception);
}

/// Calls a function whose arguments and result are words or less. Gives `None` if it threw.
///
/// # Safety
/// The arguments suit the function.
pub unsafe fn call_catching<const N: usize>(function: usize, given: [usize; N]) -> Option<usize> {
    const { assert!(N <= MAX_ARGUMENTS) };
    let mut arguments = [0; MAX_ARGUMENTS];
    arguments[..N].copy_from_slice(&given);
    // SAFETY: the caller vouches for the arguments, and those beyond them are ignored.
    unsafe {
        let Outcome { value, exception } = call(function, &arguments);
        if exception.is_null() {
            return Some(value);
        }
        dispose_of(exception);
    }
    None
}

/// The same for a tool's callback. An exception is reported, once for each library.
///
/// # Safety
/// The arguments suit the function.
pub unsafe fn call_back<const N: usize>(function: usize, arguments: [usize; N]) -> Option<i32> {
    // SAFETY: the caller vouches for them.
    let value = unsafe { call_catching(function, arguments) };
    if value.is_none() {
        complain(function);
    }
    value.map(|value| value as i32)
}

#[cold]
fn complain(callback: usize) {
    static SAID: Shared<BTreeSet<String>> = Shared::new(BTreeSet::new());
    guard(|| {
        let library = library_of(callback);
        if SAID.with(|said| said.insert(library.clone())) {
            say!(
                "the tool in {library} threw an exception from a callback, and may have missed events"
            );
        }
    });
}

/// Ends a C++ exception as a `catch` would, so that `std::uncaught_exceptions` stops counting it. Any
/// other is left alone, as Rust aborts if its panic is deleted.
#[cold]
unsafe fn dispose_of(exception: *mut Exception) {
    // SAFETY: the exception has landed here, and the functions are those of the runtime that threw it.
    guard(|| unsafe {
        if (*exception).class.to_be_bytes()[4..7] != *b"C++" {
            return;
        }
        let functions = link_map::in_object_at((*exception).cleanup, |runtime| {
            runtime.symbol(c"__cxa_begin_catch").zip(runtime.symbol(c"__cxa_end_catch"))
        });
        let Some((begin, end)) = functions else { return _Unwind_DeleteException(exception) };
        transmute::<usize, unsafe extern "C" fn(*mut Exception) -> *mut c_void>(begin)(exception);
        transmute::<usize, unsafe extern "C" fn()>(end)();
    });
}

/// A tracing callback and its data, behind a frame that catches.
#[repr(C)]
struct Shield(usize, Opaque);

/// What to call in place of a tracing callback, and with which data. The frame that catches takes 15
/// instructions, so only code that has a C++ runtime gets it.
pub fn shield(callback: usize, data: Opaque) -> (usize, Opaque) {
    let may_throw = |object: &link_map::Object| {
        let needs_runtime = object.needs("libstdc++") || object.needs("libc++");
        Some(needs_runtime || object.symbol(c"__cxa_throw").is_some())
    };
    if link_map::in_object_at(callback, may_throw) != Some(true) {
        return (callback, data);
    }
    let shield = Box::into_raw(Box::new(Shield(callback, data)));
    (call_shielded as *const () as usize, Opaque(shield.cast()))
}

/// A tracing callback: the user's data is in `rdi`, the shield in `rsi`, and eight words on the stack.
#[unsafe(naked)]
unsafe extern "C" fn call_shielded() {
    unsafe extern "C" fn landed(shield: &Shield, exception: *mut Exception) {
        // SAFETY: it comes from the unwinder.
        unsafe { dispose_of(exception) };
        complain(shield.0);
    }
    naked_asm!(
        ".cfi_startproc",
        // Both addresses are 32-bit offsets. The second is where an exception lands.
        ".cfi_personality 0x1b, {personality}",
        ".cfi_lsda 0x1b, .Lroctap_shielded",
        "push rsi",
        ".cfi_adjust_cfa_offset 8",
        ".rept 8",
        "push qword ptr [rsp + 72]",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rax, [rsi]",
        "mov rsi, [rsi + 8]",
        "call rax",
        "2: add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "ret",
        ".cfi_adjust_cfa_offset 72",
        ".Lroctap_shielded:",
        "mov rdi, [rsp + 64]",
        "mov rsi, rdx",
        "call {landed}",
        "jmp 2b",
        ".cfi_endproc",
        personality = sym personality,
        landed = sym landed,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn call(function: usize, arguments: &[usize; MAX_ARGUMENTS]) -> Outcome {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_personality 0x1b, {personality}",
        ".cfi_lsda 0x1b, .Lroctap_caught",
        "mov rax, rdi",
        "mov r10, rsi",
        // The first only aligns the stack.
        ".irp word, 0, 9, 8, 7, 6",
        "push qword ptr [r10 + 8 * \\word]",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call rax",
        "xor edx, edx",
        ".Lroctap_caught:",
        "add rsp, 40",
        ".cfi_adjust_cfa_offset -40",
        "ret",
        ".cfi_endproc",
        personality = sym personality,
    )
}

/// Claims every exception, and passes it in `rdx`. The unwinding of a thread that is ending goes past.
unsafe extern "C" fn personality(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: *mut Exception,
    context: *mut c_void,
) -> c_int {
    const SEARCH_PHASE: c_int = 1;
    const HANDLER_FRAME: c_int = 4;
    const HANDLER_FOUND: c_int = 6;
    const INSTALL_CONTEXT: c_int = 7;
    const CONTINUE_UNWIND: c_int = 8;
    const RDX: c_int = 1;
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the context is the unwinder's, for one of the two frames above.
    unsafe {
        _Unwind_SetGR(context, RDX, exception as usize);
        _Unwind_SetIP(context, _Unwind_GetLanguageSpecificData(context));
    }
    INSTALL_CONTEXT
}
