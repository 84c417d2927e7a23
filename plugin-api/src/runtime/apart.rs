//! Keeps the threads and commands that a plugin starts apart from the program's.
//!
//! Both inherit from the thread that starts them, so that thread is changed for a while. With its
//! signals blocked, no new thread takes one of the program's. With a mark on it, a command declines
//! to start the plugin, which would run the command again. A variable could not be that mark: it is
//! shared with the program's threads, which may be reading the environment or starting children.

use std::ffi::c_int;

use super::sys::{self, Attribute, SIGPIPE, Signals};

/// Those that a fault raises (`SIGILL`, `SIGTRAP`, `SIGBUS`, `SIGFPE`, `SIGSEGV` and `SIGSYS`).
const FAULTS: Signals = sys::signals(&[4, 5, 7, 8, 11, 31]);
/// `SIGKILL`, `SIGSTOP` and glibc's own two.
const UNBLOCKABLE: Signals = sys::signals(&[9, 19, 32, 33]);
const ASYNCHRONOUS: Signals = !(FAULTS | UNBLOCKABLE);

/// The mark is a timer slack just over the usual 50 µs. All plugins share it, or two could start
/// each other in turn.
const MARKED_SLACK_NS: c_int = 50_021;
/// A real-time thread has no slack. Its mark is to ask for the policy that is the default anyway.
const KILL_LATE: c_int = 0;

/// Runs the author's code with this thread changed, and changes it back even after a panic.
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    let (attribute, mark) = mark();
    let _restore = Restore { blocked: sys::block(ASYNCHRONOUS), attribute, value: attribute.get() };
    attribute.set(mark);
    body()
}

struct Restore {
    blocked: Signals,
    attribute: Attribute,
    value: c_int,
}

impl Drop for Restore {
    fn drop(&mut self) {
        self.attribute.set(self.value);
        // The plugin may have written to a command that had ended.
        if self.blocked & SIGPIPE == 0 {
            sys::discard_pending(SIGPIPE);
        }
        sys::block_only(self.blocked);
    }
}

fn mark() -> (Attribute, c_int) {
    match Attribute::TimerSlack.get() {
        1.. => (Attribute::TimerSlack, MARKED_SLACK_NS),
        _ => (Attribute::MemoryFaultPolicy, KILL_LATE),
    }
}

/// Whether a plugin started this process, or one of its ancestors.
pub fn is_in_a_command() -> bool {
    let (attribute, mark) = mark();
    attribute.get() == mark
}

/// Undoes the blocking that a command has inherited, so that Ctrl-C ends it and its timers work.
pub fn unblock_command() {
    if sys::block(0) == ASYNCHRONOUS {
        sys::block_only(0);
    }
}
