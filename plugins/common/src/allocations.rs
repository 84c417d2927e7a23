//! Records the runtime's allocations, the memory that the program pins, and the ends of its copies.
//!
//! Memory outlasts a pause, so this has a context of its own. The runtime is asked nothing: which
//! memory is pageable is worked out later, from the addresses.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use roctap_config::filter::Filter;
use roctap_plugin_api::abi::*;
use roctap_plugin_api::args;
use roctap_plugin_api::operations::{HIP_RUNTIME, OPERATIONS, index};
use roctap_recording::memory::{MemoryAct, MemoryEvent};
use roctap_recording::{CopyDirection, Record};
use roctap_support::clock;

use crate::calls::CallRecord;
use crate::{Host, pause, streams};

/// A job may be paused for days, and its file must not grow all that time.
const MAX_PAUSED_EVENTS: u32 = 100_000;

/// Each starts with a destination, a source and a size.
const TRANSFERS: [usize; 9] = [
    index::hipMemcpy,
    index::hipMemcpy_spt,
    index::hipMemcpyAsync,
    index::hipMemcpyAsync_spt,
    index::hipMemcpyWithStream,
    index::hipMemcpyHtoD,
    index::hipMemcpyHtoDAsync,
    index::hipMemcpyDtoH,
    index::hipMemcpyDtoHAsync,
];

/// These need not allocate anything of HSA's.
const REGISTRATIONS: [usize; 3] =
    [index::hipHostRegister, index::hipHostUnregister, index::hipMallocManaged];

/// Subscribes, if the filter keeps copies.
pub fn subscribe(host: &Host, filter: &Filter) -> Result<(), String> {
    if !filter.has_domain("copies") {
        return Ok(());
    }
    let context = host.create_context()?;
    host.subscribe(context, ROCPROFILER_CALLBACK_TRACING_MEMORY_ALLOCATION, &[], on_allocation, 0)?;
    let is_kept =
        |&at: &usize| filter.keeps(HIP_RUNTIME.name, &OPERATIONS[at].name.to_string_lossy());
    let transfers = Vec::from_iter(TRANSFERS.into_iter().filter(is_kept));
    if !transfers.is_empty() {
        let ids =
            transfers.into_iter().chain(REGISTRATIONS).map(|at| (at - HIP_RUNTIME.first) as i32);
        host.subscribe(context, HIP_RUNTIME.callback_kind, &Vec::from_iter(ids), on_call, 0)?;
    }
    host.start_context(context)
}

unsafe extern "C" fn on_allocation(
    record: CallRecord,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    type Data = rocprofiler_callback_tracing_memory_allocation_data_t;
    // SAFETY: this kind has this payload.
    let data = unsafe { &*record.payload.cast::<Data>() };
    let (address, bytes) = (data.address.handle, data.allocation_size);
    if record.phase != ROCPROFILER_CALLBACK_PHASE_EXIT || address == 0 {
        return;
    }
    // These times keep a free before the allocation that gets its address on another thread.
    let (act, time_ns) = match record.operation as u32 {
        ROCPROFILER_MEMORY_ALLOCATION_ALLOCATE | ROCPROFILER_MEMORY_ALLOCATION_VMEM_ALLOCATE => {
            (MemoryAct::Allocate { agent_id: data.agent_id.handle }, data.end_timestamp)
        }
        _ => (MemoryAct::Free, data.start_timestamp),
    };
    write(MemoryEvent { act, time_ns, address, bytes });
}

unsafe extern "C" fn on_call(
    record: CallRecord,
    word: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    // SAFETY: the host keeps the word for us, and a HIP call has this payload.
    let (begin_ns, call) = unsafe {
        (&mut (*word).value, &*record.payload.cast::<rocprofiler_callback_tracing_hip_api_data_t>())
    };
    let operation = HIP_RUNTIME.first + record.operation as usize;
    if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
        let is_left_out = pause::is_paused() && !REGISTRATIONS.contains(&operation);
        *begin_ns = if is_left_out { 0 } else { clock::now_ns() };
    } else if *begin_ns != 0 && call.retval.words[0] as u32 == 0 {
        // SAFETY: these are the arguments of that operation, which has succeeded.
        let event = unsafe { event_of(operation, (&raw const call.args).cast(), *begin_ns) };
        event.into_iter().for_each(write);
    }
}

/// # Safety
/// `arguments` are those of a call of `operation` that has succeeded.
unsafe fn event_of(operation: usize, arguments: *const u8, begin_ns: u64) -> Option<MemoryEvent> {
    const DEFAULT: u32 = 4;
    let now_ns = clock::now_ns();
    // SAFETY: each of these operations starts with an address, and all but one go on as read here.
    unsafe {
        let word = |at| arguments.cast::<u64>().add(at).read();
        let event =
            |act, address, bytes| Some(MemoryEvent { act, time_ns: now_ns, address, bytes });
        let direction = match operation {
            index::hipHostRegister => return event(MemoryAct::Register, word(0), word(1)),
            index::hipHostUnregister => return event(MemoryAct::Free, word(0), 0),
            index::hipMallocManaged if word(0) == 0 => return None,
            index::hipMallocManaged => {
                let address = (word(0) as *const u64).read_unaligned();
                return event(MemoryAct::Register, address, word(1));
            }
            index::hipMemcpyHtoD | index::hipMemcpyHtoDAsync => CopyDirection::HostToDevice,
            index::hipMemcpyDtoH | index::hipMemcpyDtoHAsync => CopyDirection::DeviceToHost,
            _ => match (*arguments.cast::<args::hipMemcpy>()).kind {
                1 => CopyDirection::HostToDevice,
                2 => CopyDirection::DeviceToHost,
                DEFAULT => CopyDirection::Unknown,
                _ => return None,
            },
        };
        let duration_ns = now_ns.saturating_sub(begin_ns);
        event(MemoryAct::Transfer { source: word(1), direction, duration_ns }, word(0), word(2))
    }
}

fn write(mut event: MemoryEvent) {
    static PAUSED_EVENTS: AtomicU32 = AtomicU32::new(0);
    if pause::is_paused() {
        match PAUSED_EVENTS.update(Relaxed, Relaxed, |count| count.saturating_add(1)) {
            ..MAX_PAUSED_EVENTS => {}
            MAX_PAUSED_EVENTS => event = MemoryEvent { act: MemoryAct::Gap, ..event },
            _ => return,
        }
    }
    streams::with(|stream| stream.write(&Record::Memory(event)));
}
