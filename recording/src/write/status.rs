//! Keeps the header's account of the process's windows up to date.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::Recorder;
use crate::format::header::{WINDOWS_AT, WINDOWS_WRITER_AT};
use crate::window::{WORDS, Windows};

impl Recorder {
    /// Puts them in the header, unless another plugin of this image came first and so speaks for all.
    ///
    /// This is async-signal-safe. Calls must not overlap.
    pub fn write_windows(&self, windows: &Windows) {
        let (writer, own) = (self.counter(WINDOWS_WRITER_AT), self.plugin.into());
        if writer.compare_exchange(0, own, Relaxed, Relaxed).is_err_and(|other| other != own) {
            return;
        }
        // In reverse, so that a reader who sees an order or a count also sees what came of it.
        for (index, word) in windows.to_words().into_iter().enumerate().rev() {
            self.counter(WINDOWS_AT + 8 * index).store(word, Release);
        }
        self.write_header_through(WINDOWS_WRITER_AT..WINDOWS_AT + 8 * WORDS);
    }
}
