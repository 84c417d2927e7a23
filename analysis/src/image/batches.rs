//! Reads an image a [`Batch`] at a time, for those who need its device's events in order of time.

use roctap_recording::Record;
use roctap_recording::read::Event;

use super::Image;
use super::visits::mended_copy;
use crate::catalog::Scanned;
use crate::memory::MemoryEvent;
use crate::{Batch, Unreadable, Visitor};

impl Image {
    /// Its finished kernels and copies, in batches by their earliest starts. Each has its stream's position.
    pub fn batches(&self) -> Vec<(usize, &Batch)> {
        self.sorted(|stream| &stream.batches)
    }

    /// The same for its allocations and frees.
    pub(crate) fn allocation_batches(&self) -> Vec<(usize, &Batch)> {
        self.sorted(|stream| &stream.allocation_batches)
    }

    fn sorted(&self, of: fn(&Scanned) -> &[Batch]) -> Vec<(usize, &Batch)> {
        let streams = self.scanned.iter().enumerate();
        let mut all =
            Vec::from_iter(streams.flat_map(|(at, it)| of(it).iter().map(move |it| (at, it))));
        all.sort_by_key(|(_, batch)| batch.earliest_ns);
        all
    }

    /// Streams those of one batch.
    pub(crate) fn visit_allocations(
        &self,
        (stream, batch): (usize, &Batch),
        mut each: impl FnMut(MemoryEvent),
    ) -> Result<(), Unreadable> {
        let mut left = 0..batch.count;
        let read = self.file.read(&self.file.streams[stream].chunk(batch.chunk), |event| {
            if let Event::Record(Record::Memory(event)) = event
                && event.act.changes_allocations()
                && left.next().is_some()
            {
                each(event);
            }
        });
        read.map(drop).map_err(Unreadable::at(&self.path))
    }

    /// Streams the kernels and copies of one of those to `visitor`.
    pub fn visit_batch(
        &self,
        (stream, batch): (usize, &Batch),
        visitor: &mut impl Visitor,
    ) -> Result<(), Unreadable> {
        // The chunk may have grown since.
        let mut left = 0..batch.count;
        let read = self.file.read(
            &self.file.streams[stream].chunk(batch.chunk),
            #[inline(always)]
            |event| match event {
                Event::Record(Record::Dispatch(dispatch)) if left.next().is_some() => {
                    self.visit_kernel(dispatch, visitor)
                }
                Event::Record(Record::Copy(copy)) if left.next().is_some() => {
                    visitor.copy(&mended_copy(copy))
                }
                _ => {}
            },
        );
        read.map(drop).map_err(Unreadable::at(&self.path))
    }
}
