//! A SQLite database in version 3 of rocpd's schema, which is what rocprofv3 writes in ROCm 7.
//!
//! Each image with events gets tables of its own, whose names end with its id, and views join them.
//! Rows are streamed, and text is only ever bound as a parameter.

mod known;
mod rows;
mod schema;
mod views;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use roctap_analysis::job::Clocks;
use roctap_analysis::{Process, Recording};
use rows::Rows;
use rusqlite::{Connection, OpenFlags};
use schema::TableSet;

use crate::{Error, images_with_events, output, rocprof};

/// Nobody else opens a draft, and a failed one is thrown away. So it needs no journal, and no lock,
/// which a parallel file system may refuse.
const WITHOUT_LOCKS: &std::ffi::CStr = c"unix-none";
const OPENING: &str = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; \
    PRAGMA temp_store = MEMORY; BEGIN; CREATE TEMP TABLE shelf (type, name, tbl_name, rootpage, sql)";

/// SQLite reads its whole list of tables to create one, which for thousands of ranks would take
/// minutes. So those that are filled are kept off the list until the end.
const SHELVING: &str = "PRAGMA writable_schema = ON; INSERT INTO shelf SELECT * FROM sqlite_schema; \
    DELETE FROM sqlite_schema; PRAGMA writable_schema = RESET";
const CLOSING: &str =
    "PRAGMA writable_schema = ON; INSERT INTO sqlite_schema SELECT * FROM shelf; COMMIT";

/// Writes the database to the file `path`.
pub fn write(recording: &Recording, clocks: &Clocks, path: &Path) -> Result<(), Error> {
    output::replace_file_by_path(path, |draft| match fill(recording, clocks, draft) {
        Err(Error::Write(error)) => Err(refusal(draft).unwrap_or(error).into()),
        other => other,
    })
}

fn fill(recording: &Recording, clocks: &Clocks, draft: &Path) -> Result<(), Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags_and_vfs(draft, flags, WITHOUT_LOCKS)?;
    database.execute_batch(OPENING)?;
    let mut sets = Vec::new();
    for image in images_with_events(recording) {
        let set = TableSet::create(&database, &image.process, sets.len())?;
        let clock = clocks.alignment(&image.process);
        let mut rows = Rows::new(&set, &image, &clock)?;
        rocprof::visit(&image, &clock, &mut rows)?;
        rows.finish()?;
        database.execute_batch(SHELVING)?;
        sets.push(set.suffix);
    }
    if sets.is_empty() {
        sets.push(TableSet::create(&database, &Process::default(), 0)?.suffix);
    }
    views::create(&database, &sets)?;
    Ok(database.execute_batch(CLOSING)?)
}

/// Why the draft cannot grow, if it cannot. Of a quota or a size limit, SQLite says only "I/O error".
fn refusal(draft: &Path) -> Option<io::Error> {
    File::options().append(true).open(draft).ok()?.write_all(&vec![0; 1 << 20]).err()
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Write(io::Error::other(error))
    }
}
