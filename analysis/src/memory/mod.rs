//! How much of each GPU's memory an image had allocated over time, and what was live at the peak.
//!
//! Only the chunks that have allocations are read again. Memory grows with the distinct addresses
//! that were allocated, and not with how often.

mod curve;
mod ledger;
mod peak;
mod replay;

pub(crate) use ledger::{Ledger, Reach};
pub(crate) use peak::Peaks;
pub use roctap_recording::memory::{MemoryAct, MemoryEvent};

/// One image's use of one GPU's memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceMemory {
    /// The GPU's position among those that the image saw.
    pub gpu: u32,
    /// The most that was allocated at once.
    pub peak_bytes: u64,
    /// When that was first so.
    pub peak_ns: u64,
    /// What was still allocated when the records end.
    pub final_bytes: u64,
    /// How many allocations were made.
    pub allocations: u64,
    /// What was live at the peak, most bytes first. Past [`MAX_HOLDERS`] the rest are left out.
    pub live_at_peak: Vec<Holder>,
    /// Times, and the bytes in use from each on. A long one is thinned, and still has its peak.
    pub timeline: Vec<(u64, u64)>,
    /// Whether some allocations or frees may be missing.
    pub is_partial: bool,
}

/// How many groups [`DeviceMemory::live_at_peak`] keeps.
pub const MAX_HOLDERS: usize = 20;

/// The allocations of one size that one function made in one range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    /// The outermost API call that was open, if one was recorded.
    pub call: Option<String>,
    /// The innermost pushed ROCTx range that was.
    pub range: Option<String>,
    /// The size of each.
    pub each_bytes: u64,
    /// How many there are.
    pub count: u64,
    /// When the first was made.
    pub first_ns: u64,
}

impl Holder {
    /// Their sizes together.
    pub fn bytes(&self) -> u64 {
        self.each_bytes.saturating_mul(self.count)
    }
}

/// Where a thread was when it did something to memory.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// See [`Holder::call`].
    pub call: Option<&'a str>,
    /// See [`Holder::range`].
    pub range: Option<&'a str>,
}
