//! What the device says: warnings and tracing on stderr, and its account of its work in `VKFD_LOG`.
//!
//! Each line is one `write`, so threads and processes can share a file. No lock is taken.

use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use roctap_support::private;

use crate::settings;

/// Prints a line to stderr.
pub fn warn(message: Arguments) {
    try_to_warn(message);
}

/// Gives whether it could. A sampler's thread may have no stderr.
pub fn try_to_warn(message: Arguments) -> bool {
    let line = format!("vkfd: {message}\n");
    // SAFETY: the pointer and length are those of `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) >= 0 }
}

/// The destinations that were asked for when the device started.
pub struct Log {
    file: Option<File>,
    failed: AtomicBool,
    tracing: bool,
}

impl Log {
    pub fn open() -> Self {
        let file = settings::log_file().and_then(|path| {
            let opened = private::check_path(&path)
                .and_then(|()| File::options().create(true).append(true).mode(0o600).open(&path));
            opened.map_err(|e| warn(format_args!("cannot open VKFD_LOG {path:?}: {e}"))).ok()
        });
        Self { file, failed: AtomicBool::new(false), tracing: settings::tracing() }
    }

    /// Prints a line to stderr under `VKFD_TRACE`.
    pub fn trace(&self, message: Arguments) {
        if self.tracing {
            warn(message);
        }
    }

    /// Appends a line to `VKFD_LOG`.
    pub fn record(&self, line: Arguments) {
        if let Some(mut file) = self.file.as_ref()
            && let Err(error) = file.write_all(format!("{line}\n").as_bytes())
            && !self.failed.swap(true, Ordering::Relaxed)
        {
            warn(format_args!("VKFD_LOG is incomplete: {error}"));
        }
    }
}
