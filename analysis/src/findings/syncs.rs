//! Finds waits for the GPU whose results nothing recorded makes use of.

use super::roles::{Counts, Role};
use super::{Evidence, Fault, Working};
use crate::statistics::grow;
use crate::{Call, Operation};

const LEAST_WAITS: u64 = 10;
/// So many are a habit, whatever they cost, if they follow every other launch.
const HABITUAL_WAITS: u64 = 50;

#[derive(Default)]
pub(super) struct Syncs {
    thread: Thread,
    launches: u64,
    waits: u64,
    before_launch: u64,
    repeated: u64,
    cost_ns: u64,
    by_operation: Counts,
}

#[derive(Default)]
struct Thread {
    has_launched: bool,
    /// Whether a wait from here on may have a purpose.
    has_purpose: bool,
    /// Whether its last call waited for the whole device.
    is_drained: bool,
    /// Its waits since the last launch, if they have had no purpose so far.
    waiting: Option<Waiting>,
}

struct Waiting {
    operation: usize,
    blocked_ns: u64,
    end_ns: u64,
}

impl Syncs {
    pub fn next_thread(&mut self) {
        self.thread = Thread::default();
    }

    #[inline(always)]
    pub fn launch(&mut self, end_ns: u64) {
        self.launches += 1;
        if let Some(wait) = &self.thread.waiting {
            self.before_launch += 1;
            // Without the wait, the thread would have got here that much sooner at most.
            grow(&mut self.cost_ns, wait.blocked_ns.min(end_ns.saturating_sub(wait.end_ns)));
            self.by_operation.add(wait.operation);
        }
        self.thread = Thread { has_launched: true, ..Thread::default() };
    }

    /// Any call that has a role, but for a launch.
    pub fn other(&mut self, role: Role, call: &Call, end_ns: u64) {
        let (thread, operation, ns) =
            (&mut self.thread, call.operation.index, end_ns - call.start_ns);
        let Role::Wait { is_for_all } = role else {
            (thread.has_purpose, thread.is_drained, thread.waiting) = (true, false, None);
            return;
        };
        self.waits += 1;
        // A thread that never launches waits for the work of others.
        if !thread.has_launched {
            return;
        }
        if thread.is_drained {
            self.repeated += 1;
            grow(&mut self.cost_ns, ns);
            self.by_operation.add(operation);
        } else if !thread.has_purpose {
            let blocked_ns =
                ns.saturating_add(thread.waiting.as_ref().map_or(0, |it| it.blocked_ns));
            thread.waiting = Some(Waiting { operation, blocked_ns, end_ns });
        }
        thread.is_drained |= is_for_all;
    }

    pub fn fault(&self, working: Working, operations: &[Operation]) -> Option<Fault> {
        let &Self { before_launch, repeated, cost_ns, waits: all, .. } = self;
        let needless = before_launch + repeated;
        let is_costly = needless >= LEAST_WAITS && working.is_costly(cost_ns);
        let is_habit = needless >= HABITUAL_WAITS && 2 * needless >= self.launches;
        let function = self.by_operation.commonest(operations).filter(|_| is_costly || is_habit)?;
        let evidence = Evidence::NeedlessSync { function, before_launch, repeated, all };
        Some(Fault { cost_ns, evidence })
    }
}
