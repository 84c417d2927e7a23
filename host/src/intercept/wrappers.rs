//! The code that stands in a table's slot.
//!
//! Each operation has an entry in assembly and a typed wrapper. The entry tests for listeners and
//! otherwise jumps straight on, in three instructions whatever the arguments are. There is a copy
//! of it for each instance of a table, which tells the shared wrapper its number in a vector
//! register that no argument uses.

#![allow(non_snake_case)]

use std::arch::naked_asm;
use std::ffi::{c_char, c_void};
use std::mem::{MaybeUninit, transmute};
use std::sync::atomic::{AtomicUsize, Ordering::Acquire};

use roctap_plugin_api::operations::{self, COUNT, Table};
use roctap_plugin_api::{abi, args};

use super::call;
use super::operation::Operation;
use crate::tracing::listeners;

/// How many tables of one kind can be wrapped.
pub const INSTANCES: usize = 4;
const ENTRY_BYTES: usize = 48;

/// The function that each entry goes on to.
pub static NEXT: [[AtomicUsize; INSTANCES]; COUNT] =
    [const { [const { AtomicUsize::new(0) }; INSTANCES] }; COUNT];

/// The address to put in the slot of a table's `id`th operation.
pub fn entry(table: &Table, id: usize, instance: usize) -> usize {
    let entries = match *table {
        operations::HIP_RUNTIME => HIP_RUNTIME::ENTRIES,
        operations::HIP_COMPILER => HIP_COMPILER::ENTRIES,
        operations::HSA_CORE => HSA_CORE::ENTRIES,
        operations::HSA_AMD_EXT => HSA_AMD_EXT::ENTRIES,
        operations::HSA_IMAGE_EXT => HSA_IMAGE_EXT::ENTRIES,
        operations::HSA_FINALIZE_EXT => HSA_FINALIZE_EXT::ENTRIES,
        operations::MARKER_CORE => MARKER_CORE::ENTRIES,
        operations::MARKER_CONTROL => MARKER_CONTROL::ENTRIES,
        operations::MARKER_NAME => MARKER_NAME::ENTRIES,
        _ => RCCL::ENTRIES,
    };
    entries[id] as usize + instance * ENTRY_BYTES
}

/// What a wrapper keeps on its stack. Tools see only the payload, so they cannot change the call.
#[repr(C)]
struct Locals<P, A, R> {
    payload: P,
    arguments: A,
    result: R,
}

macro_rules! wrappers {
    ($table:ident, $payload:ident;
     $($index:literal $name:ident $register:literal ($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        mod $table {
            use super::*;

            pub const ENTRIES: &[unsafe extern "C" fn()] = &[$($name),*];

            $(
                #[unsafe(naked)]
                unsafe extern "C" fn $name() {
                    naked_asm!(
                        ".cfi_startproc",
                        "2:",
                        ".irp instance, 0, 1, 2, 3",
                        ".org 2b + \\instance * {entry_bytes}, 0xcc",
                        "cmp qword ptr [rip + {listeners} + 8 * {index}], 0",
                        "jne 3f",
                        "jmp qword ptr [rip + {next} + 8 * ({instances} * {index} + \\instance)]",
                        "3:",
                        ".if \\instance",
                        "mov r11d, \\instance",
                        concat!("movd ", $register, ", r11d"),
                        ".else",
                        concat!("xorps ", $register, ", ", $register),
                        ".endif",
                        "jmp {wrapper}",
                        ".endr",
                        ".cfi_endproc",
                        index = const $index,
                        instances = const INSTANCES,
                        entry_bytes = const ENTRY_BYTES,
                        listeners = sym listeners::CURRENT,
                        next = sym NEXT,
                        wrapper = sym typed::$name,
                    )
                }
            )*

            mod typed {
                use super::super::*;

                $(
                    pub unsafe extern "C-unwind" fn $name($($argument: $type,)* instance: f32) -> $result {
                        type Frame = Locals<abi::$payload, args::$name, $result>;
                        const OPERATION: Operation = Operation::new(&operations::$table, $index, proceed);

                        #[allow(unused_variables)]
                        unsafe extern "C-unwind" fn proceed(frame: *mut c_void, instance: usize) {
                            let frame = frame.cast::<Frame>();
                            // SAFETY: the frame is the wrapper's. The next function came from this
                            // operation's slot, so it has this signature, and its result fits.
                            unsafe {
                                let next = NEXT[$index].get_unchecked(instance).load(Acquire);
                                let next = transmute::<usize, unsafe extern "C-unwind" fn($($type),*) -> $result>(next);
                                let result = next($((*frame).arguments.$argument),*);
                                (&raw mut (*frame).payload.retval).cast::<$result>().write(result);
                                (&raw mut (*frame).result).write(result);
                            }
                        }

                        let mut frame = MaybeUninit::<Frame>::uninit();
                        let (frame, arguments) = (frame.as_mut_ptr(), args::$name { $($argument),* });
                        // SAFETY: the arguments fit their union. The entry passes an instance that
                        // exists, and `trace` calls `proceed` once, which sets the result.
                        unsafe {
                            (&raw mut (*frame).payload.size).write(size_of::<abi::$payload>() as u64);
                            (&raw mut (*frame).payload.args).cast::<args::$name>().write(arguments);
                            (&raw mut (*frame).payload.retval).write(Default::default());
                            (&raw mut (*frame).arguments).write(arguments);
                            call::trace(frame.cast(), instance.to_bits() as usize, &OPERATION);
                            (*frame).result
                        }
                    }
                )*
            }
        }
    };
}

include!("generated.rs");
