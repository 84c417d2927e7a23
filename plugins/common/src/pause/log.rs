//! This process's windows, kept in memory until it has a file and in that one's header afterwards.

use roctap_recording::window::{Reasons, Windows};
use roctap_recording::write::Recorder;
use roctap_support::{clock, with_sampling_blocked};

use super::latch::Latch;

#[derive(Clone, Copy)]
struct Log {
    /// Whose these are. A child of `fork` starts afresh.
    process: u32,
    windows: Option<Windows>,
    recorder: Option<&'static Recorder>,
    /// Until then, the plugin's reasons are not all known.
    has_begun: bool,
}

static LOG: Latch<Log> =
    Latch::new(Log { process: 0, windows: None, recorder: None, has_begun: false });

/// The sampler's handler may make the file, and so come here.
fn with<R>(body: impl FnOnce(&mut Log) -> R) -> Option<R> {
    let renewed = |log: &mut Log| {
        let process = std::process::id();
        if std::mem::replace(&mut log.process, process) != process {
            log.windows = log.windows.map(|it| it.inherited(clock::now_ns()));
            log.recorder = None;
        }
        body(log)
    };
    with_sampling_blocked(|| LOG.with(renewed))
}

impl Log {
    fn write(&mut self) {
        if self.has_begun {
            let windows = self.windows.get_or_insert_default();
            windows.change(super::reasons(), clock::now_ns());
            self.recorder.inspect(|recorder| recorder.write_windows(windows));
        }
    }
}

pub(super) fn begin() {
    with(|log| {
        log.has_begun = true;
        log.write();
    });
}

/// Notes the present reasons, and whatever `edit` changes.
pub(super) fn update(edit: impl FnOnce(&mut Windows)) {
    with(|log| {
        edit(log.windows.get_or_insert_default());
        log.write();
    });
}

/// Takes this process's new file.
pub fn on_file(recorder: &'static Recorder) {
    with(|log| {
        log.recorder = Some(recorder);
        log.write();
    });
}

pub(super) fn send() {
    with(|log| log.recorder).flatten().inspect(|recorder| recorder.send_header());
}

/// Why the process is paused, if it always has been.
pub fn reasons_throughout() -> Option<Reasons> {
    with(|log| log.windows)?.filter(Windows::stayed_paused).map(|windows| windows.reasons)
}
