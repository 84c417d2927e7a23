//! Keeps the file's account of this process image true: where it runs, and how it and its children end.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use roctap_plugin_api::abi::*;
use roctap_recording::ending::Ending;
use roctap_support::{guard, with_signals_blocked};

use crate::calls::CallRecord;
use crate::{Host, output};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

static IS_FOLLOWED: AtomicBool = AtomicBool::new(false);

/// Whether the end of `exit` will be noted.
pub fn is_followed() -> bool {
    IS_FOLLOWED.load(Relaxed)
}

pub fn follow(host: &Host) -> Result<(), String> {
    // SAFETY: this library is never unloaded. A handler's `exit` would wait for the lock that this takes.
    let status = with_signals_blocked(|| unsafe { on_exit(at_exit, std::ptr::null_mut()) });
    IS_FOLLOWED.store(status == 0, Relaxed);
    host.at_ending.map(|register| register(on_ending));
    host.at_exec.map(|register| register(on_exec));
    // A context may subscribe to each kind only once.
    let context = host.create_context()?;
    // A program may choose its CPUs and GPUs for itself, up to the moment when these read them.
    let runtimes = [ROCPROFILER_RUNTIME_INITIALIZATION_HSA, ROCPROFILER_RUNTIME_INITIALIZATION_HIP];
    let kind = ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION;
    host.subscribe(context, kind, &runtimes.map(|it| it as i32), on_runtime, 0)?;
    host.start_context(context)
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let ending = Some(Ending::Exit(status as u8));
    guard(|| output::existing_recorder().inspect(|recorder| recorder.note_ending(ending)));
}

extern "C" fn on_ending(pid: c_int, status: c_int) {
    let Some(recorder) = output::existing_recorder() else { return };
    match Ending::of_wait_status(status) {
        Some(Ending::Exit(status)) if pid as u32 == std::process::id() => {
            recorder.note_ending(Some(Ending::ImmediateExit(status)))
        }
        Some(ending) => recorder.note_childs_ending(pid as u32, ending),
        None => {}
    }
}

extern "C" fn on_exec(has_failed: c_int) {
    output::existing_recorder().inspect(|recorder| recorder.follow_exec(has_failed != 0));
}

unsafe extern "C" fn on_runtime(_: CallRecord, _: *mut rocprofiler_user_data_t, _: *mut c_void) {
    guard(|| output::existing_recorder().inspect(|recorder| recorder.note_placement()));
}
