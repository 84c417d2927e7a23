//! The registers that a kernel uses, from its descriptor. LLVM's AMDGPU guide gives the layout.

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelDescriptor {
    _segment_sizes: [u32; 4],
    /// From the descriptor to the kernel's first instruction.
    pub entry_offset: i64,
    _reserved: [u32; 5],
    resources3: u32,
    resources1: u32,
    _resources2: u32,
    properties: u16,
    _tail: [u16; 3],
}

const _: () = assert!(size_of::<KernelDescriptor>() == 64);

/// How many registers are set aside for a wave, which the hardware does in blocks.
#[derive(Debug, PartialEq, Eq)]
pub struct Registers {
    pub scalar: u32,
    pub vector: u32,
    pub accumulation: u32,
}

impl KernelDescriptor {
    /// `target` is the agent's `gfx_target_version`, such as 90010 for gfx90a.
    pub fn registers(&self, target: u32) -> Registers {
        const WAVE32: u16 = 1 << 10;
        let vector_blocks = (self.resources1 & 0x3f) + 1;
        let scalar =
            if target >= 100_000 { 128 } else { ((self.resources1 >> 6 & 0xf) / 2 + 1) * 16 };
        let (vector, accumulation) = match target {
            // From gfx90a on, the two kinds share one file and the descriptor says where it splits.
            90_010 | 90_400..100_000 => {
                let vector = ((self.resources3 & 0x3f) + 1) * 4;
                (vector, (vector_blocks * 8).saturating_sub(vector))
            }
            90_008 => (vector_blocks * 4, vector_blocks * 4),
            _ => (vector_blocks * if self.properties & WAVE32 != 0 { 8 } else { 4 }, 0),
        };
        Registers { scalar, vector, accumulation }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_has_its_own_block_sizes() {
        let descriptor = KernelDescriptor {
            resources1: 4 << 6 | 7,
            resources3: 9,
            properties: 1 << 10,
            ..Default::default()
        };
        let registers = |scalar, vector, accumulation| Registers { scalar, vector, accumulation };
        assert_eq!(descriptor.registers(90_010), registers(48, 40, 24));
        assert_eq!(descriptor.registers(90_402), registers(48, 40, 24));
        assert_eq!(descriptor.registers(90_008), registers(48, 32, 32));
        assert_eq!(descriptor.registers(110_000), registers(128, 64, 0));
    }
}
