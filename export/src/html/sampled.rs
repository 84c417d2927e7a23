//! The sampler's stacks: on the timeline, and as a flame graph.

use roctap_analysis::Unreadable;
use roctap_analysis::samples::{Group, Limits, Samples, Site, Stacks, Tree, Weight};
use rustc_hash::FxHashMap;

use super::Unit;
use super::flame::{Flame, Graph, ROOT, Side};
use super::lanes::{Band, Kind, Spot, TrackId};
use super::names::{NameId, Names};
use super::scene::{Scene, Source};
use crate::stack_slices::{Pen, StackSlices};

pub fn graph(group: &Group, stacks: &Stacks, weight: &Weight, names: &mut Names) -> Option<Graph> {
    let (mut flame, mut path) = (Flame::new(names), Vec::new());
    for row in Tree::new(group, stacks, false, weight).top_down(Limits::NONE) {
        path.truncate(row.depth);
        let (parent, name) = (path.last().copied().unwrap_or(ROOT), stacks.label(row.site));
        let node = *path.push_mut(flame.child(parent, names.id(&name), Kind::Sample));
        flame.add(node, Side::Cpu, row.own.get(weight).unwrap_or(0));
    }
    let caption = match weight {
        Weight::Wall => "The sampled stacks of all processes, by wall time, running or blocked.",
        _ => "The sampled stacks of all processes, by CPU time.",
    };
    flame.graph(Side::Cpu, Unit::named(weight.unit()), ["Samples", caption])
}

struct Painter<'a> {
    scene: &'a mut Scene,
    source: &'a Source<'a>,
    track: Option<TrackId>,
    /// Root first, each with its begin.
    open: Vec<(NameId, u64)>,
    names: FxHashMap<Site, NameId>,
}

pub fn draw(scene: &mut Scene, source: &Source, samples: &mut Samples) -> Result<(), Unreadable> {
    let Some(overview) = &source.image.sampler else { return Ok(()) };
    let (open, names) = Default::default();
    let mut painter = Painter { scene, source, track: None, open, names };
    let mut current = None::<(u32, StackSlices)>;
    samples.visit(source.image, |sample, stacks| {
        let thread = sample.thread;
        if let Some((_, last)) = current.take_if(|current| current.0 != thread.serial) {
            last.finish(&mut painter, stacks);
        }
        let (_, slices) = current.get_or_insert_with(|| {
            let lanes = &mut painter.scene.lanes;
            painter.track = source.track(lanes, Spot::Samples(thread.id), &thread.name);
            (thread.serial, StackSlices::new(overview.settings, false))
        });
        slices.add(&mut painter, sample, stacks);
    })?;
    current.into_iter().for_each(|(_, last)| last.finish(&mut painter, samples.stacks()));
    Ok(())
}

impl Pen for Painter<'_> {
    fn begin(&mut self, site: &Site, stacks: &Stacks, time_ns: u64) {
        let new = |site: &Site| self.scene.names.id(&stacks.label(site));
        self.open.push((*self.names.entry(site.clone()).or_insert_with_key(new), time_ns));
    }

    fn end(&mut self, time_ns: u64) {
        let Some((name, begin_ns)) = self.open.pop() else { return };
        let item = self.source.event(Kind::Sample, name, begin_ns, time_ns);
        self.scene.lanes.add(self.track, Band::Frames, self.open.len(), item);
    }
}
