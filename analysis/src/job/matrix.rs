//! Who sent how much to whom, from what both ends have recorded.

use std::collections::{BTreeMap, HashMap};

use roctap_recording::job::Library;

use super::traffic::{Dealings, Flow, Peer, Traffic};
use crate::statistics::grow;

/// The point-to-point messages of one library from one rank to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Route {
    pub from: u32,
    pub to: u32,
    pub library: Library,
    pub flow: Flow,
}

#[derive(Default)]
pub(super) struct Matrix {
    dealings: Vec<(u32, Peer, Dealings)>,
    ranks_of_aliases: HashMap<Peer, u32>,
    stray_messages: u64,
}

impl Matrix {
    pub fn add(&mut self, rank: u32, traffic: &Traffic) {
        self.dealings.extend(traffic.peers.iter().map(|(&peer, &dealings)| (rank, peer, dealings)));
        self.ranks_of_aliases.extend(traffic.aliases.iter().map(|&alias| (alias, rank)));
        grow(&mut self.stray_messages, traffic.stray_messages);
    }

    /// Each rank, a rank that it waited for, and for how long.
    pub fn waits(&self) -> impl Iterator<Item = (u32, u32, u64)> + Clone {
        self.dealings.iter().filter_map(|&(rank, peer, dealings)| match peer {
            Peer::Mpi(peer) if peer != rank => Some((rank, peer, dealings.waited_ns)),
            _ => None,
        })
    }

    /// The routes in order, and how many sends and receives are on none.
    ///
    /// The end that saw more speaks for a route, as the other may be killed, paused or not recorded.
    pub fn finish(mut self) -> (Vec<Route>, u64) {
        let mut ends = BTreeMap::<_, [Flow; 2]>::new();
        for (rank, peer, Dealings { sent, received, .. }) in self.dealings {
            let (library, peer) = match (peer, self.ranks_of_aliases.get(&peer)) {
                (Peer::Mpi(peer), _) => (Library::Mpi, peer),
                (_, Some(&peer)) => (Library::Rccl, peer),
                (_, None) => {
                    grow(&mut self.stray_messages, sent.messages.saturating_add(received.messages));
                    continue;
                }
            };
            for (end, from, to, flow) in [(0, rank, peer, sent), (1, peer, rank, received)] {
                if flow.messages > 0 {
                    ends.entry((from, to, library)).or_default()[end].merge(flow);
                }
            }
        }
        let route = |((from, to, library), [a, b]): (_, [Flow; 2])| Route {
            from,
            to,
            library,
            flow: a.max(b),
        };
        (ends.into_iter().map(route).collect(), self.stray_messages)
    }
}
