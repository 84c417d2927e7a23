//! Makes up a header for a file that has lost its own, from its name and its chunks.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::header::{Flight, Header};
use super::index::Scan;
use crate::Process;
use crate::format::{PAGE_BYTES, chunk};
use crate::job::PROCESS_TAG;
use crate::window::Windows;

/// `None` if there is no chunk either. The image's end, its losses and its windows stay unknown.
pub(super) fn header(path: &Path, file: &File, scan: &Scan) -> io::Result<Option<Header>> {
    let threads = || scan.streams.iter().map(|stream| stream.thread);
    if scan.streams.is_empty() {
        return Ok(None);
    }
    let mut page = [0; PAGE_BYTES];
    file.read_exact_at(&mut page, 0)?;
    // The process record may have survived. Garbage can look like one, but not like that of this name.
    let is_named_so = |it: &Process| path.file_name().is_some_and(|name| *name == *it.file_name());
    let process = Process::from_header(&page).filter(is_named_so).or_else(|| named_by(path));
    let first_thread = threads().find(|&it| it != 0 && it != chunk::DEFINITIONS_THREAD);
    let mut plugins = Vec::from_iter(scan.streams.iter().map(|stream| stream.plugin));
    plugins.sort_unstable();
    plugins.dedup();
    plugins.retain(|&plugin| plugin != PROCESS_TAG);
    Ok(Some(Header {
        process: process.unwrap_or_else(|| unknown(first_thread.unwrap_or(0))),
        end_ns: None,
        windows: Windows::default(),
        flight: threads().any(|it| it == chunk::DEFINITIONS_THREAD).then(Flight::default),
        ending: None,
        sighting: None,
        has_children: false,
        refusal: None,
        lost_events: 0,
        plugins,
        claimed_bytes: 0,
        started_chunks: 0,
        dropped_chunks: 0,
        is_salvaged: true,
        has_bad_tail: false,
    }))
}

/// The reverse of [`Process::file_name`], which has cut the host's name and the boot id.
fn named_by(path: &Path) -> Option<Process> {
    let parts = Vec::from_iter(path.file_stem()?.to_str()?.split('-'));
    let [host, boot_id, pid, start_ticks, exec_count] = parts[..] else { return None };
    Some(Process {
        host: host.into(),
        boot_id: boot_id.into(),
        start_ticks: start_ticks.parse().ok()?,
        exec_count: exec_count.parse().ok()?,
        ..unknown(pid.parse().ok()?)
    })
}

fn unknown(pid: u32) -> Process {
    Process { pid, program: "[unknown]".into(), ..Process::default() }
}
