//! Decides when an image's [`Whereabouts`] are written, and by which of its plugins.
//!
//! The plugin that made the file writes its placement and its last clock pair. The pairs between go
//! to whichever is first busy when one is due, so that no thread has to wake up for them.

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::Recorder;
use super::whereabouts::Whereabouts;
use crate::Process;
use crate::format::header;

/// A pair is due once the image is an eighth older than at the last, within these limits.
const PAIR_GAP_NS: RangeInclusive<u64> = 1_000_000_000..=60_000_000_000;

pub(super) struct Timekeeper {
    /// Nobody waits for this lock.
    whereabouts: Mutex<Option<Box<Whereabouts>>>,
    start_ns: u64,
    made_file: bool,
}

impl Timekeeper {
    pub fn new(process: &Process, made_file: bool) -> Self {
        Self { whereabouts: Mutex::new(None), start_ns: process.start_ns, made_file }
    }

    fn due_after(&self, now_ns: u64) -> u64 {
        let age_ns = now_ns.saturating_sub(self.start_ns);
        now_ns + (age_ns / 8).clamp(*PAIR_GAP_NS.start(), *PAIR_GAP_NS.end())
    }
}

impl Recorder {
    /// Records the image's placement, and from now on its clock pairs.
    pub fn start_whereabouts(&'static self) {
        let keeper = &self.timekeeper;
        if let Ok(mut place) = keeper.whereabouts.try_lock() {
            // From the top, so that they come after the threads' streams.
            let stream =
                u32::MAX - self.counter(header::PROCESS_STREAMS_AT).fetch_add(1, Relaxed) as u32;
            *place = Some(Whereabouts::new(self, stream));
        }
        if keeper.made_file {
            self.note_placement();
            self.counter(header::PAIR_DUE_AT).store(keeper.due_after(keeper.start_ns), Relaxed);
        }
    }

    /// Records the placement again if it has changed. This reads the environment.
    pub fn note_placement(&self) {
        if self.timekeeper.made_file {
            self.with_whereabouts(|it| {
                it.read_variables();
                it.write_placement();
            });
        }
    }

    /// Records a clock pair if one is due. This is async-signal-safe.
    #[inline]
    pub fn keep_time(&self, now_ns: u64) {
        let due_ns = self.counter(header::PAIR_DUE_AT).load(Relaxed);
        if now_ns >= due_ns && due_ns != 0 {
            self.write_pair(due_ns, now_ns);
        }
    }

    #[cold]
    fn write_pair(&self, due_ns: u64, now_ns: u64) {
        let (due, next_ns) = (self.counter(header::PAIR_DUE_AT), self.timekeeper.due_after(now_ns));
        self.with_whereabouts(|it| {
            if due.compare_exchange(due_ns, next_ns, Relaxed, Relaxed).is_ok() {
                it.write_clocks();
                self.timekeeper.made_file.then(|| it.write_placement());
            }
        });
    }

    pub(super) fn write_last_whereabouts(&self) {
        if self.timekeeper.made_file {
            self.with_whereabouts(|it| {
                it.write_placement();
                it.write_clocks();
            });
        }
    }

    /// Whether this plugin was the first to open the file, and so speaks for the image.
    pub(super) fn made_file(&self) -> bool {
        self.timekeeper.made_file
    }

    /// Gives `false` in a child, and while they are in use.
    pub(super) fn with_whereabouts(&self, write: impl FnOnce(&mut Whereabouts)) -> bool {
        let place = self.is_own().then(|| self.timekeeper.whereabouts.try_lock().ok()).flatten();
        place.map(|mut place| place.as_deref_mut().map(write)).is_some()
    }
}
