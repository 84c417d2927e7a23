//! Records the call stack from which each kernel is launched, if the settings ask.
//!
//! A packet may reach the GPU's queue on another thread than the one that launched it. So the stack is
//! taken when a launching call of HIP begins, and waits under that call's correlation id. Any other
//! kernel's is taken as it is queued, provided that this happens on its own thread.
//!
//! The host then keeps the stack's id until the kernel ends. Only a thread's first launch and a new
//! library allocate, and nothing locks.

mod tables;
mod walker;

use std::ffi::{CStr, c_int, c_void};

use roctap_config::Value;
use roctap_config::schema::LAUNCH_STACKS;
use roctap_plugin_api::abi::*;
use roctap_plugin_api::program::*;
use roctap_plugin_common::calls::CallRecord;
use roctap_plugin_common::settings::{self, Settings};
use roctap_plugin_common::unwind::regions;
use roctap_plugin_common::{Host, pause, streams};
use roctap_recording::Record;
use roctap_recording::launch_stacks::LaunchStack;
use roctap_support::{link_map, thread_id};

/// Does nothing more than read the setting, if that is off.
pub fn subscribe(host: &Host, settings: &Settings) -> Result<(), String> {
    if settings::given(host, &LAUNCH_STACKS) != Some(Value::Switch(true))
        || !settings.filter.has_domain("kernels")
    {
        return Ok(());
    }
    walker::prepare()?;
    let listener = roctap_program_listener_t {
        size: size_of::<roctap_program_listener_t>(),
        enter: None,
        exit: None,
        event: Some(on_event),
    };
    regions::prepare(
        host.listen_to_program(&listener).is_ok()
            && link_map::find(c"roctap_preload_present").is_some(),
    );

    // A context has one callback of each kind, and those of the others are taken.
    let (context, hip) = (host.create_context()?, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API);
    let names = (0..).map_while(|id| Some((id, host.operation_name(hip, id)?)));
    let launching = Vec::from_iter(names.filter(|(_, name)| launches(name)).map(|(id, _)| id));
    host.subscribe(context, hip, &launching, on_call, 0)?;
    host.subscribe(context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, &[], on_kernel, 0)?;
    host.start_context(context)
}

/// By its name, so that a newer runtime's functions are known too.
fn launches(function: &CStr) -> bool {
    function.to_str().is_ok_and(|name| name.contains("Launch") && !name.contains("HostFunc"))
}

unsafe extern "C-unwind" fn on_event(event: *const roctap_program_event_t) -> c_int {
    // SAFETY: the host passes an event.
    let kind = unsafe { (*event).kind };
    if kind == ROCTAP_PROGRAM_UNLOAD {
        regions::doubt();
    }
    (kind == ROCTAP_PROGRAM_IGNORES_REGIONS).into()
}

unsafe extern "C" fn on_call(record: CallRecord, _: *mut rocprofiler_user_data_t, _: *mut c_void) {
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER
        && !pause::is_paused()
        && let Some(id) = walker::current_stack()
    {
        tables::note_call(record.correlation_id.internal, id);
    }
}

unsafe extern "C" fn on_kernel(
    record: CallRecord,
    word: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    type Data = rocprofiler_callback_tracing_kernel_dispatch_data_t;
    // SAFETY: this kind has this payload, and the host keeps the word, from zero, until the kernel ends.
    let (data, word) = unsafe { (&*record.payload.cast::<Data>(), &mut (*word).value) };
    let rocprofiler_kernel_dispatch_info_t { dispatch_id, kernel_id, .. } = data.dispatch_info;
    let used = match (record.operation as u32, record.phase) {
        (ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, ROCPROFILER_CALLBACK_PHASE_ENTER) => {
            let Some(id) = stack_of(&record) else { return };
            *word = id.into();
            LaunchStack::Queued { id, dispatch_id }
        }
        (ROCPROFILER_KERNEL_DISPATCH_COMPLETE, _) if *word != 0 => {
            let duration_ns = data.end_timestamp.saturating_sub(data.start_timestamp);
            LaunchStack::Finished { id: *word as u32, kernel_id, duration_ns }
        }
        _ => return,
    };
    streams::with(|stream| stream.write(&Record::LaunchStack(used)));
}

fn stack_of(kernel: &CallRecord) -> Option<u32> {
    if pause::is_paused() {
        return None;
    }
    let here = || (kernel.thread_id == thread_id().into()).then(walker::current_stack)?;
    tables::stack_of_call(kernel.correlation_id.internal).or_else(here)
}
