//! Finds the file of this process image in a recording's directory, or makes it.
//!
//! The images of one process differ only in the count at the end of their names, so each takes the
//! first count whose file is missing or its own.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use roctap_support::thread_id;

use super::backing::write_up_to;
use crate::format::PAGE_BYTES;
use crate::{DRAFT_EXTENSION, Process};

/// Gives the file, its path, and whether another plugin had made it. `process` gets its count.
pub(super) fn open_or_join(
    directory: &Path,
    process: &mut Process,
    plugin: [u8; 4],
) -> io::Result<(File, PathBuf, bool)> {
    let directory = path::absolute(directory)?;
    let mut may_be_missing = true;
    loop {
        let path = directory.join(process.file_name());
        match publish(&path, process, plugin) {
            Ok(()) => return Ok((options().open(&path)?, path, false)),
            // Not made beforehand, or each plugin of each rank would ask a file server for it.
            Err(error) if error.kind() == io::ErrorKind::NotFound && may_be_missing => {
                DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
                may_be_missing = false;
            }
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Err(_) => {
                let found = match options().open(&path) {
                    Err(error) if is_shortage(&error) => return Err(error),
                    opened => opened.ok().and_then(|it| Some((owner(&it)?, it))),
                };
                match found {
                    Some((owner, file)) if owner.image_id == process.image_id => {
                        return Ok((file, path, true));
                    }
                    // The parent may have ended since an earlier image started.
                    Some((owner, _)) => process.parent_pid = owner.parent_pid,
                    None => {}
                }
                process.exec_count += 1;
            }
        }
    }
}

/// Such an error says nothing of whose the file is.
fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM))
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}

/// Makes a file that has its header from the moment it has its name. Another plugin cannot wait for
/// the header if it is in a signal handler that has interrupted this one.
fn publish(path: &Path, process: &Process, plugin: [u8; 4]) -> io::Result<()> {
    if path.exists() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    // Clones of a virtual machine share all that is in the name, but not the image's id.
    let (plugin, image, header) =
        (u32::from_le_bytes(plugin), process.image_id, &process.to_header());
    let draft =
        path.with_extension(format!("{plugin:x}-{}-{image:x}.{DRAFT_EXTENSION}", thread_id()));
    create(&draft, header)?;
    let linked = fs::hard_link(&draft, path);
    let _ = fs::remove_file(&draft);
    match linked {
        // The file system has no hard links.
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => create(path, header),
        linked => linked,
    }
}

/// Leaves no file if it fails.
fn create(path: &Path, header: &[u8]) -> io::Result<()> {
    let mut file = options().create_new(true).open(path)?;
    let written = write_up_to(PAGE_BYTES as u64, || file.write_all(header));
    written.inspect_err(|_| _ = fs::remove_file(path))
}

/// The image that a file belongs to. Without hard links, the header may be yet to come.
fn owner(file: &File) -> Option<Process> {
    let mut page = [0; PAGE_BYTES];
    for _ in 0..50 {
        if file.read_exact_at(&mut page, 0).is_ok() {
            return Process::from_header(&page);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}
