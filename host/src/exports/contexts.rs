//! Contexts, their services and their buffers.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;

use super::{INVALID_ARGUMENT, Out, export, list};
use crate::sync::Opaque;
use crate::tracing::context::{self, Context};
use crate::tracing::domain::Domain;
use crate::tracing::listeners::{Buffered, Callback};
use crate::tracing::routing::Target;
use crate::tracing::{buffer, courier};
use crate::{gpu, tools};

export! {
    fn rocprofiler_create_context(id: *mut rocprofiler_context_id_t) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(id) }?.set(context::create()?)
    }

    fn rocprofiler_start_context(id: rocprofiler_context_id_t) {
        context::find(id)?.start()
    }

    fn rocprofiler_stop_context(id: rocprofiler_context_id_t) {
        context::find(id).map(Context::stop)
    }

    fn rocprofiler_context_is_active(id: rocprofiler_context_id_t, status: *mut i32) {
        let is_started = context::find(id).map(Context::is_started);
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set((is_started == Ok(true)).into())?;
        is_started.map(drop)
    }

    fn rocprofiler_context_is_valid(id: rocprofiler_context_id_t, status: *mut i32) {
        let found = context::find(id);
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set(found.is_ok().into())?;
        found.map(drop)
    }

    fn rocprofiler_configure_callback_tracing_service(
        id: rocprofiler_context_id_t,
        kind: rocprofiler_callback_tracing_kind_t,
        operations: *const rocprofiler_tracing_operation_t,
        operation_count: usize,
        callback: rocprofiler_callback_tracing_cb_t,
        data: *mut c_void,
    ) {
        tools::starting_tool()?;
        let context = context::find(id)?;
        // SAFETY: the tool's array.
        let operations = unsafe { list(operations, operation_count) }?;
        let target = Target::Callback(Callback::new(callback.ok_or(INVALID_ARGUMENT)?, Opaque(data)));
        context.add_service(Domain::of_callback_kind(kind)?, operations, target)
    }

    fn rocprofiler_configure_buffer_tracing_service(
        id: rocprofiler_context_id_t,
        kind: rocprofiler_buffer_tracing_kind_t,
        operations: *const rocprofiler_tracing_operation_t,
        operation_count: usize,
        buffer: rocprofiler_buffer_id_t,
    ) {
        tools::starting_tool()?;
        let context = context::find(id)?;
        // SAFETY: the tool's array.
        let operations = unsafe { list(operations, operation_count) }?;
        let domain = Domain::of_buffer_kind(kind)?;
        context.add_service(domain, operations, Target::Buffer(Buffered { buffer: buffer::find(buffer)?, kind }))
    }

    fn rocprofiler_create_buffer(
        context: rocprofiler_context_id_t,
        bytes: usize,
        watermark_bytes: usize,
        policy: rocprofiler_buffer_policy_t,
        callback: rocprofiler_buffer_tracing_cb_t,
        data: *mut c_void,
        id: *mut rocprofiler_buffer_id_t,
    ) {
        tools::starting_tool()?;
        let context = context::find(context)?;
        let is_lossless = match policy {
            ROCPROFILER_BUFFER_POLICY_LOSSLESS => true,
            ROCPROFILER_BUFFER_POLICY_DISCARD | ROCPROFILER_BUFFER_POLICY_NONE => false,
            _ => return Err(INVALID_ARGUMENT),
        };
        let (callback, data) = (callback.ok_or(INVALID_ARGUMENT)?, Opaque(data));
        let options = buffer::Options { context, bytes, watermark_bytes, is_lossless, callback, data };
        // SAFETY: the tool's pointer.
        unsafe { Out::required(id) }?.set(buffer::create(options)?)
    }

    fn rocprofiler_flush_buffer(id: rocprofiler_buffer_id_t) {
        let buffer = buffer::find(id)?;
        gpu::catch_up();
        buffer.flush()
    }

    fn rocprofiler_destroy_buffer(id: rocprofiler_buffer_id_t) {
        buffer::find(id)?.destroy()
    }

    fn rocprofiler_create_callback_thread(id: *mut rocprofiler_callback_thread_t) {
        tools::unless_started()?;
        // SAFETY: the tool's pointer.
        unsafe { Out::required(id) }?.set(courier::create()?)
    }

    fn rocprofiler_assign_callback_thread(buffer: rocprofiler_buffer_id_t, thread: rocprofiler_callback_thread_t) {
        tools::unless_started()?;
        buffer::find(buffer)?.assign(courier::find(thread)?)
    }
}
