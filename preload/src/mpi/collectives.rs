//! One member's part in a collective: its bytes, and who must wait for whom.
//!
//! All members give the same pattern, so one that depends on counts which only some know is loose.
//! An argument that MPI ignores on this rank may hold anything, and is never read.

use roctap_plugin_api::mpi::*;

use super::call::Call;
use super::communicators::{self, Communicator};
use super::library::Degrees;
use super::requests::{self, Part};
use super::role::{Blocks, Form, Peers, Shape};

type Step = roctap_mpi_step_t;

pub fn run(call: &mut Call, shape: Shape, at: usize) -> i32 {
    let handle = call.handle(at);
    let Some((on, step)) = communicators::join(handle) else { return call.pass_on() };
    call.proceed(|call| {
        let Step { mut communicator, mut number, .. } = step;
        if call.role.form == Form::Persistent {
            // Members may start these in any order, so each is counted on a communicator of its own.
            call.tell_step(ROCTAP_MPI_COLLECTIVE, step);
            (communicator, number) = (communicators::copy(call, handle, on, number)?.id, 0);
        }
        let share = Member { call, handle, on }.share(shape, at)?;
        requests::begin(call, Part::Collective, Step { communicator, number, ..share })
    })
}

struct Member<'a> {
    call: &'a Call,
    handle: usize,
    on: Communicator,
}

/// A buffer with a block for each peer.
#[derive(Clone, Copy)]
struct Buffer {
    blocks: Blocks,
    /// The positions of its count or counts, and of its type or types.
    count: usize,
    datatype: usize,
}

impl Buffer {
    /// The one that is described from `count` on.
    fn at(blocks: Blocks, count: usize) -> Self {
        Self { blocks, count, datatype: count + if blocks == Blocks::Equal { 1 } else { 2 } }
    }

    /// The size of these blocks.
    fn bytes(self, call: &Call, indices: impl Iterator<Item = usize>) -> u64 {
        let (library, count) = (call.library, |index| call.count_in(self.count, index));
        let total = match self.blocks {
            Blocks::Equal => call.count(self.count).saturating_mul(indices.count() as u64),
            Blocks::Counted => indices.map(count).fold(0, u64::saturating_add),
            Blocks::Typed => {
                let bytes = |at| library.bytes(count(at), call.handle_in(self.datatype, at));
                return indices.map(bytes).fold(0, u64::saturating_add);
            }
        };
        library.bytes(total, call.handle(self.datatype))
    }

    fn has_no_empty_block(self, call: &Call, count: u32) -> bool {
        self.blocks == Blocks::Equal || (0..count).all(|at| call.count_in(self.count, at as _) > 0)
    }
}

impl Member<'_> {
    /// `None` for one that takes no part. `communicator` is that argument's position.
    fn share(&self, shape: Shape, communicator: usize) -> Option<Step> {
        let (call, on) = (self.call, self.on);
        let reduced = || call.bytes(2);
        let (pattern, [sent_bytes, received_bytes]) = match shape {
            Shape::Barrier => (ROCTAP_MPI_ALL, [0, 0]),
            Shape::Broadcast | Shape::Gather(_) | Shape::Scatter(_) | Shape::Reduce => {
                return self.rooted(shape, call.int(communicator - 1));
            }
            Shape::AllGather(blocks, Peers::Members) => {
                let taken = Buffer::at(blocks, 4);
                let given = if self.is_in_place(0) { self.own(taken) } else { call.bytes(1) };
                (all_if(taken.has_no_empty_block(call, self.peers())), [given, self.whole(taken)])
            }
            Shape::AllToAll(blocks, Peers::Members) => {
                let given = Buffer::at(blocks, 1);
                let taken = self.whole(Buffer::at(blocks, given.datatype + 2));
                let given = if self.is_in_place(0) { taken } else { self.whole(given) };
                (all_if(blocks == Blocks::Equal), [given, taken])
            }
            Shape::AllGather(blocks, Peers::Neighbours) => {
                let ([to, from], own) = (self.neighbours()?, Buffer::at(Blocks::Equal, 1));
                let taken = Buffer::at(blocks, 4).bytes(call, from);
                (ROCTAP_MPI_LOOSE, [own.bytes(call, to.take(1)), taken])
            }
            Shape::AllToAll(blocks, Peers::Neighbours) => {
                let ([to, from], given) = (self.neighbours()?, Buffer::at(blocks, 1));
                let taken = Buffer::at(blocks, given.datatype + 2).bytes(call, from);
                (ROCTAP_MPI_LOOSE, [given.bytes(call, to), taken])
            }
            Shape::AllReduce => (ROCTAP_MPI_ALL, [reduced(); 2]),
            Shape::ReduceScatter(blocks) => {
                let buffer = Buffer { blocks, count: 2, datatype: 3 };
                let given = buffer.bytes(call, 0..on.size as usize);
                (all_if(buffer.has_no_empty_block(call, on.size)), [given, self.own(buffer)])
            }
            Shape::Scan { is_inclusive } => {
                let bytes = reduced();
                (ROCTAP_MPI_PREFIX, [bytes, if is_inclusive || on.rank > 0 { bytes } else { 0 }])
            }
        };
        let pattern = self.unless_idle(pattern, shape == Shape::Barrier || sent_bytes > 0);
        Some(Step { pattern, sent_bytes, received_bytes, ..Step::default() })
    }

    fn rooted(&self, shape: Shape, root: i32) -> Option<Step> {
        let (call, abi, is_inter) = (self.call, &self.call.library.abi, self.on.remote_size != 0);
        if root == abi.no_process {
            return None;
        }
        let is_root = root == if is_inter { abi.root } else { self.on.rank as i32 };
        // What the root gives or takes for all, and what a member does for itself.
        let as_root = |bytes: &dyn Fn() -> u64| if is_root { bytes() } else { 0 };
        let as_member = |bytes: &dyn Fn() -> u64| if is_root && is_inter { 0 } else { bytes() };
        let block = |whole, buffer| match is_root && self.is_in_place(buffer) {
            true => self.own(whole),
            false => call.bytes(buffer + 1),
        };
        let (pattern, sent_bytes, received_bytes) = match shape {
            Shape::Gather(blocks) => {
                let whole = Buffer::at(blocks, 4);
                (ROCTAP_MPI_TO_ROOT, as_member(&|| block(whole, 0)), as_root(&|| self.whole(whole)))
            }
            Shape::Scatter(blocks) => {
                let whole = Buffer::at(blocks, 1);
                let taken = as_member(&|| block(whole, whole.datatype + 1));
                (ROCTAP_MPI_FROM_ROOT, as_root(&|| self.whole(whole)), taken)
            }
            Shape::Reduce => {
                (ROCTAP_MPI_TO_ROOT, as_member(&|| call.bytes(2)), as_root(&|| call.bytes(2)))
            }
            _ if is_root => (ROCTAP_MPI_FROM_ROOT, call.bytes(1), 0),
            _ => (ROCTAP_MPI_FROM_ROOT, 0, call.bytes(1)),
        };
        let is_even =
            !matches!(shape, Shape::Gather(Blocks::Counted) | Shape::Scatter(Blocks::Counted));
        let pattern = self.unless_idle(pattern, is_even && sent_bytes | received_bytes != 0);
        let peer = root.try_into().unwrap_or(ROCTAP_MPI_ANY);
        Some(Step { pattern, peer, sent_bytes, received_bytes, ..Step::default() })
    }

    /// Across an intercommunicator, nobody need wait for their own side.
    fn unless_idle(&self, pattern: u32, must_meet: bool) -> u32 {
        if must_meet && self.on.remote_size == 0 { pattern } else { ROCTAP_MPI_LOOSE }
    }

    fn is_in_place(&self, buffer: usize) -> bool {
        self.call.words[buffer] == self.call.library.abi.in_place
    }

    fn peers(&self) -> u32 {
        if self.on.remote_size == 0 { self.on.size } else { self.on.remote_size }
    }

    fn whole(&self, buffer: Buffer) -> u64 {
        buffer.bytes(self.call, 0..self.peers() as usize)
    }

    fn own(&self, buffer: Buffer) -> u64 {
        buffer.bytes(self.call, std::iter::once(self.on.rank as usize))
    }

    /// The blocks that go to a process, and those that come from one.
    fn neighbours(&self) -> Option<[impl Iterator<Item = usize>; 2]> {
        let (library, handle) = (self.call.library, self.handle);
        let Degrees { sources, destinations, is_grid } = library.degrees(handle, self.on.rank)?;
        let is_there = move |&block: &usize| !is_grid || library.has_neighbour(handle, block);
        Some([destinations, sources].map(|count| (0..count).filter(is_there)))
    }
}

fn all_if(is_dense: bool) -> u32 {
    if is_dense { ROCTAP_MPI_ALL } else { ROCTAP_MPI_LOOSE }
}
