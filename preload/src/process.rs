//! The start of the process, and the one way it ends that runs no exit handler.

use std::ffi::c_int;
use std::sync::OnceLock;

use roctap_support::guard;

use crate::{host, originals};

/// Lets a plugin tell whether this library is loaded, to explain an empty trace.
#[unsafe(export_name = "roctap_preload_present")]
pub static PRESENT: u8 = 1;

/// Looked up in advance, since `_exit` is called from signal handlers and after `vfork`.
struct Exit {
    notify_host: Option<extern "C" fn()>,
    next: Option<extern "C" fn(c_int) -> !>,
}

static EXIT: OnceLock<Exit> = OnceLock::new();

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
                notify_host: host::extension(c"roctap_private_immediate_exit"),
                next: originals::address(c"_exit").map(as_exit),
            });
            host::extension(c"roctap_start").inspect(|start| start());
        });
    }
    start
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
