//! Who listens to each topic right now, as one pointer that a wrapper can test.
//!
//! A set of listeners never changes and is never freed, so an event keeps the set it began with:
//! an exit goes to exactly those who saw the entry. Equal sets are stored once, so starting and
//! stopping contexts does not grow memory.

use std::collections::HashSet;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use roctap_plugin_api::abi::*;

use super::buffer::Buffer;
use super::domain::TOPICS;
use crate::sync::{Opaque, Shared};
use crate::tools::Tool;

/// How many started contexts may have a callback on one operation.
pub const MAX_CALLBACKS: usize = 32;

/// One word for each callback, which it carries from the start of an event to its end.
pub type UserData = [MaybeUninit<rocprofiler_user_data_t>; MAX_CALLBACKS];

pub type CallbackFn = unsafe extern "C" fn(
    rocprofiler_callback_tracing_record_t,
    *mut rocprofiler_user_data_t,
    *mut c_void,
);

/// A context's subscription to a topic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Listener<T> {
    pub target: T,
    pub context: u64,
    pub tool: &'static Tool,
    /// A bit for each wanted operation, where a topic has several.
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
        Self { function: function as usize, data }
    }
}

/// Everyone who listens to a topic, in priority order.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Listeners {
    pub callbacks: Vec<Listener<Callback>>,
    pub buffers: Vec<Listener<&'static Buffer>>,
    /// Finished kernels must be reported before this operation returns.
    pub hands_over_kernels: bool,
    /// The one callback, if there is nothing else to do. That case has a shorter path.
    pub only_callback: Option<Listener<Callback>>,
}

/// A topic's listeners, or null if it has none. The wrappers' entry code reads this.
#[repr(transparent)]
pub struct Published(AtomicPtr<Listeners>);

impl Published {
    #[inline(always)]
    pub fn get(&self) -> Option<&'static Listeners> {
        // SAFETY: `publish` stores only null and leaked sets.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}

pub static CURRENT: [Published; TOPICS] =
    [const { Published(AtomicPtr::new(ptr::null_mut())) }; TOPICS];

pub fn current(topic: usize) -> Option<&'static Listeners> {
    CURRENT[topic].get()
}

#[allow(clippy::mutable_key_type, reason = "tools and buffers are compared by their fixed ids")]
pub fn publish(topic: usize, mut listeners: Listeners) {
    static KNOWN: Shared<Option<HashSet<&'static Listeners>>> = Shared::new(None);
    if let ([callback], [], false) =
        (&*listeners.callbacks, &*listeners.buffers, listeners.hands_over_kernels)
    {
        listeners.only_callback = Some(*callback);
    }
    if current(topic).map_or(listeners == Listeners::default(), |now| *now == listeners) {
        return;
    }
    let stored = KNOWN.with(|known| {
        let known = known.get_or_insert_default();
        match known.get(&listeners) {
            _ if listeners == Listeners::default() => ptr::null(),
            Some(&stored) => ptr::from_ref(stored),
            None => {
                let stored = &*Box::leak(Box::new(listeners));
                known.insert(stored);
                ptr::from_ref(stored)
            }
        }
    });
    CURRENT[topic].0.store(stored.cast_mut(), Release);
}

impl<T> Listener<T> {
    pub fn wants(&self, operation: u32) -> bool {
        self.operations >> operation & 1 != 0
    }
}

impl Listener<Callback> {
    /// Calls the tool unless it has been finalized. The thread must be marked as in a tool.
    #[inline(always)]
    pub fn call(
        &self,
        record: rocprofiler_callback_tracing_record_t,
        user_data: *mut rocprofiler_user_data_t,
    ) {
        if self.tool.is_live() {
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
            let kind_and_operation =
                u64::from(record.kind) | u64::from(record.operation as u32) << 32;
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
                    self.context,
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
}

impl Listeners {
    /// Reports one phase of a GPU event to the callbacks that want its operation.
    pub fn notify(&self, record: rocprofiler_callback_tracing_record_t, user_data: &mut UserData) {
        for (callback, user_data) in self.callbacks.iter().zip(user_data) {
            if callback.wants(record.operation as u32) {
                callback.call(record, user_data.as_mut_ptr());
            }
        }
    }

    /// Zeroes the words that these callbacks will be given.
    pub fn clear(&self, user_data: &mut UserData) {
        user_data
            .iter_mut()
            .take(self.callbacks.len())
            .for_each(|word| *word = MaybeUninit::zeroed());
    }

    /// Appends a GPU record to the buffers that want its operation.
    pub fn append<R: super::buffer::Record>(&self, operation: u32, record: &R) {
        for buffer in self.buffers.iter().filter(|buffer| buffer.wants(operation)) {
            buffer.target.append(record);
        }
    }
}
