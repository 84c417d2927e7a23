//! Follows `roctxProfilerPause` and `roctxProfilerResume`.
//!
//! A pause stops the context that has the calls, kernels and copies, so it costs nothing while it
//! lasts, and the host still reports the end of whatever had begun. ROCTx calls stay subscribed,
//! because a range may begin on one side of a pause and end on the other.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{MARKER_CONTROL, index};
use roctap_support::{guard, say};

use crate::calls::CallRecord;
use crate::host::{self, Host};

static CONTEXT: OnceLock<rocprofiler_context_id_t> = OnceLock::new();
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Takes charge of `context`, and starts it unless the program is to ask for that.
pub(crate) fn control(
    host: &Host,
    context: rocprofiler_context_id_t,
    is_paused: bool,
) -> Result<(), String> {
    CONTEXT.get_or_init(|| context);
    IS_PAUSED.store(is_paused, SeqCst);
    if is_paused { Ok(()) } else { host.start_context(context) }
}

/// Whether the process is paused.
#[inline(always)]
pub fn is_paused() -> bool {
    IS_PAUSED.load(Relaxed)
}

/// Pauses at the entry of the one call, and resumes at the exit of the other. Whichever thread the
/// argument names, the whole process is meant, as it is under rocprofv3.
pub fn follow(record: &CallRecord) {
    let pause = match (MARKER_CONTROL.first + record.operation as usize, record.phase) {
        (index::roctxProfilerPause, ROCPROFILER_CALLBACK_PHASE_ENTER) => true,
        (index::roctxProfilerResume, ROCPROFILER_CALLBACK_PHASE_EXIT) => false,
        _ => return,
    };
    guard(|| {
        let problem = request(host::get()?, pause).err()?;
        say!("cannot {}: {problem}", if pause { "pause" } else { "resume" });
        Some(())
    });
}

/// Requests do not nest: the last one holds.
fn request(host: &Host, mut pause: bool) -> Result<(), String> {
    let Some(&context) = CONTEXT.get().filter(|_| IS_PAUSED.swap(pause, SeqCst) != pause) else {
        return Ok(());
    };
    loop {
        if pause { host.stop_context(context) } else { host.start_context(context) }?;
        // Another thread's later request may have reached the host before this one did.
        if IS_PAUSED.load(SeqCst) == pause {
            return Ok(());
        }
        pause = !pause;
    }
}
