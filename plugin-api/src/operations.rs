//! The runtimes' dispatch tables and the functions in them.
//!
//! The ABI numbers operations from 0 within each table. [`OPERATIONS`] lays the tables end to end,
//! so operation `id` of a table has the index `table.first + id`. Ids are fixed, but indices move
//! when a table grows: do not store them outside the process.

use crate::abi::{self, rocprofiler_buffer_tracing_kind_t, rocprofiler_callback_tracing_kind_t};
use core::ffi::CStr;

/// One dispatch table, which is also one tracing domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// Its name in the ABI data, such as `hip_runtime`.
    pub name: &'static str,
    /// Its size in bytes, header included. A runtime of another version may have another.
    pub size: usize,
    /// The index of its operation 0 in [`OPERATIONS`].
    pub first: usize,
    /// How many operations it has.
    pub count: usize,
    /// Its domain in callback tracing.
    pub callback_kind: rocprofiler_callback_tracing_kind_t,
    /// Its domain in buffer tracing.
    pub buffer_kind: rocprofiler_buffer_tracing_kind_t,
}

impl Table {
    /// Its operations, indexed by id.
    pub fn operations(&self) -> &'static [Operation] {
        &OPERATIONS[self.first..self.first + self.count]
    }
}

/// One function of a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// The name that tools see.
    pub name: &'static CStr,
    /// The name that the runtime exports. It differs where a header renames the function.
    pub symbol: &'static CStr,
    /// The byte offset of its pointer in its table.
    pub table_offset: usize,
}

/// Every function that a filter may name, as its table's name and its own. MPI's table is `mpi`.
#[doc(hidden)]
pub fn filtered() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let own = |table: &'static Table| table.operations().iter().map(|it| (table.name, it.name));
    let mpi = crate::mpi::FUNCTIONS.iter().map(|&name| ("mpi", name));
    let all = TABLES.iter().flat_map(own).chain(mpi);
    all.filter_map(|(table, name)| Some((table, name.to_str().ok()?)))
}

macro_rules! tables {
    ($($table:ident $name:literal size $size:literal first $first:literal count $count:literal
       $callback_kind:ident $buffer_kind:ident;)*) => {
        $(
            #[doc = concat!("The `", $name, "` table.")]
            pub const $table: Table = Table {
                name: $name,
                size: $size,
                first: $first,
                count: $count,
                callback_kind: abi::$callback_kind,
                buffer_kind: abi::$buffer_kind,
            };
        )*

        /// Every table, in the order of [`OPERATIONS`].
        pub const TABLES: [Table; [$($name),*].len()] = [$($table),*];
    };
}

macro_rules! operations {
    ($($index:literal $table_offset:literal $operation:ident $name:literal $symbol:literal;)*) => {
        /// How many operations the tables have between them.
        pub const COUNT: usize = [$($index),*].len();

        /// Every operation of every table.
        pub static OPERATIONS: [Operation; COUNT] =
            [$(Operation { name: $name, symbol: $symbol, table_offset: $table_offset }),*];

        /// Each operation's index in [`OPERATIONS`], under the operation's name.
        #[allow(missing_docs, non_upper_case_globals)]
        pub mod index {
            $(pub const $operation: usize = $index;)*
        }
    };
}

include!("generated/operations.rs");
