//! Prepares every hook as the process starts, and has the host start the plugins.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use roctap_support::{guard, link_map, thread_id, wait_until};

use crate::frameworks::kokkos;
use crate::{alone, ending, exec, hooks, jumps, listeners, mpi, reaping, threads, waits};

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
        ending::prepare();
        listeners::follow();
        waits::follow();
        mpi::weak::withdraw_from_all();
        // Found through our run path, this becomes a name of the loaded host. A tool that opens
        // it later would otherwise find nothing, or an installed ROCm's copy.
        link_map::pin(c"librocprofiler-sdk.so");
        // SAFETY: the host's function has this type.
        unsafe { link_map::function::<extern "C" fn()>(c"roctap_start") }.inspect(|start| start());
    });
}
