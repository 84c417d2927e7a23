//! The sampling of one process, from its start or its `fork` to its end.

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use roctap_plugin_common::output;
use roctap_support::{
    ThreadKey, arena, clock, guard, has_main_thread_ended, thread_id, with_sampling_blocked,
    with_signals_blocked,
};

use crate::monitor::Monitor;
use crate::plan::{self, Plan};
use crate::threads::Threads;
use crate::{journal, perf, signal, timer};

pub struct Session {
    pub plan: &'static Plan,
    pub threads: Threads,
    pub monitor: Monitor,
    pid: u32,
    /// How many calls are under way that the monitor must be away for. Its holder may stop or start that.
    calls_alone: Mutex<u32>,
    /// Not before the handler is installed, and not after the end.
    is_running: AtomicBool,
}

static CURRENT: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

static HAS_PRELOAD: AtomicBool = AtomicBool::new(false);

/// Its destructor runs as a thread ends.
static KEY: ThreadKey = ThreadKey::new();

/// For the handler. No trigger outlives a `fork`, so the session is this process's.
#[inline(always)]
pub fn running() -> Option<&'static Session> {
    // SAFETY: the pointer is null or in the arena.
    unsafe { CURRENT.load(Acquire).as_ref() }.filter(|it| it.is_running.load(SeqCst))
}

/// A child that was made without `fork`'s handlers has none.
pub fn own() -> Option<&'static Session> {
    running().filter(|session| session.pid == std::process::id())
}

/// Whether the preload announces new threads, and says when `fork` has returned in a child.
pub fn has_preload() -> bool {
    HAS_PRELOAD.load(SeqCst)
}

pub fn start(plan: &'static Plan, has_preload: bool) -> Result<(), String> {
    HAS_PRELOAD.store(has_preload, SeqCst);
    // SAFETY: the destructor has no use for its argument, and this library is never unloaded.
    if !unsafe { KEY.create(at_thread_end) } {
        return Err("the program has used up its thread-specific keys".into());
    }
    let session = Session::new(plan).ok_or("there is no memory left")?;
    session.monitor.read_series(plan);
    session.monitor.start(session);
    signal::install().inspect_err(|_| session.monitor.stop())?;
    // SAFETY: as above.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    session.run();
    Ok(())
}

/// The parent's slots map the parent's file, so the child leaves them alone.
extern "C" fn after_fork() {
    guard(|| {
        let was_running = running().is_some();
        CURRENT.store(ptr::null_mut(), Release);
        output::after_fork();
        journal::after_fork();
        perf::after_fork();
        timer::after_fork();
        let session = Session::new(plan::get().filter(|_| was_running)?)?;
        // Making a thread calls `malloc`, which a later handler may have yet to unlock.
        if !has_preload() {
            session.monitor.start(session);
        }
        session.run();
        Some(())
    });
}

unsafe extern "C" fn at_thread_end(_: *mut c_void) {
    let leave = |session: &'static Session| {
        session.threads.leave();
        if thread_id() == session.pid {
            let _only_one = session.calls_alone.lock();
            session.monitor.outlive_main_thread(session);
        }
    };
    guard(|| own().map(|session| with_signals_blocked(|| leave(session))));
}

impl Session {
    fn new(plan: &'static Plan) -> Option<&'static Self> {
        arena::has_room().then_some(())?;
        let session = arena::keep(Self {
            plan,
            threads: Threads::new(plan),
            monitor: Monitor::new(),
            pid: std::process::id(),
            calls_alone: Mutex::new(0),
            is_running: AtomicBool::new(false),
        })?;
        CURRENT.store(session, Release);
        Some(session)
    }

    fn run(&self) {
        self.is_running.store(true, SeqCst);
        self.enter();
        self.monitor.begin();
    }

    /// Ends the monitor until each such call has had its [`Self::come_back`].
    pub fn step_aside(&self) {
        with_signals_blocked(|| {
            let Ok(mut calls) = self.calls_alone.lock() else { return };
            *calls += 1;
            if *calls == 1 {
                self.monitor.stop();
            }
        });
    }

    /// This also gives the child of a `fork` its monitor.
    pub fn come_back(&'static self) {
        with_signals_blocked(|| {
            let Ok(mut calls) = self.calls_alone.lock() else { return };
            *calls = calls.saturating_sub(1);
            if *calls == 0 {
                self.monitor.restart(self);
            }
        });
    }

    /// Whether threads are to be interrupted.
    pub fn is_due(&self) -> bool {
        self.is_running.load(SeqCst) && clock::now_ns() >= self.plan.start_ns
    }

    /// Samples the calling thread until it ends.
    pub fn enter(&self) {
        with_signals_blocked(|| {
            KEY.set(ptr::dangling_mut());
            let slot = self.threads.enter().filter(|_| self.is_due())?;
            with_sampling_blocked(|| slot.try_with(|subject| subject.arm(true)))
        });
    }

    /// Writes what is held, and stops the interruptions. This is async-signal-safe.
    pub fn end(&self) {
        self.is_running.store(false, SeqCst);
        self.monitor.ask_to_stop();
        for (_, slot) in self.threads.all() {
            slot.try_with(|subject| subject.end(false));
        }
    }
}

/// The first thread keeps its clock for as long as any other runs.
pub fn is_gone(thread: u32) -> bool {
    timer::cpu_ns(thread).is_none() || thread == std::process::id() && has_main_thread_ended()
}
