//! The sampler's own thread, which does its rounds from the start of the process to its end.
//!
//! It opens files all the time, so it has a descriptor table of its own: otherwise a program that
//! counts on getting the lowest free number would now and then get another. glibc has a process's last
//! thread call `exit`, which needs the program's table, so it shares that once the first thread ends.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, TryLockError};
use std::time::Duration;

use roctap_recording::write::note_own_descriptors;
use roctap_support::{clock, futex, guard, has_main_thread_ended, helper, thread_id, wait_until};

use crate::plan::Plan;
use crate::procfs;
use crate::rounds::Rounds;
use crate::session::{self, Session};
use crate::timer::to_timespec;

const NAME: &CStr = c"roctap-sampler";

/// It may be waiting for a disk or a GPU's driver.
const STOP_LIMIT: Duration = Duration::from_secs(1);

/// Values of [`Monitor::order`].
const WAIT: u32 = 0;
const WORK: u32 = 1;
const STOP: u32 = 2;

/// In [`Monitor::thread`], until the thread has put its id there.
const STARTING: u32 = u32::MAX;

pub struct Monitor {
    order: AtomicU32,
    /// That of the last thread that was started, or zero.
    thread: AtomicU32,
    may_be_apart: AtomicBool,
    rounds: Mutex<Rounds>,
}

/// Whether `function` is the start of this thread.
pub fn is_routine(function: *const c_void) -> bool {
    function == serve as *const c_void
}

impl Monitor {
    pub fn new() -> Self {
        note_own_descriptors(false);
        Self {
            order: AtomicU32::new(WAIT),
            thread: AtomicU32::new(0),
            // Only then is the end of the first thread heard of.
            may_be_apart: AtomicBool::new(thread_id() == std::process::id()),
            rounds: Mutex::new(Rounds::new()),
        }
    }

    /// Makes the thread, if the last has gone. It waits for [`Self::begin`].
    pub fn start(&self, session: &'static Session) {
        if self.thread.compare_exchange(0, STARTING, SeqCst, SeqCst).is_err() {
            return;
        }
        self.order.store(WAIT, SeqCst);
        // The program's exit handlers may run on one that outlives the first thread.
        let stack_bytes = if self.may_be_apart.load(SeqCst) { 256 << 10 } else { 8 << 20 };
        // SAFETY: the session lives for ever.
        if !unsafe { helper::spawn(serve, ptr::from_ref(session).cast_mut().cast(), stack_bytes) } {
            self.thread.store(0, SeqCst);
        }
        // AddressSanitizer holds locks as it sets a thread up, and a `fork` just then would copy them.
        wait_until(STOP_LIMIT, || self.thread.load(SeqCst) != STARTING);
    }

    pub fn begin(&self) {
        self.give(WORK);
    }

    fn give(&self, order: u32) {
        self.order.store(order, SeqCst);
        futex(&self.order, libc::FUTEX_WAKE, 1, None);
    }

    /// Returns once no round is under way. This is async-signal-safe.
    pub fn ask_to_stop(&self) {
        self.give(STOP);
        wait_until(STOP_LIMIT, || !matches!(self.rounds.try_lock(), Err(TryLockError::WouldBlock)));
    }

    /// Returns once the kernel no longer counts the thread.
    pub fn stop(&self) {
        self.give(STOP);
        let is_gone = || match self.thread.load(SeqCst) {
            0 => true,
            STARTING => false,
            thread => session::is_gone(thread),
        };
        if wait_until(STOP_LIMIT, is_gone) {
            self.thread.store(0, SeqCst);
            note_own_descriptors(false);
        }
    }

    /// Starts it again after [`Self::stop`].
    pub fn restart(&self, session: &'static Session) {
        if self.thread.load(SeqCst) == 0 {
            self.start(session);
            self.begin();
        }
    }

    pub fn outlive_main_thread(&self, session: &'static Session) {
        if self.may_be_apart.swap(false, SeqCst) {
            self.stop();
            self.restart(session);
        }
    }

    /// Takes a reading on the calling thread, while no round can be under way.
    pub fn read_series(&self, plan: &Plan) {
        if let Ok(mut rounds) = self.rounds.try_lock() {
            rounds.read_series(plan);
        }
    }

    fn work(&self, session: &Session) -> Option<()> {
        while self.order.load(SeqCst) == WAIT {
            futex(&self.order, libc::FUTEX_WAIT, WAIT, None);
        }
        let mut is_settled = false;
        let mut next_ns = self.rounds.lock().ok()?.first_ns(session.plan);
        loop {
            let sleep_ns = next_ns.saturating_sub(clock::now_ns());
            futex(&self.order, libc::FUTEX_WAIT, WORK, Some(to_timespec(sleep_ns)));
            let mut rounds = self.rounds.lock().ok().filter(|_| self.order.load(SeqCst) == WORK)?;
            if !std::mem::replace(&mut is_settled, true) && self.may_be_apart.load(SeqCst) {
                note_own_descriptors(leave_descriptors());
            }
            next_ns = rounds.run(session)?;
        }
    }
}

extern "C" fn serve(session: *mut c_void) -> *mut c_void {
    helper::begin(NAME);
    // SAFETY: `start` passes the session.
    let session = unsafe { &*session.cast::<Session>() };
    // Behind another library's start routine it is announced like any thread. Its handler could then wait
    // for the file that it is making itself.
    session.threads.leave();
    session.monitor.thread.store(thread_id(), SeqCst);
    guard(|| session.monitor.work(session));
    if session.monitor.order.load(SeqCst) == WORK && session.threads.all().next().is_none() {
        // The program may also have threads for which there was no room.
        let is_alone = has_main_thread_ended() && procfs::thread_count() == Some(2);
        if is_alone && session.monitor.may_be_apart.load(SeqCst) {
            // The first thread has left by the bare system call. Its status would have been the process's.
            // SAFETY: ends the process.
            unsafe { libc::syscall(libc::SYS_exit_group, procfs::main_threads_status()) };
        }
        // It is the last thread, and is about to run the program's exit handlers.
        // SAFETY: zeros are an empty set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), ptr::null_mut()) };
    }
    ptr::null_mut()
}

/// Gives the calling thread an empty table. Linux can since 5.9.
fn leave_descriptors() -> bool {
    // SAFETY: only the new table is affected, and nothing owns a descriptor in that.
    unsafe {
        let is_apart =
            libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0;
        // Whatever takes these numbers would get this thread's complaints.
        for _ in (0..3).filter(|_| is_apart) {
            libc::syscall(libc::SYS_open, c"/".as_ptr(), libc::O_PATH);
        }
        is_apart
    }
}
