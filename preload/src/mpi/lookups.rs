//! Finds what a name of MPI's would have meant without us, for a call and for `dlsym`.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::hint::black_box;

use roctap_support::{guard, link_map};

use crate::loader::{Dlsym, next_dlsym};
use crate::originals;

/// The definition that a call is meant for.
pub struct Definition {
    pub address: usize,
    /// Whether that holds for any caller. It does not among libraries opened `RTLD_LOCAL`, such as
    /// a real MPI and a solver's serial stand-in for one.
    pub is_everyones: bool,
}

impl Definition {
    pub fn of(name: &CStr, caller: usize) -> Option<Self> {
        let (mut first, mut count) = (None, 0);
        originals::for_each_later(|object| {
            let found = object.symbol(name);
            (first, count) = (first.or(found), count + usize::from(found.is_some()));
        });
        // The loader is asked only where there is a choice, since that takes its lock.
        Some(match if count > 1 { look_up(libc::RTLD_NEXT, name) } else { Some(first?) } {
            Some(address) => Self { address, is_everyones: true },
            None => Self { address: among_needs_of(caller, name).or(first)?, is_everyones: false },
        })
    }
}

/// This leaves no message for `dlerror`.
fn look_up(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is valid, and the name is a string.
    let found = unsafe { (next_dlsym()(handle, name.as_ptr()), libc::dlerror()).0 };
    (!found.is_null()).then_some(found as usize)
}

/// The definition in the library at `caller`, or in those that it needs.
fn among_needs_of(caller: usize, name: &CStr) -> Option<usize> {
    let path = link_map::in_object_at(caller, |object| Some(object.path.to_owned()));
    let path = path.filter(|path| !path.is_empty())?;
    // SAFETY: the library is running, so this only counts one more use of it for a while.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let found = look_up((!handle.is_null()).then_some(handle)?, name);
        libc::dlclose(handle);
        found.filter(|&found| Some(found) != originals::own(name))
    }
}

/// What stands in for `dlsym`, given a name that we export. This does not allocate.
pub fn choose(handle: *mut c_void, name: &CStr) -> Dlsym {
    if handle != libc::RTLD_NEXT {
        return with_caller;
    }
    let ours = originals::own(name);
    match link_map::find_map(|object| object.symbol(name).filter(|&it| Some(it) != ours)) {
        Some(_) => next_dlsym(),
        None => past_us,
    }
}

/// Where this fails, it leaves the message that the program expects from `dlerror`.
unsafe extern "C" fn past_us(_: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the name is the program's own. The call must not become a jump.
    black_box(unsafe { next_dlsym()(libc::RTLD_NEXT, name) })
}

#[unsafe(naked)]
unsafe extern "C" fn with_caller(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(".cfi_startproc", "mov rdx, [rsp]", "jmp {}", ".cfi_endproc", sym substitute)
}

/// Gives our export for MPI's, and nothing where only we have one.
unsafe extern "C" fn substitute(handle: *mut c_void, name: *const c_char, caller: usize) -> usize {
    // SAFETY: the arguments are the program's own, and the name has been seen to be a string.
    let (found, text) = unsafe { (next_dlsym()(handle, name) as usize, CStr::from_ptr(name)) };
    let choose = || {
        let ours = originals::own(text)?;
        if found != ours {
            return Some(if Some(found) == originals::address(text) { ours } else { found });
        }
        let local = || among_needs_of(caller, text).filter(|_| handle == libc::RTLD_DEFAULT);
        originals::address(text)?;
        look_up(libc::RTLD_NEXT, text).or_else(local).map(|_| ours)
    };
    // SAFETY: as above.
    guard(choose).unwrap_or(Some(found)).unwrap_or_else(|| unsafe { past_us(handle, name) } as _)
}
