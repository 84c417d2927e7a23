//! The external ids of one event, for each listening context that has any.

use std::mem::MaybeUninit;

use roctap_plugin_api::abi::*;

use super::context::Context;
use super::external::{Request, RequestKind, Top};
use crate::thread;

/// How many contexts with external ids may listen to one event. Further ones see zero.
const MAX_CONTEXTS: usize = 16;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tags {
    count: usize,
    entries: [MaybeUninit<Tag>; MAX_CONTEXTS],
}

#[derive(Clone, Copy)]
struct Tag {
    context: &'static Context,
    value: u64,
    /// The stack of the thread that runs the event's callbacks, before they ran.
    before: Top,
}

impl Default for Tags {
    fn default() -> Self {
        Self { count: 0, entries: [const { MaybeUninit::uninit() }; _] }
    }
}

impl Tag {
    fn take_up_changes(&mut self) {
        let (ids, me) = (&self.context.external, thread::current().id.get());
        if ids.top(me) != self.before {
            self.value = ids.pushed(me);
        }
    }
}

impl Tags {
    /// How many bytes at its end are unused while it is empty.
    pub const IDLE_BYTES: usize = size_of::<[Tag; MAX_CONTEXTS]>();

    pub fn get(&self, context: &Context) -> u64 {
        self.entries().iter().find(|tag| tag.context == context).map_or(0, |tag| tag.value)
    }

    /// Notes what is pushed for a thread. A context that is already noted keeps its value.
    pub fn note(&mut self, contexts: impl Iterator<Item = &'static Context>, thread_id: u64) {
        self.add(contexts, |context| context.external.pushed(thread_id));
        let me = thread::current().id.get();
        self.entries_mut().iter_mut().for_each(|tag| tag.before = tag.context.external.top(me));
    }

    /// Takes up what the event's own callbacks have pushed since [`Self::note`].
    pub fn update(&mut self, contexts: impl Iterator<Item = &'static Context>, kind: RequestKind) {
        self.add(contexts, |_| 0);
        let is_pushed = |tag: &&mut Tag| tag.context.external.request_for(kind).is_none();
        self.entries_mut().iter_mut().filter(is_pushed).for_each(Tag::take_up_changes);
    }

    /// Asks each noted context that wants to be asked. The thread must be marked as in a tool.
    pub fn request(&mut self, thread_id: u64, kind: RequestKind, operation: u32, internal: u64) {
        for tag in self.entries_mut() {
            let Context { id, gate, external, .. } = tag.context;
            let request = external.request_for(kind).filter(|_| !gate.is_closed());
            let Some(&Request { callback, data, .. }) = request else { continue };
            let mut answer = rocprofiler_user_data_t::default();
            let [thread, context, internal] =
                [thread_id, id.handle, internal].map(|it| it as usize);
            let (place, data) = (&raw mut answer as usize, data.0 as usize);
            let arguments = [thread, context, kind as _, operation as _, internal, place, data];
            // SAFETY: the tool registered the callback with this data.
            match unsafe { crate::tools::call_back(callback as usize, arguments) } {
                Some(0) => tag.value = answer.value,
                _ => tag.take_up_changes(),
            }
        }
    }

    fn add(
        &mut self,
        contexts: impl Iterator<Item = &'static Context>,
        value: impl Fn(&Context) -> u64,
    ) {
        for context in contexts.filter(|context| context.gate.has_detour()) {
            if self.count < MAX_CONTEXTS && self.entries().iter().all(|tag| tag.context != context)
            {
                self.entries[self.count].write(Tag {
                    context,
                    value: value(context),
                    before: Top::default(),
                });
                self.count += 1;
            }
        }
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
