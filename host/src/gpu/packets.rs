//! Sees each packet on its way to the GPU, and gives each kernel a completion signal of ours.
//!
//! The program's own signal moves to a barrier packet just after the kernel. A launch allocates
//! only when more kernels are in flight on its queue than ever before.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::{ptr, slice};

use roctap_plugin_api::dependencies::roctap_packet_event_t;
use roctap_support::guard;

use super::aql::Packet;
use super::hsa::{Handle, PacketWriter};
use super::kernel::Kernel;
use super::queues::Queue;
use super::{completion, signal_times};
use crate::sync::Stack;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;
use crate::{dependencies, thread};

/// The runtime calls this for one queue at a time.
pub unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: u64,
    first: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: the runtime passes its packets, and the data that the queue was registered with.
    let (packets, queue) =
        unsafe { (slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>()) };
    // SAFETY: the writer copies the packets.
    let write = |packets: &[Packet]| unsafe { write(packets.as_ptr(), packets.len() as u64) };
    if let [packet] = packets {
        return rewrite(queue, packet, first, write);
    }
    // Only the last write of a call may find the device's queue full, so there is just one.
    let mut all = queue.scratch.pop().unwrap_or_else(|| Stack::node(Vec::new()));
    all.clear();
    for (packet, index) in packets.iter().zip(first..) {
        rewrite(queue, packet, index, |some| all.extend(some));
    }
    write(&all);
    queue.scratch.push(all);
}

/// Gives `write` what goes to the device in place of a packet.
#[inline(always)]
fn rewrite(queue: &Queue, packet: &Packet, index: u64, write: impl FnOnce(&[Packet])) {
    // Taken whatever the packet is, so that its call's correlation id can retire.
    let noted = queue.origins.take(index);
    let is_wanted = noted.is_some() || Kind::Kernels.listeners().is_some();
    let Some(signal) = is_wanted.then(|| guard(|| trace(queue, packet, noted))?).flatten() else {
        signal_times::release(packet.completion_signal);
        return write(slice::from_ref(packet));
    };
    let kernel = Packet { completion_signal: signal, ..*packet };
    match packet.completion_signal {
        0 => write(&[kernel]),
        _ => write(&[kernel, packet.follower()]),
    }
    // The thread that reports kernels was the last to use the next one.
    queue.spare.prefetch(Kernel::BUSY_BYTES);
}

/// Gives the signal that the packet is to complete, if it is a kernel that someone listens to.
fn trace(queue: &Queue, packet: &Packet, noted: Option<Option<Origin>>) -> Option<Handle> {
    Kind::Kernels.listeners().filter(|_| !queue.is_closed.load(Acquire))?;
    if !packet.is_dispatch() {
        // A new id would have to retire, so a packet from outside any call has none.
        let correlation_id = noted.map_or(Some(0), |noted| Some(noted?.correlation_id))?;
        completion::while_reporting_guarded(|| publish(queue, packet, correlation_id));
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
    let mut kernel = queue.spare.pop().or_else(|| Kernel::new().map(Stack::node))?;
    if !kernel.begin(origin) {
        queue.spare.push(kernel);
        return None;
    }
    kernel.describe(queue, packet, completion::PROGRESS.begin());
    queue.last_dispatch_id.store(kernel.dispatch_id(), Relaxed);
    // Both phases come before the kernel can run, so that its completion cannot overtake them.
    completion::while_reporting_guarded(|| {
        kernel.report_enqueue();
        publish(queue, packet, correlation_id);
    });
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
