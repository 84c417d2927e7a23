//! External correlation ids.

use std::ffi::{c_char, c_void};

use roctap_plugin_api::abi::*;

use super::{INVALID_ARGUMENT, Out, export, give_name, list};
use crate::sync::Opaque;
use crate::tracing::context;
use crate::{Result, tools};

/// Refuses what no thread can be called. One that has yet to make a traced call is welcome.
fn check_thread(id: rocprofiler_thread_id_t) -> Result {
    const PID_MAX_LIMIT: u64 = 1 << 22;
    (1..=PID_MAX_LIMIT).contains(&id).then_some(()).ok_or(INVALID_ARGUMENT)
}

export! {
    fn rocprofiler_push_external_correlation_id(
        id: rocprofiler_context_id_t,
        thread: rocprofiler_thread_id_t,
        external: rocprofiler_user_data_t,
    ) {
        let context = check_thread(thread).and(context::find(id))?;
        context.use_external_ids();
        context.external.push(thread, external.value);
        Ok(())
    }

    fn rocprofiler_pop_external_correlation_id(
        id: rocprofiler_context_id_t,
        thread: rocprofiler_thread_id_t,
        external: *mut rocprofiler_user_data_t,
    ) {
        let value = check_thread(thread).and(context::find(id))?.external.pop(thread);
        // SAFETY: the tool's pointer.
        unsafe { Out::set_if_given(external, rocprofiler_user_data_t { value }) };
        Ok(())
    }

    fn rocprofiler_configure_external_correlation_id_request_service(
        id: rocprofiler_context_id_t,
        kinds: *const rocprofiler_external_correlation_id_request_kind_t,
        kind_count: usize,
        callback: rocprofiler_external_correlation_id_request_cb_t,
        data: *mut c_void,
    ) {
        tools::starting_tool()?;
        let context = context::find(id)?;
        // SAFETY: the tool's array.
        let kinds = unsafe { list(kinds, kind_count) }?;
        context.external.ask_for(kinds, callback.ok_or(INVALID_ARGUMENT)?, Opaque(data))?;
        context.use_external_ids();
        Ok(())
    }

    fn rocprofiler_query_external_correlation_id_request_kind_name(
        kind: rocprofiler_external_correlation_id_request_kind_t,
        name: *mut *const c_char,
        length: *mut u64,
    ) {
        let found = EXTERNAL_CORRELATION_REQUEST_KIND_NAMES.get(kind as usize).copied();
        // SAFETY: the tool's pointers.
        unsafe { give_name(found.ok_or(ROCPROFILER_STATUS_ERROR_KIND_NOT_FOUND), name, length) }
    }
}
