//! Remembers the stack of each API call of one image, so that its kernels can go beneath it.

use rustc_hash::FxHashMap;

use super::flame::{NodeId, ROOT};

/// A thread takes its correlation ids in runs.
const PAGE_IDS: u64 = 64;
/// With 64 MB, that is some 16 million calls. The kernels of later ones have no launcher.
const MAX_PAGES: usize = 1 << 18;

#[derive(Default)]
pub struct Launchers {
    positions: FxHashMap<u64, usize>,
    pages: Vec<[NodeId; PAGE_IDS as usize]>,
}

impl Launchers {
    #[inline]
    pub fn insert(&mut self, correlation_id: u64, node: NodeId) {
        let (page, within) = (correlation_id / PAGE_IDS, correlation_id % PAGE_IDS);
        let position = self.positions.get(&page).copied().unwrap_or(self.pages.len());
        if position == self.pages.len() && position < MAX_PAGES {
            self.positions.insert(page, position);
            self.pages.push([ROOT; _]);
        }
        if let Some(page) = self.pages.get_mut(position) {
            page[within as usize] = node;
        }
    }

    #[inline]
    pub fn get(&self, correlation_id: u64) -> Option<NodeId> {
        let page = &self.pages[*self.positions.get(&(correlation_id / PAGE_IDS))?];
        let node = page[(correlation_id % PAGE_IDS) as usize];
        (correlation_id != 0 && node != ROOT).then_some(node)
    }
}
