//! A pseudo-terminal for a program under test.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use crate::child::TIMEOUT;
use crate::{Finished, Place, Running, release};

/// So that nothing scrolls away.
const ROWS: u16 = 500;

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

/// What a program shows on a terminal of a known width, as an emulator that we did not write has it.
pub struct Shown {
    running: Running,
    columns: u16,
    bytes: Vec<u8>,
    pieces: Receiver<Vec<u8>>,
}

impl Shown {
    /// Runs a line of shell with stdout and stderr on the terminal. In it, `$0` is `roctap`.
    pub fn start(place: &Place, columns: u16, script: &str) -> Self {
        let script = format!("exec >&0 2>&0; stty cols {columns} rows {ROWS}; {script}");
        let mut command = place.command("sh", &["-c", &script]);
        command.arg(release().join("roctap")).env("TERM", "xterm");
        for name in ["COLUMNS", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "CI"] {
            command.env_remove(name);
        }
        let ((running, mut terminal), (sender, pieces)) =
            (start_on_terminal(&mut command), mpsc::channel());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = terminal.read(&mut buffer) {
                _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self { running, columns, bytes: Vec::new(), pieces }
    }

    /// Waits until `is_seen` accepts everything that has been written so far.
    #[track_caller]
    pub fn wait_for(&mut self, is_seen: impl Fn(&str) -> bool) {
        while !is_seen(&String::from_utf8_lossy(&self.bytes)) {
            assert!(
                self.take_piece(),
                "it never showed: {:?}",
                String::from_utf8_lossy(&self.bytes)
            );
        }
    }

    /// Waits for the end. Its `stdout` is what is left on the screen, with a line for each row, and
    /// its `stderr` is every byte that was written.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        while self.take_piece() {}
        let mut emulator = vt100::Parser::new(ROWS, self.columns, 0);
        emulator.process(&self.bytes);
        let rows = Vec::from_iter(emulator.screen().rows(0, self.columns));
        let (stdout, stderr) = (rows.join("\n"), String::from_utf8_lossy(&self.bytes).into());
        Finished { status: self.running.wait().status, stdout: stdout.trim_end().into(), stderr }
    }

    #[track_caller]
    fn take_piece(&mut self) -> bool {
        let piece = self.pieces.recv_timeout(TIMEOUT);
        assert_ne!(piece, Err(RecvTimeoutError::Timeout));
        piece.map(|piece| self.bytes.extend(piece)).is_ok()
    }
}
