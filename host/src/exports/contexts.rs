//! Contexts, their services and their buffers.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;

use super::{INVALID_ARGUMENT, Out, export};
use crate::sync::Opaque;
use crate::tracing::context::{self, Target};
use crate::tracing::domain::Domain;
use crate::tracing::listeners::Callback;
use crate::tracing::{buffer, courier};
use crate::{Result, gpu};

/// # Safety
/// `operations` is null, which means all of them, or points to `count` ids.
unsafe fn operation_list<'a>(operations: *const i32, count: usize) -> Result<&'a [i32]> {
    match (operations.is_null(), count) {
        (_, 0) => Ok(&[]),
        (true, _) => Err(INVALID_ARGUMENT),
        // SAFETY: the caller vouches for it.
        (false, _) => Ok(unsafe { std::slice::from_raw_parts(operations, count) }),
    }
}

export! {
    fn rocprofiler_create_context(id: *mut rocprofiler_context_id_t) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(id) }?.set(context::create()?)
    }

    fn rocprofiler_start_context(id: rocprofiler_context_id_t) {
        context::start(id)
    }

    fn rocprofiler_stop_context(id: rocprofiler_context_id_t) {
        context::stop(id)
    }

    fn rocprofiler_context_is_active(id: rocprofiler_context_id_t, status: *mut i32) {
        let is_started = context::is_started(id);
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set((is_started == Ok(true)).into())?;
        is_started.map(drop)
    }

    fn rocprofiler_context_is_valid(id: rocprofiler_context_id_t, status: *mut i32) {
        let owner = context::owner(id);
        // SAFETY: the tool's pointer.
        unsafe { Out::required(status) }?.set(owner.is_ok().into())?;
        owner.map(drop)
    }

    fn rocprofiler_configure_callback_tracing_service(
        id: rocprofiler_context_id_t,
        kind: rocprofiler_callback_tracing_kind_t,
        operations: *const rocprofiler_tracing_operation_t,
        operation_count: usize,
        callback: rocprofiler_callback_tracing_cb_t,
        data: *mut c_void,
    ) {
        // SAFETY: the tool's array.
        let operations = unsafe { operation_list(operations, operation_count) }?;
        let target = Target::Callback(Callback::new(callback.ok_or(INVALID_ARGUMENT)?, Opaque(data)));
        context::add_service(id, Domain::of_callback_kind(kind)?, operations, target)
    }

    fn rocprofiler_configure_buffer_tracing_service(
        id: rocprofiler_context_id_t,
        kind: rocprofiler_buffer_tracing_kind_t,
        operations: *const rocprofiler_tracing_operation_t,
        operation_count: usize,
        buffer: rocprofiler_buffer_id_t,
    ) {
        // SAFETY: the tool's array.
        let operations = unsafe { operation_list(operations, operation_count) }?;
        context::add_service(id, Domain::of_buffer_kind(kind)?, operations, Target::Buffer(buffer::find(buffer)?))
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
        gpu::hand_over_kernels();
        buffer.flush()
    }

    fn rocprofiler_destroy_buffer(id: rocprofiler_buffer_id_t) {
        buffer::find(id)?.destroy()
    }

    fn rocprofiler_create_callback_thread(id: *mut rocprofiler_callback_thread_t) {
        // SAFETY: the tool's pointer.
        unsafe { Out::required(id) }?.set(courier::create()?)
    }

    fn rocprofiler_assign_callback_thread(buffer: rocprofiler_buffer_id_t, thread: rocprofiler_callback_thread_t) {
        buffer::find(buffer)?.assign(courier::find(thread)?)
    }
}
