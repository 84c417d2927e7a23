//! Compute queues, which carry HSA's 64-byte AQL packets.
//!
//! Packets run strictly in order, whatever their barrier bit.

use std::convert::Infallible;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::clock::Time;
use crate::kernels::{self, Dispatch};
use crate::memory::{Fault, Memory};
use crate::queue::{Halt, Queue};

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_BARRIER_VALUE: u8 = 2;

/// Offsets in `amd_queue_t`, which is found from the read pointer inside it.
mod amd_queue {
    pub const READ_DISPATCH_ID: u64 = 128;
    pub const PROPERTIES: u64 = 180;
    pub const PROPERTY_PROFILING: u32 = 1 << 3;
}

/// Offsets in `amd_signal_t`, whose address is the signal's handle.
mod amd_signal {
    pub const VALUE: u64 = 8;
    pub const EVENT_MAILBOX: u64 = 16;
    pub const EVENT_ID: u64 = 24;
    pub const START_TICKS: u64 = 32;
    pub const END_TICKS: u64 = 40;
}

/// A packet as 64-bit words. The first starts with the header; the last is the completion signal.
type Packet = [u64; 8];

/// Runs the queue until it halts.
pub fn serve(queue: &Queue) -> Result<Infallible, Halt> {
    let read_pointer = queue.read_pointer()?;
    let mut index = read_pointer.load(Acquire);
    let mut limit = index;
    loop {
        while index >= limit {
            limit = queue.await_doorbell()?;
        }
        let slot = queue.ring_address + index * size_of::<Packet>() as u64 % queue.ring_bytes;
        // A producer reserves a slot first, and writes the header last.
        let header = queue.memory().atomic_u32(slot)?;
        queue.poll_until(|| Ok(header.load(Acquire) as u8 != INVALID))?;
        let packet: Packet = queue.memory().read(slot)?;

        let start = Time::now();
        let end = run(queue, &packet, start)?;
        header.store(packet[0] as u32 & !0xffff | u32::from(INVALID), Release);
        index += 1;
        read_pointer.store(index, Release);
        if packet[7] != 0 {
            complete(queue, packet[7], start, end)?;
        }
    }
}

/// Runs one packet and returns the time at which it ended.
fn run(queue: &Queue, packet: &Packet, start: Time) -> Result<Time, Halt> {
    let [kind, _, format, ..] = packet[0].to_le_bytes();
    let format = if kind == VENDOR { format } else { 0 };
    queue.device.log.trace(format_args!("queue {} aql type {kind} format {format}", queue.id));
    let memory = queue.memory();
    match (kind, format) {
        (KERNEL_DISPATCH, _) => return kernels::run(queue, &dispatch(packet), start),
        (BARRIER_AND | BARRIER_OR, _) => {
            queue.poll_until(|| barrier_is_open(memory, &packet[1..6], kind == BARRIER_OR))?;
        }
        (VENDOR, VENDOR_BARRIER_VALUE) => queue.poll_until(|| value_matches(memory, packet))?,
        // ROCr sends PM4 commands for cache maintenance when it loads code.
        (VENDOR, _) => {}
        _ => return Err(Halt::Unsupported(format!("AQL packet type {kind}"))),
    }
    Ok(Time::now())
}

fn dispatch(packet: &Packet) -> Dispatch {
    Dispatch {
        workgroup: [packet[0] >> 32, packet[0] >> 48, packet[1]].map(|size| size as u16),
        grid: [packet[1] >> 32, packet[2], packet[2] >> 32].map(|size| size as u32),
        descriptor: packet[4],
        arguments: packet[5],
    }
}

fn value_of(memory: &Memory, signal: u64) -> Result<i64, Fault> {
    Ok(memory.atomic_u64(signal + amd_signal::VALUE)?.load(Acquire) as i64)
}

fn barrier_is_open(memory: &Memory, dependencies: &[u64], any: bool) -> Result<bool, Fault> {
    let (mut done, mut pending) = (0, 0);
    for &signal in dependencies.iter().filter(|&&signal| signal != 0) {
        if value_of(memory, signal)? == 0 { done += 1 } else { pending += 1 }
    }
    Ok(pending == 0 || (any && done > 0))
}

fn value_matches(memory: &Memory, packet: &Packet) -> Result<bool, Fault> {
    let &[_, signal, wanted, mask, condition, ..] = packet;
    if signal == 0 {
        return Ok(true);
    }
    let order = (value_of(memory, signal)? & mask as i64).cmp(&(wanted as i64));
    Ok(match condition as u32 {
        0 => order.is_eq(),
        1 => order.is_ne(),
        2 => order.is_lt(),
        _ => order.is_ge(),
    })
}

fn complete(queue: &Queue, signal: u64, start: Time, end: Time) -> Result<(), Fault> {
    let memory = queue.memory();
    let field = |offset| memory.atomic_u64(signal + offset);
    let descriptor = queue.read_pointer_address - amd_queue::READ_DISPATCH_ID;
    let properties = memory.atomic_u32(descriptor + amd_queue::PROPERTIES)?.load(Acquire);
    if properties & amd_queue::PROPERTY_PROFILING != 0 {
        field(amd_signal::START_TICKS)?.store(start.ticks(queue.gpu), Relaxed);
        field(amd_signal::END_TICKS)?.store(end.ticks(queue.gpu), Relaxed);
    }
    // Read before the decrement, after which the owner may free the signal.
    let interrupts = field(amd_signal::EVENT_MAILBOX)?.load(Relaxed) != 0;
    let event_id = memory.read(signal + amd_signal::EVENT_ID)?;
    field(amd_signal::VALUE)?.fetch_sub(1, Release);
    if interrupts {
        queue.device.events.interrupt(event_id);
    }
    Ok(())
}
