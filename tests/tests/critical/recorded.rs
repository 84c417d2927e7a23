//! One run of a GPU program, and the times at which things happened in it.
//!
//! Kernels' times come from the device's log. Two kinds come from the recording, as nothing outside
//! it has them to the nanosecond: the moments inside a call at which a launch or a wait began, and
//! the timestamps around a copy. No dependency is ever taken from it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{env, fs, thread};

use roctap_recording::links::{Act, Link, Object};
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_recording::{Copy, Record};
use roctap_tests::device_log::{self, Kind, Work};
use roctap_tests::{Finished, Place, run};

use crate::answer::Answer;

/// Under load a run may take another path than the usual one. It is checked, and then run again.
const MOST_RUNS: usize = 30;

pub struct Recorded {
    pub place: Place,
    pub finished: Finished,
    /// By their begin. Those of the runtime's own threads, which launch nothing, are left out.
    pub links: Vec<Link>,
    pub copies: Vec<Copy>,
    /// In the order of their start.
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub logged: Work,
    pub launched_ns: u64,
    pub correlation_id: u64,
}

impl Recorded {
    #[track_caller]
    pub fn new(program: &Path, args: &[&str]) -> Self {
        let recorded = Self::undisturbed(|| Self::with(Place::new(), &[], &[], program, args));
        assert!(recorded.finished.status.success(), "{:?}", recorded.finished);
        recorded
    }

    /// Records until no launching thread finds one of the runtime's own locks taken after the
    /// warm-up. That is a true dependency, but a chance one that no test can state.
    #[track_caller]
    pub fn undisturbed(record: impl Fn() -> Self) -> Self {
        let is_undisturbed = |run: &Self| {
            let warm_up = run.kernels.iter().rfind(|kernel| kernel.logged.name.contains("warm_up"));
            let first_ns = warm_up.map_or(0, |kernel| kernel.logged.end_ns);
            let last_ns = run.kernels.iter().map(|it| it.logged.end_ns).max().unwrap_or(0);
            let is_lock =
                |act| matches!(act, Act::Wait { on: Object::Mutex | Object::Condition, .. });
            !run.links.iter().any(|it| is_lock(it.act) && (first_ns..last_ns).contains(&it.end_ns))
        };
        (0..MOST_RUNS).map(|_| record()).find(is_undisturbed).expect("every run met a taken lock")
    }

    #[track_caller]
    pub fn with(
        place: Place,
        settings: &[&str],
        variables: &[(&str, &str)],
        program: &Path,
        args: &[&str],
    ) -> Self {
        let settings = [settings, &["--virtual-gpu"]].concat();
        let mut command = place.record_with("critical-path", &settings, program, args);
        let finished = run(command.envs(variables.iter().copied()));
        let mut recorded =
            Self { place, finished, links: Vec::new(), copies: Vec::new(), kernels: Vec::new() };
        recorded.read();
        recorded
    }

    fn read(&mut self) {
        let files = process_files(&self.place.path("run")).unwrap_or_default();
        let [file] = &files[..] else { panic!("{files:?} {:?}", self.finished) };
        let file = ProcessFile::open(file).unwrap();
        let (mut launches, mut dispatches, mut links) =
            (HashMap::new(), HashMap::new(), Vec::new());
        for stream in &file.streams {
            let visit = |event: Event| match event {
                Event::Record(Record::Link(link, _)) => links.push((stream.thread, link)),
                Event::Record(Record::Copy(copy)) => self.copies.push(copy),
                Event::Record(Record::Launch(it)) => _ = launches.insert(it.dispatch_id, it),
                Event::Record(Record::Dispatch(it)) => {
                    dispatches.insert((it.launch.time_ns, it.end_ns), it.launch.dispatch_id);
                }
                _ => {}
            };
            file.read(stream, visit).unwrap();
        }
        let threads: HashSet<_> = launches.values().map(|launch| launch.thread).collect();
        self.links = links.iter().filter(|it| threads.contains(&it.0)).map(|it| it.1).collect();
        self.links.sort_by_key(|link| link.begin_ns);

        let log = device_log::read(&self.place.path("device.log"));
        let lines = Vec::from_iter(log.iter().filter(|line| line.kind == Kind::Copy));
        for copy in &self.copies {
            let holds = |line: &&Work| copy.start_ns <= line.start_ns && line.end_ns <= copy.end_ns;
            assert!(lines.iter().any(holds), "the device never made {copy:?}");
        }
        for logged in log.into_iter().filter(Work::is_visible_kernel) {
            match dispatches.get(&(logged.start_ns, logged.end_ns)).map(|id| launches[id]) {
                Some(it) => {
                    let (launched_ns, correlation_id) = (it.time_ns, it.correlation_id);
                    self.kernels.push(Kernel { logged, launched_ns, correlation_id });
                }
                None => assert!(!self.finished.status.success(), "not recorded: {logged:?}"),
            }
        }
        self.kernels.sort_by_key(|kernel| kernel.logged.start_ns);
    }

    #[track_caller]
    pub fn ask(&self, range: &str, what_if: &[&str]) -> Answer {
        let mut options = vec!["--range", range];
        options.extend(what_if.iter().flat_map(|what_if| ["--what-if", what_if]));
        Answer::of(&self.place, "run", &options).assert_certain()
    }

    /// The Nth run, from 0, of the kernel `timed_NAME`.
    #[track_caller]
    pub fn kernel(&self, name: &str, nth: usize) -> &Kernel {
        let name = format!("timed_{name}");
        let mut runs = self.kernels.iter().filter(|kernel| kernel.logged.name.contains(&name));
        runs.nth(nth).unwrap_or_else(|| panic!("the log has no {name} #{nth}"))
    }

    /// The first call after a launch that waits for the GPU.
    #[track_caller]
    pub fn wait_after(&self, kernel: &Kernel) -> Link {
        let mut waits = self.links.iter().filter(|link| {
            matches!(link.act, Act::SyncStream { .. } | Act::SyncDevice { .. })
                || matches!(link.act, Act::Wait { on: Object::Signal, .. })
        });
        *waits.find(|link| link.begin_ns > kernel.launched_ns).expect("no wait was recorded")
    }
}

impl Drop for Recorded {
    /// A failure that depends on timing may not come again, so its files are kept.
    fn drop(&mut self) {
        if thread::panicking() {
            let root = self.place.root();
            let _ = fs::write(root.join("stdout"), &self.finished.stdout);
            let kept =
                env::temp_dir().join(format!("failed{}", root.file_name().unwrap().display()));
            if fs::rename(&root, &kept).is_ok() {
                println!("the recording is in {}", kept.display());
            }
        }
    }
}

/// Repeats a check, which must pass each time, until it says that its run went the usual way.
#[track_caller]
pub fn until_usual(mut check: impl FnMut() -> bool) {
    assert!((0..MOST_RUNS).any(|_| check()), "none of {MOST_RUNS} runs went the usual way");
}
