//! Whether the process that wrote a file still runs.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::Process;

impl Process {
    /// `None` if that cannot be seen from here, as on another host or in a container. It may have called `exec` since.
    pub fn still_runs(&self) -> Option<bool> {
        let text = |path: &str| fs::read(path).map(|it| String::from_utf8_lossy(&it).into_owned());
        let is_here = text("/proc/sys/kernel/random/boot_id").ok()?.trim() == self.boot_id;
        let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino());
        (is_here && [0, namespace].contains(&self.pid_namespace)).then_some(())?;
        let stat = text(&format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        // After the program's name, the 1st field is the state, the 18th the number of threads and the
        // 20th the start time. A process is a zombie as soon as its first thread has ended.
        let fields: Vec<_> = stat.rsplit(')').next()?.split_whitespace().collect();
        let is_same = fields.get(19).and_then(|it| it.parse().ok()) == Some(self.start_ticks);
        Some(is_same && (fields[0] != "Z" || fields[17] != "1"))
    }
}
