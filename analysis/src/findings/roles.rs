//! What a call means for the findings, by its name. CUDA's names serve imported traces.

use crate::{Api, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Other,
    Launch,
    Wait {
        /// Whether it is for the whole device.
        is_for_all: bool,
    },
    Allocate,
    Free,
    /// It may be what a wait was for: it moves results, reads a timer or changes device.
    Use,
}

pub(super) fn of(operation: &Operation) -> Role {
    if operation.api == Api::Mpi {
        return Role::Use;
    }
    let unprefixed = ["hip", "cuda", "cu"].iter().find_map(|it| operation.name.strip_prefix(it));
    let name = unprefixed.and_then(|name| name.split('_').next()).unwrap_or_default();
    match name {
        "DeviceSynchronize" | "CtxSynchronize" => Role::Wait { is_for_all: true },
        "StreamSynchronize" | "EventSynchronize" => Role::Wait { is_for_all: false },
        "Malloc" | "MallocPitch" | "Malloc3D" | "MallocManaged" | "ExtMallocWithFlags"
        | "MallocHost" | "HostMalloc" | "HostAlloc" | "MemAllocHost" | "HostRegister" => {
            Role::Allocate
        }
        "Free" | "FreeHost" | "HostFree" | "HostUnregister" => Role::Free,
        "EventElapsedTime" | "SetDevice" | "LaunchHostFunc" => Role::Use,
        _ if name.contains("Memcpy") => Role::Use,
        _ if name.contains("Launch") || name.starts_with("Memset") => Role::Launch,
        _ => Role::Other,
    }
}

/// How often each operation did something.
#[derive(Default)]
pub(super) struct Counts(Vec<u64>);

impl Counts {
    pub fn add(&mut self, operation: usize) {
        self.0.resize(self.0.len().max(operation + 1), 0);
        self.0[operation] += 1;
    }

    pub fn commonest(&self, operations: &[Operation]) -> Option<String> {
        let (operation, _) = operations.iter().zip(&self.0).rev().max_by_key(|it| it.1)?;
        Some(operation.name.clone())
    }
}
