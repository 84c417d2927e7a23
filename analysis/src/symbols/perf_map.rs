//! `perf-PID.map`, in which a JIT compiler names the code that it makes.
//!
//! A line is `START SIZE NAME`, with the numbers in hexadecimal. The file's name says only the
//! process id, so one is used only if its owner, host and time also fit the process.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roctap_recording::read::{self, ProcessFile};
use roctap_recording::{MAX_TEXT_BYTES, Process};

use super::Trouble;
use super::source::{modified_ns, open_regular};

/// Where compilers write them.
const SHARED_DIRECTORY: &str = "/tmp";

const MAX_MAP_BYTES: u64 = 256 << 20;

/// The unit of [`Process::start_ticks`].
const TICK_NS: u64 = 10_000_000;

/// A file's time is coarse, and a file server has a clock of its own.
const EARLY_NS: u64 = 2_000_000_000;

/// A runtime may flush its map after the recording has ended.
const LATE_NS: u64 = 10_000_000_000;

/// By where each starts: its end and its name. No two overlap.
#[derive(Default)]
pub(super) struct PerfMap(BTreeMap<u64, (u64, Arc<str>)>);

impl PerfMap {
    /// That of `process`, which is empty if it has none, or else the one that was refused and why.
    pub fn of(
        process: &Process,
        process_file: &Path,
        end_ns: Option<u64>,
    ) -> Result<Self, (PathBuf, Trouble)> {
        let (name, mut refused) = (format!("perf-{}.map", process.pid), None);
        let candidate = Candidate { process, process_file, end_ns };
        let shared = Path::new(SHARED_DIRECTORY).join(&name);
        for path in [process_file.with_file_name(&name), shared.clone()] {
            match candidate.read(&path, path == shared) {
                Ok(map) => return Ok(map),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    refused = refused.or(Some((path, Trouble::Refused(error.to_string()))))
                }
            }
        }
        refused.map_or(Ok(Self::default()), Err)
    }

    pub fn find(&self, address: u64) -> Option<&Arc<str>> {
        let (_, (end, name)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some(name)
    }

    fn parse(mut text: impl BufRead) -> io::Result<Self> {
        let (mut map, mut line) = (Self::default(), Vec::new());
        while text.read_until(b'\n', &mut line)? > 0 {
            let kept = String::from_utf8_lossy(&line[..line.len().min(MAX_TEXT_BYTES)]);
            if let Some((start, end, name)) = parse_line(kept.trim_start_matches('\u{feff}')) {
                map.insert(start, end, name.into());
            }
            line.clear();
        }
        Ok(map)
    }

    /// Code that is written over earlier code leaves that its name only where it is still there.
    fn insert(&mut self, start: u64, end: u64, name: Arc<str>) {
        for edge in [start, end] {
            if let Some((_, earlier)) = self.0.range_mut(..edge).next_back()
                && earlier.0 > edge
            {
                let rest = earlier.clone();
                earlier.0 = edge;
                self.0.insert(edge, rest);
            }
        }
        self.0.extract_if(start..end, |_, _| true).for_each(drop);
        self.0.insert(start, (end, name));
    }
}

fn parse_line(line: &str) -> Option<(u64, u64, &str)> {
    let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok();
    let (start, rest) = line.trim().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    let (start, size) = (number(start)?, number(size).filter(|&size| size > 0)?);
    Some((start, start.checked_add(size)?, name.trim_start()))
}

/// The process that a map may belong to.
struct Candidate<'a> {
    process: &'a Process,
    process_file: &'a Path,
    end_ns: Option<u64>,
}

impl Candidate<'_> {
    fn read(&self, path: &Path, is_shared: bool) -> io::Result<PerfMap> {
        if is_shared && fs::symlink_metadata(path)?.is_symlink() {
            return Err(io::Error::other("it is a symbolic link"));
        }
        let (file, metadata) = open_regular(path)?;
        match self.objection(&metadata, is_shared) {
            Some(objection) => Err(io::Error::other(objection)),
            None => PerfMap::parse(BufReader::new(file.take(MAX_MAP_BYTES))),
        }
    }

    /// A copy in the recording is taken at its word on the host, and may be of any later time.
    fn objection(&self, map: &Metadata, is_shared: bool) -> Option<String> {
        let process = self.process;
        let born_ns =
            process.unix_ns(process.start_ticks.saturating_mul(TICK_NS).min(process.start_ns));
        let owns = |path: &Path| fs::metadata(path).is_ok_and(|found| found.uid() == map.uid());
        let is_late = |end_ns| modified_ns(map) > process.unix_ns(end_ns).saturating_add(LATE_NS);
        let objection = if map.len() > MAX_MAP_BYTES {
            return Some(format!("it is larger than {} MiB", MAX_MAP_BYTES >> 20));
        } else if !owns(self.process_file) && (is_shared || !owns(Path::new("/proc/self"))) {
            "it belongs to another user"
        } else if is_shared && !self.ran_here() {
            "the process ran on another host, or before this one restarted"
        } else if modified_ns(map).saturating_add(EARLY_NS) < born_ns {
            "it is older than the process"
        } else if is_shared && self.end_ns.is_some_and(is_late) {
            "it was written after the process had ended"
        } else if !is_shared && self.has_namesake() {
            "several processes of the recording had that id"
        } else {
            return None;
        };
        Some(objection.into())
    }

    fn ran_here(&self) -> bool {
        let is =
            |path, value: &str| fs::read_to_string(path).is_ok_and(|found| found.trim() == value);
        is("/proc/sys/kernel/hostname", &self.process.host)
            && is("/proc/sys/kernel/random/boot_id", &self.process.boot_id)
    }

    fn has_namesake(&self) -> bool {
        let files = read::process_files(&self.process_file.with_file_name(".")).unwrap_or_default();
        let part = format!("-{}-", self.process.pid);
        let likely = files.iter().filter(|path| path.to_string_lossy().contains(&part));
        let mut others = likely.filter_map(|path| ProcessFile::open(path).ok());
        others
            .any(|it| it.process.pid == self.process.pid && !it.process.same_process(self.process))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_address_has_the_name_of_the_last_line_that_covers_it(
            lines in prop::collection::vec((0..48u64, 0..16u64), 0..24),
        ) {
            let line = |(index, (start, size))| format!("{start:x} {size:x} f{index}\n");
            let text: String = lines.iter().copied().enumerate().map(line).collect();
            let map = PerfMap::parse(text.as_bytes()).unwrap();
            for address in 0..64 {
                let last = lines.iter().rposition(|&(start, size)| (start..start + size).contains(&address));
                prop_assert_eq!(map.find(address).map(|it| it.to_string()), last.map(|it| format!("f{it}")));
            }
        }
    }
}
