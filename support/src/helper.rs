//! Makes roctap's own threads.
//!
//! They are plain pthreads, because a Rust thread takes the loader's lock as it starts, and so would
//! not run until a `dlopen` in the thread that needs it had returned.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{link_map, signals, with_signals_blocked};

/// No program asks for such a guard, which glibc rounds up. So it tells the preload whose a thread is.
const GUARD_BYTES: usize = 4096 - 33;

/// glibc takes this out of each thread's stack, and it may be megabytes.
static THREAD_LOCAL_BYTES: AtomicUsize = AtomicUsize::new(0);

/// That share is fixed as the program starts, and later the child of a `fork` may find the loader locked.
#[used]
#[unsafe(link_section = ".init_array")]
static MEASURE: extern "C" fn() = {
    extern "C" fn measure() {
        thread_local_bytes();
    }
    measure
};

fn thread_local_bytes() -> usize {
    if THREAD_LOCAL_BYTES.load(Relaxed) == 0 {
        let mut bytes = 1;
        link_map::for_each(|object| bytes += object.thread_local_bytes());
        THREAD_LOCAL_BYTES.store(bytes.next_multiple_of(4096), Relaxed);
    }
    THREAD_LOCAL_BYTES.load(Relaxed)
}

/// Starts a detached thread that takes no signal, and has `stack_bytes` to use. Gives `false` if it cannot.
///
/// # Safety
/// `routine` may be called with `argument` for as long as the process lives.
pub unsafe fn spawn(
    routine: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
    stack_bytes: usize,
) -> bool {
    let (mut thread, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialized first, and the caller vouches for the rest.
    with_signals_blocked(|| unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstacksize(attributes, stack_bytes + thread_local_bytes());
        libc::pthread_attr_setguardsize(attributes, GUARD_BYTES);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        let error = libc::pthread_create(thread.as_mut_ptr(), attributes, routine, argument);
        libc::pthread_attr_destroy(attributes);
        error == 0
    })
}

/// For the start of a routine. Its maker may have had glibc's signal for `setuid` blocked, for which
/// the program would then wait in vain.
pub fn begin(name: &CStr) {
    // SAFETY: the name is NUL-terminated.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    signals::change(libc::SIG_UNBLOCK, signals::bit(signals::SAMPLING));
}

/// Whether these are the attributes that [`spawn`] gives to `pthread_create`, in any of our libraries.
///
/// # Safety
/// They are null or initialized.
pub unsafe fn is_ours(attributes: *const libc::pthread_attr_t) -> bool {
    let mut bytes = 0;
    // SAFETY: the caller vouches for them.
    !attributes.is_null()
        && unsafe { libc::pthread_attr_getguardsize(attributes, &mut bytes) } == 0
        && bytes == GUARD_BYTES
}
