//! Finds memory that is freed and allocated again and again.

use super::roles::Counts;
use super::{Evidence, Fault, Working};
use crate::statistics::grow;
use crate::{Call, Operation};

const LEAST_REALLOCATIONS: u64 = 20;

#[derive(Default)]
pub(super) struct Reallocations {
    /// The thread's frees that no allocation has followed yet, and their time.
    spare: u64,
    spare_ns: u64,
    count: u64,
    cost_ns: u64,
    by_operation: Counts,
}

impl Reallocations {
    pub fn next_thread(&mut self) {
        (self.spare, self.spare_ns) = (0, 0);
    }

    pub fn free(&mut self, call: &Call, end_ns: u64) {
        self.spare += 1;
        grow(&mut self.spare_ns, end_ns - call.start_ns);
    }

    pub fn allocate(&mut self, call: &Call, end_ns: u64) {
        if self.spare == 0 {
            return;
        }
        // `hipFree(0)` is how programs start the runtime, so the first round has no cost.
        let (freeing_ns, is_first) = (self.spare_ns / self.spare, self.count == 0);
        (self.spare, self.spare_ns) = (self.spare - 1, self.spare_ns - freeing_ns);
        if !is_first {
            grow(&mut self.cost_ns, freeing_ns.saturating_add(end_ns - call.start_ns));
        }
        self.count += 1;
        self.by_operation.add(call.operation.index);
    }

    pub fn fault(&self, working: Working, operations: &[Operation]) -> Option<Fault> {
        let &Self { count: reallocations, cost_ns, .. } = self;
        let is_hot = reallocations >= LEAST_REALLOCATIONS && working.is_costly(cost_ns);
        let function = self.by_operation.commonest(operations).filter(|_| is_hot)?;
        Some(Fault { cost_ns, evidence: Evidence::AllocationInLoop { function, reallocations } })
    }
}
