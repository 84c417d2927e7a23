//! What every row says of the image that it came from: which it is, and the time of day.

use std::hash::{DefaultHasher, Hash, Hasher};

use roctap_analysis::job::Alignment;
use roctap_analysis::{Image, Process};

pub struct Origin {
    /// The `process` column.
    pub id: i64,
    clock: Alignment,
}

impl Origin {
    /// `position` is the image's in its part.
    pub fn new(image: &Image, position: usize) -> Self {
        let Process { rank, host, boot_id, .. } = &image.process;
        let mut hasher = DefaultHasher::new();
        (rank, host, boot_id, position).hash(&mut hasher);
        Self { id: (hasher.finish() >> 1).cast_signed(), clock: Alignment::to_own_unix_time(image) }
    }

    /// Nanoseconds since the Unix epoch, by this image's own clock pairs alone.
    pub fn unix_ns(&self, time_ns: u64) -> u64 {
        self.clock.apply(time_ns)
    }
}
