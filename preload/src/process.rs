//! Tells the host when the process starts and ends.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_support::guard;

use crate::{host, originals};

/// Lets a plugin tell whether this library is loaded, to explain an empty trace.
#[unsafe(export_name = "roctap_preload_present")]
pub static PRESENT: u8 = 1;

/// AddressSanitizer's shared runtime refuses to start behind a preloaded library, for fear that it
/// replaces `malloc`. This one does not. The program's own defaults, if it has any, come first.
#[unsafe(export_name = "__asan_default_options")]
pub extern "C" fn asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// Looked up in advance, since `_exit` is called from signal handlers and after `vfork`.
struct Exit {
    finalize_host: Option<extern "C" fn()>,
    notify_host: Option<extern "C" fn()>,
    next: Option<extern "C" fn(c_int) -> !>,
}

static EXIT: OnceLock<Exit> = OnceLock::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// Whether the loader has begun to run the libraries' destructors.
pub fn is_ending() -> bool {
    IS_ENDING.load(Relaxed)
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn start() {
        guard(|| {
            // SAFETY: this is the type of `_exit`.
            let as_exit = |address| unsafe {
                std::mem::transmute::<usize, extern "C" fn(c_int) -> !>(address)
            };
            EXIT.get_or_init(|| Exit {
                finalize_host: host::extension(c"roctap_private_exit"),
                notify_host: host::extension(c"roctap_private_immediate_exit"),
                next: originals::address(c"_exit").map(as_exit),
            });
            // Found through our run path, this becomes a name of the loaded host. A tool that opens
            // it later would otherwise find nothing, or an installed ROCm's copy.
            roctap_support::link_map::pin(c"librocprofiler-sdk.so");
            host::extension(c"roctap_start").inspect(|start| start());
        });
    }
    start
};

/// A preloaded library's destructor runs after the program's own, and before other libraries'.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn finish() {
        IS_ENDING.store(true, Relaxed);
        guard(|| EXIT.get().and_then(|exit| exit.finalize_host).inspect(|finalize| finalize()));
    }
    finish
};

/// Shells and Python's worker processes end this way, and are not to be reported as killed.
#[unsafe(no_mangle)]
pub extern "C" fn _exit(status: c_int) -> ! {
    if let Some(exit) = EXIT.get() {
        exit.notify_host.inspect(|notify| notify());
        exit.next.inspect(|next| next(status));
    }
    loop {
        // SAFETY: ends the process.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(export_name = "_Exit")]
pub extern "C" fn c99_exit(status: c_int) -> ! {
    _exit(status)
}
