//! Reports the scratch memory that the runtime gives to queues and takes back.
//!
//! The runtime calls the slots of its tools table at the start and the end of each operation, on
//! one thread, which is mostly its own. Different operations may nest.

use std::cell::Cell;
use std::mem::{ManuallyDrop, offset_of, transmute};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use roctap_plugin_api::abi::*;
use roctap_support::{clock, guard, say, wait_until};

use super::hsa::{SUCCESS, Status};
use super::progress::Progress;
use super::{completion, queues};
use crate::sync::{Pool, Pooled, Shared};
use crate::thread;
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;

type Payload = rocprofiler_callback_tracing_scratch_memory_data_t;
type Record = rocprofiler_buffer_tracing_scratch_memory_record_t;
type Operation = rocprofiler_scratch_memory_operation_t;
type Handler = unsafe extern "C" fn(*const Notice) -> Status;

/// How long a flush waits for an operation that is under way.
const END_LIMIT: Duration = Duration::from_secs(1);

/// What all of the runtime's `hsa_amd_event_scratch_*_t` start with. Words of their own follow.
#[derive(Clone, Copy)]
#[repr(C)]
struct Notice {
    kind: u32,
    queue: u64,
    flags: u32,
}

/// A start and an end for each operation, in the table's order.
const HANDLERS: [Handler; 6] = [on::<0>, on::<1>, on::<2>, on::<3>, on::<4>, on::<5>];

/// What each slot held before, which is still called.
static PREVIOUS: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];

struct Table {
    /// `None` until the runtime starts, and empty if it has no tools table.
    slots: Option<&'static [AtomicUsize]>,
    is_wanted: bool,
    is_taken: bool,
}

static TABLE: Shared<Table> = Shared::new(Table { slots: None, is_wanted: false, is_taken: false });
pub static PROGRESS: Progress = Progress::new();
static SPARE: Pool<Option<Open>> = Pool::new();

struct Open {
    event: Event,
    packet_index: u64,
    start_ns: u64,
    number: u64,
}

/// It has no destructor, whose registration for a thread would take the loader's lock.
type Slot = Cell<Option<ManuallyDrop<Pooled<Option<Open>>>>>;

thread_local! {
    /// By operation.
    static OPEN: [Slot; 3] = const { [const { Cell::new(None) }; 3] };
}

pub fn enable() {
    change_table(|table| table.is_wanted = true);
}

/// # Safety
/// `root` is the runtime's table of tables, and its tools table stays in place.
pub unsafe fn on_runtime_start(root: *const HsaApiTable) {
    let words_in = |table: *const ApiTableVersion| {
        // SAFETY: an HSA table starts with its version, whose minor number is its size.
        unsafe { table.as_ref() }.map_or(0, |version| version.minor_id as usize / 8)
    };
    let mut slots: &[AtomicUsize] = &[];
    if words_in(root.cast()) > offset_of!(HsaApiTable, tools_) / 8 {
        // SAFETY: the root is large enough to have the member.
        let tools = unsafe { (*root).tools_ };
        // SAFETY: it is null or a table.
        let is_known = unsafe { tools.as_ref() }.is_some_and(|version| version.major_id == 1);
        if is_known && words_in(tools) >= size_of::<ApiTableVersion>() / 8 + HANDLERS.len() {
            // SAFETY: the slots follow the version, and the runtime reads each as one word.
            slots = unsafe { std::slice::from_raw_parts(tools.add(1).cast(), HANDLERS.len()) };
        }
    }
    change_table(|table| table.slots = Some(slots));
}

/// The runtime empties the table when it shuts down.
pub fn forget_runtime() {
    TABLE.with(|table| (table.slots, table.is_taken) = (None, false));
}

fn change_table(change: impl FnOnce(&mut Table)) {
    let slots = TABLE.with(|table| {
        change(table);
        let slots = table.slots.filter(|_| table.is_wanted && !table.is_taken)?;
        table.is_taken = true;
        Some(slots)
    });
    let Some(slots) = slots else { return };
    if slots.is_empty() {
        say!("scratch memory is not traced: this HSA runtime is too old to report it");
    }
    // Each end before its start, so that no start goes without one.
    for ((slot, previous), handler) in slots.iter().zip(&PREVIOUS).zip(HANDLERS).rev() {
        if slot.load(Relaxed) != handler as usize {
            previous.store(slot.load(Relaxed), Release);
            slot.store(handler as usize, Release);
        }
    }
}

/// Waits for the operations under way. The runtime lets a kernel go on before it reports the end
/// of its allocation, so the program may have seen the kernel finish.
pub fn catch_up() {
    if !completion::is_reporting() {
        wait_until(END_LIMIT, || PROGRESS.is_idle());
    }
}

unsafe extern "C" fn on<const SLOT: usize>(notice: *const Notice) -> Status {
    let operation = ROCPROFILER_SCRATCH_MEMORY_ALLOC + SLOT as u32 / 2;
    // An allocation starts with its packet's index, and ends with that, its bytes and its waves.
    let word_count = [1, 3].get(SLOT).copied().unwrap_or(0);
    let mut words = [0; 3];
    // SAFETY: the runtime passes the structure that goes with the slot.
    let Notice { kind, queue, flags } = unsafe {
        notice.add(1).cast::<u64>().copy_to(words.as_mut_ptr(), word_count);
        *notice
    };
    guard(|| {
        let (agent_id, queue_id) = queues::ids_of(queue);
        let (size, args) =
            (size_of::<Payload>() as u64, rocprofiler_scratch_memory_args_t { words });
        let payload = Payload { size, agent_id, queue_id, flags, args_kind: kind, args };
        OPEN.with(|open| {
            let slot = &open[SLOT / 2];
            match (SLOT % 2, slot.take()) {
                (0, None) => slot.set(Open::begin(operation, payload).map(ManuallyDrop::new)),
                // A start that is repeated is a further try.
                (0, open) => slot.set(open),
                (_, open) => {
                    let open = open.and_then(|open| ManuallyDrop::into_inner(open).take());
                    open.into_iter().for_each(|open| open.end(operation, payload));
                }
            }
        });
    });
    match PREVIOUS[SLOT].load(Acquire) {
        0 => SUCCESS,
        // SAFETY: the address came from this slot.
        previous => unsafe { transmute::<usize, Handler>(previous)(notice) },
    }
}

impl Open {
    fn begin(operation: Operation, mut payload: Payload) -> Option<Pooled<Option<Self>>> {
        // As with AMD's host, there is a correlation id only inside a traced call.
        let origin = || match thread::current() {
            thread if thread.is_in_tool() => None,
            thread if thread.frame.get().correlation_id == 0 => Some(Origin::uncorrelated()),
            _ => Origin::here(),
        };
        let mut event = Event::begin(Kind::Scratch, operation, origin)?;
        let (mut open, number) = (SPARE.take()?, PROGRESS.begin());
        completion::while_reporting(|| {
            event.notify(operation, ROCPROFILER_CALLBACK_PHASE_ENTER, &mut payload)
        });
        *open = Some(Self {
            event,
            packet_index: payload.args.words[0],
            start_ns: clock::now_ns(),
            number,
        });
        Some(open)
    }

    fn end(mut self, operation: Operation, mut payload: Payload) {
        let end_timestamp = clock::now_ns();
        // ROCr 6.3 reads the index again after it has restarted the queue, which may have moved on.
        payload.args.words[0] = self.packet_index;
        completion::while_reporting(|| {
            self.event.notify(operation, ROCPROFILER_CALLBACK_PHASE_EXIT, &mut { payload });
            self.event.append(operation, |correlation_id| Record {
                size: size_of::<Record>() as u64,
                kind: ROCPROFILER_BUFFER_TRACING_SCRATCH_MEMORY,
                operation,
                correlation_id,
                agent_id: payload.agent_id,
                queue_id: payload.queue_id,
                thread_id: self.event.origin().thread_id,
                start_timestamp: self.start_ns,
                end_timestamp,
                flags: payload.flags,
                allocation_size: payload.args.words[1],
            });
        });
        PROGRESS.end(self.number);
    }
}
