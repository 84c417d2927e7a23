//! Runs a program under test, so that a hang fails the test and leaves nothing behind.
//!
//! The child leads a process group of its own, and only that group is ever killed. Its output goes
//! to files, so it never blocks on a full pipe, and a surviving grandchild cannot hold the test up.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use tempfile::TempDir;

/// Far more than any scenario needs on a busy machine: it catches hangs, and measures nothing.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(300);

/// Runs a command to its end, with empty input.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Running::start(command.stdin(Stdio::null())).wait()
}

/// Signals a process, or with a negative id a group, that the test has started and that still runs.
#[track_caller]
pub fn send(signal: i32, target: i32) {
    // SAFETY: no memory is involved.
    assert_eq!(unsafe { libc::kill(target, signal) }, 0);
}

/// Polls until something has happened.
#[track_caller]
pub fn until(mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !is_done() {
        assert!(Instant::now() < deadline, "timed out");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A shell's `&` and `nohup` leave signals ignored, and a script that inherits that cannot trap them.
/// A handler that does nothing serves us as well, and ends at `exec`.
fn keep_ignored_signals_to_ourselves() {
    extern "C" fn nothing(_: libc::c_int) {}
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: zeros are a valid `sigaction`, which is writable, and the handler does nothing.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                if action.sa_sigaction == libc::SIG_IGN {
                    libc::signal(signal, nothing as *const () as libc::sighandler_t);
                }
            }
        }
    });
}

/// What a program did.
#[derive(Debug)]
pub struct Finished {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output, with invalid UTF-8 replaced.
    pub stdout: String,
    /// Its standard error, likewise.
    pub stderr: String,
}

impl Finished {
    /// Its standard error without the summary of `record`, whose times vary.
    pub fn messages(&self) -> String {
        let is_summary =
            |line: &str| ["roctap:   ", "roctap: finding: "].iter().any(|it| line.starts_with(it));
        self.stderr.split_inclusive('\n').filter(|line| !is_summary(line)).collect()
    }

    /// Asserts that the exit status is 0, and shows the output if it is not.
    #[track_caller]
    pub fn success(self) -> Self {
        let Self { status, stdout, stderr } = &self;
        assert!(status.success(), "{status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}");
        self
    }
}

/// A program that has been started. Dropping it before it ends kills its process group.
#[derive(Debug)]
pub struct Running {
    child: Child,
    description: String,
    output: TempDir,
    deadline: Instant,
}

impl Running {
    /// Starts a command, capturing stdout and stderr. Its stdin is as the caller set it.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        keep_ignored_signals_to_ourselves();
        let sink = |name| {
            File::options().create(true).append(true).open(output.path().join(name)).unwrap()
        };
        let description = format!("{command:?}");
        match command.stdout(sink("stdout")).stderr(sink("stderr")).process_group(0).spawn() {
            Ok(child) => Self { child, description, output, deadline: Instant::now() + TIMEOUT },
            Err(error) => panic!("cannot start {description}: {error}"),
        }
    }

    /// The child, for its id and its stdin.
    pub fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// Waits until the program has printed `text`, and returns its stdout so far.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) -> String {
        loop {
            let ended = self.child.try_wait().unwrap();
            let stdout = self.read("stdout");
            if stdout.contains(text) {
                return stdout;
            }
            if let Some(status) = ended {
                self.fail(&format!("ended ({status}) before printing {text:?}"));
            }
            self.pause();
        }
    }

    /// Closes the program's stdin, if it is a pipe, and waits for it to end.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        drop(self.child.stdin.take());
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return Finished {
                    status,
                    stdout: self.read("stdout"),
                    stderr: self.read("stderr"),
                };
            }
            self.pause();
        }
    }

    #[track_caller]
    fn pause(&self) {
        if Instant::now() >= self.deadline {
            self.fail("timed out");
        }
        thread::sleep(Duration::from_millis(5));
    }

    #[track_caller]
    fn fail(&self, what: &str) -> ! {
        let (stdout, stderr) = (self.read("stdout"), self.read("stderr"));
        panic!("{} {what}\n--- stdout\n{stdout}\n--- stderr\n{stderr}", self.description);
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(name)).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: no memory is involved. The leader is not reaped, so the id is still ours.
            unsafe { libc::killpg(self.child.id() as libc::pid_t, libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn status_and_both_streams_are_captured() {
        let Finished { status, stdout, stderr } = run(&mut shell("echo a; echo b >&2; exit 3"));
        assert_eq!((status.code(), &*stdout, &*stderr), (Some(3), "a\n", "b\n"));
    }

    #[test]
    #[should_panic = "timed out\n--- stdout\nready\n"]
    fn a_hang_fails_with_the_output_so_far() {
        let mut running = Running::start(&mut shell("echo ready; sleep 100000"));
        running.wait_for_stdout("ready\n");
        running.deadline = Instant::now();
        running.wait();
    }
}
