//! Reports the entry and the exit of one call, to plain callbacks and buffers.
//!
//! This is the path that most traced calls take. It does not allocate or lock, and writes to
//! nothing that another reporting thread reads. Calls that need more go to [`super::elaborate`].

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::slice;

use roctap_plugin_api::abi::*;
use roctap_support::clock;

use super::elaborate;
use super::operation::{Operation, Route};
use crate::thread::{self, Frame, Thread};
use crate::tracing::listeners::{Buffered, Callback, Listener, Listeners, MAX_CALLBACKS};
use crate::tracing::record::{self, CallRecord};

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
    unsafe {
        if listeners.is_elaborate {
            elaborate::trace(payload, instance, operation, listeners)
        } else if listeners.callbacks.is_empty() {
            Call::<0>::run(payload, instance, operation, listeners)
        } else {
            Call::<MAX_CALLBACKS>::run(payload, instance, operation, listeners)
        }
    }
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
        thread.frame.set(operation.frame(correlation_id, route, outer));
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
            _ if N == 0 => &[],
            // SAFETY: `run` was given listeners that suit `N`.
            only if N == 1 => slice::from_ref(unsafe { only.as_ref().unwrap_unchecked() }),
            _ => &self.listeners.callbacks,
        }
    }

    #[inline(always)]
    fn buffers(&self) -> &'static [Listener<Buffered>] {
        if N == 1 { &[] } else { &self.listeners.buffers }
    }

    #[inline(always)]
    fn is_timed(&self) -> bool {
        N == 0 || !self.buffers().is_empty()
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
            kind: self.operation.labels.callback,
            operation: self.operation.id,
            phase,
            payload: self.payload,
        }
    }

    #[inline(always)]
    fn enter(&mut self, thread: &Thread) {
        self.notify(thread, ROCPROFILER_CALLBACK_PHASE_ENTER);
        if self.is_timed() {
            self.start_ns.write(clock::now_ns());
        }
    }

    #[inline(always)]
    fn exit(&mut self, thread: &Thread) {
        let _in_tool = thread.leave_program();
        // This orders the records, so it must not be read ahead of a wait for another thread.
        let end_ns = if self.is_timed() { clock::ordered_now_ns() } else { 0 };
        // A record follows its exit callbacks, unless they may pop the first id ever pushed.
        let is_early = N > 1 && self.buffers().iter().any(|to| !to.context.gate.is_clear());
        if is_early {
            self.buffers().iter().for_each(|listener| self.append_slowly(thread, listener, end_ns));
        }
        self.notify(thread, ROCPROFILER_CALLBACK_PHASE_EXIT);
        for listener in if is_early { &[] } else { self.buffers() } {
            let record = || self.buffered(thread, listener, end_ns);
            if !(listener.context.gate.is_clear()
                && listener.target.buffer.try_append(thread, end_ns, record))
            {
                self.append_slowly(thread, listener, end_ns);
            }
        }
        // Field by field, which takes two instructions fewer than a copy of the whole.
        let Frame { correlation_id, launcher_id, route } = self.outer;
        thread.frame.set(Frame { correlation_id, launcher_id, route });
    }

    #[inline(always)]
    fn notify(&mut self, thread: &Thread, phase: rocprofiler_callback_phase_t) {
        for (at, callback) in (0..N).zip(self.callbacks()) {
            if phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
                self.user_data[at].write(Default::default());
            }
            if callback.context.gate.is_clear() {
                callback.call_now(self.record(thread, phase), self.user_data[at].as_mut_ptr());
            } else {
                self.notify_slowly(at, phase);
            }
        }
    }

    /// For a context that was closed, or began to use external ids, after the call had begun.
    #[cold]
    #[inline(never)]
    fn notify_slowly(&mut self, at: usize, phase: rocprofiler_callback_phase_t) {
        let (callback, mut record) = (self.callbacks()[at], self.record(thread::current(), phase));
        record.correlation_id.external.value = callback.context.external.pushed(record.thread_id);
        callback.call(record, self.user_data[at].as_mut_ptr());
    }

    #[inline(always)]
    fn buffered(&self, thread: &Thread, listener: &Listener<Buffered>, end_ns: u64) -> CallRecord {
        let call = self.record(thread, ROCPROFILER_CALLBACK_PHASE_EXIT);
        // SAFETY: `enter` wrote it, having seen the same buffers.
        let times = [unsafe { self.start_ns.assume_init() }, end_ns];
        record::of_call(
            listener.target.kind,
            call.operation,
            call.correlation_id,
            times,
            call.thread_id,
        )
    }

    #[cold]
    #[inline(never)]
    fn append_slowly(&self, thread: &Thread, listener: &Listener<Buffered>, end_ns: u64) {
        let mut record = self.buffered(thread, listener, end_ns);
        record.correlation_id.external.value = listener.context.external.pushed(record.thread_id);
        listener.target.buffer.append(thread, end_ns, record);
    }

    #[cold]
    #[inline(never)]
    fn exit_unwinding(&mut self) {
        self.exit(thread::current());
    }
}
