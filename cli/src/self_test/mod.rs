//! `roctap doctor --self-test`: records a known workload on the real GPUs, and checks the recording.
//!
//! The workload runs twice under `roctap record`, as children of this program: once to its end,
//! and once until it kills itself. The block that is printed holds nothing private.

mod account;
mod checks;
#[allow(unsafe_code)]
mod hip;
mod machine;
mod trace;
pub mod workload;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, path};

use account::Account;
use anyhow::{Context, Result, anyhow, bail, ensure};
use checks::Pairing;
use roctap_config::TOOL_LIBRARIES;
use trace::Trace;

use crate::inspect::checks::{Hip, usable_hip};
use crate::inspect::{Subject, probe};
use crate::launch::environment::{LD_LIBRARY_PATH, entries};
use crate::terminal::{counted, escape, print, say};

/// The child ends itself after this long.
const LIMIT: Duration = Duration::from_secs(120);
/// One that is stuck in the driver cannot, and is given up on this much later.
const GRACE: Duration = Duration::from_secs(10);

/// The folders of the two runs, and the child's files there.
const WHOLE: &str = "whole";
const KILLED: &str = "killed";
const ACCOUNT: &str = "account";

type Verdict = (&'static str, Result<String>);

pub fn run(subject: &Subject) -> Result<()> {
    let hip = usable_hip(subject).context("the self-test cannot run")?;
    let scratch = crate::launch::directory::temporary()?;
    let record = |name| Run::record(&scratch.path().join(name), &hip);
    let whole = record(WHOLE)?;
    let mut verdicts = whole.judge_whole();
    if whole.check_ending(None).is_ok() {
        verdicts.push(("kill", record(KILLED)?.judge_killed()));
    }

    let mut block = String::new();
    let mut line =
        |mark, name, text: &str| block += &format!("{mark:<6}{name:<11}{}\n", escape(text));
    for (name, text) in machine::describe(&whole.account, hip.registers, hip.is_on_virtual_gpu) {
        line("", name, &text);
    }
    for (name, verdict) in &verdicts {
        match verdict {
            Ok(text) => line("ok", name, text),
            Err(error) => line("FAIL", name, &machine::without_paths(&format!("{error:#}"))),
        }
    }
    let failed = verdicts.iter().filter(|(_, verdict)| verdict.is_err()).count() as u64;
    let result = if failed == 0 { "passed" } else { "FAILED" };
    let written = print(format!("roctap self-test: {result}\n{block}"));
    if failed > 0 {
        // Unlike the block, this may name paths.
        let lines: Vec<_> = whole.output.lines().collect();
        for line in &lines[lines.len().saturating_sub(10)..] {
            say(format_args!("the workload's run said: {line}"));
        }
        let checks = counted(failed, "check", "checks");
        bail!("{checks} failed; please paste the self-test's block into a bug report");
    }
    written
}

/// One run of the workload.
struct Run {
    /// Absent if it was given up on.
    status: Option<ExitStatus>,
    account: Account,
    trace: Result<Trace>,
    /// What our libraries said once the workload had begun.
    messages: Vec<String>,
    /// All that the workload and `record` wrote to stderr.
    output: String,
}

impl Run {
    fn record(folder: &Path, hip: &Hip) -> Result<Self> {
        fs::create_dir(folder).context("cannot make a temporary directory; check TMPDIR")?;
        let (roctap, runtime) = (env::current_exe()?, path::absolute(&hip.path)?);
        let mut command = Command::new(&roctap);
        let names = env::vars_os().map(|variable| variable.0);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"ROCTAP_")) {
            command.env_remove(name);
        }
        command.env_remove(TOOL_LIBRARIES).env_remove("HSA_TOOLS_LIB").env_remove("VKFD_LOG");
        // A program's run path may be what finds the runtime's own libraries.
        let search = entries(LD_LIBRARY_PATH).into_iter().filter_map(|it| path::absolute(it).ok());
        let search = search.chain(runtime.parent().map(Into::into)).map(OsString::from);
        command.env(LD_LIBRARY_PATH, Vec::from_iter(search).join(OsStr::new(":")));
        // With the template, the ranks of a launcher do not expect to share the directory.
        command.current_dir(folder).args(["record", "--profile", "full", "-o", "{pid}"]);
        command.args(hip.is_on_virtual_gpu.then_some("--virtual-gpu"));
        command.arg("--").arg(roctap).args(["doctor", "--workload"]);
        command.arg(path::absolute(folder)?).arg(runtime);
        let stderr = File::create(folder.join("stderr"))?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);

        let child = command.spawn().context("cannot start a child process")?;
        let recording = folder.join(child.id().to_string());
        let status = probe::wait(child, LIMIT + GRACE)?;
        let read = |name| fs::read(folder.join(name)).unwrap_or_default();
        let output = String::from_utf8_lossy(&read("stderr")).into_owned();
        // The rest is the summary of `record`.
        let messages = output.lines().filter_map(|line| line.strip_prefix("roctap: "));
        let messages = messages.take_while(|line| !line.starts_with("recorded "));
        Ok(Self {
            status,
            account: serde_json::from_slice(&read(ACCOUNT)).unwrap_or_default(),
            trace: Trace::read(&recording),
            messages: messages.map(String::from).collect(),
            output,
        })
    }

    fn judge_whole(&self) -> Vec<Verdict> {
        let ending = self.check_ending(None);
        let is_done = ending.is_ok();
        let mut verdicts = vec![("workload", ending), ("messages", self.check_messages())];
        if !is_done {
            return verdicts;
        }
        verdicts.push(("recording", self.check_recording(true)));
        let Ok(trace) = &self.trace else { return verdicts };
        verdicts.extend(self.judge_work(trace));
        let samples = trace.has_samples.then(|| "the sampler recorded stacks".into());
        verdicts.push(("samples", samples.context("the sampler recorded nothing")));
        let path = trace.path_fault.clone().map(|why| Err(anyhow!(why)));
        verdicts.push(("path", path.unwrap_or_else(|| Ok("a critical path was found".into()))));
        verdicts
    }

    fn judge_killed(&self) -> Result<String> {
        self.check_ending(Some(libc::SIGKILL))?;
        self.check_recording(false)?;
        for (name, verdict) in self.trace.iter().flat_map(|trace| self.judge_work(trace)) {
            verdict.context(name)?;
        }
        self.check_messages()?;
        Ok("after SIGKILL, a second run's calls, ranges, kernels and copies are all there".into())
    }

    fn judge_work(&self, trace: &Trace) -> Vec<Verdict> {
        match Pairing::new(&self.account, trace) {
            Ok(pairing) => {
                let others = checks::OF_WORK.map(|(name, check)| (name, check(&pairing)));
                [("calls", Ok(pairing.summary))].into_iter().chain(others).collect()
            }
            Err(error) => vec![("calls", Err(error))],
        }
    }

    fn check_ending(&self, expected_signal: Option<i32>) -> Result<String> {
        // `record` may pass a signal on as a shell would.
        let signal =
            |it: ExitStatus| it.signal().or(it.code().filter(|&it| it > 128).map(|it| it - 128));
        let Some(status) = self.status.filter(|&status| signal(status) != Some(libc::SIGALRM))
        else {
            bail!("it hung for {} s", LIMIT.as_secs());
        };
        if let Some(error) = &self.account.error {
            bail!("{error}");
        }
        let is_expected = expected_signal.map_or(status.success(), |it| signal(status) == Some(it));
        ensure!(is_expected && !self.account.threads.is_empty(), "it ended early, with {status}");
        Ok("every call succeeded, and every byte came back right".into())
    }

    fn check_messages(&self) -> Result<String> {
        let Some(first) = self.messages.first() else { return Ok("none from roctap".into()) };
        bail!("{first}");
    }

    fn check_recording(&self, is_complete: bool) -> Result<String> {
        let trace = self.trace.as_ref().map_err(|error| anyhow!("cannot read it: {error:#}"))?;
        let Trace { lost_events, damaged_chunks, open_kernels, .. } = *trace;
        let state = if trace.is_complete { "complete" } else { "incomplete" };
        let text = format!(
            "{state}, with {lost_events} lost events, {damaged_chunks} damaged chunks and \
             {open_kernels} open kernels"
        );
        let is_whole = [lost_events, damaged_chunks, open_kernels] == [0; 3];
        ensure!(is_whole && trace.is_complete == is_complete, text);
        Ok(text)
    }
}
