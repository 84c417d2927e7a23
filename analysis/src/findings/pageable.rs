//! Finds copies whose end on the host is memory that the runtime does not know.

use super::{Evidence, Fault, Working};
use crate::memory::{MemoryAct, MemoryEvent, Reach};
use crate::statistics::grow;
use crate::{CopyDirection, Image, Summary};

const LEAST_BYTES: u64 = 1 << 20;
/// A call that is slower than this was waiting for earlier work, or starting the runtime.
const LEAST_BYTES_PER_NS: u64 = 2;

/// After one of these, an address that is not known may be a device's.
const HIDING_CALLS: [&str; 6] = [
    "hipGetSymbolAddress",
    "hipIpcOpenMemHandle",
    "hipMallocAsync",
    "hipMallocFromPoolAsync",
    "hipMemMap",
    "hipModuleGetGlobal",
];

pub(super) struct Pageable {
    /// There is none if any record of pinned memory may be missing.
    reach: Option<Reach>,
    knows_all_devices: bool,
    all: u64,
    copies: u64,
    bytes: u64,
    cost_ns: u64,
}

impl Pageable {
    pub fn new(image: &Image) -> Self {
        let hides = image.catalog.operations().iter().any(|it| HIDING_CALLS.contains(&&*it.name));
        Self {
            reach: image.has_all_memory_events().then(|| image.catalog.ledger.reach()),
            knows_all_devices: !hides && !image.tracer_owns_api(),
            all: 0,
            copies: 0,
            bytes: 0,
            cost_ns: 0,
        }
    }

    pub fn add(&mut self, event: &MemoryEvent) {
        let (Some(reach), MemoryAct::Transfer { source, direction, duration_ns }) =
            (&self.reach, event.act)
        else {
            return;
        };
        let is_known = |address| reach.has(address, event.time_ns);
        let is_pageable = match direction {
            CopyDirection::HostToDevice => !is_known(source),
            CopyDirection::DeviceToHost => !is_known(event.address),
            _ => self.knows_all_devices && is_known(source) != is_known(event.address),
        };
        self.all += 1;
        if is_pageable {
            self.copies += 1;
            grow(&mut self.bytes, event.bytes);
            grow(&mut self.cost_ns, duration_ns.min(event.bytes / LEAST_BYTES_PER_NS));
        }
    }

    /// PyTorch's traces have no addresses, and say it in a copy's name.
    pub fn add_imported(&mut self, image: &Summary) {
        let is_hosts = |name: &str| name.contains("HtoD") || name.contains("DtoH");
        for (name, row) in image.copies.iter().filter(|it| is_hosts(it.0)) {
            grow(&mut self.all, row.calls);
            if name.contains("Pageable") {
                grow(&mut self.copies, row.calls);
                grow(&mut self.bytes, image.copied_bytes.get(name).copied().unwrap_or(0));
                grow(&mut self.cost_ns, row.total_ns);
            }
        }
    }

    pub fn fault(&self, working: Working) -> Option<Fault> {
        let &Self { all, copies, bytes, cost_ns, .. } = self;
        (bytes >= LEAST_BYTES && working.is_costly(cost_ns))
            .then_some(Fault { cost_ns, evidence: Evidence::PageableCopies { copies, all, bytes } })
    }
}
