//! Turns the two ROCTx calls of a range into one event, which enters at the first and exits at the
//! second. The calls that a thread makes inside one of its own ranges have that as their ancestor.

use std::ffi::c_char;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{MARKER_CORE, index};
use roctap_support::clock;

use crate::sync::{AddressMap, Pool, Pooled};
use crate::thread::{Frame, Thread};
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;
use crate::tracing::record;

type Payload = rocprofiler_callback_tracing_marker_api_data_t;

const THREAD_RANGE: u32 = ROCPROFILER_MARKER_CORE_RANGE_API_ID_roctxThreadRangeA as u32;
const PROCESS_RANGE: u32 = ROCPROFILER_MARKER_CORE_RANGE_API_ID_roctxProcessRangeA as u32;

/// The call that begins each of this kind's operations, and whose arguments it carries.
pub const OPENING_CALLS: [usize; ROCPROFILER_MARKER_CORE_RANGE_API_ID_LAST as usize] =
    [index::roctxMarkA, index::roctxRangePushA, index::roctxRangeStartA, index::roctxGetThreadId];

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

/// The loans of the ranges that any thread may stop, by their ids.
static STARTED: AddressMap<AtomicU64, 1024> = AddressMap::new();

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
    let begins = OPENING_CALLS.iter().position(|&call| call == operation);
    // SAFETY: the operations that begin something have one argument, and so has a stop.
    let argument = || unsafe { (&raw const (*payload).args).cast::<u64>().read() };
    let mut begun = begins.and_then(|begins| {
        let _in_tool = thread.leave_program();
        // SAFETY: it is the call's argument.
        unsafe { begin(thread, begins as u32, argument()) }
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
    let event = Event::begin_in(event, Kind::Ranges, operation, || Some(Origin::new(thread)))?;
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
        event.notify(operation, ROCPROFILER_CALLBACK_PHASE_EXIT, &mut self.payload);
        let kind = ROCPROFILER_BUFFER_TRACING_MARKER_CORE_RANGE_API;
        event.append(operation, |ids| {
            record::of_call(kind, operation as i32, ids, times, thread_id)
        });
    }
}

fn keep(id: u64, range: Pooled<Range>) {
    STARTED.claim(id).store(range.into_word(), Release);
}

fn take(id: u64) -> Option<Pooled<Range>> {
    // SAFETY: the word is zero or the loan that `keep` stored, and the swap gives it to one thread.
    STARTED.release(id, |word| unsafe { Pooled::from_word(word.swap(0, Acquire)) }).flatten()
}
