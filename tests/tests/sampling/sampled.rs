//! Builds a program without frame pointers, samples it and reads its stacks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use roctap_tests::{Finished, Place, run};
use serde_json::Value;
use xtask::Build;

pub const MS: f64 = 1e6;
pub const KILOHERTZ: &str = "sampler.frequency_hz=1000";
pub const FASTEST: &str = "sampler.frequency_hz=5000";
pub const BOTH: &str = "sampler.clock=both";
pub const TIMERS: &str = "sampler.perf_events=false";

/// Starts building a file of `tests/programs/sampling`. Every call in its source has a frame.
pub fn build(file: &str) -> Build {
    roctap_tests::program(&format!("sampling/{file}"))
        .flags(["-fomit-frame-pointer", "-fno-optimize-sibling-calls"])
}

pub fn compile(file: &str) -> PathBuf {
    build(file).compile().unwrap()
}

/// The library that programs open.
pub fn part() -> String {
    build("part.c").shared().compile().unwrap().display().to_string()
}

/// Whether this machine allows perf events. If it does not, this says what goes untested.
pub fn has_perf_events(untested: &str) -> bool {
    // The first version of `perf_event_attr`, for the task clock without the kernel.
    let attributes: [u64; 8] = [1 | 64 << 32, 1, 0, 0, 0, 1 << 5 | 1 << 6, 0, 0];
    // SAFETY: the attributes are as long as they say, and the descriptor is ours to close.
    let is_allowed = unsafe {
        let descriptor = libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 8);
        descriptor >= 0 && libc::close(descriptor as i32) == 0
    };
    if !is_allowed {
        xtask::process::progress(&format!("SKIPPED {untested}: this machine forbids perf events"));
    }
    is_allowed
}

/// [`Place::record_with`], for the profile `sampling`.
pub fn record(place: &Place, settings: &[&str], program: &Path, args: &[&str]) -> Command {
    place.record_with("sampling", settings, program, args)
}

/// The same command as the arguments of `launcher`.
pub fn under(mut launcher: Command, command: &Command) -> Command {
    launcher.arg(command.get_program()).args(command.get_args());
    launcher
}

/// Samples a program that must succeed.
#[track_caller]
pub fn sample(settings: &[&str], program: &Path, args: &[&str]) -> Sampled {
    Sampled::of(|place| record(place, settings, program, args))
}

/// Samples one scenario of a file.
#[track_caller]
pub fn scenario(settings: &[&str], file: &str, name: &str) -> Sampled {
    sample(settings, &compile(file), &[name])
}

#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64, room: f64) {
    assert!((found - expected).abs() <= room, "{what} is {found}, not {expected} ± {room}");
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

/// The row of a table that has this name.
#[track_caller]
pub fn named<'a>(rows: &'a Value, name: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).expect(name)
}

/// One line of the `folded` export.
#[derive(Debug)]
pub struct Stack {
    /// Root first.
    pub frames: Vec<String>,
    pub samples: u64,
}

impl Stack {
    /// Whether it has the frames of `path` in order. `;` joins a caller to its callee, ` > ` lets
    /// others come between, and a name that ends in `*` is a prefix.
    pub fn has(&self, path: &str) -> bool {
        let is_named = |(frame, name): (&String, &&str)| match name.strip_suffix('*') {
            Some(prefix) => frame.starts_with(prefix),
            None => frame == name,
        };
        let mut rest = &self.frames[..];
        path.split(" > ").all(|calls| {
            let names: Vec<_> = calls.split(';').collect();
            let found = rest.windows(names.len()).position(|w| w.iter().zip(&names).all(is_named));
            found.inspect(|at| rest = &rest[at + names.len()..]).is_some()
        })
    }
}

pub struct Sampled {
    pub place: Place,
    pub finished: Finished,
    pub stacks: Vec<Stack>,
    report: OnceLock<Value>,
}

impl Sampled {
    /// Runs a command that records into `run`, and must succeed.
    #[track_caller]
    pub fn of(command: impl FnOnce(&Place) -> Command) -> Self {
        let place = Place::new();
        let finished = run(&mut command(&place)).success();
        Self::read(place, finished)
    }

    /// Also shows the program's output and its commonest stacks, for a test that fails.
    #[track_caller]
    pub fn read(place: Place, finished: Finished) -> Self {
        print!("{}{}", finished.stdout, finished.stderr);
        let parse = |line: &str| {
            let (frames, samples) = line.rsplit_once(' ').unwrap();
            let frames = frames.split(';').map(str::to_owned).collect();
            Stack { frames, samples: samples.parse().unwrap() }
        };
        let folded = fs::read_to_string(place.export("folded")).unwrap();
        let mut stacks: Vec<_> = folded.lines().map(parse).collect();
        stacks.sort_by_key(|stack| u64::MAX - stack.samples);
        for Stack { frames, samples } in stacks.iter().take(12) {
            println!("{samples:>6} {:.400}", frames.join(";"));
        }
        Self { place, finished, stacks, report: OnceLock::new() }
    }

    /// A figure that the program printed.
    #[track_caller]
    pub fn said(&self, name: &str) -> f64 {
        let figure = |line: &str| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok();
        self.finished.stdout.lines().find_map(figure).expect(name)
    }

    /// Everything in the recording's directory.
    pub fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.place.path("run")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    pub fn total(&self) -> f64 {
        self.stacks.iter().map(|stack| stack.samples as f64).sum()
    }

    /// The stacks that have `path`, which is as for [`Stack::has`].
    pub fn with<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Stack> {
        self.stacks.iter().filter(move |stack| stack.has(path))
    }

    /// Their samples.
    pub fn count(&self, path: &str) -> f64 {
        self.with(path).map(|stack| stack.samples).sum::<u64>() as f64
    }

    /// Some samples have `part`, and each of them is a whole stack with `path`. A tenth of a second
    /// of work gives ten samples even from the slowest of timers.
    #[track_caller]
    pub fn assert_under(&self, part: &str, path: &str) -> &Self {
        assert!(self.count(part) >= 3.0, "only {} samples have {part}", self.count(part));
        for stack in self.with(part) {
            assert!(stack.has(path) && !stack.has("[truncated]"), "expected {path} in {stack:?}");
        }
        self
    }

    /// The same, for the last function of `path`.
    #[track_caller]
    pub fn assert_path(&self, path: &str) -> &Self {
        self.assert_under(path.rsplit([';', ' ']).next().unwrap(), path)
    }

    pub fn report(&self) -> &Value {
        self.report.get_or_init(|| self.place.report())
    }

    /// The sampler's part of the report.
    pub fn sampling(&self) -> &Value {
        &self.report()["sampling"]
    }

    /// The same, of a report with options.
    #[track_caller]
    pub fn sampling_with(&self, options: &[&str]) -> Value {
        let json = run(self.place.roctap(&["report", "run", "--json"]).args(options)).success();
        serde_json::from_str::<Value>(&json.stdout).unwrap()["sampling"].take()
    }

    /// The weight of a function and its callees: `cpu_ns`, `wall_ns` or a measurement.
    #[track_caller]
    pub fn weight(&self, function: &str, weight: &str) -> f64 {
        let total = &named(&self.sampling()["functions"], function)["total"];
        number(total.get(weight).unwrap_or(&total["measurements"][weight]))
    }
}

#[test]
fn a_path_tells_direct_calls_from_others() {
    let stack = Stack { frames: ["a", "bee", "c"].map(str::to_owned).into(), samples: 1 };
    let paths = ["a;bee;c", "a > c", "a;b*", "a;c", "c > a", "a > a", "b"];
    assert_eq!(paths.map(|path| stack.has(path)), [true, true, true, false, false, false, false]);
}
