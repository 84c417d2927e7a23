//! All that a page shows, as it is gathered from one image after another.

use std::collections::BTreeMap;
use std::mem::take;

use roctap_analysis::job::{Alignment, Clocks};
use roctap_analysis::samples::{Samples, Series};
use roctap_analysis::{Image, Process, Unreadable};

use super::flame::{Flame, Graph, Side};
use super::lanes::{Item, Kind, Lanes, MAX_ITEMS, MAX_ROWS, MAX_TRACKS, Spot, TrackId};
use super::names::{NameId, Names};
use super::{Content, Line, Plot, Table, Unit, device, sampled, threads};

const TRACED: [&str; 2] = [
    "Functions",
    "The function tracer's call trees, added up over the threads of the timeline's processes.",
];
const NESTED: [&str; 2] = [
    "Ranges and calls",
    "The time in each range and API call, added up over the threads of the timeline's processes. \
     Ranges that differ only in a last number count as one.",
];
const STARTED: [&str; 2] = [
    "Started ranges",
    "The time in the ranges of roctxRangeStartA, which may overlap each other and the rest.",
];
const LAUNCHED: [&str; 2] = [
    "GPU time by launcher",
    "The time of the timeline's kernels and copies, under the ranges and calls that launched them.",
];

pub struct Scene {
    pub content: Content,
    pub tables: Vec<Table<NameId>>,
    pub names: Names,
    pub lanes: Lanes,
    /// Those on the timeline.
    pub processes: Vec<Process>,
    pub graphs: Vec<Graph>,
    /// The stacks of ranges and API calls, and all kernels and copies.
    pub nested: Flame,
    /// The ranges that need not nest.
    pub started: Flame,
    /// The function tracer's trees.
    traced: Flame,
}

/// The image that is being read.
pub struct Source<'a> {
    pub image: &'a Image,
    /// Its position in [`Scene::processes`].
    position: usize,
    clock: Alignment,
}

impl Source<'_> {
    /// The times are the image's own.
    #[inline]
    pub fn event(&self, kind: Kind, name: NameId, begin_ns: u64, end_ns: u64) -> Item {
        Item::event(kind, name, self.clock.apply(begin_ns), self.clock.apply(end_ns))
    }

    /// `name` is that of a thread.
    pub fn track(&self, lanes: &mut Lanes, spot: Spot, name: &str) -> Option<TrackId> {
        lanes.track(Some(self.position), spot, || track_name(spot, name))
    }
}

pub fn track_name(spot: Spot, thread_name: &str) -> String {
    match spot {
        Spot::Path => "Critical path".into(),
        Spot::Queue { gpu, id } => format!("GPU {gpu} queue {id}"),
        Spot::Copies { gpu } => format!("GPU {gpu} copies"),
        Spot::Thread(id) if thread_name.is_empty() => format!("Thread {id}"),
        Spot::Thread(id) => format!("{} {id}", roctap_analysis::names::shorten(thread_name, 80)),
        Spot::Samples(id) => format!("Samples of {}", track_name(Spot::Thread(id), thread_name)),
    }
}

impl Scene {
    /// The tables take their names first, as those must be whole.
    pub fn new(mut content: Content, shown: &[&Process]) -> Self {
        let mut names = Names::new();
        let [nested, started, traced] = [(); 3].map(|()| Flame::new(&mut names));
        let tables = take(&mut content.tables).into_iter();
        let tables = tables.filter_map(|table| table.interned(&mut names)).collect();
        let processes = shown.iter().copied().cloned().collect();
        let (lanes, graphs) = (Lanes::new(MAX_ITEMS), Vec::new());
        Self { content, tables, names, lanes, processes, graphs, nested, started, traced }
    }

    pub fn position_of(&self, process: &Process) -> Option<usize> {
        self.processes.iter().position(|shown| shown == process)
    }

    pub fn add(
        &mut self,
        image: &Image,
        clocks: &Clocks,
        samples: Option<&mut Samples>,
    ) -> Result<(), Unreadable> {
        let Some(position) = self.position_of(&image.process) else { return Ok(()) };
        let source = Source { image, position, clock: clocks.alignment(&image.process) };
        let launchers = threads::draw(self, &source)?;
        device::draw(self, &source, &launchers)?;
        samples.map_or(Ok(()), |samples| sampled::draw(self, &source, samples))?;
        image.trees.iter().for_each(|tree| self.traced.add_tree(tree, &mut self.names));
        self.add_series(&source)
    }

    fn add_series(&mut self, Source { image, clock, .. }: &Source) -> Result<(), Unreadable> {
        let mut lines = BTreeMap::<Series, Line>::new();
        image.visit_series(|series, time_ns, value| {
            let new = || Line::new(&image.process, series.gpu);
            lines.entry(series).or_insert_with(new).add(clock.apply(time_ns), value);
        })?;
        // Those of GPUs come first.
        let (of_gpus, others): (Vec<_>, _) = lines.into_iter().partition(|it| it.0.gpu.is_some());
        for (series, line) in of_gpus.into_iter().chain(others) {
            let (plots, title) = (&mut self.content.plots, Plot::title_of(series));
            let at = plots.iter().position(|plot| plot.title == title).unwrap_or(plots.len());
            plots.extend((at == plots.len()).then(|| Plot::new(title, Unit::named(series.unit()))));
            plots[at].add(line);
        }
        Ok(())
    }

    /// Makes the graphs, and the notes on what the limits have cost.
    pub fn finish(&mut self) {
        let launched = |flame: &Flame| flame.graph(Side::Gpu, Unit::Ns, LAUNCHED);
        self.graphs.extend(self.traced.graph(Side::Cpu, Unit::Ns, TRACED));
        self.graphs.extend(launched(&self.nested).or_else(|| launched(&self.traced)));
        self.graphs.extend(self.nested.graph(Side::Cpu, Unit::Ns, NESTED));
        self.graphs.extend(self.started.graph(Side::Cpu, Unit::Ns, STARTED));
        self.names.tell_apart();
        self.content.notes.extend(self.names.note());
        if let count @ 1.. = self.lanes.left_out {
            self.content.timeline_notes.push(format!(
                "events that are not drawn: {count}. A process shows at most {MAX_TRACKS} threads \
                 and as many queues, each to a depth of {MAX_ROWS}; the Perfetto export has them all"
            ));
        }
    }
}
