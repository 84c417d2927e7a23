//! Hears of new threads, unloaded libraries, pauses and GPU runtimes from the host.

use std::ffi::{c_int, c_void};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::MARKER_CONTROL;
use roctap_plugin_api::program::*;
use roctap_plugin_common::calls::CallRecord;
use roctap_plugin_common::unwind::regions;
use roctap_plugin_common::{Contexts, Host, mpi, pause};
use roctap_support::guard;

use crate::{monitor, rounds, session};

pub const LISTENER: roctap_program_listener_t = roctap_program_listener_t {
    size: size_of::<roctap_program_listener_t>(),
    enter: None,
    exit: None,
    event: Some(on_event),
};

unsafe extern "C-unwind" fn on_event(event: *const roctap_program_event_t) -> c_int {
    // SAFETY: the host passes an event.
    let event = unsafe { &*event };
    let with_session = |body: fn(&'static session::Session)| _ = guard(|| session::own().map(body));
    match event.kind {
        ROCTAP_PROGRAM_IGNORES_REGIONS => return 1,
        ROCTAP_PROGRAM_UNLOAD => regions::doubt(),
        ROCTAP_PROGRAM_THREAD if !monitor::is_routine(event.function) => {
            with_session(|it| it.enter())
        }
        ROCTAP_PROGRAM_ALONE => with_session(|it| it.step_aside()),
        ROCTAP_PROGRAM_ALONE_END => with_session(|it| it.come_back()),
        _ => {}
    }
    0
}

pub fn subscribe(host: &Host, contexts: Contexts) -> Result<(), String> {
    host.subscribe(contexts.lasting, MARKER_CONTROL.callback_kind, &[], on_control, 0)?;
    mpi::subscribe(host, contexts, false)?;
    let kind = ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION;
    host.subscribe(contexts.lasting, kind, &[], on_runtime, 0)
}

unsafe extern "C" fn on_control(
    record: CallRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    pause::follow(&record);
}

unsafe extern "C" fn on_runtime(
    record: CallRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    if record.operation as u32 != ROCPROFILER_RUNTIME_INITIALIZATION_MARKER {
        rounds::note_runtime();
    }
}
