//! Turns the two ROCTx calls of a range into one event, which enters at the first and exits at the
//! second. The calls that a thread makes inside one of its own ranges have that as their ancestor.

use std::ffi::c_char;
use std::iter;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{MARKER_CORE, index};
use roctap_support::clock;

use crate::sync::{Pool, Pooled};
use crate::thread::{Frame, Thread};
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;
use crate::tracing::record;

type Payload = rocprofiler_callback_tracing_marker_api_data_t;

const MARK: u32 = 0;
const THREAD_RANGE: u32 = 1;
const PROCESS_RANGE: u32 = 2;
const GET_THREAD_ID: u32 = 3;

/// The program may free a message once the range has begun, so the exit gets this much of a copy.
const MESSAGE_BYTES: usize = 1024;

struct Range {
    event: Option<Event>,
    operation: u32,
    payload: Payload,
    start_ns: u64,
    message: [c_char; MESSAGE_BYTES],
}

impl Default for Range {
    fn default() -> Self {
        Self {
            event: None,
            operation: 0,
            payload: Payload::default(),
            start_ns: 0,
            message: [0; _],
        }
    }
}

static RANGES: Pool<Range> = Pool::new();

/// The ranges that a thread has pushed, innermost last.
#[derive(Default)]
pub struct Pushed {
    /// Those that nobody listened to count as well, so that each pop finds its own.
    depth: u64,
    traced: Vec<(u64, Pooled<Range>)>,
}

impl Pushed {
    /// For a thread that is ending. Its ranges get no exit: tools' thread-local objects are gone.
    pub fn abandon(self) {
        self.traced.into_iter().for_each(|(_, mut range)| range.event = None);
    }
}

pub fn sources() -> impl Iterator<Item = usize> {
    MARKER_CORE.first..MARKER_CORE.first + MARKER_CORE.count
}

/// Makes a ROCTx call, and reports what it does to ranges.
///
/// # Safety
/// `payload` is that of the call, which is the operation with this index.
pub unsafe fn around(
    thread: &Thread,
    operation: usize,
    payload: *mut Payload,
    call: impl FnOnce(),
) {
    let begins = match operation {
        index::roctxMarkA => Some(MARK),
        index::roctxRangePushA => Some(THREAD_RANGE),
        index::roctxRangeStartA => Some(PROCESS_RANGE),
        index::roctxGetThreadId => Some(GET_THREAD_ID),
        _ => None,
    };
    // SAFETY: the operations that begin something have one argument, and so has a stop.
    let argument = || unsafe { (&raw const (*payload).args).cast::<u64>().read() };
    let mut begun = begins.and_then(|begins| {
        let _in_tool = thread.leave_program();
        // SAFETY: it is the call's argument.
        unsafe { begin(thread, begins, argument()) }
    });
    call();

    let _in_tool = thread.leave_program();
    // SAFETY: the wrapper has written the result.
    let result = unsafe { (*payload).retval };
    begun.iter_mut().for_each(|range| range.payload.retval = result);
    let ended = match operation {
        index::roctxRangePushA => return push(thread, begun),
        index::roctxRangeStartA => return begun.map_or((), |range| keep(result.words[0], range)),
        index::roctxRangePop => pop(thread),
        index::roctxRangeStop => take(argument()),
        _ => begun,
    };
    ended.into_iter().for_each(|mut range| range.end(thread));
}

/// # Safety
/// `argument` is that of the call which begins `operation`.
unsafe fn begin(thread: &Thread, operation: u32, argument: u64) -> Option<Pooled<Range>> {
    let mut range = Kind::Ranges.listeners().and_then(|_| RANGES.take())?;
    let Range { event, payload, message, .. } = &mut *range;
    let event = event.insert(Event::begin(Kind::Ranges, operation, || Some(Origin::new(thread)))?);
    *payload = Payload { size: size_of::<Payload>() as u64, ..Payload::default() };
    payload.args.words[0] = argument;
    event.notify(operation, ROCPROFILER_CALLBACK_PHASE_ENTER, payload);
    if matches!(operation, THREAD_RANGE | PROCESS_RANGE) {
        let origin = event.origin();
        if argument != 0 {
            // SAFETY: the argument is the program's message, and the copy has room for its NUL.
            unsafe {
                let length = libc::strnlen(argument as *const c_char, MESSAGE_BYTES - 1);
                ptr::copy_nonoverlapping(argument as *const c_char, message.as_mut_ptr(), length);
                message[length] = 0;
            }
            payload.args.words[0] = message.as_ptr() as u64;
        }
        if operation == THREAD_RANGE {
            thread.tickets.borrow_mut().hold(&origin.ticket);
            thread.frame.update(|outer| Frame { correlation_id: origin.correlation_id, ..outer });
        }
    }
    (range.operation, range.start_ns) = (operation, clock::now_ns());
    Some(range)
}

fn push(thread: &Thread, range: Option<Pooled<Range>>) {
    let Pushed { depth, traced } = &mut *thread.ranges.borrow_mut();
    *depth += 1;
    traced.extend(range.map(|range| (*depth, range)));
}

fn pop(thread: &Thread) -> Option<Pooled<Range>> {
    let Pushed { depth, traced } = &mut *thread.ranges.borrow_mut();
    let popped = traced.pop_if(|(at, _)| at == depth);
    *depth = depth.saturating_sub(1);
    popped.map(|(_, range)| range)
}

impl Range {
    fn end(&mut self, thread: &Thread) {
        let Some(mut event) = self.event.take() else { return };
        let (operation, times) = (self.operation, [self.start_ns, clock::now_ns()]);
        let &Origin { correlation_id, ancestor_id, thread_id, ref ticket, .. } = event.origin();
        thread.tickets.borrow_mut().release(ticket);
        let frame = thread.frame.get();
        if frame.correlation_id == correlation_id {
            thread.frame.set(Frame { correlation_id: ancestor_id, ..frame });
        }
        let kind = ROCPROFILER_BUFFER_TRACING_MARKER_CORE_RANGE_API;
        event.append(operation, |ids| {
            record::of_call(kind, operation as i32, ids, times, thread_id)
        });
        event.notify(operation, ROCPROFILER_CALLBACK_PHASE_EXIT, &mut self.payload);
    }
}

/// A place for one started range, which any thread may stop. Places are reused and never freed.
#[derive(Default)]
struct Place {
    id: AtomicU64,
    /// The range's loan, or one of the two values below.
    range: AtomicU64,
    next: AtomicPtr<Place>,
}

const FREE: u64 = 0;
const CLAIMED: u64 = 1;

static STARTED: [AtomicPtr<Place>; 1024] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
static PLACES: Pool<Place> = Pool::new();

fn chain_of(id: u64) -> &'static AtomicPtr<Place> {
    &STARTED[id as usize % STARTED.len()]
}

fn places(id: u64) -> impl Iterator<Item = &'static Place> {
    // SAFETY: a link is null or a place that stays on loan for ever.
    let follow = |link: &AtomicPtr<Place>| unsafe { link.load(Acquire).as_ref() };
    iter::successors(follow(chain_of(id)), move |place| follow(&place.next))
}

fn keep(id: u64, range: Pooled<Range>) {
    let claim =
        |place: &&Place| place.range.compare_exchange(FREE, CLAIMED, Acquire, Relaxed).is_ok();
    let add = || {
        let place = PLACES.take()?.leak();
        place.range.store(CLAIMED, Relaxed);
        let _ = chain_of(id).fetch_update(Release, Acquire, |first| {
            place.next.store(first, Relaxed);
            Some(ptr::from_ref(place).cast_mut())
        });
        Some(place)
    };
    if let Some(place) = places(id).find(claim).or_else(add) {
        place.id.store(id, Relaxed);
        place.range.store(range.into_word(), Release);
    }
}

fn take(id: u64) -> Option<Pooled<Range>> {
    places(id).find_map(|place| {
        let word = place.range.load(Acquire);
        let is_taken = word > CLAIMED
            && place.id.load(Relaxed) == id
            && place.range.compare_exchange(word, FREE, Release, Relaxed).is_ok();
        // SAFETY: `keep` stored the loan, and only one thread's exchange succeeds.
        is_taken.then(|| unsafe { Pooled::from_word(word) }).flatten()
    })
}
