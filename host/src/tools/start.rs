//! Decides when tools start, and on which thread.
//!
//! Start-up has two phases. Plugins start before `main`. Other tools start at the first table or
//! forced configuration, since many call `rocprofiler_force_configure` only while
//! `rocprofiler_is_initialized` gives 0. In each phase all are configured, then all initialized.
//!
//! One thread starts tools at a time. A tool may ask for more meanwhile, by forcing a
//! configuration or loading a runtime, and that thread then goes round again.

use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use roctap_plugin_api::abi::*;
use roctap_support::{clock, say, thread_id, wait_until};

use super::discovery::{Candidate, Scope, discover};
use super::newcomer::{enrol, run_configure, run_initialize};
use super::{
    ConfigureFn, DONE, FINALIZED, INITIALIZED, NOT_YET, Tool, UNDER_WAY, finish, rivals,
    thread_hooks,
};
use crate::sync::{self, Shared};
use crate::{Result, intercept, settings, thread};

/// A thread that cannot wait longer for another to start the tools goes on without them.
const START_LIMIT: Duration = Duration::from_secs(3);

/// What is still to be started.
#[derive(Default)]
struct Work {
    forced: Vec<ConfigureFn>,
    search: Option<Scope>,
}

static WORK: Shared<Work> = Shared::new(Work { forced: Vec::new(), search: None });
static STARTING_THREAD: AtomicU32 = AtomicU32::new(0);
static STARTING_TOOL: Shared<Option<&'static Tool>> = Shared::new(None);

/// Set if tools started in a library's constructor. Exit handlers registered that early run
/// after the destructors of the tools' own libraries, so ours is registered again later.
static STARTED_EARLY: AtomicBool = AtomicBool::new(false);

/// The tool in whose `configure` or `initialize` we are. Only then can services be set up.
pub fn starting_tool() -> Result<&'static Tool> {
    STARTING_TOOL.with(|tool| *tool).ok_or(ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED)
}

/// Like [`starting_tool`], for what may also be set up before tools start.
pub fn unless_started() -> Result<Option<&'static Tool>> {
    match starting_tool() {
        Err(locked) if INITIALIZED.load(Acquire) == DONE => Err(locked),
        tool => Ok(tool.ok()),
    }
}

/// The first phase, which the preload's constructor asks for.
pub fn start_plugins() {
    rivals::check_order();
    finish::finalize_plugins_later();
    if INITIALIZED.load(Acquire) == NOT_YET {
        WORK.with(|work| _ = work.search.get_or_insert(Scope::Plugins));
        run();
    } else {
        STARTED_EARLY.store(true, Relaxed);
    }
}

/// The second phase. If another thread has begun it, this waits for that one.
pub fn start_all() {
    WORK.with(|work| {
        if INITIALIZED.compare_exchange(NOT_YET, UNDER_WAY, AcqRel, Acquire).is_ok() {
            work.search = Some(Scope::Everything);
        }
    });
    if INITIALIZED.load(Acquire) != DONE {
        run();
    }
}

/// Starts a tool ahead of those still to be found. With none, only searches for more.
pub fn force(configure: Option<ConfigureFn>) -> Result {
    if FINALIZED.load(Acquire) != NOT_YET {
        return Err(ROCPROFILER_STATUS_ERROR_FINALIZED);
    }
    let is_late = INITIALIZED.load(Acquire) != NOT_YET;
    if is_late && !settings().late_tools {
        return Err(ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED);
    }
    set_variable(c"ROCPROFILER_REGISTER_FORCE_LOAD", c"1", true);
    WORK.with(|work| {
        let _ = INITIALIZED.compare_exchange(NOT_YET, UNDER_WAY, AcqRel, Acquire);
        work.forced.extend(configure);
        work.search = Some(Scope::Everything);
    });
    run();
    if STARTING_THREAD.load(Relaxed) != thread_id() {
        intercept::fetch_withheld();
    }
    Ok(())
}

pub fn on_hsa_table() {
    // Keeps ROCr from also loading tools of the older kind, which would intercept its queues too.
    set_variable(c"HSA_TOOLS_ROCPROFILER_V1_TOOLS", c"0", false);
    if STARTED_EARLY.swap(false, Relaxed) {
        finish::finalize_at_exit();
    }
}

fn set_variable(name: &CStr, value: &CStr, replace: bool) {
    // SAFETY: both strings are NUL-terminated. The runtimes that read these variables expect the
    // host to set them at this point. Other threads may be reading, so none is set needlessly.
    unsafe {
        if libc::getenv(name.as_ptr()).as_ref().is_none_or(|now| CStr::from_ptr(now) != value) {
            libc::setenv(name.as_ptr(), value.as_ptr(), replace.into());
        }
    }
}

fn run() {
    let me = thread_id();
    let take_turn = || STARTING_THREAD.compare_exchange(0, me, Acquire, Relaxed).is_ok();
    if STARTING_THREAD.load(Relaxed) == me {
        return;
    }
    if !wait_until(START_LIMIT, take_turn) {
        let seconds = START_LIMIT.as_secs();
        return say!("a tool has taken {seconds} s to start, so other threads go on without it");
    }
    static PREPARE: Once = Once::new();
    PREPARE.call_once(|| {
        clock::calibrate();
        sync::prepare_fences();
    });
    while let Some(work) = next_work() {
        let is_first_phase = work.search == Some(Scope::Plugins);
        thread::as_tool(|| start(work));
        if !is_first_phase {
            // Registered after the tools' own exit handlers, so that it runs before them.
            finish::finalize_at_exit();
        }
    }
}

/// Ends this thread's turn if there is none, under the lock so that no request is missed.
fn next_work() -> Option<Work> {
    WORK.with(|work| {
        let work = std::mem::take(work);
        if work.search.is_some() && FINALIZED.load(Acquire) == NOT_YET {
            return Some(work);
        }
        let _ = INITIALIZED.compare_exchange(UNDER_WAY, DONE, AcqRel, Acquire);
        STARTING_THREAD.store(0, Release);
        None
    })
}

fn start(Work { mut forced, search }: Work) {
    let found = search.map(discover).unwrap_or_default();
    if search == Some(Scope::Everything) {
        // Loading a listed library may have run a constructor that forced a tool.
        WORK.with(|work| forced.append(&mut work.forced));
    }
    let forced = forced
        .into_iter()
        .map(|configure| Candidate::new(configure, "rocprofiler_force_configure"));
    let mut new: Vec<_> = forced.chain(found).filter_map(enrol).collect();
    new.sort_by_key(|(tool, _)| tool.priority);
    for &(tool, configure) in &new {
        as_starting(tool, || run_configure(tool, configure));
    }
    for (tool, _) in new {
        as_starting(tool, || run_initialize(tool));
    }
    thread_hooks::start_threads();
    intercept::hooks::catch_up();
}

fn as_starting(tool: &'static Tool, body: impl FnOnce()) {
    STARTING_TOOL.with(|starting| *starting = Some(tool));
    body();
    STARTING_TOOL.with(|starting| *starting = None);
}
