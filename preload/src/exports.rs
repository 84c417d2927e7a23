//! Every HIP, ROCTx and RCCL function, as one jump through its table.
//!
//! Nothing here knows a signature. Until a table is bound, each of its slots leads to
//! [`unbound`], which keeps the argument registers while [`binding::resolve`] runs.

#![allow(non_snake_case)]

use std::arch::naked_asm;
use std::ffi::CStr;
use std::sync::atomic::AtomicPtr;

use roctap_plugin_api::operations::{HIP_RUNTIME, OPERATIONS, TABLES, index};
use roctap_support::c_name;

use crate::binding;

/// Stands for any table, as none is longer than HIP's.
static UNBOUND: [unsafe extern "C" fn(); HIP_RUNTIME.size / 8] = [unbound; _];

/// The table that calls go through, for each of [`TABLES`].
pub static CURRENT: [AtomicPtr<usize>; TABLES.len()] =
    [const { AtomicPtr::new((&raw const UNBOUND).cast_mut().cast()) }; _];

macro_rules! export {
    ($table:expr, $index:expr, $offset:expr, $symbol:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol() {
            naked_asm!(
                ".cfi_startproc",
                "mov eax, {index}",
                "mov r11, qword ptr [rip + {current} + 8 * {table}]",
                "jmp qword ptr [r11 + {offset}]",
                ".cfi_endproc",
                index = const $index,
                current = sym CURRENT,
                table = const $table,
                offset = const $offset,
            )
        }
    };
}

macro_rules! exports {
    ($table:literal; $($index:literal $offset:literal $symbol:ident;)*) => {
        $(export!($table, $index, $offset, $symbol);)*
    };
}

include!("generated.rs");

/// Older headers declare these with C++ linkage, and rocBLAS and MIOpen launch through them.
macro_rules! cpp_names {
    ($($operation:ident $symbol:ident;)*) => {
        $(export!(0, index::$operation, 8 * (index::$operation + 1), $symbol);)*

        /// The names under which a runtime may export an operation.
        pub fn symbols(operation: usize) -> impl Iterator<Item = &'static CStr> {
            let cpp_name = match operation {
                $(index::$operation => Some(c_name!($symbol)),)*
                _ => None,
            };
            [OPERATIONS[operation].symbol].into_iter().chain(cpp_name)
        }
    };
}

cpp_names! {
    hipExtModuleLaunchKernel _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j;
    hipHccModuleLaunchKernel _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_;
}

/// Entered from an export, with the operation's index in `eax`. No operation has more than two
/// floating-point arguments.
#[unsafe(naked)]
pub unsafe extern "C" fn unbound() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 88",
        ".cfi_adjust_cfa_offset 88",
        "movaps [rsp], xmm0",
        "movaps [rsp + 16], xmm1",
        "mov [rsp + 32], rdi",
        "mov [rsp + 40], rsi",
        "mov [rsp + 48], rdx",
        "mov [rsp + 56], rcx",
        "mov [rsp + 64], r8",
        "mov [rsp + 72], r9",
        "mov edi, eax",
        "call {resolve}",
        "movaps xmm0, [rsp]",
        "movaps xmm1, [rsp + 16]",
        "mov rdi, [rsp + 32]",
        "mov rsi, [rsp + 40]",
        "mov rdx, [rsp + 48]",
        "mov rcx, [rsp + 56]",
        "mov r8, [rsp + 64]",
        "mov r9, [rsp + 72]",
        "add rsp, 88",
        ".cfi_adjust_cfa_offset -88",
        "jmp rax",
        ".cfi_endproc",
        resolve = sym binding::resolve,
    )
}
