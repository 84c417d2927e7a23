//! A stream as it was when its image was opened. A live recording may have grown since.

use std::path::Path;

use roctap_recording::read::{Event, ProcessFile, Skipped, StreamIndex};

use crate::Unreadable;

pub(crate) struct Stream<'a> {
    pub file: &'a ProcessFile,
    pub path: &'a Path,
    pub index: &'a StreamIndex,
    pub has_only_links: bool,
    pub skipped: Skipped,
    /// How many other events it had.
    pub events: u64,
}

impl Stream<'_> {
    #[inline(always)]
    pub fn read(&self, mut each: impl FnMut(Event)) -> Result<(), Unreadable> {
        let mut left = 0..self.events;
        let read = self.file.read_without(
            self.index,
            self.skipped,
            #[inline(always)]
            |event| {
                if left.next().is_some() {
                    each(event);
                }
            },
        );
        read.map(drop).map_err(Unreadable::at(self.path))
    }
}
