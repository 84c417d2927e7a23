//! Shows the [progress](roctap_analysis::progress) of long work on stderr, if that is a terminal.
//!
//! A thread of its own draws, so the bar shows that roctap is alive even while nothing is read.

use std::convert::Infallible;
use std::io::{self, IsTerminal, Stdout};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use roctap_analysis::progress::{self, Stage};

/// Quicker work gets no bar.
const DELAY: Duration = Duration::from_millis(500);
const PERIOD: Duration = Duration::from_millis(100);

/// Past its expected bytes, or so long after its last ones, a stage is computing and not reading.
const STALL: Duration = Duration::from_secs(1);

const MEASURED: &str = "{spinner} {msg} [{wide_bar}] {percent:>3}% {elapsed:>3}";
const UNMEASURED: &str = "{spinner} {msg} {elapsed}";

/// `None` once the bar has ended. Whoever writes to the terminal holds the lock.
static SHOWN: Mutex<Option<Shown>> = Mutex::new(None);

struct Shown {
    /// `None` while it is not on the screen.
    bar: Option<ProgressBar>,
    /// Dropping it ends the thread.
    _alive: Sender<Infallible>,
}

impl Shown {
    fn clear(&mut self) {
        self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// Runs `work` under a bar, which is gone when this returns.
///
/// Meanwhile, messages must go through [`say`](super::say), and results through [`stdout`].
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    if io::stderr().is_terminal() {
        let (alive, ending) = mpsc::channel();
        let start = Instant::now();
        *shown() = Some(Shown { bar: None, _alive: alive });
        progress::watch();
        // The work matters more than its bar.
        _ = thread::Builder::new().spawn(move || {
            let mut latest = (progress::stage(), start);
            while ending.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                let stage = progress::stage();
                latest = if stage == latest.0 { latest } else { (stage, Instant::now()) };
                if start.elapsed() >= DELAY && is_in_foreground() {
                    draw(stage, latest.1.elapsed() >= STALL, start);
                }
            }
        });
    }
    let result = work();
    end();
    result
}

/// Ends the bar, unless the results go to a file.
pub fn stdout() -> Stdout {
    before_writing("/dev/stdout".as_ref());
    if io::stdout().is_terminal() {
        end();
    }
    io::stdout()
}

/// Ends the bar if `output` is a pipe or a device, which may lead to the terminal or to a pager.
pub fn before_writing(output: &Path) {
    if output.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
        end();
    }
}

/// Takes the bar off the screen while `write` runs. It comes back below what was written.
pub(super) fn aside<T>(write: impl FnOnce() -> T) -> T {
    let mut shown = shown();
    shown.iter_mut().for_each(Shown::clear);
    write()
}

fn end() {
    shown().take().iter_mut().for_each(Shown::clear);
}

fn shown() -> MutexGuard<'static, Option<Shown>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn draw(Stage { name, done_bytes, expected_bytes }: Stage, has_stalled: bool, start: Instant) {
    let Some(Shown { bar, .. }) = &mut *shown() else { return };
    let bar = bar.get_or_insert_with(|| ProgressBar::hidden().with_elapsed(start.elapsed()));
    let is_measured = done_bytes < expected_bytes && !has_stalled;
    if let Ok(style) = ProgressStyle::with_template(if is_measured { MEASURED } else { UNMEASURED })
    {
        bar.set_style(style.progress_chars("=> ").tick_chars("-\\|/ "));
    }
    bar.update(|state| {
        state.set_len(expected_bytes);
        state.set_pos(done_bytes);
    });
    bar.set_message(name);
    if bar.is_hidden() {
        // It stays hidden on a dumb terminal.
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.tick();
    }
}

/// A job in the background must not draw over the shell's prompt.
#[allow(unsafe_code)]
fn is_in_foreground() -> bool {
    // SAFETY: neither call takes a pointer or changes anything.
    let (foreground, own) = unsafe { (libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp()) };
    // It fails for a terminal that does not control this process, such as `srun --pty` may give.
    foreground == own || foreground < 0
}
