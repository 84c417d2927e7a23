//! Counts the instances of the range that `window.range` names, and opens the window for the chosen ones.
//!
//! Pushed and started ROCTx ranges and regions all count, on any thread, in the order of their starts.

use std::cell::Cell;
use std::ffi::c_void;
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use roctap_config::instances::Instances;
use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{MARKER_CORE, index};
use roctap_plugin_api::program::{ROCTAP_PROGRAM_POP, roctap_program_event_t};
use roctap_recording::Record;
use roctap_recording::window::Reasons;
use roctap_support::guard;

use super::peers;
use crate::Host;
use crate::calls::{CallRecord, marker_detail, marker_index};

static CHOICE: OnceLock<Instances> = OnceLock::new();

/// How many instances have begun, above how many of the chosen ones are open.
static COUNTS: AtomicU64 = AtomicU64::new(0);
const OPEN_BITS: u32 = 20;

/// The ids of the open chosen ranges that were started, inverted so that zero is an empty place.
static STARTED: [AtomicU64; 256] = [const { AtomicU64::new(0) }; _];

/// Stands for pushed ROCTx ranges, which all end at the same kind of pop. Any other key is a region's name.
const PUSHED: usize = 1;

thread_local! {
    /// The thread's outermost chosen instance of each key, and how many of that key are open from it on.
    static OPEN: [Cell<(usize, u64)>; 16] = const { [const { Cell::new((0, 0)) }; _] };
}

pub(super) fn follow(
    host: &Host,
    context: rocprofiler_context_id_t,
    choice: Instances,
) -> Result<(), String> {
    use index::*;
    CHOICE.get_or_init(|| choice);
    let operations = [roctxRangePushA, roctxRangePop, roctxRangeStartA, roctxRangeStop];
    let operations = operations.map(|it| (it - MARKER_CORE.first) as i32);
    host.subscribe(context, MARKER_CORE.callback_kind, &operations, on_marker, 0)
}

/// # Safety
/// `event` is the host's, for a push or a pop.
pub(super) unsafe fn follow_region(event: &roctap_program_event_t) {
    // SAFETY: the name is null or never freed.
    let Some(name) = unsafe { event.name.as_ref() }.filter(|_| CHOICE.get().is_some()) else {
        return;
    };
    match event.kind {
        ROCTAP_PROGRAM_POP => pop(event.name.addr()),
        _ => {
            // SAFETY: its text has that length.
            push(event.name.addr(), unsafe { slice::from_raw_parts(name.text.cast(), name.length) })
        }
    }
}

unsafe extern "C" fn on_marker(
    record: CallRecord,
    data: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    // SAFETY: the host keeps this word for us, and the record is of ROCTx's core table.
    let (is_chosen, detail) = unsafe { (&mut (*data).value, marker_detail(&record)) };
    let is_entry = record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER;
    let swap = |old, new| {
        STARTED.iter().any(|it| {
            it.load(SeqCst) == old && it.compare_exchange(old, new, SeqCst, SeqCst).is_ok()
        })
    };
    match (marker_index(&record), detail) {
        (Some(index::roctxRangePushA), Some(Record::Message(name))) => push(PUSHED, name),
        (Some(index::roctxRangePop), _) if is_entry => pop(PUSHED),
        (Some(index::roctxRangeStartA), Some(Record::Message(name))) => {
            *is_chosen = begin(name).into()
        }
        // With no room for its id, it holds the window open no longer.
        (Some(index::roctxRangeStartA), Some(Record::RangeId(id)))
            if *is_chosen != 0 && !swap(0, !id) =>
        {
            end()
        }
        (Some(index::roctxRangeStop), Some(Record::RangeId(id))) => {
            *is_chosen = (open_of(COUNTS.load(SeqCst)) > 0 && !id != 0 && swap(!id, 0)).into();
        }
        // At its exit, so that every plugin has recorded the call.
        (Some(index::roctxRangeStop), None) if !is_entry && *is_chosen != 0 => end(),
        _ => {}
    }
}

fn push(key: usize, name: &[u8]) {
    let is_chosen = begin(name);
    let is_outermost = OPEN.with(|open| match open.iter().find(|it| it.get().0 == key) {
        Some(outer) => {
            outer.update(|(key, depth)| (key, depth + 1));
            false
        }
        None => open
            .iter()
            .find(|it| is_chosen && it.get().0 == 0)
            .inspect(|it| it.set((key, 1)))
            .is_some(),
    });
    // The one around it holds the window open for longer.
    if is_chosen && !is_outermost {
        end();
    }
}

fn pop(key: usize) {
    let has_ended = OPEN.with(|open| {
        let place = open.iter().find(|it| it.get().0 == key)?;
        place.update(|(key, depth)| if depth > 1 { (key, depth - 1) } else { (0, 0) });
        Some(place.get().0 == 0)
    });
    if has_ended == Some(true) {
        end();
    }
}

fn open_of(counts: u64) -> u64 {
    counts % (1 << OPEN_BITS)
}

/// Counts a range if it has the name, and says whether it is chosen. If so, [`end`] must follow.
fn begin(name: &[u8]) -> bool {
    let Some(choice) = CHOICE.get().filter(|it| name.starts_with(it.prefix.as_bytes())) else {
        return false;
    };
    let is_chosen =
        |counts: u64| choice.numbers.as_ref().is_none_or(|it| it.contains(&(counts >> OPEN_BITS)));
    let count = |old: u64| Some(old.wrapping_add(1 << OPEN_BITS | u64::from(is_chosen(old))));
    COUNTS
        .fetch_update(SeqCst, SeqCst, count)
        .is_ok_and(is_chosen)
        .then(|| settle(choice))
        .is_some()
}

fn end() {
    let counts = COUNTS.fetch_sub(1, SeqCst) - 1;
    CHOICE.get().filter(|choice| !is_open(choice, counts)).map(settle);
}

/// Between two chosen instances the window stays open, if they were chosen by number.
fn is_open(choice: &Instances, counts: u64) -> bool {
    let begun = counts >> OPEN_BITS;
    let is_between =
        choice.numbers.as_ref().is_some_and(|it| *it.start() < begun && begun <= *it.end());
    open_of(counts) > 0 || is_between
}

fn settle(choice: &Instances) {
    let is_open = || is_open(choice, COUNTS.load(SeqCst));
    guard(|| {
        loop {
            let opens = is_open();
            match opens {
                true => peers::change(Reasons::NONE, Reasons::RANGE),
                false => peers::change(Reasons::RANGE, Reasons::NONE),
            }
            // Another thread's later change may have arrived before this one did.
            if is_open() == opens {
                break;
            }
        }
    });
}
