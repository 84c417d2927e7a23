//! Pairs one process's exchanges with their completions, and finds the nodes in which they happen.

use roctap_recording::job::{ANY, Exchange, Library, Message, Share, Step};
use rustc_hash::FxHashMap;

use super::facts::{Deed, Facts};
use super::graph::{MAX_NS, NONE, NodeId};
use super::names::Names;
use super::threads::Thread;
use crate::{Membership, polls};

#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Send(Message),
    Receive(Message),
    Collective(u64, Share),
}

/// Where a process takes part in a transfer. Any of these may be [`NONE`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Port {
    /// It ends as the transfer is started.
    pub arrival: NodeId,
    /// It ends as `wait` begins.
    pub resumption: NodeId,
    /// It ends as the transfer is over.
    pub wait: NodeId,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Site {
    Calls(Port),
    Kernel(NodeId),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub communicator: u64,
    pub role: Role,
    pub site: Site,
}

#[derive(Clone, Copy, Debug)]
struct Call {
    thread: u32,
    correlation_id: u64,
    span: (u64, u64),
    /// Whether an MPI transfer is started in it, and whether one ends in it.
    starts: bool,
    ends: bool,
}

#[derive(Debug)]
struct Started {
    communicator: u64,
    /// `None` once it is cancelled.
    role: Option<Role>,
    library: Library,
    /// Positions among the calls. The second is [`NONE`] until it is complete.
    calls: [u32; 2],
    kernel: NodeId,
}

/// In the order in which they were started.
#[derive(Debug, Default)]
pub(super) struct Transfers {
    all: Vec<Started>,
    calls: Vec<Call>,
}

impl Transfers {
    /// Each exchange comes with its thread's position. `dispatch_ids` is by node.
    pub fn of(exchanges: Vec<(u32, Exchange)>, of: &Membership, dispatch_ids: &[u64]) -> Self {
        let (mut transfers, mut steps, mut carried) = (Self::default(), Vec::new(), Vec::new());
        for (thread, Exchange { step, correlation_id, begin_ns, end_ns }) in exchanges {
            let span = (begin_ns.min(MAX_NS), end_ns.min(MAX_NS));
            let time_ns = match step {
                Step::Carry { dispatch_id } => {
                    carried.push((dispatch_id, correlation_id));
                    continue;
                }
                // A handle is known only once its call returns, and may be reused inside its wait.
                Step::Complete { .. } => span.0,
                _ => span.1,
            };
            let calls = &mut transfers.calls;
            let is_same = |it: &Call| {
                (it.thread, it.correlation_id, it.span) == (thread, correlation_id, span)
            };
            if !calls.last().is_some_and(is_same) {
                calls.push(Call { thread, correlation_id, span, starts: false, ends: false });
            }
            steps.push((time_ns, calls.len() as u32 - 1, step));
        }
        steps.sort_by_key(|&(time_ns, ..)| time_ns);
        let mut open = FxHashMap::default();
        steps.into_iter().for_each(|(_, call, step)| transfers.take(step, call, of, &mut open));
        transfers.find_kernels(carried, dispatch_ids);
        transfers
    }

    fn take(&mut self, step: Step, call: u32, of: &Membership, open: &mut Requests) {
        let (communicator, request, role) = match step {
            Step::Send { communicator, request, message } => {
                (communicator, request, Role::Send(message))
            }
            Step::Receive { communicator, request, message } => {
                (communicator, request, Role::Receive(message))
            }
            Step::Collective { communicator, request, number, share } => {
                (communicator, request, Role::Collective(number, share))
            }
            Step::Complete { request, message } => {
                return open.get_mut(&request).map_or((), |it| self.complete(it, call, message));
            }
            Step::Carry { .. } => return,
        };
        let Some((known, _)) = of.communicators.get(&communicator) else { return };
        if request != 0 {
            open.entry(request).or_default().push(self.all.len());
        }
        let calls = [call, if request == 0 { call } else { NONE }];
        let (role, library) = (Some(role), known.library);
        self.all.push(Started { communicator, role, library, calls, kernel: NONE });
    }

    /// An older MPI request with the same handle has been freed, or was finished from the start.
    fn complete(&mut self, open: &mut Vec<usize>, call: u32, message: Option<Message>) {
        while let Some(it) = open.pop().map(|position| &mut self.all[position]) {
            it.calls[1] = call;
            if it.library == Library::Mpi {
                if let Some(Role::Receive(_)) = it.role {
                    it.role = message.map(Role::Receive);
                }
                return;
            }
        }
    }

    /// A group launches one kernel for each of its communicators, in the order of their first use.
    /// Where the counts differ, all is taken to be in the first.
    fn find_kernels(&mut self, mut carried: Vec<(u64, u64)>, dispatch_ids: &[u64]) {
        if carried.is_empty() {
            return;
        }
        carried.sort_unstable();
        let mut nodes = vec![NONE; carried.len()];
        for (node, id) in (0..).zip(dispatch_ids) {
            if let Ok(found) = carried.binary_search_by_key(id, |it| it.0) {
                nodes[found] = node;
            }
        }
        let mut by_call = FxHashMap::<_, Vec<_>>::default();
        carried
            .iter()
            .zip(nodes)
            .for_each(|(it, node)| by_call.entry(it.1).or_default().push(node));

        let is_launched = |it: &&mut Started| it.library == Library::Rccl && it.calls[1] != NONE;
        let mut launched: Vec<_> = self.all.iter_mut().filter(is_launched).collect();
        launched.sort_by_key(|it| it.calls[1]);
        for group in launched.chunk_by_mut(|a, b| a.calls[1] == b.calls[1]) {
            let call = &self.calls[group[0].calls[1] as usize];
            let Some(kernels) = by_call.get(&call.correlation_id) else { continue };
            let mut order = FxHashMap::default();
            for it in &*group {
                let next = order.len();
                order.entry(it.communicator).or_insert(next);
            }
            let is_one_each = order.len() == kernels.len();
            for it in group {
                it.kernel = kernels[if is_one_each { order[&it.communicator] } else { 0 }];
            }
        }
    }

    /// Has the sweep cut the threads at their MPI calls. Gives how many waits were polled for with pauses.
    pub fn state(&mut self, facts: &mut Facts, threads: &[Thread], names: &Names) -> u64 {
        for it in self.all.iter().filter(|it| it.library == Library::Mpi) {
            self.calls[it.calls[0] as usize].starts = true;
            self.calls.get_mut(it.calls[1] as usize).into_iter().for_each(|call| call.ends = true);
        }
        let (mut free_ns, mut paused) = (vec![0; threads.len()], 0);
        for (position, call) in (0..).zip(&self.calls).filter(|it| it.1.starts || it.1.ends) {
            let (Call { thread, span: (mut begin_ns, end_ns), ends, .. }, calls) =
                (*call, &threads[call.thread as usize].activity.calls);
            let earlier = &calls[..calls.partition_point(|it| it.begin_ns < begin_ns)];
            let since_ns = std::mem::replace(&mut free_ns[thread as usize], end_ns);
            let earlier = earlier.iter().rev().take_while(|it| ends && it.begin_ns >= since_ns);
            // An exchange begins a little after its own call.
            let earlier = earlier.skip_while(|it| it.end_ns > call.span.0);
            for poll in earlier.take_while(|it| polls::is_poll(names.get(it.name).0)) {
                if !polls::leads_to((poll.begin_ns, poll.end_ns), begin_ns) {
                    paused += 1;
                    break;
                }
                begin_ns = poll.begin_ns;
            }
            facts.add(thread, (begin_ns, end_ns), Deed::Exchange { call: position, waits: ends });
        }
        paused
    }

    /// `nodes` has the node before each call and the call's own.
    pub fn finish(self, nodes: &[(u32, [NodeId; 2])]) -> Vec<Transfer> {
        let mut by_call = vec![[NONE; 2]; self.calls.len()];
        nodes.iter().for_each(|&(call, nodes)| by_call[call as usize] = nodes);
        let finish = |Started { communicator, role, library, calls, kernel }| {
            let [[arrival, _], [resumption, wait]] =
                calls.map(|call| by_call.get(call as usize).copied().unwrap_or([NONE; 2]));
            let site = match library {
                Library::Mpi => Site::Calls(Port { arrival, resumption, wait }),
                Library::Rccl => Site::Kernel(kernel),
            };
            let is_open =
                |it: &Role| matches!(it, Role::Receive(it) if it.peer == ANY || it.tag == ANY);
            Some(Transfer { communicator, role: role.filter(|it| !is_open(it))?, site })
        };
        self.all.into_iter().filter_map(finish).collect()
    }
}

/// By handle, the positions of those that are not complete.
type Requests = FxHashMap<u64, Vec<usize>>;
