//! Sees each packet on its way to the GPU, and gives each kernel a completion signal of ours.
//!
//! The program's own signal moves to a barrier packet just after the kernel. A launch allocates
//! only when more kernels are in flight on its queue than ever before.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::{ptr, slice};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::dependencies::roctap_packet_event_t;
use roctap_support::{guard, say};

use super::hsa::{self, Handle, Packet, PacketWriter, SUCCESS, Status, divert};
use super::kernel::Kernel;
use super::origin::Origins;
use super::{agents, completion, signal_times};
use crate::sync::{AddressMap, Opaque, Shared, Stack};
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;
use crate::{dependencies, thread};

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
    origins: Origins,
    /// That of its latest traced kernel, or zero.
    last_dispatch_id: AtomicU64,
    scratch: Stack<Vec<Packet>>,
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
    let (packets, described) = unsafe { ((*address).size, agents::of_hsa(agent)) };
    let queue = Arc::new(Queue {
        id: rocprofiler_queue_id_t { handle: NEXT_ID.fetch_add(1, Relaxed) },
        agent,
        agent_id: described.map(|agent| agent.id).unwrap_or_default(),
        launched: Stack::new(),
        spare: Stack::new(),
        is_closed: AtomicBool::new(false),
        cooperative: is_cooperative.then_some(Opaque(address.cast())),
        origins: Origins::new(packets),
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
        hsa::hsa_amd_queue_intercept_register(address, intercept, pointer.cast());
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

/// The runtime calls this for one queue at a time.
unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: u64,
    first: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: the runtime passes its packets, and the data that `adopt` registered.
    let (packets, queue) =
        unsafe { (slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>()) };
    // Only the last write of a call may find the device's queue full, so there is just one.
    let mut rewritten = queue.scratch.pop().unwrap_or_else(|| Stack::node(Vec::new()));
    rewritten.clear();
    for (packet, index) in packets.iter().zip(first..) {
        let Some(signal) = guard(|| trace(queue, packet, index)).flatten() else {
            signal_times::release(packet.completion_signal);
            rewritten.push(*packet);
            continue;
        };
        rewritten.push(Packet { completion_signal: signal, ..*packet });
        rewritten.extend((packet.completion_signal != 0).then(|| packet.follower()));
    }
    // SAFETY: the writer copies the packets.
    unsafe { write(rewritten.as_ptr(), rewritten.len() as u64) };
    queue.scratch.push(rewritten);
}

/// Gives the signal that the packet is to complete, if it is a kernel that someone listens to.
fn trace(queue: &Queue, packet: &Packet, index: u64) -> Option<Handle> {
    // Taken whatever the packet is, so that its call's correlation id can retire.
    let noted = queue.origins.take(index);
    Kind::Kernels.listeners().filter(|_| !queue.is_closed.load(Acquire))?;
    if !packet.is_dispatch() {
        // A new id would have to retire, so a packet from outside any call has none.
        let correlation_id = noted.map_or(Some(0), |noted| Some(noted?.correlation_id))?;
        publish(queue, packet, correlation_id);
        return None;
    }
    let origin = noted.unwrap_or_else(Origin::here)?;
    let acts_for = &thread::current().acts_for;
    let before = acts_for.replace(origin.thread_id);
    let signal = enqueue(queue, packet, origin);
    acts_for.set(before);
    signal
}

fn enqueue(queue: &Queue, packet: &Packet, origin: Origin) -> Option<Handle> {
    let correlation_id = origin.correlation_id;
    let event = Event::begin(Kind::Kernels, ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, || Some(origin))?;
    let mut kernel = queue.spare.pop().or_else(|| Kernel::new().map(Stack::node))?;
    kernel.describe(queue, packet, event, completion::PROGRESS.begin());
    // Both phases come before the kernel can run, so that its completion cannot overtake them.
    completion::while_reporting(|| kernel.report_enqueue());
    queue.last_dispatch_id.store(kernel.dispatch_id(), Relaxed);
    publish(queue, packet, correlation_id);
    let signal = kernel.signal();
    completion::expect(queue, kernel);
    Some(signal)
}

fn publish(queue: &Queue, packet: &Packet, correlation_id: u64) {
    dependencies::tell_packet(|| roctap_packet_event_t {
        size: size_of::<roctap_packet_event_t>(),
        packet: ptr::from_ref(packet).cast(),
        queue_id: queue.id.handle,
        dispatch_id: queue.last_dispatch_id.load(Relaxed),
        correlation_id,
    });
}
