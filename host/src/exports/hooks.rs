//! Notice of the runtimes' tables, and of the host's own threads.

use std::ffi::{c_char, c_void};

use roctap_plugin_api::abi::*;

use super::{INVALID_ARGUMENT, export, give_name};
use crate::intercept::hooks;
use crate::sync::Opaque;
use crate::tools::{self, thread_hooks};
use crate::tracing::context;

/// A set of bits up to `last`. AMD's host reads an empty one as all of them.
fn bits(set: i32, last: u32) -> u32 {
    if set == 0 { 2 * last - 1 } else { set as u32 & (2 * last - 1) }
}

export! {
    fn rocprofiler_at_intercept_table_registration(
        callback: rocprofiler_intercept_library_cb_t,
        libraries: i32,
        data: *mut c_void,
    ) {
        let tool = tools::unless_started()?;
        let tables = bits(libraries, ROCPROFILER_TABLE_LAST);
        let callback = callback.filter(|_| tables != 0).ok_or(INVALID_ARGUMENT)?;
        for (table, library) in [(ROCPROFILER_ROCDECODE_TABLE, "rocDecode"), (ROCPROFILER_ROCJPEG_TABLE, "rocJPEG")] {
            if libraries as u32 & table != 0 {
                context::warn_not_intercepted(library);
            }
        }
        hooks::add(hooks::Hook { callback, tables, data: Opaque(data), tool });
        Ok(())
    }

    fn rocprofiler_query_intercept_table_name(
        table: rocprofiler_intercept_table_t,
        name: *mut *const c_char,
        length: *mut u64,
    ) {
        let found = match table {
            ROCPROFILER_HSA_TABLE => Ok(c"HSA"),
            ROCPROFILER_HIP_RUNTIME_TABLE => Ok(c"HIP (runtime)"),
            ROCPROFILER_HIP_COMPILER_TABLE => Ok(c"HIP (compiler)"),
            ROCPROFILER_MARKER_CORE_TABLE => Ok(c"MARKER (ROCTx)"),
            ROCPROFILER_MARKER_CONTROL_TABLE => Ok(c"MARKER (ROCTx Control)"),
            ROCPROFILER_MARKER_NAME_TABLE => Ok(c"MARKER (ROCTx Name)"),
            ROCPROFILER_RCCL_TABLE => Ok(c"RCCL"),
            ROCPROFILER_ROCDECODE_TABLE => Ok(c"rocDecode"),
            ROCPROFILER_ROCJPEG_TABLE => Ok(c"rocJPEG"),
            _ => Err(ROCPROFILER_STATUS_ERROR_KIND_NOT_FOUND),
        };
        // SAFETY: the tool's pointers.
        unsafe { give_name(found, name, length) }
    }

    fn rocprofiler_at_internal_thread_create(
        before: rocprofiler_internal_thread_library_cb_t,
        after: rocprofiler_internal_thread_library_cb_t,
        libraries: i32,
        data: *mut c_void,
    ) {
        // No runtime tells a host of its threads, so only the host's own can be reported.
        if bits(libraries, ROCPROFILER_LIBRARY_LAST) & ROCPROFILER_LIBRARY != 0 {
            let tool = tools::starting_tool().ok();
            thread_hooks::add(thread_hooks::Hook { before, after, data: Opaque(data), tool });
        }
        Ok(())
    }
}
