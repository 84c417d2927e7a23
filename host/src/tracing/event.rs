//! One event on its way to tools, from its first phase to its last record.
//!
//! It keeps the listeners that it began with, each callback's user data and each context's external
//! id. It may move between threads, and dropping it lets its correlation id retire. Every method
//! marks the thread as in a tool and keeps `errno`, and none allocates or locks.

use std::mem::MaybeUninit;

use roctap_plugin_api::abi::*;
use roctap_support::clock;

use super::kind::{Kind, Labels};
use super::listeners::{Buffered, Listener, Listeners, MAX_CALLBACKS};
use super::origin::Origin;
use super::record::Record;
use super::tags::Tags;
use crate::thread;

/// What most events leave unused comes last.
#[repr(C)]
pub struct Event {
    listeners: &'static Listeners,
    labels: Labels,
    /// A bit for each operation that is part of this event.
    operations: u32,
    origin: Origin,
    /// One word for each callback, which it carries from the start of the event to its end.
    user_data: [MaybeUninit<rocprofiler_user_data_t>; MAX_CALLBACKS],
    tags: Tags,
}

impl Event {
    /// How many bytes at its end an event without external ids leaves alone.
    pub const IDLE_BYTES: usize = Tags::IDLE_BYTES;

    /// `None` if nobody wants the operation, or if `origin` gives none.
    pub fn begin(
        kind: Kind,
        operation: u32,
        origin: impl FnOnce() -> Option<Origin>,
    ) -> Option<Self> {
        let mut event = None;
        Self::begin_in(&mut event, kind, operation, origin);
        event
    }

    /// Like [`Self::begin`], for frequent events. One is large, and moving it costs more than making it.
    pub fn begin_in(
        place: &mut Option<Self>,
        kind: Kind,
        operation: u32,
        origin: impl FnOnce() -> Option<Origin>,
    ) -> Option<&mut Self> {
        // A kernel's operations are the stages of one event.
        let operations = if kind == Kind::Kernels { u32::MAX } else { 1 << operation };
        let listeners = kind.listeners()?;
        listeners.contexts(operations).next()?;
        Some(Self::new_in(place, listeners, kind.labels(), operation, operations, origin()?))
    }

    /// An API call, which is a topic of its own.
    pub fn begin_call<'a>(
        place: &'a mut Option<Self>,
        listeners: &'static Listeners,
        labels: Labels,
        operation: u32,
        origin: Origin,
    ) -> &'a mut Self {
        Self::new_in(place, listeners, labels, operation, u32::MAX, origin)
    }

    fn new_in<'a>(
        place: &'a mut Option<Self>,
        listeners: &'static Listeners,
        labels: Labels,
        operation: u32,
        operations: u32,
        origin: Origin,
    ) -> &'a mut Self {
        *place = None;
        let event = place.get_or_insert_with(|| {
            let (user_data, tags) = ([const { MaybeUninit::uninit() }; _], Tags::default());
            Self { listeners, labels, operations, origin, user_data, tags }
        });
        event.user_data[..listeners.callbacks.len()].fill(MaybeUninit::zeroed());
        let Origin { thread_id, correlation_id, ref ticket, ref mut tags, .. } = event.origin;
        ticket.iter().for_each(|ticket| ticket.make_known());
        tags.take().inspect(|parcel| event.tags = parcel.tags);
        if event.may_have_tags() {
            let _in_tool = thread::current().enter_tool();
            event.tags.note(listeners.contexts(operations), thread_id);
            event.tags.request(thread_id, labels.request, operation, correlation_id);
        }
        event
    }

    #[inline]
    fn may_have_tags(&self) -> bool {
        self.listeners.contexts(self.operations).any(|context| context.gate.has_detour())
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Reports one phase to the callbacks that want the operation.
    pub fn notify<P>(
        &mut self,
        operation: u32,
        phase: rocprofiler_callback_phase_t,
        payload: *mut P,
    ) {
        let _in_tool = thread::current().enter_tool();
        for (at, callback) in self.listeners.callbacks.iter().enumerate() {
            if callback.wants(operation) {
                let record = rocprofiler_callback_tracing_record_t {
                    context_id: callback.context.id,
                    thread_id: self.origin.thread_id,
                    correlation_id: self.correlation(callback),
                    kind: self.labels.callback,
                    operation: operation as i32,
                    phase,
                    payload: payload.cast(),
                };
                callback.call(record, self.user_data[at].as_mut_ptr());
            }
        }
        if phase == ROCPROFILER_CALLBACK_PHASE_ENTER && self.may_have_tags() {
            let contexts = self.listeners.contexts(self.operations);
            self.tags.update(contexts, self.labels.request);
        }
    }

    pub fn has_buffers(&self) -> bool {
        !self.listeners.buffers.is_empty()
    }

    /// Appends a record to each buffer that wants the operation. Its ids differ between contexts.
    pub fn append<R: Record>(
        &self,
        operation: u32,
        record: impl Fn(rocprofiler_correlation_id_t) -> R,
    ) {
        self.append_by_kind(operation, |_, ids| Some(record(ids)));
    }

    /// Like [`Self::append`], where the kind that a buffer asked for decides whether it gets one.
    pub fn append_by_kind<R: Record>(
        &self,
        operation: u32,
        record: impl Fn(rocprofiler_buffer_tracing_kind_t, rocprofiler_correlation_id_t) -> Option<R>,
    ) {
        append_to(self.listeners, operation, |to| record(to.target.kind, self.correlation(to)));
    }

    fn correlation<T>(&self, listener: &Listener<T>) -> rocprofiler_correlation_id_t {
        rocprofiler_correlation_id_t {
            internal: self.origin.correlation_id,
            external: rocprofiler_user_data_t { value: self.tags.get(listener.context) },
            ancestor: self.origin.ancestor_id,
        }
    }
}

/// The form that the records of kernels and copies hold.
pub fn without_ancestor(ids: rocprofiler_correlation_id_t) -> rocprofiler_async_correlation_id_t {
    rocprofiler_async_correlation_id_t { internal: ids.internal, external: ids.external }
}

/// Appends a record that has no correlation id to each buffer that wants the operation.
pub fn append_uncorrelated<R: Record>(kind: Kind, operation: u32, record: &R) {
    kind.listeners().inspect(|listeners| append_to(listeners, operation, |_| Some(*record)));
}

fn append_to<R: Record>(
    listeners: &Listeners,
    operation: u32,
    record: impl Fn(&Listener<Buffered>) -> Option<R>,
) {
    let thread = thread::current();
    let _in_tool = thread.enter_tool();
    for listener in listeners.buffers.iter().filter(|listener| listener.wants(operation)) {
        if let Some(record) = record(listener) {
            listener.target.buffer.append(thread, clock::ordered_now_ns(), record);
        }
    }
}
