//! Tells a signal that was sent to roctap alone from one that was sent to its whole group or job.
//!
//! The kernel does not say which it was. So a second process stands in the same group with every
//! signal blocked: what has reached it from the same sender has reached the program too.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{ptr, thread};

use libc::{c_int, pid_t, siginfo_t};

use super::signals;

/// Slurm and systemd signal a job's processes one after another.
const GRACE: Duration = Duration::from_millis(50);

/// A witness may stop after it was asked, so it is looked at this often. After ten seconds it is
/// given up on.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const LOOKS: usize = 100;

/// A question is a signal's number, or this. The answer is its sender.
const FORGET_ALL: u8 = 0;
const NOBODY: pid_t = -1;

pub struct Witness {
    pid: pid_t,
    line: UnixStream,
}

impl Witness {
    /// `None` if no process can be made. The caller must have only one thread.
    pub fn start() -> Option<Self> {
        let (line, far_end) = UnixStream::pair().ok()?;
        line.set_read_timeout(Some(LOOK_INTERVAL)).ok()?;
        // SAFETY: with one thread, the child finds no lock held.
        match unsafe { libc::fork() } {
            0 => {
                drop(line);
                stand_by(far_end)
            }
            pid => (pid > 0).then(|| Self { pid, line }),
        }
    }

    /// What the program is to call once it exists: no signal that came earlier has reached it.
    pub fn forgetting(&self) -> Option<impl Fn() + use<>> {
        let line = self.line.try_clone().ok()?;
        Some(move || _ = ask(&line, FORGET_ALL, || ()))
    }

    /// Whether it got this signal too. `None` if it no longer answers.
    pub fn has_seen(&self, signal: &siginfo_t) -> Option<bool> {
        let answer = ask(&self.line, signal.si_signo as u8, || {
            if signals::has_changed(self.pid, libc::WSTOPPED) {
                self.send(libc::SIGCONT);
            }
        });
        answer.is_none().then(|| self.send(libc::SIGKILL));
        Some(answer? == sender(signal))
    }

    fn send(&self, signal: c_int) {
        // SAFETY: no memory is involved. It is not reaped, so the id is still its own.
        unsafe { libc::kill(self.pid, signal) };
    }
}

impl Drop for Witness {
    /// It ends by itself, or a recording that holds this roctap would show a killed process.
    fn drop(&mut self) {
        let _ = self.line.shutdown(Shutdown::Both);
        self.send(libc::SIGCONT);
        // SAFETY: no status is asked for.
        unsafe { libc::waitpid(self.pid, ptr::null_mut(), 0) };
    }
}

fn sender(signal: &siginfo_t) -> pid_t {
    // SAFETY: the field is an integer, and zero if the kernel sent the signal.
    unsafe { signal.si_pid() }
}

fn ask(mut line: &UnixStream, question: u8, wake: impl Fn()) -> Option<pid_t> {
    let mut answer = [0; 4];
    line.write_all(&[question]).ok()?;
    for _ in 0..LOOKS {
        wake();
        match line.read_exact(&mut answer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            outcome => return outcome.ok().map(|()| pid_t::from_ne_bytes(answer)),
        }
    }
    None
}

/// The first thread ends, which leaves the process no command line and no executable. Otherwise
/// `pkill -f roctap` and `pidof roctap` would find it, and their signal would never be passed on.
fn stand_by(mut line: UnixStream) -> ! {
    let all = signals::set_of(1..=libc::SIGRTMAX());
    signals::mask(libc::SIG_BLOCK, &all);
    let serve = move || {
        let mut question = [0];
        while line.read_exact(&mut question).is_ok() {
            let answer = match question[0] {
                FORGET_ALL => {
                    signals::discard(&all);
                    None
                }
                signal => signals::take(&signals::set_of([c_int::from(signal)]), Some(GRACE)),
            };
            let _ = line.write_all(&answer.as_ref().map_or(NOBODY, sender).to_ne_bytes());
        }
        // SAFETY: ends the process, with none of its parent's exit handlers.
        unsafe { libc::_exit(0) }
    };
    // SAFETY: the name is NUL-terminated.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr()) };
    let _ = thread::Builder::new().spawn::<_, ()>(serve);
    loop {
        // SAFETY: ends this thread, whose stack the other does not use.
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    }
}
