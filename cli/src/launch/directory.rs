//! Makes the directory of a new recording, without ever mixing two or losing one unasked.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_recording::read::process_files;

use super::occupancy;

/// Where in a recording the virtual GPU describes its devices.
pub const VIRTUAL_GPU_FOLDER: &str = "virtual-gpu";

const MAX_PROGRAM_CHARS: usize = 40;

/// A directory that can be written and holds no process file.
pub struct Directory {
    /// As the user would type it.
    pub path: PathBuf,
    pub absolute: PathBuf,
    is_new: bool,
}

impl Directory {
    /// Creates `roctap-PROGRAM-SUFFIX` in the current directory.
    pub fn new_for(program: &Path) -> Result<Self> {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
        let name: String = name.chars().take(MAX_PROGRAM_CHARS).map(plain).collect();
        let mut suffix = std::process::id();
        loop {
            let path = PathBuf::from(format!("roctap-{name}-{suffix}"));
            if create(&path)? {
                return Self::at(&path, true);
            }
            suffix += 1;
        }
    }

    /// Creates `path` or takes it over. With `force`, an earlier recording in it is removed.
    pub fn claim(path: &Path, force: bool, rank: Option<u32>) -> Result<Self> {
        let is_new = create(path)?;
        let shown = path.display();
        ensure!(path.is_dir(), "{shown} is not a directory; give -o a new or empty one");
        // Found out now, and not by every process of the run in turn.
        tempfile::tempfile_in(path)
            .with_context(|| format!("cannot write in {shown} (choose another with -o)"))?;
        let old = process_files(path).with_context(|| format!("cannot list {shown}"))?;
        if let Some(fault) = occupancy::obstacle(path, &old, force, rank) {
            return Err(fault.into());
        }
        if !old.is_empty() {
            remove_recording(path, &old)
                .with_context(|| format!("cannot remove the recording in {shown}"))?;
        }
        Self::at(path, is_new)
    }

    /// Undoes the creation, for a program that never started.
    pub fn remove_if_new(&self) {
        if self.is_new {
            // This fails if anything has been put there since, and then it should.
            let _ = fs::remove_dir(&self.path);
        }
    }

    fn at(path: &Path, is_new: bool) -> Result<Self> {
        let absolute = path::absolute(path).context("cannot find the current directory")?;
        Ok(Self { path: path.into(), absolute, is_new })
    }
}

/// The virtual GPU would reuse an old device tree, whatever the new run's settings.
fn remove_recording(directory: &Path, process_files: &[PathBuf]) -> io::Result<()> {
    process_files.iter().try_for_each(fs::remove_file)?;
    let folder = directory.join(VIRTUAL_GPU_FOLDER);
    if !folder.is_symlink() && folder.join("sys/devices/virtual/kfd").is_dir() {
        fs::remove_dir_all(folder.join("sys"))?;
        // This fails if the folder holds anything else, which is not ours.
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}

/// Makes a private directory, since names and messages may be confidential. False if it existed.
fn create(path: &Path) -> Result<bool> {
    let parents = path.parent().map_or(Ok(()), fs::create_dir_all);
    match parents.and_then(|()| DirBuilder::new().mode(0o700).create(path)) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error)
            .with_context(|| format!("cannot create {} (choose another with -o)", path.display())),
    }
}
