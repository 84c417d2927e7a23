//! Finds the definitions that this library's exports stand in front of.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use roctap_support::link_map::{self, Object};

/// An address inside this library.
fn here() -> usize {
    here as *const () as usize
}

/// Visits the libraries after this one in load order.
///
/// The first is the next preloaded library if there is one. They include those that were opened
/// `RTLD_LOCAL`, which `RTLD_NEXT` would miss.
pub fn for_each_later(mut visit: impl FnMut(&Object)) {
    let mut is_after = false;
    link_map::for_each(|object| {
        if is_after {
            visit(object);
        }
        is_after |= object.contains(here());
    });
}

/// The definition that a call would have reached without this library. This does not allocate.
pub fn address(name: &CStr) -> Option<usize> {
    let mut found = None;
    for_each_later(|object| found = found.or_else(|| object.symbol(name)));
    found
}

/// This library's own definition of `name`.
pub fn own(name: &CStr) -> Option<usize> {
    link_map::in_object_at(here(), |object| object.symbol(name))
}

/// As [`address`], for a function that glibc defines only as a placeholder.
pub fn unless_in_glibc(name: &CStr) -> Option<usize> {
    address(name).filter(|&found| Some(found) != in_glibc(name))
}

/// Whether the program's calls of `malloc` go straight to glibc.
pub fn is_malloc_glibcs() -> bool {
    link_map::find(c"malloc") == in_glibc(c"malloc")
}

fn in_glibc(name: &CStr) -> Option<usize> {
    link_map::in_object_at(libc::gnu_get_libc_version as *const () as usize, |it| it.symbol(name))
}

/// The [`address`] of a function that glibc has, which is looked up once.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
    is_glibcs: AtomicBool,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0), is_glibcs: AtomicBool::new(false) }
    }

    pub fn address(&self) -> usize {
        if self.address.load(Acquire) == 0 {
            self.find();
        }
        self.address.load(Relaxed)
    }

    /// The same with no test, and so zero until [`Self::address`] has been called.
    #[inline(always)]
    pub fn known(&self) -> usize {
        self.address.load(Relaxed)
    }

    /// Whether no other library comes between.
    pub fn is_glibcs(&self) -> bool {
        self.address() != 0 && self.is_glibcs.load(Relaxed)
    }

    #[cold]
    fn find(&self) {
        let glibcs = in_glibc(self.name);
        let found = address(self.name).or(glibcs);
        self.is_glibcs.store(found == glibcs, Relaxed);
        self.address.store(found.unwrap_or(0), Release);
    }
}
