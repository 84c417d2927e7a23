//! Fills the tables of events. SQLite's integers are signed, so an id keeps its bits, not its value.

use roctap_analysis::job::Alignment;
use roctap_analysis::{Api, Copy, Dispatch, Image, Operation, RangeKind, copy_name};
use rusqlite::{Result, Statement, params, params_from_iter};
use serde_json::json;

use super::known::Known;
use super::schema::TableSet;
use crate::rocprof::{Sink, Span};

const MARKERS: &str = "MARKER_CORE_RANGE_API";
const NO_DATA: &str = "{}";

/// After a failure it discards every event, and [`Self::finish`] reports the failure.
pub struct Rows<'a> {
    known: Known<'a>,
    /// The ids of each operation's category and name, by its index.
    operations: Vec<[i64; 2]>,
    events: Statement<'a>,
    regions: Statement<'a>,
    samples: Statement<'a>,
    kernels: Statement<'a>,
    copies: Statement<'a>,
    outcome: Result<()>,
}

impl<'a> Rows<'a> {
    pub fn new(set: &'a TableSet<'a>, image: &'a Image, clock: &Alignment) -> Result<Self> {
        let mut known = Known::new(set, image, clock)?;
        let ids = |it: &Operation| Ok([known.string(&category(it))?, known.string(&it.name)?]);
        Ok(Self {
            operations: image.catalog.operations().iter().map(ids).collect::<Result<_>>()?,
            known,
            events: set
                .prepare("event", "category_id stack_id parent_stack_id correlation_id extdata")?,
            regions: set.prepare("region", "tid start end event_id name_id")?,
            samples: set.prepare("sample", "track_id timestamp event_id")?,
            kernels: set.prepare(
                "kernel_dispatch",
                "tid start end event_id agent_id kernel_id dispatch_id queue_id stream_id \
                 region_name_id private_segment_size group_segment_size workgroup_size_x \
                 workgroup_size_y workgroup_size_z grid_size_x grid_size_y grid_size_z",
            )?,
            copies: set.prepare(
                "memory_copy",
                "tid start end event_id name_id src_agent_id dst_agent_id size stream_id",
            )?,
            outcome: Ok(()),
        })
    }

    pub fn finish(self) -> Result<()> {
        self.outcome
    }

    fn attempt(&mut self, insert: impl FnOnce(&mut Self) -> Result<usize>) {
        if self.outcome.is_ok() {
            self.outcome = insert(self).map(drop);
        }
    }

    /// Adds an event, and gives the `tid`, `start`, `end` and `event_id` of the row that it is for.
    ///
    /// rocprofv3's correlation id is the `stack_id`. Its `correlation_id` is the external one.
    fn event(&mut self, category: i64, span: Span, is_work: bool, data: &str) -> Result<[i64; 4]> {
        let id = span.correlation_id as i64;
        let event = self.events.insert(params![category, id, id * i64::from(is_work), 0, data])?;
        Ok([self.known.thread(span.thread)?, span.start_ns as i64, span.end_ns as i64, event])
    }

    fn region(&mut self, [category, name]: [i64; 2], span: Span, data: &str) -> Result<usize> {
        let common = self.event(category, span, false, data)?;
        self.regions.execute(params_from_iter(common.into_iter().chain([name])))
    }
}

impl Sink for Rows<'_> {
    fn call(&mut self, operation: &Operation, span: Span) {
        self.attempt(|rows| rows.region(rows.operations[operation.index], span, NO_DATA));
    }

    /// As in rocprofv3's databases, the message is in the event's `extdata`, and a mark is a sample.
    fn marker(&mut self, kind: RangeKind, message: &str, span: Span) {
        self.attempt(|rows| {
            let data = json!({"message": message}).to_string();
            let category = rows.known.string(MARKERS)?;
            let name = match kind {
                RangeKind::Pushed => rows.known.string("roctxThreadRangeA")?,
                RangeKind::Started => rows.known.string("roctxProcessRangeA")?,
                RangeKind::Mark => {
                    let [thread, time_ns, _, event] = rows.event(category, span, false, &data)?;
                    let track = rows.known.track(thread, category)?;
                    return rows.samples.execute([track, time_ns, event]);
                }
            };
            rows.region([category, name], span, &data)
        });
    }

    fn kernel(&mut self, dispatch: &Dispatch, stream: u64, span: Span) {
        let Dispatch { launch, grid, workgroup, lds_bytes, scratch_bytes, .. } = *dispatch;
        self.attempt(|rows| {
            let category = rows.known.string("KERNEL_DISPATCH")?;
            let common = rows.event(category, span, true, NO_DATA)?;
            let agent = rows.known.agent(launch.agent_id)?;
            let ids = [
                agent,
                rows.known.kernel(launch.kernel_id, agent)?,
                launch.dispatch_id as i64,
                rows.known.queue(launch.queue_id)?,
                rows.known.stream(stream)?,
                rows.known.string("")?,
            ];
            let sizes = [scratch_bytes, lds_bytes].into_iter().chain(workgroup).chain(grid);
            let values = common.into_iter().chain(ids).chain(sizes.map(i64::from));
            rows.kernels.execute(params_from_iter(values))
        });
    }

    fn copy(&mut self, copy: &Copy, stream: u64, span: Span) {
        self.attempt(|rows| {
            let category = rows.known.string("MEMORY_COPY")?;
            let common = rows.event(category, span, true, NO_DATA)?;
            let own = [
                rows.known.string(copy_name(copy.direction))?,
                rows.known.agent(copy.source_agent_id)?,
                rows.known.agent(copy.destination_agent_id)?,
                copy.bytes as i64,
                rows.known.stream(stream)?,
            ];
            rows.copies.execute(params_from_iter(common.into_iter().chain(own)))
        });
    }
}

/// rocprofv3 takes HIP's calls in their extended records, and names the category after those.
fn category(operation: &Operation) -> String {
    let extension = if operation.api == Api::Hip { "_EXT" } else { "" };
    format!("{}{extension}", operation.domain)
}
