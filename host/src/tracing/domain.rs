//! What a tool can subscribe to, and the topics that its events are published under.

use std::ffi::CStr;
use std::sync::OnceLock;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::mpi::{self, ROCTAP_CALLBACK_TRACING_MPI_API};
use roctap_plugin_api::operations::{self, HIP_COMPILER, HIP_RUNTIME, TABLES, Table};

use super::kind::Kind;
use crate::Result;

pub const FIRST_MPI_TOPIC: usize = operations::COUNT + Kind::ALL.len();
pub const TOPICS: usize = FIRST_MPI_TOPIC + mpi::FUNCTIONS.len();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Api(Table),
    /// MPI's calls, which come from the preload and not through a table.
    Mpi,
    Events(Kind),
    /// The calls of a library that the host does not intercept, by its name.
    Foreign(&'static str),
}

impl Domain {
    pub fn of_callback_kind(kind: rocprofiler_callback_tracing_kind_t) -> Result<Self> {
        match kind {
            ROCTAP_CALLBACK_TRACING_MPI_API => Ok(Self::Mpi),
            ROCPROFILER_CALLBACK_TRACING_OMPT => Ok(Self::Foreign("OpenMP")),
            ROCPROFILER_CALLBACK_TRACING_ROCDECODE_API => Ok(Self::Foreign("rocDecode")),
            ROCPROFILER_CALLBACK_TRACING_ROCJPEG_API => Ok(Self::Foreign("rocJPEG")),
            _ => Self::find(kind, |table| table.callback_kind, |kind| kind.labels().callback),
        }
    }

    pub fn of_buffer_kind(kind: rocprofiler_buffer_tracing_kind_t) -> Result<Self> {
        if let Some(table) = table_with_arguments(kind) {
            return Ok(Self::Api(table));
        }
        match kind {
            ROCPROFILER_BUFFER_TRACING_OMPT => Ok(Self::Foreign("OpenMP")),
            ROCPROFILER_BUFFER_TRACING_ROCDECODE_API
            | ROCPROFILER_BUFFER_TRACING_ROCDECODE_API_EXT => Ok(Self::Foreign("rocDecode")),
            ROCPROFILER_BUFFER_TRACING_ROCJPEG_API => Ok(Self::Foreign("rocJPEG")),
            _ => Self::find(kind, |table| table.buffer_kind, |kind| kind.buffer_kind()),
        }
    }

    fn find(label: u32, of_table: fn(&Table) -> u32, of_kind: fn(&Kind) -> u32) -> Result<Self> {
        let table = TABLES.into_iter().find(|table| of_table(table) == label).map(Self::Api);
        let kind = Kind::ALL.into_iter().find(|kind| label != 0 && of_kind(kind) == label);
        table.or(kind.map(Self::Events)).ok_or(ROCPROFILER_STATUS_ERROR_KIND_NOT_FOUND)
    }

    /// The name of a kind that AMD's list lacks.
    pub fn own_name(self) -> Result<&'static CStr> {
        match self {
            Self::Mpi => Ok(c"MPI_API"),
            Self::Events(Kind::Mpi) => Ok(c"MPI_EVENT"),
            _ => Err(ROCPROFILER_STATUS_ERROR_KIND_NOT_FOUND),
        }
    }

    pub fn operation_count(self) -> usize {
        match self {
            Self::Api(table) => table.count,
            Self::Mpi => mpi::FUNCTIONS.len(),
            Self::Events(kind) => kind.operation_names().len(),
            Self::Foreign(_) => 0,
        }
    }

    pub fn operation_name(
        self,
        operation: rocprofiler_tracing_operation_t,
    ) -> Result<&'static CStr> {
        let name = usize::try_from(operation).ok().and_then(|operation| match self {
            Self::Api(table) => Some(table.operations().get(operation)?.name),
            Self::Mpi => mpi::FUNCTIONS.get(operation).copied(),
            Self::Events(kind) => kind.operation_names().get(operation).copied(),
            Self::Foreign(_) => None,
        });
        name.ok_or(ROCPROFILER_STATUS_ERROR_OPERATION_NOT_FOUND)
    }

    /// The topics of the given operations, or of all if none is given.
    pub fn topics(self, operations: &[rocprofiler_tracing_operation_t]) -> Result<Topics> {
        let (first, count) = match self {
            Self::Api(table) => (table.first, table.count),
            Self::Mpi => (FIRST_MPI_TOPIC, mpi::FUNCTIONS.len()),
            Self::Events(kind) => (kind.topic(), 1),
            Self::Foreign(_) => return Ok(Topics { first: 0, wanted: Vec::new() }),
        };
        let mut wanted = vec![if operations.is_empty() { u32::MAX } else { 0 }; count];
        for &id in operations {
            self.operation_name(id)?;
            match self {
                Self::Api(_) | Self::Mpi => wanted[id as usize] = u32::MAX,
                _ => wanted[0] |= 1 << id,
            }
        }
        Ok(Topics { first, wanted })
    }
}

/// The table of a kind whose records hold each call's arguments and result.
pub fn table_with_arguments(kind: rocprofiler_buffer_tracing_kind_t) -> Option<Table> {
    match kind {
        ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API_EXT => Some(HIP_RUNTIME),
        ROCPROFILER_BUFFER_TRACING_HIP_COMPILER_API_EXT => Some(HIP_COMPILER),
        _ => None,
    }
}

/// A run of topics, each with a bit for every wanted operation in it.
pub struct Topics {
    pub first: usize,
    wanted: Vec<u32>,
}

impl Topics {
    /// `None` if none of the topic's operations is wanted.
    pub fn operations(&self, topic: usize) -> Option<u32> {
        self.wanted.get(topic.wrapping_sub(self.first)).copied().filter(|&bits| bits != 0)
    }

    /// The topics whose [operations](Self::operations) may differ from those of the next.
    pub fn edges(&self) -> impl Iterator<Item = usize> {
        let ends = self.wanted.chunk_by(PartialEq::eq).scan(self.first, |end, run| {
            *end += run.len();
            Some(*end - 1)
        });
        self.first.checked_sub(1).into_iter().chain(ends)
    }

    pub fn wanted(&self) -> impl Iterator<Item = usize> {
        (self.first..).zip(&self.wanted).filter_map(|(topic, &bits)| (bits != 0).then_some(topic))
    }
}

/// The operations through which a program can learn that a kernel has finished.
pub fn synchronizing_operations() -> &'static [usize] {
    static FOUND: OnceLock<Vec<usize>> = OnceLock::new();
    let synchronizes = |name: &str| {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        name.contains("Synchronize")
            || starts(&["hipStreamQuery", "hipEventQuery", "hipEventElapsedTime", "hipDeviceReset"])
            || starts(&["hipMemcpy", "hipDrvMemcpy", "hipFree", "hipHostFree"])
                && !name.contains("Async")
            || starts(&["hsa_signal_wait", "hsa_signal_group_wait", "hsa_amd_signal_wait"])
    };
    let names = operations::OPERATIONS.iter().map(|operation| operation.name.to_str());
    let indices = names.enumerate().filter(|(_, name)| name.is_ok_and(synchronizes));
    FOUND.get_or_init(|| indices.map(|(index, _)| index).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_like_the_next_unless_it_is_an_edge() {
        for (first, length) in (0..3).flat_map(|first| (0..5).map(move |length| (first, length))) {
            for digits in 0..3_u32.pow(length) {
                let wanted = Vec::from_iter((0..length).map(|at| digits / 3_u32.pow(at) % 3));
                let topics = Topics { first, wanted };
                for topic in (0..8).filter(|&topic| topics.edges().all(|edge| edge != topic)) {
                    assert_eq!(topics.operations(topic), topics.operations(topic + 1));
                }
            }
        }
        assert!(Topics { first: 2, wanted: vec![1; 4] }.edges().eq([1, 5]));
    }
}
