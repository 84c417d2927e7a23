//! What the benchmarks share: medians, instruction counts and room on the disk.

use std::fs::{self, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{io, ptr};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use xtask::{process, release_dir, setup};

pub fn median<'a, T: 'a>(items: impl IntoIterator<Item = &'a T>, value: impl Fn(&T) -> f64) -> f64 {
    quantile(items, 0.5, value)
}

/// The value that has this share of the others below it.
pub fn quantile<'a, T: 'a>(
    items: impl IntoIterator<Item = &'a T>,
    share: f64,
    value: impl Fn(&T) -> f64,
) -> f64 {
    let mut values: Vec<_> = items.into_iter().map(value).collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

pub fn roctap(verb: &str) -> Result<Command> {
    let mut command = Command::new(release_dir()?.join("roctap"));
    command.arg(verb).env_remove("LD_LIBRARY_PATH").env_remove("ROCP_TOOL_LIBRARIES");
    Ok(command)
}

/// On the disk that holds the build, as `/tmp` may be memory.
pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("bench").tempdir_in(release_dir()?)?)
}

/// Of its files, without their holes.
pub fn directory_bytes(dir: &Path) -> Result<u64> {
    let bytes = |found: Metadata| found.len().min(found.blocks() * 512);
    fs::read_dir(dir)?.map(|file| Ok(bytes(file?.metadata()?))).sum()
}

/// How much of its files is in the page cache.
pub fn cached_bytes(dir: &Path) -> Result<u64> {
    const PAGE_BYTES: usize = 4096;
    let cached = |file: File| {
        let bytes = file.metadata()?.len() as usize;
        let mut pages = vec![0; bytes.div_ceil(PAGE_BYTES)];
        // SAFETY: the mapping is new and is never read, and `pages` has a byte for each page of it.
        let has_failed = unsafe {
            let (fd, flags) = (file.as_raw_fd(), libc::MAP_SHARED);
            let start = libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ, flags, fd, 0);
            start == libc::MAP_FAILED
                || libc::mincore(start, bytes, pages.as_mut_ptr()) | libc::munmap(start, bytes) != 0
        };
        ensure!(!has_failed, "cannot look at the page cache: {}", io::Error::last_os_error());
        Ok((pages.iter().filter(|&page| page & 1 == 1).count() * PAGE_BYTES) as u64)
    };
    fs::read_dir(dir)?.map(|file| cached(File::open(file?.path())?)).sum()
}

/// Of a whole process, with all its threads. What it prints is dropped.
pub fn instructions(command: &Command) -> Result<f64> {
    let dir = scratch()?;
    let mut valgrind = Command::new(setup::valgrind()?);
    valgrind.args(["--quiet", "--tool=cachegrind", "--cache-sim=no"]);
    valgrind.arg(format!("--cachegrind-out-file={}/log", dir.path().display()));
    valgrind.arg(command.get_program()).args(command.get_args()).stdout(Stdio::null());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => valgrind.env(name, value),
            None => valgrind.env_remove(name),
        };
    }
    process::capture(&mut valgrind)?;
    total(&fs::read_to_string(dir.path().join("log"))?, "Ir")
}

fn total(log: &str, event: &str) -> Result<f64> {
    let words =
        |key| log.lines().find_map(|line| line.strip_prefix(key)).map(str::split_whitespace);
    let (events, totals) =
        words("events: ").zip(words("summary: ")).context("valgrind wrote no summary")?;
    let (_, total) =
        events.zip(totals).find(|it| it.0 == event).context("valgrind left out a count")?;
    Ok(total.parse()?)
}

/// One run under callgrind, which counts what happens within `main`.
pub struct Callgrind(TempDir);

impl Callgrind {
    pub fn new() -> Result<Self> {
        scratch().map(Self)
    }

    pub fn command(&self, program: &Path) -> Result<Command> {
        let mut valgrind = Command::new(setup::valgrind()?);
        valgrind.args(["--tool=callgrind", "--toggle-collect=main", "--compress-strings=no"]);
        valgrind.arg("--branch-sim=yes");
        valgrind.arg(format!("--callgrind-out-file={}/log", self.0.path().display())).arg(program);
        Ok(valgrind)
    }

    pub fn instructions(&self) -> Result<f64> {
        total(&self.log()?, "Ir")
    }

    /// Indirect calls are among them.
    pub fn indirect_jumps(&self) -> Result<f64> {
        total(&self.log()?, "Bi")
    }

    pub fn calls_to(&self, function: &str) -> Result<u64> {
        let count = |rest: &str| rest.split(' ').next()?.parse::<u64>().ok();
        Ok(self.log()?.split(&format!("cfn={function}\ncalls=")).skip(1).filter_map(count).sum())
    }

    /// A limit for events that read the clock, unless those took the path of a machine whose time-stamp
    /// counter is not trusted, or is too slow under valgrind.
    pub fn limit(&self, most: f64, events: u64) -> Result<Option<f64>> {
        let is_quick = self.calls_to("roctap_support::clock::Clock::off_line")? < events / 4;
        if !is_quick {
            println!(
                "NOT CHECKED: in the next figure, roctap could not use the time-stamp counter"
            );
        }
        Ok(is_quick.then_some(most))
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.0.path().join("log"))?)
    }
}
