//! The GPU side of an image: its kernels and copies, and the arrows that lead to them.

use std::collections::BTreeMap;

use roctap_analysis::{Catalog, Copy, Dispatch, Image, Launch, Unreadable, Visitor, copy_name};

use super::lanes::Lanes;
use super::writer::{Details, Key, Phase, Track, Writer};

const LAUNCH_KEYS: [&str; 3] = ["correlation_id", "dispatch_id", "kernel_id"];
const COPY_KEYS: [&str; 2] = ["correlation_id", "bytes"];
const SHAPE_KEYS: [&str; 8] = [
    "grid_x",
    "grid_y",
    "grid_z",
    "workgroup_x",
    "workgroup_y",
    "workgroup_z",
    "lds_bytes",
    "scratch_bytes",
];

/// Each item has a flow id of its own, counted through the three lists in turn.
#[derive(Default)]
pub struct DeviceWork {
    kernels: Vec<Dispatch>,
    open_kernels: Vec<Launch>,
    copies: Vec<Copy>,
    first_flow_id: u64,
    /// Correlation id and flow id, sorted.
    flows: Vec<(u64, u64)>,
}

impl Visitor for DeviceWork {
    fn kernel(&mut self, dispatch: &Dispatch) {
        self.kernels.push(*dispatch);
    }

    fn open_kernel(&mut self, launch: &Launch) {
        self.open_kernels.push(*launch);
    }

    fn copy(&mut self, copy: &Copy) {
        self.copies.push(*copy);
    }
}

impl DeviceWork {
    /// Takes its flow ids from `next_flow_id` on, as they must be unique in the whole trace.
    pub fn gather(image: &Image, next_flow_id: &mut u64) -> Result<Self, Unreadable> {
        let mut work = Self { first_flow_id: *next_flow_id, ..Self::default() };
        image.visit(&mut work)?;
        work.kernels.sort_unstable_by_key(|k| (k.launch.time_ns, k.end_ns, k.launch.dispatch_id));
        work.copies.sort_unstable_by_key(|c| (c.start_ns, c.end_ns, c.correlation_id));

        let launches = work.kernels.iter().map(|kernel| &kernel.launch).chain(&work.open_kernels);
        let causes = launches.map(|launch| launch.correlation_id);
        let causes = causes.chain(work.copies.iter().map(|copy| copy.correlation_id));
        work.flows = causes.zip(work.first_flow_id..).collect();
        work.flows.sort_unstable();
        *next_flow_id += work.flows.len() as u64;
        Ok(work)
    }

    /// The arrows that leave a call. A graph launch has one for each of its kernels.
    pub fn flows_from(&self, correlation_id: u64) -> impl Iterator<Item = u64> {
        let first = self.flows.partition_point(|&(cause, _)| cause < correlation_id);
        let flows = self.flows[first..].iter();
        flows.take_while(move |&&(cause, _)| cause == correlation_id).map(|&(_, id)| id)
    }

    pub fn write(&self, writer: &mut Writer, process: Track, catalog: &Catalog) {
        let mut tracks = Tracks { writer, process, catalog, flow_ids: self.first_flow_id.. };
        tracks.kernels(&self.kernels);
        tracks.open_kernels(&self.open_kernels);
        tracks.copies(&self.copies);
    }
}

struct Tracks<'a, 'w> {
    writer: &'a mut Writer<'w>,
    process: Track,
    catalog: &'a Catalog,
    flow_ids: std::ops::RangeFrom<u64>,
}

impl Tracks<'_, '_> {
    fn kernels(&mut self, kernels: &[Dispatch]) {
        let launch_keys = LAUNCH_KEYS.map(|name| self.writer.key(name));
        let shape_keys = SHAPE_KEYS.map(|name| self.writer.key(name));
        let (mut queues, mut labels) = (BTreeMap::new(), BTreeMap::new());
        for (kernel, flow_id) in kernels.iter().zip(&mut self.flow_ids) {
            let Dispatch { launch, grid: [gx, gy, gz], workgroup: [wx, wy, wz], .. } = *kernel;
            let shape = [gx, gy, gz, wx, wy, wz, kernel.lds_bytes, kernel.scratch_bytes];
            let label = *labels.entry(launch.kernel_id).or_insert_with(|| {
                self.writer.label("kernel", self.catalog.kernel(launch.kernel_id).name())
            });
            let lanes = queues
                .entry((launch.agent_id, launch.queue_id))
                .or_insert_with(|| Lanes::new(self.process, queue_name(self.catalog, &launch)));
            lanes.slice(self.writer, launch.time_ns, Some(kernel.end_ns), |details| {
                details.label(label);
                details.flow(flow_id);
                annotate(details, launch_keys, launch_ids(&launch));
                annotate(details, shape_keys, shape.map(u64::from));
            });
        }
    }

    /// Nobody knows whether these started, so each is an instant at the time it was queued.
    fn open_kernels(&mut self, launches: &[Launch]) {
        let keys = LAUNCH_KEYS.map(|name| self.writer.key(name));
        let mut queues = BTreeMap::new();
        for (launch, flow_id) in launches.iter().zip(&mut self.flow_ids) {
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
    }

    fn copies(&mut self, copies: &[Copy]) {
        let keys = COPY_KEYS.map(|name| self.writer.key(name));
        let mut routes = BTreeMap::new();
        for (copy, flow_id) in copies.iter().zip(&mut self.flow_ids) {
            let route = [copy.source_agent_id, copy.destination_agent_id];
            let label = self.writer.label("copy", copy_name(copy.direction));
            let lanes = routes.entry(route).or_insert_with(|| {
                let [from, to] = route.map(|id| agent_name(self.catalog, id));
                Lanes::new(self.process, format!("Copies {from} to {to}"))
            });
            lanes.slice(self.writer, copy.start_ns, Some(copy.end_ns), |details| {
                details.label(label);
                details.flow(flow_id);
                annotate(details, keys, [copy.correlation_id, copy.bytes]);
            });
        }
    }
}

fn launch_ids(launch: &Launch) -> [u64; 3] {
    [launch.correlation_id, launch.dispatch_id, launch.kernel_id]
}

fn annotate<const N: usize>(details: &mut Details, keys: [Key; N], values: [u64; N]) {
    keys.into_iter().zip(values).for_each(|(key, value)| details.number(key, value));
}

fn queue_name(catalog: &Catalog, launch: &Launch) -> String {
    format!("{} queue {}", agent_name(catalog, launch.agent_id), launch.queue_id)
}

fn agent_name(catalog: &Catalog, id: u64) -> String {
    match catalog.agent(id) {
        Some(agent) => format!("{} {}", if agent.is_gpu { "GPU" } else { "CPU" }, agent.index),
        None => format!("unknown agent {id}"),
    }
}
