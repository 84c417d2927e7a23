//! What a thread does to the memory that GPUs can reach.
//!
//! Addresses are the program's own and are reused, so only time tells their lives apart.

use crate::CopyDirection;
use crate::format::{Long, kind, parse_body};
use crate::record::Malformed;

/// One thing that this stream's thread did. A stream has them in the order of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryEvent {
    /// What it did.
    pub act: MemoryAct,
    /// When memory had come, was about to go, or a copy's call returned.
    pub time_ns: u64,
    /// Where the memory starts. For a transfer, this is its destination.
    pub address: u64,
    /// How much there is, or 0 where only the address is known.
    pub bytes: u64,
}

/// What a [`MemoryEvent`] records. Only what succeeded is recorded, but for frees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum MemoryAct {
    /// The runtime has allocated it on this CPU or GPU.
    Allocate { agent_id: u64 },
    /// It is freed or unregistered.
    Free,
    /// The program's own memory is pinned, or managed memory is made.
    Register,
    /// A HIP call has copied to or from what may be the host. The direction is the one it was told.
    Transfer { source: u64, direction: CopyDirection, duration_ns: u64 },
    /// Later events are left out.
    Gap,
}

impl MemoryAct {
    /// Whether it is an allocation or a free.
    pub fn changes_allocations(self) -> bool {
        matches!(self, Self::Allocate { .. } | Self::Free)
    }
}

impl MemoryEvent {
    pub(crate) fn encode(&self) -> Long<'static> {
        let Self { act, time_ns, address, bytes } = *self;
        let common = |act| [act, time_ns, address, bytes];
        match act {
            MemoryAct::Allocate { agent_id } => {
                Long::new(kind::MEMORY, [1, time_ns, address, bytes, agent_id], &[])
            }
            MemoryAct::Free => Long::new(kind::MEMORY, common(2), &[]),
            MemoryAct::Register => Long::new(kind::MEMORY, common(3), &[]),
            MemoryAct::Transfer { source, direction, duration_ns } => {
                let numbers = [4, time_ns, address, bytes, source, direction as u64, duration_ns];
                Long::new(kind::MEMORY, numbers, &[])
            }
            MemoryAct::Gap => Long::new(kind::MEMORY, common(5), &[]),
        }
    }

    /// `Ok(None)` is an act from a later release.
    pub(crate) fn decode(body: &[u8]) -> Result<Option<Self>, Malformed> {
        let ([act, time_ns, address, bytes, first, direction, duration_ns], _) =
            parse_body(body).ok_or(Malformed)?;
        let act = match act {
            1 => MemoryAct::Allocate { agent_id: first },
            2 => MemoryAct::Free,
            3 => MemoryAct::Register,
            4 => {
                let direction = CopyDirection::from_number(direction);
                MemoryAct::Transfer { source: first, direction, duration_ns }
            }
            5 => MemoryAct::Gap,
            _ => return Ok(None),
        };
        Ok(Some(Self { act, time_ns, address, bytes }))
    }
}
