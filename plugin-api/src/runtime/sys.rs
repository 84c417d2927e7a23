//! The few calls into glibc that the crate makes, declared here so that it has no dependency.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::ptr;

const AT_ENTRY: u64 = 9;
const CANCEL_DISABLE: c_int = 1;
const CLOCK_BOOTTIME: c_int = 7;
const EFAULT: c_int = 14;
const PIPE_BUF: usize = 4096;
const PR_SET_TIMERSLACK: c_int = 29;
const PR_GET_TIMERSLACK: c_int = 30;
const PR_MCE_KILL: c_int = 33;
const PR_MCE_KILL_GET: c_int = 34;
const PR_MCE_KILL_SET: c_long = 1;
const RTLD_LAZY_NOLOAD: c_int = 1 | 4;
const SIG_BLOCK: c_int = 0;
const SIG_SETMASK: c_int = 2;
pub const SIGPIPE: Signals = signals(&[13]);
const SYS_GETTID: c_long = 186;

/// A bit for each signal.
pub type Signals = u64;
/// `sigset_t`, of which Linux uses the first word.
type SignalSet = [Signals; 16];
/// `struct iovec`: an address and a length.
type Span = [usize; 2];
/// `struct timespec`: seconds and nanoseconds.
type Time = [u64; 2];
/// `Dl_info`, which starts with an object's path and base address.
type ObjectInfo = [*const c_char; 4];
type ForkHandler = Option<extern "C" fn()>;

unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
    safe fn clock_gettime(clock: c_int, time: &mut Time) -> c_int;
    safe fn dladdr(address: usize, info: &mut ObjectInfo) -> c_int;
    safe fn dlerror() -> *const c_char;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> usize;
    safe fn getauxval(kind: u64) -> usize;
    fn prctl(option: c_int, ...) -> c_int;
    fn process_vm_readv(pid: u32, to: &Span, _: usize, from: &Span, _: usize, _: usize) -> isize;
    safe fn pthread_atfork(before: ForkHandler, parent: ForkHandler, child: ForkHandler) -> c_int;
    safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
    safe fn pthread_sigmask(how: c_int, set: &SignalSet, previous: &mut SignalSet) -> c_int;
    fn sigtimedwait(set: &SignalSet, info: *mut c_void, limit: &Time) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
    fn write(file: c_int, bytes: *const c_void, count: usize) -> isize;
}

/// Keeps `errno`, and holds back a request to cancel the thread, which would abort in Rust code.
#[inline]
pub fn unnoticed<R>(body: impl FnOnce() -> R) -> R {
    let (errno, mut cancel_state) = (__errno_location(), 0);
    // SAFETY: the address is the calling thread's `errno`.
    let before = unsafe { *errno };
    pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state);
    let result = body();
    pthread_setcancelstate(cancel_state, &mut cancel_state);
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

pub fn boot_time_ns() -> u64 {
    let mut now = [0; 2];
    clock_gettime(CLOCK_BOOTTIME, &mut now);
    now[0] * 1_000_000_000 + now[1]
}

pub fn thread_id() -> u64 {
    // SAFETY: `gettid` takes no argument and cannot fail.
    unsafe { syscall(SYS_GETTID) as u64 }
}

pub fn in_forked_child(handler: extern "C" fn()) {
    pthread_atfork(None, None, Some(handler));
}

/// A property of one thread, which its threads and children inherit, and keep through `exec`.
#[derive(Clone, Copy)]
pub enum Attribute {
    TimerSlack,
    MemoryFaultPolicy,
}

impl Attribute {
    /// Negative if the kernel refuses.
    pub fn get(self) -> c_int {
        match self {
            Self::TimerSlack => control(PR_GET_TIMERSLACK, [0, 0]),
            Self::MemoryFaultPolicy => control(PR_MCE_KILL_GET, [0, 0]),
        }
    }

    pub fn set(self, value: c_int) {
        match self {
            Self::TimerSlack => control(PR_SET_TIMERSLACK, [value.into(), 0]),
            Self::MemoryFaultPolicy => control(PR_MCE_KILL, [PR_MCE_KILL_SET, value.into()]),
        };
    }
}

fn control(option: c_int, [first, second]: [c_long; 2]) -> c_int {
    // SAFETY: the options that are used take numbers, and no pointer.
    unsafe { prctl(option, first, second, 0 as c_long, 0 as c_long) }
}

pub const fn signals(numbers: &[u32]) -> Signals {
    match numbers {
        [] => 0,
        [number, rest @ ..] => 1 << (*number - 1) | signals(rest),
    }
}

fn signal_set(signals: Signals) -> SignalSet {
    let mut set = [0; 16];
    set[0] = signals;
    set
}

/// Adds to this thread's blocked signals, and returns those that were blocked before.
pub fn block(signals: Signals) -> Signals {
    let mut before = signal_set(0);
    pthread_sigmask(SIG_BLOCK, &signal_set(signals), &mut before);
    before[0]
}

pub fn block_only(signals: Signals) {
    pthread_sigmask(SIG_SETMASK, &signal_set(signals), &mut signal_set(0));
}

pub fn discard_pending(signal: Signals) {
    // SAFETY: the signal's details are not asked for.
    unsafe { sigtimedwait(&signal_set(signal), ptr::null_mut(), &[0; 2]) };
}

/// Writes to stderr with no lock, and with no `SIGPIPE` for the program if nobody is reading.
pub fn write_to_stderr(mut bytes: &[u8]) {
    let before = block(SIGPIPE);
    while !bytes.is_empty() {
        // SAFETY: the pointer and the length describe `bytes`.
        match unsafe { write(2, bytes.as_ptr().cast(), bytes.len()) } {
            written @ 1.. => bytes = &bytes[written as usize..],
            _ => match io::Error::last_os_error().kind() {
                ErrorKind::Interrupted => {}
                ErrorKind::BrokenPipe => {
                    discard_pending(SIGPIPE);
                    break;
                }
                _ => break,
            },
        }
    }
    block_only(before);
}

/// Copies from any address of this process, and says whether all of it was readable.
///
/// # Safety
/// `to` is valid for writing `count` bytes.
pub unsafe fn read_memory(from: usize, to: *mut u8, count: usize) -> bool {
    let (local, remote) = ([to.expose_provenance(), count], [from, count]);
    // SAFETY: the caller vouches for the destination, and the kernel checks the source.
    unsafe {
        match process_vm_readv(std::process::id(), &local, 1, &remote, 1, 0) {
            // Some containers forbid that call.
            -1 if *__errno_location() != EFAULT => read_through_pipe(from, to, count).is_some(),
            copied => copied as usize == count,
        }
    }
}

/// # Safety
/// As for [`read_memory`].
unsafe fn read_through_pipe(from: usize, to: *mut u8, count: usize) -> Option<()> {
    let ((mut reader, writer), mut piece) = (io::pipe().ok()?, [0; PIPE_BUF]);
    for done in (0..count).step_by(PIPE_BUF) {
        let piece = &mut piece[..PIPE_BUF.min(count - done)];
        let source = ptr::with_exposed_provenance(from.checked_add(done)?);
        // SAFETY: the kernel checks the source, and the piece ends within the destination.
        unsafe {
            (write(writer.as_raw_fd(), source, piece.len()) == piece.len() as isize)
                .then_some(())?;
            reader.read_exact(piece).ok()?;
            to.add(done).copy_from_nonoverlapping(piece.as_ptr(), piece.len());
        }
    }
    Some(())
}

fn object_at(address: usize) -> ObjectInfo {
    let mut info = [ptr::null(); 4];
    dladdr(address, &mut info);
    info
}

/// Whether two addresses are in one library, which is not the program itself.
pub fn share_a_library(one: usize, other: usize) -> bool {
    let [one, other, program] = [one, other, getauxval(AT_ENTRY)].map(|at| object_at(at)[1]);
    one == other && one != program
}

/// A library that is loaded, and now stays so.
pub struct Library(*mut c_void);

impl Library {
    /// The program's global scope.
    pub const GLOBAL: Self = Self(ptr::null_mut());

    /// The one that holds `address`, or else the program's global scope.
    pub fn at(address: usize) -> Self {
        // SAFETY: the path is null or the loader's own, and `RTLD_NOLOAD` brings in no new code.
        Self(unsafe { dlopen(object_at(address)[0], RTLD_LAZY_NOLOAD) })
    }

    /// # Safety
    /// `F` is the type of a pointer to the function `name`.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the handle is the loader's or null, and the name is NUL-terminated.
        let address = unsafe { dlsym(self.0, name.as_ptr()) };
        // Keeps the program from finding our error when it next asks.
        dlerror();
        // SAFETY: the caller vouches for the type.
        (address != 0).then(|| unsafe { std::mem::transmute_copy(&address) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    unsafe extern "C" {
        fn mprotect(address: usize, length: usize, protection: c_int) -> c_int;
    }

    #[test]
    fn both_ways_of_reading_stop_at_an_unreadable_page() {
        #[repr(align(4096))]
        struct Pages([u8; 4 * 4096]);
        let pages = Box::leak(Box::new(Pages(std::array::from_fn(|i| (i % 251) as u8))));
        let (start, readable) = (pages.0.as_ptr().expose_provenance(), 3 * 4096);
        // SAFETY: the last page is leaked, and never used again.
        assert_eq!(unsafe { mprotect(start + readable, 4096, 0) }, 0);
        for (offset, count) in [(0, readable), (7, 9000), (readable - 1, 1), (readable - 1, 2)] {
            let (mut direct, mut piped) = (vec![0; count], vec![0; count]);
            // SAFETY: each destination has that many bytes.
            let read = unsafe {
                let by_pipe = read_through_pipe(start + offset, piped.as_mut_ptr(), count);
                [read_memory(start + offset, direct.as_mut_ptr(), count), by_pipe.is_some()]
            };
            assert_eq!(read, [offset + count <= readable; 2]);
            let expected = Vec::from_iter((offset..offset + count).map(|i| (i % 251) as u8));
            assert!(!read[0] || direct == expected && piped == expected);
        }
    }
}
