//! The CPU side of an image: its ranges, frames and calls, on the timeline and by their nesting.

use roctap_analysis::{
    Api, Call, Frame, FrameEnd, Launch, Outcome, Range, RangeKind, Unreadable, Visitor,
};
use rustc_hash::FxHashMap;

use super::device::queue_of;
use super::flame::{NodeId, ROOT, Side};
use super::lanes::{Band, Item, Kind, Spot, TrackId};
use super::launchers::Launchers;
use super::names::NameId;
use super::scene::{Scene, Source};

/// More would find no row.
const MAX_UNFINISHED: usize = 100_000;

/// What is under way on one thread.
#[derive(Default)]
struct Thread {
    track: Option<TrackId>,
    ranges: Vec<NodeId>,
    calls: Vec<NodeId>,
    frames: usize,
}

/// An event that is over, or never will be.
struct Ended {
    track: Option<TrackId>,
    band: Band,
    depth: usize,
    kind: Kind,
    name: NameId,
    begin_ns: u64,
    /// Its stack, and that of what it is inside.
    nodes: Option<(NodeId, NodeId)>,
}

struct Threads<'a> {
    scene: &'a mut Scene,
    source: &'a Source<'a>,
    /// Events come in long runs from one thread.
    current: (Option<u32>, Thread),
    others: FxHashMap<u32, Thread>,
    /// By operation index, and by callee index.
    call_names: Vec<NameId>,
    frame_names: FxHashMap<usize, NameId>,
    launchers: Launchers,
    /// They are drawn up to the image's end, which is known only after the rest.
    unfinished: Vec<Ended>,
    last_ns: u64,
}

pub fn draw(scene: &mut Scene, source: &Source) -> Result<Launchers, Unreadable> {
    let image = source.image;
    let call_names = image.catalog.operations().iter().map(|it| scene.names.id(&it.name)).collect();
    let (current, others, frame_names, launchers, unfinished) = Default::default();
    let last_ns = image.end_ns.unwrap_or(0);
    let mut threads = Threads {
        scene,
        source,
        current,
        others,
        call_names,
        frame_names,
        launchers,
        unfinished,
        last_ns,
    };
    match image.may_have_open_kernels() {
        true => image.visit_work(&mut threads)?,
        false => image.visit_threads(&mut threads)?,
    }
    for ended in std::mem::take(&mut threads.unfinished) {
        threads.draw(&ended, threads.last_ns, true);
    }
    Ok(threads.launchers)
}

impl Threads<'_> {
    #[inline]
    fn thread(&mut self, id: u32) -> &mut Thread {
        if self.current.0 != Some(id) {
            self.turn_to(id);
        }
        &mut self.current.1
    }

    #[cold]
    fn turn_to(&mut self, id: u32) {
        let name = self.source.image.catalog.thread_name(id).unwrap_or_default();
        let track = self.source.track(&mut self.scene.lanes, Spot::Thread(id), name);
        let next = Thread { track, ..self.others.remove(&id).unwrap_or_default() };
        if let (Some(last_id), last) = std::mem::replace(&mut self.current, (Some(id), next)) {
            self.others.insert(last_id, last);
        }
    }

    #[inline]
    fn end(&mut self, ended: Ended, end_ns: Option<u64>) {
        self.last_ns = self.last_ns.max(end_ns.unwrap_or(ended.begin_ns));
        match end_ns {
            Some(end_ns) => self.draw(&ended, end_ns, false),
            None if self.unfinished.len() < MAX_UNFINISHED => self.unfinished.push(ended),
            None => self.scene.lanes.left_out += 1,
        }
    }

    #[inline]
    fn draw(&mut self, ended: &Ended, end_ns: u64, is_unfinished: bool) {
        let Ended { track, band, depth, kind, name, begin_ns, nodes } = *ended;
        let item = Item { is_unfinished, ..self.source.event(kind, name, begin_ns, end_ns) };
        self.scene.lanes.add(track, band, depth, item);
        if matches!(band, Band::StartedRanges) {
            let node = self.scene.started.child(ROOT, name, kind);
            self.scene.started.add(node, Side::Cpu, item.busy_ns);
        }
        // The tracer's own trees have all this, and the calls that were throttled.
        if let Some((node, outer)) = nodes.filter(|_| !self.source.image.tracer_owns_api()) {
            self.scene.nested.add_within(node, outer, item.busy_ns);
        }
    }
}

impl Thread {
    fn range(&self) -> NodeId {
        self.ranges.last().copied().unwrap_or(ROOT)
    }

    fn innermost(&self) -> NodeId {
        self.calls.last().copied().unwrap_or(self.range())
    }
}

/// A range stands for the calls that open and close it.
impl Visitor for Threads<'_> {
    #[inline]
    fn call_entered(&mut self, call: &Call) {
        if !call.operation.bounds_a_range() {
            let (outer, name) =
                (self.thread(call.thread).innermost(), self.call_names[call.operation.index]);
            let node = self.scene.nested.child(outer, name, kind_of(call));
            self.launchers.insert(call.correlation_id, node);
            self.thread(call.thread).calls.push(node);
        }
    }

    #[inline]
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _: &[u8]) {
        if call.operation.bounds_a_range() {
            return;
        }
        let (name, kind) = (self.call_names[call.operation.index], kind_of(call));
        let thread = self.thread(call.thread);
        let nodes = thread.calls.pop().map(|node| (node, thread.innermost()));
        let (track, depth, begin_ns) = (thread.track, thread.calls.len(), call.start_ns);
        let ended = Ended { track, band: Band::Work, depth, kind, name, begin_ns, nodes };
        self.end(ended, outcome.time_ns());
    }

    fn frame_entered(&mut self, frame: &Frame) {
        self.thread(frame.thread).frames += 1;
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let Frame { callee, start_ns: begin_ns, .. } = *frame;
        let new = || self.scene.names.id(&callee.name);
        let name = *self.frame_names.entry(callee.index).or_insert_with(new);
        let thread = self.thread(frame.thread);
        thread.frames = thread.frames.saturating_sub(1);
        let (track, depth, kind) = (thread.track, thread.frames, callee.kind.into());
        let ended = Ended { track, band: Band::Frames, depth, kind, name, begin_ns, nodes: None };
        self.end(ended, end.time_ns());
    }

    fn range_pushed(&mut self, range: &Range) {
        let name = match without_number(&range.name) {
            Some(stem) => self.scene.names.id(&format!("{stem}N")),
            None => self.scene.names.id(&range.name),
        };
        let outer = self.thread(range.thread).range();
        let node = self.scene.nested.child(outer, name, Kind::Range);
        self.thread(range.thread).ranges.push(node);
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let (name, begin_ns) = (self.scene.names.id(&range.name), range.start_ns);
        let thread = self.thread(range.thread);
        let (band, nodes) = match range.kind {
            RangeKind::Pushed => (Band::Ranges, thread.ranges.pop().map(|it| (it, thread.range()))),
            RangeKind::Started => (Band::StartedRanges, None),
            RangeKind::Mark => (Band::Instants, None),
        };
        let (track, depth) = (thread.track, nodes.map_or(0, |_| thread.ranges.len()));
        self.end(Ended { track, band, depth, kind: Kind::Range, name, begin_ns, nodes }, end_ns);
    }

    /// Nobody knows whether it started, so it is an instant at the time that it was queued.
    fn open_kernel(&mut self, launch: &Launch) {
        let (source, scene) = (self.source, &mut *self.scene);
        let name = scene.names.id(source.image.catalog.kernel(launch.kernel_id).name());
        let item = source.event(Kind::Kernel, name, launch.time_ns, launch.time_ns);
        let track = source.track(&mut scene.lanes, queue_of(source, launch), "");
        scene.lanes.add(track, Band::Instants, 0, Item { is_unfinished: true, ..item });
    }
}

fn kind_of(call: &Call) -> Kind {
    if matches!(call.operation.api, Api::Mpi | Api::Rccl) {
        Kind::Communication
    } else {
        Kind::Call
    }
}

/// `step ` for `step 17`. With its number, each step would be a stack of its own.
fn without_number(name: &str) -> Option<&str> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.len() < name.len() && stem.ends_with([' ', '#'])).then_some(stem)
}
