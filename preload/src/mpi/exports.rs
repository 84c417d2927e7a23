//! Every MPI function under both of its names, as one jump.
//!
//! All their arguments are integers or pointers, so nothing here needs a signature. An export's
//! *slot* is twice its operation, plus one for the `PMPI_` name. It is passed on in `eax`.

use std::arch::naked_asm;
use std::sync::atomic::AtomicPtr;

use roctap_plugin_api::mpi::FUNCTIONS;

use super::{binding, call};

pub const SLOTS: usize = 2 * FUNCTIONS.len();

/// [`unbound`], then [`traced`] or the next definition.
pub static TARGETS: [AtomicPtr<()>; SLOTS] = [const { AtomicPtr::new(unbound as *mut ()) }; _];

macro_rules! export {
    ($name:expr, $slot:expr) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn export() {
                naked_asm!(
                    ".cfi_startproc",
                    "mov eax, {slot}",
                    "jmp qword ptr [rip + {targets} + 8 * {slot}]",
                    ".cfi_endproc",
                    slot = const $slot,
                    targets = sym TARGETS,
                )
            }
        };
    };
}

macro_rules! exports {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types)]
        enum Operation { $($name),* }

        $(
            export!(stringify!($name), 2 * Operation::$name as usize);
            export!(concat!("P", stringify!($name)), 2 * Operation::$name as usize + 1);
        )*
    };
}

roctap_plugin_api::with_mpi_functions!(exports);

/// The top of the stack, once the argument registers have been saved on it.
#[repr(C)]
pub struct Entry {
    pub registers: [usize; 6],
    pub slot: usize,
    /// The return address.
    pub caller: usize,
    /// Only as many are there as the function has.
    pub further: [usize; 6],
}

macro_rules! with_entry {
    ($function:path, $($afterwards:literal),*) => {
        naked_asm!(
            ".cfi_startproc",
            "sub rsp, 56",
            ".cfi_adjust_cfa_offset 56",
            "mov [rsp], rdi",
            "mov [rsp + 8], rsi",
            "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8",
            "mov [rsp + 40], r9",
            "mov [rsp + 48], rax",
            "mov rdi, rsp",
            "call {function}",
            $($afterwards,)*
            ".cfi_endproc",
            function = sym $function,
        )
    };
}

/// Goes on to wherever [`binding::resolve`] says, as if the export had jumped there.
#[unsafe(naked)]
pub unsafe extern "C" fn unbound() {
    with_entry!(
        binding::resolve,
        "mov r11, rax",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]",
        "mov r8, [rsp + 32]",
        "mov r9, [rsp + 40]",
        "mov rax, [rsp + 48]",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "jmp r11"
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn traced() {
    with_entry!(call::trace, "add rsp, 56", ".cfi_adjust_cfa_offset -56", "ret")
}
