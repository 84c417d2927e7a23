//! Numbers an image's kernels and copies, and finds them again from the calls that caused them.

mod arrows;
mod spill;

pub use arrows::{Arrows, Sorter};
use roctap_analysis::{Copy, Dispatch, Image, Launch, Visitor};

use crate::Error;

/// Each item has a flow id of its own, counted through the open kernels and then the batches.
pub struct DeviceWork {
    pub open_kernels: Vec<Launch>,
    pub first_flow_id: u64,
}

impl DeviceWork {
    /// Takes its flow ids from `next_flow_id` on, as they must be unique in the whole trace.
    pub fn gather(image: &Image, next_flow_id: &mut u64) -> Result<(Self, Arrows), Error> {
        let mut open = OpenKernels(Vec::new());
        if image.may_have_open_kernels() {
            image.visit_work(&mut open)?;
        }
        let work = Self { open_kernels: open.0, first_flow_id: *next_flow_id };
        let mut causes = Causes { sorter: Sorter::default(), next_flow_id };
        work.open_kernels.iter().for_each(|launch| causes.add(launch.correlation_id));
        for batch in image.batches() {
            causes.sorter.make_room().map_err(Error::Scratch)?;
            image.visit_batch(batch, &mut causes)?;
        }
        Ok((work, causes.sorter.finish().map_err(Error::Scratch)?))
    }
}

struct OpenKernels(Vec<Launch>);

impl Visitor for OpenKernels {
    fn open_kernel(&mut self, launch: &Launch) {
        self.0.push(*launch);
    }
}

struct Causes<'a> {
    sorter: Sorter,
    next_flow_id: &'a mut u64,
}

impl Causes<'_> {
    #[inline]
    fn add(&mut self, correlation_id: u64) {
        self.sorter.add(correlation_id, *self.next_flow_id);
        *self.next_flow_id += 1;
    }
}

impl Visitor for Causes<'_> {
    #[inline]
    fn kernel(&mut self, dispatch: &Dispatch) {
        self.add(dispatch.launch.correlation_id);
    }

    fn copy(&mut self, copy: &Copy) {
        self.add(copy.correlation_id);
    }
}
