//! Runs the recorded program so that neither it nor roctap's parent can tell roctap is between.
//!
//! The child gets the signal mask and dispositions that roctap was started with, and stays in
//! roctap's process group, so job control needs no help. The caller must have only one thread.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use libc::{c_int, pid_t, siginfo_t, sigset_t};

const FORWARDED: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

static INHERITED_SIGPIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// Rust's runtime ignores `SIGPIPE` before `main`, so only a constructor sees how it was set.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER_SIGPIPE: extern "C" fn() = {
    extern "C" fn remember() {
        // SAFETY: ignoring a signal runs no code, and is what the runtime does next.
        INHERITED_SIGPIPE.store(unsafe { libc::signal(SIGPIPE, libc::SIG_IGN) }, Relaxed);
    }
    remember
};

/// Runs `command` to its end, and passes it the signals that only roctap received.
///
/// They stay blocked afterwards, so that a late one cannot replace the child's status.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let awaited = signal_set(FORWARDED.into_iter().chain([SIGCHLD]));
    let mut inherited_mask = signal_set([]);
    // SAFETY: both sets are initialized, and the default action runs no code.
    let inherited_sigchld = unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut inherited_mask);
        // While this signal is ignored, the kernel discards a child's status.
        libc::signal(SIGCHLD, libc::SIG_DFL)
    };
    // SAFETY: the closure makes only async-signal-safe calls, and an inherited disposition is
    // never a handler.
    unsafe {
        command.pre_exec(move || {
            // A `SIGKILL` cannot be forwarded, but was meant for the program too.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            libc::signal(SIGPIPE, INHERITED_SIGPIPE.load(Relaxed));
            libc::signal(SIGCHLD, inherited_sigchld);
            libc::sigprocmask(libc::SIG_SETMASK, &inherited_mask, ptr::null_mut());
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    let pid = child.id() as pid_t;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if let Some(signal) = next_signal(&awaited)
            && signal.si_signo != SIGCHLD
            && !also_reached(pid, &signal)
        {
            // SAFETY: no memory is involved. The child is not reaped, so the id is still its own.
            unsafe { libc::kill(pid, signal.si_signo) };
        }
    }
}

/// Ends as the child did. If a signal killed it, this does not return.
pub fn imitate(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or_default() as u8);
    };
    // SAFETY: the set is initialized, and the default action runs no code.
    unsafe {
        // Our core would overwrite the child's. A zero size limit does not stop a piped one.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &signal_set([signal]), ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container cannot kill itself.
    ExitCode::from(128 + signal as u8)
}

/// Whether the terminal sent this signal to a process group that holds the child.
fn also_reached(child: pid_t, signal: &siginfo_t) -> bool {
    // SAFETY: these only return ids.
    let (same_group, leads_session) =
        unsafe { (libc::getpgid(child) == libc::getpgrp(), libc::getsid(0) == libc::getpid()) };
    // A hang-up goes to the session's leader alone.
    let to_leader = signal.si_signo == SIGHUP && leads_session;
    signal.si_code == libc::SI_KERNEL && same_group && !to_leader
}

/// Gives `None` when the wait is interrupted, as it is by a stop and continue.
fn next_signal(awaited: &sigset_t) -> Option<siginfo_t> {
    let mut signal = MaybeUninit::uninit();
    // SAFETY: a successful call fills `signal`.
    unsafe { (libc::sigwaitinfo(awaited, signal.as_mut_ptr()) > 0).then(|| signal.assume_init()) }
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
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
