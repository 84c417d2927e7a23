//! Finds and reads a profile, and those that it extends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::document::{self, Assignment};
use crate::problem::{Origin, Problem, SHIPPED_PREFIX, quote};
use crate::schema::{BUNDLED_PLUGINS, MAX_PROFILE_BYTES, MAX_PROFILES, PROFILES, shipped_profile};
use crate::value::Raw;
use crate::{spelling, template};

/// The one key that is about the profile itself.
pub const EXTENDS: &str = "extends";

/// One profile of a chain.
pub struct Profile {
    /// What messages call it.
    pub file: String,
    /// Its real path. A shipped profile and a pipe have none.
    pub path: Option<PathBuf>,
    pub assignments: Vec<Assignment>,
}

/// How a profile was asked for.
pub struct Reference<'a> {
    pub name: &'a OsStr,
    pub origin: Origin,
    /// A pipe can be read only once, and may block, so only the command takes one.
    pub may_be_pipe: bool,
}

/// The profile and those that it extends, in that order, as far as they can be read.
///
/// A relative path starts at `directory`, and `~/` at `home`.
pub fn chain(
    first: Reference,
    directory: &Path,
    home: Option<&Path>,
    problems: &mut Vec<Problem>,
) -> Vec<Profile> {
    let mut chain: Vec<Profile> = Vec::new();
    let mut read_all = || {
        let mut profile = read(&first, directory, Path::new(""), home)?;
        loop {
            let extends = profile.assignments.extract_if(.., |line| line.key == EXTENDS).next();
            let (file, path) = (profile.file.clone(), profile.path.clone());
            chain.push(profile);
            let Some(Assignment { raw, line, .. }) = extends else { return Ok(()) };
            let origin = Origin::Profile { file, line };
            let Ok(Raw::One(name)) = raw else {
                return Err(Problem::new(&origin, format!("`{EXTENDS}` takes one name or path")));
            };
            let beside = path.as_deref().and_then(Path::parent).unwrap_or(directory);
            let shown = beside.strip_prefix(directory).unwrap_or(beside);
            let reference = Reference { name: &name, origin, may_be_pipe: false };
            profile = read(&reference, beside, shown, home)?;
            let message = if chain.iter().any(|p| p.path.is_some() && p.path == profile.path) {
                let files: Vec<_> = chain.iter().chain([&profile]).map(|p| &*p.file).collect();
                format!("profiles extend each other ({}); remove one `{EXTENDS}`", files.join(", "))
            } else if chain.len() == MAX_PROFILES {
                format!("more than {MAX_PROFILES} profiles extend one another; merge some")
            } else {
                continue;
            };
            return Err(Problem::new(&reference.origin, message));
        }
    };
    problems.extend(read_all().err());
    chain
}

/// `shown` is how messages write `directory`.
fn read(
    reference: &Reference,
    directory: &Path,
    shown: &Path,
    home: Option<&Path>,
) -> Result<Profile, Problem> {
    if let Some((name, text)) = shipped_profile(reference.name) {
        let file = format!("{SHIPPED_PREFIX}{name}");
        let assignments = document::parse(&file, text.as_bytes())?;
        return Ok(Profile { file, path: None, assignments });
    }
    let name = template::from_home(reference.name.as_ref(), home);
    let (path, file) = (directory.join(&name), shown.join(&name).display().to_string());
    let bytes = contents(&path, reference.may_be_pipe).map_err(|error| {
        let names = PROFILES.iter().map(|&(name, _)| name);
        let typed = reference.name.to_string_lossy();
        let message = match error.kind() {
            io::ErrorKind::NotFound if path.with_added_extension("toml").is_file() => {
                format!("there is no profile {}; write `{typed}.toml` for that file", quote(&typed))
            }
            io::ErrorKind::NotFound if let Some(profile) = profile_of_plugin(&typed) => {
                format!("{} is a plugin; the profile that loads it is `{profile}`", quote(&typed))
            }
            io::ErrorKind::NotFound if !typed.contains('/') && !typed.ends_with(".toml") => {
                format!(
                    "there is no profile or file {}; the nearest profile is `{}`, of {}",
                    quote(&typed),
                    spelling::nearest(&typed, names.clone()).unwrap_or_default(),
                    names.collect::<Vec<_>>().join(", ")
                )
            }
            io::ErrorKind::InvalidInput => format!("cannot read the profile {file}: {error}"),
            _ => format!("cannot read the profile {}: {error}; check its path", quote(&file)),
        };
        Problem::new(&reference.origin, message)
    })?;
    let assignments = document::parse(&file, &bytes)?;
    Ok(Profile { file, path: fs::canonicalize(path).ok(), assignments })
}

fn contents(path: &Path, may_be_pipe: bool) -> io::Result<Vec<u8>> {
    let refuse = |why: String| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    // Asked first, since merely opening a pipe or a device can block.
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() || !(metadata.is_file() || may_be_pipe) {
        return refuse("it is not a regular file; name a TOML file".into());
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_PROFILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_PROFILE_BYTES {
        return refuse(format!("it is over {} KiB; shorten it", MAX_PROFILE_BYTES >> 10));
    }
    Ok(bytes)
}

/// The shipped profile that is built around a bundled plugin.
fn profile_of_plugin(name: &str) -> Option<&'static str> {
    let mut pairs =
        BUNDLED_PLUGINS.iter().zip(["default", "functions", "sampling", "critical-path"]);
    pairs.find(|pair| *pair.0 == name).map(|pair| pair.1)
}
