//! Keeps the file's account of this process image true: where it runs, and whether `exec` ended it.

use std::ffi::{c_int, c_void};

use roctap_plugin_api::abi::*;
use roctap_support::guard;

use crate::calls::CallRecord;
use crate::{Host, output};

pub fn follow(host: &Host) -> Result<(), String> {
    host.at_exec.map(|register| register(on_exec));
    // A context may subscribe to each kind only once.
    let context = host.create_context()?;
    // A program may choose its CPUs and GPUs for itself, up to the moment when these read them.
    let runtimes = [ROCPROFILER_RUNTIME_INITIALIZATION_HSA, ROCPROFILER_RUNTIME_INITIALIZATION_HIP];
    let kind = ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION;
    host.subscribe(context, kind, &runtimes.map(|it| it as i32), on_runtime, 0)?;
    host.start_context(context)
}

extern "C" fn on_exec(has_failed: c_int) {
    output::existing_recorder().inspect(|recorder| recorder.follow_exec(has_failed != 0));
}

unsafe extern "C" fn on_runtime(_: CallRecord, _: *mut rocprofiler_user_data_t, _: *mut c_void) {
    guard(|| output::existing_recorder().inspect(|recorder| recorder.note_placement()));
}
