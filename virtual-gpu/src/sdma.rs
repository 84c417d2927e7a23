//! Copy queues, which carry SDMA commands in the gfx9 encoding.
//!
//! A command is a run of 32-bit words whose length follows from its operation. Counts, sizes and
//! pitches are stored minus one. A copy lasts as long as the host takes to do it.

use std::convert::Infallible;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::clock::Time;
use crate::memory::{Fault, Pitched};
use crate::queue::{Halt, Queue};

const NOP: u32 = 0;
const COPY: u32 = 1;
const FENCE: u32 = 5;
const TRAP: u32 = 6;
const POLL: u32 = 8;
const ATOMIC_ADD: u32 = 10;
const FILL: u32 = 11;
const TIMESTAMP: u32 = 13;

const COPY_LINEAR: u32 = 0;
const COPY_RECTANGLE: u32 = 4;

/// Runs the queue until it halts.
pub fn serve(queue: &Queue) -> Result<Infallible, Halt> {
    let read_pointer = queue.read_pointer()?;
    let mut offset = read_pointer.load(Acquire);
    let mut limit = offset;
    loop {
        while offset >= limit {
            queue.poll_until(|| Ok(queue.answer_doorbell()))?;
            limit = queue.write_pointer()?;
        }
        // No command wraps: the runtime pads the end of the ring with NOPs.
        offset += 4 * run(queue, queue.ring_address + offset % queue.ring_bytes)?;
        read_pointer.store(offset, Release);
    }
}

/// Runs the command at an address and returns its length in words.
fn run(queue: &Queue, command: u64) -> Result<u64, Halt> {
    let memory = queue.memory();
    let word = |index: u64| memory.read::<u32>(command + 4 * index);
    let pair = |index: u64| memory.read::<u64>(command + 4 * index);
    let header = word(0)?;
    let (op, sub_op) = (header & 0xff, header >> 8 & 0xff);
    if op != NOP {
        queue.device.log.trace(format_args!("queue {} sdma op {op}.{sub_op}", queue.id));
    }
    Ok(match (op, sub_op) {
        (NOP, _) => 1 + bits(header, 16, 14),
        (COPY, COPY_LINEAR) => {
            recorded(queue, || memory.copy(pair(5)?, pair(3)?, bits(word(1)?, 0, 30) + 1))?;
            7
        }
        (COPY, COPY_RECTANGLE) => {
            let (to, from, size) = rectangle(memory.read(command)?);
            recorded(queue, || memory.copy_rectangle(to, from, size))?;
            13
        }
        (FENCE, _) => {
            memory.atomic_u32(pair(1)?)?.store(word(3)?, Release);
            4
        }
        (TRAP, _) => {
            queue.device.events.interrupt(word(1)? & 0xfff_ffff);
            2
        }
        (POLL, _) => {
            // With the top bit clear it polls a register, which is a cache flush.
            if header >> 31 != 0 {
                let (value, wanted, mask) = (memory.atomic_u32(pair(1)?)?, word(3)?, word(4)?);
                // ROCr only ever asks for equality.
                queue.poll_until(|| Ok(value.load(Acquire) & mask == wanted))?;
            }
            6
        }
        (ATOMIC_ADD, _) => {
            memory.atomic_u64(pair(1)?)?.fetch_add(pair(3)?, Release);
            8
        }
        (FILL, _) => {
            memory.fill(pair(1)?, 4 * (bits(word(4)?, 2, 20) + 1), &word(3)?.to_le_bytes())?;
            5
        }
        (TIMESTAMP, _) => {
            memory.atomic_u64(pair(1)?)?.store(Time::now().ticks(queue.gpu), Release);
            3
        }
        _ => return Err(Halt::Unsupported(format!("SDMA command {op}.{sub_op}"))),
    })
}

fn recorded(queue: &Queue, copy: impl FnOnce() -> Result<(), Fault>) -> Result<(), Fault> {
    let start = Time::now();
    copy()?;
    queue.record("copy", start, Time::now(), "sdma");
    Ok(())
}

/// Decodes a rectangle copy, which counts in elements of 1 to 16 bytes, into bytes.
fn rectangle(words: [u32; 13]) -> (Pitched, Pitched, [u64; 3]) {
    let element = 1 << bits(words[0], 29, 3);
    let side = |w: &[u32]| {
        let row_pitch = (bits(w[3], 13, 19) + 1) * element;
        let slice_pitch = (bits(w[4], 0, 28) + 1) * element;
        let [x, y, z] = [bits(w[2], 0, 14), bits(w[2], 16, 14), bits(w[3], 0, 11)];
        let base = u64::from(w[0]) | u64::from(w[1]) << 32;
        let address = base + x * element + y * row_pitch + z * slice_pitch;
        Pitched { address, row_pitch, slice_pitch }
    };
    let [x, y, z] = [bits(words[11], 0, 14), bits(words[11], 16, 14), bits(words[12], 0, 11)];
    (side(&words[6..11]), side(&words[1..6]), [(x + 1) * element, y + 1, z + 1])
}

fn bits(word: u32, first: u32, count: u32) -> u64 {
    u64::from(word >> first & ((1 << count) - 1))
}
