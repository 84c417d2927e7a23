//! Makes each of the program's queues one whose packets [`super::packets`] sees.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use roctap_plugin_api::abi::*;
use roctap_support::{guard, say};

use super::aql::Packet;
use super::hsa::{self, Handle, SUCCESS, Status, divert};
use super::kernel::Kernel;
use super::origin::Origins;
use super::{agents, completion, packets, signal_times};
use crate::sync::{AddressMap, Opaque, Shared, Stack};
use crate::thread;
use crate::tracing::kind::Kind;

pub struct Queue {
    pub id: rocprofiler_queue_id_t,
    pub agent: Handle,
    pub agent_id: rocprofiler_agent_id_t,
    /// Kernels on their way to `completion`, and back for reuse.
    pub launched: Stack<Kernel>,
    pub spare: Stack<Kernel>,
    /// Set once the queue, its runtime or the process is going away.
    pub is_closed: AtomicBool,
    /// Its address, if it is the one cooperative queue that all users of the agent share.
    cooperative: Option<Opaque>,
    pub origins: Origins,
    /// That of its latest traced kernel, or zero.
    pub last_dispatch_id: AtomicU64,
    pub scratch: Stack<Vec<Packet>>,
}

const COOPERATIVE: u32 = 2;

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

/// Keeps each queue alive for as long as the runtime can call its interceptor.
static OPEN: Shared<Vec<Arc<Queue>>> = Shared::new(Vec::new());
static BY_ADDRESS: AddressMap<AtomicPtr<Queue>, 64> = AddressMap::new();
/// The ids of the agent and the queue. They outlast `BY_ADDRESS`, since the runtime frees a queue's
/// scratch while it destroys the queue.
static IDS: AddressMap<[AtomicU64; 2], 64> = AddressMap::new();

macro_rules! reservations {
    ($($add:ident, $swap:ident;)*) => {
        divert! {
            $(
                $add => {
                    unsafe extern "C" fn add(queue: *mut hsa::Queue, count: u64) -> u64 {
                        // SAFETY: the arguments are the program's own.
                        let first = unsafe { hsa::$add(queue, count) };
                        note_reservation(queue, first, count);
                        first
                    }
                    add
                },
                $swap => {
                    unsafe extern "C" fn swap(queue: *mut hsa::Queue, expected: u64, new: u64) -> u64 {
                        // SAFETY: the arguments are the program's own.
                        let found = unsafe { hsa::$swap(queue, expected, new) };
                        if found == expected {
                            note_reservation(queue, found, new.wrapping_sub(found));
                        }
                        found
                    }
                    swap
                },
            )*
        }
    };
}

pub fn is_enabled() -> bool {
    IS_ENABLED.load(Acquire)
}

pub fn enable() {
    signal_times::enable();
    divert! {
        hsa_queue_create => create,
        hsa_queue_destroy => destroy,
        hsa_amd_profiling_set_profiler_enabled => set_profiling,
    }
    reservations! {
        hsa_queue_add_write_index_scacq_screl, hsa_queue_cas_write_index_scacq_screl;
        hsa_queue_add_write_index_scacquire, hsa_queue_cas_write_index_scacquire;
        hsa_queue_add_write_index_relaxed, hsa_queue_cas_write_index_relaxed;
        hsa_queue_add_write_index_screlease, hsa_queue_cas_write_index_screlease;
    }
    IS_ENABLED.store(true, Release);
}

/// The result is for use within one HSA call on the queue, during which it cannot be destroyed.
fn find<'a>(address: *mut hsa::Queue) -> Option<&'a Queue> {
    // SAFETY: the pointer is null or into `OPEN`, which it leaves only after it is cleared here.
    unsafe { BY_ADDRESS.get(address as u64)?.load(Acquire).as_ref() }
}

/// The second is zero for a queue that is not intercepted, and both for one that was made unseen.
pub fn ids_of(address: u64) -> (rocprofiler_agent_id_t, rocprofiler_queue_id_t) {
    let [agent, queue] =
        IDS.get(address).map_or([0; 2], |ids| ids.each_ref().map(|id| id.load(Relaxed)));
    (rocprofiler_agent_id_t { handle: agent }, rocprofiler_queue_id_t { handle: queue })
}

fn note_ids(address: *mut hsa::Queue, ids: [u64; 2]) {
    IDS.get_or_insert(address as u64)
        .iter()
        .zip(ids)
        .for_each(|(slot, id)| slot.store(id, Relaxed));
}

fn note_reservation(address: *mut hsa::Queue, first: u64, count: u64) {
    if let Some((listeners, queue)) = Kind::Kernels.listeners().zip(find(address)) {
        queue.origins.note(first, count, listeners);
    }
}

#[allow(clippy::too_many_arguments)]
pub unsafe extern "C" fn create(
    agent: Handle,
    size: u32,
    kind: u32,
    on_error: *mut c_void,
    data: *mut c_void,
    private_bytes: u32,
    group_bytes: u32,
    out: *mut *mut hsa::Queue,
) -> Status {
    // SAFETY: both functions take the program's arguments, and on success `out` holds the queue.
    unsafe {
        let create_with = |create: hsa::hsa_queue_create| {
            create(agent, size, kind, on_error, data, private_bytes, group_bytes, out)
        };
        // An NPU's packets have the numbers of a GPU's, and other meanings.
        if !hsa::is_gpu(agent) {
            return create_with(hsa::hsa_queue_create);
        }
        let is_cooperative = kind == COOPERATIVE && !out.is_null();
        if let Some(shared) = is_cooperative.then(|| cooperative_queue_of(agent)).flatten() {
            out.write(shared.0.cast());
            return SUCCESS;
        }
        if create_with(hsa::hsa_amd_queue_intercept_create) == SUCCESS {
            guard(|| adopt(agent, *out, is_cooperative));
            return SUCCESS;
        }
        let status = create_with(hsa::hsa_queue_create);
        if status == SUCCESS {
            guard(|| {
                note_ids(*out, [agents::of_hsa(agent).map_or(0, |agent| agent.id.handle), 0]);
                say!(
                    "the runtime will not intercept a queue of {size} packets, so its kernels are not traced"
                )
            });
        }
        status
    }
}

fn cooperative_queue_of(agent: Handle) -> Option<Opaque> {
    let is_live = |queue: &&Arc<Queue>| queue.agent == agent && !queue.is_closed.load(Acquire);
    OPEN.with(|open| open.iter().filter(is_live).find_map(|queue| queue.cooperative))
}

/// # Safety
/// `address` is a new intercept queue of `agent`.
unsafe fn adopt(agent: Handle, address: *mut hsa::Queue, is_cooperative: bool) {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    // SAFETY: the caller vouches for both.
    let (size, described) = unsafe { ((*address).size, agents::of_hsa(agent)) };
    let queue = Arc::new(Queue {
        id: rocprofiler_queue_id_t { handle: NEXT_ID.fetch_add(1, Relaxed) },
        agent,
        agent_id: described.map(|agent| agent.id).unwrap_or_default(),
        launched: Stack::new(),
        spare: Stack::new(),
        is_closed: AtomicBool::new(false),
        cooperative: is_cooperative.then_some(Opaque(address.cast())),
        origins: Origins::new(size),
        last_dispatch_id: AtomicU64::new(0),
        scratch: Stack::new(),
    });
    note_ids(address, [queue.agent_id.handle, queue.id.handle]);
    let pointer = Arc::as_ptr(&queue).cast_mut();
    OPEN.with(|open| open.push(queue.clone()));
    BY_ADDRESS.get_or_insert(address as u64).store(pointer, Release);
    completion::watch(queue);
    // SAFETY: `OPEN` keeps the interceptor's data alive until the queue has been destroyed.
    unsafe {
        hsa::hsa_amd_profiling_set_profiler_enabled(address, 1);
        hsa::hsa_amd_queue_intercept_register(address, packets::intercept, pointer.cast());
    }
}

pub unsafe extern "C" fn destroy(address: *mut hsa::Queue) -> Status {
    // Destroying the intercept queue would free the device's queue, which the agent still owns.
    if find(address).is_some_and(|queue| queue.cooperative.is_some()) {
        return SUCCESS;
    }
    let ours = BY_ADDRESS.get(address as u64).map(|slot| slot.swap(ptr::null_mut(), Acquire));
    // SAFETY: the argument is the program's own.
    let status = unsafe { hsa::hsa_queue_destroy(address) };
    thread::as_tool(|| {
        let is_this = |queue: &mut Arc<Queue>| Some(Arc::as_ptr(queue).cast_mut()) == ours;
        if let Some(queue) = OPEN.with(|open| open.extract_if(.., is_this).next()) {
            queue.is_closed.store(true, Release);
            completion::sweep();
        }
    });
    status
}

/// The program may not turn off the timestamps that tracing needs.
unsafe extern "C" fn set_profiling(address: *mut hsa::Queue, enable: i32) -> Status {
    // SAFETY: the queue is the program's own.
    unsafe {
        hsa::hsa_amd_profiling_set_profiler_enabled(
            address,
            enable | i32::from(find(address).is_some()),
        )
    }
}

/// Lets packets pass untouched from now on, and gives whether there are any queues.
///
/// The queues stay allocated, since their interceptors may yet be called.
pub fn close_all() -> bool {
    OPEN.with(|open| {
        open.iter().for_each(|queue| queue.is_closed.store(true, Release));
        !open.is_empty()
    })
}
