//! Lets the ranks of one launch, each under its own roctap, agree on one directory.
//!
//! Each rank takes a seat, an empty file in a folder that is named for the launch. One that finds no
//! such folder, or its seat taken, is the first of a new run: it makes the next folder, clears the
//! directory, and only then puts the seats out. All this takes only `mkdir` and `O_EXCL`, since a
//! parallel file system's locks may not reach beyond the node.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use roctap_support::launch::Launch;
use roctap_support::private;

use super::directory::create_file;

const PREFIX: &str = "launch-";
const SEATS: &str = "ranks";

/// If the seats are not out by then, the rank that was clearing the directory has been killed.
const CLEARING_LIMIT: Duration = Duration::from_secs(60);

/// The same for every rank of a launch.
pub fn digest(launch: &Launch) -> u64 {
    hash(&launch.id)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What the folder of each of a launch's runs starts with.
fn run_name(launch: &Launch) -> String {
    format!("{PREFIX}{:016x}-", digest(launch))
}

/// For a rank that has [joined](join). It is true for only the first of the run to ask for `name`.
pub fn claim(folder: &Path, launch: &Launch, name: &OsStr) -> Result<bool> {
    let (run, claim) = (run_name(launch), format!("claim-{:016x}", hash(name)));
    let create = |number| create_file(&folder.join(format!("{run}{number}")).join(claim));
    match latest_run(folder, &run).and_then(create) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|_| true).with_context(|| format!("cannot write in {}", folder.display())),
    }
}

/// Takes this rank's seat under `folder`. Any rank may call `check`, to be refused with nothing
/// changed. One rank calls `clear`, before any other has a seat.
pub fn join(
    folder: &Path,
    launch: &Launch,
    check: impl Fn() -> Result<()>,
    clear: impl Fn() -> Result<()>,
) -> Result<()> {
    let failure = || format!("cannot write in {} (choose another with -o)", folder.display());
    let name = run_name(launch);
    let run = |number: u64| folder.join(format!("{name}{number}"));
    let latest = || latest_run(folder, &name).with_context(failure);
    let mut waiting = (0, Instant::now());
    loop {
        let number = latest()?;
        if waiting.0 != number {
            waiting = (number, Instant::now());
        }
        let waited = waiting.1.elapsed();
        match create_file(&run(number).join(SEATS).join(launch.rank.to_string())) {
            Ok(_) if latest()? == number => return Ok(()),
            Ok(_) => continue,
            Err(error) => match error.kind() {
                ErrorKind::NotFound if number > 0 && waited < CLEARING_LIMIT => {
                    thread::sleep(Duration::from_millis(2) + waited / 8);
                    continue;
                }
                ErrorKind::NotFound | ErrorKind::AlreadyExists => {}
                _ => return Err(error).with_context(failure),
            },
        }
        // What it has found is an older run's only if no rank has begun this one meanwhile.
        let verdict = check();
        if latest()? != number {
            continue;
        }
        verdict?;
        let next = run(number + 1);
        match private::create_folder(folder).and_then(|()| create_new_folder(&next)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
            made => made.with_context(failure)?,
        }
        clear().inspect_err(|_| _ = fs::remove_dir(&next))?;
        forget_runs(folder, Some(&next));
        create_new_folder(&next.join(SEATS)).with_context(failure)?;
    }
}

fn create_new_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Removes the seats of every run but one.
pub fn forget_runs(folder: &Path, kept: Option<&Path>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && Some(&*entry.path()) != kept {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Runs count from 1, so zero means that there is none.
fn latest_run(folder: &Path, name: &str) -> io::Result<u64> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        entries => entries?.flatten(),
    };
    let number =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(name)?.parse::<u32>().ok();
    Ok(entries.filter_map(number).max().map_or(0, u64::from))
}
