//! Reports the entry and the exit of one call.
//!
//! This is the path that every traced call takes. It does not allocate or lock, and unless a tool
//! has a buffer it writes to nothing that another thread reads.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::slice;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{HSA_CORE, MARKER_CORE, Table};
use roctap_support::clock;

use super::wrappers::INSTANCES;
use crate::gpu;
use crate::thread::{self, Frame, Thread};
use crate::tracing::buffer::Buffer;
use crate::tracing::listeners::{self, Callback, Listener, Listeners, MAX_CALLBACKS, Published};

/// Makes the real call, given the wrapper's payload and the instance of its table.
type Proceed = unsafe extern "C-unwind" fn(*mut c_void, usize);

/// What is fixed about an operation.
#[repr(C)]
pub struct Operation {
    callback_kind: rocprofiler_callback_tracing_kind_t,
    id: rocprofiler_tracing_operation_t,
    buffer_kind: rocprofiler_buffer_tracing_kind_t,
    is_hsa: bool,
    listeners: &'static Published,
    /// Through the first instance of its table.
    route: Route,
    proceed: Proceed,
}

impl Operation {
    pub const fn new(table: &Table, index: usize, proceed: Proceed) -> Self {
        Self {
            callback_kind: table.callback_kind,
            id: (index - table.first) as i32,
            buffer_kind: table.buffer_kind,
            is_hsa: HSA_CORE.first <= index && index < MARKER_CORE.first,
            listeners: &listeners::CURRENT[index],
            route: Route((index + 1) * INSTANCES),
            proceed,
        }
    }
}

/// An operation and the instance of its table that a call came through. The default is none.
#[derive(Clone, Copy, Default)]
pub struct Route(usize);

impl Route {
    #[inline(always)]
    fn new(operation: &Operation, instance: usize) -> Self {
        Self(operation.route.0 + instance)
    }

    /// Whether this is the same call again, seen by a second table on its way to the runtime.
    #[inline(always)]
    fn repeats(self, outer: Self) -> bool {
        (1..INSTANCES).contains(&(self.0 ^ outer.0))
    }
}

/// Makes a wrapper's call, and reports it to whoever listens.
///
/// # Safety
/// `payload` and `instance` are what the operation's `proceed` expects.
#[inline(never)]
pub unsafe extern "C-unwind" fn trace(
    payload: *mut c_void,
    instance: usize,
    operation: &'static Operation,
) {
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        match operation.listeners.get() {
            Some(listeners) if listeners.only_callback.is_some() => {
                Call::<1>::run(payload, instance, operation, listeners)
            }
            Some(listeners) => trace_for_many(payload, instance, operation, listeners),
            None => (operation.proceed)(payload, instance),
        }
    }
}

#[inline(never)]
unsafe extern "C-unwind" fn trace_for_many(
    payload: *mut c_void,
    instance: usize,
    operation: &'static Operation,
    listeners: &'static Listeners,
) {
    // SAFETY: the arguments are those of `trace`, and no topic has more callbacks.
    unsafe { Call::<MAX_CALLBACKS>::run(payload, instance, operation, listeners) }
}

/// A call with up to `N` callbacks. With `N` of 1, that callback is all there is to serve.
struct Call<const N: usize> {
    operation: &'static Operation,
    listeners: &'static Listeners,
    payload: *mut c_void,
    correlation_id: u64,
    outer: Frame,
    start_ns: MaybeUninit<u64>,
    user_data: [MaybeUninit<rocprofiler_user_data_t>; N],
}

/// Reports the exit when the runtime throws, or its thread is cancelled.
struct ExitOnDrop<'a, const N: usize>(&'a mut Call<N>);

impl<const N: usize> Drop for ExitOnDrop<'_, N> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.exit_unwinding();
    }
}

impl<const N: usize> Call<N> {
    /// # Safety
    /// As for [`trace`], and `listeners` suits `N`.
    #[inline(always)]
    unsafe fn run(
        payload: *mut c_void,
        instance: usize,
        operation: &'static Operation,
        listeners: &'static Listeners,
    ) {
        // SAFETY: the caller vouches for the arguments.
        let proceed = |payload| unsafe { (operation.proceed)(payload, instance) };
        let thread = thread::current();
        let (outer, route) = (thread.frame.get(), Route::new(operation, instance));
        if thread.is_in_tool() || route.repeats(outer.route) {
            std::hint::cold_path();
            return proceed(payload);
        }
        let in_tool = thread.leave_program();
        let correlation_id = thread.new_correlation_id();
        let launcher_id = if operation.is_hsa { outer.launcher_id } else { correlation_id };
        thread.frame.set(Frame { correlation_id, launcher_id, route });
        let (start_ns, user_data) = (MaybeUninit::uninit(), [const { MaybeUninit::uninit() }; N]);
        let mut call =
            Self { operation, listeners, payload, correlation_id, outer, start_ns, user_data };
        call.enter(thread);
        drop(in_tool);

        let on_unwind = ExitOnDrop(&mut call);
        proceed(on_unwind.0.payload);
        std::mem::forget(on_unwind);
        call.exit(thread);
    }

    #[inline(always)]
    fn callbacks(&self) -> &'static [Listener<Callback>] {
        match &self.listeners.only_callback {
            // SAFETY: `run` was given listeners that suit `N`.
            only if N == 1 => slice::from_ref(unsafe { only.as_ref().unwrap_unchecked() }),
            _ => &self.listeners.callbacks,
        }
    }

    #[inline(always)]
    fn buffers(&self) -> &'static [Listener<&'static Buffer>] {
        if N == 1 { &[] } else { &self.listeners.buffers }
    }

    #[inline(always)]
    fn record(
        &self,
        thread: &Thread,
        phase: rocprofiler_callback_phase_t,
    ) -> rocprofiler_callback_tracing_record_t {
        let (internal, ancestor) = (self.correlation_id, self.outer.correlation_id);
        rocprofiler_callback_tracing_record_t {
            context_id: Default::default(),
            thread_id: thread.id.get(),
            correlation_id: rocprofiler_correlation_id_t {
                internal,
                ancestor,
                ..Default::default()
            },
            kind: self.operation.callback_kind,
            operation: self.operation.id,
            phase,
            payload: self.payload,
        }
    }

    #[inline(always)]
    fn enter(&mut self, thread: &Thread) {
        let record = self.record(thread, ROCPROFILER_CALLBACK_PHASE_ENTER);
        for (callback, user_data) in self.callbacks().iter().zip(&mut self.user_data) {
            callback.call(record, user_data.write(Default::default()));
        }
        if !self.buffers().is_empty() {
            self.start_ns.write(clock::now_ns());
        }
    }

    #[inline(always)]
    fn exit(&mut self, thread: &Thread) {
        let _in_tool = thread.leave_program();
        let record = self.record(thread, ROCPROFILER_CALLBACK_PHASE_EXIT);
        if !self.buffers().is_empty() {
            let buffered = rocprofiler_buffer_tracing_hip_api_record_t {
                size: size_of::<rocprofiler_buffer_tracing_hip_api_record_t>() as u64,
                kind: self.operation.buffer_kind,
                operation: record.operation,
                correlation_id: record.correlation_id,
                // SAFETY: `enter` wrote it, having seen the same buffers.
                start_timestamp: unsafe { self.start_ns.assume_init() },
                end_timestamp: clock::now_ns(),
                thread_id: record.thread_id,
            };
            self.buffers().iter().for_each(|buffer| buffer.target.append(&buffered));
        }
        for (callback, user_data) in self.callbacks().iter().zip(&mut self.user_data) {
            callback.call(record, user_data.as_mut_ptr());
        }
        thread.frame.set(self.outer);
        if N > 1 && self.listeners.hands_over_kernels {
            gpu::hand_over_kernels();
        }
    }

    #[cold]
    #[inline(never)]
    fn exit_unwinding(&mut self) {
        self.exit(thread::current());
    }
}
