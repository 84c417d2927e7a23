//! The kinds of event that a tool can ask for, and the topics that they are published under.

use std::ffi::CStr;
use std::ops::Range;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{self, TABLES, Table};

use crate::Result;

/// Each API operation is a topic, numbered by its index. Each GPU domain is one more.
pub const CODE_OBJECTS: usize = operations::COUNT;
pub const KERNELS: usize = operations::COUNT + 1;
pub const COPIES: usize = operations::COUNT + 2;
pub const TOPICS: usize = operations::COUNT + 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Api(Table),
    CodeObjects,
    Kernels,
    Copies,
}

impl Domain {
    pub fn of_callback_kind(kind: rocprofiler_callback_tracing_kind_t) -> Result<Self> {
        match kind {
            ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT => Ok(Self::CodeObjects),
            ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH => Ok(Self::Kernels),
            ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY => Ok(Self::Copies),
            _ => {
                Self::of_table(kind, ROCPROFILER_CALLBACK_TRACING_LAST, |table| table.callback_kind)
            }
        }
    }

    pub fn of_buffer_kind(kind: rocprofiler_buffer_tracing_kind_t) -> Result<Self> {
        match kind {
            ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH => Ok(Self::Kernels),
            ROCPROFILER_BUFFER_TRACING_MEMORY_COPY => Ok(Self::Copies),
            _ => Self::of_table(kind, ROCPROFILER_BUFFER_TRACING_LAST, |table| table.buffer_kind),
        }
    }

    fn of_table(kind: u32, last: u32, kind_of: impl Fn(&Table) -> u32) -> Result<Self> {
        match TABLES.into_iter().find(|table| kind_of(table) == kind) {
            Some(table) => Ok(Self::Api(table)),
            None if (1..last).contains(&kind) => Err(ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED),
            None => Err(ROCPROFILER_STATUS_ERROR_KIND_NOT_FOUND),
        }
    }

    pub fn operations(self) -> Range<usize> {
        match self {
            Self::Api(table) => 0..table.count,
            _ => 0..self.gpu_operation_names().len(),
        }
    }

    pub fn operation_name(
        self,
        operation: rocprofiler_tracing_operation_t,
    ) -> Result<&'static CStr> {
        let name = usize::try_from(operation).ok().and_then(|operation| match self {
            Self::Api(table) => Some(table.operations().get(operation)?.name),
            _ => self.gpu_operation_names().get(operation).copied(),
        });
        name.ok_or(ROCPROFILER_STATUS_ERROR_OPERATION_NOT_FOUND)
    }

    pub fn topic(self, operation: usize) -> usize {
        match self {
            Self::Api(table) => table.first + operation,
            Self::CodeObjects => CODE_OBJECTS,
            Self::Kernels => KERNELS,
            Self::Copies => COPIES,
        }
    }

    fn gpu_operation_names(self) -> &'static [&'static CStr] {
        match self {
            Self::Api(_) => &[],
            Self::CodeObjects => &[
                c"CODE_OBJECT_NONE",
                c"CODE_OBJECT_LOAD",
                c"CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER",
                c"CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER",
            ],
            Self::Kernels => {
                &[c"KERNEL_DISPATCH_NONE", c"KERNEL_DISPATCH_ENQUEUE", c"KERNEL_DISPATCH_COMPLETE"]
            }
            Self::Copies => &[
                c"MEMORY_COPY_NONE",
                c"MEMORY_COPY_HOST_TO_HOST",
                c"MEMORY_COPY_HOST_TO_DEVICE",
                c"MEMORY_COPY_DEVICE_TO_HOST",
                c"MEMORY_COPY_DEVICE_TO_DEVICE",
            ],
        }
    }
}

/// The operations through which a program can learn that a kernel has finished.
pub fn synchronizing_operations() -> impl Iterator<Item = usize> {
    let synchronizes = |name: &str| {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        name.contains("Synchronize")
            || starts(&["hipStreamQuery", "hipEventQuery", "hipEventElapsedTime", "hipDeviceReset"])
            || starts(&["hipMemcpy", "hipDrvMemcpy", "hipFree", "hipHostFree"])
                && !name.contains("Async")
            || starts(&["hsa_signal_wait", "hsa_signal_group_wait", "hsa_amd_signal_wait"])
    };
    let names = operations::OPERATIONS.iter().map(|operation| operation.name.to_str());
    names.enumerate().filter_map(move |(index, name)| name.is_ok_and(synchronizes).then_some(index))
}
