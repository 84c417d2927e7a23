//! Finds the definitions that this library's exports stand in front of.

use std::ffi::CStr;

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
