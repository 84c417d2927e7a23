//! Makes the directory of a new recording, without ever mixing two or losing one unasked.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roctap_recording::DRAFT_EXTENSION;
use roctap_recording::read::process_files;
use roctap_recording::window::CONTROL_FILE;
use roctap_support::launch::Launch;
use roctap_support::private;
use tempfile::TempDir;

use super::{occupancy, removal, sharing};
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
        || is_draft(name)
}

pub fn is_draft(name: &OsStr) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension == DRAFT_EXTENSION)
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
    /// Creates `roctap-PROGRAM-SUFFIX` in `parent`. Ranks arrive at the same suffix, and
    /// put `job` for their programs, which may differ.
    pub fn new_for(parent: &Path, program: &Path, request: Request) -> Result<Self> {
        let program = if request.shared_by.is_some() { Path::new("job") } else { program };
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
        let name: String = name.chars().take(MAX_PROGRAM_CHARS).map(plain).collect();
        let of_launch = |launch| (sharing::digest(launch) % 100_000_000) as u32;
        let mut suffix = request.shared_by.map_or(std::process::id(), of_launch);
        loop {
            let path = parent.join(format!("roctap-{name}-{suffix}"));
            // The user did not name it, so no link is meant.
            let is_new = !path.is_symlink() && create(&path)?;
            if is_new || request.shared_by.is_some() && private::has_folder(&path).unwrap_or(false)
            {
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

    /// Makes the virtual GPU's folder now, so that nobody else can.
    pub fn reserve_for_virtual_gpu(&self) -> Result<()> {
        private::create_folder(&self.path.join(VIRTUAL_GPU_FOLDER))
            .with_context(|| format!("cannot write in {}", self.path.display()))
    }

    /// Undoes the creation, for a program that never started.
    pub fn remove_if_new(&self) {
        if self.is_new && !self.is_shared {
            let _ = note_choice(&self.path, None);
            // These fail if anything has been put there since, and then they should.
            let _ = fs::remove_dir(self.path.join(VIRTUAL_GPU_FOLDER));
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
        private::has_folder(&job).with_context(|| format!("cannot record into {shown}"))?;
        let replaceable = || {
            let old = process_files(path).with_context(|| format!("cannot list {shown}"))?;
            occupancy::obstacle(path, &old, request.force).map_or(Ok(old), |it| Err(it.into()))
        };
        let clear = || -> Result<()> {
            let old: Result<_> = replaceable();
            removal::remove(path, &old?)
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
    let (job, mut choice) = (directory.join(JOB_FOLDER), String::new());
    let file = removal::open_plain(&job.join(CHOICE)).filter(|_| !job.is_symlink())?;
    file.take(MAX_BYTES).read_to_string(&mut choice).ok().map(|_| choice)
}

fn note_choice(directory: &Path, choice: Option<&str>) -> io::Result<()> {
    let job = directory.join(JOB_FOLDER);
    let _ = fs::remove_file(job.join(CHOICE));
    let Some(choice) = choice else {
        // This fails if it holds seats.
        let _ = fs::remove_dir(job);
        return Ok(());
    };
    private::create_folder(&job)?;
    create_file(&job.join(CHOICE))?.write_all(choice.as_bytes())
}

/// Makes a private directory in `TMPDIR`, which is removed when dropped.
pub fn temporary() -> Result<TempDir> {
    let made = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir();
    made.context("cannot make a temporary directory; check TMPDIR")
}

/// Makes a private file where there is nothing, not even a link.
pub(super) fn create_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// Makes a private directory, since names and messages may be confidential. False if it existed.
pub fn create(path: &Path) -> Result<bool> {
    private::create_directory(path)
        .with_context(|| format!("cannot create {} (choose another with -o)", path.display()))
}
