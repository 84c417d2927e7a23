//! External correlation ids: a tool's own tags, which it pushes for a thread or is asked for.
//!
//! Each context has a stack for each thread. Reading its top takes no lock.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock, PoisonError};

use roctap_plugin_api::abi::*;

use super::context::Context;
use crate::sync::{AddressMap, Opaque};
use crate::{Result, thread};

/// How many contexts with external ids may listen to one event. Further ones see zero.
const MAX_CONTEXTS: usize = 16;

type RequestKind = rocprofiler_external_correlation_id_request_kind_t;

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

pub fn after_fork() {
    MAIN_THREAD.store(0, Relaxed);
}

fn main_thread() -> u64 {
    if MAIN_THREAD.load(Relaxed) == 0 {
        MAIN_THREAD.store(std::process::id().into(), Relaxed);
    }
    MAIN_THREAD.load(Relaxed)
}

/// One context's ids.
pub struct ExternalIds {
    stacks: AddressMap<Stack, 64>,
    request: OnceLock<Request>,
}

#[derive(Default)]
struct Stack {
    /// A tool may push for another thread, so writers take turns.
    values: Mutex<Vec<u64>>,
    top: AtomicU64,
    has_top: AtomicBool,
    /// The thread that changed it last.
    writer: AtomicU64,
}

struct Request {
    /// A bit for each kind.
    kinds: u32,
    callback: RequestFn,
    data: Opaque,
}

impl Default for ExternalIds {
    fn default() -> Self {
        Self { stacks: AddressMap::new(), request: OnceLock::new() }
    }
}

impl ExternalIds {
    pub fn push(&self, thread_id: u64, value: u64) {
        self.stacks.get_or_insert(thread_id).change(|values| values.push(value));
    }

    /// Zero if there is none.
    pub fn pop(&self, thread_id: u64) -> u64 {
        self.stacks.get(thread_id).and_then(|stack| stack.change(Vec::pop)).unwrap_or(0)
    }

    /// As under AMD's host, a thread with no id of its own has the main thread's.
    pub fn pushed(&self, thread_id: u64) -> u64 {
        let top = |thread_id| self.stacks.get(thread_id)?.top();
        top(thread_id).or_else(|| top(main_thread())).unwrap_or(0)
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

    fn request_for(&self, kind: RequestKind) -> Option<&Request> {
        self.request.get().filter(|request| request.kinds >> kind & 1 != 0)
    }
}

impl Stack {
    fn top(&self) -> Option<u64> {
        self.has_top.load(Acquire).then(|| self.top.load(Acquire))
    }

    fn change<R>(&self, body: impl FnOnce(&mut Vec<u64>) -> R) -> R {
        let mut values = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        let result = body(&mut values);
        self.writer.store(thread::current().id.get(), Relaxed);
        values.last().inspect(|&&top| self.top.store(top, Release));
        self.has_top.store(!values.is_empty(), Release);
        result
    }
}

/// The external ids of one event, for each listening context that has any.
#[derive(Clone, Copy)]
pub struct Tags {
    count: usize,
    entries: [MaybeUninit<Tag>; MAX_CONTEXTS],
}

#[derive(Clone, Copy)]
struct Tag {
    context: &'static Context,
    value: u64,
    /// The top of the thread's stack before the event's callbacks ran.
    top_before: u64,
}

impl Default for Tags {
    fn default() -> Self {
        Self { count: 0, entries: [MaybeUninit::uninit(); _] }
    }
}

impl Tags {
    pub fn get(&self, context: &Context) -> u64 {
        self.find(context).map_or(0, |at| self.entries()[at].value)
    }

    /// Notes what is pushed for a thread. A context that is already noted keeps its value.
    pub fn note(&mut self, contexts: impl Iterator<Item = &'static Context>, thread_id: u64) {
        self.visit(contexts, thread_id, |tag, top, is_new| {
            (tag.value, tag.top_before) = (if is_new { top } else { tag.value }, top);
        });
    }

    /// Takes up what the event's own callbacks have pushed since [`Self::note`].
    pub fn update(
        &mut self,
        contexts: impl Iterator<Item = &'static Context>,
        thread_id: u64,
        kind: RequestKind,
    ) {
        self.visit(contexts, thread_id, |tag, top, _| {
            // A kernel's callbacks may run while the thread that launched it goes on pushing.
            let ids = &tag.context.external;
            let is_ours = |stack: &Stack| stack.writer.load(Relaxed) == thread::current().id.get();
            if top != tag.top_before
                && ids.stacks.get(thread_id).is_some_and(is_ours)
                && ids.request_for(kind).is_none()
            {
                tag.value = top;
            }
        });
    }

    /// Asks each noted context that wants to be asked. The thread must be marked as in a tool.
    pub fn request(&mut self, thread_id: u64, kind: RequestKind, operation: u32, internal: u64) {
        for Tag { context, value, .. } in self.entries_mut() {
            let request = context.external.request_for(kind).filter(|_| !context.gate.is_closed());
            let Some(&Request { callback, data, .. }) = request else { continue };
            let mut answer = rocprofiler_user_data_t::default();
            // SAFETY: the tool registered the callback with this data.
            let status = unsafe {
                callback(
                    thread_id,
                    context.id,
                    kind,
                    operation as i32,
                    internal,
                    &mut answer,
                    data.0,
                )
            };
            *value = if status == 0 { answer.value } else { context.external.pushed(thread_id) };
        }
    }

    fn visit(
        &mut self,
        contexts: impl Iterator<Item = &'static Context>,
        thread_id: u64,
        visit: impl Fn(&mut Tag, u64, bool),
    ) {
        for context in contexts.filter(|context| context.gate.has_detour()) {
            let known = self.find(context);
            if known.is_none() {
                let Some(free) = self.entries.get_mut(self.count) else { continue };
                free.write(Tag { context, value: 0, top_before: 0 });
                self.count += 1;
            }
            let at = known.unwrap_or(self.count - 1);
            visit(&mut self.entries_mut()[at], context.external.pushed(thread_id), known.is_none());
        }
    }

    fn find(&self, context: &Context) -> Option<usize> {
        self.entries().iter().position(|tag| tag.context == context)
    }

    fn entries(&self) -> &[Tag] {
        // SAFETY: the first `count` have been written.
        unsafe { self.entries[..self.count].assume_init_ref() }
    }

    fn entries_mut(&mut self) -> &mut [Tag] {
        // SAFETY: as above.
        unsafe { self.entries[..self.count].assume_init_mut() }
    }
}
