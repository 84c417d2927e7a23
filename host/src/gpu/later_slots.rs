//! Follows the functions for queues and copies that runtimes after ROCm 7.0 add to their table.
//!
//! The tool ABI has no operations for these, so their calls are not traced. But ROCm 10's HIP makes
//! all its queues through one of them, and without that no kernel would be seen.

use std::ffi::c_void;
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use roctap_plugin_api::abi::HsaApiTable;
use roctap_support::{guard, say_once};

use super::aql::Packet;
use super::hsa::{self, Handle, SUCCESS, Status};
use super::queues;
use crate::tracing::context;
use crate::tracing::kind::Kind;

/// A slot of the table of AMD's extensions.
struct Slot {
    offset: usize,
    /// What it held before.
    next: AtomicUsize,
}

static COUNTED_QUEUE_ACQUIRE: Slot = Slot { offset: 624, next: AtomicUsize::new(0) };
static BATCH_COPY: Slot = Slot { offset: 640, next: AtomicUsize::new(0) };
static QUEUE_CREATE: Slot = Slot { offset: 704, next: AtomicUsize::new(0) };

/// Version 1 of `hsa_amd_queue_create_desc_t`, with the parameters of a compute queue.
#[repr(C)]
struct Description {
    version: u16,
    _placement: u16,
    engine: u8,
    ring_bytes: u32,
    priority: u32,
    on_error: *mut c_void,
    data: *mut c_void,
    queue: *mut hsa::Queue,
    cu_mask: *const u32,
    kind: u32,
    private_bytes: u32,
    cu_mask_bits: u32,
    _reserved: [u32; 9],
}

const _: () = assert!(size_of::<Description>() == 96);

/// # Safety
/// `root` is a real runtime's table of tables, of a version that the host knows.
pub unsafe fn on_runtime_start(root: *const HsaApiTable) {
    // SAFETY: the caller vouches for the root, and a table gives its size as its minor version.
    let (table, bytes) = unsafe {
        let table = (*root).amd_ext_;
        (table, table.as_ref().map_or(0, |version| version.minor_id as usize))
    };
    let ours = [
        (&COUNTED_QUEUE_ACQUIRE, acquire_counted_queue as *const () as usize),
        (&BATCH_COPY, copy_batch as *const () as usize),
        (&QUEUE_CREATE, create_queues as *const () as usize),
    ];
    for (slot, function) in ours.into_iter().filter(|(slot, _)| slot.offset + 8 <= bytes) {
        // SAFETY: the slot is inside the table, and the runtime reads it as one word.
        let cell = unsafe { AtomicUsize::from_ptr(table.byte_add(slot.offset).cast()) };
        if ![0, function].contains(&cell.load(Relaxed)) {
            slot.next.store(cell.load(Relaxed), Release);
            cell.store(function, Release);
        }
    }
}

/// The runtime judges the descriptions, and each compute queue that it has made is then replaced.
unsafe extern "C" fn create_queues(agent: Handle, all: *mut Description, count: u32) -> Status {
    const COMPUTE: u8 = 0;
    type Next = unsafe extern "C" fn(Handle, *mut Description, u32) -> Status;
    // SAFETY: the address came from this function's slot, and the arguments are the program's own.
    let status =
        unsafe { transmute::<usize, Next>(QUEUE_CREATE.next.load(Acquire))(agent, all, count) };
    // Unless it refuses the agent, the runtime clears the queue of each description that fails.
    // SAFETY: the agent is the program's own.
    if all.is_null() || !queues::is_enabled() || !unsafe { hsa::is_gpu(agent) } {
        return status;
    }
    for position in 0..count as usize {
        // SAFETY: all before it had the size of version 1, and each version starts with its number.
        let is_known = unsafe { all.add(position).cast::<u16>().read() } == 1;
        if !is_known {
            say_untraced("are described in a way that this roctap does not know");
            break;
        }
        // SAFETY: it has that version, and its queue is null or new.
        unsafe {
            let description = &mut *all.add(position);
            if description.engine == COMPUTE && !description.queue.is_null() {
                description.replace_queue(agent);
            }
        }
    }
    status
}

impl Description {
    /// The new queue's ring is in system memory, wherever the program wanted it.
    ///
    /// # Safety
    /// The runtime has just made `queue` for `agent` from this, and nothing has used it.
    unsafe fn replace_queue(&mut self, agent: Handle) {
        const NORMAL: u32 = 1;
        let Self { priority, on_error, data, cu_mask, kind, private_bytes, cu_mask_bits, .. } =
            *self;
        let (packets, mut new) = (self.ring_bytes / size_of::<Packet>() as u32, self.queue);
        // SAFETY: the runtime has accepted each of these values.
        unsafe {
            let group_bytes = u32::MAX;
            let status = queues::create(
                agent,
                packets,
                kind,
                on_error,
                data,
                private_bytes,
                group_bytes,
                &mut new,
            );
            if status != SUCCESS {
                return say_untraced("could not be made again as queues that can be intercepted");
            }
            if (priority == NORMAL || hsa::hsa_amd_queue_set_priority(new, priority) == SUCCESS)
                && (cu_mask_bits == 0
                    || hsa::hsa_amd_queue_cu_set_mask(new, cu_mask_bits, cu_mask) == SUCCESS)
            {
                hsa::hsa_queue_destroy(std::mem::replace(&mut self.queue, new));
            } else {
                queues::destroy(new);
                say_untraced("would lose their priority or their mask of compute units");
            }
        }
    }
}

fn say_untraced(why: &str) {
    if context::is_subscribed(Kind::Kernels) {
        guard(|| say_once!("kernels are not traced on some queues, which {why}"));
    }
}

/// Its seven arguments are integers and pointers.
unsafe extern "C" fn acquire_counted_queue(
    agent: u64,
    kind: u64,
    priority: u64,
    on_error: u64,
    data: u64,
    flags: u64,
    queue: u64,
) -> Status {
    type Next = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64) -> Status;
    say_untraced("come from hsa_amd_counted_queue_acquire");
    // SAFETY: the address came from this function's slot, and the arguments are the program's own.
    unsafe {
        let next = transmute::<usize, Next>(COUNTED_QUEUE_ACQUIRE.next.load(Acquire));
        next(agent, kind, priority, on_error, data, flags, queue)
    }
}

unsafe extern "C" fn copy_batch(copies: u64, count: u32, wait_count: u32, wait_for: u64) -> Status {
    type Next = unsafe extern "C" fn(u64, u32, u32, u64) -> Status;
    if Kind::Copies.listeners().is_some() {
        guard(|| say_once!("copies through hsa_amd_memory_async_batch_copy are not traced"));
    }
    // SAFETY: the address came from this function's slot, and the arguments are the program's own.
    unsafe {
        transmute::<usize, Next>(BATCH_COPY.next.load(Acquire))(copies, count, wait_count, wait_for)
    }
}
