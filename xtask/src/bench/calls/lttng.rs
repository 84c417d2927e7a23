//! The same loops with an LTTng-UST tracepoint at each entry and exit, recorded to disk with no loss.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use xtask::{Build, process, setup};

use super::driver::{Outcome, SOURCE, Tool};
use super::times::{self, TAIL_CALLS, TAIL_RUNS};
use crate::bench::measures::scratch;
use crate::bench::{Table, tail};

const NAME: &str = "LTTng-UST, two events";

/// Fewer than roctap's, since reading them back is slow.
const CALLS_PER_ROUND: u64 = 50_000;
const ROUNDS: u64 = 15;

pub fn run(table: &mut Table) -> Result<()> {
    let lttng = Lttng::start()?;
    let outcome = times::on_two_cores(|| lttng.record("time", &[CALLS_PER_ROUND, ROUNDS]))?;
    times::show(table, NAME, &outcome.rounds, |round| round.call, None);
    table.row(NAME, outcome.call_bytes(), "bytes a call", None);
    // It runs for about as long as roctap does with the whole number.
    let run = |_| lttng.record("tail", &[TAIL_CALLS / 5])?.tail.context("no tail");
    tail::show(table, NAME, &(0..TAIL_RUNS).map(run).collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// A session daemon of our own, whose sockets are in a temporary folder.
struct Lttng {
    usr: PathBuf,
    home: TempDir,
    program: PathBuf,
    daemon: Option<Child>,
}

impl Lttng {
    fn start() -> Result<Self> {
        let usr = setup::lttng()?;
        let flags = [
            "-DLTTNG".into(),
            "-Ixtask/src/bench/calls".into(),
            format!("-isystem{}/include", usr.display()),
            format!("-isystem{}/include/x86_64-linux-gnu", usr.display()),
            format!("-L{}/lib/x86_64-linux-gnu", usr.display()),
            format!("-Wl,-rpath-link,{}/lib/x86_64-linux-gnu", usr.display()),
            "-llttng-ust".into(),
            "-llttng-ust-common".into(),
        ];
        let program = Build::new(SOURCE).flags(flags).host()?.compile()?;
        // A socket's path must be short.
        let mut new = Self { usr, home: tempfile::tempdir()?, program, daemon: None };
        let mut daemon = new.command(new.usr.join("bin/lttng-sessiond"));
        daemon.args(["--no-kernel", "--quiet"]).stdin(Stdio::null());
        new.daemon = Some(daemon.spawn()?);
        for _ in 0..100 {
            if new.lttng(&["list"]).is_ok() {
                break;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(new)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        // Root's daemon would be the whole system's, so root passes for another user.
        // SAFETY: it takes no argument.
        let is_root = unsafe { libc::geteuid() } == 0;
        let mut command = Command::new(if is_root { "unshare" } else { "env" });
        if is_root {
            command.args(["--user", "--map-user=65534", "--map-group=65534"]);
        }
        let lib = self.usr.join("lib/x86_64-linux-gnu");
        command.arg(program.as_ref()).env_remove("ROCP_TOOL_LIBRARIES");
        command.env("LTTNG_CONSUMERD64_BIN", lib.join("lttng/libexec/lttng-consumerd"));
        command.env("LTTNG_SESSION_CONFIG_XSD_PATH", self.usr.join("share/xml/lttng"));
        command.env("LIBBABELTRACE2_PLUGIN_PROVIDER_DIR", self.home.path());
        command.env("BABELTRACE_PLUGIN_PATH", lib.join("babeltrace2/plugins"));
        command.env("LTTNG_HOME", self.home.path()).env("LD_LIBRARY_PATH", lib);
        command.env("LTTNG_UST_ALLOW_BLOCKING", "1");
        command
    }

    fn lttng(&self, arguments: &[&str]) -> Result<String> {
        let mut lttng = self.command(self.usr.join("bin/lttng"));
        process::capture(lttng.arg("--no-sessiond").args(arguments))
    }

    fn record(&self, mode: &str, numbers: &[u64]) -> Result<Outcome> {
        let trace = scratch()?;
        self.lttng(&["create", "bench", &format!("--output={}", trace.path().display())])?;
        let channel = ["--subbuf-size=1M", "--num-subbuf=8", "--blocking-timeout=inf", "all"];
        self.lttng(&[&["enable-channel", "--userspace"], &channel[..]].concat())?;
        self.lttng(&["enable-event", "--userspace", "--channel=all", "calls:*"])?;
        self.lttng(&["start"])?;
        let mut outcome = Outcome::of(&mut self.command(&self.program), Tool::None, mode, numbers)?;
        self.lttng(&["destroy"])?;

        let mut count = self.command(self.usr.join("bin/babeltrace2"));
        count.arg(trace.path()).args(["--component=sink.utils.counter", "--params=step=+0"]);
        let counts = process::capture(&mut count)?;
        let events = counts.lines().find_map(|line| line.trim().strip_suffix(" Event messages"));
        let expected = (2 * outcome.calls).to_string();
        ensure!(events == Some(&expected), "LTTng recorded {events:?} of {expected} events");
        outcome.recording_bytes = tree_bytes(trace.path())?;
        Ok(outcome)
    }
}

impl Drop for Lttng {
    fn drop(&mut self) {
        if let Some(daemon) = &mut self.daemon {
            // SAFETY: the child is ours and has not been reaped. This signal has it end its consumer.
            unsafe { libc::kill(daemon.id() as libc::pid_t, libc::SIGTERM) };
            _ = daemon.wait();
        }
    }
}

fn tree_bytes(path: &Path) -> Result<u64> {
    match path.is_dir() {
        true => fs::read_dir(path)?.map(|entry| tree_bytes(&entry?.path())).sum(),
        false => Ok(path.metadata()?.len()),
    }
}
