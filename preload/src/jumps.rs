//! Tells the listeners where `longjmp` is about to go.
//!
//! The next definition is reached by a jump, as `__longjmp_chk` and the sanitizers look at their
//! caller's stack. Once [`prepare`] has run, this is async-signal-safe.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;

use roctap_plugin_api::program::{ROCTAP_PROGRAM_JUMP, roctap_program_event_t};
use roctap_support::c_name;

use crate::hooks::call_keeping_arguments;
use crate::listeners;
use crate::originals::Next;

/// The start of glibc's `jmp_buf`.
#[repr(C)]
struct Saved {
    registers: [usize; 6],
    mangled_stack: usize,
}

impl Saved {
    /// glibc combines a saved pointer with the thread's guard word, and then rotates it.
    fn stack(&self) -> *const c_void {
        let guard: usize;
        // SAFETY: reads the thread's control block.
        unsafe { asm!("mov {}, fs:0x30", out(reg) guard, options(nostack, readonly)) };
        (self.mangled_stack.rotate_right(17) ^ guard) as _
    }
}

macro_rules! jumps {
    ($($name:ident)*) => {
        $(mod $name {
            use super::*;

            pub static NEXT: Next = Next::new(c_name!($name));

            extern "C-unwind" fn announce(saved: &Saved) -> usize {
                let event = roctap_program_event_t::new(ROCTAP_PROGRAM_JUMP);
                listeners::tell(|| Some(roctap_program_event_t { stack: saved.stack(), ..event }));
                NEXT.address()
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                naked_asm!(
                    ".cfi_startproc",
                    "lea rax, [rip + {announce}]",
                    "call {call_keeping_arguments}",
                    "jmp rax",
                    ".cfi_endproc",
                    announce = sym announce,
                    call_keeping_arguments = sym call_keeping_arguments,
                )
            }
        })*

        /// Finds the next definitions, which takes a lock.
        pub fn prepare() {
            $($name::NEXT.address();)*
        }
    };
}

jumps!(longjmp _longjmp siglongjmp __longjmp_chk);
