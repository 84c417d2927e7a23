//! One process image, ready to be visited.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roctap_recording::ending::{Ending, Sighting};
use roctap_recording::job::{JobRecord, PROCESS_TAG};
use roctap_recording::links::CRITICAL_TAG;
use roctap_recording::read::{Coverage, Event, ProcessFile, Skipped};
use roctap_recording::samples::{SAMPLER_TAG, SamplerRecord};
use roctap_recording::tree::TRACER_TAG;
use roctap_recording::{Copy, Dispatch, Launch, Process, Record, Refusal};

use crate::callee::Callees;
use crate::calls::CallStack;
use crate::catalog::Scanned;
use crate::first_pass::{FirstPass, Memo, Timelines};
use crate::frames::FrameStack;
use crate::memory::{Context, MemoryEvent};
use crate::ranges::Ranges;
use crate::samples::{Overview, Series};
use crate::stream::Stream;
use crate::symbols::Module;
use crate::trees::{CallTree, Sites, Tracer};
use crate::{Batch, Catalog, Damaged, Unreadable, Visitor};

/// What a process recorded between its start or an `exec`, and its end or the next `exec`.
///
/// If the process still runs, every visit sees only what was there when the image was opened.
#[derive(Debug)]
pub struct Image {
    /// Who wrote it.
    pub process: Process,
    /// Whether it ended in good order, by exiting or by `exec`.
    pub complete: bool,
    /// How it ended, if it or its parent has said.
    pub ending: Option<Ending>,
    /// How many events its writers could not write.
    pub lost_events: u64,
    /// Why not, if the system refused.
    pub refusal: Option<Refusal>,
    /// How many chunks of its file are missing, cut short or partly unreadable.
    pub damaged_chunks: u64,
    /// Which part of its run it holds.
    pub coverage: Coverage,
    /// The names behind its ids.
    pub catalog: Catalog,
    /// The function tracer's settings, if it was loaded.
    pub tracer: Option<Tracer>,
    /// One for each thread on which the function tracer counted something.
    pub trees: Vec<CallTree>,
    /// The sampler's settings, threads and series, if it was loaded.
    pub sampler: Option<Overview>,
    /// Whether the critical trace was loaded, or an importer has stated the dependencies.
    pub has_links: bool,
    /// When it exited or called `exec`.
    pub end_ns: Option<u64>,
    /// By the sampler's ids.
    pub(crate) sampled_modules: HashMap<u32, Arc<Module>>,
    sites: Sites,
    path: PathBuf,
    file: ProcessFile,
    /// A stream that is not to be visited has no events.
    scanned: Vec<Scanned>,
}

impl Image {
    pub(crate) fn open(
        path: &Path,
        file: ProcessFile,
        sighting: Option<Sighting>,
        timelines: Timelines,
        memo: &Memo,
        callees: &mut Callees,
    ) -> Result<Self, Unreadable> {
        let FirstPass { catalog, tables, samples, streams } =
            FirstPass::over(&file, timelines, memo).map_err(Unreadable::at(path))?;
        let damage = streams.iter().map(|stream| stream.damaged_chunks);
        let damaged_chunks = damage.fold(file.damaged_chunks, u64::saturating_add);
        let ending = Ending::of(file.ending, sighting.map(|it| it.ending));
        let is_killed = ending.and_then(Ending::signal).is_some();
        let end_ns = file.end_ns.or(sighting.filter(|_| !is_killed).map(|it| it.time_ns));
        let (tracer, trees, sites) = tables.finish(end_ns, &catalog, callees);
        let (sampler, modules) = samples.map(|scan| scan.finish(&file.process, &catalog)).unzip();
        let has_streams =
            file.streams.iter().any(|stream| ![SAMPLER_TAG, PROCESS_TAG].contains(&stream.plugin));
        let filtered = file.process.filtered && has_streams;
        Ok(Self {
            sampler,
            sampled_modules: modules.unwrap_or_default(),
            end_ns,
            tracer: file.plugins.contains(&TRACER_TAG).then_some(tracer),
            has_links: file.plugins.contains(&CRITICAL_TAG),
            trees,
            sites,
            process: Process { filtered, ..file.process.clone() },
            complete: end_ns.is_some() && !is_killed,
            ending,
            lost_events: file.lost_events,
            refusal: file.refusal,
            damaged_chunks,
            coverage: Coverage {
                is_running: file.coverage.is_running && end_ns.is_none(),
                ..file.coverage
            },
            catalog,
            path: path.into(),
            file,
            scanned: streams,
        })
    }

    /// Whether it holds any call, kernel, copy or sample.
    pub fn has_events(&self) -> bool {
        self.catalog.has_events || !self.trees.is_empty() || self.has_samples()
    }

    /// Whether the program's threads have any sample.
    pub fn has_samples(&self) -> bool {
        self.sampler.as_ref().is_some_and(|overview| overview.samples() > 0)
    }

    /// Where the damage is, if it has any.
    pub fn damage(&self) -> Option<Damaged> {
        (self.damaged_chunks > 0)
            .then(|| Damaged { path: self.path.clone(), places: self.file.damage() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its API calls, ranges, kernels and copies are the function tracer's.
    pub fn tracer_owns_api(&self) -> bool {
        self.tracer.as_ref().is_some_and(|tracer| tracer.owns_api)
    }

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

    /// Whether no allocation, registration or free can be missing.
    pub(crate) fn has_all_memory_events(&self) -> bool {
        let has_lost = self.lost_events | self.damaged_chunks | self.coverage.whole_since_ns() > 0;
        !has_lost && !self.catalog.ledger.has_gap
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

    /// If not, no visit finds one.
    pub fn may_have_open_kernels(&self) -> bool {
        !self.catalog.finished.has_all()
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
    fn visit_kernel(&self, dispatch: Dispatch, visitor: &mut impl Visitor) {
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

fn mended_copy(copy: Copy) -> Copy {
    Copy { end_ns: copy.end_ns.max(copy.start_ns), ..copy }
}
