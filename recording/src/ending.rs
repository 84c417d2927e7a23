//! How a process image ended.
//!
//! An image notes its own exit or `exec`. It cannot note a signal without a handler that the program
//! would see, so that is left to whoever waits for it.

use std::fmt;
use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use crate::format::header;

/// One way to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// It returned from `main` or called `exit`, or its parent saw it exit, with this status.
    Exit(u8),
    /// It called `_exit` or `quick_exit`, with this status.
    ImmediateExit(u8),
    /// Another program took its place.
    Exec,
    /// It was killed.
    Signal(Signal),
}

/// The number of a signal, which shows as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signal(pub u8);

/// An ending as the parent saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// How the process ended.
    pub ending: Ending,
    /// When the parent learned of it.
    pub time_ns: u64,
}

impl Ending {
    /// What a status from `wait` says. `None` if the process has only stopped or gone on.
    pub fn of_wait_status(status: i32) -> Option<Self> {
        if libc::WIFEXITED(status) {
            Some(Self::Exit(libc::WEXITSTATUS(status) as u8))
        } else {
            libc::WIFSIGNALED(status).then(|| Self::Signal(Signal(libc::WTERMSIG(status) as u8)))
        }
    }

    /// Weighs an image's own word against its parent's. A signal may follow a call of `exit`, but after
    /// `exec` it ended another image.
    pub fn of(own: Option<Self>, seen: Option<Self>) -> Option<Self> {
        match (own, seen) {
            (Some(Self::Exec), _) => own,
            (_, Some(Self::Signal(_))) => seen,
            _ => own.or(seen),
        }
    }

    /// The exit status, if it has one.
    pub fn status(self) -> Option<u8> {
        match self {
            Self::Exit(status) | Self::ImmediateExit(status) => Some(status),
            Self::Exec | Self::Signal(_) => None,
        }
    }

    /// The signal, if it was killed.
    pub fn signal(self) -> Option<Signal> {
        if let Self::Signal(signal) = self { Some(signal) } else { None }
    }

    pub(crate) fn to_word(self) -> u64 {
        let (kind, number) = match self {
            Self::Exit(status) => (1, status),
            Self::ImmediateExit(status) => (2, status),
            Self::Exec => (3, 0),
            Self::Signal(Signal(number)) => (4, number),
        };
        u16::from_le_bytes([kind, number]).into()
    }

    pub(crate) fn from_word(word: u64) -> Option<Self> {
        let [kind, number, ..] = word.to_le_bytes();
        match kind {
            1 => Some(Self::Exit(number)),
            2 => Some(Self::ImmediateExit(number)),
            3 => Some(Self::Exec),
            4 => Some(Self::Signal(Signal(number))),
            _ => None,
        }
    }
}

impl Sighting {
    /// Puts it in the header of a process that is gone, for a parent that has no file of its own.
    pub fn write_to(self, file: &Path) -> io::Result<()> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = OpenOptions::new().write(true).custom_flags(flags).open(file)?;
        let words = [self.ending.to_word(), self.time_ns].map(u64::to_le_bytes);
        file.write_all_at(words.as_flattened(), header::SEEN_ENDING_AT as u64)
    }

    pub(crate) fn from_words([ending, time_ns]: [u64; 2]) -> Option<Self> {
        Ending::from_word(ending).map(|ending| Self { ending, time_ns })
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM \
            STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
        match usize::from(self.0).checked_sub(1).and_then(|at| NAMES.split(' ').nth(at)) {
            Some(name) => write!(f, "SIG{name}"),
            None => write!(f, "signal {}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_have_the_systems_names() {
        let numbers = [libc::SIGHUP, libc::SIGSEGV, libc::SIGCHLD, libc::SIGSYS, 0, 34];
        assert_eq!(
            numbers.map(|number| Signal(number as u8).to_string()),
            ["SIGHUP", "SIGSEGV", "SIGCHLD", "SIGSYS", "signal 0", "signal 34"]
        );
    }

    #[test]
    fn a_stop_is_no_ending_and_a_core_is_no_other_signal() {
        const CORE: i32 = 0x80;
        let statuses = [3 << 8, libc::SIGSEGV | CORE, libc::W_STOPCODE(libc::SIGTSTP), 0xffff];
        let expected = [Some(Ending::Exit(3)), Some(Ending::Signal(Signal(11))), None, None];
        assert_eq!(statuses.map(Ending::of_wait_status), expected);
    }
}
