//! Turns the rows of the tables that belong together into processes.

use std::io::Read;

use foldhash::{HashMap, HashSet};
use roctap_recording::{Agent, Copy, Dispatch, Kernel, Launch};

use super::header::Column::{self, *};
use super::header::Table;
use super::number;
use super::sheet::Sheet;
use crate::rocprof::links::Arguments;
use crate::rocprof::run::{NO_AGENT, Run, Stamp};
use crate::trace::Name;

/// `rocpd convert` puts many processes in one table, and tells them apart by the column `Guid`.
#[derive(Default)]
struct Source {
    agents: Vec<(Agent, Vec<u8>)>,
    /// Positions in [`Processes::all`].
    by_pid: HashMap<u32, usize>,
    by_thread: HashMap<u32, usize>,
    first: Option<usize>,
}

struct Process {
    run: Run,
    source: usize,
    /// `--kernel-rename` gives one id many names, so ours are by both.
    kernel_ids: HashMap<(u64, Name), u64>,
    taken_ids: HashSet<u64>,
}

pub struct Processes {
    /// The one in the files' names, if any.
    pid: Option<u32>,
    guids: HashMap<Vec<u8>, usize>,
    sources: Vec<Source>,
    all: Vec<Process>,
}

impl Processes {
    pub fn new(pid: Option<u32>) -> Self {
        Self { pid, guids: HashMap::default(), sources: Vec::new(), all: Vec::new() }
    }

    pub fn finish(self) -> impl Iterator<Item = Run> {
        self.all.into_iter().map(move |Process { mut run, source, .. }| {
            self.sources[source].agents.iter().for_each(|(agent, name)| run.agent(*agent, name));
            run
        })
    }

    /// Adds the sheet's current row, or says what is wrong with it.
    pub fn add(&mut self, row: &Sheet<impl Read>) -> Result<(), String> {
        row.check()?;
        // Only a message may be empty. This keeps a row of totals from passing for an event.
        let is_marker = row.word(Domain).starts_with(b"MARKER_CORE");
        if let Some(name) =
            row.header.name_column().filter(|&it| row.word(it).is_empty() && !is_marker)
        {
            return Err(format!("its {} is empty", name.name()));
        }
        let source = self.source(row.word(Guid));
        match row.header.table {
            Table::Other => {}
            Table::Agents => self.sources[source].add_agent(row)?,
            Table::Regions => {
                let stamp = stamp(row)?;
                let run = &mut self.process(source, row.optional(ProcessId)?, stamp.thread).run;
                let name = if is_marker { row.text(Function) } else { row.word(Function) };
                run.region(row.word(Domain), name, stamp, Arguments::default());
            }
            Table::Kernels | Table::Counters => self.add_kernel(source, row)?,
            Table::Copies => {
                let (stamp, stream) = (stamp(row)?, row.optional(Stream)?);
                let agent = |column| self.sources[source].agent_id(row, column);
                let (source_agent_id, destination_agent_id) =
                    (agent(SourceAgent)?, agent(DestinationAgent)?);
                let bytes = row.number(Bytes)?;
                let copy = Copy { source_agent_id, destination_agent_id, bytes, ..Copy::default() };
                let run = &mut self.process(source, row.optional(ProcessId)?, stamp.thread).run;
                run.copy(stamp, &row.word(Direction).to_ascii_uppercase(), copy, stream);
            }
        }
        Ok(())
    }

    fn add_kernel(&mut self, source: usize, row: &Sheet<impl Read>) -> Result<(), String> {
        let (stamp, stream) = (stamp(row)?, row.optional(Stream)?);
        let size = |column| row.optional(column).map(|size| size.unwrap_or(1));
        let launch = Launch {
            dispatch_id: row.number(DispatchId)?,
            agent_id: self.sources[source].agent_id(row, AgentId)?,
            queue_id: row.number(Queue)?,
            ..Launch::default()
        };
        let mut dispatch = Dispatch {
            launch,
            end_ns: stamp.end_ns,
            grid: [size(GridX)?, size(GridY)?, size(GridZ)?],
            workgroup: [size(WorkgroupX)?, size(WorkgroupY)?, size(WorkgroupZ)?],
            lds_bytes: row.number(Lds)?,
            scratch_bytes: row.number(Scratch)?,
        };
        let kernel = Kernel {
            id: row.number(KernelId)?,
            sgprs: row.number(Sgprs)?,
            vgprs: row.number(Vgprs)?,
            accum_vgprs: row.number(AccumVgprs)?,
        };
        let process = self.process(source, row.optional(ProcessId)?, stamp.thread);
        if row.header.table == Table::Kernels || !process.run.has_dispatch(launch.dispatch_id) {
            dispatch.launch.kernel_id =
                process.kernel_id(kernel, row.text(KernelName).trim_ascii());
            process.run.kernel(stamp, dispatch, stream);
        }
        Ok(())
    }

    fn source(&mut self, guid: &[u8]) -> usize {
        self.guids.get(guid).copied().unwrap_or_else(|| {
            self.guids.insert(guid.into(), self.sources.len());
            self.sources.push(Source::default());
            self.sources.len() - 1
        })
    }

    /// Kernels and copies have no pid. They go with the calls of their thread, or else the first.
    fn process(&mut self, source: usize, pid: Option<u32>, thread: u32) -> &mut Process {
        let Source { by_pid, by_thread, first, .. } = &mut self.sources[source];
        let known = match pid {
            Some(pid) => by_pid.get(&pid).copied(),
            None => by_thread.get(&thread).copied().or(*first),
        };
        let index = known.unwrap_or_else(|| {
            let pid = pid.or(self.pid).unwrap_or(thread);
            let (kernel_ids, taken_ids) = Default::default();
            self.all.push(Process { run: Run::new(pid), source, kernel_ids, taken_ids });
            by_pid.insert(pid, self.all.len() - 1);
            self.all.len() - 1
        });
        first.get_or_insert(index);
        by_thread.insert(thread, index);
        &mut self.all[index]
    }
}

impl Process {
    fn kernel_id(&mut self, mut kernel: Kernel, name: &[u8]) -> u64 {
        let (key, count) = ((kernel.id, self.run.trace.names.intern(name)), self.kernel_ids.len());
        *self.kernel_ids.entry(key).or_insert_with(|| {
            let mut spare = (1 << 48) + count as u64;
            while !self.taken_ids.insert(kernel.id) {
                (kernel.id, spare) = (spare, spare + 1);
            }
            self.run.symbol(kernel, name);
            kernel.id
        })
    }
}

/// A table of agents with more rows is taken for damaged.
const MAX_AGENTS: usize = 1024;

impl Source {
    fn add_agent(&mut self, row: &Sheet<impl Read>) -> Result<(), String> {
        let node: u32 = row.optional(LogicalNode)?.map_or_else(|| row.number(Node), Ok)?;
        if self.agents.len() == MAX_AGENTS {
            return Err(format!("there are more than {MAX_AGENTS} agents"));
        }
        let is_gpu = row.word(AgentType).eq_ignore_ascii_case(b"GPU");
        let index = self.agents.iter().filter(|(it, _)| it.is_gpu == is_gpu).count() as u32;
        self.agents
            .push((Agent { id: node.into(), node, index, is_gpu }, row.word(AgentName).into()));
        Ok(())
    }

    /// An agent is written as `4` or `Agent 4` or, counted by type, as `GPU 0`.
    fn agent_id(&self, row: &Sheet<impl Read>, column: Column) -> Result<u64, String> {
        let cell = row.word(column);
        let (word, digits) =
            cell.split_at(cell.iter().take_while(|it| it.is_ascii_alphabetic()).count());
        if cell.is_empty() {
            return Ok(NO_AGENT);
        }
        let number = number::whole(digits.trim_ascii(), b',');
        let number = number.map_err(|_| row.fault(column, "is not the name of an agent"))?;
        let is_gpu = word.eq_ignore_ascii_case(b"GPU");
        if !is_gpu && !word.eq_ignore_ascii_case(b"CPU") {
            return Ok(number);
        }
        let mut agents = self.agents.iter().map(|(agent, _)| agent);
        let listed = agents.find(|it| it.is_gpu == is_gpu && u64::from(it.index) == number);
        Ok(listed.map_or((1 + u64::from(is_gpu)) << 32 | number, |agent| agent.id))
    }
}

fn stamp(row: &Sheet<impl Read>) -> Result<Stamp, String> {
    let (thread, correlation_id) = (row.number(Thread)?, row.number(Correlation)?);
    Stamp { thread, correlation_id, begin_ns: row.required(Start)?, end_ns: row.required(End)? }
        .checked()
}
