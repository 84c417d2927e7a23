//! What an import gives, as lines of text.

use std::fs;
use std::path::Path;

use roctap_analysis::critical::{self, Answer, Question, Work};
use roctap_analysis::{Call, Dispatch, Image, Launch, Outcome, Range, Recording, Visitor};
use roctap_import::Error;

pub const NAME: &str = "trace.json";

/// The file is gone by the time that this returns.
pub fn try_open(bytes: impl AsRef<[u8]>) -> Result<Recording, Error> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(NAME), bytes).unwrap();
    roctap_import::open(&directory.path().join(NAME))
}

pub fn open(bytes: impl AsRef<[u8]>) -> Recording {
    try_open(bytes).unwrap_or_else(|error| panic!("{error}"))
}

/// With their codes, and with no directories.
pub fn notes(recording: &Recording) -> Vec<String> {
    let short =
        |word: &str| Path::new(word).file_name().map_or(word.into(), |it| it.display().to_string());
    let words = |text: &str| text.split(' ').map(short).collect::<Vec<_>>().join(" ");
    recording
        .notes()
        .iter()
        .map(|note| format!("{}: {}", note.code, words(&note.message)))
        .collect()
}

pub fn is_complete(recording: &Recording) -> bool {
    recording.images().all(|image| image.unwrap().complete)
}

/// Every event in the order of its begin, with its times in microseconds.
pub fn events(recording: &Recording) -> Vec<String> {
    let mut all = Vec::new();
    for image in recording.images().map(Result::unwrap) {
        let mut lister = Lister(&image, Vec::new());
        image.visit(&mut lister).unwrap();
        assert_eq!(image.damaged_chunks, 0);
        lister.1.sort();
        all.extend(lister.1.into_iter().map(|(_, line)| line));
    }
    all
}

pub fn ask(recording: &Recording, range: Option<&str>, what_if: &[&str]) -> Answer {
    let range = range.map(|name| name.parse().unwrap());
    let what_if = what_if.iter().map(|it| it.parse().unwrap()).collect();
    critical::ask(recording, &Question { range, what_if, ..Question::default() }).unwrap()
}

/// The correlation ids of the kernels and copies on the path.
pub fn gpu_path(answer: &Answer) -> Vec<u64> {
    let steps = answer.path().filter(|step| matches!(step.work, Work::Kernel | Work::Copy));
    steps.map(|step| step.correlation_id).collect()
}

struct Lister<'a>(&'a Image, Vec<(u64, String)>);

impl Lister<'_> {
    fn add(&mut self, begin_ns: u64, end_ns: Option<u64>, thread: u32, what: String) {
        let micros = |ns: u64| match ns % 1000 {
            0 => (ns / 1000).to_string(),
            rest => format!("{}.{rest:03}", ns / 1000),
        };
        let (begin, end) = (micros(begin_ns), end_ns.map(micros).unwrap_or_default());
        self.1.push((begin_ns, format!("{begin}..{end} t{thread} {what}")));
    }

    fn work(&mut self, launch: &Launch, end_ns: Option<u64>) {
        let symbol = self.0.catalog.kernel(launch.kernel_id);
        let gpu = self.0.catalog.agent(launch.agent_id).unwrap().index;
        let (kind, name) = (if symbol.is_copy() { "copy" } else { "kernel" }, symbol.name());
        let what =
            format!("{kind} {name} #{} gpu{gpu} q{}", launch.correlation_id, launch.queue_id);
        self.add(launch.time_ns, end_ns, launch.thread, what);
    }
}

impl Visitor for Lister<'_> {
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        let end_ns = if let Outcome::Returned(end_ns) = outcome { Some(end_ns) } else { None };
        let what =
            format!("{}:{} #{}", call.operation.domain, call.operation.name, call.correlation_id);
        self.add(call.start_ns, end_ns, call.thread, what);
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        self.add(range.start_ns, end_ns, range.thread, format!("{:?} {}", range.kind, range.name));
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        self.work(&dispatch.launch, Some(dispatch.end_ns));
    }

    fn open_kernel(&mut self, launch: &Launch) {
        self.work(launch, None);
    }
}
