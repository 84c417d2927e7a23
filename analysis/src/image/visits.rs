//! Streams an image's events, one stream after another.

use roctap_recording::job::JobRecord;
use roctap_recording::links::CRITICAL_TAG;
use roctap_recording::read::{Event, Skipped};
use roctap_recording::samples::{SAMPLER_TAG, SamplerRecord};
use roctap_recording::{Copy, Dispatch, Launch, Record};

use super::Image;
use crate::calls::CallStack;
use crate::frames::FrameStack;
use crate::memory::Context;
use crate::ranges::Ranges;
use crate::samples::Series;
use crate::stream::Stream;
use crate::{Unreadable, Visitor};

impl Image {
    /// Streams every event to `visitor`.
    pub fn visit(&self, visitor: &mut impl Visitor) -> Result<(), Unreadable> {
        self.visit_without(false, Skipped::default(), visitor)
    }

    /// The same, less the streams that have only links.
    pub(crate) fn visit_all_but_links(&self, visitor: &mut impl Visitor) -> Result<(), Unreadable> {
        self.visit_without(true, Skipped::default(), visitor)
    }

    /// The same and quicker, for a visitor that has no use for [`Visitor::launch`] either.
    pub fn visit_work(&self, visitor: &mut impl Visitor) -> Result<(), Unreadable> {
        let skipped = Skipped { launches: !self.may_have_open_kernels(), dispatches: false };
        self.visit_without(true, skipped, visitor)
    }

    /// The same and quicker still, for one that has no use for kernels at all.
    pub fn visit_threads(&self, visitor: &mut impl Visitor) -> Result<(), Unreadable> {
        let skipped = Skipped { launches: true, dispatches: true };
        self.visit_without(true, skipped, visitor)
    }

    pub(crate) fn link_streams(&self) -> impl Iterator<Item = Stream<'_>> {
        self.streams(Skipped::default()).filter(|it| it.index.plugin == CRITICAL_TAG)
    }

    fn visit_without(
        &self,
        skips_links: bool,
        skipped: Skipped,
        visitor: &mut impl Visitor,
    ) -> Result<(), Unreadable> {
        let mut ranges = Ranges::new(self.tracer.as_ref());
        let is_wanted =
            |it: &Stream| it.index.plugin != SAMPLER_TAG && !(skips_links && it.has_only_links);
        for stream in self.streams(skipped).filter(is_wanted) {
            let thread = stream.index.thread;
            let mut frames = FrameStack::new(thread, &self.sites);
            let mut stack = CallStack::new(thread, &self.catalog);
            stream.read(
                #[inline(always)]
                |event| match event {
                    Event::Enter { operation, correlation_id, depth, time_ns } => {
                        stack.enter(operation, correlation_id, depth, time_ns, visitor);
                    }
                    Event::Exit { depth, time_ns } => {
                        stack.exit(depth, time_ns, &mut ranges, visitor);
                    }
                    Event::FrameEnter { site, depth, time_ns, is_continued } => {
                        frames.enter(site, depth, time_ns, is_continued, visitor);
                    }
                    Event::FrameExit { depth, time_ns, is_suspended } => {
                        frames.exit(depth, time_ns, is_suspended, visitor);
                    }
                    Event::Record(Record::Launch(launch)) => self.visit_launch(launch, visitor),
                    Event::Record(Record::Dispatch(done)) => self.visit_kernel(done, visitor),
                    Event::Record(Record::Copy(copy)) => visitor.copy(&mended_copy(copy)),
                    Event::Record(Record::Tree { id, .. }) => frames.set_tree(id),
                    Event::Record(Record::Link(link, text)) => {
                        visitor.link(thread, &link, text);
                    }
                    Event::Record(Record::Job(JobRecord::Exchange(exchange))) => {
                        visitor.exchange(thread, &exchange);
                    }
                    Event::Record(Record::RangeEdge(edge, name)) => {
                        ranges.apply_stated(thread, edge, name, visitor);
                    }
                    Event::Record(Record::Memory(event)) => {
                        let call = stack.outermost().map(|it| &*it.name);
                        let range = ranges.innermost(thread).map(|it| &*it.name);
                        visitor.memory(&event, Context { call, range });
                    }
                    Event::Record(record) => stack.describe(record, &self.catalog),
                },
            )?;
            stack.finish(visitor);
            frames.finish(visitor);
        }
        ranges.finish(self.coverage.whole_since_ns(), visitor);
        Ok(())
    }

    /// Gives `each` the series, the time and the value of every point of the background series.
    pub fn visit_series(&self, mut each: impl FnMut(Series, u64, f64)) -> Result<(), Unreadable> {
        self.visit_sampler(|record| {
            if let Some(SamplerRecord::Reading(reading)) = record
                && let Some((series, value)) = Series::of(reading)
            {
                each(series, reading.time_ns, value);
            }
        })
    }

    /// Gives `each` the sampler's records, and `None` before those of each stream.
    pub(crate) fn visit_sampler(
        &self,
        mut each: impl FnMut(Option<&SamplerRecord>),
    ) -> Result<(), Unreadable> {
        for stream in self.streams(Skipped::default()).filter(|it| it.index.plugin == SAMPLER_TAG) {
            each(None);
            stream.read(|event| {
                if let Event::Record(Record::Sampler(record)) = event {
                    each(Some(&record));
                }
            })?;
        }
        Ok(())
    }

    /// Gives `each` one plugin's records, but for its kernels.
    pub(crate) fn visit_records(
        &self,
        plugin: [u8; 4],
        mut each: impl FnMut(Record),
    ) -> Result<(), Unreadable> {
        let skipped = Skipped { launches: true, dispatches: true };
        self.streams(skipped).filter(|it| it.index.plugin == plugin).try_for_each(|stream| {
            stream.read(|event| {
                if let Event::Record(record) = event {
                    each(record);
                }
            })
        })
    }

    /// Those to visit.
    fn streams(&self, skipped: Skipped) -> impl Iterator<Item = Stream<'_>> {
        // A visit must stop at the same damage as the first pass did.
        let skipped = if self.damaged_chunks == 0 { skipped } else { Skipped::default() };
        let all = self.file.streams.iter().zip(&self.scanned).map(move |(index, scanned)| Stream {
            file: &self.file,
            path: &self.path,
            index,
            has_only_links: scanned.has_only_links,
            skipped,
            events: scanned.events_without(skipped),
        });
        all.filter(|stream| stream.events > 0)
    }

    #[inline(always)]
    pub(super) fn visit_kernel(&self, dispatch: Dispatch, visitor: &mut impl Visitor) {
        if self.catalog.shows(&dispatch.launch) {
            visitor.kernel(&mended(dispatch));
        }
    }

    #[inline(always)]
    fn visit_launch(&self, launch: Launch, visitor: &mut impl Visitor) {
        if !self.catalog.shows(&launch) {
            return;
        }
        visitor.launch(&launch);
        // A flight recorder may have dropped the end of an earlier one.
        if self.may_have_open_kernels()
            && launch.time_ns >= self.coverage.whole_since_ns()
            && !self.catalog.finished.has(launch.dispatch_id)
        {
            visitor.open_kernel(&launch);
        }
    }
}

/// Nothing ends before it starts.
#[inline(always)]
fn mended(dispatch: Dispatch) -> Dispatch {
    Dispatch { end_ns: dispatch.end_ns.max(dispatch.launch.time_ns), ..dispatch }
}

pub(super) fn mended_copy(copy: Copy) -> Copy {
    Copy { end_ns: copy.end_ns.max(copy.start_ns), ..copy }
}
