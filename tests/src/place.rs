//! A working directory for one test, and the product as a user would run it there.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::run;

/// The directory with `roctap` and its libraries.
pub fn release() -> PathBuf {
    xtask::release_dir().unwrap().canonicalize().unwrap()
}

/// Joins paths as `LD_PRELOAD` and `ROCP_TOOL_LIBRARIES` want them.
pub fn list(paths: &[&Path]) -> std::ffi::OsString {
    std::env::join_paths(paths).unwrap()
}

/// Starts building a file of `tests/programs`.
pub fn program(file: &str) -> xtask::Build {
    xtask::Build::new(Path::new("tests/programs").join(file))
}

/// One row of a CSV export, by column name.
pub type Row = BTreeMap<String, String>;

/// An empty working directory.
pub struct Place(TempDir);

impl Default for Place {
    fn default() -> Self {
        Self::new()
    }
}

impl Place {
    /// Makes the directory, which is removed with this.
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Its absolute path.
    pub fn root(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap()
    }

    /// The absolute path of a file in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// A command that runs here, with nothing of the caller's that would load a library.
    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        for name in ["LD_PRELOAD", "LD_LIBRARY_PATH", "ROCP_TOOL_LIBRARIES", "VKFD_ROOT"] {
            command.env_remove(name);
        }
        command.current_dir(&self.0).args(args);
        command
    }

    /// A shell that runs `script` in the folder `disk`, a file system of this size that only it sees.
    /// `None`, which is said, on a machine that forbids that.
    pub fn on_small_disk(&self, size: &str, script: &str) -> Option<Command> {
        let mounting = |then: &str| {
            let mount = format!("mkdir -p disk && mount -t tmpfs -o size={size} none disk");
            let script = format!("{mount} && cd disk && {then}");
            self.command("unshare", &["--map-root-user", "--mount", "sh", "-c", &script, "sh"])
        };
        let is_allowed = run(&mut mounting("true")).status.success();
        if !is_allowed {
            xtask::process::progress("SKIPPED a small disk: this machine forbids mounting one");
        }
        is_allowed.then(|| mounting(script))
    }

    /// The `roctap` command.
    pub fn roctap(&self, args: &[&str]) -> Command {
        self.command(release().join("roctap"), args)
    }

    /// Records a program into `run`. The virtual GPU, if it is used, logs to `device.log`.
    pub fn record(&self, options: &[&str], program: &Path, args: &[&str]) -> Command {
        let mut command = self.roctap(&["record", "-o", "run"]);
        command
            .args(options)
            .arg("--")
            .arg(program)
            .args(args)
            .env("VKFD_LOG", self.path("device.log"));
        command
    }

    /// Records with `KEY=VALUE` settings, and with `profile` unless they name another. A setting
    /// that starts with `--` is passed as an option.
    pub fn record_with(
        &self,
        profile: &str,
        settings: &[&str],
        program: &Path,
        args: &[&str],
    ) -> Command {
        let has_profile = settings.iter().any(|setting| setting.starts_with("--profile"));
        let mut options =
            Vec::from_iter(["--profile", profile].into_iter().filter(|_| !has_profile));
        for setting in settings {
            options.extend((!setting.starts_with("--")).then_some("--set"));
            options.push(setting);
        }
        println!("{options:?} {args:?}");
        self.record(&options, program, args)
    }

    /// The JSON report of `run`.
    #[track_caller]
    pub fn report(&self) -> Value {
        serde_json::from_str(&run(&mut self.roctap(&["report", "run", "--json"])).success().stdout)
            .unwrap()
    }

    /// Exports `run`, and returns the output's path.
    #[track_caller]
    pub fn export(&self, format: &str) -> PathBuf {
        run(&mut self.roctap(&["export", "run", "--format", format, "-o", format])).success();
        self.path(format)
    }
}

/// The rows of a CSV file.
#[track_caller]
pub fn csv_rows(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// The name and the count of calls of each row of a report's table, sorted by name.
#[track_caller]
pub fn counts<'a>(report: &'a Value, table: &str) -> Vec<(&'a str, u64)> {
    let row = |row: &'a Value| (row["name"].as_str().unwrap(), row["calls"].as_u64().unwrap());
    let mut rows: Vec<_> = report[table].as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}
