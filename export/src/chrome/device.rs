//! The GPU side of an image: its kernels by queue and its copies by route, each with an arrow's head.

use roctap_analysis::{Catalog, Copy, Dispatch, Image, Launch, Unreadable, Visitor, copy_name};
use rustc_hash::FxHashMap;

use super::writer::{Extent, Slice, Writer};
use crate::arguments::{LAUNCH_KEYS, SHAPE_KEYS, launch_ids, shape};
use crate::flows::DeviceWork;
use crate::lanes::Pool;
use crate::shown::{queue_name, route_name};

pub struct Device<'a, 'w> {
    writer: &'a mut Writer<'w>,
    catalog: &'a Catalog,
    next_flow_id: u64,
    /// By the category of their slices, and by agent and queue or by source and destination.
    lanes: FxHashMap<(&'static str, u64, u64), Pool>,
}

impl<'a, 'w> Device<'a, 'w> {
    /// Goes through the work in the order of its flow ids.
    pub fn write(
        writer: &'a mut Writer<'w>,
        image: &'a Image,
        work: &DeviceWork,
    ) -> Result<(), Unreadable> {
        let (catalog, next_flow_id) = (&image.catalog, work.first_flow_id);
        let mut device = Self { writer, catalog, next_flow_id, lanes: FxHashMap::default() };
        work.open_kernels.iter().for_each(|launch| device.open_kernel(launch));
        image.batches().into_iter().try_for_each(|batch| image.visit_batch(batch, &mut device))
    }

    fn add_kernel(&mut self, launch: &Launch, extent: Extent, shape: &[u64]) {
        let (category, remark) = match extent {
            Extent::Until(_) => ("kernel", ""),
            _ => ("open_kernel", " (never finished)"),
        };
        let ids = LAUNCH_KEYS.into_iter().zip(launch_ids(launch));
        let numbers = &Vec::from_iter(ids.chain(SHAPE_KEYS.into_iter().zip(shape.iter().copied())));
        let (catalog, start_ns) = (self.catalog, launch.time_ns);
        let name = catalog.kernel(launch.kernel_id).name();
        self.add(
            (category, launch.agent_id, launch.queue_id),
            || queue_name(catalog, launch) + remark,
            &Slice { category, name, start_ns, extent, numbers, texts: &[] },
        );
    }

    fn add(&mut self, row: (&'static str, u64, u64), name: impl FnOnce() -> String, it: &Slice) {
        let track = self.writer.slice_in(self.lanes.entry(row).or_default(), name, it);
        self.writer.arrow_to(track, it.start_ns, self.next_flow_id);
        self.next_flow_id += 1;
    }
}

impl Visitor for Device<'_, '_> {
    fn kernel(&mut self, dispatch: &Dispatch) {
        self.add_kernel(&dispatch.launch, Extent::Until(dispatch.end_ns), &shape(dispatch));
    }

    /// Nobody knows whether it started, so it is an instant at the time it was queued.
    fn open_kernel(&mut self, launch: &Launch) {
        self.add_kernel(launch, Extent::Instant, &[]);
    }

    fn copy(&mut self, copy: &Copy) {
        let slice = Slice {
            category: "copy",
            name: copy_name(copy.direction),
            start_ns: copy.start_ns,
            extent: Extent::Until(copy.end_ns),
            numbers: &[("correlation_id", copy.correlation_id), ("bytes", copy.bytes)],
            texts: &[],
        };
        let (catalog, row) =
            (self.catalog, ("copy", copy.source_agent_id, copy.destination_agent_id));
        self.add(row, || route_name(catalog, copy), &slice);
    }
}
