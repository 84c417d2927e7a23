//! What makes one thing wait for another: the facts from which the dependency graph is rebuilt.
//!
//! A [`Link`] says what a call did to a stream, an event, a signal or a lock. It carries its own
//! times, so it holds whether or not the call itself was recorded. Handles are the program's own and
//! may be reused: a writer keeps no table, and the reader tells their lives apart by time.

use crate::format::{Long, kind, parse_body};
use crate::record::Malformed;

/// The tag of the critical trace's chunks.
pub const CRITICAL_TAG: [u8; 4] = *b"crit";

/// One fact, of the thread in whose stream it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// What happened.
    pub act: Act,
    /// That of the API call which did it, as its kernels and copies carry it, or 0.
    pub correlation_id: u64,
    /// When the call was entered.
    pub begin_ns: u64,
    /// When it returned. It is `begin_ns` for what takes no time.
    pub end_ns: u64,
    /// Whether it is an importer's guess, and not something that the trace states.
    pub is_inferred: bool,
}

/// A HIP or CUDA stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GpuStream {
    /// [`Self::NULL`], [`Self::PER_THREAD`] or the program's handle.
    pub handle: u64,
    /// The device that the first two stand for. Any other stream keeps the one it was first seen with.
    pub device: u32,
}

impl GpuStream {
    /// The legacy default stream, which waits for the blocking streams of its device, as they do for it.
    pub const NULL: u64 = 0;
    /// The calling thread's own default stream, which is a blocking one.
    pub const PER_THREAD: u64 = 2;
}

/// Up to five HSA signals, with zeros for the rest.
pub type Signals = [u64; 5];

/// What a [`Link`] records. Only what succeeded is recorded, and nothing that a capture diverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Act {
    /// A handle starts a new life. A stream that has no such record is not a blocking one.
    NewStream { stream: GpuStream, is_blocking: bool },
    /// The kernels and copies with this correlation id go on the stream. With `blocks`, the call
    /// also waits for the stream.
    Submit { stream: GpuStream, blocks: bool },
    /// The same, and they are the nodes of this executable graph.
    LaunchGraph { stream: GpuStream, graph: u64 },
    /// From now on the event stands for what is on the stream so far.
    RecordEvent { stream: GpuStream, event: u64 },
    /// The stream's later work waits for what the event stands for now.
    WaitEvent { stream: GpuStream, event: u64 },
    /// The thread waits for what is on the stream at `begin_ns`.
    SyncStream { stream: GpuStream },
    /// The thread waits for what the event stands for at `begin_ns`.
    SyncEvent { event: u64 },
    /// The thread waits for every stream of the device or, with none, of all devices.
    SyncDevice { device: Option<u32> },
    /// An executable graph starts afresh, with no node. Its nodes and edges follow, with equal times.
    NewGraph { graph: u64 },
    /// Nodes count from 0. A kernel's symbol is the record's text, if it is known.
    GraphNode { graph: u64, node: u32, work: NodeWork },
    /// Node `to` starts after node `from` has ended.
    GraphEdge { graph: u64, from: u32, to: u32 },
    /// A barrier packet, behind the kernel `after_dispatch` (0 for none) and the queue's earlier
    /// barriers. It waits for all of `after`, or with `is_any` for one, and then completes `signal`.
    Barrier { queue: u64, after_dispatch: u64, is_any: bool, signal: u64, after: Signals },
    /// A kernel completes a signal of the program's.
    KernelSignal { dispatch_id: u64, signal: u64 },
    /// The next copy with this correlation id waits for `after`, and completes `signal`.
    CopySignals { signal: u64, after: Signals },
    /// A signal is made, or set above zero, so that whatever completed it before no longer counts.
    Arm { signal: u64 },
    /// The thread lets others go on. Its time is taken before they can.
    Post { on: Object, object: u64 },
    /// The thread waited. The end is taken before it could post the same object.
    Wait { on: Object, object: u64 },
    /// This thread ends the process.
    Exit,
}

/// What a node of a graph does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeWork {
    /// Nothing that the GPU reports, such as a join or a host function.
    Other = 0,
    /// One kernel.
    Kernel = 1,
    /// A copy or a memset.
    Copy = 2,
}

/// What is posted or waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// An HSA signal, which a thread posts by bringing it to zero or below.
    Signal = 1,
    /// A mutex or a read-write lock. A wait is a contended lock, and a post a contended unlock.
    Mutex = 2,
    /// A condition variable or a semaphore. A post wakes one waiter.
    Condition = 3,
    /// Only posted: it wakes every waiter of that [`Self::Condition`].
    Broadcast = 4,
    /// Only waited for, by each thread that arrives.
    Barrier = 5,
    /// The creator posts a number that is unique among the threads still to start. The new
    /// thread's first link is a wait for it that takes no time.
    Start = 6,
    /// A thread's last link posts its `pthread_t`, and a join waits for that.
    End = 7,
}

impl Object {
    fn from_number(number: u64) -> Option<Self> {
        use Object::*;
        [Signal, Mutex, Condition, Broadcast, Barrier, Start, End]
            .into_iter()
            .find(|&object| object as u64 == number)
    }
}

/// The act's number, the flag, the correlation id, the begin and the duration.
const COMMON: usize = 5;
const MOST_OPERANDS: usize = 9;

impl Link {
    pub(crate) fn encode<'a>(&self, text: &'a [u8]) -> Long<'a> {
        let short = |act: u64, operands: [u64; 3]| {
            let ([a, b, c, d, e], [f, g, h]) = (self.common(act), operands);
            Long::new(kind::LINK, [a, b, c, d, e, f, g, h], text)
        };
        let with_signals = |act: u64, signal: u64, after: Signals, rest: [u64; 3]| {
            let mut numbers = [0; COMMON + MOST_OPERANDS];
            numbers[..COMMON].copy_from_slice(&self.common(act));
            numbers[COMMON] = signal;
            numbers[COMMON + 1..][..5].copy_from_slice(&after);
            numbers[COMMON + 6..].copy_from_slice(&rest);
            Long::new(kind::LINK, numbers, text)
        };
        let on_stream = |act, stream: GpuStream, third: u64| {
            short(act, [stream.handle, stream.device.into(), third])
        };
        match self.act {
            Act::NewStream { stream, is_blocking } => on_stream(1, stream, is_blocking.into()),
            Act::Submit { stream, blocks } => on_stream(2, stream, blocks.into()),
            Act::LaunchGraph { stream, graph } => on_stream(3, stream, graph),
            Act::RecordEvent { stream, event } => on_stream(4, stream, event),
            Act::WaitEvent { stream, event } => on_stream(5, stream, event),
            Act::SyncStream { stream } => on_stream(6, stream, 0),
            Act::SyncEvent { event } => short(7, [event, 0, 0]),
            Act::SyncDevice { device } => {
                short(8, [device.map_or(0, |it| u64::from(it) + 1), 0, 0])
            }
            Act::NewGraph { graph } => short(9, [graph, 0, 0]),
            Act::GraphNode { graph, node, work } => short(10, [graph, node.into(), work as u64]),
            Act::GraphEdge { graph, from, to } => short(11, [graph, from.into(), to.into()]),
            Act::Barrier { queue, after_dispatch, is_any, signal, after } => {
                with_signals(12, signal, after, [queue, after_dispatch, is_any.into()])
            }
            Act::KernelSignal { dispatch_id, signal } => short(13, [signal, dispatch_id, 0]),
            Act::CopySignals { signal, after } => with_signals(14, signal, after, [0; 3]),
            Act::Arm { signal } => short(15, [signal, 0, 0]),
            Act::Post { on, object } => short(16, [object, on as u64, 0]),
            Act::Wait { on, object } => short(17, [object, on as u64, 0]),
            Act::Exit => short(18, [0; 3]),
        }
    }

    fn common(&self, act: u64) -> [u64; COMMON] {
        let duration_ns = self.end_ns.saturating_sub(self.begin_ns);
        [act, self.is_inferred.into(), self.correlation_id, self.begin_ns, duration_ns]
    }

    /// `Ok(None)` is an act or an object from a later release.
    pub(crate) fn decode(body: &[u8]) -> Result<Option<(Self, &[u8])>, Malformed> {
        let (numbers, text) = parse_body::<{ COMMON + MOST_OPERANDS }>(body).ok_or(Malformed)?;
        Ok(Self::from_numbers(numbers).map(|link| (link, text)))
    }

    #[inline(always)]
    pub(crate) fn from_numbers<const N: usize>(given: [u64; N]) -> Option<Self> {
        let mut numbers = [0; COMMON + MOST_OPERANDS];
        numbers[..N].copy_from_slice(&given);
        let [act, flags, correlation_id, begin_ns, duration_ns, operands @ ..] = numbers;
        let (end_ns, is_inferred) = (begin_ns.saturating_add(duration_ns), flags & 1 != 0);
        let link = |act| Self { act, correlation_id, begin_ns, end_ns, is_inferred };
        Act::from_numbers(act, operands).map(link)
    }
}

impl Act {
    #[inline(always)]
    fn from_numbers(act: u64, operands: [u64; MOST_OPERANDS]) -> Option<Self> {
        let [first, after @ .., queue, after_dispatch, is_any] = operands;
        let [second, third, ..] = after;
        let stream = GpuStream { handle: first, device: second as u32 };
        Some(match act {
            1 => Self::NewStream { stream, is_blocking: third != 0 },
            2 => Self::Submit { stream, blocks: third != 0 },
            3 => Self::LaunchGraph { stream, graph: third },
            4 => Self::RecordEvent { stream, event: third },
            5 => Self::WaitEvent { stream, event: third },
            6 => Self::SyncStream { stream },
            7 => Self::SyncEvent { event: first },
            8 => Self::SyncDevice { device: first.checked_sub(1).map(|it| it as u32) },
            9 => Self::NewGraph { graph: first },
            10 => {
                let work = match third {
                    1 => NodeWork::Kernel,
                    2 => NodeWork::Copy,
                    _ => NodeWork::Other,
                };
                Self::GraphNode { graph: first, node: second as u32, work }
            }
            11 => Self::GraphEdge { graph: first, from: second as u32, to: third as u32 },
            12 => {
                Self::Barrier { queue, after_dispatch, is_any: is_any != 0, signal: first, after }
            }
            13 => Self::KernelSignal { dispatch_id: second, signal: first },
            14 => Self::CopySignals { signal: first, after },
            15 => Self::Arm { signal: first },
            16 => Self::Post { on: Object::from_number(second)?, object: first },
            17 => Self::Wait { on: Object::from_number(second)?, object: first },
            18 => Self::Exit,
            _ => return None,
        })
    }
}
