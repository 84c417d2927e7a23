//! Keeps copies of chunks that a running process may overwrite: the first in memory, and the rest in
//! one temporary file that has no name.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, fmt, io};

const MAX_MEMORY_BYTES: u64 = 128 << 20;

static MEMORY_BYTES: AtomicU64 = AtomicU64::new(0);

pub(super) enum Copied {
    InMemory(Box<[u8]>),
    Spilled(&'static File, u64),
}

impl Copied {
    /// It is in memory after all if the temporary directory refuses.
    pub fn new(bytes: &[u8]) -> Self {
        let length = bytes.len() as u64;
        let is_too_much = MEMORY_BYTES.load(Relaxed) + length > MAX_MEMORY_BYTES;
        is_too_much.then(|| Self::spill(bytes)).flatten().unwrap_or_else(|| {
            MEMORY_BYTES.fetch_add(length, Relaxed);
            Self::InMemory(bytes.into())
        })
    }

    /// `buffer` is as long as the copy.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::InMemory(bytes) => buffer.copy_from_slice(bytes),
            Self::Spilled(file, offset) => file.read_exact_at(buffer, *offset)?,
        }
        Ok(())
    }

    fn spill(bytes: &[u8]) -> Option<Self> {
        static FILE: OnceLock<Option<File>> = OnceLock::new();
        static END: AtomicU64 = AtomicU64::new(0);
        let create = || {
            let mut options = OpenOptions::new();
            options.read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE);
            options.open(env::temp_dir()).ok()
        };
        let file = FILE.get_or_init(create).as_ref()?;
        let offset = END.fetch_add(bytes.len() as u64, Relaxed);
        file.write_all_at(bytes, offset).ok().map(|()| Self::Spilled(file, offset))
    }
}

impl Drop for Copied {
    fn drop(&mut self) {
        if let Self::InMemory(bytes) = self {
            MEMORY_BYTES.fetch_sub(bytes.len() as u64, Relaxed);
        }
    }
}

impl fmt::Debug for Copied {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Copied")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_copies_are_read_back() {
        let texts: [&[u8]; 3] = [b"first", b"", b"third one"];
        for (text, copy) in texts.map(|text| (text, Copied::spill(text).unwrap())) {
            let mut buffer = vec![0; text.len()];
            copy.read(&mut buffer).unwrap();
            assert_eq!(buffer, text);
        }
    }
}
