//! This process's file, and what is known of the events in it.
//!
//! With `output` set, the file is made at once, so that even a process that traces nothing is
//! accounted for. Otherwise, and in the child of a `fork`, the file is made at the first event:
//! most such processes never have one.

mod closing;
mod directory;
mod opening;

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use roctap_plugin_api::abi::*;
use roctap_recording::Process;
use roctap_recording::write::{Recorder, current_process};
use roctap_support::guard;

pub use self::closing::{finish, finish_immediately, finish_with};
pub(crate) use self::directory::place;
pub use self::directory::{redirect, usual_directory};
use crate::settings::Settings;
use crate::streams;

/// What differs between the plugins' outputs.
#[derive(Clone, Copy)]
pub struct Plugin {
    /// That of its chunks.
    pub tag: [u8; 4],
    /// Whether an empty trace also means that no function or region was seen.
    pub traces_functions: bool,
}

static PLUGIN: OnceLock<Plugin> = OnceLock::new();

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
    directory::plan(settings.output.as_deref());
    // This also learns what the child of a `fork` could not safely ask.
    AT_START.get_or_init(current_process);
    let output = begin();
    settings.output.is_none() || output.recorder().is_some()
}

/// How many ranks the job has, as far as the launcher says.
pub(crate) fn rank_count() -> u64 {
    AT_START.get().and_then(|process| process.rank_count).map_or(1, u64::from)
}

/// Gives the child of a `fork` its file now, if its parent has one.
pub(crate) fn join_parents_directory() {
    directory::is_settled().then(recorder);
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
            let parents = self.parent.and_then(|parent| *parent.recorder.get()?);
            opening::open(parents)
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
    let is_made = current().is_some_and(|output| output.forks == 0) && directory::is_made();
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
