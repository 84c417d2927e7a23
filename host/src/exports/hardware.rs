//! The services that the host lacks: those that need hardware, and OpenMP's tool interface.
//!
//! They are exported because some tools resolve every function before they use any. Counters, PC
//! sampling and thread trace each say once that they are missing.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use roctap_plugin_api::abi::*;
use roctap_support::{guard, say};

use super::{Out, export};

/// What a function returns when it refuses.
trait Refusal {
    const VALUE: Self;
}

impl Refusal for rocprofiler_status_t {
    const VALUE: Self = ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED;
}

impl Refusal for *const c_char {
    const VALUE: Self = ptr::null();
}

impl Refusal for () {
    const VALUE: Self = ();
}

/// Whether the user has been told that a feature is missing.
struct Notice(AtomicBool);

impl Notice {
    fn give(&self, function: &str, feature: &str) {
        if !self.0.swap(true, Ordering::Relaxed) {
            guard(|| say!("a tool called {function}, but roctap has no {feature}; use AMD's SDK"));
        }
    }
}

/// Defines the functions of one feature. They leave out their parameters, which they would not
/// read: in this calling convention it is the caller who puts arguments away.
macro_rules! refuse {
    ($notice:ident $feature:literal: $($function:ident -> $result:ty;)*) => {
        static $notice: Notice = Notice(AtomicBool::new(false));
        $(
            #[unsafe(no_mangle)]
            pub extern "C" fn $function() -> $result {
                $notice.give(stringify!($function), $feature);
                Refusal::VALUE
            }
        )*
    };
}

refuse! {
    COUNTERS "GPU counters":
    rocprofiler_configure_buffer_dispatch_counting_service -> rocprofiler_status_t;
    rocprofiler_configure_callback_dispatch_counting_service -> rocprofiler_status_t;
    rocprofiler_configure_device_counting_service -> rocprofiler_status_t;
    rocprofiler_create_counter -> rocprofiler_status_t;
    rocprofiler_create_counter_config -> rocprofiler_status_t;
    rocprofiler_destroy_counter_config -> rocprofiler_status_t;
    rocprofiler_iterate_agent_supported_counters -> rocprofiler_status_t;
    rocprofiler_iterate_counter_dimensions -> rocprofiler_status_t;
    rocprofiler_load_counter_definition -> rocprofiler_status_t;
    rocprofiler_query_counter_info -> rocprofiler_status_t;
    rocprofiler_query_counter_instance_count -> rocprofiler_status_t;
    rocprofiler_query_record_counter_id -> rocprofiler_status_t;
    rocprofiler_query_record_dimension_position -> rocprofiler_status_t;
    rocprofiler_sample_device_counting_service -> rocprofiler_status_t;
}

refuse! {
    PC_SAMPLING "PC sampling":
    rocprofiler_configure_pc_sampling_service -> rocprofiler_status_t;
    rocprofiler_get_pc_sampling_instruction_not_issued_reason_name -> *const c_char;
    rocprofiler_get_pc_sampling_instruction_type_name -> *const c_char;
    rocprofiler_query_pc_sampling_agent_configurations -> rocprofiler_status_t;
}

refuse! {
    THREAD_TRACE "thread trace":
    rocprofiler_configure_device_thread_trace_service -> rocprofiler_status_t;
    rocprofiler_configure_dispatch_thread_trace_service -> rocprofiler_status_t;
    rocprofiler_thread_trace_decoder_codeobj_load -> rocprofiler_status_t;
    rocprofiler_thread_trace_decoder_codeobj_unload -> rocprofiler_status_t;
    rocprofiler_thread_trace_decoder_create -> rocprofiler_status_t;
    rocprofiler_thread_trace_decoder_destroy -> ();
    rocprofiler_thread_trace_decoder_info_string -> *const c_char;
    rocprofiler_trace_decode -> rocprofiler_status_t;
}

/// Tells the OpenMP runtime that the host is no OMPT tool.
#[unsafe(no_mangle)]
pub extern "C" fn rocprofiler_ompt_start_tool(_version: u32, _text: *const c_char) -> *mut c_void {
    const _: functions::rocprofiler_ompt_start_tool = rocprofiler_ompt_start_tool;
    static OPENMP: Notice = Notice(AtomicBool::new(false));
    OPENMP.give("rocprofiler_ompt_start_tool", "OpenMP tracing");
    ptr::null_mut()
}

export! {
    fn rocprofiler_ompt_is_initialized(status: *mut i32) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set(0)
    }

    fn rocprofiler_ompt_is_finalized(status: *mut i32) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set(0)
    }
}
