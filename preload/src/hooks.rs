//! The two functions that `-finstrument-functions` makes every function call.
//!
//! Each is one jump to the listener, with the stack as it found it. If a later library has hooks of
//! its own, which ours displace, every call goes on to those too.

use std::arch::{global_asm, naked_asm};
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use roctap_plugin_api::program::roctap_function_hook_t;
use roctap_support::MAX_PROGRAM_LISTENERS;

use crate::{originals, process};

// Initial-exec storage, which is the cheapest, and which a preloaded library can always have.
global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl roctap_listener_words",
    ".hidden roctap_listener_words",
    "roctap_listener_words: .zero 8 * {count}",
    ".popsection",
    count = const MAX_PROGRAM_LISTENERS,
);

/// Addresses. All start as zero, since an indirect function's resolver may call a hook before this
/// library is relocated.
#[repr(C)]
struct Route {
    /// Where the hook jumps.
    target: AtomicUsize,
    listener: AtomicUsize,
    /// The hook that ours displaces, unless that is glibc's empty one.
    displaced: AtomicUsize,
}

impl Route {
    const fn new() -> Self {
        let [target, listener, displaced] = [const { AtomicUsize::new(0) }; 3];
        Self { target, listener, displaced }
    }

    fn open(&self, name: &CStr) {
        let displaced = originals::unless_in_glibc(name);
        self.displaced.store(displaced.unwrap_or(0), Relaxed);
        if let Some(displaced) = displaced {
            let _ = self.target.compare_exchange(idle(), displaced, Release, Relaxed);
        }
    }

    fn lead_to(&self, listener: Option<roctap_function_hook_t>, both: unsafe extern "C" fn()) {
        let Some(listener) = listener else { return };
        self.listener.store(listener as usize, Release);
        let is_alone = self.displaced.load(Relaxed) == 0;
        self.target.store(if is_alone { listener as usize } else { both as usize }, Release);
    }
}

static ENTER: Route = Route::new();
static EXIT: Route = Route::new();

/// Ends the time in which a hook's call starts the plugins. This does not allocate.
pub fn open() {
    // The lookups may reach an instrumented function, such as the program's own `strlen`, which
    // must not come back here.
    for route in [&ENTER, &EXIT] {
        let _ = route.target.compare_exchange(0, idle(), Release, Relaxed);
    }
    ENTER.open(c"__cyg_profile_func_enter");
    EXIT.open(c"__cyg_profile_func_exit");
}

/// Comes after [`open`].
pub fn lead_to(enter: Option<roctap_function_hook_t>, exit: Option<roctap_function_hook_t>) {
    EXIT.lead_to(exit, exit_both);
    ENTER.lead_to(enter, enter_both);
}

/// The target while nobody listens.
fn idle() -> usize {
    extern "C" fn nothing() {}
    nothing as *const () as usize
}

/// A library's constructor has called a hook before ours has run.
extern "C" fn start_early() {
    open();
    // Starting allocates, and the caller might be inside an instrumented allocator.
    if originals::is_malloc_glibcs() {
        process::start_early();
    }
}

macro_rules! hook {
    ($name:ident, $both:ident, $route:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "2:",
                "mov rax, [rip + {route}]",
                "test rax, rax",
                "jz 3f",
                "mov rcx, fs:0",
                "mov rdx, rsp",
                "add rcx, [rip + roctap_listener_words@GOTTPOFF]",
                "jmp rax",
                // Nothing can be done until we are relocated and glibc has started.
                "3:",
                "mov rax, [rip + __environ@GOTPCREL]",
                "test rax, rax",
                "jz 4f",
                "cmp qword ptr [rax], 0",
                "je 4f",
                "lea rax, [rip + {start_early}]",
                "call {call_keeping_arguments}",
                "jmp 2b",
                "4:",
                "ret",
                ".cfi_endproc",
                route = sym $route,
                start_early = sym start_early,
                call_keeping_arguments = sym call_keeping_arguments,
            )
        }

        /// Calls the listener, and then jumps to the displaced hook.
        #[unsafe(naked)]
        unsafe extern "C" fn $both() {
            naked_asm!(
                ".cfi_startproc",
                "mov rax, [rip + {route} + 8]",
                "call {call_keeping_arguments}",
                "jmp [rip + {route} + 16]",
                ".cfi_endproc",
                route = sym $route,
                call_keeping_arguments = sym call_keeping_arguments,
            )
        }
    };
}

hook!(__cyg_profile_func_enter, enter_both, ENTER);
hook!(__cyg_profile_func_exit, exit_both, EXIT);

/// Calls `rax`, and keeps the first two arguments. Its caller has pushed nothing.
#[unsafe(naked)]
pub unsafe extern "C" fn call_keeping_arguments() {
    naked_asm!(
        ".cfi_startproc",
        "push rdi",
        ".cfi_adjust_cfa_offset 8",
        "push rsi",
        ".cfi_adjust_cfa_offset 8",
        "call rax",
        "pop rsi",
        ".cfi_adjust_cfa_offset -8",
        "pop rdi",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
    )
}
