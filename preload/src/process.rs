//! Tells the host when the process starts and ends.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use roctap_support::{guard, link_map, thread_id, wait_until};

use crate::frameworks::kokkos;
use crate::originals::{self, Next};
use crate::{alone, exec, hooks, host, jumps, listeners, mpi, reaping, threads, waits};

/// A thread that cannot wait longer for another to start the plugins goes on without them.
const START_LIMIT: Duration = Duration::from_secs(3);

/// Zero, then the thread that is starting the plugins ahead of our constructor, then [`STARTED`].
static STARTER: AtomicU32 = AtomicU32::new(0);
const STARTED: u32 = u32::MAX;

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
    tell_host: Option<TellEnding>,
    next: Option<extern "C" fn(c_int) -> !>,
}

type TellEnding = extern "C-unwind" fn(c_int, c_int);

static EXIT: OnceLock<Exit> = OnceLock::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// Whether the loader has begun to run the libraries' destructors.
pub fn is_ending() -> bool {
    IS_ENDING.load(Relaxed)
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn constructor() {
        STARTER.store(STARTED, Release);
        guard(kokkos::variables::reconcile);
        start();
    }
    constructor
};

/// Starts the plugins for a library whose constructor runs before ours. It is one load afterwards.
#[inline(always)]
pub fn start_early() {
    #[cold]
    fn start_or_wait() {
        unsafe extern "C" {
            static __environ: *const c_void;
        }
        // SAFETY: glibc sets the variable as it starts.
        if unsafe { __environ }.is_null() {
            return;
        }
        let me = thread_id();
        match STARTER.compare_exchange(0, me, Acquire, Acquire) {
            Ok(_) => start(),
            Err(starter) if starter == me => return,
            Err(_) => _ = wait_until(START_LIMIT, || STARTER.load(Acquire) == STARTED),
        }
        STARTER.store(STARTED, Release);
    }
    if STARTER.load(Acquire) != STARTED {
        start_or_wait();
    }
}

/// Each step may be repeated.
fn start() {
    guard(|| {
        hooks::open();
        jumps::prepare();
        threads::prepare();
        alone::prepare();
        exec::follow();
        reaping::prepare();
        // SAFETY: this is the type of the host's function.
        let as_teller = |address| unsafe { transmute::<usize, TellEnding>(address) };
        // SAFETY: this is the type of `_exit`.
        let as_exit = |address| unsafe { transmute::<usize, extern "C" fn(c_int) -> !>(address) };
        let _ = EXIT.set(Exit {
            finalize_host: host::extension(c"roctap_private_exit"),
            notify_host: host::extension(c"roctap_private_immediate_exit"),
            tell_host: link_map::find(c"roctap_private_ending").map(as_teller),
            next: originals::address(c"_exit").map(as_exit),
        });
        watch_quick_exit();
        listeners::follow();
        waits::follow();
        mpi::weak::withdraw_from_all();
        // Found through our run path, this becomes a name of the loaded host. A tool that opens
        // it later would otherwise find nothing, or an installed ROCm's copy.
        link_map::pin(c"librocprofiler-sdk.so");
        host::extension(c"roctap_start").inspect(|start| start());
    });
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
