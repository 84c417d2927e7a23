//! What must be known of an image before its events make sense.
//!
//! A stream may use a kernel or an agent that a later stream defines, and a kernel may finish in a
//! stream before the one that launched it. So a first pass gathers these facts.

use std::collections::{HashMap, HashSet};
use std::io;

use roctap_recording::job::JobRecord;
use roctap_recording::links::{Act, Link};
use roctap_recording::read::{Event, ProcessFile, StreamIndex};
use roctap_recording::{Agent, Copy, Kernel, Record};
use rustc_hash::FxHashMap;

use crate::operation::Marker;
use crate::trees::Tables;
use crate::{KernelSymbol, Membership, Operation};

/// The names behind the ids of one image.
#[derive(Debug)]
pub struct Catalog {
    /// Its communicators, clock pairs and placement.
    pub membership: Membership,
    /// The first stands for any whose name was lost.
    operations: Vec<Operation>,
    operation_indices: HashMap<Vec<u8>, usize>,
    kernels: HashMap<u64, KernelSymbol>,
    unknown_kernel: KernelSymbol,
    agents: FxHashMap<u64, Agent>,
    thread_names: HashMap<u32, String>,
    /// A stream that begins after its thread was renamed may still open with the system's name.
    renamed_threads: HashSet<u32>,
    /// A sparse bit set. Dispatch ids are consecutive, so most words are full.
    finished_dispatches: FxHashMap<u64, u64>,
    pub(crate) has_events: bool,
}

/// What the first pass found in one stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scanned {
    pub events: u64,
    pub damaged_chunks: u64,
}

impl Catalog {
    pub(crate) fn new() -> Self {
        Self {
            membership: Membership::default(),
            operations: vec![Operation::parse(0, b"unknown function")],
            operation_indices: HashMap::new(),
            kernels: HashMap::new(),
            unknown_kernel: KernelSymbol::new(Kernel::default(), b"unknown kernel"),
            agents: FxHashMap::default(),
            thread_names: HashMap::new(),
            renamed_threads: HashSet::new(),
            finished_dispatches: FxHashMap::default(),
            has_events: false,
        }
    }

    /// The functions that the image called, each at its [`Operation::index`].
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// The kernel with this id, or one named `unknown kernel` if its record was lost.
    pub fn kernel(&self, id: u64) -> &KernelSymbol {
        self.kernels.get(&id).unwrap_or(&self.unknown_kernel)
    }

    /// The CPU or GPU with this id.
    pub fn agent(&self, id: u64) -> Option<&Agent> {
        self.agents.get(&id)
    }

    /// An agent's position among the GPUs, if it is one.
    pub fn gpu(&self, agent_id: u64) -> Option<u32> {
        self.agent(agent_id).filter(|agent| agent.is_gpu).map(|agent| agent.index)
    }

    /// The GPU that a copy writes to or, failing that, reads from.
    pub(crate) fn gpu_of(&self, copy: &Copy) -> Option<u32> {
        self.gpu(copy.destination_agent_id).or(self.gpu(copy.source_agent_id))
    }

    /// How many GPUs the image saw.
    pub fn gpus(&self) -> usize {
        self.agents.values().filter(|agent| agent.is_gpu).count()
    }

    /// The last name that the system or `roctxNameOsThread` gave a thread.
    pub fn thread_name(&self, thread: u32) -> Option<&str> {
        self.thread_names.get(&thread).map(String::as_str)
    }

    /// The same, if the program chose it while it was traced.
    pub(crate) fn chosen_thread_name(&self, thread: u32) -> Option<&str> {
        self.thread_name(thread).filter(|_| self.renamed_threads.contains(&thread))
    }

    pub(crate) fn operation_named(&self, recorded: &[u8]) -> &Operation {
        &self.operations[self.operation_indices.get(recorded).copied().unwrap_or(0)]
    }

    pub(crate) fn has_finished(&self, dispatch_id: u64) -> bool {
        let word = self.finished_dispatches.get(&(dispatch_id / 64));
        word.is_some_and(|word| word >> (dispatch_id % 64) & 1 == 1)
    }

    /// Passes the records of call trees on to `tables`.
    pub(crate) fn scan(
        &mut self,
        file: &ProcessFile,
        stream: &StreamIndex,
        tables: &mut Tables,
    ) -> io::Result<Scanned> {
        tables.begin_stream(stream.thread);
        let (mut events, mut is_named) = (0, false);
        let (mut last_entered, mut names_thread) = (None, None);
        let damaged_chunks = file.read(stream, |event| {
            events += 1;
            match event {
                Event::Enter { operation, .. } => last_entered = Some(operation),
                Event::Exit { .. } | Event::FrameEnter { .. } | Event::FrameExit { .. } => {}
                Event::Record(Record::Operation { id, name }) => {
                    if self.add_operation(name).marker == Some(Marker::NameThread) {
                        names_thread = Some(id);
                    }
                }
                Event::Record(Record::Message(name)) => {
                    if names_thread.is_some() && names_thread == last_entered {
                        self.add(stream.thread, Record::ThreadName(name));
                    }
                }
                Event::Record(Record::ThreadName(name)) if !is_named => {
                    is_named = true;
                    if !self.renamed_threads.contains(&stream.thread) {
                        self.thread_names
                            .insert(stream.thread, String::from_utf8_lossy(name).into());
                    }
                }
                Event::Record(record) => {
                    self.add(stream.thread, record);
                    tables.add(record);
                }
            }
        })?;
        self.has_events |= last_entered.is_some();
        Ok(Scanned { events, damaged_chunks })
    }

    fn add_operation(&mut self, recorded: &[u8]) -> &Operation {
        let next = self.operations.len();
        let index = *self.operation_indices.entry(recorded.into()).or_insert(next);
        if index == next {
            self.operations.push(Operation::parse(index, recorded));
        }
        &self.operations[index]
    }

    fn add(&mut self, thread: u32, record: Record) {
        match record {
            Record::ThreadName(name) => {
                self.renamed_threads.insert(thread);
                self.thread_names.insert(thread, String::from_utf8_lossy(name).into());
            }
            Record::Agent(agent, _) => {
                self.agents.insert(agent.id, agent);
            }
            Record::Kernel(kernel, symbol) => {
                self.kernels.insert(kernel.id, KernelSymbol::new(kernel, symbol));
            }
            Record::Copied { kernel_id, bytes } => {
                self.kernels.entry(kernel_id).and_modify(|it| it.copied_bytes = Some(bytes));
            }
            Record::Dispatch(dispatch) => {
                let id = dispatch.launch.dispatch_id;
                *self.finished_dispatches.entry(id / 64).or_default() |= 1 << (id % 64);
                self.has_events = true;
            }
            Record::Job(JobRecord::Exchange(_)) => self.has_events = true,
            Record::Job(record) => self.membership.add(record),
            // Every shell has an exit, and that alone is nothing to show.
            Record::Link(Link { act: Act::Exit, .. }, _) => {}
            Record::Launch(_) | Record::Copy(_) | Record::Link(..) | Record::RangeEdge(..) => {
                self.has_events = true
            }
            _ => {}
        }
    }
}
