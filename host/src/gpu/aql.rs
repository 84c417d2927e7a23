//! The packets of a GPU's queues, in HSA's Architected Queuing Language.

use super::hsa::Handle;

/// An AQL packet, laid out as a kernel dispatch. Other types share its header and signal.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Packet {
    pub header: u16,
    pub setup: u16,
    pub workgroup_size: [u16; 3],
    pub reserved: u16,
    pub grid_size: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub arguments: [u64; 2],
    pub completion_signal: Handle,
}

const _: () = assert!(size_of::<Packet>() == 64);

impl Packet {
    const TYPE_MASK: u16 = 0xff;
    const VENDOR: u16 = 0;
    const KERNEL_DISPATCH: u16 = 2;
    const BARRIER_AND: u16 = 3;
    const BARRIER_BIT: u16 = 1 << 8;

    pub fn is_dispatch(&self) -> bool {
        self.header & Self::TYPE_MASK == Self::KERNEL_DISPATCH || self.is_extended_dispatch()
    }

    /// AMD's own packet for GPUs that have clusters of workgroups. Of the fields that matter
    /// here, only the grid differs.
    fn is_extended_dispatch(&self) -> bool {
        const FORMAT: u8 = 3;
        self.header & Self::TYPE_MASK == Self::VENDOR && self.setup as u8 == FORMAT
    }

    /// The size of a dispatch in work-items.
    pub fn work_items(&self) -> [u32; 3] {
        if !self.is_extended_dispatch() {
            return self.grid_size;
        }
        let [x, y_and_z, cluster_size] = self.grid_size;
        let (clusters, workgroups) =
            ([x, y_and_z & 0xffff, y_and_z >> 16], cluster_size.to_le_bytes());
        std::array::from_fn(|axis| {
            let per_cluster = u32::from(workgroups[axis]) * u32::from(self.workgroup_size[axis]);
            clusters[axis].saturating_mul(per_cluster)
        })
    }

    /// Whether it starts only after every earlier packet of its queue has finished.
    pub fn waits_for_earlier(&self) -> bool {
        self.header & Self::BARRIER_BIT != 0
    }

    /// A packet to follow this one, which completes its signal with the same fences.
    pub fn follower(&self) -> Self {
        let header = self.header & !Self::TYPE_MASK | Self::BARRIER_AND | Self::BARRIER_BIT;
        Self { header, completion_signal: self.completion_signal, ..Self::default() }
    }
}
