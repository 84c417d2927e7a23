//! Opens the INPUT of a subcommand: a recording, or another tool's trace.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use roctap_analysis::{Recording, Unreadable};
use roctap_import::{Error, FORMATS};
use roctap_recording::FILE_EXTENSION;
use roctap_recording::read::{self, MAX_DEPTH, ProcessFile, process_files_below};

use crate::launch::directory::{choice_in, is_ours};
use crate::report::notes::{MAX_FILES_NAMED, NOT_LOADED};
use crate::terminal::{counted, say};

const WHAT_TO_GIVE: &str =
    "give the directory that `roctap record` wrote, or another profiler's trace";

/// Also tells the user an importer's notes.
pub fn open(path: &Path) -> Result<Recording> {
    let recording = open_keeping_notes(path)?;
    say_notes(&recording);
    Ok(recording)
}

pub fn say_notes(recording: &Recording) {
    recording.notes().iter().for_each(|note| say(&note.message));
}

/// A directory with no process file is a recording only if it holds nothing foreign either.
pub fn open_keeping_notes(path: &Path) -> Result<Recording> {
    let shown = path.display();
    let files = process_files_below(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("cannot read {shown}: {error}; {WHAT_TO_GIVE}"),
        _ => anyhow!("cannot read {shown}: {error}"),
    })?;
    let directories = files.iter().map(|file| file.parent()).collect::<BTreeSet<_>>().len();
    let recording = match Recording::of(files.clone()) {
        Err(Unreadable { error: read::Error::NotARecording, .. }) if !path.is_dir() => {
            return import(path);
        }
        // A trace is known by its content, whatever its name.
        Err(ruined @ Unreadable { error: read::Error::Ruined(_), .. }) if !path.is_dir() => {
            return match roctap_import::open(path) {
                Err(Error::UnknownFormat(..)) => Err(ruined.into()),
                imported => Ok(imported?),
            };
        }
        Err(first) => {
            say_others(&files, &first);
            return Err(first.into());
        }
        Ok(recording) => recording,
    };
    if directories > 1 {
        say(format_args!("reading the {directories} recordings under {shown} as one"));
    }
    if recording.is_empty() && !fs::read_dir(path)?.flatten().all(|it| is_ours(&it.file_name())) {
        // Each rank may have had a directory of its own.
        let below = fs::read_dir(path)?.flatten().find_map(|entry| choice_in(&entry.path()));
        return match choice_in(path).or(below) {
            None => import(path),
            choice => Ok(recording.chosen_by(choice)),
        };
    }
    Ok(recording.chosen_by(choice_in(path)))
}

/// Refuses an output that would take the place of a process file.
pub fn spare_recordings(output: &Path) -> Result<()> {
    let target = output.canonicalize().unwrap_or_else(|_| output.into());
    ensure!(
        target.is_dir() || target.extension().is_none_or(|found| found != FILE_EXTENSION),
        "{} has the name of a recording's own file; give -o another",
        output.display()
    );
    Ok(())
}

/// No file can be read, and the error names only one.
fn say_others(files: &[PathBuf], first: &Unreadable) {
    for path in files.iter().take(MAX_FILES_NAMED).filter(|&path| *path != first.path) {
        if let Err(error) = ProcessFile::header_even_if_damaged(path) {
            say(Unreadable { path: path.clone(), error });
        }
    }
    if let more @ 1.. = files.len().saturating_sub(MAX_FILES_NAMED) as u64 {
        say(format_args!("nor can {} be read", counted(more, "more file", "more files")));
    }
}

fn import(path: &Path) -> Result<Recording> {
    match roctap_import::open(path) {
        Err(Error::NoTrace(_)) => bail!(
            "{} holds no .{FILE_EXTENSION} file, down to {MAX_DEPTH} levels below it; give the \
             directory that `roctap record` wrote. If this is it, {NOT_LOADED}. Nor does it hold a \
             trace in the other formats that are read: {FORMATS}",
            path.display()
        ),
        imported => Ok(imported?),
    }
}
