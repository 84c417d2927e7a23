//! The identity and size of the GPUs, on which sysfs and the ioctls must agree.

/// The most GPUs that a topology may have.
pub const MAX_GPUS: u32 = 8;

/// The memory of each GPU. Only pages that are touched use host memory.
pub const VRAM_BYTES: u64 = 8 << 30;

/// The graphics driver's number for the family that gfx90a belongs to.
pub const FAMILY_GFX9: u32 = 141;

const FIRST_KFD_ID: u32 = 1000;

/// One GPU, by its index from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu(pub u32);

impl Gpu {
    /// The `gpu_id` by which the driver's interface names it.
    pub fn kfd_id(self) -> u32 {
        FIRST_KFD_ID + self.0
    }

    /// Its node in the topology. Node 0 is the CPU.
    pub fn node(self) -> u32 {
        self.0 + 1
    }
}
