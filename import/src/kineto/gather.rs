//! Sorts events into ranges, calls, GPU work and what the trace says of its waits.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use roctap_recording::{Agent, Dispatch, Kernel, Launch, Process};

use super::calls::{Holds, Role};
use super::event::{Category, Event, Fields};
use super::timeline::{Call, Stated, Timeline, Work};
use crate::json::integer;
use crate::trace::{Name, Names, Span};
use crate::{Job, Position, Trace};

/// Threads that have a text for an id are numbered from here, which is above Linux's ids.
const FIRST_NAMED_THREAD: u32 = 1 << 23;
const MAX_CATEGORIES_LISTED: usize = 8;

pub(super) struct Gathered {
    pub trace: Trace,
    /// Their names, by number.
    pub devices: BTreeMap<u32, String>,
    timeline: Timeline,
    /// The rest of each item of `timeline.work`.
    shapes: Vec<Shape>,
    symbols: Names,
    /// By the index of the symbol.
    holds: Vec<Holds>,
    functions: HashMap<Vec<u8>, (Name, Role)>,
    named_threads: Names,
    /// By thread, the `B` events that wait for their `E`.
    begun: BTreeMap<u32, Vec<(Name, u64)>>,
    /// Metadata comes by process id, and a GPU is a process too.
    thread_names: Vec<(Option<u32>, u32, Vec<u8>)>,
    process_names: HashMap<Option<u32>, Vec<u8>>,
    /// That of the first call or, with none, the first range.
    pid: Option<u32>,
    unknown_categories: BTreeMap<Vec<u8>, u64>,
    pub untimed_events: u64,
    /// Where the first of those ends.
    pub first_untimed: Option<Position>,
    unmatched_ends: u64,
    calls_of_other_processes: u64,
}

struct Shape {
    symbol: Name,
    /// Set for a copy or a memset.
    bytes: Option<u64>,
    grid: [u32; 3],
    workgroup: [u32; 3],
    lds_bytes: u32,
}

impl Gathered {
    pub fn new() -> Self {
        Self {
            trace: Trace::new(Process::default()),
            devices: BTreeMap::new(),
            timeline: Timeline::default(),
            shapes: Vec::new(),
            symbols: Names::default(),
            holds: Vec::new(),
            functions: HashMap::default(),
            named_threads: Names::default(),
            begun: BTreeMap::new(),
            thread_names: Vec::new(),
            process_names: HashMap::default(),
            pid: None,
            unknown_categories: BTreeMap::new(),
            untimed_events: 0,
            first_untimed: None,
            unmatched_ends: 0,
            calls_of_other_processes: 0,
        }
    }

    pub fn add(&mut self, event: &Event) {
        let fields = &event.fields;
        match (fields.phase, fields.category, fields.times()) {
            (b'M', ..) => self.metadata(event),
            (b'B' | b'E', Category::Range, _) => self.edge(event),
            (b'X' | b'B', Category::Unknown, _) => {
                *self.unknown_categories.entry(event.category_name.clone()).or_default() += 1;
            }
            (_, Category::Redundant, _) => {}
            (b'X', Category::Range, Some((begin_ns, end_ns))) => {
                let (thread, name) = (self.thread(event), self.trace.names.intern(&event.name));
                self.pid = self.pid.or(fields.pid);
                self.trace.range(thread, name, range(begin_ns, Some(end_ns)));
            }
            (b'X', Category::Runtime | Category::Driver, Some(times)) => self.call(event, times),
            (b'X', Category::Kernel | Category::Copy, Some(times)) => self.work(event, times),
            (b'X', Category::Sync, _) => {
                let Fields { stream, awaited_stream, awaited_record, .. } = *fields;
                let device = fields.device.or(fields.pid).unwrap_or(0);
                let stated = Stated { device, stream, awaited_stream, awaited_record };
                self.timeline.stated.insert(fields.correlation_id, stated);
            }
            (b'X' | b'B' | 0, ..) => self.untimed_events += 1,
            // Arrows, counters and instants.
            _ => {}
        }
    }

    pub fn finish(mut self, path: &Path, job: &mut Job) -> (Trace, Timeline) {
        self.timeline.index();
        self.write_work();
        let mut unmatched = self.unmatched_ends;
        for (&thread, begun) in &self.begun {
            begun.iter().for_each(|&(name, ns)| self.trace.range(thread, name, range(ns, None)));
            unmatched += begun.len() as u64;
            self.trace.is_complete &= begun.is_empty();
        }
        for (_, thread, name) in self.thread_names.iter().filter(|(pid, ..)| *pid == self.pid) {
            self.trace.thread_name(*thread, plain_thread_name(name));
        }
        let program = self.process_names.get(&self.pid).map(|it| String::from_utf8_lossy(it));
        self.trace.process.program = program.unwrap_or("PyTorch".into()).into();
        self.trace.process.pid = self.pid.unwrap_or(1);
        // Before there was `baseTimeNanoseconds`, times counted from 1970.
        self.trace.clock_origin_unix_ns.get_or_insert(0);

        job.count("unmatched_events", path, "begins or ends that lack their other end", unmatched);
        let what = "calls of other processes, which are taken as its first one's and may be matched \
            with the wrong kernels; give a directory with one file for each process. Such calls";
        job.count("merged_processes", path, what, self.calls_of_other_processes);
        if let Some(first) = self.first_untimed {
            let what =
                format!("events with no usable `ph`, `ts` or `dur`, the first up to {first}");
            job.count(
                "skipped_events",
                path,
                &format!("{what}, which are left out"),
                self.untimed_events,
            );
        }
        let names = self.unknown_categories.keys().take(MAX_CATEGORIES_LISTED);
        let names: Vec<_> =
            names.map(|it| format!("{:.40}", String::from_utf8_lossy(it))).collect();
        let what = format!("events left out for their category ({})", names.join(", "));
        job.count("skipped_events", path, &what, self.unknown_categories.values().sum());
        (self.trace, self.timeline)
    }

    /// Old releases wrote a thread's id with a sign, and later ones its size.
    fn thread(&mut self, event: &Event) -> u32 {
        let id = integer(&event.tid).and_then(|id: i64| u32::try_from(id.unsigned_abs()).ok());
        id.unwrap_or_else(|| {
            let thread = FIRST_NAMED_THREAD + self.named_threads.intern(&event.tid).index() as u32;
            if event.fields.phase != b'M' {
                self.trace.thread_name(thread, &event.tid);
            }
            thread
        })
    }

    fn metadata(&mut self, event: &Event) {
        match &event.name[..] {
            b"process_name" => _ = self.process_names.insert(event.fields.pid, event.label.clone()),
            b"thread_name" => {
                let thread = self.thread(event);
                self.thread_names.push((event.fields.pid, thread, event.label.clone()));
            }
            _ => {}
        }
    }

    fn edge(&mut self, event: &Event) {
        let Some(time_ns) = event.fields.time_ns else { return self.untimed_events += 1 };
        let thread = self.thread(event);
        let begun = self.begun.entry(thread).or_default();
        self.pid = self.pid.or(event.fields.pid);
        if event.fields.phase == b'B' {
            begun.push((self.trace.names.intern(&event.name), time_ns));
        } else if let Some((name, begin_ns)) = begun.pop() {
            self.trace.range(thread, name, range(begin_ns, Some(time_ns)));
        } else {
            self.unmatched_ends += 1;
        }
    }

    fn call(&mut self, event: &Event, (begin_ns, end_ns): (u64, u64)) {
        let Fields { correlation_id, stream: handle, bytes, pid, .. } = event.fields;
        let known = self.functions.get(&event.name).copied();
        let (operation, role) = known.unwrap_or_else(|| {
            let domain = match event.fields.category {
                _ if event.name.starts_with(b"hip") => "HIP_RUNTIME_API",
                Category::Driver => "CUDA_DRIVER_API",
                _ => "CUDA_RUNTIME_API",
            };
            let role = Role::of(&String::from_utf8_lossy(&event.name));
            let function = (self.trace.operation(domain, &event.name), role);
            *self.functions.entry(event.name.clone()).or_insert(function)
        });
        if self.timeline.calls.is_empty() {
            self.pid = pid.or(self.pid);
        }
        self.calls_of_other_processes += u64::from(pid.is_some() && pid != self.pid);
        let thread = self.thread(event);
        self.trace.call(thread, operation, Span { correlation_id, begin_ns, end_ns: Some(end_ns) });
        self.timeline.calls.push(Call {
            correlation_id,
            begin_ns,
            end_ns,
            thread,
            role,
            handle,
            bytes,
        });
    }

    fn work(&mut self, event: &Event, (begin_ns, end_ns): (u64, u64)) {
        let fields = &event.fields;
        let symbol = self.symbols.intern(&event.name);
        if symbol.index() == self.holds.len() {
            let kernel =
                Kernel { id: kernel_id(symbol), vgprs: fields.registers, ..Kernel::default() };
            self.trace.symbol(kernel, &event.name);
            self.holds.push(match fields.category {
                Category::Copy => Holds::of(&String::from_utf8_lossy(&event.name)),
                _ => Holds::Never,
            });
        }
        let of_track = || integer(event.tid.strip_prefix(b"stream ").unwrap_or(&event.tid));
        let device = fields.device.or(fields.pid).unwrap_or(0);
        let lane = self.timeline.lane(device, fields.stream.or_else(of_track).unwrap_or(0));
        let (correlation_id, holds) = (fields.correlation_id, self.holds[symbol.index()]);
        self.timeline.work.push(Work { correlation_id, begin_ns, end_ns, lane, holds, call: None });
        self.shapes.push(Shape {
            symbol,
            bytes: (fields.category == Category::Copy).then_some(fields.bytes),
            grid: std::array::from_fn(|axis| {
                fields.blocks[axis].saturating_mul(fields.block[axis])
            }),
            workgroup: fields.block,
            lds_bytes: fields.shared_bytes,
        });
    }

    fn write_work(&mut self) {
        let (timeline, shapes) = (&self.timeline, std::mem::take(&mut self.shapes));
        for lane in &timeline.lanes {
            self.devices.entry(lane.device).or_default();
        }
        for (&index, name) in &self.devices {
            let agent = Agent { id: agent_id(index), node: index, index, is_gpu: true };
            self.trace.agent(agent, name);
        }
        for (dispatch_id, &index) in (1..).zip(&timeline.by_begin) {
            let (work, shape) = (&timeline.work[index as usize], &shapes[index as usize]);
            let (call, lane) = (timeline.launch(work), &timeline.lanes[work.lane as usize]);
            let launch = Launch {
                dispatch_id,
                correlation_id: work.correlation_id,
                thread: call.map_or(0, |call| call.thread),
                kernel_id: kernel_id(shape.symbol),
                agent_id: agent_id(lane.device),
                queue_id: lane.queue_id,
                time_ns: work.begin_ns,
            };
            let (&Shape { grid, workgroup, lds_bytes, .. }, end_ns) = (shape, work.end_ns);
            let dispatch =
                Dispatch { launch, end_ns, grid, workgroup, lds_bytes, scratch_bytes: 0 };
            match shape.bytes {
                // On AMD GPUs, the call has the size.
                Some(0) => self.trace.named_copy(dispatch, call.map_or(0, |call| call.bytes)),
                Some(bytes) => self.trace.named_copy(dispatch, bytes),
                None => self.trace.kernel(dispatch),
            }
        }
    }
}

fn range(begin_ns: u64, end_ns: Option<u64>) -> Span {
    Span { correlation_id: 0, begin_ns, end_ns }
}

fn kernel_id(symbol: Name) -> u64 {
    symbol.index() as u64 + 1
}

fn agent_id(device: u32) -> u64 {
    u64::from(device) + 1
}

/// `python3`, out of `thread 4515 (python3)`.
fn plain_thread_name(name: &[u8]) -> &[u8] {
    let inner = || {
        let rest = name.strip_prefix(b"thread ")?.strip_suffix(b")")?;
        Some(&rest[memchr::memchr(b'(', rest)? + 1..])
    };
    inner().unwrap_or(name)
}
