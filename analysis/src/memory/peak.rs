//! Finds each GPU's peak, and then who made what was live at it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::curve::Curve;
use super::replay::{Allocation, Change, replay};
use super::{Context, DeviceMemory, Holder, MAX_HOLDERS, MemoryEvent};
use crate::{Image, Unreadable};

/// A name is copied for each group of allocations.
const MAX_NAME_BYTES: usize = 256;

#[derive(Default)]
struct Gpu {
    memory: DeviceMemory,
    curve: Curve,
    /// That of the allocation that made the peak.
    peak_serial: u64,
    freed_since_peak: Vec<Allocation>,
}

impl Gpu {
    fn follow(&mut self, Change { allocation, is_free, time_ns, bytes_in_use }: Change) {
        self.curve.add(time_ns, bytes_in_use);
        self.memory.final_bytes = bytes_in_use;
        self.memory.allocations += u64::from(!is_free);
        if bytes_in_use > self.memory.peak_bytes {
            (self.memory.peak_bytes, self.memory.peak_ns) = (bytes_in_use, time_ns);
            self.peak_serial = allocation.serial;
            self.freed_since_peak.clear();
        } else if is_free && allocation.serial <= self.peak_serial {
            self.freed_since_peak.push(allocation);
        }
    }
}

/// A GPU, a call, a range and a size.
type Group = (u32, Option<String>, Option<String>, u64);

pub(crate) struct Peaks {
    gpus: Vec<DeviceMemory>,
    /// By address and time, until a visit comes to each.
    unnamed: FxHashMap<(u64, u64), Allocation>,
    /// The count and the first time.
    groups: BTreeMap<Group, (u64, u64)>,
}

impl Peaks {
    pub fn of(image: &Image) -> Result<Self, Unreadable> {
        let mut gpus = BTreeMap::<u32, Gpu>::new();
        let mut live = replay(image, |it| gpus.entry(it.allocation.gpu).or_default().follow(it))?;
        live.retain(|it| it.serial <= gpus[&it.gpu].peak_serial);
        let is_partial = !image.has_all_memory_events();
        let gpus = Vec::from_iter(gpus.into_iter().map(|(gpu, found)| {
            live.extend(found.freed_since_peak);
            DeviceMemory { gpu, timeline: found.curve.into_points(), is_partial, ..found.memory }
        }));
        let unnamed = live.into_iter().map(|it| ((it.address, it.time_ns), it)).collect();
        Ok(Self { gpus, unnamed, groups: BTreeMap::new() })
    }

    /// Takes each allocation of a visit.
    pub fn name(&mut self, event: &MemoryEvent, Context { call, range }: Context) {
        if let Some(it) = self.unnamed.remove(&(event.address, event.time_ns)) {
            let own = |name: &str| name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
            let group = (it.gpu, call.map(own), range.map(own), it.bytes);
            let (count, first_ns) = self.groups.entry(group).or_insert((0, it.time_ns));
            (*count, *first_ns) = (*count + 1, it.time_ns.min(*first_ns));
        }
    }

    pub fn finish(mut self) -> Vec<DeviceMemory> {
        for ((gpu, call, range, each_bytes), (count, first_ns)) in self.groups {
            if let Ok(at) = self.gpus.binary_search_by_key(&gpu, |it| it.gpu) {
                self.gpus[at].live_at_peak.push(Holder {
                    call,
                    range,
                    each_bytes,
                    count,
                    first_ns,
                });
            }
        }
        for DeviceMemory { live_at_peak, .. } in &mut self.gpus {
            live_at_peak.sort_by_key(|it| (Reverse(it.bytes()), it.first_ns));
            live_at_peak.truncate(MAX_HOLDERS);
            live_at_peak.shrink_to_fit();
        }
        self.gpus
    }
}
