//! The directory that is merged into.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_recording::read::{Error, ProcessFile, progress};
use roctap_recording::{FILE_EXTENSION, Process};
use roctap_support::private;

use super::completeness::{holds_more, is_same_file};
use crate::launch::{directory, removal};
use crate::terminal::say;

/// A copy that is under way is `.NAME.RANDOM.merging`, which no reader looks at.
const PARTIAL: &str = ".merging";

/// How much is copied between two moves of the progress bar.
const STEP_BYTES: u64 = 4 << 20;

/// What became of a process file.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Added,
    /// It took the place of a copy of itself that held less.
    Replaced,
    /// A copy that holds as much was there.
    Known,
}

pub struct Destination {
    path: PathBuf,
    /// The process files that are not where their headers say, by the name that those give.
    renamed: HashMap<String, Vec<PathBuf>>,
    /// The partial copies that were there at the start, by the name that they were to get.
    leftovers: HashMap<String, Vec<PathBuf>>,
    /// Where the files of this merge are.
    merged: BTreeSet<PathBuf>,
}

impl Destination {
    /// Creates it if need be. Of thousands of files, only those with unusual names are opened.
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display();
        directory::create(path)?;
        ensure!(path.is_dir(), "{shown} is not a directory; give -o a new one, or a recording");
        tempfile::tempfile_in(path)
            .with_context(|| format!("cannot write in {shown} (choose another with -o)"))?;
        let (renamed, leftovers, merged) = Default::default();
        let mut new = Self { path: path.into(), renamed, leftovers, merged };
        for entry in fs::read_dir(path).with_context(|| format!("cannot list {shown}"))? {
            let file = entry.with_context(|| format!("cannot list {shown}"))?.path();
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let partial = name.strip_prefix('.').and_then(|it| it.strip_suffix(PARTIAL));
            if let Some((wanted, _)) = partial.and_then(|it| it.rsplit_once('.')) {
                new.leftovers.entry(wanted.into()).or_default().push(file);
            } else if file.extension().is_some_and(|it| it == FILE_EXTENSION)
                && !removal::has_usual_name(&file)
                && let Ok(process) = ProcessFile::process_of(&file)
            {
                new.renamed.entry(process.file_name()).or_default().push(file);
            }
        }
        Ok(new)
    }

    /// Copies a process file, unless that would lose something or have it counted twice.
    pub fn add(&mut self, source: &Path) -> Result<Outcome> {
        let shown = source.display();
        private::check_path(source).with_context(|| format!("cannot read {shown}"))?;
        let process = match ProcessFile::process_of(source) {
            Err(Error::Unwritten(_)) => return self.add_mark(source),
            found => found.with_context(|| format!("cannot read {shown}"))?,
        };
        let name = process.file_name();
        let failure = || format!("cannot copy {shown} to {}", self.path.display());
        let (place, outcome) = loop {
            let (place, is_taken) = self.place_for(&process, &name).with_context(failure)?;
            if is_taken && !holds_more(source, &place).with_context(failure)? {
                break (place, Outcome::Known);
            }
            if self.copy(source, &name, &place, is_taken).with_context(failure)? {
                break (place, if is_taken { Outcome::Replaced } else { Outcome::Added });
            }
        };
        self.merged.insert(place);
        self.remove_leftovers(&name);
        Ok(outcome)
    }

    /// All that is known of a process that could not record is in this empty file's name.
    fn add_mark(&mut self, source: &Path) -> Result<Outcome> {
        let name = source.file_name().unwrap_or_default();
        let made =
            File::options().write(true).create_new(true).mode(0o600).open(self.path.join(name));
        match made {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Outcome::Known),
            made => made.map(|_| Outcome::Added).with_context(|| {
                format!("cannot copy {} to {}", source.display(), self.path.display())
            }),
        }
    }

    /// Copies a `perf-PID.map`. A compiler only appends to one, so a longer state replaces a shorter.
    pub fn add_map(&mut self, source: &Path) -> Result<()> {
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        let (place, shown) = (self.path.join(&*name), source.display());
        let failure = || format!("cannot copy {shown} to {}", place.display());
        private::check_path(source).with_context(failure)?;
        loop {
            let found = fs::symlink_metadata(&place);
            let is_taken = found.is_ok();
            if found.is_ok_and(|found| found.is_file()) {
                let old = fs::read(&place).with_context(failure)?;
                let new = fs::read(source).with_context(failure)?;
                if old.starts_with(&new) {
                    break;
                } else if !new.starts_with(&old) {
                    say(format_args!(
                        "{shown} is left out, as another process with that id has a map"
                    ));
                    break;
                }
            }
            if self.copy(source, &name, &place, is_taken).with_context(failure)? {
                break;
            }
        }
        self.remove_leftovers(&name);
        Ok(())
    }

    /// Makes the new names last, and gives how many of the merged images have no end, and how many are damaged.
    pub fn finish(self) -> Result<[u64; 2]> {
        match File::open(&self.path).and_then(|directory| directory.sync_all()) {
            // Not every file system can.
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {}
            synced => synced.with_context(|| format!("cannot write {}", self.path.display()))?,
        }
        let files = self.merged.iter().filter_map(|path| ProcessFile::open(path).ok());
        let mut damaged = 0;
        let files = files.inspect(|file| damaged += u64::from(file.damaged_chunks > 0));
        let images: Vec<_> = files.map(|file| (file.end_ns.is_some(), file.process)).collect();
        let mut last_images = HashMap::new();
        for (is_finished, it) in &images {
            // One that called `exec` has no end either.
            let process = (&it.host, &it.boot_id, it.pid_namespace, it.pid, it.start_ticks);
            let last = last_images.entry(process).or_insert((it.exec_count, *is_finished));
            *last = (it.exec_count, *is_finished).max(*last);
        }
        Ok([last_images.values().filter(|(_, is_finished)| !is_finished).count() as u64, damaged])
    }

    /// Where a copy of that file is, or else the first free one of `NAME`, `NAME+1` and so on.
    fn place_for(&self, process: &Process, name: &str) -> Result<(PathBuf, bool), Error> {
        let stem = Path::new(name).file_stem().unwrap_or_default().display();
        let numbered = (1..).map(|number| format!("{stem}+{number}.{FILE_EXTENSION}"));
        let usual = [name.into()].into_iter().chain(numbered).map(|name| self.path.join(name));
        for place in self.renamed.get(name).into_iter().flatten().cloned().chain(usual) {
            match fs::symlink_metadata(&place) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok((place, false)),
                // A link is no copy, and may well lead to the source that is about to be removed.
                Ok(found) if !found.is_file() => continue,
                found => found?,
            };
            match ProcessFile::process_of(&place) {
                Ok(other) if is_same_file(process, &other) => return Ok((place, true)),
                // Only its name tells whose it is, and beside a good copy it would count twice.
                Err(Error::NotARecording) if ProcessFile::open(&place).is_ok() => {
                    return Ok((place, true));
                }
                // It may be the same.
                Err(Error::Io(error)) if error.kind() != ErrorKind::NotFound => {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        unreachable!("the numbers do not end")
    }

    /// Gives `false` if another merge has meanwhile put something at `place`, or taken this copy for
    /// a leftover.
    fn copy(&self, source: &Path, name: &str, place: &Path, replaces: bool) -> io::Result<bool> {
        let (from, prefix) = (File::open(source)?, format!(".{name}."));
        let mut partial =
            tempfile::Builder::new().prefix(&prefix).suffix(PARTIAL).tempfile_in(&self.path)?;
        while let bytes @ 1.. = io::copy(&mut (&from).take(STEP_BYTES), partial.as_file_mut())? {
            progress::advance(bytes);
        }
        partial.as_file().sync_all()?;
        let named =
            if replaces { partial.persist(place) } else { partial.persist_noclobber(place) };
        match named.map_err(|failure| failure.error) {
            Ok(_) => Ok(true),
            // Its image may be another one with the same name, so `place` may still be free.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Those of other files may belong to a merge that is still running.
    fn remove_leftovers(&mut self, name: &str) {
        self.leftovers.remove(name).into_iter().flatten().for_each(|it| _ = fs::remove_file(it));
    }
}
