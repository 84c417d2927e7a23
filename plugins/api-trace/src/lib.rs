//! Records API calls, kernels and copies.
//!
//! This is an ordinary tool, which uses only the public ABI. It takes callbacks and never a
//! buffer, so that each event is in the file before the program goes on.

mod calls;
mod gpu;
mod host;
mod output;
mod pause;
mod settings;
mod streams;

use std::ffi::{c_char, c_void};

use roctap_plugin_api::abi::*;
use roctap_support::{clock, guard, say};

/// Has roctap's host start this plugin before `main`, and after other tools in priority.
#[unsafe(export_name = "roctap_plugin_info")]
pub static PLUGIN_INFO: [u8; 10] = *b"api-trace\0";

#[derive(Clone, Copy)]
struct Contexts {
    /// For ROCTx and the names of kernels.
    lasting: rocprofiler_context_id_t,
    /// For all else. It is stopped during a pause.
    pausable: rocprofiler_context_id_t,
}

/// The entry point that a host looks for.
///
/// # Safety
/// `id` is null or valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_configure(
    _version: u32,
    _version_text: *const c_char,
    _priority: u32,
    id: *mut rocprofiler_client_id_t,
) -> *mut rocprofiler_tool_configure_result_t {
    // SAFETY: the caller vouches for it.
    if let Some(id) = unsafe { id.as_mut() } {
        id.name = PLUGIN_INFO.as_ptr().cast();
    }
    static mut RESULT: rocprofiler_tool_configure_result_t = rocprofiler_tool_configure_result_t {
        size: size_of::<rocprofiler_tool_configure_result_t>(),
        initialize: Some(initialize),
        finalize: Some(finalize),
        tool_data: std::ptr::null_mut(),
    };
    &raw mut RESULT
}

unsafe extern "C" fn initialize(
    finalize_self: rocprofiler_client_finalize_t,
    _: *mut c_void,
) -> i32 {
    let start = || {
        let host = host::connect(finalize_self.map_or(0, |function| function as usize))?;
        let settings = settings::Settings::read(host)?;
        if !output::prepare(&settings) {
            return Ok(());
        }
        clock::calibrate();
        streams::prepare();
        host.at_immediate_exit(output::finish_immediately);
        let contexts =
            Contexts { lasting: host.create_context()?, pausable: host.create_context()? };
        calls::subscribe(host, contexts, &settings.filter)?;
        gpu::subscribe(host, contexts, &settings.filter)?;
        if settings.leaves_events_out() {
            let kind = ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION;
            host.subscribe(contexts.lasting, kind, &[], output::on_runtime, 0)?;
        }
        pause::control(host, contexts.pausable, settings.starts_paused)?;
        host.start_context(contexts.lasting)
    };
    let outcome =
        guard(|| start().inspect_err(|problem: &String| say!("api-trace cannot start: {problem}")));
    if matches!(outcome, Some(Ok(()))) { 0 } else { -1 }
}

unsafe extern "C" fn finalize(_: *mut c_void) {
    guard(output::finish);
}
