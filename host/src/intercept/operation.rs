//! What is fixed about each operation that has a wrapper.

use std::ffi::c_void;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{HSA_CORE, MARKER_CORE, RCCL, Table};

use super::wrappers::INSTANCES;
use crate::sync::Published;
use crate::thread::Frame;
use crate::tracing::kind::Labels;
use crate::tracing::listeners::{self, Listeners};

/// Makes the real call, given the wrapper's payload and the instance of its table.
type Proceed = unsafe extern "C-unwind" fn(*mut c_void, usize);

#[repr(C)]
pub struct Operation {
    /// The callback kind and the id are side by side as in a record, and so are read as one word.
    pub labels: Labels,
    pub id: rocprofiler_tracing_operation_t,
    is_hsa: bool,
    pub listeners: &'static Published<Listeners>,
    /// Through the first instance of its table.
    route: Route,
    pub proceed: Proceed,
}

impl Operation {
    pub const fn new(table: &Table, index: usize, proceed: Proceed) -> Self {
        // The two enums agree on every other table.
        let request = match table.first == RCCL.first {
            true => ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_RCCL_API,
            false => table.callback_kind,
        };
        Self {
            id: (index - table.first) as i32,
            labels: Labels { callback: table.callback_kind, request },
            is_hsa: HSA_CORE.first <= index && index < MARKER_CORE.first,
            listeners: &listeners::CURRENT[index],
            route: Route((index + 1) * INSTANCES),
            proceed,
        }
    }

    /// One of a library that has no table, whose operations have the topics from `first_topic` on.
    pub const fn outside_tables(
        kind: u32,
        first_topic: usize,
        id: usize,
        proceed: Proceed,
    ) -> Self {
        Self {
            id: id as i32,
            labels: Labels { callback: kind, request: 0 },
            is_hsa: false,
            listeners: &listeners::CURRENT[first_topic + id],
            route: Route((first_topic + id + 1) * INSTANCES),
            proceed,
        }
    }

    pub fn index(&self) -> usize {
        self.route.0 / INSTANCES - 1
    }

    /// The frame of a call to this operation from within `outer`.
    #[inline(always)]
    pub fn frame(&self, correlation_id: u64, route: Route, outer: Frame) -> Frame {
        let launcher_id = if self.is_hsa { outer.launcher_id } else { correlation_id };
        Frame { correlation_id, launcher_id, route }
    }
}

/// An operation and the instance of its table that a call came through. The default is none.
#[derive(Clone, Copy, Default)]
pub struct Route(usize);

impl Route {
    #[inline(always)]
    pub fn new(operation: &Operation, instance: usize) -> Self {
        Self(operation.route.0 + instance)
    }

    /// Whether this is the same call again, seen by a second table on its way to the runtime.
    #[inline(always)]
    pub fn repeats(self, outer: Self) -> bool {
        if self.0 ^ outer.0 >= INSTANCES {
            return false;
        }
        std::hint::cold_path();
        self.0 != outer.0
    }
}
