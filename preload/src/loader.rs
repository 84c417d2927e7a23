//! Makes a runtime function that is looked up by name lead to our export, and keeps it loaded.
//!
//! glibc's `dlsym` takes its scope from its return address, so a lookup that does not concern us
//! must reach it by a jump, with the program's return address still on the stack.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use roctap_plugin_api::program::{ROCTAP_PROGRAM_UNLOAD, roctap_program_event_t};
use roctap_support::{guard, link_map};

use crate::frameworks::kokkos;
use crate::{binding, ending, listeners, mpi, originals};

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The functions that only lead to a runtime's.
const RUNTIME_PREFIXES: &[&str] = &["hip", "__hip", "_Z24hip", "nccl", "msccl"];
/// The functions that work with no other library.
const BUILT_IN_PREFIXES: &[&str] = &["roctx", "roctap_region_", "timemory_"];

fn has_prefix(name: &CStr, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.to_bytes().starts_with(prefix.as_bytes()))
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {choose}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "jmp rax",
        ".cfi_endproc",
        choose = sym choose,
    )
}

/// Allocators call `dlsym` as they start, so nothing on the way to glibc's may allocate.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> Dlsym {
    if ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle) {
        mpi::weak::withdraw_from_new();
    }
    // SAFETY: the caller passes null or a string.
    if unsafe { mpi::may_be_named(name) } {
        // SAFETY: as above.
        let name = unsafe { CStr::from_ptr(name) };
        if originals::own(name).is_some() {
            return mpi::lookups::choose(handle, name);
        }
    } else if handle != libc::RTLD_NEXT && !name.is_null() {
        // SAFETY: as above.
        let name = unsafe { CStr::from_ptr(name) };
        let is_traced = has_prefix(name, RUNTIME_PREFIXES) || has_prefix(name, BUILT_IN_PREFIXES);
        if is_traced && originals::own(name).is_some() {
            return substitute;
        }
        if handle != libc::RTLD_DEFAULT && has_prefix(name, &[kokkos::PREFIX]) {
            return for_kokkos;
        }
    }
    next_dlsym()
}

pub fn next_dlsym() -> Dlsym {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    if ADDRESS.load(Relaxed) == 0 {
        // A sanitizer calls `dlsym` before its other hooks work, which rules out the link map.
        // SAFETY: both strings are NUL-terminated, and glibc has had this version from the start.
        let next =
            unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        ADDRESS.store(
            if next.is_null() { not_found as *const () as usize } else { next as usize },
            Relaxed,
        );
    }
    // SAFETY: either function can be called as `dlsym`.
    unsafe { std::mem::transmute::<usize, Dlsym>(ADDRESS.load(Relaxed)) }
}

extern "C" fn not_found() -> *mut c_void {
    std::ptr::null_mut()
}

unsafe extern "C" fn for_kokkos(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are the program's own, and `choose` has seen that the name is a string.
    unsafe { kokkos::look_up(handle, name, next_dlsym()(handle, name)) }
}

unsafe extern "C" fn substitute(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are the program's own, and `choose` has seen that the name is a string.
    let (found, text) = unsafe { (next_dlsym()(handle, name), CStr::from_ptr(name)) };
    let Some((ours, original)) = guard(|| (originals::own(text), originals::address(text))) else {
        return found;
    };
    match (ours, original) {
        (Some(ours), Some(original)) if found as usize == original => ours as *mut c_void,
        // A program that probes for a runtime must not find one in us. This lookup fails, and
        // leaves the message that it expects from `dlerror`.
        (Some(ours), None) if found as usize == ours && has_prefix(text, RUNTIME_PREFIXES) => {
            // SAFETY: as above.
            std::hint::black_box(unsafe { next_dlsym()(libc::RTLD_NEXT, name) })
        }
        _ => found,
    }
}

/// Our tables point into the runtimes for good. They are pinned only now, because that takes the
/// loader's lock, which a first call from another thread may be unable to get.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    let next = guard(|| {
        // At exit nothing is unloaded, and opening a library would run its constructors again.
        if !ending::is_ending() {
            binding::pin_runtimes();
            mpi::pin();
        }
        originals::address(c"dlclose")
    });
    let unloads = link_map::unloads();
    // SAFETY: the address is the next `dlclose`, and the handle is the program's own.
    let result = next.flatten().map_or(0, |next| unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void) -> c_int>(next)(handle)
    });
    if link_map::unloads() != unloads {
        listeners::tell(|| Some(roctap_program_event_t::new(ROCTAP_PROGRAM_UNLOAD)));
    }
    result
}
