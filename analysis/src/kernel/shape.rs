//! How a kernel was launched, and what it needs of the GPU.

use std::sync::Arc;

use roctap_recording::{Dispatch, Kernel};

use super::Occupancy;

/// A dispatch's grid, workgroup, LDS and scratch, two to a word so that they are quick to compare.
pub(super) type Sizes = [u64; 4];

#[inline(always)]
pub(super) fn sizes_of(dispatch: &Dispatch) -> Sizes {
    let Dispatch { grid: [x, y, z], workgroup: [a, b, c], lds_bytes, scratch_bytes, .. } =
        *dispatch;
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    [pair(x, y), pair(z, a), pair(b, c), pair(lds_bytes, scratch_bytes)]
}

/// All that is known of a launch but its time. What a trace does not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape {
    /// Work-items in the grid, which is HIP's grid times its block.
    pub grid: Option<[u32; 3]>,
    /// Work-items in a workgroup.
    pub workgroup: Option<[u32; 3]>,
    /// Those that are set aside for each wave.
    pub registers: Option<Registers>,
    /// Local data share for each workgroup, static and dynamic.
    pub lds_bytes: Option<u32>,
    /// Scratch for each work-item.
    pub scratch_bytes: Option<u32>,
    /// The GPU's name, such as `gfx90a`.
    pub architecture: Option<Arc<str>>,
}

/// A kernel's registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Registers {
    /// VGPRs.
    pub vector: u32,
    /// AGPRs.
    pub accumulation: u32,
    /// SGPRs.
    pub scalar: u32,
}

impl Shape {
    /// A recording has zero for a figure that its source lacked. One with registers has them all.
    pub(super) fn of(sizes: Sizes, kernel: &Kernel, gpu: Option<&str>) -> Self {
        let [[x, y], [z, a], [b, c], [lds_bytes, scratch_bytes]] =
            sizes.map(|pair| [pair as u32, (pair >> 32) as u32]);
        let registers = Registers {
            vector: kernel.vgprs,
            accumulation: kernel.accum_vgprs,
            scalar: kernel.sgprs,
        };
        let has_all = kernel.vgprs > 0 && kernel.sgprs > 0;
        let sides = |sides: [u32; 3]| (!sides.contains(&0)).then_some(sides);
        let size = |bytes| (has_all || bytes > 0).then_some(bytes);
        Self {
            grid: sides([x, y, z]),
            workgroup: sides([a, b, c]),
            registers: has_all.then_some(registers),
            lds_bytes: size(lds_bytes),
            scratch_bytes: size(scratch_bytes),
            architecture: gpu.filter(|name| !name.is_empty()).map(Arc::from),
        }
    }

    /// `None` if the architecture or a figure is unknown, or if no such workgroup could have run.
    pub fn occupancy(&self) -> Option<Occupancy> {
        let work_items = self.workgroup?.into_iter().try_fold(1, u32::checked_mul)?;
        Occupancy::of(self.architecture.as_ref()?, self.registers?, self.lds_bytes?, work_items)
    }
}
