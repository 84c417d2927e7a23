//! One perf event of one thread, behind a descriptor that the program may close at any time.
//!
//! A descriptor is read or closed only after the kernel has confirmed the event's id. Events count
//! user code alone wherever that makes sense, so that root and other users get the same figures.

use std::fmt;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

use libc::{c_int, c_long, syscall};
use roctap_config::measure::{Measurement, PerfEvent};
use roctap_support::{guard, thread_id};

use super::Attributes;

/// No descriptor is taken at or above this number.
const DESCRIPTORS: usize = 1 << 14;

/// The event behind each descriptor, or 0, so that a child can close those of every thread.
static IDS: [AtomicU64; DESCRIPTORS] = [const { AtomicU64::new(0) }; DESCRIPTORS];
static HIGHEST: AtomicI32 = AtomicI32::new(-1);

/// Has the child of a `fork` close the descriptors of every thread. Registering takes a lock, so it
/// cannot wait for the first event.
pub fn watch_forks() {
    static ONCE: Once = Once::new();
    // SAFETY: the handler is async-signal-safe, and glibc forgets it if this library is closed.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_inherited)) });
}

extern "C" fn close_inherited() {
    guard(|| {
        for (number, id) in (0..=HIGHEST.load(Relaxed)).zip(&IDS) {
            Descriptor { number, id: id.load(Relaxed) }.close();
        }
    });
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    Refused(c_int),
    NoDescriptor,
    NoCounter,
}

#[derive(Clone, Copy)]
struct Descriptor {
    number: c_int,
    id: u64,
}

impl Descriptor {
    const NONE: Self = Self { number: -1, id: 0 };

    fn open(event: PerfEvent) -> Result<Self, Failure> {
        let low = Attributes::counting(event).open(0).map_err(Failure::Refused)?;
        let allowed = allowed_numbers();
        // SAFETY: the command takes a number.
        let number = unsafe { syscall(libc::SYS_fcntl, low, libc::F_DUPFD_CLOEXEC, allowed.start) };
        close(low);
        let Some(id) = event_id(number as c_int).filter(|_| allowed.contains(&number)) else {
            close(number);
            return Err(Failure::NoDescriptor);
        };
        IDS[number as usize].store(id, Relaxed);
        HIGHEST.fetch_max(number as c_int, Relaxed);
        Ok(Self { number: number as c_int, id })
    }

    fn is_ours(self) -> bool {
        self.id != 0 && event_id(self.number) == Some(self.id)
    }

    fn count(self) -> Result<u64, Failure> {
        let mut count = 0_u64;
        // SAFETY: the pointer and the length describe `count`.
        let length = unsafe { syscall(libc::SYS_read, self.number, &mut count, size_of::<u64>()) };
        if length > 0 { Ok(count) } else { Err(Failure::NoCounter) }
    }

    fn close(self) {
        if self.is_ours() {
            IDS[self.number as usize].store(0, Relaxed);
            close(self.number.into());
        }
    }
}

/// Clear of the numbers that programs pick or `select` on, and at most a quarter of their limit.
fn allowed_numbers() -> std::ops::Range<c_long> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let limit = limit.rlim_cur.min(4 * DESCRIPTORS as u64) as c_long;
    let first = (limit / 2).min(libc::FD_SETSIZE as c_long);
    first..(first + limit / 4).min(DESCRIPTORS as c_long)
}

/// The id of the perf event behind a descriptor, if it is one.
pub fn event_id(number: c_int) -> Option<u64> {
    const PERF_EVENT_IOC_ID: c_long = 0x8008_2407;
    let mut id = 0_u64;
    // SAFETY: the request writes eight bytes, and any other kind of file refuses it.
    (unsafe { syscall(libc::SYS_ioctl, number, PERF_EVENT_IOC_ID, &mut id) } == 0).then_some(id)
}

fn close(number: c_long) {
    // SAFETY: the callers own the descriptor, or pass -1.
    unsafe { syscall(libc::SYS_close, number) };
}

pub struct Counter {
    measurement: Measurement,
    event: PerfEvent,
    thread: u32,
    number: AtomicI32,
    id: AtomicU64,
    /// What earlier descriptors counted before the program closed them.
    base: AtomicU64,
    last: AtomicU64,
}

impl Counter {
    pub fn open(measurement: Measurement, event: PerfEvent) -> Option<Self> {
        let counter = Self {
            measurement,
            event,
            thread: thread_id(),
            number: Descriptor::NONE.number.into(),
            id: Descriptor::NONE.id.into(),
            base: 0.into(),
            last: 0.into(),
        };
        counter.update();
        counter.is_counting().then_some(counter)
    }

    pub fn is_counting(&self) -> bool {
        self.descriptor().id != 0
    }

    pub fn read(&self) -> u64 {
        if self.is_counting() {
            self.update();
        }
        self.last.load(Relaxed)
    }

    fn descriptor(&self) -> Descriptor {
        Descriptor { number: self.number.load(Relaxed), id: self.id.load(Relaxed) }
    }

    fn use_descriptor(&self, descriptor: Descriptor) -> Descriptor {
        self.number.store(descriptor.number, Relaxed);
        self.id.store(descriptor.id, Relaxed);
        self.base.store(self.last.load(Relaxed), Relaxed);
        descriptor
    }

    fn update(&self) {
        let descriptor = match self.descriptor() {
            descriptor if descriptor.is_ours() => Ok(descriptor),
            // The child of a `vfork` shares this memory, but not the descriptors.
            _ if thread_id() != self.thread => return,
            _ => Descriptor::open(self.event).map(|new| self.use_descriptor(new)),
        };
        match descriptor.and_then(Descriptor::count) {
            Ok(count) => drop(self.last.fetch_max(self.base.load(Relaxed) + count, Relaxed)),
            Err(failure) => {
                self.descriptor().close();
                self.use_descriptor(Descriptor::NONE);
                super::leave_out(self.measurement, Why(failure, self.event));
            }
        }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.descriptor().close();
    }
}

/// The cause and the cure. `strerror` is avoided, as it takes a lock.
struct Why(Failure, PerfEvent);

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Failure::Refused(libc::EACCES | libc::EPERM) => write!(
                f,
                "the kernel forbids it; run `sysctl kernel.perf_event_paranoid={}`, and in a \
                 container allow perf_event_open (--cap-add PERFMON)",
                if self.1.needs_kernel { 1 } else { 2 }
            ),
            Failure::Refused(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL) => f
                .write_str(
                    "this machine has no such event, as is usual in a virtual machine; choose one \
                     that `perf list` shows",
                ),
            Failure::Refused(libc::EMFILE | libc::ENFILE) | Failure::NoDescriptor => f.write_str(
                "each thread needs a file descriptor for it, and too few are left; raise `ulimit -n`",
            ),
            Failure::Refused(libc::EBUSY | libc::ENOSPC) | Failure::NoCounter => f.write_str(
                "the processor has no counter free for it; measure fewer hardware events at once",
            ),
            Failure::Refused(errno) => write!(
                f,
                "perf_event_open fails with errno {errno}; use cpu_time, page_faults or \
                 context_switches, which do not need it"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Seek;
    use std::os::fd::{AsRawFd, FromRawFd};

    use roctap_config::measure::{Source, parse};
    use roctap_support::say;

    use super::*;

    /// `None` only where perf events are forbidden altogether, which is said aloud.
    fn task_clock() -> Option<Counter> {
        let measurement = parse("task-clock").unwrap();
        let Source::Perf(event) = measurement.source() else { unreachable!() };
        match Descriptor::open(event).map(Descriptor::close) {
            Err(failure @ Failure::Refused(libc::EACCES | libc::EPERM | libc::ENOSYS)) => {
                say!("SKIPPED a test of perf events: {}", Why(failure, event));
                None
            }
            _ => Some(Counter::open(measurement, event).unwrap()),
        }
    }

    #[test]
    fn a_descriptor_is_high_and_ends_with_the_counter_or_at_exec() {
        let Some(counter) = task_clock() else { return };
        let descriptor = counter.descriptor();
        assert!(counter.read() < counter.read() && descriptor.number >= 128);
        // SAFETY: the command takes no argument.
        assert_eq!(unsafe { libc::fcntl(descriptor.number, libc::F_GETFD) }, libc::FD_CLOEXEC);
        drop(counter);
        assert!(!descriptor.is_ours());
    }

    #[test]
    fn a_number_that_the_program_reuses_is_left_alone() {
        for is_read in [true, false] {
            let Some(counter) = task_clock() else { return };
            let other = File::open("/proc/self/exe").unwrap();
            let before = counter.read();
            // SAFETY: the test plays the program, which now owns that number.
            let mut reused = unsafe {
                File::from_raw_fd(libc::dup2(other.as_raw_fd(), counter.descriptor().number))
            };
            if is_read {
                let after = counter.read();
                assert!(before <= after && after < counter.read() && counter.is_counting());
            }
            drop(counter);
            assert_eq!(reused.stream_position().unwrap(), 0);
        }
    }

    #[test]
    fn a_child_closes_its_copies_and_the_parent_counts_on() {
        watch_forks();
        let Some(counter) = task_clock() else { return };
        let descriptor = counter.descriptor();
        let mut status = -1;
        // SAFETY: the child makes only system calls.
        unsafe {
            match libc::fork() {
                0 => {
                    let stands_still = counter.read() == counter.read();
                    libc::_exit(c_int::from(descriptor.is_ours() || !stands_still))
                }
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        assert!(status == 0 && descriptor.is_ours() && counter.read() < counter.read());
    }

    #[test]
    fn an_event_that_the_kernel_lacks_is_left_out() {
        let absent = PerfEvent { kind: 1, config: 1 << 20, needs_kernel: false };
        assert!(Counter::open(parse("cycles").unwrap(), absent).is_none());
    }
}
