//! What a call of MPI or RCCL moved, and between whom, as the arguments of its slice.

use std::collections::{BTreeSet, HashMap};

use roctap_analysis::Membership;
use roctap_analysis::job::{Exchange, Step};

use super::writer::{Details, Key, Writer};

/// A call with more peers than this lists only the lowest.
const MAX_PEERS: usize = 16;

/// Programs use few request handles, again and again.
const MAX_REQUESTS: usize = 1 << 16;

/// One direction of one call.
#[derive(Default)]
struct Moved {
    bytes: Option<u64>,
    peers: BTreeSet<u32>,
}

pub struct Transfers<'a> {
    membership: &'a Membership,
    /// The communicator of each posted receive, which gives its source's rank a meaning.
    requests: HashMap<u64, u64>,
    correlation_id: u64,
    /// Sent, and received.
    moved: [Moved; 2],
    keys: [[Key; 2]; 2],
}

impl<'a> Transfers<'a> {
    pub fn new(writer: &mut Writer, membership: &'a Membership) -> Self {
        let names = [["sent_bytes", "to"], ["received_bytes", "from"]];
        let keys = names.map(|names| names.map(|name| writer.key(name)));
        Self {
            membership,
            requests: HashMap::new(),
            correlation_id: 0,
            moved: Default::default(),
            keys,
        }
    }

    pub fn add(&mut self, exchange: &Exchange) {
        if matches!(exchange.step, Step::Carry { .. }) {
            return;
        }
        if exchange.correlation_id != self.correlation_id {
            (self.correlation_id, self.moved) = (exchange.correlation_id, Default::default());
        }
        let (direction, communicator, message) = match exchange.step {
            Step::Send { communicator, message, .. } => (0, Some(communicator), message),
            Step::Receive { communicator, request, message }
                if request == 0 || self.membership.is_rccls(communicator) =>
            {
                (1, Some(communicator), message)
            }
            Step::Receive { communicator, request, .. } => {
                if self.requests.len() == MAX_REQUESTS {
                    self.requests.clear();
                }
                self.requests.insert(request, communicator);
                return;
            }
            Step::Complete { request, message: Some(message) } => {
                (1, self.requests.get(&request).copied(), message)
            }
            Step::Collective { share, .. } => {
                self.moved[0].add(share.sent_bytes, None);
                return self.moved[1].add(share.received_bytes, None);
            }
            Step::Complete { .. } | Step::Carry { .. } => return,
        };
        let peer = communicator.and_then(|id| self.membership.peer(id, message.peer));
        self.moved[direction].add(message.bytes, peer);
    }

    #[inline]
    pub fn describe(&self, correlation_id: u64, details: &mut Details) {
        if correlation_id == self.correlation_id {
            self.describe_latest(details);
        }
    }

    #[inline(never)]
    fn describe_latest(&self, details: &mut Details) {
        for (Moved { bytes, peers }, [bytes_key, peers_key]) in self.moved.iter().zip(self.keys) {
            bytes.iter().for_each(|&bytes| details.number(bytes_key, bytes));
            if !peers.is_empty() {
                let shown = peers.iter().take(MAX_PEERS).map(u32::to_string);
                let more = (peers.len() > MAX_PEERS).then(|| "...".into());
                details.text(peers_key, &Vec::from_iter(shown.chain(more)).join(","));
            }
        }
    }
}

impl Moved {
    fn add(&mut self, bytes: u64, peer: Option<u32>) {
        self.bytes = Some(bytes.saturating_add(self.bytes.unwrap_or(0)));
        self.peers.extend(peer);
    }
}
