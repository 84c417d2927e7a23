//! The GPU side of an image: its kernels and copies, and the arrows that lead to them.

use std::collections::BTreeMap;

use roctap_analysis::{Catalog, Copy, Dispatch, Image, Launch, Unreadable, Visitor, copy_name};
use rustc_hash::FxHashMap;

use super::lanes::Lanes;
use super::writer::{Details, Key, Label, Phase, Track, Writer};
use crate::arguments::{LAUNCH_KEYS, SHAPE_KEYS, launch_ids, shape};
use crate::flows::DeviceWork;
use crate::shown::{queue_name, route_name};

const COPY_KEYS: [&str; 2] = ["correlation_id", "bytes"];

/// Sorting is put off until so many more are held, as every queue has to be looked at for it.
const LEAST_SORTED: usize = 1 << 12;

/// Goes through the work in the order of its flow ids.
pub fn write(
    writer: &mut Writer,
    process: Track,
    image: &Image,
    work: &DeviceWork,
) -> Result<(), Unreadable> {
    let mut tracks = Tracks::new(writer, process, &image.catalog, work.first_flow_id);
    tracks.open_kernels(&work.open_kernels);
    let mut next_sort = LEAST_SORTED;
    for batch in image.batches() {
        if tracks.held >= next_sort {
            tracks.write_before(Some(batch.1.earliest_ns));
            next_sort = tracks.held + tracks.held / 8 + LEAST_SORTED;
        }
        image.visit_batch(batch, &mut tracks)?;
    }
    tracks.write_before(None);
    Ok(())
}

/// The kernels of one queue, or the copies of one route.
struct Row<T> {
    lanes: Lanes,
    /// With their flow ids. A later batch may have one that started earlier.
    held: Vec<(T, u64)>,
}

impl<T> Row<T> {
    /// Gives `write` those that start before `until_ns`, in order. A key begins with the start.
    fn release(
        &mut self,
        until_ns: Option<u64>,
        key: impl Fn(&T) -> (u64, u64, u64),
        mut write: impl FnMut(&mut Lanes, &T, u64),
    ) -> usize {
        self.held.sort_by_key(|(it, _)| key(it));
        let due = self.held.partition_point(|(it, _)| until_ns.is_none_or(|ns| key(it).0 < ns));
        self.held[..due].iter().for_each(|(it, flow_id)| write(&mut self.lanes, it, *flow_id));
        self.held.drain(..due);
        // A queue that has fallen idle must not keep its room.
        self.held.shrink_to(2 * (self.held.len() + due));
        due
    }
}

struct Tracks<'a, 'w> {
    writer: &'a mut Writer<'w>,
    process: Track,
    catalog: &'a Catalog,
    next_flow_id: u64,
    /// By agent and queue.
    queues: BTreeMap<(u64, u64), Row<Dispatch>>,
    /// By source and destination.
    routes: BTreeMap<(u64, u64), Row<Copy>>,
    /// In all of those.
    held: usize,
    /// By kernel id.
    labels: FxHashMap<u64, Label>,
}

impl Visitor for Tracks<'_, '_> {
    #[inline]
    fn kernel(&mut self, dispatch: &Dispatch) {
        let (launch, flow_id) = (&dispatch.launch, self.hold());
        let row = self.queues.entry((launch.agent_id, launch.queue_id)).or_insert_with(|| Row {
            lanes: Lanes::new(self.process, queue_name(self.catalog, launch)),
            held: Vec::new(),
        });
        row.held.push((*dispatch, flow_id));
    }

    fn copy(&mut self, copy: &Copy) {
        let (route, flow_id) = ((copy.source_agent_id, copy.destination_agent_id), self.hold());
        let row = self.routes.entry(route).or_insert_with(|| Row {
            lanes: Lanes::new(self.process, route_name(self.catalog, copy)),
            held: Vec::new(),
        });
        row.held.push((*copy, flow_id));
    }
}

impl<'a, 'w> Tracks<'a, 'w> {
    fn new(
        writer: &'a mut Writer<'w>,
        process: Track,
        catalog: &'a Catalog,
        next_flow_id: u64,
    ) -> Self {
        let (queues, routes, held, labels) = Default::default();
        Self { writer, process, catalog, next_flow_id, queues, routes, held, labels }
    }

    /// Counts one more, and gives its flow id.
    fn hold(&mut self) -> u64 {
        self.held += 1;
        self.next_flow_id += 1;
        self.next_flow_id - 1
    }

    /// Writes the kernels and copies that start before this time, or else all.
    fn write_before(&mut self, until_ns: Option<u64>) {
        self.kernels(until_ns);
        self.copies(until_ns);
    }

    fn kernels(&mut self, until_ns: Option<u64>) {
        let launch_keys = LAUNCH_KEYS.map(|name| self.writer.key(name));
        let shape_keys = SHAPE_KEYS.map(|name| self.writer.key(name));
        let order = |it: &Dispatch| (it.launch.time_ns, it.end_ns, it.launch.dispatch_id);
        for row in self.queues.values_mut() {
            self.held -= row.release(until_ns, order, |lanes, kernel, flow_id| {
                let launch = kernel.launch;
                let label = *self.labels.entry(launch.kernel_id).or_insert_with(|| {
                    self.writer.label("kernel", self.catalog.kernel(launch.kernel_id).name())
                });
                lanes.slice(self.writer, launch.time_ns, Some(kernel.end_ns), |details| {
                    details.label(label);
                    details.flow(flow_id);
                    annotate(details, launch_keys, launch_ids(&launch));
                    annotate(details, shape_keys, shape(kernel));
                });
            });
        }
    }

    /// Nobody knows whether these started, so each is an instant at the time it was queued.
    fn open_kernels(&mut self, launches: &[Launch]) {
        let keys = LAUNCH_KEYS.map(|name| self.writer.key(name));
        let mut queues = BTreeMap::new();
        for (launch, flow_id) in launches.iter().zip(self.next_flow_id..) {
            let name = self.catalog.kernel(launch.kernel_id).name();
            let label = self.writer.label("open_kernel", name);
            let track = *queues.entry((launch.agent_id, launch.queue_id)).or_insert_with(|| {
                let name = format!("{} (never finished)", queue_name(self.catalog, launch));
                self.writer.child_track(self.process, &name)
            });
            self.writer.event(track, Phase::Instant, launch.time_ns, |details| {
                details.label(label);
                details.flow(flow_id);
                annotate(details, keys, launch_ids(launch));
            });
        }
        self.next_flow_id += launches.len() as u64;
    }

    fn copies(&mut self, until_ns: Option<u64>) {
        let keys = COPY_KEYS.map(|name| self.writer.key(name));
        let mut labels = BTreeMap::new();
        let order = |it: &Copy| (it.start_ns, it.end_ns, it.correlation_id);
        for row in self.routes.values_mut() {
            self.held -= row.release(until_ns, order, |lanes, copy, flow_id| {
                let new = || self.writer.label("copy", copy_name(copy.direction));
                let label = *labels.entry(copy.direction).or_insert_with(new);
                lanes.slice(self.writer, copy.start_ns, Some(copy.end_ns), |details| {
                    details.label(label);
                    details.flow(flow_id);
                    annotate(details, keys, [copy.correlation_id, copy.bytes]);
                });
            });
        }
    }
}

#[inline(always)]
fn annotate<const N: usize>(details: &mut Details, keys: [Key; N], values: [u64; N]) {
    for (&key, &value) in keys.iter().zip(&values) {
        details.number(key, value);
    }
}
