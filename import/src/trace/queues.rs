//! Queue ids, which a recording keeps unique in a process and a trace may repeat on each device.

use foldhash::{HashMap, HashSet};

#[derive(Debug, Default)]
pub(crate) struct Queues {
    ids: HashMap<(u32, u64), u64>,
    taken: HashSet<u64>,
}

impl Queues {
    /// The trace's own number, unless another device has it. Then queue 7 of device 2 is 3000007.
    pub fn id(&mut self, device: u32, number: u64) -> u64 {
        *self.ids.entry((device, number)).or_insert_with(|| {
            let mut id = number;
            while !self.taken.insert(id) {
                id = id.wrapping_add((u64::from(device) + 1) * 1_000_000);
            }
            id
        })
    }
}
