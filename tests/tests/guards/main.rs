//! The promises of `docs/reference/security.md`, and what later releases must still read and run.

mod current_directory;
mod force;
mod frozen;
mod links;
mod modes;
mod named;
mod names;
mod readers;
mod variables;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use roctap_tests::{Place, run};

/// Everything below a directory, in order. Links are not followed.
fn tree(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        found.push(entry.path());
        if entry.file_type().unwrap().is_dir() {
            found.extend(tree(&entry.path()));
        }
    }
    found.sort();
    found
}

/// Writes a file, and makes the directories that lead to it.
fn put(place: &Place, name: &str, text: &str) {
    fs::create_dir_all(place.path(name).parent().unwrap()).unwrap();
    fs::write(place.path(name), text).unwrap();
}

/// `roctap` with these words.
fn roctap(place: &Place, words: &str) -> Command {
    place.roctap(&Vec::from_iter(words.split(' ')))
}

/// The command as the first of two ranks.
fn as_rank(mut command: Command) -> Command {
    command.env("PMI_RANK", "0").env("PMI_SIZE", "2");
    command
}

#[track_caller]
fn assert_refused(mut command: Command, cause: &str) {
    let finished = run(&mut command);
    assert!(
        !finished.status.success() && finished.stderr.contains(cause),
        "{command:?}: {finished:?}"
    );
}
