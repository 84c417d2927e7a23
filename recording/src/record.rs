//! Everything in a stream other than the entry and exit of a call, and how it is encoded.

use crate::format::{Long, kind, parse_body};
use crate::job::JobRecord;
use crate::launch_stacks::LaunchStack;
use crate::links::Link;
use crate::memory::MemoryEvent;
use crate::samples::SamplerRecord;
use crate::stated::RangeEdge;
use crate::tree::{Counters, Module, Path, Site, Spread, Tracing, TracingText, split_words};

/// A fact that a plugin records. Text is whatever bytes the program supplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// Names an operation id for the rest of this stream.
    Operation {
        /// The id that entries use.
        id: u16,
        /// The domain and the function with a colon between, as in `HIP_RUNTIME_API:hipMalloc`.
        name: &'a [u8],
    },
    /// The name of this stream's thread.
    ThreadName(&'a [u8]),
    /// The text passed to the innermost open call, such as a ROCTx message.
    Message(&'a [u8]),
    /// The id of the ROCTx range that the innermost open call starts or stops.
    RangeId(u64),
    /// A CPU or GPU, and its name.
    Agent(Agent, &'a [u8]),
    /// A loaded kernel, and its mangled symbol.
    Kernel(Kernel, &'a [u8]),
    /// A kernel was queued. With no later [`Record::Dispatch`] it was never seen to finish.
    Launch(Launch),
    /// A kernel finished.
    Dispatch(Dispatch),
    /// A call stack from which kernels were launched, or one such launch.
    LaunchStack(LaunchStack<'a>),
    /// A copy finished.
    Copy(Copy),
    /// Makes this stream the table or the timeline of a thread's call tree.
    Tree {
        /// Unique in the file. The table's stream comes before the timeline's.
        id: u32,
        /// Whether this is the timeline.
        is_timeline: bool,
    },
    /// A file that holds some of this stream's code.
    Module(Module<'a>),
    /// Something that this tree's thread called, and its name if its kind has one.
    Site(Site, &'a [u8]),
    /// A path of this tree. [`Table::add_path`](crate::write::Table::add_path) writes it.
    Path(Path, Counters),
    /// What the timed calls that began on a path measured. A path may have a name more than once.
    /// [`Table::add_measurement`](crate::write::Table::add_measurement) writes it.
    Measurement {
        /// See [`Path::id`].
        path: u32,
        /// As in `tracer.measure`.
        name: &'a [u8],
        /// By how much it rose in each call.
        spread: Spread,
    },
    /// The function tracer's settings, in any table of the file.
    Tracing(Tracing),
    /// One of their texts, after them.
    TracingText(TracingText, &'a [u8]),
    /// One of the sampler's.
    Sampler(SamplerRecord<'a>),
    /// A dependency, and its text if its act has one.
    Link(Link, &'a [u8]),
    /// One that ties the process to the others of its job.
    Job(JobRecord<'a>),
    /// An allocation, a free, or the addresses of a copy.
    Memory(MemoryEvent),
    /// An end of an imported range, and the range's name if it begins here.
    RangeEdge(RangeEdge, &'a [u8]),
    /// A kernel that is defined earlier in this stream stands for imported copies or memsets.
    Copied {
        /// See [`Kernel::id`].
        kernel_id: u64,
        /// How much its dispatches moved in all.
        bytes: u64,
    },
}

/// A CPU or GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Agent {
    /// What launches and copies call it.
    pub id: u64,
    /// Its position among all agents.
    pub node: u32,
    /// Its position among the agents of its type.
    pub index: u32,
    /// Whether it is a GPU.
    pub is_gpu: bool,
}

/// A kernel as loaded on one GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// What launches call it.
    pub id: u64,
    /// Scalar registers.
    pub sgprs: u32,
    /// Vector registers.
    pub vgprs: u32,
    /// Accumulation vector registers.
    pub accum_vgprs: u32,
}

/// What is known of a kernel when it is queued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// Unique in the process.
    pub dispatch_id: u64,
    /// That of the launching call.
    pub correlation_id: u64,
    /// The launching thread.
    pub thread: u32,
    /// See [`Kernel::id`].
    pub kernel_id: u64,
    /// See [`Agent::id`].
    pub agent_id: u64,
    /// Unique in the process.
    pub queue_id: u64,
    /// When it was queued or, in a [`Dispatch`], when it started on the device.
    pub time_ns: u64,
}

/// A finished kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// Its identity and start.
    pub launch: Launch,
    /// When it ended on the device.
    pub end_ns: u64,
    /// Work-items in the grid.
    pub grid: [u32; 3],
    /// Work-items in a workgroup.
    pub workgroup: [u32; 3],
    /// Local data share per workgroup.
    pub lds_bytes: u32,
    /// Scratch per work-item.
    pub scratch_bytes: u32,
}

/// Where a copy reads and writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum CopyDirection {
    #[default]
    Unknown = 0,
    HostToHost = 1,
    HostToDevice = 2,
    DeviceToHost = 3,
    DeviceToDevice = 4,
}

impl CopyDirection {
    /// The direction that the file, like the tool ABI, gives this number.
    pub fn from_number(number: u64) -> Self {
        match number {
            1 => Self::HostToHost,
            2 => Self::HostToDevice,
            3 => Self::DeviceToHost,
            4 => Self::DeviceToDevice,
            _ => Self::Unknown,
        }
    }
}

/// A finished asynchronous copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copy {
    /// That of the call that asked for it.
    pub correlation_id: u64,
    /// The thread that asked for it.
    pub thread: u32,
    /// Where it reads and writes.
    pub direction: CopyDirection,
    /// See [`Agent::id`].
    pub source_agent_id: u64,
    /// See [`Agent::id`].
    pub destination_agent_id: u64,
    /// How much it moved.
    pub bytes: u64,
    /// When it started on the device.
    pub start_ns: u64,
    /// When it ended on the device.
    pub end_ns: u64,
}

impl Launch {
    pub(crate) fn to_numbers(self) -> [u64; 7] {
        let Self { dispatch_id, correlation_id, thread, kernel_id, agent_id, queue_id, time_ns } =
            self;
        [dispatch_id, correlation_id, thread.into(), kernel_id, agent_id, queue_id, time_ns]
    }

    #[inline(always)]
    pub(crate) fn from_numbers(numbers: [u64; 7]) -> Self {
        let [dispatch_id, correlation_id, thread, kernel_id, agent_id, queue_id, time_ns] = numbers;
        let thread = thread as u32;
        Self { dispatch_id, correlation_id, thread, kernel_id, agent_id, queue_id, time_ns }
    }
}

impl Dispatch {
    fn to_numbers(self) -> [u64; 16] {
        let mut numbers = [0; 16];
        numbers[..7].copy_from_slice(&self.launch.to_numbers());
        numbers[7] = self.end_ns.wrapping_sub(self.launch.time_ns);
        numbers[8..11].copy_from_slice(&self.grid.map(u64::from));
        numbers[11..14].copy_from_slice(&self.workgroup.map(u64::from));
        numbers[14..].copy_from_slice(&[self.lds_bytes.into(), self.scratch_bytes.into()]);
        numbers
    }

    #[inline(always)]
    pub(crate) fn from_numbers(numbers: [u64; 16]) -> Self {
        let [launch @ .., duration_ns, gx, gy, gz, wx, wy, wz, lds, scratch] = numbers;
        let launch = Launch::from_numbers(launch);
        Self {
            launch,
            end_ns: launch.time_ns.wrapping_add(duration_ns),
            grid: [gx, gy, gz].map(|n| n as u32),
            workgroup: [wx, wy, wz].map(|n| n as u32),
            lds_bytes: lds as u32,
            scratch_bytes: scratch as u32,
        }
    }
}

impl Copy {
    fn to_numbers(self) -> [u64; 8] {
        [
            self.correlation_id,
            self.thread.into(),
            self.direction as u64,
            self.source_agent_id,
            self.destination_agent_id,
            self.bytes,
            self.start_ns,
            self.end_ns.wrapping_sub(self.start_ns),
        ]
    }

    fn from_numbers(numbers: [u64; 8]) -> Self {
        let [correlation_id, thread, direction, from, to, bytes, start_ns, duration_ns] = numbers;
        Self {
            correlation_id,
            thread: thread as u32,
            direction: CopyDirection::from_number(direction),
            source_agent_id: from,
            destination_agent_id: to,
            bytes,
            start_ns,
            end_ns: start_ns.wrapping_add(duration_ns),
        }
    }
}

impl<'a> Record<'a> {
    pub(crate) fn encode(&self) -> Long<'a> {
        match *self {
            Self::Operation { id, name } => Long::new(kind::OPERATION, [id.into()], name),
            Self::ThreadName(name) => Long::new(kind::THREAD_NAME, [], name),
            Self::Message(text) => Long::new(kind::MESSAGE, [], text),
            Self::RangeId(id) => Long::new(kind::RANGE_ID, [id], &[]),
            Self::Agent(Agent { id, node, index, is_gpu }, name) => {
                Long::new(kind::AGENT, [id, node.into(), index.into(), is_gpu.into()], name)
            }
            Self::Kernel(Kernel { id, sgprs, vgprs, accum_vgprs }, symbol) => {
                let numbers = [id, sgprs.into(), vgprs.into(), accum_vgprs.into()];
                Long::new(kind::KERNEL, numbers, symbol)
            }
            Self::Launch(launch) => Long::new(kind::LAUNCH, launch.to_numbers(), &[]),
            Self::Dispatch(dispatch) => Long::new(kind::DISPATCH, dispatch.to_numbers(), &[]),
            Self::LaunchStack(record) => record.encode(),
            Self::Copy(copy) => Long::new(kind::COPY, copy.to_numbers(), &[]),
            Self::Tree { id, is_timeline } => {
                Long::new(kind::TREE, [id.into(), is_timeline.into()], &[])
            }
            Self::Module(Module { id, file_bytes, modified_ns, build_id, path }) => {
                let numbers = [id.into(), file_bytes, modified_ns, build_id.len() as u64];
                Long::joining(kind::MODULE, numbers, [build_id, path])
            }
            Self::Site(site, name) => Long::new(kind::SITE, site.to_numbers(), name),
            // With no words, which a reader takes as zeros.
            Self::Path(path, _) => {
                let [_, id, parent, tree, site, role] = path.to_numbers();
                Long::new(kind::PATH, [0, id, parent, tree, site, role], &[])
            }
            Self::Measurement { path, name, .. } => {
                Long::new(kind::MEASUREMENT, [0, path.into()], name)
            }
            Self::Tracing(tracing) => Long::new(kind::TRACING, tracing.to_numbers(), &[]),
            Self::TracingText(what, text) => Long::new(kind::TRACING_TEXT, [what as u64], text),
            Self::Sampler(record) => record.encode(),
            Self::Link(link, text) => link.encode(text),
            Self::Job(record) => record.encode(),
            Self::Memory(event) => event.encode(),
            Self::RangeEdge(edge, name) => edge.encode(name),
            Self::Copied { kernel_id, bytes } => Long::new(kind::COPIED, [kernel_id, bytes], &[]),
        }
    }

    /// `Ok(None)` is a kind from a later release, which a reader skips.
    pub(crate) fn decode(kind: u8, body: &'a [u8]) -> Result<Option<Self>, Malformed> {
        fn parse<const N: usize>(body: &[u8]) -> Result<([u64; N], &[u8]), Malformed> {
            parse_body(body).ok_or(Malformed)
        }
        Ok(Some(match kind {
            kind::OPERATION => {
                let ([id], name) = parse(body)?;
                Self::Operation { id: id as u16, name }
            }
            kind::THREAD_NAME => Self::ThreadName(parse::<0>(body)?.1),
            kind::MESSAGE => Self::Message(parse::<0>(body)?.1),
            kind::RANGE_ID => Self::RangeId(parse::<1>(body)?.0[0]),
            kind::AGENT => {
                let ([id, node, index, is_gpu], name) = parse(body)?;
                let (node, index) = (node as u32, index as u32);
                Self::Agent(Agent { id, node, index, is_gpu: is_gpu != 0 }, name)
            }
            kind::KERNEL => {
                let ([id, registers @ ..], symbol) = parse::<4>(body)?;
                let [sgprs, vgprs, accum_vgprs] = registers.map(|n| n as u32);
                Self::Kernel(Kernel { id, sgprs, vgprs, accum_vgprs }, symbol)
            }
            kind::LAUNCH => Self::Launch(Launch::from_numbers(parse(body)?.0)),
            kind::DISPATCH => Self::Dispatch(Dispatch::from_numbers(parse(body)?.0)),
            kind::LAUNCH_STACK..=kind::FINISHED_FROM => {
                Self::LaunchStack(LaunchStack::decode(kind, body)?)
            }
            kind::COPY => Self::Copy(Copy::from_numbers(parse(body)?.0)),
            kind::TREE => {
                let ([id, is_timeline], _) = parse(body)?;
                Self::Tree { id: id as u32, is_timeline: is_timeline != 0 }
            }
            kind::MODULE => {
                let ([id, file_bytes, modified_ns, id_bytes], text) = parse(body)?;
                let (build_id, path) = text.split_at_checked(id_bytes as usize).ok_or(Malformed)?;
                Self::Module(Module { id: id as u32, file_bytes, modified_ns, build_id, path })
            }
            kind::SITE => {
                let (numbers, name) = parse(body)?;
                Self::Site(Site::from_numbers(numbers), name)
            }
            kind::PATH => {
                let (numbers, text) = parse::<6>(body)?;
                let (_, words) = split_words(text, numbers[0]).ok_or(Malformed)?;
                Self::Path(Path::from_numbers(numbers), Counters::from_words(words))
            }
            kind::MEASUREMENT => {
                let ([words, path], text) = parse(body)?;
                let (padded, words) = split_words(text, words).ok_or(Malformed)?;
                let name = padded.split(|&byte| byte == 0).next().unwrap_or_default();
                Self::Measurement { path: path as u32, name, spread: Spread::from_words(words) }
            }
            kind::TRACING => Self::Tracing(Tracing::from_numbers(parse(body)?.0)),
            kind::TRACING_TEXT => {
                let ([what], text) = parse(body)?;
                return Ok(TracingText::from_number(what).map(|it| Self::TracingText(it, text)));
            }
            kind::LINK => return Ok(Link::decode(body)?.map(|(it, text)| Self::Link(it, text))),
            kind::RANGE_EDGE => {
                return Ok(RangeEdge::decode(body)?.map(|(it, name)| Self::RangeEdge(it, name)));
            }
            kind::COMMUNICATOR..=kind::CHILD => {
                return Ok(JobRecord::decode(kind, body)?.map(Self::Job));
            }
            kind::MEMORY => return Ok(MemoryEvent::decode(body)?.map(Self::Memory)),
            kind::COPIED => {
                let ([kernel_id, bytes], _) = parse(body)?;
                Self::Copied { kernel_id, bytes }
            }
            _ => return Ok(SamplerRecord::decode(kind, body)?.map(Self::Sampler)),
        }))
    }
}

/// A record whose numbers run past its end.
pub(crate) struct Malformed;
