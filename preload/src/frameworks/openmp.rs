//! An OMPT tool that gives each thread of a team a region.
//!
//! A runtime takes one tool, so this one stands back for any of the user's. The words that the runtime
//! keeps for a region and for a task are all the state that there is.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{env, ptr};

use roctap_plugin_api::program::*;
use roctap_support::names::{self, Name};
use roctap_support::{guard, link_map, say};

use super::{is_on, tell};
use crate::{listeners, originals};

/// The numbers of the OpenMP specification.
mod ompt {
    pub const CALLBACK_PARALLEL_BEGIN: i32 = 3;
    pub const CALLBACK_TASK_SCHEDULE: i32 = 6;
    pub const CALLBACK_IMPLICIT_TASK: i32 = 7;
    pub const CALLBACK_SYNC_REGION: i32 = 23;
    pub const SCOPE_BEGIN: i32 = 1;
    pub const TASK_IMPLICIT: i32 = 2;
    pub const PARALLEL_LEAGUE: i32 = 0x4000_0000;
    /// Any implicit barrier, before OpenMP 5.1.
    pub const BARRIER_IMPLICIT: i32 = 2;
    pub const BARRIER_IMPLICIT_PARALLEL: i32 = 9;
}

/// What the word of an implicit task says that its thread is in. That of any other task stays zero.
mod state {
    pub const NOTHING: u64 = 0;
    pub const PRIMARY: u64 = 1;
    pub const WORKER: u64 = 2;
    /// A worker that has reached the region's last barrier.
    pub const WAITING: u64 = 3;
    /// One that runs an explicit task there.
    pub const HELPING: u64 = 4;
    /// The first thread of one of a league's teams.
    pub const TEAM: u64 = 5;
}

/// In place of a region's address: a `teams` construct, or what LLVM's runtime wraps each team in.
const LEAGUE: u64 = u64::MAX;

type Data<'a> = Option<&'a mut u64>;
type Lookup = unsafe extern "C" fn(*const c_char) -> Option<SetCallback>;
type SetCallback = unsafe extern "C" fn(c_int, *const ()) -> c_int;
type StartTool = unsafe extern "C-unwind" fn(c_uint, *const c_char) -> *mut Tool;

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, Data) -> c_int,
    finalize: extern "C" fn(Data),
    data: u64,
}

/// The names of a thread's part of a region, and of a task that a worker runs after its part.
static NAMES: OnceLock<[&Name; 2]> = OnceLock::new();

/// Null has the runtime go on to `OMP_TOOL_LIBRARIES`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut Tool {
    static mut OURS: Tool = Tool { initialize, finalize, data: 0 };
    static IS_ASKING: AtomicBool = AtomicBool::new(false);
    // The next is the user's, or the runtime's own, which asks the one after it.
    let next = guard(|| originals::address(c"ompt_start_tool")).flatten();
    let mut theirs = ptr::null_mut();
    if let Some(next) = next.filter(|_| !IS_ASKING.swap(true, Relaxed)) {
        // SAFETY: the function has this type, and the arguments are the runtime's.
        theirs = unsafe { transmute::<usize, StartTool>(next)(version, runtime) };
        IS_ASKING.store(false, Relaxed);
    }
    match guard(|| is_wanted(!theirs.is_null())) {
        Some(true) => &raw mut OURS,
        _ => theirs,
    }
}

fn is_wanted(has_linked_tool: bool) -> bool {
    if !is_on(c"frameworks.openmp") || !listeners::want_regions() {
        return false;
    }
    let rival = if has_linked_tool {
        "the program has an OMPT tool of its own"
    } else if env::var_os("OMP_TOOL_LIBRARIES").is_some_and(|list| !list.is_empty()) {
        "OMP_TOOL_LIBRARIES names another OMPT tool"
    } else if link_map::find(c"__tsan_init").is_some() {
        "ThreadSanitizer needs the OMPT tool Archer"
    } else {
        return true;
    };
    say!("OpenMP regions are not recorded: {rival}, and the runtime takes only one");
    false
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _: Data) -> c_int {
    const SET_CALLBACK: &CStr = c"ompt_set_callback";
    guard(|| {
        NAMES.get_or_init(|| ["omp parallel", "omp task"].map(|it| names::intern(it.as_ref())))
    });
    // SAFETY: the lookup is the runtime's, and each callback has the type that its event wants.
    unsafe {
        let Some(set) = lookup(SET_CALLBACK.as_ptr()) else { return 0 };
        set(ompt::CALLBACK_PARALLEL_BEGIN, on_parallel_begin as _);
        set(ompt::CALLBACK_IMPLICIT_TASK, on_implicit_task as _);
        set(ompt::CALLBACK_SYNC_REGION, on_sync_region as _);
        set(ompt::CALLBACK_TASK_SCHEDULE, on_task_schedule as _);
    }
    1
}

extern "C" fn finalize(_: Data) {}

extern "C-unwind" fn on_parallel_begin(
    task: Option<&u64>,
    _frame: *const c_void,
    region: Data,
    _threads: c_uint,
    flags: c_int,
    return_address: u64,
) {
    let is_league =
        flags & ompt::PARALLEL_LEAGUE != 0 || return_address == 0 && task == Some(&state::TEAM);
    if let Some(region) = region {
        // So that it is inside the call, whose line is the directive's.
        *region = if is_league { LEAGUE } else { return_address.saturating_sub(1) };
    }
}

extern "C-unwind" fn on_implicit_task(
    scope: c_int,
    region: Option<&AtomicU64>,
    task: Data,
    _threads: c_uint,
    index: c_uint,
    flags: c_int,
) {
    let (Some(task), Some(&[parallel, _])) = (task, NAMES.get()) else { return };
    if scope != ompt::SCOPE_BEGIN {
        if matches!(*task, state::PRIMARY | state::WORKER) {
            tell(ROCTAP_PROGRAM_POP, parallel, ptr::null());
        }
        *task = state::NOTHING;
    } else if let Some(region) = region.filter(|it| it.load(Relaxed) == LEAGUE) {
        *task = state::TEAM;
        if flags & ompt::TASK_IMPLICIT != 0 {
            // In a program by gcc, a region inside the wrapper gets this word and not its own.
            region.store(0, Relaxed);
        }
    } else if flags & ompt::TASK_IMPLICIT != 0 {
        *task = if index == 0 { state::PRIMARY } else { state::WORKER };
        match region.map(|it| it.load(Relaxed)) {
            None | Some(0) => tell(ROCTAP_PROGRAM_PUSH, parallel, ptr::null()),
            Some(code) => tell(ROCTAP_PROGRAM_PARALLEL, parallel, code as *const c_void),
        }
    }
}

/// LLVM's runtime ends a worker's task only as it wakes it for the next region, which would charge the
/// region for all the serial code between. So a worker's part ends as it reaches the last barrier.
extern "C-unwind" fn on_sync_region(
    kind: c_int,
    scope: c_int,
    _region: *mut u64,
    task: Data,
    return_address: u64,
) {
    let is_last = kind == ompt::BARRIER_IMPLICIT_PARALLEL
        || kind == ompt::BARRIER_IMPLICIT && return_address == 0;
    if let (Some(task @ &mut state::WORKER), Some(&[parallel, _])) = (task, NAMES.get())
        && is_last
        && scope == ompt::SCOPE_BEGIN
    {
        *task = state::WAITING;
        tell(ROCTAP_PROGRAM_POP, parallel, ptr::null());
    }
}

/// The two tasks may be the same.
unsafe extern "C-unwind" fn on_task_schedule(prior: *mut u64, _status: c_int, next: *mut u64) {
    let Some(&[_, task]) = NAMES.get() else { return };
    let changes = [
        (prior, state::WAITING, state::HELPING, ROCTAP_PROGRAM_PUSH),
        (next, state::HELPING, state::WAITING, ROCTAP_PROGRAM_POP),
    ];
    for (word, from, to, kind) in changes {
        // SAFETY: the word is null or the runtime's, and only its own thread has it in that state.
        unsafe {
            if !word.is_null() && *word == from {
                *word = to;
                tell(kind, task, ptr::null());
            }
        }
    }
}
