//! Adds the edges between processes: those of matched messages, and those of collectives.

use roctap_recording::job::{Pattern, Share};
use rustc_hash::FxHashMap;

use super::graph::{Draft, HELD_NS, Kind, NONE, NodeId};
use super::roster::Seat;
use super::transfers::{Port, Role};

/// A library does not buffer this much, so such a send waits for its receive.
const RENDEZVOUS_BYTES: u64 = 64 << 10;

/// The sender, the receiver and the tag. Messages that share them keep their order.
type Channel = (Seat, Seat, u32);

#[derive(Clone, Copy, Debug)]
struct End {
    channel: Channel,
    is_receive: bool,
    is_large: bool,
    port: Port,
}

#[derive(Clone, Copy, Debug)]
struct Part {
    seat: Seat,
    number: u64,
    pattern: Pattern,
    root: u32,
    port: Port,
}

/// The transfers of all the members.
#[derive(Debug, Default)]
pub(super) struct Meetings {
    ends: Vec<End>,
    parts: Vec<Part>,
}

/// What could not be connected.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Missed {
    /// Sends and receives whose other end is not in the job.
    pub unpaired: u64,
    /// Waits that ended before what they waited for began.
    pub contradicted: u64,
}

struct Connector<'a> {
    draft: &'a mut Draft,
    /// By how much two members' clocks may differ.
    tolerance_ns: u64,
    /// By wait, when its last known cause ends.
    ready_ns: FxHashMap<NodeId, u64>,
    /// What may have let a wait go, and that wait.
    guesses: Vec<(NodeId, NodeId)>,
    missed: Missed,
}

impl Meetings {
    /// Those of one seat come in the order in which they were started.
    pub fn add(&mut self, seat: Seat, role: Role, port: Port) {
        let (message, is_receive) = match role {
            Role::Collective(number, Share { pattern, root, .. }) => {
                return self.parts.push(Part { seat, number, pattern, root, port });
            }
            Role::Send(message) => (message, false),
            Role::Receive(message) => (message, true),
        };
        let peer = seat.peer(message.peer);
        let channel =
            if is_receive { (peer, seat, message.tag) } else { (seat, peer, message.tag) };
        let is_large = message.bytes >= RENDEZVOUS_BYTES;
        self.ends.push(End { channel, is_receive, is_large, port });
    }

    /// Afterwards each wait begins where the last of its causes ends.
    pub fn connect(mut self, draft: &mut Draft, tolerance_ns: u64) -> Missed {
        let (ready_ns, guesses, missed) = Default::default();
        let mut connector = Connector { draft, tolerance_ns, ready_ns, guesses, missed };
        self.ends.sort_by_key(|it| (it.channel, it.is_receive));
        for channel in self.ends.chunk_by(|a, b| a.channel == b.channel) {
            let (sends, receives) = channel.split_at(channel.partition_point(|it| !it.is_receive));
            connector.channel(sends, receives);
        }
        self.parts.sort_by_key(|it| (it.seat.group, it.number, it.seat.rank));
        let is_same = |a: &Part, b: &Part| (a.seat.group, a.number) == (b.seat.group, b.number);
        self.parts.chunk_by(is_same).for_each(|parts| connector.collective(parts));
        connector.finish()
    }
}

impl Connector<'_> {
    fn end_ns(&self, id: NodeId) -> Option<u64> {
        (id != NONE).then(|| self.draft.node(id).end_ns)
    }

    fn may_cause(&self, cause: NodeId, wait: NodeId) -> bool {
        let times = self.end_ns(cause).zip(self.end_ns(wait));
        times.is_none_or(|(cause_ns, end_ns)| cause_ns <= end_ns.saturating_add(self.tolerance_ns))
    }

    fn require(&mut self, cause: NodeId, wait: NodeId) {
        if !self.may_cause(cause, wait) {
            self.missed.contradicted += 1;
        } else if let Some(cause_ns) = self.end_ns(cause).filter(|_| wait != NONE) {
            self.draft.edge(cause, wait);
            let ready_ns = self.ready_ns.entry(wait).or_default();
            *ready_ns = cause_ns.max(*ready_ns);
        }
    }

    fn guess(&mut self, cause: NodeId, wait: NodeId) {
        let is_long = |id| self.draft.node(id).end_ns >= self.draft.node(id).begin_ns + HELD_NS;
        if cause != NONE && wait != NONE && is_long(wait) && self.may_cause(cause, wait) {
            self.guesses.push((cause, wait));
        }
    }

    /// If all were recorded, the Nth receive is that of the Nth send. Otherwise the longer list
    /// has ends to spare, and those are passed over that keep the pairs closest in time.
    fn channel(&mut self, sends: &[End], receives: &[End]) {
        let mut pairs = 0;
        if sends.len() >= receives.len() {
            let mut sends = sends.iter().rev();
            for receive in receives.iter().rev() {
                let fits = |send: &&End| self.may_cause(send.port.arrival, receive.port.wait);
                let Some(send) = sends.find(fits) else { break };
                self.message(send, receive);
                pairs += 1;
            }
        } else {
            let mut receives = receives.iter();
            for send in sends {
                let fits = |receive: &&End| self.may_cause(send.port.arrival, receive.port.wait);
                let Some(receive) = receives.find(fits) else { break };
                self.message(send, receive);
                pairs += 1;
            }
        }
        self.missed.unpaired += (sends.len() + receives.len() - 2 * pairs) as u64;
    }

    /// Most libraries move data only while both ends are inside a call.
    fn message(&mut self, &End { port: send, is_large, .. }: &End, receive: &End) {
        let receive = receive.port;
        self.require(send.arrival, receive.wait);
        if is_large && self.may_cause(receive.arrival, send.wait) {
            self.require(receive.arrival, send.wait);
        }
        self.guess(receive.arrival, send.wait);
        self.guess(receive.resumption, send.wait);
        self.guess(send.resumption, receive.wait);
    }

    /// `parts` is in the order of ranks.
    fn collective(&mut self, parts: &[Part]) {
        let Part { seat, pattern, root, .. } = parts[0];
        let root = parts.iter().find(|it| it.seat.rank == root).map(|it| it.port);
        let ports = || parts.iter().map(|it| it.port);
        let mut arrivals: Vec<_> = ports().map(|it| it.arrival).filter(|&it| it != NONE).collect();
        match (pattern, root) {
            _ if seat.side.is_some() => {}
            (Pattern::All, _) => {
                let all = self.draft.moment(Kind::JOIN, &arrivals);
                ports().for_each(|port| self.require(all, port.wait));
            }
            (Pattern::FromRoot, Some(root)) => {
                ports().for_each(|port| self.require(root.arrival, port.wait));
            }
            (Pattern::ToRoot, Some(root)) => {
                let all = self.draft.moment(Kind::JOIN, &arrivals);
                self.require(all, root.wait);
            }
            (Pattern::Prefix, _) => {
                let mut lower = NONE;
                for port in ports() {
                    self.require(lower, port.wait);
                    lower = self.draft.join(lower, port.arrival);
                }
            }
            _ => {}
        }
        // The data may pass through any member.
        arrivals.extend(ports().map(|it| it.resumption).filter(|&it| it != NONE));
        arrivals.sort_by_key(|&it| self.draft.node(it).end_ns);
        for Port { wait, .. } in ports() {
            let in_time = arrivals.partition_point(|&it| self.may_cause(it, wait));
            arrivals[..in_time].last().into_iter().for_each(|&last| self.guess(last, wait));
        }
    }

    /// A guess stands where a wait went on long after its known causes, and ended soon after it.
    fn finish(mut self) -> Missed {
        let mut guesses = std::mem::take(&mut self.guesses);
        guesses.retain(|&(cause, wait)| {
            let node = self.draft.node(wait);
            let ready_ns = self.ready_ns.get(&wait).copied().unwrap_or(0).max(node.begin_ns);
            self.draft.node(cause).end_ns
                >= (ready_ns + HELD_NS).max(ready_ns.midpoint(node.end_ns))
        });
        guesses.into_iter().for_each(|(cause, wait)| self.require(cause, wait));
        for (wait, ready_ns) in self.ready_ns {
            let node = &mut self.draft.nodes[wait as usize];
            node.begin_ns = ready_ns.min(node.end_ns).max(node.begin_ns);
        }
        self.missed
    }
}
