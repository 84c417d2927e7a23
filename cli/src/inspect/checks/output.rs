//! Whether a recording could be written. Nothing is created or removed but a nameless file.

use std::io::Write;
use std::path::Path;

use roctap_recording::read::process_files;
use roctap_support::private;

use super::Findings;
use crate::inspect::system;
use crate::launch::occupancy::obstacle;

const MIB: u64 = 1 << 20;
/// What a process needs for its first few threads.
const LEAST_BYTES: u64 = 4 * MIB;
const AMPLE_BYTES: u64 = 256 * MIB;

/// If `record` would be given this very directory, `force` is whether it has that option.
pub fn check(found: &mut Findings, directory: &Path, force: Option<bool>) {
    let shown = match directory.as_os_str() == "." {
        true => "the current directory".into(),
        false => directory.display().to_string(),
    };
    if let Some(limit) = system::file_size_limit() {
        let message =
            format!("`ulimit -f` ends each file at {limit} bytes, and later events are lost");
        found.problem(limit < LEAST_BYTES, message, "run `ulimit -f unlimited`");
        // Even a trial would raise `SIGXFSZ`.
        if limit < LEAST_BYTES {
            return;
        }
    }
    let existing = directory.ancestors().find(|path| path.exists() || path.is_symlink());
    let existing = existing.unwrap_or(".".as_ref());
    let elsewhere = "choose another directory with -o";
    // A quota shows only in a write, and on a network only once that has reached the server.
    if let Err(error) = private::check_path(directory) {
        return found.error(format!("{shown} would be refused: {error}"), elsewhere);
    }
    let trial = tempfile::tempfile_in(existing)
        .and_then(|mut file| file.write_all(&[1; 4096]).and_then(|()| file.sync_data()));
    if let Err(error) = trial {
        return found.error(format!("{shown} cannot be written: {}", error.kind()), elsewhere);
    }
    if let (Some(force), Ok(files)) = (force, process_files(directory))
        && let Some(fault) = obstacle(directory, &files, force)
    {
        found.warning(fault.cause, fault.cure);
    }
    match system::free_bytes(existing) {
        Some(free) if free < AMPLE_BYTES => found.problem(
            free < LEAST_BYTES,
            format!("{shown} has {} MiB free, and events that do not fit are lost", free / MIB),
            format!("make room, or {elsewhere}"),
        ),
        _ => found.ok_unless_said(format!("{shown} can be written")),
    }
}
