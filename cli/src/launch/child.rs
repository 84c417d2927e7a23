//! Runs the recorded program so that neither it nor roctap's parent can tell roctap is between.
//!
//! The child gets the signal mask and dispositions that roctap was started with, and stays in
//! roctap's process group, so the terminal is both's. The caller must have only one thread.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP};
use libc::{SIGURG, SIGUSR1, SIGUSR2, SIGWINCH, SIGXCPU, c_int, pid_t, siginfo_t, sigset_t};

use super::signals::{self, set_of};
use super::witness::Witness;

/// So are the real-time signals.
const FORWARDED: [c_int; 12] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU, SIGWINCH,
    SIGTSTP, SIGCONT,
];

static INHERITED_SIGPIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// A bit for each of the three standard descriptors that was closed.
static CLOSED: AtomicUsize = AtomicUsize::new(0);

/// Rust's runtime ignores `SIGPIPE` and opens those before `main`, so only a constructor sees how they were.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER: extern "C" fn() = {
    extern "C" fn remember() {
        // SAFETY: ignoring a signal runs no code, and is what the runtime does next.
        INHERITED_SIGPIPE.store(unsafe { libc::signal(SIGPIPE, libc::SIG_IGN) }, Relaxed);
        // SAFETY: this only asks.
        let closed = (0..3).filter(|&file| unsafe { libc::fcntl(file, libc::F_GETFD) } < 0);
        CLOSED.store(closed.map(|file| 1 << file).sum(), Relaxed);
    }
    remember
};

/// Runs `command` to its end, and passes it the signals that only roctap received. Its children are
/// not waited for. Gives its id and its status.
///
/// The signals stay blocked afterwards, so that a late one cannot replace the child's status.
pub fn run(mut command: Command) -> io::Result<(u32, ExitStatus)> {
    let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX();
    let awaited = set_of(FORWARDED.into_iter().chain(real_time).chain([SIGCHLD]));
    let inherited_mask = signals::mask(libc::SIG_BLOCK, &awaited);
    // SAFETY: the default action runs no code. While this signal is ignored, the kernel discards a
    // child's status.
    let inherited_sigchld = unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
    let witness = Witness::start();
    let forget = witness.as_ref().and_then(Witness::forgetting);
    // SAFETY: the closure makes only async-signal-safe calls, and an inherited disposition is
    // never a handler.
    unsafe {
        command.pre_exec(move || {
            // A `SIGKILL` cannot be forwarded, but was meant for the program too.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            forget.as_ref().inspect(|forget| forget());
            libc::signal(SIGPIPE, INHERITED_SIGPIPE.load(Relaxed));
            libc::signal(SIGCHLD, inherited_sigchld);
            for file in (0..3).filter(|file| CLOSED.load(Relaxed) >> file & 1 == 1) {
                libc::close(file);
            }
            signals::mask(libc::SIG_SETMASK, &inherited_mask);
            Ok(())
        });
    }
    let pid = command.spawn()?.id();
    Ok((pid, Child { pid: pid as pid_t, witness }.follow(&awaited)?))
}

struct Child {
    pid: pid_t,
    witness: Option<Witness>,
}

impl Child {
    /// roctap stops only once the child has, which may first restore the terminal or not stop at all.
    fn follow(mut self, awaited: &sigset_t) -> io::Result<ExitStatus> {
        let (mut stopped_by, mut is_asked_to_stop) = (None, false);
        loop {
            while let Some(status) = self.next_change()? {
                stopped_by = status.stopped_signal();
                if stopped_by.is_none() && !status.continued() {
                    return Ok(status);
                }
            }
            // Whoever has stopped the child alone will continue it alone.
            if stopped_by.is_some_and(|by| is_asked_to_stop || by == SIGTSTP && has_terminal()) {
                (stopped_by, is_asked_to_stop) = (None, false);
                self.stop_too();
            } else if let Some(signal) = signals::take(awaited, None) {
                match signal.si_signo {
                    SIGCHLD => continue,
                    SIGTSTP | SIGCONT => is_asked_to_stop = signal.si_signo == SIGTSTP,
                    _ => {}
                }
                self.pass_on(&signal);
            }
        }
    }

    fn next_change(&self) -> io::Result<Option<ExitStatus>> {
        let (mut status, options) = (0, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED);
        // SAFETY: `status` is valid for writing.
        match unsafe { libc::waitpid(self.pid, &mut status, options) } {
            ..0 => Err(io::Error::last_os_error()),
            found => Ok((found > 0).then(|| ExitStatus::from_raw(status))),
        }
    }

    fn pass_on(&mut self, signal: &siginfo_t) {
        let number = signal.si_signo;
        let is_seen = self.witness.as_ref().and_then(|witness| witness.has_seen(signal));
        self.witness.take_if(|_| is_seen.is_none());
        let is_from_keyboard = signal.si_code == libc::SI_KERNEL
            && [SIGINT, SIGQUIT, SIGTSTP, SIGWINCH].contains(&number);
        // SAFETY: these only return ids.
        let is_in_group = unsafe { libc::getpgid(self.pid) == libc::getpgrp() };
        if !(is_in_group && (is_from_keyboard || is_seen == Some(true))) {
            // SAFETY: no memory is involved. The child is not reaped, so the id is still its own.
            unsafe { libc::kill(self.pid, number) };
        } else if number < libc::SIGRTMIN() {
            // `timeout` signals its child and then the group, which is one request.
            signals::discard(&set_of([number]));
        }
    }

    /// The signal waits while the child is looked at, so that a `SIGCONT` is either seen or cancels it.
    fn stop_too(&self) {
        let stop = set_of([SIGTSTP]);
        // SAFETY: no memory is involved.
        unsafe { libc::kill(libc::getpid(), SIGTSTP) };
        if signals::has_changed(self.pid, libc::WCONTINUED | libc::WEXITED) {
            return signals::discard(&stop);
        }
        signals::mask(libc::SIG_UNBLOCK, &stop);
        signals::mask(libc::SIG_BLOCK, &stop);
    }
}

/// Whether this is a terminal's foreground job.
fn has_terminal() -> bool {
    // SAFETY: these only return ids.
    let is_ours =
        |terminal: File| unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() };
    File::open("/dev/tty").is_ok_and(is_ours)
}
