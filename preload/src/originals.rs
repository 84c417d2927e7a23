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
    find_later(|object| {
        visit(object);
        None::<()>
    });
}

fn find_later<R>(mut ask: impl FnMut(&Object) -> Option<R>) -> Option<R> {
    let mut is_after = false;
    link_map::find_map(|object| {
        if is_after {
            return ask(object);
        }
        is_after = object.contains(here());
        None
    })
}

/// The definition that a call would have reached without this library. This does not allocate.
pub fn address(name: &CStr) -> Option<usize> {
    find_later(|object| object.symbol(name))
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
    link_map::in_object_at(glibc(), |object| object.symbol(name))
}

/// An address inside glibc.
fn glibc() -> usize {
    libc::gnu_get_libc_version as *const () as usize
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
        // Before 2.34, its threads are in a library of their own.
        let is_glibc =
            |it: &Object| it.contains(glibc()) || it.path.to_bytes().ends_with(b"/libpthread.so.0");
        let later = find_later(|it| Some((it.symbol(self.name)?, is_glibc(it))));
        let (address, is_glibcs) =
            later.unwrap_or_else(|| (in_glibc(self.name).unwrap_or(0), true));
        self.is_glibcs.store(is_glibcs, Relaxed);
        self.address.store(address, Release);
    }
}
