//! Removes a recording, and nothing else that its directory holds or links to.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use roctap_recording::FILE_EXTENSION;
use roctap_recording::read::{Error, ProcessFile};
use roctap_recording::window::CONTROL_FILE;
use roctap_support::private;

use super::directory::{VIRTUAL_GPU_FOLDER, is_draft};

/// The first entry that has the name of a recording's file and is none. A link never is that
/// entry, as removing it loses nothing.
pub fn stranger(directory: &Path, process_files: &[PathBuf]) -> Option<PathBuf> {
    let is_foreign = |path: &&PathBuf| match fs::symlink_metadata(path) {
        // A damaged file still has its name, and one whose writer was killed at once is empty.
        Ok(found) if found.is_file() => {
            found.len() > 0
                && !has_usual_name(path)
                && !matches!(ProcessFile::process_of(path), Ok(_) | Err(Error::TooNew(_)))
        }
        found => found.is_ok_and(|found| !found.is_symlink()),
    };
    let control = directory.join(CONTROL_FILE);
    let file = process_files.iter().find(is_foreign).cloned();
    file.or_else(|| open_plain(&control).is_some_and(|it| !holds_order(&it)).then_some(control))
}

/// An order is the length of a file of zeros.
pub fn holds_order(file: &File) -> bool {
    /// More than a job is ever given.
    const MAX_ORDERS: u64 = 1 << 24;
    let mut bytes = Vec::new();
    file.take(MAX_ORDERS).read_to_end(&mut bytes).is_ok_and(|count| (count as u64) < MAX_ORDERS)
        && bytes.iter().all(|&byte| byte == 0)
}

/// Whether it is `HOST-BOOT-PID-START-EXEC.roctap`.
pub fn has_usual_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some((stem, FILE_EXTENSION)) = name.rsplit_once('.') else { return false };
    let parts: Vec<_> = stem.split('-').collect();
    matches!(&parts[..], [host, _, numbers @ ..] if numbers.len() == 3
        && host.chars().all(|it| it.is_ascii_alphanumeric())
        && numbers.iter().all(|it| it.parse::<u64>().is_ok()))
}

/// Opens a regular file that is no link.
pub fn open_plain(path: &Path) -> Option<File> {
    fs::symlink_metadata(path).ok().filter(|found| found.is_file())?;
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()
}

/// For a directory with no [`stranger`]. The virtual GPU would reuse an old device tree, whatever the
/// new run's settings.
pub fn remove(directory: &Path, process_files: &[PathBuf]) -> io::Result<()> {
    process_files.iter().try_for_each(fs::remove_file)?;
    let _ = fs::remove_file(directory.join(CONTROL_FILE));
    // With no recording to replace, one may be that of a process that is just starting.
    if !process_files.is_empty() {
        let drafts = fs::read_dir(directory)?.flatten().filter(|it| is_draft(&it.file_name()));
        drafts.for_each(|draft| _ = fs::remove_file(draft.path()));
    }
    let folder = directory.join(VIRTUAL_GPU_FOLDER);
    if !process_files.is_empty()
        && private::has_folder(&folder).unwrap_or(false)
        && folder.join("sys/devices/virtual/kfd").is_dir()
    {
        // This follows no link, not even if `sys` is one.
        fs::remove_dir_all(folder.join("sys"))?;
        // This fails if the folder holds anything else, which is not ours.
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}
