//! The finished kernels and copies of one chunk, or its allocations and frees.
//!
//! Several threads report them, each nearly in order. So a reader that takes batches by their earliest
//! starts can put all of them in order while it holds only a few.

/// Some of an image's finished kernels and copies. [`Image::batches`](crate::Image::batches) gives them.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// When the first of them started.
    pub earliest_ns: u64,
    pub(crate) count: u64,
    /// The lowest and the highest.
    pub(crate) dispatch_ids: [u64; 2],
    /// Its position in the stream.
    pub(crate) chunk: usize,
}

impl Batch {
    pub(crate) fn of_chunk(chunk: usize) -> Self {
        Self { earliest_ns: u64::MAX, count: 0, dispatch_ids: [u64::MAX, 0], chunk }
    }

    #[inline]
    pub(crate) fn add(&mut self, start_ns: u64) {
        self.earliest_ns = self.earliest_ns.min(start_ns);
        self.count += 1;
    }

    #[inline]
    pub(crate) fn add_kernel(&mut self, dispatch_id: u64, start_ns: u64) {
        let [lowest, highest] = self.dispatch_ids;
        self.dispatch_ids = [lowest.min(dispatch_id), highest.max(dispatch_id)];
        self.add(start_ns);
    }
}
