//! Makes the directory of a new recording, without ever mixing two or losing one unasked.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_recording::read::process_files;
use roctap_recording::window::CONTROL_FILE;
use roctap_support::launch::Launch;

use super::{occupancy, sharing};
use crate::inspect::Fault;

/// Where in a recording the virtual GPU describes its devices.
pub const VIRTUAL_GPU_FOLDER: &str = "virtual-gpu";

/// Where in a recording the command keeps its ranks' seats, and the [`CHOICE`].
pub const JOB_FOLDER: &str = ".roctap-job";

/// Holds the settings that leave processes out, of which those leave no trace themselves.
const CHOICE: &str = "choice";

/// Whether a recording's directory may hold an entry of this name before any process has a file.
pub fn is_ours(name: &OsStr) -> bool {
    [VIRTUAL_GPU_FOLDER, JOB_FOLDER, CONTROL_FILE].iter().any(|&ours| name == ours)
}

const MAX_PROGRAM_CHARS: usize = 40;

/// What the directory is wanted for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Whether an earlier recording in it is removed.
    pub force: bool,
    /// The launch whose other ranks record there too.
    pub shared_by: Option<&'a Launch>,
    /// See [`Settings::choice_of_processes`](roctap_config::Settings::choice_of_processes).
    pub choice: Option<&'a str>,
}

/// A directory that can be written, and holds no process file of another run.
pub struct Directory {
    /// As the user would type it.
    pub path: PathBuf,
    pub absolute: PathBuf,
    pub is_shared: bool,
    is_new: bool,
}

impl Directory {
    /// Creates `roctap-PROGRAM-SUFFIX` in the current directory. Ranks arrive at the same suffix, and
    /// put `job` for their programs, which may differ.
    pub fn new_for(program: &Path, request: Request) -> Result<Self> {
        let program = if request.shared_by.is_some() { Path::new("job") } else { program };
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
        let name: String = name.chars().take(MAX_PROGRAM_CHARS).map(plain).collect();
        let of_launch = |launch| (sharing::digest(launch) % 100_000_000) as u32;
        let mut suffix = request.shared_by.map_or(std::process::id(), of_launch);
        loop {
            let path = PathBuf::from(format!("roctap-{name}-{suffix}"));
            let is_new = create(&path)?;
            if is_new || request.shared_by.is_some() && path.is_dir() {
                match Self::enter(&path, is_new, Request { force: false, ..request }) {
                    Err(error) if error.is::<Fault>() => {}
                    entered => return entered,
                }
            }
            suffix += 1;
        }
    }

    /// Creates `path`, takes it over, or joins the other ranks in it.
    pub fn claim(path: &Path, request: Request) -> Result<Self> {
        Self::enter(path, create(path)?, request)
    }

    /// Undoes the creation, for a program that never started.
    pub fn remove_if_new(&self) {
        if self.is_new && !self.is_shared {
            let _ = note_choice(&self.path, None);
            // This fails if anything has been put there since, and then it should.
            let _ = fs::remove_dir(&self.path);
        }
    }

    fn enter(path: &Path, is_new: bool, request: Request) -> Result<Self> {
        let (shown, job) = (path.display(), path.join(JOB_FOLDER));
        ensure!(path.is_dir(), "{shown} is not a directory; give -o a new or empty one");
        // Found out now, and not by every process of the run in turn. A rank's seat shows the same.
        if request.shared_by.is_none() {
            tempfile::tempfile_in(path)
                .with_context(|| format!("cannot write in {shown} (choose another with -o)"))?;
        }
        let replaceable = || {
            let old = process_files(path).with_context(|| format!("cannot list {shown}"))?;
            occupancy::obstacle(path, &old, request.force).map_or(Ok(old), |it| Err(it.into()))
        };
        let clear = || -> Result<()> {
            let old: Result<_> = replaceable();
            remove_recording(path, &old?)
                .with_context(|| format!("cannot remove the recording in {shown}"))?;
            if request.shared_by.is_none() {
                sharing::forget_runs(&job, None);
            }
            note_choice(path, request.choice).with_context(|| format!("cannot write in {shown}"))
        };
        let check = || if request.force { Ok(()) } else { replaceable().map(drop) };
        match request.shared_by {
            Some(launch) => sharing::join(&job, launch, check, clear)?,
            None => clear()?,
        }
        let absolute = path::absolute(path).context("cannot find the current directory")?;
        Ok(Self { path: path.into(), absolute, is_shared: request.shared_by.is_some(), is_new })
    }
}

/// The settings that left processes out of the recording in `directory`, if any did.
pub fn choice_in(directory: &Path) -> Option<String> {
    const MAX_BYTES: u64 = 1 << 20;
    let path = directory.join(JOB_FOLDER).join(CHOICE);
    fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
    fs::read_to_string(path).ok()
}

fn note_choice(directory: &Path, choice: Option<&str>) -> io::Result<()> {
    let job = directory.join(JOB_FOLDER);
    let _ = fs::remove_file(job.join(CHOICE));
    let Some(choice) = choice else {
        // This fails if it holds seats.
        let _ = fs::remove_dir(job);
        return Ok(());
    };
    fs::create_dir_all(&job).and_then(|()| fs::write(job.join(CHOICE), choice))
}

/// The virtual GPU would reuse an old device tree, whatever the new run's settings.
fn remove_recording(directory: &Path, process_files: &[PathBuf]) -> io::Result<()> {
    process_files.iter().try_for_each(fs::remove_file)?;
    let _ = fs::remove_file(directory.join(CONTROL_FILE));
    let folder = directory.join(VIRTUAL_GPU_FOLDER);
    let has_tree = !folder.is_symlink() && folder.join("sys/devices/virtual/kfd").is_dir();
    if has_tree && !process_files.is_empty() {
        fs::remove_dir_all(folder.join("sys"))?;
        // This fails if the folder holds anything else, which is not ours.
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}

/// Makes a private directory, since names and messages may be confidential. False if it existed.
pub fn create(path: &Path) -> Result<bool> {
    let parents = path.parent().map_or(Ok(()), fs::create_dir_all);
    match parents.and_then(|()| DirBuilder::new().mode(0o700).create(path)) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error)
            .with_context(|| format!("cannot create {} (choose another with -o)", path.display())),
    }
}
