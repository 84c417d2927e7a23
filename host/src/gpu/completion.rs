//! Notices that kernels have finished, and has them reported.
//!
//! A thread looks every millisecond while any is in flight, and a synchronizing call looks before
//! it returns. One thread reports at a time. A launch never waits for that one.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use roctap_support::{Job, Worker, guard, wait_until};

use super::kernel::Kernel;
use super::progress::Progress;
use super::queues::Queue;
use crate::sync::{Node, Stack};
use crate::thread;
use crate::tracing::courier;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// How long a call waits for a thread that is reporting and gets nowhere. A tool's callback there
/// may be waiting for the caller.
const TURN_LIMIT: Duration = Duration::from_secs(1);

pub static PROGRESS: Progress = Progress::new();

struct Watched {
    queue: Arc<Queue>,
    /// Oldest first.
    in_flight: VecDeque<Box<Node<Kernel>>>,
}

static NEW_QUEUES: Stack<Arc<Queue>> = Stack::new();
static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());
static SWEEPS_ENDED: AtomicU64 = AtomicU64::new(0);
/// Counts signs that the reporting thread is behind, rather than stuck.
static PULSE: AtomicU64 = AtomicU64::new(0);
static WATCHER: Watcher = Watcher(Worker::new());

/// Set in the child of a process that had queues. The child cannot use the GPU.
static IS_DISOWNED: AtomicBool = AtomicBool::new(false);

pub fn watch(queue: Arc<Queue>) {
    NEW_QUEUES.push(Stack::node(queue));
}

pub fn expect(queue: &Queue, kernel: Box<Node<Kernel>>) {
    queue.launched.push(kernel);
    // Without the thread, kernels are still reported at synchronizing calls and at exit.
    WATCHER.wake();
}

pub fn start_thread() {
    WATCHER.wake();
}

struct Watcher(Worker);

impl Job for Watcher {
    const NAME: &'static CStr = c"roctap-kernels";

    fn worker(&self) -> &Worker {
        &self.0
    }

    fn run(&self) {
        // Sleeps at least once, so that a burst of launches wakes it only once.
        loop {
            std::thread::sleep(POLL_INTERVAL);
            hand_over();
            if PROGRESS.is_idle() {
                return;
            }
        }
    }
}

/// Reports every kernel that has finished.
pub fn hand_over() {
    if !PROGRESS.is_idle() {
        sweep();
    }
}

/// Whether this thread is inside a tool's callback for a kernel or copy.
pub fn is_reporting() -> bool {
    thread::existing().is_some_and(|thread| thread.is_reporting.get())
}

/// Runs code that tells tools of GPU work. Meanwhile this thread must not wait for completions.
pub fn while_reporting(body: impl FnOnce()) {
    while_reporting_guarded(|| _ = guard(body));
}

/// Like [`while_reporting`], for a caller that is already under a guard.
#[inline(always)]
pub fn while_reporting_guarded(body: impl FnOnce()) {
    /// A panic goes on to that guard.
    struct Restore(&'static Cell<bool>, bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let thread = thread::current();
    let _restore = Restore(&thread.is_reporting, thread.is_reporting.replace(true));
    let _in_tool = thread.enter_tool();
    body();
}

/// For a thread that waits until a lossless buffer has room, which has a limit of its own.
pub fn note_wait_for_room() {
    if is_reporting() {
        PULSE.fetch_add(1, Relaxed);
    }
}

/// Like [`hand_over`], and lets go of closed queues even if nothing is in flight.
///
/// Gives `false` if it had to leave that to a sweep that is still under way.
pub fn sweep() -> bool {
    if is_reporting() || IS_DISOWNED.load(Relaxed) {
        return !is_reporting();
    }
    // The sweep after the one now under way does as well as our own.
    let enough = SWEEPS_ENDED.load(Acquire) + 2;
    loop {
        let pulse = PULSE.load(Relaxed);
        if wait_until(TURN_LIMIT, || SWEEPS_ENDED.load(Acquire) >= enough || try_sweep()) {
            return true;
        }
        // A courier may be the one that has to make the room.
        if PULSE.load(Relaxed) == pulse || courier::is_current() {
            return false;
        }
    }
}

fn try_sweep() -> bool {
    let Some(mut watched) = super::try_turn(&WATCHED) else { return false };
    while_reporting(|| {
        NEW_QUEUES.drain(|queue| {
            watched.push(Watched { queue: (*queue).clone(), in_flight: VecDeque::new() })
        });
        watched.retain_mut(Watched::sweep);
    });
    SWEEPS_ENDED.fetch_add(1, Release);
    true
}

/// The kernel id of the oldest dispatch in each queue that has any, unless another thread is reporting.
pub fn oldest_in_flight() -> Vec<u64> {
    let watched = super::try_turn(&WATCHED);
    let oldest = watched.iter().flat_map(|all| all.iter()).filter_map(|it| it.in_flight.front());
    oldest.map(|kernel| kernel.kernel_id()).collect()
}

/// The lock may have been held by a thread that the child does not have.
pub fn after_fork(had_queues: bool) {
    IS_DISOWNED.store(had_queues, Relaxed);
    WATCHER.0.forget_thread();
    PROGRESS.abandon_all();
}

impl Watched {
    /// Gives whether the queue is still to be watched.
    fn sweep(&mut self) -> bool {
        let Self { queue, in_flight } = self;
        let is_closed = queue.is_closed.load(Acquire);
        queue.launched.drain(|kernel| in_flight.push_back(kernel));
        // Kernels may overlap, but none gets past one that waits for an unfinished one.
        let mut running = 0;
        while let Some(kernel) =
            in_flight.get(running).filter(|next| running == 0 || !next.waits_for_earlier)
        {
            if !kernel.is_finished() {
                running += 1;
            } else if let Some(mut kernel) = in_flight.remove(running) {
                kernel.report_completion(queue);
                PROGRESS.end(kernel.dispatch_id());
                PULSE.fetch_add(1, Relaxed);
                queue.spare.push(kernel);
            }
        }
        if is_closed {
            // The device may yet complete the signals of unfinished kernels, so those are kept.
            in_flight.iter().for_each(|kernel| PROGRESS.end(kernel.dispatch_id()));
            queue.spare.drain(|kernel| kernel.destroy_signal());
        }
        !is_closed
    }
}
