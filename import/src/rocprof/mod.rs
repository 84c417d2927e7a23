//! rocprofv3's JSON, CSV and SQLite.

use crate::{Error, Format, Found, Job};

/// Whether text that starts so is one of rocprofv3's tables.
pub(crate) fn is_csv(_head: &[u8]) -> bool {
    false
}

/// Reads all of a job's files in rocprofv3's formats, which are sorted by path.
pub(crate) fn read(files: &[Found], job: &mut Job) -> Result<(), Error> {
    for Found { path, format } in files {
        if matches!(format, Format::RocprofJson | Format::RocprofCsv | Format::RocprofDatabase) {
            job.skipped(path, "this format is not read yet");
        }
    }
    Ok(())
}
