//! Gathers the events of one process in any order, and writes them as its file.

mod names;
mod nesting;
mod queues;

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use roctap_recording::links::{CRITICAL_TAG, Link};
use roctap_recording::offline::{Stream, write_file};
use roctap_recording::stated::IMPORT_TAG;
use roctap_recording::{Agent, Copy, Dispatch, Kernel, Launch, Process, Record};

pub use names::{Name, Names};
use nesting::{Item, Shape};
pub(crate) use queues::Queues;

const FIRST_NAME_BYTES: u64 = 64 << 20;
const MAX_MEAN_NAME_BYTES: u64 = 4 << 10;

/// When a call or a range was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// What the trace gives it, or 0.
    pub correlation_id: u64,
    /// When it began.
    pub begin_ns: u64,
    /// `None` if it was never seen to end. An end before the begin is taken as the begin.
    pub end_ns: Option<u64>,
}

/// One process of a trace.
#[derive(Debug)]
pub struct Trace {
    /// If `start_ns` is left 0, it becomes the time of the first event.
    pub process: Process,
    /// Whether its file was read to the end. It starts as `true`.
    pub is_complete: bool,
    /// When the process ended, if that is after its last event.
    pub end_ns: u64,
    /// The Unix time at which the trace's clock read 0, if it is known.
    pub clock_origin_unix_ns: Option<u64>,
    /// How many events its profiler says that it lost.
    pub lost_events: u64,
    /// The names of its calls and ranges. That of a call is `DOMAIN:function`.
    pub names: Names,
    threads: BTreeMap<u32, Thread>,
    /// What needs no order is encoded as it comes.
    device: Stream,
    copied_bytes: HashMap<u64, u64>,
    extent: Extent,
    /// What the names of all its calls and ranges take, if each has its own copy.
    name_bytes: u64,
}

#[derive(Debug, Default)]
struct Thread {
    name: Option<Vec<u8>>,
    items: Vec<Item>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Extent {
    events: u64,
    first_ns: u64,
    last_ns: u64,
    sum_ns: u64,
}

/// Equal for two copies of a process.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint(String, u32, Option<u32>, Extent);

impl Trace {
    /// One with no event.
    pub fn new(process: Process) -> Self {
        Self {
            process,
            is_complete: true,
            end_ns: 0,
            clock_origin_unix_ns: None,
            lost_events: 0,
            names: Names::default(),
            threads: BTreeMap::new(),
            device: Stream::new(0, IMPORT_TAG),
            copied_bytes: HashMap::default(),
            extent: Extent { events: 0, first_ns: u64::MAX, last_ns: 0, sum_ns: 0 },
            name_bytes: 0,
        }
    }

    /// Whether it has no call, range, kernel or copy.
    pub fn is_empty(&self) -> bool {
        self.extent.events == 0
    }

    /// Whether its names are too long to write. A format that gives a name once may use it without end.
    pub(crate) fn is_swollen(&self) -> bool {
        self.name_bytes > FIRST_NAME_BYTES.max(self.extent.events * MAX_MEAN_NAME_BYTES)
    }

    /// The name of an API function, for [`Self::call`].
    pub fn operation(&mut self, domain: &str, function: impl AsRef<[u8]>) -> Name {
        self.names.intern([domain.as_bytes(), b":", function.as_ref()].concat())
    }

    /// Names a thread.
    pub fn thread_name(&mut self, thread: u32, name: impl AsRef<[u8]>) {
        self.threads.entry(thread).or_default().name = Some(name.as_ref().into());
    }

    /// A call. Of two that overlap without nesting, the one that loses less is shortened.
    pub fn call(&mut self, thread: u32, operation: Name, span: Span) {
        self.item(thread, Shape::Call, operation, span);
    }

    /// A pushed range. One that does not nest in those before it becomes a started range.
    pub fn range(&mut self, thread: u32, name: Name, span: Span) {
        self.item(thread, Shape::Pushed, name, span);
    }

    /// A mark.
    pub fn mark(&mut self, thread: u32, name: Name, correlation_id: u64, time_ns: u64) {
        let span = Span { correlation_id, begin_ns: time_ns, end_ns: Some(time_ns) };
        self.item(thread, Shape::Mark, name, span);
    }

    /// Defines a CPU or a GPU.
    pub fn agent(&mut self, agent: Agent, name: impl AsRef<[u8]>) {
        self.device.write(&Record::Agent(agent, name.as_ref()));
    }

    /// Defines a kernel, by its symbol or its demangled name.
    pub fn symbol(&mut self, kernel: Kernel, name: impl AsRef<[u8]>) {
        self.device.write(&Record::Kernel(kernel, name.as_ref()));
    }

    /// A kernel that ran. Its dispatch id must be unique.
    pub fn kernel(&mut self, dispatch: Dispatch) {
        self.count(dispatch.launch.time_ns, dispatch.end_ns);
        self.device.write(&Record::Dispatch(dispatch));
    }

    /// A kernel that was queued, and never seen to finish.
    pub fn open_kernel(&mut self, launch: Launch) {
        self.count(launch.time_ns, 0);
        self.device.write(&Record::Launch(launch));
    }

    /// A copy or a memset that has a name and a queue, as a kernel does.
    pub fn named_copy(&mut self, dispatch: Dispatch, bytes: u64) {
        let total = self.copied_bytes.entry(dispatch.launch.kernel_id).or_default();
        *total = total.saturating_add(bytes);
        self.kernel(dispatch);
    }

    /// A copy that is known by its direction.
    pub fn copy(&mut self, copy: Copy) {
        self.count(copy.start_ns, copy.end_ns);
        self.device.write(&Record::Copy(copy));
    }

    /// A dependency. Those of a thread that end together keep their order.
    pub fn link(&mut self, thread: u32, link: Link) {
        self.threads.entry(thread).or_default().links.push(link);
    }

    pub(crate) fn threads(&self) -> impl Iterator<Item = u32> {
        self.threads.keys().copied()
    }

    pub(crate) fn has_links(&self, thread: u32) -> bool {
        self.threads.get(&thread).is_some_and(|thread| !thread.links.is_empty())
    }

    /// The name, the begin and the end of each, in no order. What never ended ends at `u64::MAX`.
    pub(crate) fn calls(&self, thread: u32) -> impl Iterator<Item = (Name, u64, u64)> {
        self.items(thread, Shape::Call)
    }

    /// The same for pushed ranges.
    pub(crate) fn ranges(&self, thread: u32) -> impl Iterator<Item = (Name, u64, u64)> {
        self.items(thread, Shape::Pushed)
    }

    fn items(&self, thread: u32, shape: Shape) -> impl Iterator<Item = (Name, u64, u64)> {
        let all = self.threads.get(&thread).into_iter().flat_map(|thread| &thread.items);
        all.filter(move |it| it.shape == shape).map(|it| (it.name, it.begin_ns, it.end_ns))
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        Fingerprint(self.process.host.clone(), self.process.pid, self.process.rank, self.extent)
    }

    /// Gives how many calls were shortened.
    pub(crate) fn write(mut self, out: impl Write) -> io::Result<u64> {
        for (kernel_id, bytes) in self.copied_bytes {
            self.device.write(&Record::Copied { kernel_id, bytes });
        }
        let (mut streams, mut tally) = (vec![self.device], nesting::Tally::default());
        for (id, Thread { name, items, mut links }) in self.threads {
            let mut stream = Stream::new(id, IMPORT_TAG);
            name.iter().for_each(|name| stream.write(&Record::ThreadName(name)));
            nesting::write(items, &self.names, &mut stream, &mut tally);
            streams.push(stream);
            if !links.is_empty() {
                links.sort_by_key(|link| link.end_ns);
                let mut stream = Stream::new(id, CRITICAL_TAG);
                links.into_iter().for_each(|link| stream.write(&Record::Link(link, &[])));
                streams.push(stream);
            }
        }
        let mut process = self.process;
        if process.start_ns == 0 {
            process.start_ns = self.extent.first_ns;
        }
        if let Some(origin_ns) = self.clock_origin_unix_ns {
            process.start_unix_ns = origin_ns.saturating_add(process.start_ns);
        }
        let end_ns = self.is_complete.then_some(self.end_ns.max(self.extent.last_ns));
        write_file(out, &process, end_ns, self.lost_events, &streams)?;
        Ok(tally.mended_calls)
    }

    fn item(&mut self, thread: u32, shape: Shape, name: Name, span: Span) {
        self.count(span.begin_ns, span.end_ns.unwrap_or(0));
        self.name_bytes += self.names.text(name).len() as u64;
        self.threads.entry(thread).or_default().items.push(Item::new(shape, name, span));
    }

    fn count(&mut self, begin_ns: u64, end_ns: u64) {
        let Extent { events, first_ns, last_ns, sum_ns } = self.extent;
        self.extent = Extent {
            events: events + 1,
            first_ns: first_ns.min(begin_ns),
            last_ns: last_ns.max(begin_ns).max(end_ns),
            sum_ns: sum_ns.wrapping_add(begin_ns).wrapping_add(end_ns),
        };
    }
}
