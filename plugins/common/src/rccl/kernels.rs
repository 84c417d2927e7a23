//! Says which kernels RCCL's calls have launched.
//!
//! The thread that reports a launch need not be the one that made it, so the call goes with the kernel
//! as an external correlation id. The context starts at the first transfer: no other program pays for it.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use roctap_plugin_api::abi::*;
use roctap_recording::job::{Exchange, Step};
use roctap_support::clock;

use crate::calls::CallRecord;
use crate::host::{self, Host};

/// A tag has the thread's id above the low bits of the call's. A thread with no tag is given the
/// main thread's, which is how that is noticed.
const CALL_BITS: u32 = 40;
const CALL_MASK: u64 = (1 << CALL_BITS) - 1;

static CONTEXT: OnceLock<rocprofiler_context_id_t> = OnceLock::new();

pub(super) fn subscribe(host: &Host) -> Result<(), String> {
    let context = host.create_context()?;
    CONTEXT.get_or_init(|| context);
    let launches = [ROCPROFILER_KERNEL_DISPATCH_ENQUEUE as i32];
    host.subscribe(context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, &launches, on_launch, 0)
}

/// Has the thread's kernels belong to that call until [`untag`], if this gives `true`.
pub(super) fn tag(thread: u64, correlation_id: u64) -> bool {
    static IS_STARTED: AtomicBool = AtomicBool::new(false);
    let Some((host, &context)) = host::get().zip(CONTEXT.get()) else { return false };
    if !IS_STARTED.load(Acquire) {
        _ = host.start_context(context);
        IS_STARTED.store(true, Release);
    }
    host.push_external_id(context, thread, thread << CALL_BITS | correlation_id & CALL_MASK)
}

pub(super) fn untag(thread: u64) {
    if let Some((host, &context)) = host::get().zip(CONTEXT.get()) {
        host.pop_external_id(context, thread);
    }
}

unsafe extern "C" fn on_launch(
    record: CallRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    let (launcher, tag) = (record.correlation_id.internal, record.correlation_id.external.value);
    if record.phase != ROCPROFILER_CALLBACK_PHASE_ENTER || tag >> CALL_BITS != record.thread_id {
        return;
    }
    // SAFETY: this kind has this payload.
    let data =
        unsafe { &*record.payload.cast::<rocprofiler_callback_tracing_kernel_dispatch_data_t>() };
    // The call came shortly before the launch, which has the high bits.
    let correlation_id = launcher.wrapping_sub(launcher.wrapping_sub(tag) & CALL_MASK);
    let step = Step::Carry { dispatch_id: data.dispatch_info.dispatch_id };
    let now_ns = clock::now_ns();
    super::write_exchange(Exchange { step, correlation_id, begin_ns: now_ns, end_ns: now_ns });
}
