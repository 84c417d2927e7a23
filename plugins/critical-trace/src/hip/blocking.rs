//! Whether a copy or a memset waits for its stream, which its name does not tell.
//!
//! These are the rules of AMD's runtime. An asynchronous copy waits if either end is pageable. A plain
//! one does not within a device, and neither does a memset from the start of a device allocation.

use super::roles::Blocks;
use super::runtime::{Memory, Runtime};
use crate::payload::Payload;

/// `None` for a call that does nothing. Without `hip` to ask, the name decides.
///
/// # Safety
/// `blocks` is the role of `call`.
pub unsafe fn decide(hip: Option<&Runtime>, blocks: Blocks, call: Payload) -> Option<bool> {
    // SAFETY: a role has the offsets of addresses and sizes.
    let word = |offset| unsafe { call.at::<u64>(offset) };
    Some(match blocks {
        Blocks::Never => false,
        Blocks::Always => true,
        Blocks::Fill => hip.is_some_and(|hip| match hip.memory_at(word(0)) {
            Some(Memory::Device(_)) => !hip.starts_allocation(word(0)),
            other => other.is_some(),
        }),
        Blocks::Copy { size_at, .. } if word(size_at) == 0 => return None,
        Blocks::Copy { ends_at, is_async, .. } => {
            let memory = |end: Option<usize>| match end {
                Some(offset) => hip?.memory_at(word(offset)),
                None => Some(Memory::Device(hip?.current_device())),
            };
            match ends_at.map(memory) {
                [Some(Memory::Pageable), _] | [_, Some(Memory::Pageable)] => true,
                [Some(Memory::Device(to)), Some(Memory::Device(from))] if to == from => false,
                _ => !is_async,
            }
        }
    })
}
