//! What an import gives, as lines of text.

use std::path::Path;

use roctap_analysis::{Call, Copy, Dispatch, Image, Outcome, Range, Recording, Visitor};
use roctap_recording::links::{Act, GpuStream, Link};
use tempfile::TempDir;

use crate::program::{ORIGIN_NS, Program};
use crate::write::Writer;

/// Times count from [`ORIGIN_NS`]. Events are sorted by begin, and links by end.
#[derive(Debug, Default, PartialEq)]
pub struct Seen {
    /// Each process's id, and whether it is complete.
    pub processes: Vec<(u32, bool)>,
    pub events: Vec<String>,
    pub links: Vec<String>,
    /// With no directories.
    pub notes: Vec<String>,
    /// The number of calls, ranges, kernels and copies, and the sum of their durations.
    pub totals: [(u64, u64); 4],
    pub copied_bytes: u64,
}

pub fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

pub fn written(program: &Program, write: Writer) -> Seen {
    import(&write(program, scratch().path()))
}

pub fn import(path: &Path) -> Seen {
    let mut seen = of(&roctap_import::open(path).unwrap_or_else(|error| panic!("{error}")));
    seen.notes.iter_mut().for_each(|note| *note = without_directory(note, path));
    seen
}

pub fn refusal(path: &Path) -> String {
    without_directory(&roctap_import::open(path).unwrap_err().to_string(), path)
}

fn without_directory(text: &str, path: &Path) -> String {
    let directory = if path.is_dir() { path } else { path.parent().unwrap() };
    text.replace(&format!("{}/", directory.display()), "")
}

pub fn of(recording: &Recording) -> Seen {
    let mut seen = Seen::default();
    for image in recording.images() {
        let image = image.unwrap();
        let mut lister = Lister { image: &image, seen: &mut seen, events: Vec::new() };
        image.visit(&mut lister).unwrap();
        let mut events = lister.events;
        events.sort();
        seen.events.extend(events.into_iter().map(|(_, line)| line));
        seen.processes.push((image.process.pid, image.complete));
    }
    seen.notes =
        recording.notes().iter().map(|it| format!("{}: {}", it.code, it.message)).collect();
    seen
}

struct Lister<'a> {
    image: &'a Image,
    seen: &'a mut Seen,
    events: Vec<(u64, String)>,
}

fn times(begin_ns: u64, end_ns: u64) -> String {
    let [begin, end] = [begin_ns, end_ns].map(|it| i128::from(it) - i128::from(ORIGIN_NS));
    format!("{begin}..{end}")
}

impl Lister<'_> {
    fn add(&mut self, kind: usize, [id, begin_ns, end_ns]: [u64; 3], thread: u32, what: String) {
        let (count, total_ns) = &mut self.seen.totals[kind];
        (*count, *total_ns) = (*count + 1, total_ns.wrapping_add(end_ns - begin_ns));
        self.events.push((begin_ns, format!("{} #{id} t{thread} {what}", times(begin_ns, end_ns))));
    }

    fn agent(&self, id: u64) -> String {
        let agent = self.image.catalog.agent(id);
        agent.map_or("?".into(), |it| {
            format!("{}{}", if it.is_gpu { "gpu" } else { "cpu" }, it.index)
        })
    }
}

impl Visitor for Lister<'_> {
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        let Outcome::Returned(end_ns) = outcome else { panic!("{call:?} is {outcome:?}") };
        let what = format!("{}:{}", call.operation.domain, call.operation.name);
        self.add(0, [call.correlation_id, call.start_ns, end_ns], call.thread, what);
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let what = format!("{:?} {}", range.kind, range.name);
        self.add(1, [range.correlation_id, range.start_ns, end_ns.unwrap()], range.thread, what);
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        let Dispatch { launch, end_ns, grid, workgroup, lds_bytes, scratch_bytes } = *dispatch;
        let (symbol, agent) =
            (self.image.catalog.kernel(launch.kernel_id), self.agent(launch.agent_id));
        let sizes = [
            lds_bytes,
            scratch_bytes,
            symbol.kernel.vgprs,
            symbol.kernel.accum_vgprs,
            symbol.kernel.sgprs,
        ];
        let what = format!(
            "{} {agent} q{} {grid:?} {workgroup:?} {sizes:?}",
            symbol.name(),
            launch.queue_id
        );
        self.add(2, [launch.correlation_id, launch.time_ns, end_ns], launch.thread, what);
    }

    fn copy(&mut self, copy: &Copy) {
        let [from, to] = [copy.source_agent_id, copy.destination_agent_id].map(|id| self.agent(id));
        self.seen.copied_bytes = self.seen.copied_bytes.wrapping_add(copy.bytes);
        let what = format!("{:?} {from} {to}", copy.direction);
        self.add(3, [copy.correlation_id, copy.start_ns, copy.end_ns], copy.thread, what);
    }

    /// Streams other than null ones are `a`, `b` and so on, as they are first used. A guess ends in `?`.
    fn link(&mut self, _thread: u32, link: &Link, _text: &[u8]) {
        let on = |stream: GpuStream| match stream.handle {
            GpuStream::NULL => format!("null{}", stream.device),
            handle => char::from(b'a' + ((handle - 3) % 26) as u8).into(),
        };
        let what = match link.act {
            Act::NewStream { stream, is_blocking: true } => format!("blocking {}", on(stream)),
            Act::Submit { stream, blocks: false } => format!("submit {}", on(stream)),
            Act::Submit { stream, blocks: true } => format!("submit and wait {}", on(stream)),
            Act::LaunchGraph { stream, graph } => format!("graph {graph:x} {}", on(stream)),
            Act::RecordEvent { stream, event } => format!("record {event:x} {}", on(stream)),
            Act::WaitEvent { stream, event } => format!("wait {event:x} {}", on(stream)),
            Act::SyncStream { stream } => format!("sync {}", on(stream)),
            Act::SyncEvent { event } => format!("sync event {event:x}"),
            Act::SyncDevice { device: Some(device) } => format!("sync gpu{device}"),
            act => format!("{act:?}"),
        };
        let (times, mark) =
            (times(link.begin_ns, link.end_ns), if link.is_inferred { "?" } else { "" });
        self.seen.links.push(format!("{times} #{} {what}{mark}", link.correlation_id));
    }
}
