//! A Kokkos tool that stands in front of the user's, if there is one.
//!
//! Kokkos opens one library and looks each callback up with `dlsym`, which is ours. So nothing is
//! exported: the lookup is answered with a hook that also calls what it would have found, and callbacks
//! that are of no use here are left alone. With no tool of the user's, the library is this one.

mod fences;
mod hooks;
mod marking;
mod sections;
pub mod variables;

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use roctap_support::guard;

/// What the names of Kokkos's callbacks start with.
pub const PREFIX: &str = "kokkosp_";

/// What `dlsym` is to give for a callback in that library, where it has `found` this.
///
/// # Safety
/// `name` is a string.
pub unsafe fn look_up(
    library: *mut c_void,
    name: *const c_char,
    found: *mut c_void,
) -> *mut c_void {
    /// The one that Kokkos has opened. Any other is a tool that the user's passes its calls on to.
    static FIRST: AtomicUsize = AtomicUsize::new(0);
    let hook = || {
        let first = FIRST.compare_exchange(0, library.addr(), Relaxed, Relaxed);
        let is_first = first.err().is_none_or(|first| first == library.addr());
        (is_first && super::is_on(c"frameworks.kokkos")).then_some(())?;
        marking::prepare();
        // SAFETY: the caller vouches for the name. `dlerror` forgets a failure that is none now.
        unsafe { hooks::in_front_of(CStr::from_ptr(name), found).inspect(|_| _ = libc::dlerror()) }
    };
    guard(hook).flatten().unwrap_or(found)
}
