//! What the host keeps for each thread, and the guard through which it enters tool code.
//!
//! A thread's first event allocates its state, or takes over that of a thread that has ended.
//! After that nothing here is shared, except for one atomic addition per block of correlation ids.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::time::Duration;

use roctap_support::{ThreadKey, guard, thread_id, thread_word, wait_until};

use crate::intercept::{PushedRanges, Route};
use crate::sync::{Presence, wait_for_all};
use crate::tracing::external;
use crate::tracing::inlets::Inlets;
use crate::tracing::retirement::OpenTickets;

const IDS_PER_BLOCK: u64 = 1 << 12;
const QUIESCE_LIMIT: Duration = Duration::from_secs(2);

/// The innermost traced call that is open on a thread.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    /// Zero outside any call.
    pub correlation_id: u64,
    /// The innermost call above the HSA level, which GPU work is credited to. Zero if none.
    pub launcher_id: u64,
    /// The wrapper that it came through.
    pub route: Route,
}

/// Aligned so that no two threads write to one pair of cache lines.
#[repr(align(128))]
pub struct Thread {
    pub id: Cell<u64>,
    pub frame: Cell<Frame>,
    /// The thread whose kernel this one is submitting, or zero.
    pub acts_for: Cell<u64>,
    /// Whether it is telling tools of a kernel or a copy.
    pub is_reporting: Cell<bool>,
    errno: Cell<*mut c_int>,
    next_correlation_id: Cell<u64>,
    in_tool: Presence,
    /// A thread that takes over this state takes over its lanes too.
    pub inlets: Inlets,
    /// These two are borrowed only while the thread is marked as in a tool, and call none.
    pub tickets: RefCell<OpenTickets>,
    pub ranges: RefCell<PushedRanges>,
    in_use: AtomicBool,
    next: *const Thread,
}

thread_word!(mod thread_state: Thread);

/// Every state ever made. Other threads look only at its atomics.
static ALL: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());

fn all() -> impl Iterator<Item = &'static Thread> {
    // SAFETY: the list holds leaked states, and a link does not change once it is published.
    let follow = |link: *const Thread| unsafe { link.as_ref() };
    std::iter::successors(follow(ALL.load(Acquire)), move |thread| follow(thread.next))
}

/// The calling thread's state.
#[inline(always)]
pub fn current() -> &'static Thread {
    existing().unwrap_or_else(attach)
}

/// Like [`current`], but gives the thread no state if it has none.
#[inline(always)]
pub fn existing() -> Option<&'static Thread> {
    // SAFETY: the pointer is null or a leaked state that belongs to this thread.
    unsafe { thread_state::get().as_ref() }
}

/// Whether tool code is running on the calling thread. This gives the thread no state.
pub fn is_in_tool() -> bool {
    existing().is_some_and(Thread::is_in_tool)
}

#[cold]
#[inline(never)]
fn attach() -> &'static Thread {
    // SAFETY: takes no argument. The address is valid for the life of this thread.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let free =
        all().find(|thread| !thread.in_use.load(Relaxed) && !thread.in_use.swap(true, Acquire));
    let thread = free.unwrap_or_else(allocate);
    thread.id.set(thread_id().into());
    thread.frame.take();
    thread.is_reporting.set(false);
    thread.errno.set(errno);
    thread_state::set(ptr::from_ref(thread).cast_mut());
    detach_at_thread_exit(thread);
    // SAFETY: as above.
    unsafe { *errno = before };
    thread
}

fn allocate() -> &'static Thread {
    let new = Box::into_raw(Box::new(Thread {
        id: Cell::new(0),
        frame: Cell::default(),
        acts_for: Cell::new(0),
        is_reporting: Cell::new(false),
        errno: Cell::new(ptr::null_mut()),
        next_correlation_id: Cell::new(0),
        in_tool: Presence::default(),
        inlets: Inlets::default(),
        tickets: RefCell::default(),
        ranges: RefCell::default(),
        in_use: AtomicBool::new(true),
        next: ptr::null(),
    }));
    let _ = ALL.fetch_update(Release, Relaxed, |first| {
        // SAFETY: the state is not shared until the update succeeds.
        unsafe { (*new).next = first };
        Some(new)
    });
    // SAFETY: it is never freed.
    unsafe { &*new }
}

fn detach_at_thread_exit(thread: &'static Thread) {
    unsafe extern "C" fn detach(thread: *mut c_void) {
        // SAFETY: the value is the leaked state stored below.
        let thread = unsafe { &*thread.cast::<Thread>() };
        as_tool(|| {
            thread.tickets.take();
            external::forget_thread(thread.id.get());
            thread.ranges.take().abandon();
        });
        thread_state::set(ptr::null_mut());
        thread.release();
    }
    static KEY: ThreadKey = ThreadKey::new();
    // SAFETY: each value is a leaked state, and the host is never unloaded.
    unsafe { KEY.create(detach) };
    KEY.set(ptr::from_ref(thread).cast_mut().cast());
}

impl Thread {
    /// Whether tool code is running on this thread. What it calls is not traced.
    #[inline(always)]
    pub fn is_in_tool(&self) -> bool {
        self.in_tool.is_inside()
    }

    /// Marks the thread as running tool code until the result is dropped, and keeps its `errno`.
    #[inline(always)]
    pub fn enter_tool(&self) -> InTool<'_> {
        self.enter_tool_from(self.is_in_tool())
    }

    /// Like [`Self::enter_tool`], for a caller that knows the thread to be in the program.
    #[inline(always)]
    pub fn leave_program(&self) -> InTool<'_> {
        self.enter_tool_from(false)
    }

    #[inline(always)]
    fn enter_tool_from(&self, was_in_tool: bool) -> InTool<'_> {
        if !was_in_tool {
            self.in_tool.enter();
        }
        // SAFETY: this is the calling thread's `errno`.
        InTool { thread: self, was_in_tool, errno: unsafe { *self.errno.get() } }
    }

    /// Whose stack of external ids a tool means. A thread that has moved on must keep its own.
    pub fn stand_in_for(&self, thread_id: u64) -> u64 {
        if thread_id == self.acts_for.get() { self.id.get() } else { thread_id }
    }

    /// An id that is unique in the process and never zero.
    #[inline(always)]
    pub fn new_correlation_id(&self) -> u64 {
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        let mut id = self.next_correlation_id.get();
        if id.is_multiple_of(IDS_PER_BLOCK) {
            std::hint::cold_path();
            id = NEXT_BLOCK.fetch_add(IDS_PER_BLOCK, Relaxed).max(1);
        }
        self.next_correlation_id.set(id + 1);
        id
    }

    fn release(&self) {
        self.in_tool.leave();
        self.in_use.store(false, Release);
    }
}

/// See [`Thread::enter_tool`].
pub struct InTool<'a> {
    thread: &'a Thread,
    was_in_tool: bool,
    errno: c_int,
}

impl Drop for InTool<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is the calling thread's `errno`, as a guard cannot leave its thread.
        unsafe { *self.thread.errno.get() = self.errno };
        if !self.was_in_tool {
            self.thread.in_tool.leave();
        }
    }
}

/// Runs host code that may call tools, on any thread.
pub fn as_tool<R>(body: impl FnOnce() -> R) -> Option<R> {
    let _in_tool = current().enter_tool();
    guard(body)
}

/// Waits until no other thread is in tool code that it entered before this call. Gives the id of one
/// that it gave up on.
pub fn quiesce() -> Option<u64> {
    let (me, latest) = (current(), Cell::new(current()));
    // Lazily, so that a thread which starts before the fence is among them.
    let states = std::iter::once_with(all).flatten();
    let others = states.filter(|thread| !ptr::eq(*thread, me));
    let others = others.inspect(|thread| latest.set(thread)).map(|thread| &thread.in_tool);
    let have_left = wait_for_all(others, |has_left| wait_until(QUIESCE_LIMIT, has_left));
    // A thread sets its id before it enters any tool, and this one is still inside.
    (!have_left).then(|| latest.get().id.get())
}

/// The child of `fork` has one thread, with a new id.
pub fn after_fork() {
    let parents_thread = current().id.get();
    for thread in all() {
        thread.inlets.forget();
        if ptr::eq(thread, thread_state::get()) {
            thread.id.set(thread_id().into());
        } else {
            // SAFETY: its thread is gone, and may have been changing these. They are not dropped.
            unsafe {
                ptr::from_ref(&thread.tickets).cast_mut().write(RefCell::default());
                ptr::from_ref(&thread.ranges).cast_mut().write(RefCell::default());
            }
            thread.release();
        }
    }
    external::after_fork(parents_thread);
}
