//! Whether the process records now: ROCTx pauses, the window's settings, and `roctap ctl`.
//!
//! A pause stops the context that has the calls, kernels and copies, so it costs nothing while it
//! lasts, and the host still reports the end of whatever had begun. ROCTx calls stay subscribed,
//! because a range may begin on one side of a pause and end on the other.
//!
//! Each plugin has its own set of reasons to be paused, and hears ROCTx's pauses itself. The first to
//! start is the `keeper`, which counts `ranges`, follows the clock and the `orders` on a `watcher`
//! thread, and tells its `peers`. The `log` puts the windows in the file.

mod keeper;
mod latch;
mod log;
mod orders;
mod peers;
mod plan;
mod ranges;
mod watcher;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{MARKER_CONTROL, index};
use roctap_plugin_api::program::{ROCTAP_PROGRAM_ALONE, ROCTAP_PROGRAM_ALONE_END};
use roctap_recording::window::Reasons;
use roctap_support::{guard, say};

pub(crate) use self::keeper::prepare;
pub(crate) use self::log::{on_file, reasons_throughout};
#[doc(hidden)]
pub use self::peers::{Message, receive};
use crate::calls::CallRecord;
use crate::host::{self, Host};

static CONTEXT: OnceLock<rocprofiler_context_id_t> = OnceLock::new();
static REASONS: AtomicU32 = AtomicU32::new(0);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);
static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// What a plugin does around a change. They may run on any thread.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// Runs while [`is_paused`] still holds, and may be about to end.
    pub before_resuming: fn(),
    /// Runs once [`is_paused`] has changed.
    pub after_change: fn(),
}

/// Has them called from now on.
pub fn observe(hooks: Hooks) {
    HOOKS.get_or_init(|| hooks);
}

/// Takes charge of `context`, and starts it unless there is a reason not to.
pub(crate) fn control(host: &Host, context: rocprofiler_context_id_t) -> Result<(), String> {
    CONTEXT.get_or_init(|| context);
    log::begin();
    settle(host, context)?;
    keeper::begin();
    Ok(())
}

/// Whether the process is paused.
#[inline(always)]
pub fn is_paused() -> bool {
    REASONS.load(Relaxed) != 0
}

fn reasons() -> Reasons {
    Reasons(REASONS.load(SeqCst))
}

/// Says that the process has something to record, and so must look for orders from now on. This may
/// start a thread, so it is not for a signal handler.
pub fn expect_orders() {
    guard(|| peers::tell(Message::Listen));
}

/// Like [`expect_orders`], where no thread can be started. `roctap ctl` then knows if it cannot reach
/// the process. This is async-signal-safe.
pub fn note_busy() {
    peers::tell(Message::Busy);
}

/// Says that a thread of the caller's will call [`tick`], so that no other is needed.
pub fn lend_thread() {
    peers::tell(Message::Lend);
}

/// Follows the clock and the orders, and gives the time by which to call it again.
pub fn tick() -> u64 {
    Some(peers::tell(Message::Tick)).filter(|&ns| ns != 0).unwrap_or(u64::MAX)
}

/// Takes the kind of each event that the function tracer hears. A second listener would slow its regions.
#[inline]
pub fn follow_program(kind: u32) {
    match kind {
        ROCTAP_PROGRAM_ALONE => _ = guard(|| peers::tell(Message::Alone(true))),
        ROCTAP_PROGRAM_ALONE_END => _ = guard(|| peers::tell(Message::Alone(false))),
        _ => {}
    }
}

/// Pauses at the entry of the one call, and resumes at the exit of the other. Whichever thread the
/// argument names, the whole process is meant, as it is under rocprofv3. Pauses do not nest.
pub fn follow(record: &CallRecord) {
    let (added, removed) = match (MARKER_CONTROL.first + record.operation as usize, record.phase) {
        (index::roctxProfilerPause, ROCPROFILER_CALLBACK_PHASE_ENTER) => {
            (Reasons::PROGRAM, Reasons::NONE)
        }
        (index::roctxProfilerResume, ROCPROFILER_CALLBACK_PHASE_EXIT) => {
            (Reasons::NONE, Reasons::PROGRAM | Reasons::START)
        }
        _ => return,
    };
    guard(|| change(added, removed));
}

/// Leaves everything as it is from now on, as the plugin is being finalized.
pub fn end() {
    watcher::end();
    HAS_ENDED.store(true, SeqCst);
}

fn change(added: Reasons, removed: Reasons) {
    let changed = |old: u32| old & !removed.0 | added.0;
    if changed(reasons().0) == reasons().0 || HAS_ENDED.load(SeqCst) {
        return;
    }
    if let Some(hooks) = HOOKS.get().filter(|_| is_paused() && removed != Reasons::NONE) {
        (hooks.before_resuming)();
    }
    let (Ok(old) | Err(old)) = REASONS.fetch_update(SeqCst, SeqCst, |old| Some(changed(old)));
    let (Some(host), Some(&context)) = (host::get(), CONTEXT.get()) else { return };
    // A window is noted as open before anything is recorded in it, and as closed only afterwards.
    if changed(old) == 0 {
        log::update(|_| ());
        keeper::note_recording();
    }
    if (old == 0) != (changed(old) == 0) {
        HOOKS.get().inspect(|hooks| (hooks.after_change)());
        if let Err(problem) = settle(host, context) {
            say!("cannot {}: {problem}", if old == 0 { "pause" } else { "resume" });
        }
    }
    if changed(old) != 0 {
        log::update(|_| ());
    }
}

fn settle(host: &Host, context: rocprofiler_context_id_t) -> Result<(), String> {
    loop {
        let pause = reasons() != Reasons::NONE;
        if pause { host.stop_context(context) } else { host.start_context(context) }?;
        // Another thread's later request may have reached the host before this one did.
        if (reasons() != Reasons::NONE) == pause {
            return Ok(());
        }
    }
}
