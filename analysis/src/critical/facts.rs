//! The links of one image in a compact form, with numbers from 0 in place of handles.

use std::hash::Hash;

use roctap_recording::Kernel;
use roctap_recording::links::{Act, GpuStream, Link, NodeWork, Object};
use rustc_hash::FxHashMap;

use super::Work;
use super::graph::{MAX_NS, NONE, NodeId};
use super::names::{Names, PlaceId};
use super::plans::{Plan, Wanted};
use super::signals::Signals;
use crate::KernelSymbol;

/// Something that a thread did, which takes effect in the order of time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fact {
    pub time_ns: u64,
    /// That of a wait.
    pub end_ns: u64,
    /// Keeps a thread's order where a coarse clock does not.
    pub sequence: u32,
    pub thread: u32,
    pub deed: Deed,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Deed {
    NewStream {
        stream: u32,
        is_blocking: bool,
    },
    /// The stream may be [`NONE`].
    Enqueue {
        work: NodeId,
        stream: u32,
        is_at_return: bool,
    },
    /// A position in [`Facts::graph_launches`].
    LaunchGraph(u32),
    DefineGraph {
        graph: u32,
        plan: u32,
    },
    RecordEvent {
        stream: u32,
        event: u32,
    },
    WaitEvent {
        stream: u32,
        event: u32,
    },
    /// A blocking call, up to its first submission.
    Prepare(u32),
    SyncStream(u32),
    SyncEvent(u32),
    SyncDevice(Option<u32>),
    /// The thread waits for the GPU, and nothing says for what.
    SyncUnknown,
    /// A position in [`Facts::barriers`].
    Barrier(u32),
    Post(Object, u32),
    Wait(Object, u32),
    /// An MPI call, by its position among the transfers' calls.
    Exchange {
        call: u32,
        waits: bool,
    },
}

/// A call that may have kernels or copies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Submit {
    pub correlation_id: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub sequence: u32,
    pub thread: u32,
    pub how: How,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum How {
    Stream {
        stream: u32,
        blocks: bool,
    },
    Graph {
        stream: u32,
        graph: u32,
    },
    /// A position in [`Facts::copy_signals`].
    Signals(u32),
    /// Only its name says that it is one.
    Guessed {
        blocks: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum StreamKey {
    Null {
        device: u32,
    },
    PerThread {
        device: u32,
        thread: u32,
    },
    Created(u64),
    /// A queue, in a trace that has no streams.
    Guessed(PlaceId),
}

/// A barrier packet. Its signals are objects, or [`NONE`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Barrier {
    pub queue: u64,
    pub after_dispatch: u64,
    pub correlation_id: u64,
    /// The stream of a call that has no kernel or copy, such as a host function's, or [`NONE`].
    pub stream: u32,
    pub is_any: bool,
    pub signals: Signalling,
}

/// The objects that something on the GPU waits for and completes, with [`NONE`] for the rest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signalling {
    pub after: [u32; 5],
    pub completes: u32,
}

#[derive(Debug)]
pub(super) struct GraphLaunch {
    pub stream: u32,
    pub graph: u32,
    /// Kernels in the order in which they were queued.
    pub works: Vec<NodeId>,
}

#[derive(Debug, Default)]
pub(super) struct Facts {
    pub all: Vec<Fact>,
    pub submits: Vec<Submit>,
    pub graph_launches: Vec<GraphLaunch>,
    pub barriers: Vec<Barrier>,
    pub copy_signals: Vec<Signalling>,
    /// Each dispatch id, with its signal and the time at which it was queued.
    pub kernel_signals: Vec<(u64, u32, u64)>,
    pub signals: Signals,
    pub plans: Vec<Plan>,
    /// With the device of each.
    pub streams: Vec<(StreamKey, u32)>,
    /// The thread that ended the process, and when.
    pub exit: Option<(u32, u64)>,
    pub inferred: u64,
    stream_ids: FxHashMap<StreamKey, u32>,
    /// Events, graphs, signals and locks.
    object_ids: FxHashMap<u64, u32>,
    /// The plan that each graph's handle had last in the order of reading.
    open_plans: FxHashMap<u64, usize>,
    /// The thread and the end of the last wait that timed out.
    timeout: Option<(u32, u64)>,
    sequence: u32,
}

fn number<K: Hash + Eq>(ids: &mut FxHashMap<K, u32>, key: K) -> u32 {
    let next = ids.len() as u32;
    *ids.entry(key).or_insert(next)
}

impl Facts {
    pub fn objects(&self) -> usize {
        self.object_ids.len()
    }

    pub fn add_link(&mut self, thread: u32, link: &Link, text: &[u8], names: &mut Names) {
        self.inferred += u64::from(link.is_inferred);
        let span = (link.begin_ns.min(MAX_NS), link.end_ns.min(MAX_NS));
        let submit = |facts: &mut Self, how| facts.submit(thread, link.correlation_id, span, how);
        let deed = match link.act {
            Act::NewStream { stream, is_blocking } => {
                let id = self.stream(stream, thread);
                self.streams[id as usize].1 = stream.device;
                Deed::NewStream { stream: id, is_blocking }
            }
            Act::Submit { stream, blocks } => {
                let stream = self.stream(stream, thread);
                return submit(self, How::Stream { stream, blocks });
            }
            Act::LaunchGraph { stream, graph } => {
                let (stream, graph) = (self.stream(stream, thread), self.object(graph));
                return submit(self, How::Graph { stream, graph });
            }
            Act::CopySignals { signal, after } => {
                let signals = self.signalling(after, signal);
                self.copy_signals.push(signals);
                return submit(self, How::Signals(self.copy_signals.len() as u32 - 1));
            }
            Act::RecordEvent { stream, event } => {
                Deed::RecordEvent { stream: self.stream(stream, thread), event: self.object(event) }
            }
            Act::WaitEvent { stream, event } => {
                Deed::WaitEvent { stream: self.stream(stream, thread), event: self.object(event) }
            }
            Act::SyncStream { stream } => Deed::SyncStream(self.stream(stream, thread)),
            Act::SyncEvent { event } => Deed::SyncEvent(self.object(event)),
            Act::SyncDevice { device } => Deed::SyncDevice(device),
            Act::NewGraph { graph } => {
                self.open_plans.insert(graph, self.plans.len());
                self.plans.push(Plan::default());
                Deed::DefineGraph { graph: self.object(graph), plan: self.plans.len() as u32 - 1 }
            }
            Act::GraphNode { graph, node, work } => {
                let wanted = wanted(work, text, names);
                return self.plan(graph).into_iter().for_each(|plan| plan.add_node(node, wanted));
            }
            Act::GraphEdge { graph, from, to } => {
                return self.plan(graph).into_iter().for_each(|plan| plan.add_edge(from, to));
            }
            Act::Barrier { queue, after_dispatch, is_any, signal, after } => {
                let signals = self.signalling(after, signal);
                let (correlation_id, stream) = (link.correlation_id, NONE);
                self.barriers.push(Barrier {
                    queue,
                    after_dispatch,
                    correlation_id,
                    stream,
                    is_any,
                    signals,
                });
                Deed::Barrier(self.barriers.len() as u32 - 1)
            }
            Act::KernelSignal { dispatch_id, signal } => {
                let signal = self.object(signal);
                return self.kernel_signals.push((dispatch_id, signal, span.0));
            }
            Act::Arm { signal } => {
                let signal = self.object(signal);
                return self.signals.arm(signal, span.0);
            }
            Act::Post { on, object } => Deed::Post(on, self.object(object)),
            // It timed out, so like a lock that nobody posts it has no cause.
            Act::Wait { object: 0, .. } => {
                self.timeout = Some((thread, span.1));
                Deed::Wait(Object::Mutex, self.object(0))
            }
            // Nobody knew that it wanted its mutex back, so any recorded unlock was for another.
            Act::Wait { .. } if span.0 == span.1 && self.timeout == Some((thread, span.0)) => {
                return;
            }
            Act::Wait { on, object } => Deed::Wait(on, self.object(object)),
            Act::Exit => {
                self.exit.get_or_insert((thread, span.1));
                return;
            }
        };
        self.add(thread, span, deed);
    }

    pub fn add(&mut self, thread: u32, (time_ns, end_ns): (u64, u64), deed: Deed) {
        let sequence = self.next();
        self.all.push(Fact { time_ns, end_ns, sequence, thread, deed });
    }

    pub fn submit(&mut self, thread: u32, correlation_id: u64, span: (u64, u64), how: How) {
        let (sequence, (begin_ns, end_ns)) = (self.next(), span);
        self.submits.push(Submit { correlation_id, begin_ns, end_ns, sequence, thread, how });
    }

    pub fn stream_with(&mut self, key: StreamKey, device: u32) -> u32 {
        let id = number(&mut self.stream_ids, key);
        if id as usize == self.streams.len() {
            self.streams.push((key, device));
        }
        id
    }

    pub fn next(&mut self) -> u32 {
        self.sequence = self.sequence.saturating_add(1);
        self.sequence
    }

    fn stream(&mut self, GpuStream { handle, device }: GpuStream, thread: u32) -> u32 {
        let key = match handle {
            GpuStream::NULL => StreamKey::Null { device },
            GpuStream::PER_THREAD => StreamKey::PerThread { device, thread },
            _ => StreamKey::Created(handle),
        };
        self.stream_with(key, device)
    }

    fn object(&mut self, handle: u64) -> u32 {
        number(&mut self.object_ids, handle)
    }

    fn signalling(&mut self, after: [u64; 5], completes: u64) -> Signalling {
        let mut signal = |handle| if handle == 0 { NONE } else { self.object(handle) };
        Signalling { after: after.map(&mut signal), completes: signal(completes) }
    }

    fn plan(&mut self, graph: u64) -> Option<&mut Plan> {
        self.plans.get_mut(*self.open_plans.get(&graph)?)
    }
}

fn wanted(work: NodeWork, symbol: &[u8], names: &mut Names) -> Wanted {
    match work {
        NodeWork::Other => Wanted::Nothing,
        NodeWork::Copy => Wanted::Copy,
        NodeWork::Kernel if symbol.is_empty() => Wanted::AnyKernel,
        NodeWork::Kernel => {
            let symbol = KernelSymbol::new(Kernel::default(), symbol);
            Wanted::Kernel(names.id(symbol.name(), Work::Kernel))
        }
    }
}
