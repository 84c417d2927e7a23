//! Where an ELF image's bytes are, and how a file that a recording names is opened.
//!
//! Nothing is mapped and no descriptor is kept: a file is opened again for each read, and one that
//! has changed in between gives nothing.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Where an ELF image is.
#[derive(Clone)]
pub(super) enum Source {
    File(Rc<(PathBuf, Metadata)>),
    Memory(Rc<[u8]>),
}

impl Source {
    pub fn length(&self) -> u64 {
        match self {
            Self::File(file) => file.1.len(),
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub fn read(&self, offset: u64, length: usize) -> Option<Vec<u8>> {
        let end = offset.checked_add(length as u64).filter(|&end| end <= self.length())?;
        match self {
            Self::Memory(bytes) => Some(bytes[offset as usize..end as usize].into()),
            Self::File(known) => {
                let (file, now) = open_regular(&known.0).ok()?;
                let identity = |it: &Metadata| (it.ino(), it.len(), modified_ns(it));
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset).ok()?;
                (identity(&now) == identity(&known.1)).then_some(bytes)
            }
        }
    }
}

/// Asks first, since opening a pipe or a device may block or act on it.
pub(super) fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    let regular = |metadata: Metadata| match metadata.is_file() {
        true => Ok(metadata),
        false => Err(io::Error::other("it is not a regular file")),
    };
    regular(fs::metadata(path)?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata = regular(file.metadata()?)?;
    Ok((file, metadata))
}

/// Nanoseconds since the Unix epoch.
pub(super) fn modified_ns(metadata: &Metadata) -> u64 {
    metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec()) as u64
}
