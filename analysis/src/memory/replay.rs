//! Plays the allocations and frees of all threads in the order of time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::MemoryAct;
use crate::{Image, Unreadable};

/// Memory on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Allocation {
    /// Its place in the order of all.
    pub serial: u64,
    pub time_ns: u64,
    pub address: u64,
    pub bytes: u64,
    pub gpu: u32,
}

/// One allocation or free.
pub(super) struct Change {
    pub allocation: Allocation,
    pub is_free: bool,
    pub time_ns: u64,
    /// On its GPU, after it.
    pub bytes_in_use: u64,
}

/// Its time, its position in the file, its address and, unless it is a free, its GPU and size.
type Pending = Reverse<(u64, u64, u64, Option<(u32, u64)>)>;

struct Player<F> {
    live: FxHashMap<u64, Allocation>,
    in_use: BTreeMap<u32, u64>,
    serial: u64,
    now_ns: u64,
    each: F,
}

impl<F: FnMut(Change)> Player<F> {
    fn play(&mut self, Reverse((time_ns, _, address, made)): Pending) {
        self.now_ns = self.now_ns.max(time_ns);
        // An address that comes again has lost its free.
        if let Some(gone) = self.live.remove(&address) {
            self.change(gone, true);
        }
        if let Some((gpu, bytes)) = made {
            self.serial += 1;
            let allocation = Allocation { serial: self.serial, time_ns, address, bytes, gpu };
            self.live.insert(address, allocation);
            self.change(allocation, false);
        }
    }

    fn change(&mut self, allocation: Allocation, is_free: bool) {
        let in_use = self.in_use.entry(allocation.gpu).or_default();
        *in_use = match is_free {
            true => in_use.saturating_sub(allocation.bytes),
            false => in_use.saturating_add(allocation.bytes),
        };
        (self.each)(Change { allocation, is_free, time_ns: self.now_ns, bytes_in_use: *in_use });
    }
}

/// Gives what is live at the end. It holds about one chunk of each thread at a time.
pub(super) fn replay(
    image: &Image,
    each: impl FnMut(Change),
) -> Result<Vec<Allocation>, Unreadable> {
    let (live, in_use) = Default::default();
    let mut player = Player { live, in_use, serial: 0, now_ns: 0, each };
    let (mut pending, mut position) = (BinaryHeap::<Pending>::new(), 0);
    for batch in image.allocation_batches() {
        while let Some(&next) = pending.peek().filter(|it| it.0.0 < batch.1.earliest_ns) {
            pending.pop();
            player.play(next);
        }
        image.visit_allocations(batch, |event| {
            let made = match event.act {
                MemoryAct::Allocate { agent_id } => {
                    image.catalog.gpu(agent_id).map(|gpu| (gpu, event.bytes))
                }
                _ => None,
            };
            position += 1;
            pending.push(Reverse((event.time_ns, position, event.address, made)));
        })?;
    }
    std::iter::from_fn(|| pending.pop()).for_each(|next| player.play(next));
    Ok(player.live.into_values().collect())
}

impl Image {
    /// Gives `each` the GPU, the time and the bytes in use, after every allocation and free in order.
    pub fn visit_device_memory(
        &self,
        mut each: impl FnMut(u32, u64, u64),
    ) -> Result<(), Unreadable> {
        replay(self, |it| each(it.allocation.gpu, it.time_ns, it.bytes_in_use)).map(drop)
    }
}
