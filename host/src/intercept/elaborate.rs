//! Reports a call that needs more than plain callbacks and records: external ids, retirement,
//! records with arguments, derived events, or a look for finished kernels.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_support::clock;

use super::operation::{Operation, Route};
use super::{ranges, streams};
use crate::gpu;
use crate::thread::{self, Frame, Thread};
use crate::tracing::domain::table_with_arguments;
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::listeners::Listeners;
use crate::tracing::origin::Origin;
use crate::tracing::record;

/// The operations that a kind of event is derived from. Some must be followed even while no
/// context that wants the events is started.
pub fn sources_of(kind: Kind, is_started: bool) -> impl Iterator<Item = usize> {
    let ranges = (kind == Kind::Ranges).then(ranges::sources);
    let streams = (kind == Kind::Streams).then(|| streams::sources(is_started));
    ranges.into_iter().flatten().chain(streams.into_iter().flatten())
}

/// # Safety
/// `payload` and `instance` are what the operation's `proceed` expects.
#[inline(never)]
pub unsafe extern "C-unwind" fn trace(
    payload: *mut c_void,
    instance: usize,
    operation: &'static Operation,
    listeners: &'static Listeners,
) {
    let (thread, route) = (thread::current(), Route::new(operation, instance));
    // SAFETY: the caller vouches for the arguments.
    let proceed = || unsafe { (operation.proceed)(payload, instance) };
    if thread.is_in_tool() || route.repeats(thread.frame.get().route) {
        return proceed();
    }
    let call = || {
        let _call = Call::enter(thread, operation, route, listeners, payload);
        proceed();
    };
    // SAFETY: an operation feeds only the kind whose sources it is among, and this is its payload.
    unsafe {
        match listeners.feeds {
            Some(Kind::Ranges) => ranges::around(thread, operation.index(), payload.cast(), call),
            Some(_) => streams::around(thread, operation.index(), payload.cast(), call),
            None => call(),
        }
    }
}

/// An open call. Its exit is reported when it is dropped, even if the runtime throws.
struct Call {
    thread: &'static Thread,
    operation: &'static Operation,
    listeners: &'static Listeners,
    payload: *mut c_void,
    outer: Frame,
    /// `None` if the call is followed only for the sake of other events.
    event: Option<Event>,
    start_ns: u64,
}

impl Call {
    #[inline(always)]
    fn enter(
        thread: &'static Thread,
        operation: &'static Operation,
        route: Route,
        listeners: &'static Listeners,
        payload: *mut c_void,
    ) -> Self {
        let _in_tool = thread.leave_program();
        let outer = thread.frame.get();
        let mut call =
            Self { thread, operation, listeners, payload, outer, event: None, start_ns: 0 };
        if !listeners.has_audience() {
            thread.frame.set(Frame { route, ..outer });
            return call;
        }
        let (origin, id) = (Origin::new(thread), operation.id as u32);
        thread.frame.set(operation.frame(origin.correlation_id, route, outer));
        thread.tickets.borrow_mut().hold(&origin.ticket);
        let event = Event::begin_call(&mut call.event, listeners, operation.labels, id, origin);
        event.notify(id, ROCPROFILER_CALLBACK_PHASE_ENTER, payload);
        if event.has_buffers() {
            call.start_ns = clock::now_ns();
        }
        call
    }

    fn append(&self, event: &Event, end_ns: u64) {
        let (id, times) = (self.operation.id, [self.start_ns, end_ns]);
        let has_arguments = |kind| table_with_arguments(kind).is_some();
        let plain = |kind, ids| record::of_call(kind, id, ids, times, event.origin().thread_id);
        event.append_by_kind(id as u32, |kind, ids| {
            (!has_arguments(kind)).then(|| plain(kind, ids))
        });
        event.append_by_kind(id as u32, |kind, ids| {
            // SAFETY: only HIP's operations have such records, so the payload is HIP's.
            has_arguments(kind).then(|| unsafe {
                record::WithArguments::new(plain(kind, ids), self.payload.cast())
            })
        });
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let _in_tool = self.thread.leave_program();
        let end_ns =
            self.event.as_ref().filter(|event| event.has_buffers()).map(|_| clock::now_ns());
        if let Some(event) = &mut self.event {
            event.notify(self.operation.id as u32, ROCPROFILER_CALLBACK_PHASE_EXIT, self.payload);
            self.thread.tickets.borrow_mut().release(&event.origin().ticket);
        }
        self.event.as_ref().zip(end_ns).inspect(|&(event, end_ns)| self.append(event, end_ns));
        self.event = None;
        self.thread.frame.set(self.outer);
        if self.listeners.hands_over_kernels {
            gpu::hand_over_kernels();
        }
    }
}
