//! External correlation ids: a tool's own tags, which it pushes for a thread or is asked for.
//!
//! Each context has a stack for each thread. Reading its top takes no lock.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};

use roctap_plugin_api::abi::*;

use super::context;
use crate::sync::{AddressMap, Opaque, Shared};
use crate::{Result, thread};

pub type RequestKind = rocprofiler_external_correlation_id_request_kind_t;

pub type RequestFn = unsafe extern "C" fn(
    rocprofiler_thread_id_t,
    rocprofiler_context_id_t,
    RequestKind,
    rocprofiler_tracing_operation_t,
    u64,
    *mut rocprofiler_user_data_t,
    *mut c_void,
) -> i32;

/// The process id, which is also its first thread's. Zero until it is needed.
static MAIN_THREAD: AtomicU64 = AtomicU64::new(0);

fn main_thread() -> u64 {
    if MAIN_THREAD.load(Relaxed) == 0 {
        MAIN_THREAD.store(std::process::id().into(), Relaxed);
    }
    MAIN_THREAD.load(Relaxed)
}

/// The one thread of the child keeps its stacks under its new id.
pub fn after_fork(parents_thread: u64) {
    MAIN_THREAD.store(0, Relaxed);
    for ids in context::all().map(|context| &context.external) {
        let values = ids.stacks.get(parents_thread).and_then(|stack| stack.values.try_lock().ok());
        values
            .iter()
            .flat_map(|values| values.iter())
            .for_each(|&value| ids.push(main_thread(), value));
    }
}

/// Frees the stacks of a thread that is ending for others, as its id will be reused.
pub fn forget_thread(thread_id: u64) {
    // The main thread's ids are still those of the threads that have none.
    for context in context::all().filter(|_| thread_id != main_thread()) {
        context.external.stacks.release(thread_id, |stack| stack.change(Vec::clear));
    }
}

/// One context's ids.
pub struct ExternalIds {
    stacks: AddressMap<Stack, 256>,
    request: OnceLock<Request>,
}

#[derive(Default)]
struct Stack {
    /// A tool may push for another thread, so writers take turns.
    values: Mutex<Vec<u64>>,
    top: AtomicU64,
    depth: AtomicUsize,
}

/// Enough of a stack to tell whether it has changed.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Top {
    depth: usize,
    value: u64,
}

pub struct Request {
    /// A bit for each kind.
    kinds: u32,
    pub callback: RequestFn,
    pub data: Opaque,
}

impl Default for ExternalIds {
    fn default() -> Self {
        Self { stacks: AddressMap::new(), request: OnceLock::new() }
    }
}

impl ExternalIds {
    pub fn push(&self, thread_id: u64, value: u64) {
        static FIRST_PUSH: Shared<()> = Shared::new(());
        let thread_id = thread::current().stand_in_for(thread_id);
        let find = || self.stacks.get(thread_id);
        let add = || FIRST_PUSH.with(|()| find().unwrap_or_else(|| self.stacks.claim(thread_id)));
        find().unwrap_or_else(add).change(|values| values.push(value));
    }

    /// Zero if there is none.
    pub fn pop(&self, thread_id: u64) -> u64 {
        let stack = self.stacks.get(thread::current().stand_in_for(thread_id));
        stack.and_then(|stack| stack.change(Vec::pop)).unwrap_or(0)
    }

    /// As under AMD's host, a thread with no id of its own has the main thread's.
    pub fn pushed(&self, thread_id: u64) -> u64 {
        let own = self.top(thread_id);
        if own.depth > 0 { own.value } else { self.top(main_thread()).value }
    }

    pub fn top(&self, thread_id: u64) -> Top {
        let read = |stack: &Stack| Top {
            depth: stack.depth.load(Acquire),
            value: stack.top.load(Relaxed),
        };
        self.stacks.get(thread_id).map(read).filter(|top| top.depth > 0).unwrap_or_default()
    }

    /// Has the tool asked for an id for the given kinds of event, or for all if none is given.
    pub fn ask_for(&self, kinds: &[RequestKind], callback: RequestFn, data: Opaque) -> Result {
        let known = 1..ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_LAST;
        if !kinds.iter().all(|kind| known.contains(kind)) {
            return Err(ROCPROFILER_STATUS_ERROR_KIND_NOT_FOUND);
        }
        let bits = kinds.iter().map(|kind| 1 << kind).reduce(|all, bit| all | bit);
        let request = Request { kinds: bits.unwrap_or(!1), callback, data };
        self.request.set(request).or(Err(ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED))
    }

    pub fn request_for(&self, kind: RequestKind) -> Option<&Request> {
        self.request.get().filter(|request| request.kinds >> kind & 1 != 0)
    }
}

impl Stack {
    fn change<R>(&self, body: impl FnOnce(&mut Vec<u64>) -> R) -> R {
        let mut values = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        let result = body(&mut values);
        values.last().inspect(|&&top| self.top.store(top, Relaxed));
        self.depth.store(values.len(), Release);
        result
    }
}
