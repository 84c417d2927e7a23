//! Counts kernels and copies under the calls that launched them.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_common::calls::CallRecord;
use roctap_plugin_common::gpu;
use roctap_recording::tree::SiteKind;

use super::{NOWHERE, UserData, is_entry, position_of};
use crate::detached;
use crate::event::Callee;
use crate::plan;
use crate::tree::Position;

/// Whether single kernels and copies are recorded here.
fn draws_gpu_work() -> bool {
    let plan = plan::begin();
    plan.owns_api && !plan.is_summary_only
}

/// Keeps the launching call's place in `data` until the work ends, and gives it then.
///
/// # Safety
/// `data` is the host's word for this piece of work.
unsafe fn launcher(record: &CallRecord, data: UserData, has_ended: bool) -> Option<Position> {
    // SAFETY: the host keeps the word from the launch to the end.
    let word = unsafe { &mut (*data).value };
    if is_entry(record) {
        // Inverted, so that the host's zero is nowhere.
        *word = !position_of(record.correlation_id.internal).unwrap_or(NOWHERE).to_word();
    }
    has_ended.then(|| if *word == 0 { NOWHERE } else { Position::from_word(!*word) })
}

pub unsafe extern "C" fn on_kernel(record: CallRecord, data: UserData, unused: *mut c_void) {
    let has_ended = record.operation as u32 == ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
    // SAFETY: the arguments are the host's, and this kind has this payload.
    unsafe {
        if let Some(parent) = launcher(&record, data, has_ended) {
            let kernel =
                &*record.payload.cast::<rocprofiler_callback_tracing_kernel_dispatch_data_t>();
            let callee = Callee::Numbered(SiteKind::Kernel, kernel.dispatch_info.kernel_id);
            detached::count(
                parent,
                callee,
                kernel.end_timestamp.saturating_sub(kernel.start_timestamp),
                None,
            );
        }
        if draws_gpu_work() {
            gpu::on_kernel(record, data, unused);
        }
    }
}

pub unsafe extern "C" fn on_copy(record: CallRecord, data: UserData, unused: *mut c_void) {
    // SAFETY: the arguments are the host's, and this kind has this payload.
    unsafe {
        if let Some(parent) = launcher(&record, data, !is_entry(&record)) {
            let copy = &*record.payload.cast::<rocprofiler_callback_tracing_memory_copy_data_t>();
            let callee = Callee::Numbered(SiteKind::Copy, record.operation as u64);
            detached::count(
                parent,
                callee,
                copy.end_timestamp.saturating_sub(copy.start_timestamp),
                Some(copy.bytes),
            );
        }
        if draws_gpu_work() {
            gpu::on_copy(record, data, unused);
        }
    }
}
