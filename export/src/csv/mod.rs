//! A directory of CSV files with rocprofv3's names, columns and spellings.
//!
//! Each image with events gets a whole set of files, streamed. Events with no end are left out.
//! One with call trees also gets their flat table, and one that was sampled gets two more files.

mod files;
mod functions;
mod prefixed;
mod samples;
mod sheet;
mod statistics;
mod traces;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use files::FileSet;
pub use files::Tables;
pub use prefixed::write_prefixed;
use roctap_analysis::job::{Alignment, Clocks};
use roctap_analysis::samples::{Samples, Weight};
use roctap_analysis::{Image, Recording};

use crate::{Error, images_with_events, output};

/// Writes into `directory`, creating it if need be and replacing files of the same names.
///
/// Returns the other files there that look like part of an export, which it leaves alone.
pub fn write(
    recording: &Recording,
    clocks: &Clocks,
    samples: &mut Samples,
    weight: &Weight,
    by_line: bool,
    directory: &Path,
) -> Result<Vec<PathBuf>, Error> {
    let tables = Tables { traces: true, statistics: true };
    write_sets(recording, clocks, tables, directory, |image, clock, draft| {
        let mut names = Vec::new();
        if !image.trees.is_empty() {
            functions::write(image, &draft(functions::NAME))?;
            names.push(functions::NAME);
        }
        if image.sampler.is_some() {
            samples::write_functions(image, samples, weight, by_line, &draft(samples::FUNCTIONS))?;
            samples::write_series(image, clock, &draft(samples::SERIES))?;
            names.extend([samples::FUNCTIONS, samples::SERIES]);
        }
        Ok(names)
    })
}

/// Like [`write()`], with only the statistics files that rocprofv3 has.
pub fn write_statistics(recording: &Recording, directory: &Path) -> Result<Vec<PathBuf>, Error> {
    let tables = Tables { traces: false, statistics: true };
    write_sets(recording, &Clocks::default(), tables, directory, |_, _, _| Ok(Vec::new()))
}

/// Gives the path at which to draft the file of this name.
type Draft<'a> = &'a dyn Fn(&str) -> PathBuf;

/// `more` drafts an image's other files, and gives their names.
fn write_sets(
    recording: &Recording,
    clocks: &Clocks,
    tables: Tables,
    directory: &Path,
    mut more: impl FnMut(&Image, &Alignment, Draft) -> Result<Vec<&'static str>, Error>,
) -> Result<Vec<PathBuf>, Error> {
    let drafts = output::drafts_in(directory)?;
    let names_of = |files: FileSet| -> io::Result<Vec<String>> {
        Ok(files.finish()?.into_iter().map(|file| file.name).collect())
    };
    let mut sets = Vec::new();
    let mut repeats = HashMap::new();
    for image in images_with_events(recording) {
        let prefix = prefix(&image, &mut repeats);
        let draft = |name: &str| drafts.path().join(format!("{prefix}{name}"));
        let (mut files, clock) =
            (FileSet::create(&draft, tables)?, clocks.alignment(&image.process));
        files.add(&image, &clock)?;
        let mut names = names_of(files)?;
        names.extend(more(&image, &clock, &draft)?.into_iter().map(String::from));
        sets.push((prefix, names));
    }
    if sets.is_empty() {
        let names = names_of(FileSet::create(&|name| drafts.path().join(name), tables)?)?;
        sets.push((String::new(), names));
    }

    let mut moves = Vec::new();
    for (prefix, names) in &sets {
        for name in names {
            let draft = format!("{prefix}{name}");
            let kept = if sets.len() == 1 { name } else { &draft };
            moves.push((drafts.path().join(&draft), directory.join(kept)));
        }
    }
    // The one likely reason for a move to fail, found before any has replaced an old file.
    if let Some((_, blocked)) = moves.iter().find(|(_, to)| to.is_dir() && !to.is_symlink()) {
        return Err(io::Error::other(format!("{} is a directory", blocked.display())).into());
    }
    let mut others = exports_in(directory)?;
    for (from, to) in &moves {
        output::publish(from, to)?;
        others.remove(to);
    }
    Ok(others.into_iter().collect())
}

/// `PID_` as rocprofv3 has it, and `PID-2_` and so on when an id comes up again.
fn prefix(image: &Image, repeats: &mut HashMap<u32, u32>) -> String {
    let pid = image.process.pid;
    match repeats.entry(pid).and_modify(|count| *count += 1).or_insert(1) {
        1 => format!("{pid}_"),
        count => format!("{pid}-{count}_"),
    }
}

fn exports_in(directory: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let optional = [functions::NAME, samples::FUNCTIONS, samples::SERIES].map(String::from);
    let names: Vec<_> = files::names().chain(optional).collect();
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if names.iter().any(|name| path.to_string_lossy().ends_with(name)) {
            found.insert(path);
        }
    }
    Ok(found)
}
