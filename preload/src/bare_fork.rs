//! What `_Fork` does, for a glibc older than 2.34: a `fork` that takes no lock and runs no handler.

use std::ffi::{c_int, c_long};
use std::ptr;

use libc::{CLONE_CHILD_CLEARTID, CLONE_CHILD_SETTID, SIGCHLD, syscall};

/// Where glibc keeps the calling thread's id. A kernel without `CONFIG_CHECKPOINT_RESTORE` does not tell.
fn thread_id_word() -> Option<*mut c_int> {
    let mut word = ptr::null_mut::<c_int>();
    // SAFETY: the kernel writes one pointer.
    let status =
        unsafe { syscall(libc::SYS_prctl, libc::PR_GET_TID_ADDRESS as c_long, &raw mut word) };
    (status == 0 && !word.is_null()).then_some(word)
}

/// The function, if it can work here.
pub fn find() -> Option<extern "C" fn() -> c_int> {
    thread_id_word().map(|_| fork as _)
}

extern "C" fn fork() -> c_int {
    let word = thread_id_word().unwrap_or(ptr::null_mut());
    let flags = (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD) as c_long;
    let (mut robust, mut bytes) = (ptr::null_mut::<usize>(), 0_usize);
    // SAFETY: the child gets a copy of the memory, with its own id in glibc's word. The head of the
    // list of robust mutexes starts with a pointer, which leads back to it if the list is empty.
    unsafe {
        syscall(libc::SYS_get_robust_list, 0_usize, &raw mut robust, &raw mut bytes);
        let child = syscall(libc::SYS_clone, flags, 0_usize, 0_usize, word, 0_usize);
        // The child owns none of its parent's mutexes, and the kernel has forgotten its list.
        if child == 0 && !robust.is_null() {
            *robust = robust as usize;
            syscall(libc::SYS_set_robust_list, robust, bytes);
        }
        child as c_int
    }
}
