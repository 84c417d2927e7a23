//! Why the system would not let a process record.
//!
//! A process that cannot write its file leaves a *mark*: an empty file whose name holds the reason.
//! That takes no space, no descriptor and no allowance under a limit on the size of files.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::FILE_EXTENSION;

/// An `errno`. It shows as its cause and its cure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refusal(pub i32);

impl Refusal {
    /// That of a file that was removed while its process ran.
    pub const DELETED: Self = Self(libc::ENOENT);

    /// The one behind an error.
    pub fn of(error: &io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }

    /// The mark that stands for `file`.
    pub(crate) fn mark_for(self, file: &Path) -> PathBuf {
        file.with_extension(format!("e{}.{FILE_EXTENSION}", self.0))
    }

    /// What an empty file of this name stands for, if it is a mark.
    pub fn marked_by(file: &Path) -> Option<Self> {
        let middle = Path::new(file.file_stem()?).extension()?.to_str()?;
        middle.strip_prefix('e')?.parse::<u16>().ok().map(|errno| Self(errno.into()))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (cause, cure) = match self.0 {
            libc::ENOSPC => ("the disk was full", "free some space, or record elsewhere with -o"),
            libc::EDQUOT => {
                ("your quota was used up", "free some of it, or record elsewhere with -o")
            }
            libc::EFBIG => ("files were limited in size", "raise `ulimit -f`"),
            libc::EMFILE | libc::ENFILE => ("no descriptor was left", "raise `ulimit -n`"),
            libc::ENOMEM => ("no memory was left", "raise `ulimit -v` or vm.max_map_count"),
            libc::ENOENT | libc::ESTALE => (
                "the recording was deleted, moved or out of reach while the process ran",
                "record where nothing removes it, with -o",
            ),
            errno => {
                let error = io::Error::from_raw_os_error(errno);
                return write!(f, "writing failed with {error}; record elsewhere with -o");
            }
        };
        write!(f, "{cause}; {cure}")
    }
}
