//! What must be known of an image before its events make sense.
//!
//! A stream may use a kernel or an agent that a later stream defines, and a kernel may finish in a
//! stream before the one that launched it. So a first pass gathers these facts.

use std::collections::{HashMap, HashSet};
use std::io;

use roctap_recording::job::JobRecord;
use roctap_recording::launch_stacks::LaunchStack;
use roctap_recording::links::Act;
use roctap_recording::read::{Event, ProcessFile, Skipped, StreamIndex};
use roctap_recording::{Agent, Copy, Dispatch, Kernel, Launch, Record};
use rustc_hash::FxHashMap;

use crate::finished::Finished;
use crate::memory::{Ledger, MemoryAct};
use crate::operation::Marker;
use crate::trees::Tables;
use crate::{Batch, KernelChoice, KernelSymbol, Membership, Operation};

/// The names behind the ids of one image.
#[derive(Debug)]
pub struct Catalog {
    /// Its communicators, clock pairs and placement.
    pub membership: Membership,
    /// The first stands for any whose name was lost.
    operations: Vec<Operation>,
    operation_indices: HashMap<Vec<u8>, usize>,
    kernels: FxHashMap<u64, KernelSymbol>,
    unknown_kernel: KernelSymbol,
    agents: FxHashMap<u64, (Agent, String)>,
    thread_names: HashMap<u32, String>,
    /// A stream that begins after its thread was renamed may still open with the system's name.
    renamed_threads: HashSet<u32>,
    hidden_kernels: HashSet<u64>,
    pub(crate) finished: Finished,
    pub(crate) ledger: Ledger,
    pub(crate) has_events: bool,
    pub(crate) has_launch_stacks: bool,
}

/// What the first pass found in one stream.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scanned {
    pub events: u64,
    /// How many of those are launches, and how many are dispatches.
    pub launches: u64,
    pub dispatches: u64,
    pub damaged_chunks: u64,
    pub has_only_links: bool,
    pub batches: Vec<Batch>,
    /// The same for allocations and frees.
    pub allocation_batches: Vec<Batch>,
    /// The chunks that added to the catalog or the tables.
    pub defining_chunks: Vec<usize>,
}

impl Scanned {
    pub fn events_without(&self, skipped: Skipped) -> u64 {
        self.events
            - self.launches * u64::from(skipped.launches)
            - self.dispatches * u64::from(skipped.dispatches)
    }
}

/// What a stream has shown so far of how its thread is named.
#[derive(Default)]
struct Naming {
    is_named: bool,
    last_entered: Option<u16>,
    /// The operation that names a thread.
    names_thread: Option<u16>,
}

impl Catalog {
    pub(crate) fn new() -> Self {
        Self {
            membership: Membership::default(),
            operations: vec![Operation::parse(0, b"unknown function")],
            operation_indices: HashMap::new(),
            kernels: FxHashMap::default(),
            unknown_kernel: KernelSymbol::new(Kernel::default(), b"unknown kernel"),
            agents: FxHashMap::default(),
            thread_names: HashMap::new(),
            renamed_threads: HashSet::new(),
            hidden_kernels: HashSet::new(),
            finished: Finished::default(),
            ledger: Ledger::default(),
            has_events: false,
            has_launch_stacks: false,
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
        self.agents.get(&id).map(|(agent, _)| agent)
    }

    /// Its name, which for an AMD GPU is its architecture.
    pub fn agent_name(&self, id: u64) -> Option<&str> {
        self.agents.get(&id).map(|(_, name)| &**name)
    }

    /// An agent's position among the GPUs, if it is one.
    pub fn gpu(&self, agent_id: u64) -> Option<u32> {
        self.agent(agent_id).filter(|agent| agent.is_gpu).map(|agent| agent.index)
    }

    /// The GPU that a copy writes to or, failing that, reads from.
    pub fn gpu_of(&self, copy: &Copy) -> Option<u32> {
        self.gpu(self.agent_of(copy))
    }

    /// The id of that GPU's agent, or the source's if there is none.
    pub(crate) fn agent_of(&self, copy: &Copy) -> u64 {
        self.gpu(copy.destination_agent_id)
            .map_or(copy.source_agent_id, |_| copy.destination_agent_id)
    }

    /// How many GPUs the image saw.
    pub fn gpus(&self) -> usize {
        self.agents.values().filter(|(agent, _)| agent.is_gpu).count()
    }

    /// Every CPU and GPU with its name, in the order of their nodes.
    pub fn agents(&self) -> Vec<&(Agent, String)> {
        let mut agents = Vec::from_iter(self.agents.values());
        agents.sort_by_key(|(agent, _)| (agent.node, agent.id));
        agents
    }

    /// The last name that the system or `roctxNameOsThread` gave a thread.
    pub fn thread_name(&self, thread: u32) -> Option<&str> {
        self.thread_names.get(&thread).map(String::as_str)
    }

    /// The same, if the program chose it while it was traced.
    pub(crate) fn chosen_thread_name(&self, thread: u32) -> Option<&str> {
        self.thread_name(thread).filter(|_| self.renamed_threads.contains(&thread))
    }

    /// Renames the kernels, and hides those that get no name.
    pub(crate) fn choose_kernels(&mut self, choice: &KernelChoice) {
        for (&id, kernel) in &mut self.kernels {
            match choice.name_of(kernel) {
                Some(name) => kernel.rename(name),
                None => _ = self.hidden_kernels.insert(id),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn shows(&self, launch: &Launch) -> bool {
        self.hidden_kernels.is_empty() || !self.hidden_kernels.contains(&launch.kernel_id)
    }

    pub(crate) fn operation_named(&self, recorded: &[u8]) -> &Operation {
        &self.operations[self.operation_indices.get(recorded).copied().unwrap_or(0)]
    }

    /// Passes the records of call trees on to `tables`.
    pub(crate) fn scan(
        &mut self,
        file: &ProcessFile,
        stream: &StreamIndex,
        tables: &mut Tables,
    ) -> io::Result<Scanned> {
        self.scan_chunks(file, stream, &Vec::from_iter(0..stream.chunk_count()), tables)
    }

    pub(crate) fn scan_chunks(
        &mut self,
        file: &ProcessFile,
        stream: &StreamIndex,
        chunks: &[usize],
        tables: &mut Tables,
    ) -> io::Result<Scanned> {
        tables.begin_stream(stream.thread);
        let (mut scanned, mut naming) = (Scanned::default(), Naming::default());
        for &chunk in chunks {
            let (mut batch, mut defines) = (Batch::of_chunk(chunk), naming.names_thread.is_some());
            let mut allocations = Batch::of_chunk(chunk);
            scanned.damaged_chunks += file.read(
                &stream.chunk(chunk),
                #[inline(always)]
                |event| {
                    scanned.events += 1;
                    match event {
                        Event::Enter { operation, .. } => naming.last_entered = Some(operation),
                        Event::Record(Record::Launch(launch)) => {
                            self.finished.add_launch(launch.dispatch_id);
                            scanned.launches += 1;
                        }
                        Event::Record(Record::Dispatch(Dispatch { launch, .. })) => {
                            self.finished.add_dispatch(launch.dispatch_id);
                            scanned.dispatches += 1;
                            batch.add_kernel(launch.dispatch_id, launch.time_ns);
                        }
                        Event::Record(Record::Copy(copy)) => batch.add(copy.start_ns),
                        // Every shell has an exit, and that alone is nothing to show.
                        Event::Record(Record::Link(link, _)) => {
                            self.has_events |= !matches!(link.act, Act::Exit);
                        }
                        Event::Record(Record::Memory(event)) => {
                            defines |= !matches!(event.act, MemoryAct::Transfer { .. });
                            if event.act.changes_allocations() {
                                allocations.add(event.time_ns);
                            }
                            self.ledger.add(&event);
                        }
                        Event::Record(record) => {
                            defines |= !is_part_of_an_event(&record);
                            self.add_in_order(stream.thread, record, &mut naming);
                            tables.add(record);
                        }
                        Event::Exit { .. } | Event::FrameEnter { .. } | Event::FrameExit { .. } => {
                        }
                    }
                },
            )?;
            scanned.defining_chunks.extend(defines.then_some(chunk));
            scanned.batches.extend((batch.count > 0).then_some(batch));
            scanned.allocation_batches.extend((allocations.count > 0).then_some(allocations));
        }
        self.has_events |=
            naming.last_entered.is_some() || scanned.launches > 0 || !scanned.batches.is_empty();
        Ok(scanned)
    }

    /// Takes the records whose meaning depends on what came before them, and passes on the others.
    fn add_in_order(&mut self, thread: u32, record: Record, naming: &mut Naming) {
        match record {
            Record::Operation { id, name } => {
                if self.add_operation(name).marker == Some(Marker::NameThread) {
                    naming.names_thread = Some(id);
                }
            }
            Record::Message(name) => {
                if naming.names_thread.is_some() && naming.names_thread == naming.last_entered {
                    self.add(thread, Record::ThreadName(name));
                }
            }
            Record::ThreadName(name) if !naming.is_named => {
                naming.is_named = true;
                if !self.renamed_threads.contains(&thread) {
                    self.thread_names.insert(thread, String::from_utf8_lossy(name).into());
                }
            }
            _ => self.add(thread, record),
        }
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
            Record::Agent(agent, name) => {
                self.agents.insert(agent.id, (agent, String::from_utf8_lossy(name).into()));
            }
            Record::Kernel(kernel, symbol) => {
                self.kernels.insert(kernel.id, KernelSymbol::new(kernel, symbol));
            }
            Record::LaunchStack(LaunchStack::Defined { .. }) => self.has_launch_stacks = true,
            Record::Copied { kernel_id, bytes } => {
                self.kernels.entry(kernel_id).and_modify(|it| it.copied_bytes = Some(bytes));
            }
            Record::Job(JobRecord::Exchange(_)) | Record::RangeEdge(..) => self.has_events = true,
            Record::Job(record) => self.membership.add(record),
            _ => {}
        }
    }
}

fn is_part_of_an_event(record: &Record) -> bool {
    matches!(
        record,
        Record::Message(_)
            | Record::RangeId(_)
            | Record::LaunchStack(LaunchStack::Queued { .. } | LaunchStack::Finished { .. })
            | Record::RangeEdge(..)
            | Record::Job(JobRecord::Exchange(_))
    )
}
