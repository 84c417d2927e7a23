//! Writes the sampler's streams. Stacks are given as text, and refer to files assembled to match.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use roctap_recording::samples::{
    CodeFrame, MAX_FRAMES, Quantity, Reading, SAMPLER_TAG, Sample, SampledThread, SamplerRecord,
    Sampling, Source, State,
};
use roctap_recording::write::{Recorder, SampleStream};
use roctap_recording::{Process, Record, tree};

pub const MS: u64 = 1_000_000;

/// 1 kHz on the clock `cpu`.
pub const CPU_CLOCK: Sampling = Sampling {
    cpu_period_ns: MS,
    wall_period_ns: 0,
    max_depth: 128,
    keeps_suffixes: false,
    perf_error: 0,
    delay_ns: 0,
};

pub const BOTH_CLOCKS: Sampling = Sampling { wall_period_ns: 10 * MS, ..CPU_CLOCK };

/// A name that could break a line of folded stacks, a terminal or a spreadsheet.
pub const AWKWARD: &str = "=a;b\x1b[2J";

/// The host's wrapper of `hipStreamSynchronize`.
pub const WRAPPER: &str = "roctap_host::wrappers::typed::hipStreamSynchronize";

/// The files, and their functions.
const FILES: [(&str, &[&str]); 7] = [
    ("app", &["main", "solve", "step", "load", "step_dyninst", "worker", "step2", AWKWARD]),
    ("libc.so.6", &["start_thread", "read", "clock_gettime", "pthread_create", "futex"]),
    ("libamdhip64.so.6", &["hipStreamSynchronize", "await_signal"]),
    ("libroctap_preload.so", &["trampoline", "interposer"]),
    ("librocprofiler-sdk.so.1", &[WRAPPER, "trace"]),
    ("libroctap_api_trace.so", &["on_call"]),
    ("libroctap_virtual_gpu.so", &["forward", "serve"]),
];

const FUNCTION_BYTES: usize = 16;
const LANDMARK: &str = "the code follows";

/// Each of [`FILES`], and the offset of its first function.
static CODE: LazyLock<Vec<(PathBuf, usize)>> = LazyLock::new(|| {
    let built = FILES.iter().zip(1..).map(|((file, names), id)| assemble(file, names, id));
    let start = |bytes: Vec<u8>| {
        bytes.windows(LANDMARK.len()).position(|it| it == LANDMARK.as_bytes()).unwrap()
    };
    built.map(|path| (path.clone(), start(fs::read(path).unwrap()) + LANDMARK.len())).collect()
});

/// Builds a file once for all test programs. Its build id is four times `id`.
fn assemble(file: &str, names: &[&str], id: u8) -> PathBuf {
    let mut source = format!(".text\n.ascii \"{LANDMARK}\"\n");
    for name in names {
        source += &format!(".type \"{name}\", @function\n\"{name}\": .skip {FUNCTION_BYTES}\n");
        source += &format!(".size \"{name}\", {FUNCTION_BYTES}\n");
    }
    let mut hasher = DefaultHasher::new();
    (&source, id).hash(&mut hasher);
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("code-{:x}", hasher.finish()));
    if !home.join(file).exists() {
        fs::create_dir_all(&home).unwrap();
        let draft = tempfile::tempdir_in(&home).unwrap();
        fs::write(draft.path().join("code.s"), source).unwrap();
        let build_id = format!("-Wl,--build-id=0x{}", format!("{id:02x}").repeat(4));
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-nostdlib", "code.s", "-o", file, &build_id]).current_dir(&draft);
        assert!(cc.status().unwrap().success());
        fs::rename(draft.path().join(file), home.join(file)).unwrap();
    }
    home.join(file)
}

/// Function names with spaces between, root first. `name+N` is N bytes into the function.
pub fn stack(text: &str) -> Vec<CodeFrame> {
    let frame = |word: &str| {
        let (name, within) = word.split_once('+').unwrap_or((word, "0"));
        let mut files = FILES.iter().zip(&*CODE).zip(1..);
        let found = files.find_map(|(((_, names), (_, start)), module)| {
            let offset = start + FUNCTION_BYTES * names.iter().position(|it| *it == name)?;
            Some(CodeFrame { module, offset: offset as u64 + within.parse::<u64>().unwrap() })
        });
        found.unwrap_or_else(|| panic!("there is no function {name}"))
    };
    text.split_whitespace().map(frame).collect()
}

/// One millisecond of user time.
pub fn running(time_ms: u64) -> Sample {
    Sample { time_ns: time_ms * MS, count: 1, cpu_ns: MS, wall_ns: MS, ..Sample::default() }
}

/// A run of samples that ends at `time_ms`, one for each period of [`BOTH_CLOCKS`].
pub fn run_of(state: State, count: u64, time_ms: u64) -> Sample {
    let (cpu_ns, wall_ns) = if state == State::Blocked { (0, 10 * MS) } else { (MS, MS) };
    Sample { state, count, cpu_ns: count * cpu_ns, wall_ns: count * wall_ns, ..running(time_ms) }
}

/// One stream of the sampler. The image is incomplete until its recorder is finished.
pub struct Sampler {
    pub recorder: &'static Recorder,
    pub stream: SampleStream,
    pub source: Source,
    threads: u32,
}

impl Sampler {
    /// `measurements` has names with commas between.
    pub fn new(directory: &Path, process: Process, settings: Sampling, measurements: &str) -> Self {
        let recorder = Recorder::open(directory, process, SAMPLER_TAG).unwrap();
        let mut stream = SampleStream::new(recorder, MAX_FRAMES);
        stream.write(&Record::Sampler(SamplerRecord::Sampling(settings, measurements.as_bytes())));
        for ((path, _), id) in CODE.iter().zip(1..) {
            let (build_id, path) = (&[id as u8; 4], path.as_os_str().as_bytes());
            let module = tree::Module { id, file_bytes: 0, modified_ns: 0, build_id, path };
            stream.write(&Record::Module(module));
        }
        Self { recorder, stream, source: Source::Perf, threads: 0 }
    }

    /// Goes on to a new thread.
    pub fn thread(&mut self, id: u32, name: &str) -> &mut Self {
        self.threads += 1;
        let thread = SampledThread { serial: self.threads, id, source: self.source };
        self.stream.set_thread(thread, name.as_bytes());
        self
    }

    pub fn sample(&mut self, sample: Sample, text: &str) -> &mut Self {
        self.stream.sample(&sample, &stack(text));
        self
    }

    /// A sample at each of these milliseconds.
    pub fn run(&mut self, times_ms: impl IntoIterator<Item = u64>, text: &str) -> &mut Self {
        let stack = stack(text);
        times_ms.into_iter().for_each(|time_ms| self.stream.sample(&running(time_ms), &stack));
        self
    }

    pub fn reading(&mut self, quantity: Quantity, gpu: u32, time_ms: u64, value: u64) {
        let reading = Reading { quantity, gpu, time_ns: time_ms * MS, value };
        self.stream.write(&Record::Sampler(SamplerRecord::Reading(reading)));
    }

    pub fn finish(&mut self) {
        self.recorder.finish();
    }
}
