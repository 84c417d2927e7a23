//! Whether the plugins run in this process image. The child of a `fork` has its parent's answer.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use roctap_config::processes::Candidate;
use roctap_support::launch::is_launcher;

use crate::{log, settings};

/// Patterns see no more of a command line, so that a long one cannot slow a process's start.
const MAX_COMMAND_BYTES: u64 = 16 << 10;

/// Only the thread that starts tools asks.
pub fn wants_plugins() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| {
        let program = std::env::current_exe().unwrap_or_default();
        let all = &settings().all;
        if !is_launcher(&program) && all.choice_of_processes().is_none() {
            return true;
        }
        let reason = all.reason_to_leave_out(&describe(&program));
        reason.inspect(|why| log!("no plugin starts in {}: {why}", program.display())).is_none()
    })
}

fn describe(program: &Path) -> Candidate {
    let mut bytes = Vec::new();
    let _ = File::open("/proc/self/cmdline")
        .and_then(|file| file.take(MAX_COMMAND_BYTES).read_to_end(&mut bytes));
    let first = Path::new(OsStr::from_bytes(bytes.split(|&it| it == 0).next().unwrap_or_default()));
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into();
    Candidate {
        rank: roctap_support::launch::rank(),
        names: [program, first].map(name),
        command_line: String::from_utf8_lossy(&bytes).trim_end_matches('\0').replace('\0', " "),
        is_launcher: is_launcher(program),
    }
}
