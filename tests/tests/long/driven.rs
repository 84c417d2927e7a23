//! Records a program that does one thing at a time, when it is told to.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use roctap_recording::read::process_files;
use roctap_tests::{Finished, Place, Running, counts, program, run};
use serde_json::Value;

pub const ALL_FOUR: &str = "plugins=api-trace,tracer,sampler,critical-trace";

pub struct Driven {
    pub place: Place,
    running: Option<Running>,
    sent: u32,
}

pub fn c_program() -> PathBuf {
    program("long/driven.c").flags(["-finstrument-functions"]).compile().unwrap()
}

impl Driven {
    /// Runs `driven.c` under the default profile, with settings as for [`Place::record_with`].
    pub fn start(settings: &[&str]) -> Self {
        Self::start_with(settings, &c_program(), |_| ())
    }

    /// Runs `steps.hip`.
    pub fn on_gpu(settings: &[&str]) -> Self {
        let steps = program("long/steps.hip").compile().unwrap();
        Self::start_with(&[settings, &["--virtual-gpu"]].concat(), &steps, |_| ())
    }

    pub fn start_with(
        settings: &[&str],
        program: &Path,
        adjust: impl FnOnce(&mut Command),
    ) -> Self {
        let place = Place::new();
        let mut command = place.record_with("default", settings, program, &[]);
        adjust(command.stdin(Stdio::piped()));
        let mut new = Self { running: Some(Running::start(&mut command)), place, sent: 0 };
        new.tell("nothing at 0");
        new
    }

    /// Takes commands with commas between, and gives the output once the last is done.
    #[track_caller]
    pub fn tell(&mut self, commands: &str) -> String {
        let running = self.running.as_mut().unwrap();
        for command in commands.split(", ") {
            self.sent += 1;
            writeln!(running.child().stdin.as_mut().unwrap(), "{} {command}", self.sent).unwrap();
        }
        running.wait_for_stdout(&format!("done {}.", self.sent))
    }

    pub fn ctl(&self, arguments: &[&str]) -> Finished {
        run(self.place.roctap(&["ctl", "run"]).args(arguments))
    }

    /// Gives an order that must take effect, however busy the machine is.
    #[track_caller]
    pub fn order(&self, action: &str) -> String {
        self.ctl(&[action, "--timeout", "200"]).success().stderr
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ctl(&["status", "--json"]).success().stdout).unwrap()
    }

    /// Waits until its only process is paused for just these reasons.
    #[track_caller]
    pub fn wait_for_pause(&self, reasons: &[&str]) {
        let begun = Instant::now();
        while self.status()["processes"][0]["paused_by"] != serde_json::json!(reasons) {
            assert!(begun.elapsed() < Duration::from_secs(200), "{}", self.status());
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn signal(&self, signal: i32) {
        let pid = self.status()["processes"][0]["pid"].as_i64().unwrap();
        // SAFETY: no memory is involved, and the process is the running child of our own `record`.
        assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
    }

    /// Ends the input, and waits for `record`.
    pub fn wait(&mut self) -> Finished {
        self.running.take().unwrap().wait()
    }

    /// The report of a run that must end well.
    #[track_caller]
    pub fn finish(&mut self) -> Value {
        self.wait().success();
        self.place.report()
    }

    pub fn file(&self) -> PathBuf {
        let [file] = &process_files(&self.place.path("run")).unwrap()[..] else { panic!() };
        file.clone()
    }

    pub fn file_bytes(&self) -> u64 {
        fs::metadata(self.file()).unwrap().len()
    }
}

/// How many calls a table's row has, or zero.
pub fn calls(report: &Value, table: &str, name: &str) -> u64 {
    counts(report, table).iter().find(|row| row.0 == name).map_or(0, |row| row.1)
}

pub fn has_note(report: &Value, text: &str) -> bool {
    report["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(text))
}
