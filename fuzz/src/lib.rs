//! Gives any bytes to each reader of files. `docs/reference/damage.md` is the manual.
//!
//! A target fails by panicking, hanging or filling the memory. libFuzzer calls them under
//! `cargo xtask fuzz`, and the tests of the command call them with seeded changes to their seeds.

mod change;
mod elf;
mod exercise;
pub mod listing;
pub mod seeds;

#[allow(dead_code)]
#[path = "../../import/tests/rocprof/program.rs"]
mod program;
#[allow(dead_code)]
#[path = "../../import/tests/rocprof/write.rs"]
mod write;

use std::fs;
use std::path::Path;

pub use change::put_number;
pub use elf::scan_library;
pub use exercise::CHOICES;
use roctap_analysis::Recording;
use tempfile::tempdir;

/// One reader.
pub struct Target {
    /// What `cargo xtask fuzz` calls it.
    pub name: &'static str,
    /// Gives how many events or symbols it has found.
    pub run: fn(&[u8]) -> u64,
    /// Makes good inputs.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// All of them.
pub const TARGETS: [Target; 11] = [
    Target { name: "file", run: file, seeds: seeds::files },
    Target { name: "records", run: records, seeds: seeds::listings },
    Target { name: "kineto", run: trace, seeds: || vec![seeds::kineto()] },
    Target { name: "gzip", run: trace, seeds: seeds::gzipped },
    Target { name: "rocprof-csv", run: tables, seeds: || vec![seeds::rocprof_csv()] },
    Target { name: "rocprof-json", run: trace, seeds: || vec![seeds::rocprof_json()] },
    Target { name: "rocpd", run: trace, seeds: || vec![seeds::rocpd()] },
    Target { name: "omnitrace", run: trace, seeds: || vec![seeds::omnitrace()] },
    Target { name: "elf-disk", run: elf::on_disk, seeds: seeds::libraries },
    Target { name: "elf-loaded", run: elf::loaded, seeds: seeds::libraries },
    Target { name: "symbols", run: elf::symbols, seeds: seeds::libraries },
];

/// Numbers at the edges of their types, of which the last two are so in microseconds.
pub const EXTREMES: [u64; 11] = [
    0,
    1,
    i32::MAX as u64,
    u32::MAX as u64 - 1,
    u32::MAX as u64,
    i64::MAX as u64,
    1 << 63,
    u64::MAX - 1,
    u64::MAX,
    i64::MAX as u64 / 1000,
    u64::MAX / 1000,
];

/// Stands for the zeros up to the next page in an input of `file`, which would else be mostly those.
const PAGE_BREAK: u8 = 0xfe;
/// Comes between the files in an input of `rocprof-csv`.
const FILE_BREAK: u8 = 0x0c;
const PAGE_BYTES: usize = 4096;

/// The bytes of one process file.
fn file(input: &[u8]) -> u64 {
    let (mut bytes, directory) = (Vec::new(), tempdir().unwrap());
    for (index, part) in input.split(|&byte| byte == PAGE_BREAK).enumerate() {
        // One alone is itself.
        match part {
            [] => bytes.resize(bytes.len().next_multiple_of(PAGE_BYTES), 0),
            _ if index == 0 || bytes.len() % PAGE_BYTES == 0 => bytes.extend(part),
            _ => bytes.extend([&[PAGE_BREAK], part].concat()),
        }
    }
    fs::write(directory.path().join("node-boot-1-2-0.roctap"), bytes).unwrap();
    recording(directory.path(), input)
}

/// A [`listing`] of a job, whose records stay well-formed whatever their numbers are.
fn records(input: &[u8]) -> u64 {
    let directory = tempdir().unwrap();
    listing::write(input, directory.path());
    recording(directory.path(), input)
}

fn recording(directory: &Path, input: &[u8]) -> u64 {
    Recording::open(directory).map_or(0, |it| exercise::all(it, directory, input.len()))
}

/// One file in any of the importers' formats.
fn trace(input: &[u8]) -> u64 {
    imported([input].into_iter(), input.len())
}

fn tables(input: &[u8]) -> u64 {
    imported(input.split(|&byte| byte == FILE_BREAK).take(16), input.len())
}

fn imported<'a>(files: impl Iterator<Item = &'a [u8]>, choice: usize) -> u64 {
    let directory = tempdir().unwrap();
    for (number, bytes) in files.enumerate() {
        fs::write(directory.path().join(number.to_string()), bytes).unwrap();
    }
    match roctap_import::open(directory.path()) {
        Ok(recording) => exercise::all(recording, directory.path(), choice),
        Err(error) => {
            assert!(!error.to_string().is_empty());
            0
        }
    }
}
