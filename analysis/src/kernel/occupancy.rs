//! How many waves of a kernel fit on a compute unit at once.
//!
//! The sizes are those of LLVM's AMDGPU target. The tool ABI does not say how an RDNA kernel was
//! compiled, so it is taken to have HIP's defaults: waves of 32, and workgroups that may use a whole
//! workgroup processor. That pair of compute units then counts as one.

use super::Registers;

const SIMDS: u32 = 4;
const MAX_WORK_ITEMS: u32 = 1024;

/// The most waves that could be resident. A small grid, or a lack of scratch, gives fewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Workgroups on a compute unit.
    pub workgroups: u32,
    /// Their waves.
    pub waves: u32,
    /// How many waves the unit has slots for.
    pub max_waves: u32,
    /// Work-items in a wave.
    pub wave_size: u32,
    /// What leaves slots empty, if any are.
    pub limit: Option<Limit>,
}

/// What keeps one more workgroup out. Of several, the first here is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Its waves do not fit in the slots that are left, or the unit has no barrier left for it.
    Workgroup,
    /// Vector and accumulation registers.
    Vgprs,
    /// Local data share.
    Lds,
    /// Scalar registers.
    Sgprs,
}

/// Something that is handed out in blocks.
#[derive(Clone, Copy)]
struct Pool {
    size: u32,
    block: u32,
}

/// One architecture's compute unit.
struct Unit {
    wave_size: u32,
    waves_per_simd: u32,
    /// A workgroup of more than one wave takes one.
    barriers: u32,
    /// Of each SIMD.
    vgprs: Pool,
    /// If not, AGPRs have a pool of their own, of the same size.
    has_unified_registers: bool,
    /// RDNA has enough for every slot.
    sgprs: Option<Pool>,
    lds_bytes: Pool,
}

impl Occupancy {
    /// `None` for an unknown architecture, or if not even one workgroup fits.
    pub fn of(
        architecture: &str,
        registers: Registers,
        lds_bytes: u32,
        work_items: u32,
    ) -> Option<Self> {
        let unit = Unit::of(architecture).filter(|_| (1..=MAX_WORK_ITEMS).contains(&work_items))?;
        let Registers { vector, accumulation, scalar } = registers;
        let vgprs = match unit.has_unified_registers {
            true => vector.checked_next_multiple_of(4)?.checked_add(accumulation)?,
            false => vector.max(accumulation),
        };
        let (each, max_waves) = (work_items.div_ceil(unit.wave_size), SIMDS * unit.waves_per_simd);
        let in_simds = |waves: u32| SIMDS * waves / each;
        let bounds = [
            (Limit::Workgroup, Some(max_waves / each)),
            (Limit::Workgroup, (each > 1).then_some(unit.barriers)),
            (Limit::Vgprs, unit.vgprs.shares(vgprs).map(in_simds)),
            (Limit::Lds, unit.lds_bytes.shares(lds_bytes)),
            (Limit::Sgprs, unit.sgprs.and_then(|pool| pool.shares(scalar)).map(in_simds)),
        ];
        let bounds = bounds.into_iter().filter_map(|(limit, most)| Some((limit, most?)));
        let (limit, workgroups) = bounds.min_by_key(|&(_, most)| most)?;
        let (waves, wave_size) = (workgroups * each, unit.wave_size);
        let limit = (waves < max_waves).then_some(limit);
        (waves > 0).then_some(Self { workgroups, waves, max_waves, wave_size, limit })
    }

    /// The share of the slots that is filled.
    pub fn percent(&self) -> f64 {
        100.0 * f64::from(self.waves) / f64::from(self.max_waves)
    }

    /// The mean over the unit's SIMDs, which is the measure that the compiler uses.
    pub fn waves_per_simd(&self) -> f64 {
        f64::from(self.waves) / f64::from(SIMDS)
    }
}

impl Limit {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Workgroup => "workgroup",
            Self::Vgprs => "vgprs",
            Self::Lds => "lds",
            Self::Sgprs => "sgprs",
        }
    }
}

impl Pool {
    /// How many can each have so much, unless that is nothing.
    fn shares(self, each: u32) -> Option<u32> {
        (self.size / self.block).checked_div(each.div_ceil(self.block))
    }
}

impl Unit {
    fn of(architecture: &str) -> Option<Self> {
        let pool = |size, block| Pool { size, block };
        let cdna1 = Self {
            wave_size: 64,
            waves_per_simd: 10,
            barriers: 16,
            vgprs: pool(256, 4),
            has_unified_registers: false,
            sgprs: Some(pool(800, 16)),
            lds_bytes: pool(64 << 10, 512),
        };
        let cdna2 =
            Self { waves_per_simd: 8, vgprs: pool(512, 8), has_unified_registers: true, ..cdna1 };
        let rdna = |waves_per_simd, vgprs| Self {
            wave_size: 32,
            waves_per_simd,
            barriers: 32,
            vgprs,
            has_unified_registers: false,
            sgprs: None,
            lds_bytes: pool(128 << 10, 512),
        };
        // Features may follow, as in `gfx90a:xnack-`.
        Some(match architecture.split(':').next()?.strip_prefix("gfx")? {
            "900" | "906" | "908" => cdna1,
            "90a" | "940" | "941" | "942" => cdna2,
            "950" => Self { lds_bytes: pool(160 << 10, 1280), ..cdna2 },
            "1010" | "1011" | "1012" => rdna(20, pool(1024, 8)),
            "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" | "1102" | "1103"
            | "1150" | "1152" => rdna(16, pool(1024, 16)),
            "1100" | "1101" | "1151" | "1200" | "1201" => rdna(16, pool(1536, 24)),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Limit::*;
    use super::*;

    fn fit(gpu: &str, registers: [u32; 3], lds: u32, items: u32) -> Option<(u32, Option<Limit>)> {
        let [vector, accumulation, scalar] = registers;
        let found = Occupancy::of(gpu, Registers { vector, accumulation, scalar }, lds, items)?;
        Some((found.workgroups, found.limit))
    }

    #[test]
    fn the_tightest_bound_is_named() {
        assert_eq!(fit("gfx942", [64, 0, 96], 8192, 256), Some((8, None)));
        assert_eq!(fit("gfx942", [64, 8, 96], 8192, 256), Some((7, Some(Vgprs))));
        assert_eq!(fit("gfx942", [64, 0, 112], 8192, 256), Some((7, Some(Sgprs))));
        assert_eq!(fit("gfx942", [64, 0, 96], 8193, 256), Some((7, Some(Lds))));
        assert_eq!(fit("gfx942", [64, 0, 96], 0, 192), Some((10, Some(Workgroup))));
        assert_eq!(fit("gfx908", [24, 24, 16], 0, 128), Some((16, Some(Workgroup))));
        assert_eq!(fit("gfx90a:xnack-", [96, 0, 16], 0, 1024), Some((1, Some(Vgprs))));
    }

    /// clang 19, against which the others are checked, does not know it.
    #[test]
    fn gfx950_has_more_lds_in_larger_blocks() {
        assert_eq!(fit("gfx950", [8, 0, 16], 32_000, 256), Some((5, Some(Lds))));
        assert_eq!(fit("gfx950", [8, 0, 16], 32 << 10, 256), Some((4, Some(Lds))));
    }

    #[test]
    fn what_is_unknown_or_impossible_has_none() {
        for gpu in ["", "gfx", "gfx1300", "AMD Instinct MI250X"] {
            assert_eq!(fit(gpu, [8, 0, 16], 0, 64), None);
        }
        for (registers, lds, items) in [
            ([8, 0, 16], 0, 0),
            ([8, 0, 16], 0, 1025),
            ([8, 0, 16], 65_537, 64),
            ([256, 0, 16], 0, 1024),
            ([u32::MAX; 3], u32::MAX, 64),
        ] {
            assert_eq!(fit("gfx90a", registers, lds, items), None);
        }
    }
}
