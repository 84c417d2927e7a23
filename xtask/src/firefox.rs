//! Reads a profile with the Firefox Profiler's own command line.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::{process, setup};

/// A loaded profile. The viewer holds it in a daemon, with a socket in the directory.
pub struct Viewer {
    daemon: Child,
    directory: TempDir,
}

impl Viewer {
    /// The viewer's own `load` gives the daemon half a second to start, and then leaves it behind.
    pub fn load(profile: &Path) -> Result<Self> {
        // A socket's path must be short, which that of the usual temporary directory may not be.
        let directory = tempfile::tempdir_in("/tmp")?;
        let mut daemon = viewer(&directory, &["--daemon", &profile.to_string_lossy()])?;
        let this = Self { daemon: daemon.stdout(Stdio::null()).spawn()?, directory };
        let deadline = Instant::now() + Duration::from_secs(60);
        // A question that comes too early would remove the session as a stale one.
        loop {
            let log = fs::read_to_string(this.directory.path().join("s.log")).unwrap_or_default();
            if log.contains("Profile loaded successfully") {
                return Ok(this);
            }
            ensure!(Instant::now() < deadline && !log.contains("[ERROR]"), "{log}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Runs one of its commands, such as `profile info`.
    pub fn ask(&self, command: &str) -> Result<Value> {
        let arguments = Vec::from_iter(command.split(' ').chain(["--json"]));
        Ok(serde_json::from_str(&process::capture(&mut viewer(&self.directory, &arguments)?)?)?)
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = self.daemon.kill().and_then(|()| self.daemon.wait());
    }
}

fn viewer(directory: &TempDir, arguments: &[&str]) -> Result<Command> {
    let mut node = Command::new(setup::node()?);
    node.arg(setup::firefox_profiler()?).args(arguments).args(["--session", "s"]);
    node.env("PROFILER_CLI_SESSION_DIR", directory.path());
    Ok(node)
}
