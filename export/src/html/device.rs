//! The GPU side of an image: its kernels and copies, on the timeline and under their launchers.

use roctap_analysis::{Copy, Dispatch, Launch, Unreadable, Visitor, copy_name};
use rustc_hash::FxHashMap;

use super::flame::{ROOT, Side};
use super::lanes::{Band, Kind, Spot, TrackId};
use super::launchers::Launchers;
use super::names::NameId;
use super::scene::{Scene, Source};

const NO_LAUNCHER: &str = "[launcher not known]";

/// Sorting is put off until so many more are held.
const LEAST_SORTED: usize = 1 << 12;

/// In the image's own time.
struct Work {
    begin_ns: u64,
    end_ns: u64,
    track: Option<TrackId>,
    kind: Kind,
    name: NameId,
}

struct Device<'a> {
    scene: &'a mut Scene,
    source: &'a Source<'a>,
    launchers: &'a Launchers,
    /// A later batch may have one that started earlier, and rows are filled in order.
    held: Vec<Work>,
    /// By kernel id.
    kernels: FxHashMap<u64, (Kind, NameId)>,
}

pub fn draw(scene: &mut Scene, source: &Source, launchers: &Launchers) -> Result<(), Unreadable> {
    let (held, kernels) = Default::default();
    let mut device = Device { scene, source, launchers, held, kernels };
    let mut next_sort = LEAST_SORTED;
    for batch in source.image.batches() {
        if device.held.len() >= next_sort {
            device.release(Some(batch.1.earliest_ns));
            next_sort = 2 * device.held.len() + LEAST_SORTED;
        }
        source.image.visit_batch(batch, &mut device)?;
    }
    device.release(None);
    Ok(())
}

pub fn queue_of(source: &Source, launch: &Launch) -> Spot {
    Spot::Queue { gpu: source.image.catalog.gpu(launch.agent_id).unwrap_or(0), id: launch.queue_id }
}

impl Device<'_> {
    fn hold(&mut self, spot: Spot, what: (Kind, NameId), cause: u64, span_ns: [u64; 2]) {
        let (Scene { lanes, names, nested, .. }, (kind, name)) = (&mut *self.scene, what);
        let ([begin_ns, end_ns], track) = (span_ns, self.source.track(lanes, spot, ""));
        self.held.push(Work { begin_ns, end_ns, track, kind, name });
        // The tracer's own trees have its kernels.
        if !self.source.image.tracer_owns_api() {
            let unknown = || nested.child(ROOT, names.id(NO_LAUNCHER), Kind::Gap);
            let launcher = self.launchers.get(cause).unwrap_or_else(unknown);
            let node = nested.child(launcher, name, kind);
            nested.add(node, Side::Gpu, end_ns - begin_ns);
        }
    }

    /// Draws those that start before this time, or else all.
    fn release(&mut self, until_ns: Option<u64>) {
        self.held.sort_by_key(|it| (it.begin_ns, it.end_ns));
        let due = self.held.partition_point(|it| until_ns.is_none_or(|ns| it.begin_ns < ns));
        for Work { begin_ns, end_ns, track, kind, name } in self.held.drain(..due) {
            let item = self.source.event(kind, name, begin_ns, end_ns);
            self.scene.lanes.add(track, Band::Work, 0, item);
        }
    }
}

impl Visitor for Device<'_> {
    fn kernel(&mut self, Dispatch { launch, end_ns, .. }: &Dispatch) {
        let what = *self.kernels.entry(launch.kernel_id).or_insert_with(|| {
            let symbol = self.source.image.catalog.kernel(launch.kernel_id);
            let kind = if symbol.is_copy() { Kind::Copy } else { Kind::Kernel };
            (kind, self.scene.names.id(symbol.name()))
        });
        let spot = queue_of(self.source, launch);
        self.hold(spot, what, launch.correlation_id, [launch.time_ns, *end_ns]);
    }

    fn copy(&mut self, copy: &Copy) {
        let spot = Spot::Copies { gpu: self.source.image.catalog.gpu_of(copy).unwrap_or(0) };
        let what = (Kind::Copy, self.scene.names.id(copy_name(copy.direction)));
        self.hold(spot, what, copy.correlation_id, [copy.start_ns, copy.end_ns]);
    }
}
