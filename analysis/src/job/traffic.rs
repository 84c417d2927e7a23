//! Counts what one image sent and received, by function and by peer.

use std::collections::BTreeMap;

use roctap_recording::job::{Library, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::statistics::grow;

/// What the calls of one function moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transfers {
    /// Sends, receives and collectives. A group of RCCL's is one.
    pub count: u64,
    /// What left the send buffers.
    pub sent_bytes: u64,
    /// What reached the receive buffers.
    pub received_bytes: u64,
    /// The larger of those two, summed over the transfers whose time is known.
    pub timed_bytes: u64,
    /// For MPI, from the start of each to its completion. For RCCL, that of its kernels.
    pub total_ns: u64,
}

impl Transfers {
    /// One that has not been timed.
    pub(super) fn of(step: &Step) -> Self {
        let (sent_bytes, received_bytes) = match *step {
            Step::Send { message, .. } => (message.bytes, 0),
            Step::Receive { message, .. } => (0, message.bytes),
            Step::Collective { share, .. } => (share.sent_bytes, share.received_bytes),
            Step::Complete { .. } | Step::Carry { .. } => (0, 0),
        };
        Self { count: 1, sent_bytes, received_bytes, ..Self::default() }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.sent_bytes.max(self.received_bytes)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        grow(&mut self.count, other.count);
        grow(&mut self.sent_bytes, other.sent_bytes);
        grow(&mut self.received_bytes, other.received_bytes);
        grow(&mut self.timed_bytes, other.timed_bytes);
        grow(&mut self.total_ns, other.total_ns);
    }
}

/// The row of a step whose call is not beside it, as under the function tracer.
pub(super) fn unnamed(step: &Step) -> &'static str {
    match step {
        Step::Send { .. } => "sends",
        Step::Collective { .. } => "collectives",
        _ => "receives",
    }
}

/// Point-to-point messages in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Flow {
    pub messages: u64,
    pub bytes: u64,
}

impl Flow {
    pub(super) fn merge(&mut self, other: Self) {
        grow(&mut self.messages, other.messages);
        grow(&mut self.bytes, other.bytes);
    }
}

/// The other end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Peer {
    /// By its world rank.
    Mpi(u32),
    /// RCCL does not know the world, so this is a communicator's key and a rank in it.
    Rccl(u64, u32),
}

/// An image's dealings with one peer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dealings {
    pub sent: Flow,
    pub received: Flow,
    /// In MPI calls that ended with a message from it or, if they received none, to it.
    pub waited_ns: u64,
}

#[derive(Debug, Default)]
pub(super) struct Traffic {
    pub rows: Vec<((Library, String), Transfers)>,
    positions: [BTreeMap<String, usize>; 2],
    pub peers: FxHashMap<Peer, Dealings>,
    /// What RCCL's peers call this image.
    pub aliases: FxHashSet<Peer>,
    /// Sent or received, with an end that is no rank of the job or is not known.
    pub stray_messages: u64,
}

impl Traffic {
    /// The position of a function's row.
    pub fn row(&mut self, library: Library, name: &str) -> usize {
        let positions = &mut self.positions[usize::from(library == Library::Rccl)];
        positions.get(name).copied().unwrap_or_else(|| {
            positions.insert(name.into(), self.rows.len());
            self.rows.push(((library, name.into()), Transfers::default()));
            self.rows.len() - 1
        })
    }

    pub fn add(&mut self, row: usize, transfers: &Transfers) {
        self.rows[row].1.merge(transfers);
    }

    pub fn message(&mut self, peer: Option<Peer>, is_sent: bool, bytes: u64) {
        let Some(peer) = peer else { return self.stray_messages += 1 };
        let Dealings { sent, received, .. } = self.peers.entry(peer).or_default();
        (if is_sent { sent } else { received }).merge(Flow { messages: 1, bytes });
    }
}
