//! Writes roctap's messages, and never into a file of the program's.
//!
//! A daemon closes descriptor 2, and the next file that it opens gets that number. So a message is
//! written only while it is what it was when the library was loaded, or a terminal.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fmt, ptr};

use crate::{text, with_signals_blocked};

/// `None` if there was no stderr.
static AT_START: OnceLock<Option<Identity>> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE: extern "C" fn() = {
    extern "C" fn note() {
        AT_START.get_or_init(|| crate::guard(identity).flatten());
    }
    note
};

#[derive(Clone, Copy, PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
}

fn identity() -> Option<Identity> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: a call that succeeds fills `status`.
    let status = unsafe {
        (libc::syscall(libc::SYS_fstat, 2_u64, &mut status) == 0).then(|| status.assume_init())
    }?;
    Some(Identity { device: status.st_dev, inode: status.st_ino })
}

fn is_users() -> bool {
    // SAFETY: takes no pointer.
    AT_START.get().is_none_or(|&first| first == identity()) || unsafe { libc::isatty(2) } == 1
}

/// Writes one line to stderr. Takes the arguments of `format!`.
#[macro_export]
macro_rules! say {
    ($($argument:tt)*) => { $crate::write_line(format_args!($($argument)*)) };
}

/// Like [`say!`], but only the first time that a thread with a stderr comes to this place.
#[macro_export]
macro_rules! say_once {
    ($($argument:tt)*) => {{
        static SAID: ::std::sync::atomic::AtomicBool = ::std::sync::atomic::AtomicBool::new(false);
        if $crate::takes_turn_to_say(&SAID) {
            $crate::say!($($argument)*);
        }
    }};
}

/// A thread with a descriptor table of its own, as the sampler's has, leaves a message for the next.
#[doc(hidden)]
pub fn takes_turn_to_say(said: &AtomicBool) -> bool {
    !said.load(Relaxed) && is_users() && !said.swap(true, Relaxed)
}

/// Writes `message` to stderr as one line, with control characters escaped.
pub fn write_line(message: fmt::Arguments) {
    write_text(&format!("roctap: {}\n", text::escape(&message.to_string())));
}

/// Writes to stderr without allocating or locking. It may change `errno`.
pub fn write_text(text: &str) {
    if is_users() {
        let _ = without_signal(|| RawStderr.write_all(text.as_bytes()));
    }
}

/// Runs a write whose failure must not raise `SIGPIPE` or `SIGXFSZ` in the program.
pub fn without_signal<R>(write: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
    with_signals_blocked(|| {
        write().inspect_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => discard_pending(libc::SIGPIPE),
            io::ErrorKind::FileTooLarge => discard_pending(libc::SIGXFSZ),
            _ => {}
        })
    })
}

/// The standard library's handle takes a lock, which a forked child might find held.
struct RawStderr;

impl Write for RawStderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the pointer and length describe `bytes`.
        let written = unsafe { libc::write(2, bytes.as_ptr().cast(), bytes.len()) };
        usize::try_from(written).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn discard_pending(signal: libc::c_int) {
    let mut only = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initializes the set, and the zero timeout keeps this from blocking.
    unsafe {
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), signal);
        libc::sigtimedwait(
            only.as_ptr(),
            ptr::null_mut(),
            &libc::timespec { tv_sec: 0, tv_nsec: 0 },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_with_no_stderr_does_not_use_up_a_message() {
        static SAID: AtomicBool = AtomicBool::new(false);
        let apart = std::thread::spawn(|| {
            // SAFETY: only this thread's own copy of the table is changed.
            let is_apart = unsafe { libc::unshare(libc::CLONE_FILES) == 0 && libc::close(2) == 0 };
            (is_apart, takes_turn_to_say(&SAID))
        });
        assert_eq!(apart.join().unwrap(), (true, false));
        assert_eq!([(); 2].map(|()| takes_turn_to_say(&SAID)), [true, false]);
    }
}
