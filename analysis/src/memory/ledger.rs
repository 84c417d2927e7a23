//! Which addresses the runtime knew, and when. Host memory that it does not know is pageable.

use rustc_hash::FxHashMap;

use super::{MemoryAct, MemoryEvent};

/// A look-up that meets this many old blocks gives up, and takes the address for a known one.
const MAX_STEPS: usize = 256;

/// Filled by the first pass, in which threads come in no order.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    blocks: FxHashMap<u64, Block>,
    pub has_gap: bool,
}

/// All the lives of one address, taken together.
#[derive(Clone, Copy, Debug)]
struct Block {
    bytes: u64,
    since_ns: u64,
    last_made_ns: u64,
    last_freed_ns: u64,
}

impl Block {
    fn may_live_at(&self, time_ns: u64) -> bool {
        let is_gone = self.last_made_ns < self.last_freed_ns && self.last_freed_ns < time_ns;
        self.since_ns <= time_ns && !is_gone
    }
}

impl Ledger {
    #[cold]
    pub fn add(&mut self, &MemoryEvent { act, time_ns, address, bytes }: &MemoryEvent) {
        let none = Block { bytes: 0, since_ns: u64::MAX, last_made_ns: 0, last_freed_ns: 0 };
        match act {
            MemoryAct::Allocate { .. } | MemoryAct::Register => {
                let block = self.blocks.entry(address).or_insert(none);
                block.bytes = block.bytes.max(bytes);
                block.since_ns = block.since_ns.min(time_ns);
                block.last_made_ns = block.last_made_ns.max(time_ns);
            }
            MemoryAct::Free => {
                let block = self.blocks.entry(address).or_insert(none);
                block.last_freed_ns = block.last_freed_ns.max(time_ns);
            }
            MemoryAct::Gap => self.has_gap = true,
            MemoryAct::Transfer { .. } => {}
        }
    }

    pub fn reach(&self) -> Reach {
        let mut blocks = Vec::from_iter(self.blocks.iter().map(|(&at, &block)| (at, block, 0)));
        blocks.sort_unstable_by_key(|it| it.0);
        let mut furthest = 0;
        for (start, block, end) in &mut blocks {
            furthest = start.saturating_add(block.bytes).max(furthest);
            *end = furthest;
        }
        Reach(blocks)
    }
}

/// The blocks by address, each with the furthest end of those so far.
pub(crate) struct Reach(Vec<(u64, Block, u64)>);

impl Reach {
    /// In doubt, it has.
    pub fn has(&self, address: u64, time_ns: u64) -> bool {
        let before = &self.0[..self.0.partition_point(|it| it.0 <= address)];
        let near = before.iter().rev().take_while(|it| it.2 > address);
        near.enumerate().any(|(steps, (start, block, _))| {
            steps == MAX_STEPS || address - start < block.bytes && block.may_live_at(time_ns)
        })
    }
}
