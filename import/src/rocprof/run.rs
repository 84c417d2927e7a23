//! One process as rocprofv3 saw it, whichever format it was read from.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Kernel, Process};

use super::links::{self, Arguments, Call, Guess, Role, Work};
use crate::Trace;
use crate::trace::{Name, Span};

/// The id of an agent that the file does not give.
pub const NO_AGENT: u64 = u64::MAX;

/// What every event has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    /// 0 if the file does not say.
    pub thread: u32,
    pub correlation_id: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
}

impl Stamp {
    /// Refuses an end before the begin, which is how a number that was cut short shows.
    pub fn checked(self) -> Result<Self, String> {
        match self.begin_ns <= self.end_ns {
            true => Ok(self),
            false => Err(format!("it ends at {}, before its start {}", self.end_ns, self.begin_ns)),
        }
    }

    fn span(self) -> Span {
        let Self { correlation_id, begin_ns, end_ns, .. } = self;
        Span { correlation_id, begin_ns, end_ns: Some(end_ns) }
    }
}

/// The number of events that take time, and the sum of their times: equal in every format.
pub type Checksum = (u64, u64);

pub struct Run {
    pub trace: Trace,
    agents: BTreeMap<u64, (Agent, Vec<u8>)>,
    /// Whether each agent that events name is a GPU.
    used_agents: BTreeMap<u64, bool>,
    dispatch_ids: HashSet<u64>,
    roles: HashMap<Name, Option<Role>>,
    calls: Vec<Call>,
    work: Vec<Work>,
    /// Held back, since a table has no thread for them.
    copies: Vec<Copy>,
    checksum: Checksum,
    text: Vec<u8>,
}

impl Run {
    pub fn new(pid: u32) -> Self {
        Self {
            trace: Trace::new(Process { pid, ..Process::default() }),
            agents: BTreeMap::new(),
            used_agents: BTreeMap::new(),
            dispatch_ids: HashSet::default(),
            roles: HashMap::default(),
            calls: Vec::new(),
            work: Vec::new(),
            copies: Vec::new(),
            checksum: (0, 0),
            text: Vec::new(),
        }
    }

    pub fn agent(&mut self, agent: Agent, name: &[u8]) {
        self.agents.insert(agent.id, (agent, name.into()));
    }

    /// `name` may be mangled or not, and may be that of the kernel's descriptor.
    pub fn symbol(&mut self, kernel: Kernel, name: &[u8]) {
        let mut suffixes = [&b" [clone .kd]"[..], b" (.kd)"].into_iter();
        self.trace.symbol(kernel, suffixes.find_map(|it| name.strip_suffix(it)).unwrap_or(name));
    }

    /// A call or, in a domain of markers, the range or mark with the message `name`.
    pub fn region(&mut self, domain: &[u8], name: &[u8], stamp: Stamp, arguments: Arguments) {
        let stamp = self.count(stamp);
        let Some(domain) = domain_of_call(domain, name) else {
            let name = self.trace.names.intern(name);
            return match stamp.begin_ns == stamp.end_ns {
                true => self.trace.mark(stamp.thread, name, stamp.correlation_id, stamp.begin_ns),
                false => self.trace.range(stamp.thread, name, stamp.span()),
            };
        };
        self.text.clear();
        [domain, b":", name].into_iter().for_each(|part| self.text.extend_from_slice(part));
        let operation = self.trace.names.intern(&self.text);
        self.trace.call(stamp.thread, operation, stamp.span());
        if let Some(role) = *self.roles.entry(operation).or_insert_with(|| Role::of(name)) {
            self.calls.push(Call::new(role, name, stamp, arguments));
        }
    }

    pub fn has_dispatch(&self, dispatch_id: u64) -> bool {
        self.dispatch_ids.contains(&dispatch_id)
    }

    /// The stamp overrides what `dispatch` says. `stream` is rocprofv3's id.
    pub fn kernel(&mut self, stamp: Stamp, mut dispatch: Dispatch, stream: Option<u64>) {
        let (stamp, launch) = (self.count(stamp), &mut dispatch.launch);
        (launch.thread, launch.correlation_id) = (stamp.thread, stamp.correlation_id);
        (launch.time_ns, dispatch.end_ns) = (stamp.begin_ns, stamp.end_ns);
        // Early versions gave no ids. Ours are in the order of the file, and far from any real one.
        let mut spare = (1 << 48) + self.work.len() as u64;
        while launch.dispatch_id == 0 || !self.dispatch_ids.insert(launch.dispatch_id) {
            (launch.dispatch_id, spare) = (spare, spare + 1);
        }
        self.used_agents.insert(launch.agent_id, true);
        self.work.push(Work::new(stamp, launch.agent_id, stream));
        self.trace.kernel(dispatch);
    }

    /// `direction` is spelled as in `MEMORY_COPY_HOST_TO_DEVICE`.
    pub fn copy(&mut self, stamp: Stamp, direction: &[u8], copy: Copy, stream: Option<u64>) {
        use CopyDirection::*;
        let direction = match direction.strip_prefix(b"MEMORY_COPY_").unwrap_or(direction) {
            b"HOST_TO_HOST" => HostToHost,
            b"HOST_TO_DEVICE" => HostToDevice,
            b"DEVICE_TO_HOST" => DeviceToHost,
            b"DEVICE_TO_DEVICE" => DeviceToDevice,
            _ => Unknown,
        };
        let (from, to) = (copy.source_agent_id, copy.destination_agent_id);
        let from_gpu = matches!(direction, DeviceToHost | DeviceToDevice);
        *self.used_agents.entry(from).or_default() |= from_gpu;
        *self.used_agents.entry(to).or_default() |=
            matches!(direction, HostToDevice | DeviceToDevice);
        let Stamp { thread, correlation_id, begin_ns: start_ns, end_ns } = stamp;
        self.copies.push(Copy { correlation_id, thread, direction, start_ns, end_ns, ..copy });
        self.count(stamp);
        self.work.push(Work::new(stamp, if from_gpu { from } else { to }, stream));
    }

    pub fn is_empty(&self) -> bool {
        self.trace.is_empty() && self.copies.is_empty()
    }

    pub fn checksum(&self) -> Checksum {
        self.checksum
    }

    /// Also gives the kinds of dependency that had to be inferred.
    pub fn finish(mut self) -> (Trace, Vec<Guess>) {
        self.write_copies();
        self.write_agents();
        let device_of = |id| self.agents.get(&id).map_or(0, |(agent, _)| agent.index);
        let guesses = links::write(self.calls, self.work, device_of, &mut self.trace);
        (self.trace, guesses)
    }

    /// A range that was started and stopped has no thread in some versions, and gets the main one.
    fn count(&mut self, stamp: Stamp) -> Stamp {
        if stamp.begin_ns < stamp.end_ns {
            let (events, sum_ns) = self.checksum;
            self.checksum = (events + 1, sum_ns.wrapping_add(stamp.begin_ns ^ stamp.end_ns << 1));
        }
        Stamp {
            thread: if stamp.thread == 0 { self.trace.process.pid } else { stamp.thread },
            ..stamp
        }
    }

    fn write_copies(&mut self) {
        let unplaced = self.copies.iter().filter(|copy| copy.thread == 0);
        let pid = self.trace.process.pid;
        let mut threads: HashMap<_, _> = unplaced.map(|copy| (copy.correlation_id, pid)).collect();
        for Call { stamp, .. } in &self.calls {
            threads.entry(stamp.correlation_id).and_modify(|thread| *thread = stamp.thread);
        }
        for copy in self.copies.drain(..) {
            let thread = if copy.thread == 0 { threads[&copy.correlation_id] } else { copy.thread };
            self.trace.copy(Copy { thread, ..copy });
        }
    }

    /// Agents that the file does not describe are numbered after those of their type that it does.
    fn write_agents(&mut self) {
        let mut counts = [0u32; 2];
        for (agent, _) in self.agents.values() {
            let count = &mut counts[usize::from(agent.is_gpu)];
            *count = agent.index.saturating_add(1).max(*count);
        }
        for (&id, &is_gpu) in self.used_agents.range(..NO_AGENT) {
            self.agents.entry(id).or_insert_with(|| {
                let count = &mut counts[usize::from(is_gpu)];
                let index = std::mem::replace(count, count.saturating_add(1));
                (Agent { id, node: id as u32, index, is_gpu }, Vec::new())
            });
        }
        self.agents.values().for_each(|(agent, name)| self.trace.agent(*agent, name));
    }
}

/// The domain as roctap spells it, or `None` for a range or a mark.
fn domain_of_call<'a>(domain: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    // `_EXT` only says that the record has arguments.
    let domain = domain.strip_suffix(b"_EXT").unwrap_or(domain);
    if domain.starts_with(b"MARKER_CORE") {
        return (name == b"roctxGetThreadId").then_some(b"MARKER_CORE_API");
    } else if domain.ends_with(b"_API") {
        return Some(domain);
    }
    // A table may have lost the column, and other writers of rocpd have categories of their own.
    let families = [
        ("__hip", "HIP_COMPILER_API"),
        ("hip", "HIP_RUNTIME_API"),
        ("hsa_amd_", "HSA_AMD_EXT_API"),
        ("hsa_", "HSA_CORE_API"),
        ("nccl", "RCCL_API"),
    ];
    let family = families.into_iter().find(|(prefix, _)| name.starts_with(prefix.as_bytes()));
    let may_be_call =
        domain.is_empty() || domain.ends_with(b"_api") && domain != b"rocm_marker_api";
    family.filter(|_| may_be_call).map(|(_, domain)| domain.as_bytes())
}
