//! The tables and their columns. Queries rely on these: add to them, and never rename one.

use std::fs::File;

use Type::{Amounts, Flag, Integer, Real, Rising, Stack, Text};
use parquet::basic::{Compression, Encoding};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::column::{Column, Values};

/// In the order in which a part's files take their places, so a row's process comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Calls,
    Kernels,
    Copies,
    Ranges,
    Frames,
    Functions,
    Samples,
    Series,
    Exchanges,
    Processes,
}

pub struct Schema {
    pub name: &'static str,
    groups: &'static [Columns],
}

type Columns = &'static [(Type, &'static str)];

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Integer,
    /// An integer that is close to the one before, and is stored as the difference.
    Rising,
    Real,
    Flag,
    Text,
    /// A list of structs.
    Stack,
    /// A map from text to integer.
    Amounts,
}

/// What the tables of events begin with.
const EVENT: Columns = &[
    (Integer, "process thread"),
    (Text, "name"),
    (Integer, "count"),
    (Rising, "start_ns duration_ns correlation_id"),
];

impl Name {
    pub const ALL: [Self; 10] = {
        use Name::*;
        [Calls, Kernels, Copies, Ranges, Frames, Functions, Samples, Series, Exchanges, Processes]
    };

    #[rustfmt::skip]
    pub fn schema(self) -> &'static Schema {
        match self {
            Self::Calls => &Schema { name: "calls", groups: &[EVENT, &[
                (Text, "domain"), (Integer, "depth"),
            ]] },
            Self::Kernels => &Schema { name: "kernels", groups: &[EVENT, &[
                (Integer, "gpu queue"), (Rising, "dispatch_id"),
                (Integer, "grid_x grid_y grid_z workgroup_x workgroup_y workgroup_z"),
                (Integer, "lds_bytes scratch_bytes"),
            ]] },
            Self::Copies => &Schema { name: "copies", groups: &[EVENT, &[
                (Integer, "bytes source_gpu destination_gpu"),
            ]] },
            Self::Ranges => &Schema { name: "ranges", groups: &[EVENT, &[(Text, "kind")]] },
            Self::Frames => &Schema { name: "frames", groups: &[EVENT, &[(Text, "kind")]] },
            Self::Functions => &Schema { name: "functions", groups: &[&[
                (Integer, "process thread"), (Text, "thread_name name kind module"),
                (Integer, "module_offset calls timed_calls open_calls"),
                (Integer, "total_ns self_ns estimated_ns min_ns max_ns"),
                (Flag, "throttled"), (Amounts, "measurements"),
            ]] },
            Self::Samples => &Schema { name: "samples", groups: &[&[
                (Integer, "process thread"), (Text, "thread_name"), (Rising, "time_ns"),
                (Text, "state"), (Integer, "samples cpu_ns wall_ns"),
                (Text, "name module file"), (Integer, "line"),
                (Stack, "stack"), (Amounts, "measurements"),
            ]] },
            Self::Series => &Schema { name: "series", groups: &[&[
                (Integer, "process"), (Text, "name"), (Integer, "gpu"), (Rising, "time_ns"),
                (Real, "value"), (Text, "unit"),
            ]] },
            Self::Exchanges => &Schema { name: "exchanges", groups: &[&[
                (Integer, "process thread"), (Text, "step"),
                (Rising, "start_ns duration_ns correlation_id"), (Integer, "request"),
                (Text, "library"), (Integer, "communicator member members"),
                (Integer, "peer peer_rank tag sent_bytes received_bytes"),
                (Rising, "number"), (Text, "pattern"), (Rising, "dispatch_id"),
            ]] },
            Self::Processes => &Schema { name: "processes", groups: &[&[
                (Integer, "process"), (Text, "host boot_id"), (Integer, "pid parent_pid"),
                (Text, "program label"), (Integer, "start_ns end_ns start_boot_ns"),
                (Flag, "complete simulated"), (Integer, "lost_events damaged_chunks"),
                (Text, "cpus visible_gpus"),
            ]] },
        }
    }
}

impl Schema {
    /// One for each column that Parquet stores.
    pub fn buffers(&self) -> Vec<Column> {
        let (integers, texts) = (|| Values::Integers(Vec::new()), || Values::Texts(<_>::default()));
        let of = |(kind, _)| match kind {
            Integer | Rising => vec![Column::new(integers(), false)],
            Real => vec![Column::new(Values::Reals(Vec::new()), false)],
            Flag => vec![Column::new(Values::Flags(Vec::new()), false)],
            Text => vec![Column::new(texts(), false)],
            Stack => vec![Column::new(texts(), true), Column::new(texts(), true)],
            Amounts => vec![Column::new(texts(), true), Column::new(integers(), true)],
        };
        self.columns().flat_map(of).collect()
    }

    pub fn writer(&self, file: File) -> Result<SerializedFileWriter<File>> {
        let fields: String = self.columns().map(|(kind, name)| kind.field(name)).collect();
        let message = parse_message_type(&format!("message {} {{ {fields} }}", self.name))?;
        // A row group is about one page, so an index of pages would only lengthen small files.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        for (_, name) in self.columns().filter(|&(kind, _)| kind == Rising) {
            properties = properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
        SerializedFileWriter::new(file, message.into(), properties.build().into())
    }

    fn columns(&self) -> impl Iterator<Item = (Type, &'static str)> {
        let runs = self.groups.iter().copied().flatten();
        runs.flat_map(|&(kind, names)| names.split(' ').map(move |name| (kind, name)))
    }
}

impl Type {
    fn field(self, name: &str) -> String {
        match self {
            Integer | Rising => format!("optional int64 {name};"),
            Real => format!("optional double {name};"),
            Flag => format!("optional boolean {name};"),
            Text => format!("optional binary {name} (STRING);"),
            Stack => format!(
                "required group {name} (LIST) {{ repeated group list {{ required group element {{ \
                 required binary name (STRING); required binary module (STRING); }} }} }}"
            ),
            Amounts => format!(
                "required group {name} (MAP) {{ repeated group key_value {{ \
                 required binary key (STRING); required int64 value; }} }}"
            ),
        }
    }
}
