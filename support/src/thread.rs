//! The process's threads: their ids, their ends, and a value for each.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

/// The kernel's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: `gettid` takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Whether the main thread has called `pthread_exit`, which takes the process's link to its program
/// away. With no `/proc` it cannot tell, and gives `false`. This is async-signal-safe.
pub fn has_main_thread_ended() -> bool {
    !is_link(c"/proc/self/exe") && is_link(c"/proc/self")
}

pub(crate) fn is_link(path: &CStr) -> bool {
    // SAFETY: the path is NUL-terminated, and the kernel writes at most one byte.
    unsafe { libc::syscall(libc::SYS_readlink, path.as_ptr(), &mut 0u8, 1) > 0 }
}

/// A word for each thread, with a destructor. Unlike a thread-local variable in a library, it is read
/// without `malloc`, and its destructor is registered without the loader's lock.
pub struct ThreadKey(OnceLock<Option<libc::pthread_key_t>>);

impl ThreadKey {
    /// One that does nothing until it is created.
    #[allow(clippy::new_without_default, reason = "it is for a static")]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Has `destructor` run for each thread that ends with a value other than null. Gives `false` if
    /// the process has no key left. Only the first call counts.
    ///
    /// # Safety
    /// `destructor` takes any value that is set, and its library is never unloaded.
    pub unsafe fn create(&self, destructor: unsafe extern "C" fn(*mut c_void)) -> bool {
        let create = || {
            let mut key = 0;
            // SAFETY: `key` is valid for writing, and the caller vouches for the destructor.
            (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
        };
        self.0.get_or_init(create).is_some()
    }

    /// The calling thread's value, which starts as null. `None` if the key was not created.
    #[inline]
    pub fn get(&self) -> Option<*mut c_void> {
        // SAFETY: the key exists.
        (*self.0.get()?).map(|key| unsafe { libc::pthread_getspecific(key) })
    }

    /// Sets the calling thread's value.
    pub fn set(&self, value: *mut c_void) {
        if let Some(&Some(key)) = self.0.get() {
            // SAFETY: the key exists.
            unsafe { libc::pthread_setspecific(key, value.cast_const()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[test]
    fn each_threads_value_reaches_the_destructor() {
        static KEY: ThreadKey = ThreadKey::new();
        static SUM: AtomicUsize = AtomicUsize::new(0);
        extern "C" fn add(value: *mut c_void) {
            SUM.fetch_add(value.addr(), SeqCst);
        }
        KEY.set(ptr::dangling_mut());
        assert_eq!(KEY.get(), None);
        // SAFETY: the destructor follows no pointer.
        assert!(unsafe { KEY.create(add) });
        for value in [1, 0, 10] {
            std::thread::spawn(move || KEY.set(ptr::without_provenance_mut(value))).join().unwrap();
        }
        assert_eq!((KEY.get(), SUM.load(SeqCst)), (Some(ptr::null_mut()), 11));
    }
}
