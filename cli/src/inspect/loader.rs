//! Asks the system's dynamic loader where libraries are, as `ldd` does.
//!
//! In this mode it maps files and runs none of their code. Its answer takes in run paths, its
//! cache and the processor's features, which a search of our own could only imitate. The loader
//! that a program itself names is never used, since it could be anything.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::elf::Image;
use super::environment::Environment;

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// These would make the loader run code, or print something else.
const DISTURBING: [&str; 6] =
    ["LD_AUDIT", "LD_WARN", "LD_DEBUG", "LD_VERBOSE", "LD_SHOW_AUXV", "LD_TRACE_PRELINKING"];

/// What is loaded with one program or library.
#[derive(Default)]
pub struct Listing {
    /// In load order: the name that was asked for, and the file that answers to it.
    pub found: Vec<(PathBuf, PathBuf)>,
    pub missing: Vec<String>,
    /// Libraries that are too old for their user, with the loader's words.
    pub outdated: Vec<(PathBuf, String)>,
}

impl Listing {
    pub fn of(root: &Image, environment: &Environment) -> Result<Self> {
        ensure!(!root.has_auditor, "it cannot be inspected without running its audit library");
        let root = &std::path::absolute(&root.path)?;
        let mut command = environment.command(LOADER);
        for name in DISTURBING {
            command.env_remove(name);
        }
        command.arg(root).env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null());
        let output = command.output().with_context(|| format!("cannot run {LOADER}"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "the dynamic loader refuses it ({})",
            errors.lines().last().map_or(output.status.to_string(), String::from)
        );
        let mut listing = Self::default();
        let lines = [&output.stdout, &output.stderr].map(|text| text.split(|&byte| byte == b'\n'));
        lines.into_iter().flatten().for_each(|line| listing.add(line, root));
        Ok(listing)
    }

    pub fn file(&self, name: impl AsRef<Path>) -> Option<&Path> {
        self.found.iter().find(|entry| entry.0 == name.as_ref()).map(|entry| &*entry.1)
    }

    fn add(&mut self, line: &[u8], root: &Path) {
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        if let Some(line) = line.strip_prefix(b"\t") {
            if let Some(name) = line.strip_suffix(b" => not found") {
                self.missing.push(String::from_utf8_lossy(name).into());
            } else if let Some((entry, _address)) = split(line, b" (0x") {
                let (name, file) = split(entry, b" => ").unwrap_or((entry, entry));
                self.found.push((path(name), path(file)));
            }
        } else if let Some(complaint) = line.strip_prefix(root.as_os_str().as_bytes())
            && let Some(complaint) = complaint.strip_prefix(b": ")
            && let Some((library, _)) = split(complaint, b": version `")
        {
            self.outdated.push((path(library), String::from_utf8_lossy(complaint).into()));
        }
    }
}

/// At the last `separator`.
fn split<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = text.windows(separator.len()).rposition(|window| window == separator)?;
    Some((&text[..at], &text[at + separator.len()..]))
}
