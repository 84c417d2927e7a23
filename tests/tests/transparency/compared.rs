//! Runs a program without roctap and with the `full` profile, and compares what it did.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitStatus};

use roctap_tests::{Finished, Place, counts, program, release, run};
use serde_json::Value;
use xtask::Build;

/// Starts building a file of `tests/programs/transparency`.
pub fn source(file: &str) -> Build {
    program(&format!("transparency/{file}"))
}

/// The path of one that needs no building.
pub fn script(file: &str) -> String {
    format!("{}/tests/programs/transparency/{file}", xtask::root().display())
}

/// All that a program's user can see of it.
#[derive(Debug, PartialEq)]
pub struct Behaviour {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub struct Case {
    program: Box<Path>,
    arguments: Vec<String>,
    variables: Vec<(&'static str, Box<OsStr>)>,
    needs_gpu: bool,
    /// Removes what differs between any two runs.
    steady: fn(&str) -> String,
}

/// A run under `roctap record`.
pub struct Recorded {
    pub behaviour: Behaviour,
    /// roctap's own lines on stderr.
    pub said: Vec<String>,
    pub place: Place,
}

impl Case {
    pub fn new(program: impl AsRef<Path>, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.into()).collect();
        let (program, steady) = (program.as_ref().into(), |text: &str| text.into());
        Self { program, arguments, variables: Vec::new(), needs_gpu: false, steady }
    }

    pub fn on_gpu(self) -> Self {
        Self { needs_gpu: true, ..self }
    }

    pub fn steadied_by(self, steady: fn(&str) -> String) -> Self {
        Self { steady, ..self }
    }

    pub fn variable(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    /// Asserts that both runs end with `status`, print the same, and that stdout has `words`.
    /// A negative status is a signal.
    #[track_caller]
    pub fn compare(&self, status: i32, words: &str) -> Recorded {
        use std::os::unix::process::ExitStatusExt;
        let alone = self.alone();
        let ending = alone.status.code().or(alone.status.signal().map(|signal| -signal));
        assert!(ending == Some(status) && alone.stdout.contains(words), "{alone:#?}");
        let recorded = self.recorded(Place::new(), &[]);
        assert_eq!(recorded.behaviour, alone, "{:#?}", recorded.said);
        recorded
    }

    #[track_caller]
    pub fn alone(&self) -> Behaviour {
        let place = Place::new();
        let mut command = place.command(&*self.program, &[]);
        self.fill(&mut command);
        if self.needs_gpu {
            let theirs = self.variables.iter().filter(|(name, _)| *name == "LD_PRELOAD");
            let gpu = release().join("libroctap_virtual_gpu.so");
            let preloads = theirs.map(|(_, library)| Path::new(library)).chain([&*gpu]);
            command.env("LD_PRELOAD", std::env::join_paths(preloads).unwrap());
            command.env("VKFD_ROOT", place.path("gpu"));
        }
        let Finished { status, stdout, stderr } = run(&mut command);
        Behaviour { status, stdout: (self.steady)(&stdout), stderr: (self.steady)(&stderr) }
    }

    #[track_caller]
    pub fn recorded(&self, place: Place, options: &[&str]) -> Recorded {
        let gpu = if self.needs_gpu { &["--virtual-gpu"][..] } else { &[] };
        let options = [&["--profile", "full"], gpu, options].concat();
        let Finished { status, stdout, stderr } =
            run(self.fill(&mut place.record(&options, &self.program, &[])));
        let (said, theirs): (Vec<_>, Vec<_>) =
            stderr.split_inclusive('\n').partition(|line| line.starts_with("roctap: "));
        let (stdout, stderr) = ((self.steady)(&stdout), (self.steady)(&theirs.concat()));
        let said = said.into_iter().map(|line| line.trim_end().into()).collect();
        Recorded { behaviour: Behaviour { status, stdout, stderr }, said, place }
    }

    fn fill<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.args(&self.arguments).envs(self.variables.iter().cloned())
    }
}

impl Recorded {
    /// Asserts that a program of each name was recorded, and that there are samples and no losses.
    #[track_caller]
    pub fn has_sampled(&self, names: &[&str]) {
        let report = self.place.report();
        let processes = report["processes"].as_array().unwrap();
        for name in names {
            let is_it = |process: &Value| process["program"].as_str().unwrap().contains(name);
            assert!(processes.iter().any(is_it), "no {name} in {processes:#?}");
        }
        assert!(total(&report, "samples") > 0);
        assert_eq!(total(&report, "lost_events"), 0);
    }

    /// Asserts how often these functions were called and `timed_work` ran, and that nothing was lost.
    #[track_caller]
    pub fn has_traced(&self, calls: &[(&str, u64)], kernels: u64) {
        let report = self.place.report();
        let mut found = counts(&report, "api");
        found.retain(|(name, _)| calls.iter().any(|call| call.0 == *name));
        assert_eq!(found, calls);
        let is_work = |kernel: &(&str, u64)| kernel.0.starts_with("timed_work");
        let ran = counts(&report, "kernels").into_iter().filter(is_work).map(|kernel| kernel.1);
        assert_eq!([ran.sum(), total(&report, "lost_events")], [kernels, 0]);
    }
}

/// The sum of a figure over the processes of a report.
pub fn total(report: &Value, figure: &str) -> u64 {
    let processes = report["processes"].as_array().unwrap();
    processes.iter().map(|process| process[figure].as_u64().unwrap()).sum()
}

/// For output with times or thread ids in it.
pub fn without_digits(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_digit(), "")
}
