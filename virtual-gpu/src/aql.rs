//! Compute queues, which carry HSA's 64-byte AQL packets.
//!
//! Packets start in order. One with the barrier bit first waits for all before it to complete, and
//! none starts until an earlier barrier packet has. The read pointer passes a kernel as it starts.

use std::convert::Infallible;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::clock::Time;
use crate::kernels::{self, Dispatch};
use crate::memory::Fault;
use crate::queue::{Halt, Queue};
use crate::running::{Running, complete};
use crate::scratch::with_scratch;
use crate::signal::Signal;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_COMMANDS: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;
const VENDOR_DISPATCH: u8 = 3;

const BARRIER_BIT: u64 = 1 << 8;

/// Offsets in `amd_queue_t`.
pub mod amd_queue {
    const READ_DISPATCH_ID: u64 = 128;
    pub const SCRATCH_LANE_BYTES: u64 = 176;
    pub const PROPERTIES: u64 = 180;
    pub const INACTIVE_SIGNAL: u64 = 192;

    pub const PROPERTY_PROFILING: u32 = 1 << 3;
    pub const PROPERTY_SCRATCH_ONCE: u32 = 1 << 4;

    /// The structure is found from the read pointer inside it.
    pub fn address(queue: &super::Queue, offset: u64) -> u64 {
        queue.read_pointer_address - READ_DISPATCH_ID + offset
    }
}

/// A packet as 64-bit words. The first starts with the header; the last is the completion signal.
type Packet = [u64; 8];

/// Runs the queue until it halts.
pub fn serve(queue: &Queue) -> Result<Infallible, Halt> {
    let read_pointer = queue.read_pointer()?;
    let mut running = Running::on(queue);
    let mut index = read_pointer.load(Acquire);
    let mut limit = index;
    loop {
        while index >= limit {
            running.poll_until(|| Ok(queue.answer_doorbell()))?;
            limit = queue.write_pointer()?;
        }
        let slot = queue.ring_address + index * size_of::<Packet>() as u64 % queue.ring_bytes;
        // A producer reserves a slot first, and writes the header last.
        let header = queue.memory().atomic_u32(slot)?;
        running.poll_until(|| Ok(header.load(Acquire) as u8 != INVALID))?;
        let packet: Packet = queue.memory().read(slot)?;
        if packet[0] & BARRIER_BIT != 0 {
            running.drain()?;
        }

        let finished = start(queue, &mut running, &packet)?;
        header.store(packet[0] as u32 & !0xffff | u32::from(INVALID), Release);
        index += 1;
        read_pointer.store(index, Release);
        if let Some(span) = finished {
            complete(queue, packet[7], span)?;
        }
    }
}

/// Gives when the packet started and ended, unless it is a kernel that is left running.
fn start(queue: &Queue, running: &mut Running, packet: &Packet) -> Result<Option<[Time; 2]>, Halt> {
    let [kind, _, format, ..] = packet[0].to_le_bytes();
    let format = if kind == VENDOR { format } else { 0 };
    queue.device.log.trace(format_args!("queue {} aql type {kind} format {format}", queue.id));
    let start = Time::now();
    match (kind, format) {
        (KERNEL_DISPATCH, _) => return launch(queue, running, packet, &dispatch(packet)),
        (VENDOR, VENDOR_DISPATCH) => {
            running.poll_until(|| barrier_is_open(queue, &packet[6..7], false))?;
            return launch(queue, running, packet, &clustered_dispatch(packet));
        }
        (BARRIER_AND | BARRIER_OR, _) => {
            running.poll_until(|| barrier_is_open(queue, &packet[1..6], kind == BARRIER_OR))?;
        }
        (VENDOR, VENDOR_BARRIER_VALUE) => running.poll_until(|| value_matches(queue, packet))?,
        // ROCr sends PM4 commands for cache maintenance when it loads code.
        (VENDOR, VENDOR_COMMANDS) => {}
        (VENDOR, _) => return Err(Halt::Unsupported(format!("vendor packet format {format}"))),
        _ => return Err(Halt::Unsupported(format!("AQL packet type {kind}"))),
    }
    Ok(Some([start, Time::now()]))
}

/// A kernel that needs scratch runs alone, since the runtime may replace the queue's around it.
fn launch(
    queue: &Queue,
    running: &mut Running,
    packet: &Packet,
    dispatch: &Dispatch,
) -> Result<Option<[Time; 2]>, Halt> {
    let lane_bytes = packet[3] as u32;
    if lane_bytes == 0 {
        running.add(kernels::start(queue, dispatch)?, packet[7]);
        return Ok(None);
    }
    running.drain()?;
    with_scratch(queue, lane_bytes, || {
        let span = kernels::start(queue, dispatch)?;
        queue.sleep_until(span[1])?;
        Ok(Some(span))
    })
}

/// AMD's extended packet counts its grid in clusters of workgroups.
fn clustered_dispatch(packet: &Packet) -> Dispatch {
    let plain = dispatch(packet);
    let clusters = [plain.grid[0], plain.grid[1] & 0xffff, plain.grid[1] >> 16];
    let workgroups = plain.grid[2].to_le_bytes();
    let along = |axis: usize| {
        let per_cluster = u32::from(workgroups[axis]) * u32::from(plain.workgroup[axis]);
        clusters[axis].saturating_mul(per_cluster)
    };
    Dispatch { grid: [0, 1, 2].map(along), ..plain }
}

fn dispatch(packet: &Packet) -> Dispatch {
    Dispatch {
        workgroup: [packet[0] >> 32, packet[0] >> 48, packet[1]].map(|size| size as u16),
        grid: [packet[1] >> 32, packet[2], packet[2] >> 32].map(|size| size as u32),
        descriptor: packet[4],
        arguments: packet[5],
    }
}

fn barrier_is_open(queue: &Queue, dependencies: &[u64], any: bool) -> Result<bool, Fault> {
    let (mut done, mut pending) = (0, 0);
    for &signal in dependencies.iter().filter(|&&signal| signal != 0) {
        if Signal::at(queue, signal).value()? == 0 { done += 1 } else { pending += 1 }
    }
    Ok(pending == 0 || (any && done > 0))
}

fn value_matches(queue: &Queue, packet: &Packet) -> Result<bool, Fault> {
    let &[_, signal, wanted, mask, condition, ..] = packet;
    if signal == 0 {
        return Ok(true);
    }
    let order = (Signal::at(queue, signal).value()? & mask as i64).cmp(&(wanted as i64));
    Ok(match condition as u32 {
        0 => order.is_eq(),
        1 => order.is_ne(),
        2 => order.is_lt(),
        _ => order.is_ge(),
    })
}
