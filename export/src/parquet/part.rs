//! The files of one rank on one host, and where they go.

use std::io;
use std::path::Path;

use roctap_analysis::Process;

use super::cell::Cell;
use super::schema::Name;
use super::table::Table;

/// It keeps a name within the 255 bytes that a file's may have.
const MAX_HOST_CHARS: usize = 64;

/// When all tables hold this much, the fullest writes a row group.
const MAX_HELD_BYTES: usize = 12 << 20;

pub struct Part {
    tables: Vec<Table>,
    /// The sum of the tables' own.
    held_bytes: usize,
}

impl Part {
    /// `process` is any of its processes.
    pub fn new(directory: &Path, process: &Process) -> Self {
        let (partition, file) = (partition(process.rank), file_name(process));
        let table = |name: Name| {
            let schema = name.schema();
            Table::new(schema, directory.join(schema.name).join(&partition).join(&file))
        };
        Self { tables: Name::ALL.map(table).into(), held_bytes: 0 }
    }

    /// A row is given in pieces. The columns beyond its end are null.
    pub fn add(&mut self, table: Name, row: &[&[Cell]]) {
        self.held_bytes += self.tables[table as usize].add(row);
        if self.held_bytes >= MAX_HELD_BYTES
            && let Some(fullest) = self.tables.iter_mut().max_by_key(|table| table.held_bytes())
        {
            self.held_bytes -= fullest.held_bytes();
            fullest.flush();
        }
    }

    /// No file takes its place until all are whole. A table with no row has no file.
    pub fn finish(self) -> io::Result<()> {
        let finished =
            self.tables.into_iter().map(Table::finish).collect::<io::Result<Vec<_>>>()?;
        finished.into_iter().try_for_each(|file| file.publish())
    }
}

/// Gives each table a file with no rows, since an engine refuses a table with no file at all.
pub fn write_empty_tables(directory: &Path) -> io::Result<()> {
    for schema in Name::ALL.map(Name::schema) {
        let path = directory.join(schema.name).join(partition(None)).join("empty.parquet");
        if !path.is_file() || path.is_symlink() {
            Table::new(schema, path).finish_even_if_empty()?.publish()?;
        }
    }
    Ok(())
}

/// Engines differ on how a null partition is spelled, so no rank is -1.
pub fn partition(rank: Option<u32>) -> String {
    format!("rank={}", rank.map_or(-1, i64::from))
}

/// The checksum tells apart the hosts whose names are alike once they are plain, and their boots.
fn file_name(Process { host, boot_id, .. }: &Process) -> String {
    let plain: String =
        host.chars().filter(char::is_ascii_alphanumeric).take(MAX_HOST_CHARS).collect();
    let mut checksum = flate2::Crc::new();
    checksum.update(format!("{host}\0{boot_id}").as_bytes());
    format!("part-{plain}-{:08x}.parquet", checksum.sum())
}
