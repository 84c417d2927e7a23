//! Finds the definition that an interposed function hides, in libc or in a later preload.

use std::ffi::{CStr, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::keeping_errno;

const UNKNOWN: usize = 1;

/// What a signal handler may call, as a sampler's does, before this library's constructors have run.
/// The first use of any function finds all of these, since a handler cannot call `dlsym`.
static EARLY: [Next; 6] = [
    Next::new(c"open"),
    Next::new(c"open64"),
    Next::new(c"mmap"),
    Next::new(c"mmap64"),
    Next::new(c"ioctl"),
    Next::new(c"statx"),
];

/// The cached address of one libc function.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
    /// The thread that is looking it up, or 0.
    searcher: AtomicU32,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(UNKNOWN), searcher: AtomicU32::new(0) }
    }

    /// Null if there is no such function, or if the search for it has led back here, as it can
    /// through an allocator that calls `mmap`.
    pub fn get(&self) -> *mut c_void {
        match self.address.load(Relaxed) {
            UNKNOWN => keeping_errno(|| self.first_use()),
            address => address as _,
        }
    }

    #[cold]
    fn first_use(&self) -> *mut c_void {
        EARLY.iter().for_each(|early| _ = early.search());
        let finder = EARLY.iter().find(|early| early.name == self.name).unwrap_or(self);
        let address = finder.search();
        if !address.is_null() {
            self.address.store(address as usize, Relaxed);
        }
        address
    }

    fn search(&self) -> *mut c_void {
        if self.address.load(Relaxed) != UNKNOWN {
            return self.address.load(Relaxed) as _;
        }
        let me = roctap_support::thread_id();
        if self.searcher.compare_exchange(0, me, Relaxed, Relaxed) == Err(me) {
            return std::ptr::null_mut();
        }
        let address = lookup(libc::RTLD_NEXT, self.name);
        self.address.store(address as usize, Relaxed);
        address
    }
}

/// Finds a function of `library`, which may come and go, and which `RTLD_NEXT` misses if it was
/// opened with `RTLD_LOCAL`, as Python does. Returns null if there is none.
pub fn in_library(library: &CStr, name: &CStr) -> *mut c_void {
    let mut address = lookup(libc::RTLD_NEXT, name);
    if address.is_null() {
        // SAFETY: `RTLD_NOLOAD` runs no code, and the library stays loaded for its own users.
        unsafe {
            let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if !handle.is_null() {
                address = lookup(handle, name);
                libc::dlclose(handle);
            }
        }
    }
    address
}

fn lookup(handle: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: the handle is valid and the name is a C string.
    let address = unsafe { libc::dlsym(handle, name.as_ptr()) };
    if address.is_null() {
        // SAFETY: `dlerror` has no requirements. The program must not find our failure there.
        unsafe { libc::dlerror() };
    }
    address
}
