//! Tells the host that the process is ending: through `exit`, `_exit` or `quick_exit`.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use roctap_support::{guard, link_map};

use crate::originals::{self, Next};

/// Looked up in advance, since `_exit` is called from signal handlers and after `vfork`.
struct Exit {
    finalize_host: Option<extern "C" fn()>,
    notify_host: Option<extern "C" fn()>,
    tell_host: Option<extern "C-unwind" fn(c_int, c_int)>,
    next: Option<extern "C" fn(c_int) -> !>,
}

static EXIT: OnceLock<Exit> = OnceLock::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// Looks up the host's functions and the next definitions, which takes a lock.
pub fn prepare() {
    // SAFETY: each field has the type of the function that it is filled with.
    let _ = EXIT.set(unsafe {
        Exit {
            finalize_host: link_map::function(c"roctap_private_exit"),
            notify_host: link_map::function(c"roctap_private_immediate_exit"),
            tell_host: link_map::function(c"roctap_private_ending"),
            next: originals::address(c"_exit").map(|address| link_map::as_function(address)),
        }
    });
    watch_quick_exit();
}

/// Whether the loader has begun to run the libraries' destructors.
pub fn is_ending() -> bool {
    IS_ENDING.load(Relaxed)
}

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

/// Passes on a status as `waitpid` gives it, unless the process has only stopped or gone on.
pub fn tell_ending(pid: c_int, status: c_int) {
    if libc::WIFEXITED(status) || libc::WIFSIGNALED(status) {
        EXIT.get().and_then(|exit| exit.tell_host).inspect(|tell| tell(pid, status));
    }
}

fn notify_immediate_exit(status: c_int) {
    tell_ending(std::process::id() as c_int, libc::W_EXITCODE(status & 0xff, 0));
    EXIT.get().and_then(|exit| exit.notify_host).inspect(|notify| notify());
}

/// Shells and Python's worker processes end this way, and are not to be reported as killed.
#[unsafe(no_mangle)]
pub extern "C" fn _exit(status: c_int) -> ! {
    notify_immediate_exit(status);
    EXIT.get().and_then(|exit| exit.next).inspect(|next| next(status));
    loop {
        // SAFETY: ends the process.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(export_name = "_Exit")]
pub extern "C" fn c99_exit(status: c_int) -> ! {
    _exit(status)
}

/// glibc passes each handler the status, which those of the program ignore.
type QuickHandler = Option<extern "C" fn(*mut c_void, c_int)>;
type AtQuickExit = unsafe extern "C" fn(QuickHandler, *mut c_void) -> c_int;

/// `quick_exit` does not come through our `_exit`. So ours is the first of its handlers to be
/// registered, and the last to run. Gives the function that registers the others.
fn watch_quick_exit() -> AtQuickExit {
    static NEXT: Next = Next::new(c"__cxa_at_quick_exit");
    static IS_WATCHED: AtomicBool = AtomicBool::new(false);
    extern "C" fn notify(_: *mut c_void, status: c_int) {
        notify_immediate_exit(status);
    }
    // SAFETY: glibc's function has this type, and this library is never unloaded.
    unsafe {
        let next = transmute::<usize, AtQuickExit>(NEXT.address());
        if !IS_WATCHED.swap(true, Relaxed) {
            next(Some(notify), ptr::null_mut());
        }
        next
    }
}

/// What `at_quick_exit` calls, perhaps before our constructor.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cxa_at_quick_exit(handler: QuickHandler, library: *mut c_void) -> c_int {
    // SAFETY: the arguments are the program's own.
    unsafe { watch_quick_exit()(handler, library) }
}
