//! Where this process records to, and what the user is told about it.
//!
//! With `output` set, the file is made at once, so that even a process that traces nothing is
//! accounted for. Otherwise, and in the child of a `fork`, the file is made at the first event:
//! most such processes never have one.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::{env, io, path, ptr};

use roctap_config::filter::{ASK_DOCTOR, NOTHING_LEFT};
use roctap_plugin_api::abi::*;
use roctap_recording::write::{Recorder, current_process, leave_mark};
use roctap_recording::{OUTPUT_VARIABLE, Process, Refusal};
use roctap_support::{guard, private, say};

use crate::settings::Settings;
use crate::{image, pause, streams};

/// What differs between the plugins' outputs.
#[derive(Clone, Copy)]
pub struct Plugin {
    /// That of its chunks.
    pub tag: [u8; 4],
    /// Whether an empty trace also means that no function or region was seen.
    pub traces_functions: bool,
}

static PLUGIN: OnceLock<Plugin> = OnceLock::new();

/// The settings' directory or the usual one, and the one that the program has asked for. They are
/// absolute, so that the program may change directory.
static PLANNED: OnceLock<PathBuf> = OnceLock::new();
static REQUESTED: OnceLock<PathBuf> = OnceLock::new();

/// The one of them that the first file went to. Children of `fork` use it too.
static DIRECTORY: OnceLock<Option<&Path>> = OnceLock::new();

/// This image as it started. A reader takes that moment for the end of the one that called `exec`.
static AT_START: OnceLock<Process> = OnceLock::new();

static MPI_RANK: OnceLock<u32> = OnceLock::new();

static IS_QUIET: AtomicBool = AtomicBool::new(false);
static LEAVES_EVENTS_OUT: AtomicBool = AtomicBool::new(false);
static KEPT_BYTES: AtomicU64 = AtomicU64::new(0);
static HAS_RUNTIME: AtomicBool = AtomicBool::new(false);

/// The state of one process. The child of a `fork` starts another.
pub(crate) struct Output {
    recorder: OnceLock<Option<&'static Recorder>>,
    has_stream: AtomicBool,
    has_events: AtomicBool,
    /// How many forks lie between this process and the start of its image.
    forks: usize,
    pid: u32,
    parent: Option<&'static Output>,
}

/// The first generations need no `malloc`, which may still be locked in a handler of `fork`.
static EARLY: [OnceLock<Output>; 16] = [const { OnceLock::new() }; _];

static CURRENT: AtomicPtr<Output> = AtomicPtr::new(ptr::null_mut());

pub(crate) fn current() -> Option<&'static Output> {
    // SAFETY: the pointer is null, static or leaked.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

fn begin() -> &'static Output {
    let parent = current();
    let forks = parent.map_or(0, |parent| parent.forks + 1);
    let new = || Output {
        recorder: OnceLock::new(),
        has_stream: AtomicBool::new(false),
        has_events: AtomicBool::new(false),
        forks,
        pid: std::process::id(),
        parent,
    };
    let output = match EARLY.get(forks) {
        Some(place) => place.get_or_init(new),
        None => Box::leak(Box::new(new())),
    };
    CURRENT.store(ptr::from_ref(output).cast_mut(), Release);
    output
}

/// Gives `false` if the recording is already known to be impossible.
pub fn prepare(plugin: Plugin, settings: &Settings) -> bool {
    PLUGIN.get_or_init(|| plugin);
    IS_QUIET.store(settings.is_quiet, Relaxed);
    LEAVES_EVENTS_OUT.store(settings.leaves_events_out(), Relaxed);
    KEPT_BYTES.store(settings.kept_bytes, Relaxed);
    let usual = || usual_directory(Path::new(""));
    PLANNED.get_or_init(|| absolute(settings.output.clone().unwrap_or_else(usual)));
    // This also learns what the child of a `fork` could not safely ask.
    AT_START.get_or_init(current_process);
    let output = begin();
    settings.output.is_none() || output.recorder().is_some()
}

/// Where a program of this name records when `output` is not set. A path with no file name, such
/// as `..` or an empty one, stands for this program.
pub fn usual_directory(program: &Path) -> PathBuf {
    // A file's name has at most 255 bytes.
    const MAX_NAME_BYTES: usize = 200;
    let own = env::current_exe().unwrap_or_default();
    let name = program.file_name().or(own.file_name()).unwrap_or_default().to_string_lossy();
    let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].replace(char::is_control, "_");
    format!("roctap-{name}-{}", std::process::id()).into()
}

/// Records to `directory` instead. Only the first request counts, and only until a file is made.
pub fn redirect(directory: PathBuf) -> bool {
    DIRECTORY.get().is_none() && REQUESTED.set(absolute(directory)).is_ok()
}

fn absolute(directory: PathBuf) -> PathBuf {
    path::absolute(&directory).unwrap_or(directory)
}

fn directory() -> Option<&'static Path> {
    *DIRECTORY.get_or_init(|| Some(REQUESTED.get().or(PLANNED.get())?))
}

/// Where the file is or would be now. Unlike [`directory`], this leaves the choice open.
pub(crate) fn place() -> Option<&'static Path> {
    DIRECTORY.get().copied().unwrap_or_else(|| Some(REQUESTED.get().or(PLANNED.get())?))
}

/// How many ranks the job has, as far as the launcher says.
pub(crate) fn rank_count() -> u64 {
    AT_START.get().and_then(|process| process.rank_count).map_or(1, u64::from)
}

/// Gives the child of a `fork` its file now, if its parent has one.
pub(crate) fn join_parents_directory() {
    DIRECTORY.get().and_then(|_| recorder());
}

/// This process's file, which is made if need be. If it cannot be, the user is told once.
pub fn recorder() -> Option<&'static Recorder> {
    current()?.recorder()
}

/// The same, if it has been made. This is async-signal-safe.
pub(crate) fn existing_recorder() -> Option<&'static Recorder> {
    *current()?.recorder.get()?
}

/// Whether [`recorder`] has made the file.
pub fn has_recorder() -> bool {
    existing_recorder().is_some()
}

/// Whether it has tried, and could not.
pub(crate) fn has_failed() -> bool {
    current().is_some_and(|output| matches!(output.recorder.get(), Some(None)))
}

/// Notes the rank that MPI has given. Files that are yet to be made get it too, as a child's is.
pub fn note_rank(rank: u32) {
    MPI_RANK.get_or_init(|| rank);
    if has_recorder() {
        recorder().inspect(|recorder| recorder.set_rank(rank));
    }
}

/// Counts an event that the plugin had no room for. This keeps `errno`.
pub fn count_lost() {
    guard(|| recorder().map(Recorder::count_lost));
}

/// Has the child of a `fork` start a file of its own.
pub fn after_fork() {
    begin();
}

impl Output {
    pub fn recorder(&self) -> Option<&'static Recorder> {
        *self.recorder.get_or_init(|| {
            let directory = directory()?;
            let inherited = self.parent.and_then(|parent| *parent.recorder.get()?);
            inherited.inspect(|parents| parents.close_in_child());
            let process = this_process();
            let complain = |error: &_| {
                let directory = directory.display();
                say!("nothing is recorded: cannot write to {directory}: {error}; choose another directory with -o or {OUTPUT_VARIABLE}");
            };
            private::check_path(directory).inspect_err(complain).ok()?;
            // After `chroot` the path leads elsewhere, and nothing is to be made there.
            if let Some(parents) = inherited.filter(|_| !directory.exists()) {
                parents.count_lost_child();
                complain(&io::Error::from_raw_os_error(libc::ENOENT));
                return None;
            }
            let opened = Recorder::open(directory, process.clone(), PLUGIN.get()?.tag);
            let mark = |error: &_| {
                leave_mark(directory, &process, Refusal::of(error)).then(|| complain(error));
            };
            let recorder = opened.inspect_err(mark).ok()?;
            MPI_RANK.get().inspect(|&&rank| recorder.set_rank(rank));
            if let bytes @ 1.. = KEPT_BYTES.load(Relaxed)
                && !recorder.keep_only(bytes)
            {
                leave_mark(directory, &process, Refusal(libc::ENOMEM));
                say!("nothing is recorded: there is no memory left for the flight recorder");
                return None;
            }
            pause::on_file(recorder);
            if !recorder.is_mapped() {
                let directory = directory.display();
                say!("recording is slow, as files in {directory} cannot be mapped; a local disk is better");
            }
            recorder.start_whereabouts();
            Some(recorder)
        })
    }

    /// Gives `true` to the first caller only.
    pub fn note_first_stream(&self) -> bool {
        !self.has_stream.swap(true, Relaxed)
    }
}

/// Notes a call, a kernel or a copy. The name of a kernel does not make a trace.
pub fn note_event() {
    if let Some(output) = current().filter(|output| !output.has_events.load(Relaxed)) {
        output.has_events.store(true, Relaxed);
    }
}

/// Joins the file that another plugin has made, and takes its events as this one's, to speak for both.
pub fn note_others_events() {
    // A child shares its parent's directory, which then says nothing about the child.
    let is_made = current().is_some_and(|output| output.forks == 0)
        && PLANNED.get().is_some_and(|directory| directory.exists());
    if (is_made || has_recorder()) && recorder().is_some_and(Recorder::has_streams) {
        note_event();
    }
}

/// Notes that the program has called a runtime, though the settings may leave every event out. A
/// file that is already there gets a stream, by which a reader can tell that.
///
/// # Safety
/// None is needed: the signature is the host's.
pub unsafe extern "C" fn on_runtime(
    _: rocprofiler_callback_tracing_record_t,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    HAS_RUNTIME.store(true, Relaxed);
    if current().is_some_and(|output| output.recorder.get().is_some()) {
        streams::with(|_| ());
    }
}

/// Notes that the plugin ended in good order. This is async-signal-safe.
pub extern "C" fn finish_immediately() {
    guard(|| existing_recorder().map(Recorder::finish));
}

/// Like [`finish_immediately`], and says what was recorded.
pub fn finish() {
    finish_with("");
}

/// Like [`finish`], with a remark on the recording that follows its place.
pub fn finish_with(remark: &str) {
    streams::notice_fork();
    existing_recorder().filter(|_| image::is_followed()).map(Recorder::note_exiting);
    finish_immediately();
    let (Some(output), Some(directory)) = (current(), directory()) else { return };
    if existing_recorder().is_some_and(Recorder::is_deleted) {
        let is_first = leave_mark(directory, &this_process(), Refusal::DELETED);
        // A launcher notices only if the whole directory is gone.
        if is_first && (!IS_QUIET.load(Relaxed) || directory.exists()) {
            say!("nothing is left in {}, as {}", directory.display(), Refusal::DELETED);
        }
        return;
    }
    if IS_QUIET.load(Relaxed) {
        return;
    }
    match (output.recorder.get(), output.has_events.load(Relaxed)) {
        (Some(Some(recorder)), true) => {
            let lost = match recorder.lost_events() {
                0 => String::new(),
                count => {
                    let why = recorder.refusal().map(|why| format!(" ({why})")).unwrap_or_default();
                    format!(", but lost {count} events that could not be written{why}")
                }
            };
            say!("recorded to {}{lost}{remark}; read it with `roctap report`", directory.display());
        }
        (Some(None), _) => {}
        _ if output.forks > 0 => {}
        _ => explain_empty_trace(),
    }
}

fn this_process() -> Process {
    let now = current_process();
    let forked_by = current().and_then(|output| output.parent).map(|parent| parent.pid);
    let &Process { start_ns, start_unix_ns, parent_pid, .. } =
        AT_START.get().filter(|first| first.pid == now.pid && forked_by.is_none()).unwrap_or(&now);
    // By now a daemon's parent has ended, and the kernel names another.
    let parent_pid = forked_by.unwrap_or(parent_pid);
    // The program may have cleared its environment since.
    let ranked = AT_START.get().filter(|_| now.rank.is_none()).unwrap_or(&now);
    Process {
        rank: ranked.rank,
        rank_count: ranked.rank_count,
        filtered: LEAVES_EVENTS_OUT.load(Relaxed),
        parent_pid,
        start_ns,
        start_unix_ns,
        ..now
    }
}

fn explain_empty_trace() {
    let process = this_process();
    let paused = pause::reasons_throughout().map(|reasons| reasons.explain_empty());
    let reason = if let Some(paused) = &paused {
        paused
    } else if process.filtered && HAS_RUNTIME.load(Relaxed) {
        NOTHING_LEFT
    } else if PLUGIN.get().is_some_and(|plugin| plugin.traces_functions) {
        match process.preloaded {
            true => {
                "it ran no function built with -finstrument-functions, began no region, and made no HIP, HSA, ROCTx or RCCL call"
            }
            false => "functions and regions are seen only with libroctap_preload.so in LD_PRELOAD",
        }
    } else if process.preloaded {
        "it made no HIP, HSA, ROCTx or RCCL call. For its own functions and regions, set ROCTAP_CONFIG=functions"
    } else {
        "no runtime reported a call. If its runtime lacks rocprofiler-register, add libroctap_preload.so to LD_PRELOAD"
    };
    say!("nothing was traced in {} (pid {}): {reason}. {ASK_DOCTOR}", process.program, process.pid);
}
