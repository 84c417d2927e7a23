//! Finds the ELF file that a command ends up in: along `PATH`, and through `#!` lines.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Fault;
use super::elf::{Flaw, Image};
use super::environment::Environment;
use super::system;

/// The kernel's limits.
const MAX_SCRIPTS: usize = 5;
const MAX_LINE_BYTES: u64 = 256;

pub struct Program {
    /// As it is started. A Python environment is found from this, and not from a link's target.
    pub path: PathBuf,
    /// The scripts that lead to it, outermost first.
    pub scripts: Vec<PathBuf>,
    /// Read through its canonical path, which is what `$ORIGIN` stands for.
    pub image: Image,
}

/// Why the loader would put nothing of ours into what `command` runs, if that can be found.
pub fn barrier_of(command: &OsStr) -> Option<Fault> {
    Program::find(command, &Environment::default()).ok()?.barrier()
}

/// Fails as `execvp` would, if there is no such file or it is not executable.
pub fn check_runnable(command: &OsStr) -> io::Result<()> {
    let path = search(command, &Environment::default());
    let path = path.map_err(|_| io::Error::from_raw_os_error(libc::ENOENT))?;
    fs::metadata(&path)?;
    is_executable(&path).then_some(()).ok_or(io::Error::from_raw_os_error(libc::EACCES))
}

impl Program {
    pub fn find(command: &OsStr, environment: &Environment) -> Result<Self, Fault> {
        let mut path = search(command, environment)?;
        let mut scripts: Vec<PathBuf> = Vec::new();
        while scripts.len() <= MAX_SCRIPTS {
            let name = match scripts.last() {
                Some(script) => format!("{path:?}, the interpreter of {}", script.display()),
                None => path.display().to_string(),
            };
            let fault = |cause, cure| Err(Fault::new(format!("{name}: {cause}"), cure));
            match Image::read(&path.canonicalize().unwrap_or(path.clone())) {
                Ok(_) | Err(Flaw::NotElf) if !is_executable(&path) => {
                    return fault("it is not executable".into(), "run chmod +x on it".into());
                }
                Ok(image) => return Ok(Self { path, scripts, image }),
                Err(Flaw::NotElf) => {
                    let next = interpreter(&path, environment)?;
                    scripts.push(std::mem::replace(&mut path, next));
                }
                Err(flaw) if path.as_os_str().as_bytes().ends_with(b"\r") => {
                    return fault(flaw.cause(), "save the script with Unix line ends".into());
                }
                Err(flaw) => return fault(flaw.cause(), flaw.cure("a program")),
            }
        }
        let cause = format!("{} leads through more than {MAX_SCRIPTS} scripts", command.display());
        Err(Fault::new(cause, "name a real program in its #! line"))
    }

    /// Why the loader would put nothing of ours into it.
    pub fn barrier(&self) -> Option<Fault> {
        let path = self.path.display();
        // The loader has no interpreter either, and loads the program that it is given.
        if !self.image.has_interpreter && !self.image.defines("_rtld_global") {
            return Some(Fault::new(
                format!("{path} is statically linked, so no library can be loaded into it"),
                "link it dynamically. If it only starts the GPU program, that one is still traced",
            ));
        }
        system::gained_privilege(&self.image.path).map(|how| {
            Fault::new(
                format!("{path} {how}, so the loader drops LD_PRELOAD"),
                "trace a plain copy of it. For sudo, put sudo before roctap",
            )
        })
    }

    pub fn is_python(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default();
        name.as_bytes().starts_with(b"python") || self.image.defines("Py_Initialize")
    }
}

/// As `execvp` does.
fn search(name: &OsStr, environment: &Environment) -> Result<PathBuf, Fault> {
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let directories = environment.get("PATH").unwrap_or("/bin:/usr/bin".into());
    let mut files = std::env::split_paths(&directories).map(|directory| directory.join(name));
    files.find(|file| is_executable(file)).ok_or_else(|| {
        let cure = match Path::new(name).is_file() {
            true => format!("write ./{} for the file in this directory", name.display()),
            false => "check PATH, or give a path such as ./app".into(),
        };
        Fault::new(format!("{name:?} is not on PATH"), cure)
    })
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn interpreter(script: &Path, environment: &Environment) -> Result<PathBuf, Fault> {
    let mut start = Vec::new();
    // A file that cannot be read now is taken for an empty one.
    let _ = File::open(script).and_then(|file| file.take(MAX_LINE_BYTES).read_to_end(&mut start));
    let line = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&it| it == b'\n').next());
    let words = line.unwrap_or_default().split(|byte| b" \t".contains(byte));
    let mut words = words.filter(|word| !word.is_empty());
    // `execvp` gives the shell a file that the kernel does not know.
    let first = Path::new(OsStr::from_bytes(words.next().unwrap_or(b"/bin/sh")));
    // `env` hands over at once. With other options than -S, it is itself taken for the program.
    match words.find(|&word| word != b"-S" && !word.contains(&b'=')) {
        Some(word) if first.ends_with("env") && !word.starts_with(b"-") => {
            search(OsStr::from_bytes(word), environment).map_err(|mut fault| {
                fault.cause = format!("{}, and {} needs it", fault.cause, script.display());
                if word.ends_with(b"\r") {
                    fault.cure = "save the script with Unix line ends".into();
                }
                fault
            })
        }
        _ => Ok(first.into()),
    }
}
