//! `--output-format csv`, `rocpd convert` and roctap's own export: a table for each kind of event.
//!
//! A table's kind comes from its header. Its name only says which others belong with it.

mod cells;
mod header;
mod lines;
mod number;
mod rows;
mod sheet;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{NO_EVENTS, Rejects, Runs};
use crate::{Error, Job, Source};
use rows::Processes;
use sheet::Sheet;

/// What comes between the prefix and `_trace.csv` or `_stats.csv`.
const TOPICS: [&str; 13] = [
    "hip_api",
    "hsa_api",
    "marker_api",
    "rccl_api",
    "rocdecode_api",
    "rocjpeg_api",
    "regions",
    "kernel",
    "memory_copy",
    "memory_allocation",
    "scratch_memory",
    "hip",
    "domain",
];

/// Whether text that starts so is one of rocprofv3's tables.
pub fn is_csv(head: &[u8]) -> bool {
    matches!(Sheet::open(head), Ok(Some(_)))
}

/// The files with one prefix in one directory, by their names without `.gz`.
type Set = BTreeMap<Vec<u8>, PathBuf>;

pub fn read<'a>(paths: impl Iterator<Item = &'a Path>, runs: &mut Runs) -> Result<(), Error> {
    let mut directories = BTreeMap::<&Path, BTreeMap<Vec<u8>, Set>>::new();
    for path in paths {
        let (sets, name) =
            (directories.entry(path.parent().unwrap_or(path)).or_default(), name(path));
        // Files that were renamed have no prefix.
        let set = sets.entry(prefix(name).unwrap_or_default().into()).or_default();
        set.entry(name.into()).or_insert_with(|| path.into());
    }
    for (directory, mut sets) in directories {
        let is_ours = |set: &Set| set.keys().any(|name| prefix(name).is_some());
        for path in entries(directory) {
            let name = name(&path).to_vec();
            if let Some(set) =
                prefix(&name).and_then(|it| sets.get_mut(it)).filter(|it| is_ours(it))
                && path.is_file()
            {
                set.entry(name).or_insert(path);
            }
        }
        sets.iter().try_for_each(|(prefix, set)| read_set(prefix, set, runs))?;
    }
    Ok(())
}

/// Sorted. A directory that cannot be listed has none.
fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(".").join(directory)).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| directory.join(entry.file_name())).collect();
    paths.sort();
    paths
}

fn name(path: &Path) -> &[u8] {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.strip_suffix(b".gz").unwrap_or(name)
}

/// What comes before a name that rocprofv3 gives its tables.
fn prefix(name: &[u8]) -> Option<&[u8]> {
    fn without<'a>(text: &'a [u8], ends: &[&str]) -> Option<&'a [u8]> {
        ends.iter().find_map(|end| text.strip_suffix(end.as_bytes()))
    }
    without(name, &["agent_info.csv", "counter_collection.csv"])
        .or_else(|| without(without(name, &["_trace.csv", "_stats.csv"])?, &TOPICS))
}

fn read_set(prefix: &[u8], set: &Set, runs: &mut Runs) -> Result<(), Error> {
    let (mut sheets, mut is_complete) = (Vec::new(), true);
    for path in set.values() {
        match Source::open(path).and_then(Sheet::open) {
            Ok(Some(sheet)) => sheets.push((sheet.header.table, path)),
            Ok(None) => runs.job.skipped(path, "it has no header of rocprofv3's"),
            Err(error) => runs.job.skipped(path, error),
        }
    }
    is_complete &= sheets.len() == set.len();
    sheets.sort();
    // By default the prefix is `PID_`.
    let digits = prefix.strip_suffix(b"_").and_then(|it| str::from_utf8(it).ok());
    let mut processes = Processes::new(digits.and_then(|it| it.split('-').next()?.parse().ok()));
    for (_, path) in &sheets {
        is_complete &= match Source::open(path).and_then(Sheet::open) {
            Ok(Some(sheet)) => read_sheet(path, sheet, &mut processes, runs.job),
            _ => false,
        };
    }
    let Some((_, path)) = sheets.first() else { return Ok(()) };
    let mut found = processes.finish().peekable();
    if is_complete && found.peek().is_none() {
        runs.job.skipped(path, NO_EVENTS);
    }
    found.try_for_each(|mut run| {
        run.trace.is_complete = is_complete;
        runs.add(path, run)
    })
}

/// Gives whether all of it could be read.
fn read_sheet(path: &Path, mut sheet: Sheet<impl Read>, to: &mut Processes, job: &mut Job) -> bool {
    if let Some(column) = sheet.header.missing() {
        job.skipped(path, format_args!("it has no column {}", column.name()));
        return false;
    }
    let mut rejects = Rejects::default();
    let failure = loop {
        match sheet.next() {
            Ok(true) => {}
            Ok(false) => break None,
            Err(error) => break Some(error),
        }
        let Err(fault) = to.add(&sheet) else { continue };
        if sheet.lines.is_in_unfinished() && rejects.count == 0 {
            break Some(io::ErrorKind::UnexpectedEof.into());
        } else if !sheet.take_header() {
            rejects.add(|| format!("line {}: {fault}", sheet.line));
        }
    };
    let has_rejects = rejects.report(path, job);
    let Some(error) = failure else { return !has_rejects };
    let (path, line) = (path.display(), sheet.lines.number);
    match error.kind() {
        io::ErrorKind::UnexpectedEof => job.note(
            "cut_off",
            format_args!(
                "{path} is cut off at line {line}. What comes before is read. For the rest, copy it \
                 again or let its writer finish"
            ),
        ),
        _ => job.note(
            "malformed",
            format_args!(
                "{path} is malformed at line {line}: {error}. What comes before is read. For the \
                 rest, mend it there"
            ),
        ),
    }
    false
}
