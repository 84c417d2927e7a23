//! The few operations on sets of signals that running a program takes.

use std::mem::MaybeUninit;
use std::time::Duration;

use libc::{c_int, siginfo_t, sigset_t};

pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: the set is plain integers, all of which are initialized.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Changes the calling thread's mask, and gives the one before.
pub fn mask(how: c_int, signals: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are initialized.
    unsafe { libc::sigprocmask(how, signals, &mut before) };
    before
}

/// Takes a blocked signal. Gives `None` at the limit, or if the process is stopped and continued.
pub fn take(signals: &sigset_t, limit: Option<Duration>) -> Option<siginfo_t> {
    let limit = limit.map(|limit| libc::timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos().into(),
    });
    let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let mut signal = MaybeUninit::uninit();
    // SAFETY: the limit is null or valid, and a successful call fills `signal`.
    unsafe {
        (libc::sigtimedwait(signals, signal.as_mut_ptr(), limit) > 0).then(|| signal.assume_init())
    }
}

/// Drops those of these blocked signals that have come.
pub fn discard(signals: &sigset_t) {
    while take(signals, Some(Duration::ZERO)).is_some() {}
}

/// Whether a child has changed in one of these ways. That is left for a later wait to collect.
pub fn has_changed(child: libc::pid_t, ways: c_int) -> bool {
    let mut found = MaybeUninit::<siginfo_t>::zeroed();
    let options = ways | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are a valid `siginfo_t`, which is writable.
    unsafe {
        libc::waitid(libc::P_PID, child as _, found.as_mut_ptr(), options);
        found.assume_init().si_pid() != 0
    }
}
