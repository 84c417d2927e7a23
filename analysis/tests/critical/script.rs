//! Writes an image from a few lines, in microseconds, and gives its answers as text.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use roctap_analysis::Recording;
use roctap_analysis::critical::{Answer, Question, Unanswerable, Work, ask};
use roctap_recording::links::{Act, CRITICAL_TAG, GpuStream, Link, Object};
use roctap_recording::offline::{Stream, write_file};
use roctap_recording::stated::{Edge, RangeEdge};
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Launch, Process, Record};

pub const US: u64 = 1000;
/// Where a script's time 0 is.
pub const ORIGIN_NS: u64 = 1_000_000_000;
pub const MAIN: u32 = 1;

pub const NULL: GpuStream = stream(GpuStream::NULL);
pub const A: GpuStream = stream(10);
pub const B: GpuStream = stream(11);

pub const fn stream(handle: u64) -> GpuStream {
    GpuStream { handle, device: 0 }
}

pub fn ns(time: u64) -> u64 {
    ORIGIN_NS + time * US
}

pub type Span = (u64, u64);

pub struct Script {
    pub pid: u32,
    /// All of its description but the id.
    pub process: Process,
    /// Whose events follow.
    pub thread: u32,
    pub is_killed: bool,
    /// That of the last call.
    pub correlation_id: u64,
    /// That of the last kernel.
    pub dispatch_id: u64,
    has_links: bool,
    /// By thread and plugin.
    streams: BTreeMap<(u32, [u8; 4]), Stream>,
    names: Vec<String>,
}

impl Script {
    pub fn new() -> Self {
        let (streams, names) = Default::default();
        let (correlation_id, dispatch_id) = (0, 0);
        Self {
            pid: MAIN,
            process: Process::default(),
            thread: MAIN,
            is_killed: false,
            correlation_id,
            dispatch_id,
            has_links: true,
            streams,
            names,
        }
    }

    /// As the API tracer alone records.
    pub fn without_links() -> Self {
        Self { has_links: false, ..Self::new() }
    }

    pub fn on(&mut self, thread: u32) -> &mut Self {
        self.thread = thread;
        self
    }

    pub fn stream(&mut self) -> &mut Stream {
        self.stream_of(*b"apit")
    }

    pub fn stream_of(&mut self, tag: [u8; 4]) -> &mut Stream {
        self.streams.entry((self.thread, tag)).or_insert_with(|| Stream::new(self.thread, tag))
    }

    pub fn write(&mut self, record: Record) -> &mut Self {
        match record {
            Record::Link(..) => self.stream_of(CRITICAL_TAG).write(&record),
            _ => self.stream().write(&record),
        }
        self
    }

    fn number(&mut self, name: &str) -> usize {
        self.names.iter().position(|it| it == name).unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        })
    }

    pub fn enter(&mut self, name: &str, time: u64) -> &mut Self {
        self.correlation_id += 1;
        let (id, correlation_id) = (self.number(name) as u16, self.correlation_id);
        let domain = if name.starts_with("MPI_") { "MPI_API" } else { "HIP_RUNTIME_API" };
        self.write(Record::Operation { id, name: format!("{domain}:{name}").as_bytes() });
        self.stream().enter(id, correlation_id, 1, ns(time));
        self
    }

    pub fn call(&mut self, name: &str, (begin, end): Span) -> &mut Self {
        self.enter(name, begin).stream().exit(1, ns(end));
        self
    }

    pub fn link_with(&mut self, act: Act, (begin, end): Span, text: &str) -> &mut Self {
        let (correlation_id, begin_ns, end_ns) = (self.correlation_id, ns(begin), ns(end));
        let link = Link { act, correlation_id, begin_ns, end_ns, is_inferred: false };
        self.write(Record::Link(link, text.as_bytes()))
    }

    pub fn link(&mut self, act: Act, span: Span) -> &mut Self {
        self.link_with(act, span, "")
    }

    pub fn at(&mut self, time: u64, act: Act) -> &mut Self {
        self.link(act, (time, time))
    }

    /// A call with its link.
    pub fn does(&mut self, name: &str, act: Act, span: Span) -> &mut Self {
        self.call(name, span).link(act, span)
    }

    /// A kernel of the last call's, on GPU 0.
    pub fn kernel(&mut self, name: &str, queue_id: u64, (begin, end): Span) -> &mut Self {
        let kernel_id = self.number(name) as u64;
        self.dispatch_id += 1;
        let launch = Launch { kernel_id, queue_id, ..self.launch_at(begin) };
        self.write(Record::Kernel(Kernel { id: kernel_id, ..Kernel::default() }, name.as_bytes()));
        self.write(Record::Dispatch(Dispatch { launch, end_ns: ns(end), ..Dispatch::default() }))
    }

    /// When the last kernel was queued.
    pub fn queued(&mut self, time: u64) -> &mut Self {
        self.write(Record::Launch(self.launch_at(time)))
    }

    fn launch_at(&self, time: u64) -> Launch {
        let Self { dispatch_id, correlation_id, thread, .. } = *self;
        Launch { dispatch_id, correlation_id, thread, time_ns: ns(time), ..Launch::default() }
    }

    /// A copy of the last call's.
    pub fn copy(&mut self, (begin, end): Span) -> &mut Self {
        let Self { correlation_id, thread, .. } = *self;
        let (start_ns, end_ns, direction) = (ns(begin), ns(end), CopyDirection::HostToDevice);
        self.write(Record::Copy(Copy {
            correlation_id,
            thread,
            start_ns,
            end_ns,
            direction,
            ..Copy::default()
        }))
    }

    /// A launch that takes no time, on a stream that has a queue to itself.
    pub fn launch(&mut self, time: u64, stream: GpuStream, name: &str, span: Span) -> &mut Self {
        self.does("hipLaunchKernel", Act::Submit { stream, blocks: false }, (time, time));
        self.kernel(name, stream.handle, span)
    }

    pub fn sync(&mut self, stream: GpuStream, span: Span) -> &mut Self {
        self.does("hipStreamSynchronize", Act::SyncStream { stream }, span)
    }

    pub fn sync_all(&mut self, span: Span) -> &mut Self {
        self.does("hipDeviceSynchronize", Act::SyncDevice { device: Some(0) }, span)
    }

    pub fn post(&mut self, on: Object, object: u64, time: u64) -> &mut Self {
        self.at(time, Act::Post { on, object })
    }

    pub fn wait(&mut self, on: Object, object: u64, span: Span) -> &mut Self {
        self.link(Act::Wait { on, object }, span)
    }

    pub fn push(&mut self, name: &str, time: u64) -> &mut Self {
        self.edge(Edge::Push, name, time)
    }

    pub fn pop(&mut self, time: u64) -> &mut Self {
        self.edge(Edge::Pop, "", time)
    }

    pub fn range(&mut self, name: &str, (begin, end): Span) -> &mut Self {
        self.push(name, begin).pop(end)
    }

    pub fn edge(&mut self, edge: Edge, name: &str, time: u64) -> &mut Self {
        let edge = RangeEdge { edge, time_ns: ns(time), correlation_id: 0, id: 1 };
        self.write(Record::RangeEdge(edge, name.as_bytes()))
    }

    pub fn save(&mut self, directory: &Path) {
        self.write(Record::Agent(Agent { is_gpu: true, ..Agent::default() }, b"gfx90a"));
        if self.has_links {
            self.stream_of(CRITICAL_TAG);
        }
        let file = File::create(directory.join(format!("{}.roctap", self.pid))).unwrap();
        let streams: Vec<_> = std::mem::take(&mut self.streams).into_values().collect();
        let process = Process { pid: self.pid, ..self.process.clone() };
        write_file(file, &process, (!self.is_killed).then_some(1), 0, &streams).unwrap();
    }

    pub fn run(&mut self) -> Run {
        let directory = tempfile::tempdir().unwrap();
        self.save(directory.path());
        Run(directory)
    }
}

pub struct Run(pub tempfile::TempDir);

impl Run {
    /// Checks what holds of every answer.
    pub fn try_ask(&self, question: &Question) -> Result<Answer, Unanswerable> {
        let answer = ask(&Recording::open(self.0.path()).unwrap(), question)?;
        let mut now_ns = answer.begin_ns;
        for step in answer.path() {
            assert!(step.begin_ns == now_ns && step.end_ns > now_ns, "{step:?} at {now_ns}");
            now_ns = step.end_ns;
        }
        assert_eq!(now_ns, answer.end_ns);
        assert_eq!(answer.by_name.iter().map(|it| it.on_path_ns).sum::<u64>(), answer.length_ns());
        assert_eq!(answer.by_place.iter().map(|it| it.1).sum::<u64>(), answer.length_ns());
        assert_eq!(answer.members.iter().map(|it| it.1).sum::<u64>(), answer.length_ns());
        assert!(answer.by_name.iter().all(|it| it.on_path_ns <= it.total_ns));
        Ok(answer)
    }

    /// An empty range is the whole run.
    pub fn ask(&self, range: &str, what_if: &[&str]) -> Answer {
        self.try_ask(&question(range, what_if)).unwrap()
    }

    pub fn whole(&self) -> Answer {
        self.ask("", &[])
    }

    pub fn predict(&self, what_if: &[&str]) -> u64 {
        self.ask("", what_if).predicted_length_ns / US
    }

    pub fn error(&self, range: &str, what_if: &[&str]) -> String {
        self.try_ask(&question(range, what_if)).unwrap_err().to_string()
    }
}

pub fn question(range: &str, what_if: &[&str]) -> Question {
    let range = (!range.is_empty()).then(|| range.parse().unwrap());
    let what_if = what_if.iter().map(|it| it.parse().unwrap()).collect();
    Question { range, what_if, ..Question::default() }
}

/// Each step's name and length.
pub fn path(answer: &Answer) -> String {
    let steps = answer.path().map(|it| format!("{} {}", it.name, (it.end_ns - it.begin_ns) / US));
    steps.collect::<Vec<_>>().join(", ")
}

/// The kernels on the path.
pub fn kernels(answer: &Answer) -> Vec<&str> {
    answer.path().filter(|it| it.work == Work::Kernel).map(|it| it.name).collect()
}

pub fn slack(answer: &Answer, name: &str) -> u64 {
    answer.by_name.iter().find(|it| it.name == name).expect(name).slack_ns / US
}

pub fn caveats(answer: &Answer) -> Vec<&str> {
    answer.caveats.iter().map(|it| it.code).collect()
}
