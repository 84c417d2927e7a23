//! Finds the traces of an input, and tells their formats from their content.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use roctap_recording::read::MAX_DEPTH;

use crate::json::{self, Json, Kind};
use crate::{Error, Job, Source, Stop, rocprof};

/// How much of a file's text is looked at, unless it is JSON.
const HEAD_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Kineto,
    CallChain,
    RocprofJson,
    RocprofCsv,
    /// Any SQLite database, which may be gzipped.
    RocprofDatabase,
}

#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub path: PathBuf,
    pub format: Format,
}

enum Content {
    Known(Format),
    /// With what it is instead, to follow "this file".
    Unknown(String),
    /// It ends, or goes wrong, before it shows its format.
    Damaged(Stop),
}

/// `path` itself, or the traces in and below it, sorted. Links to directories are not followed.
pub(crate) fn find(path: &Path, job: &mut Job) -> Result<Vec<Found>, Error> {
    let refused = |error| Error::Io(path.into(), error);
    let mut found = Vec::new();
    if fs::metadata(path).map_err(refused)?.is_dir() {
        search(path, MAX_DEPTH, &mut found, job).map_err(refused)?;
    } else if let Some(evidence) = consider(path, &mut found, job).map_err(refused)? {
        return Err(Error::UnknownFormat(path.into(), evidence));
    }
    match found.is_empty() && !job.has_notes() {
        true => Err(Error::NoTrace(path.into())),
        false => Ok(found),
    }
}

fn search(path: &Path, levels: usize, found: &mut Vec<Found>, job: &mut Job) -> io::Result<()> {
    let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let result = match entry.file_type()?.is_dir() {
            true if levels == 0 => Ok(()),
            true => search(&path, levels - 1, found, job),
            false => consider(&path, found, job).map(drop),
        };
        if let Err(error) = result {
            job.skipped(&path, error);
        }
    }
    Ok(())
}

/// Gives the evidence, if it is not a trace.
fn consider(path: &Path, found: &mut Vec<Found>, job: &mut Job) -> io::Result<Option<String>> {
    match detect(path)? {
        Content::Known(format) => found.push(Found { path: path.into(), format }),
        Content::Damaged(stop) => job.skipped(path, format_args!("it {stop}")),
        Content::Unknown(evidence) => return Ok(Some(evidence)),
    }
    Ok(None)
}

fn detect(path: &Path) -> io::Result<Content> {
    // Asked before opening, which would block on a pipe.
    if !fs::metadata(path)?.is_file() {
        return Ok(Content::Unknown("is a pipe or a device, so save its content first".into()));
    }
    let (mut source, mut head) = (Source::open(path)?, Vec::new());
    let failure = source.by_ref().take(HEAD_BYTES).read_to_end(&mut head).err();
    Ok(if head.starts_with(b"SQLite format 3\0") {
        Content::Known(Format::RocprofDatabase)
    } else if matches!(head.trim_ascii_start().first(), Some(b'{' | b'[')) {
        match json_format(&mut Json::open(path)?) {
            Ok(Some(format)) => Content::Known(format),
            Ok(None) => Content::Unknown(
                "is JSON with no `traceEvents`, `rocprofiler-sdk-tool` or `omnitrace` at its top"
                    .into(),
            ),
            // A log or an INI file starts so too.
            Err(_) if !looks_like_json(&head) => Content::Unknown(describe(&head)),
            Err(stop) => Content::Damaged(*stop),
        }
    } else if rocprof::is_csv(&head) {
        Content::Known(Format::RocprofCsv)
    } else if let Some(error) = failure {
        Content::Damaged(Stop::unreadable(crate::Position::START.after(&head), &error))
    } else {
        Content::Unknown(describe(&head))
    })
}

fn describe(head: &[u8]) -> String {
    const ARCHIVES: [&[u8]; 4] = [b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"];
    let is_tar = head.get(257..).is_some_and(|rest| rest.starts_with(b"ustar"));
    if is_tar || ARCHIVES.iter().any(|magic| head.starts_with(magic)) {
        return "is an archive, or packed with something other than gzip, so unpack it first"
            .into();
    }
    match String::from_utf8_lossy(head).trim_start().lines().next() {
        Some(line) => format!("starts with `{}`", format!("{line:.24}").escape_debug()),
        None => "is empty".into(),
    }
}

fn looks_like_json(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"') | None) | (_, Some(b'{')))
}

/// Reads up to the first key that only one format has.
fn json_format(json: &mut Json) -> json::Result<Option<Format>> {
    let is_list = json.peek()? == Kind::Array;
    if is_list && !(json.array()? && json.element()?) || !json.object()? {
        return Ok(None);
    }
    while let Some(key) = json.key()? {
        match (key, is_list) {
            (b"traceEvents", false) | (b"ph", true) => return Ok(Some(Format::Kineto)),
            (b"omnitrace", false) => return Ok(Some(Format::CallChain)),
            (b"rocprofiler-sdk-tool", false) => return Ok(Some(Format::RocprofJson)),
            _ => json.skip()?,
        }
    }
    Ok(None)
}
