//! What a dispatch does: it takes time, and if it is a runtime's own copy or fill, it moves bytes.
//!
//! A kernel with `timed_` in its name lasts as many microseconds as its first 32-bit argument says.
//! Any other lasts one microsecond per workgroup. One with `timed_meeting` first waits for its peers.
//!
//! The argument layouts here are private to ROCr and HIP 6.3 and 6.4, and are the part of the
//! device most likely to break on a later release.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::clock::Time;
use crate::code_object;
use crate::log::warn;
use crate::memory::{Fault, Memory, Pitched};
use crate::queue::{Halt, Queue};

const HIP_BUILT_IN: &str = "__amd_rocclr_";

/// The fields of a dispatch packet that matter here.
pub struct Dispatch {
    pub workgroup: [u16; 3],
    pub grid: [u32; 3],
    pub descriptor: u64,
    pub arguments: u64,
}

impl Dispatch {
    fn workgroups(&self) -> u32 {
        let along = |axis: usize| self.grid[axis].div_ceil(self.workgroup[axis].max(1).into());
        (0..3).map(along).fold(1, u32::saturating_mul)
    }
}

/// Has a dispatch take effect, and returns when it started and when it will end.
pub fn start(queue: &Queue, dispatch: &Dispatch) -> Result<[Time; 2], Halt> {
    let (start, memory) = (Time::now(), queue.memory());
    let symbol = code_object::kernel_name(memory, dispatch.descriptor)?;
    let name = match &symbol {
        Some(name) => name.as_str(),
        None => run_rocr_kernel(memory, dispatch)?,
    };
    let (mut duration_us, mut working_from) = (dispatch.workgroups(), start);
    if let Some(built_in) = name.strip_prefix(HIP_BUILT_IN) {
        run_hip_kernel(memory, built_in, dispatch.arguments)?;
    } else if name.contains("timed_") {
        duration_us = memory.read(dispatch.arguments)?;
        if name.contains("timed_meeting") {
            meet(queue, dispatch.arguments)?;
            working_from = Time::now();
        }
    }
    let end = working_from.plus_us(duration_us);
    queue.device.usage.add_kernel(queue.gpu, start, end);
    queue.record("kernel", start, end, name);
    Ok([start, end])
}

/// Waits for kernels on other GPUs, as a collective's does. The second argument is a count, and that
/// many pairs follow: a counter's address, and the number of arrivals that it must reach.
fn meet(queue: &Queue, arguments: u64) -> Result<(), Halt> {
    let memory = queue.memory();
    let mut meetings = Vec::new();
    for index in 0..u64::from(memory.read::<u32>(arguments + 4)?) {
        let [counter, arrivals] = memory.read::<[u64; 2]>(arguments + 8 + 16 * index)?;
        memory.atomic_u64(counter)?.fetch_add(1, AcqRel);
        meetings.push((counter, arrivals));
    }
    meetings.into_iter().try_for_each(|(counter, arrivals)| {
        queue.poll_until(|| Ok(memory.atomic_u64(counter)?.load(Acquire) >= arrivals))
    })
}

/// ROCr's three kernels have no names, so their arguments tell them apart. It uploads every code
/// object with the copy kernel, even when SDMA is on.
fn run_rocr_kernel(memory: &Memory, dispatch: &Dispatch) -> Result<&'static str, Fault> {
    let word = |index: u64| memory.read::<u64>(dispatch.arguments + 8 * index);
    let [value, work_items] = memory.read::<[u32; 2]>(dispatch.arguments + 24)?;
    if work_items == dispatch.grid[0] {
        let (to, end) = (word(0)?, word(2)?);
        memory.fill(to, end.wrapping_sub(to), &value.to_le_bytes())?;
        return Ok("rocr_fill");
    }
    let (from, to) = (word(0)?, word(1)?);
    let end = word(if from % 4 == to % 4 { 8 } else { 4 })?;
    memory.copy(to, from, end.wrapping_sub(from))?;
    Ok("rocr_copy")
}

fn run_hip_kernel(memory: &Memory, name: &str, arguments: u64) -> Result<(), Fault> {
    match name {
        "copyBuffer.kd" => {
            let [from, to, bytes] = memory.read(arguments)?;
            memory.copy(to, from, bytes)
        }
        "copyBufferRect.kd" | "copyBufferRectAligned.kd" => {
            let [[from, to, ..], from_layout, to_layout, [width, rows, slices, element]] =
                memory.read::<[[u64; 4]; 4]>(arguments)?;
            let side = |base: u64, [row, slice, start, _]: [u64; 4]| Pitched {
                address: base + start * element,
                row_pitch: row * element,
                slice_pitch: slice * element,
            };
            let size = [width * element, rows, slices];
            memory.copy_rectangle(side(to, to_layout), side(from, from_layout), size)
        }
        "fillBufferAligned.kd" => {
            let [to, pattern, shape, end] = memory.read::<[u64; 4]>(arguments)?;
            let (elements, element_bytes) = (shape & 0xffff_ffff, shape >> 32);
            let view = memory.view(pattern)?;
            let pattern = (0..elements * element_bytes).map(|index| view.read(pattern + index));
            memory.fill(to, end.wrapping_sub(to), &pattern.collect::<Result<Vec<u8>, _>>()?)
        }
        _ => {
            warn(format_args!("{HIP_BUILT_IN}{name} has no effect here"));
            Ok(())
        }
    }
}
