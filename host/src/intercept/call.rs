//! Reports the entry and the exit of one call.
//!
//! This is the path that every traced call takes. It does not allocate, lock or write to anything
//! that another thread reads.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{HSA_CORE, MARKER_CORE, Table};

use super::wrappers::INSTANCES;
use crate::thread::{self, Frame, Thread};
use crate::tracing::listeners::{self, Listeners, UserData};
use crate::{clock, gpu};

/// What a record says of an operation.
pub struct Operation {
    callback_kind: rocprofiler_callback_tracing_kind_t,
    id: rocprofiler_tracing_operation_t,
    buffer_kind: rocprofiler_buffer_tracing_kind_t,
    is_hsa: bool,
}

impl Operation {
    pub const fn new(table: &Table, index: usize) -> Self {
        Self {
            callback_kind: table.callback_kind,
            id: (index - table.first) as i32,
            buffer_kind: table.buffer_kind,
            is_hsa: HSA_CORE.first <= index && index < MARKER_CORE.first,
        }
    }
}

/// An operation and the instance of its table that a call came through. The default is none.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Route(usize);

impl Route {
    #[inline(always)]
    pub fn new(index: usize, instance: usize) -> Self {
        Self((index + 1) * INSTANCES + instance)
    }

    #[inline(always)]
    fn topic(self) -> usize {
        self.0 / INSTANCES - 1
    }

    /// Whether this is the same call again, seen by a second table on its way to the runtime.
    #[inline(always)]
    fn repeats(self, outer: Self) -> bool {
        (1..INSTANCES).contains(&(self.0 ^ outer.0))
    }
}

/// Lives on the wrapper's stack. Dropping it reports the exit, if the entry was reported.
pub struct Call {
    thread: Option<&'static Thread>,
    open: MaybeUninit<Open>,
    start_ns: MaybeUninit<u64>,
    user_data: UserData,
}

#[derive(Clone, Copy)]
struct Open {
    listeners: &'static Listeners,
    operation: &'static Operation,
    payload: *mut c_void,
    correlation_id: u64,
    outer: Frame,
}

impl Open {
    #[inline(always)]
    fn correlation(&self) -> rocprofiler_correlation_id_t {
        let (internal, ancestor) = (self.correlation_id, self.outer.correlation_id);
        rocprofiler_correlation_id_t { internal, ancestor, ..Default::default() }
    }

    #[inline(always)]
    fn record(
        &self,
        thread: &Thread,
        phase: rocprofiler_callback_phase_t,
    ) -> rocprofiler_callback_tracing_record_t {
        rocprofiler_callback_tracing_record_t {
            context_id: Default::default(),
            thread_id: thread.id.get(),
            correlation_id: self.correlation(),
            kind: self.operation.callback_kind,
            operation: self.operation.id,
            phase,
            payload: self.payload,
        }
    }
}

impl Call {
    #[inline(always)]
    pub fn idle() -> Self {
        let user_data = [const { MaybeUninit::uninit() }; _];
        Self {
            thread: None,
            open: MaybeUninit::uninit(),
            start_ns: MaybeUninit::uninit(),
            user_data,
        }
    }

    #[inline(never)]
    pub extern "C" fn enter(
        &mut self,
        operation: &'static Operation,
        route: Route,
        payload: *mut c_void,
    ) {
        let Some(listeners) = listeners::current(route.topic()) else { return };
        let thread = thread::current();
        let outer = thread.frame.get();
        if thread.is_in_tool() || route.repeats(outer.route) {
            return;
        }
        let _in_tool = thread.enter_tool();
        let correlation_id = thread.new_correlation_id();
        let is_plumbing = operation.is_hsa && outer.launcher_id != 0;
        let launcher_id = if is_plumbing { outer.launcher_id } else { correlation_id };
        thread.frame.set(Frame { correlation_id, launcher_id, route });
        self.thread = Some(thread);
        let open = self.open.write(Open { listeners, operation, payload, correlation_id, outer });

        for (callback, user_data) in listeners.callbacks.iter().zip(&mut self.user_data) {
            callback.call(
                open.record(thread, ROCPROFILER_CALLBACK_PHASE_ENTER),
                user_data.write(Default::default()),
            );
        }
        if !listeners.buffers.is_empty() {
            self.start_ns.write(clock::now_ns());
        }
    }

    #[inline(never)]
    extern "C" fn exit(&mut self) {
        let Some(thread) = self.thread else { return };
        // SAFETY: `enter` wrote it when it set the thread.
        let open = unsafe { self.open.assume_init_ref() };
        let _in_tool = thread.enter_tool();
        if !open.listeners.buffers.is_empty() {
            // SAFETY: `enter` wrote it, having seen the same buffers.
            append_record(open, thread, unsafe { self.start_ns.assume_init() });
        }
        for (callback, user_data) in open.listeners.callbacks.iter().zip(&mut self.user_data) {
            callback
                .call(open.record(thread, ROCPROFILER_CALLBACK_PHASE_EXIT), user_data.as_mut_ptr());
        }
        thread.frame.set(open.outer);
        if open.listeners.hands_over_kernels {
            gpu::hand_over_kernels();
        }
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        self.exit();
    }
}

#[inline(never)]
fn append_record(open: &Open, thread: &Thread, start_ns: u64) {
    let record = rocprofiler_buffer_tracing_hip_api_record_t {
        size: size_of::<rocprofiler_buffer_tracing_hip_api_record_t>() as u64,
        kind: open.operation.buffer_kind,
        operation: open.operation.id,
        correlation_id: open.correlation(),
        start_timestamp: start_ns,
        end_timestamp: clock::now_ns(),
        thread_id: thread.id.get(),
    };
    open.listeners.buffers.iter().for_each(|buffer| buffer.target.append(&record));
}
