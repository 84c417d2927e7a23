//! Who listens to each topic right now, as one pointer that a wrapper can test.
//!
//! A set of listeners never changes and is never freed, so an event keeps the set it began with:
//! an exit goes to exactly those who saw the entry. Equal sets are stored once, so starting and
//! stopping contexts does not grow memory.

use std::collections::HashSet;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use roctap_plugin_api::abi::*;

use super::buffer::Buffer;
use super::context::Context;
use super::domain::TOPICS;
use super::kind::Kind;
use crate::sync::{Opaque, Published, Shared};

/// How many started contexts may have a callback on one operation.
pub const MAX_CALLBACKS: usize = 32;

pub type CallbackFn = unsafe extern "C" fn(
    rocprofiler_callback_tracing_record_t,
    *mut rocprofiler_user_data_t,
    *mut c_void,
);

/// A context's subscription to a topic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Listener<T> {
    pub target: T,
    pub context: &'static Context,
    /// A bit for each wanted operation, where a topic has several. Otherwise all are set.
    pub operations: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Callback {
    /// A [`CallbackFn`].
    function: usize,
    data: Opaque,
}

impl Callback {
    pub fn new(function: CallbackFn, data: Opaque) -> Self {
        let (function, data) = crate::tools::shield(function as usize, data);
        Self { function, data }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Buffered {
    pub buffer: &'static Buffer,
    /// A HIP call has two kinds of record, one with its arguments.
    pub kind: rocprofiler_buffer_tracing_kind_t,
}

/// Everyone who listens to a topic, in priority order.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Listeners {
    pub callbacks: Vec<Listener<Callback>>,
    pub buffers: Vec<Listener<Buffered>>,
    /// Finished kernels must be reported before this operation returns.
    pub hands_over_kernels: bool,
    /// The kind of event that is derived from this operation, if a tool wants those.
    pub feeds: Option<Kind>,
    /// Whether a call needs more than plain callbacks and plain records.
    pub is_elaborate: bool,
    /// The one callback, if there is nothing else to do. That case has the shortest path.
    pub only_callback: Option<Listener<Callback>>,
}

/// Each topic's listeners, or null if it has none.
pub static CURRENT: [Published<Listeners>; TOPICS] = [const { Published::none() }; TOPICS];

/// Gives the stored set. `likely` is one that may be equal, as neighbouring topics' mostly are.
#[allow(clippy::mutable_key_type, reason = "contexts and buffers are compared by their fixed ids")]
pub fn publish(
    topic: usize,
    new: &mut Listeners,
    likely: Option<&'static Listeners>,
) -> Option<&'static Listeners> {
    static KNOWN: Shared<Option<HashSet<&'static Listeners>>> = Shared::new(None);
    new.only_callback = match (&*new.callbacks, &*new.buffers, new.is_elaborate) {
        (&[callback], [], false) => Some(callback),
        _ => None,
    };
    let store = || {
        KNOWN.with(|known| {
            let known = known.get_or_insert_default();
            known.get(&*new).copied().unwrap_or_else(|| {
                let stored = &*Box::leak(Box::new(new.clone()));
                known.insert(stored);
                stored
            })
        })
    };
    let stored = (new.has_audience() || new.is_elaborate)
        .then(|| likely.filter(|likely| *likely == new).unwrap_or_else(store));
    CURRENT[topic].set(stored);
    stored
}

impl<T> Listener<T> {
    pub fn wants(&self, operation: u32) -> bool {
        self.operations.wrapping_shr(operation) & 1 != 0
    }
}

impl Listener<Callback> {
    /// Calls the tool unless it has been finalized. The thread must be marked as in a tool.
    pub fn call(
        &self,
        record: rocprofiler_callback_tracing_record_t,
        user_data: *mut rocprofiler_user_data_t,
    ) {
        if !self.context.gate.is_closed() {
            self.call_now(record, user_data);
        }
    }

    /// Like [`Self::call`], for a caller that has just tested the gate.
    #[inline(always)]
    pub fn call_now(
        &self,
        record: rocprofiler_callback_tracing_record_t,
        user_data: *mut rocprofiler_user_data_t,
    ) {
        /// A `CallbackFn` as the machine sees it: the record goes on the stack, after the
        /// registers. The compiler would build the struct and then copy it in wider pieces,
        /// which stalls the processor.
        type Unpacked = unsafe extern "C-unwind" fn(
            *mut rocprofiler_user_data_t,
            Opaque,
            Unused,
            Unused,
            Unused,
            Unused,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            *mut c_void,
        );
        type Unused = MaybeUninit<u64>;
        let (unused, ids) = (Unused::uninit(), record.correlation_id);
        let kind_and_operation = u64::from(record.kind) | u64::from(record.operation as u32) << 32;
        // SAFETY: the address is the tool's `CallbackFn`, which it registered with this data,
        // and the words are the record's in order.
        unsafe {
            std::mem::transmute::<usize, Unpacked>(self.target.function)(
                user_data,
                self.target.data,
                unused,
                unused,
                unused,
                unused,
                self.context.id.handle,
                record.thread_id,
                ids.internal,
                ids.external.value,
                ids.ancestor,
                kind_and_operation,
                record.phase.into(),
                record.payload,
            );
        }
    }
}

impl Listeners {
    /// The contexts that want any of these operations. One may come more than once.
    pub fn contexts(&self, operations: u32) -> impl Iterator<Item = &'static Context> {
        let callbacks = self.callbacks.iter().map(|one| (one.context, one.operations));
        let buffers = self.buffers.iter().map(|one| (one.context, one.operations));
        callbacks.chain(buffers).filter(move |one| one.1 & operations != 0).map(|one| one.0)
    }

    /// Whether any tool is told of the topic itself.
    pub fn has_audience(&self) -> bool {
        !(self.callbacks.is_empty() && self.buffers.is_empty())
    }

    /// Leaves only the host's own reasons to follow the topic.
    pub fn reset(&mut self, hands_over_kernels: bool, feeds: Option<Kind>) {
        self.callbacks.clear();
        self.buffers.clear();
        (self.hands_over_kernels, self.feeds) = (hands_over_kernels, feeds);
        self.is_elaborate = hands_over_kernels || feeds.is_some();
    }
}
