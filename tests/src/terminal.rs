//! A pseudo-terminal for a program under test.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::Running;

/// Starts `command` as the leader of a session on a new terminal, whose keyboard is returned.
pub fn start_on_terminal(command: &mut Command) -> (Running, File) {
    let mut options = File::options();
    let keyboard = options.read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx");
    let keyboard = keyboard.unwrap();
    // SAFETY: the second call returns a new descriptor. The closure makes only system calls.
    unsafe {
        libc::unlockpt(keyboard.as_raw_fd());
        let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
        let terminal = libc::ioctl(keyboard.as_raw_fd(), libc::TIOCGPTPEER, flags);
        assert!(terminal >= 0, "{}", io::Error::last_os_error());
        command.stdin(File::from_raw_fd(terminal)).pre_exec(|| {
            // A group's leader cannot start a session.
            libc::setpgid(0, libc::getpgid(libc::getppid()));
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        });
    }
    (Running::start(command), keyboard)
}
