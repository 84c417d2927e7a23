//! Opens a database so that nothing in it can change it, run without end or fill the memory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, fs};

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tempfile::NamedTempFile;

use crate::Source;

/// The longest text or row.
const MAX_VALUE_BYTES: i32 = 16 << 20;
/// SQLite may take so many steps for each byte of the file. A real one needs about one.
const MAX_STEPS_PER_BYTE: u64 = 32;
const STEPS_PER_CHECK: u16 = 1000;

pub struct Database {
    pub connection: Connection,
    /// Where a file that is shorter than its header says ends.
    pub cut_off_at: Option<u64>,
    _unpacked: Option<NamedTempFile>,
}

/// Why a database or one of its tables could not be read further.
pub struct Fault(pub String);

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self(match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => {
                "it takes far more work than its size explains; have rocprofv3 write it again"
                    .into()
            }
            Some(ErrorCode::TooBig) => "a row is longer than 16 MiB; delete it with sqlite3".into(),
            _ => error.to_string().escape_debug().to_string(),
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let unpacked =
            if header(path)?.starts_with(b"SQLite") { None } else { Some(unpack(path)?) };
        let path = fs::canonicalize(unpacked.as_ref().map_or(path, NamedTempFile::path))?;
        let bytes = fs::metadata(&path)?.len();
        let log_bytes = fs::metadata(with_suffix(&path, "-wal")).map_or(0, |log| log.len());
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        // As immutable it needs no lock, and leaves no file beside it. But its log would be ignored.
        let options = if log_bytes == 0 { "?immutable=1" } else { "" };
        let escaped: String =
            path.as_os_str().as_bytes().iter().map(|it| format!("%{it:02x}")).collect();
        let mut connection =
            Connection::open_with_flags(format!("file:{escaped}{options}"), flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        // Without this, SQLite refuses all of a file that is shorter than its header says.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        let mut checks = (bytes + log_bytes) * MAX_STEPS_PER_BYTE / u64::from(STEPS_PER_CHECK);
        let is_spent = move || {
            checks = checks.saturating_sub(1);
            checks == 0
        };
        connection.progress_handler(STEPS_PER_CHECK.into(), Some(is_spent))?;
        connection.execute_batch("PRAGMA cell_size_check = ON")?;
        let cut_off_at = (log_bytes == 0 && bytes < stated_bytes(&header(&path)?)).then_some(bytes);
        Ok(Self { connection, cut_off_at, _unpacked: unpacked })
    }
}

fn with_suffix(path: &Path, suffix: &str) -> std::ffi::OsString {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name
}

fn header(path: &Path) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    File::open(path)?.take(100).read_to_end(&mut header)?;
    Ok(header)
}

/// The size of a page times their number.
fn stated_bytes(header: &[u8]) -> u64 {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    match header.get(16..18).map(number).zip(header.get(28..32).map(number)) {
        Some((1, pages)) => pages << 16,
        Some((page_bytes, pages)) => page_bytes * pages,
        None => u64::MAX,
    }
}

/// What a gzip stream that is cut off holds is kept, and then shows as a short database.
fn unpack(path: &Path) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix("roctap-import-")?;
    match io::copy(&mut Source::open(path)?, &mut file) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(file),
    }
}
