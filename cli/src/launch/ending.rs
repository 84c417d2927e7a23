//! Ends roctap as the recorded program ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use libc::{SIGABRT, SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGSEGV, SIGTERM, SIGTSTP, SIGXFSZ, c_int};

use super::signals::{self, set_of};

/// How to end if roctap is cut short: as a failure, until a program has ended.
static STATUS: AtomicI32 = AtomicI32::new(libc::W_EXITCODE(1, 0));

/// Needs no memory, and is async-signal-safe.
pub fn end_now() -> ! {
    // SAFETY: ends the process.
    unsafe { libc::_exit(imitate(ExitStatus::from_raw(STATUS.load(Relaxed))).into()) }
}

/// Gives the exit code, unless a signal killed the program. This is async-signal-safe.
pub fn imitate(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else {
        return status.code().unwrap_or_default() as u8;
    };
    // SAFETY: the default action runs no code.
    unsafe {
        // Our core would overwrite the child's. A zero size limit does not stop a piped one.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        signals::mask(libc::SIG_UNBLOCK, &set_of([signal]));
        libc::raise(signal);
    }
    // The first process of a container cannot kill itself.
    128 + signal as u8
}

/// Makes a write past `ulimit -f` an error, which can be explained, and not roctap's end. Unlike
/// ignoring the signal, a handler is not inherited by the program.
pub fn survive_size_limit() {
    extern "C" fn nothing(_: c_int) {}
    handle_unless_ignored(SIGXFSZ, nothing);
}

fn handle_unless_ignored(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the handlers here are async-signal-safe, and ignoring a signal runs no code.
    unsafe {
        if libc::signal(signal, handler as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
}

/// From now on a request to end is followed at once, with the program's status: a large recording
/// takes a while to sum up. Those that have already come were the program's. The same goes for a
/// failure of roctap's own, such as running out of memory under the job's limit.
pub fn imitate_if_interrupted(status: ExitStatus) {
    const REQUESTS: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
    extern "C" fn end(_: c_int) {
        end_now()
    }
    STATUS.store(status.into_raw(), Relaxed);
    for signal in REQUESTS.into_iter().chain([SIGABRT, SIGBUS, SIGSEGV]) {
        handle_unless_ignored(signal, end);
    }
    let followed = set_of(REQUESTS.into_iter().chain([SIGTSTP]));
    signals::discard(&followed);
    signals::mask(libc::SIG_UNBLOCK, &followed);
}
