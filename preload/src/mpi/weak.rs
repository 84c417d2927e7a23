//! Makes a weak reference null again where only we define its MPI function.
//!
//! A program tests such a reference to learn whether there is an MPI, and mpi4py to learn whether
//! it has the functions of MPI 4. The loader fills it with our export, and offers no way to decline.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use roctap_support::{guard, link_map};

use crate::originals;

/// The loader's two counts at the last look, or zeros before the first.
static COUNTS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; _];
/// How many objects there were then.
static SEEN: AtomicUsize = AtomicUsize::new(0);

/// Looks at every loaded object.
pub fn withdraw_from_all() {
    withdraw(0, link_map::loads_and_unloads());
}

/// Looks at what has been loaded since, for a program that is about to use what it has opened.
/// This does not allocate.
pub fn withdraw_from_new() {
    let [loads, unloads] = COUNTS.each_ref().map(|count| count.load(Relaxed));
    if loads != 0
        && let now = link_map::loads_and_unloads()
        && now[0] != loads
    {
        guard(|| withdraw(if now[1] == unloads { SEEN.load(Relaxed) } else { 0 }, now));
    }
}

fn withdraw(skipped: usize, counts: [u64; 2]) {
    let mut position = 0;
    link_map::for_each(|object| {
        position += 1;
        if position > skipped {
            // SAFETY: the name is a string.
            let is_mpis = |name: &CStr| unsafe { super::may_be_named(name.as_ptr()) };
            object.for_each_weak_import(is_mpis, |name, word| {
                // SAFETY: the word is in the object, which stays mapped meanwhile.
                let holds = |address| unsafe { word.read_unaligned() } == address;
                if originals::own(name).is_some_and(holds) && originals::address(name).is_none() {
                    clear(word);
                }
            });
        }
    });
    SEEN.store(position, Relaxed);
    COUNTS.iter().zip(counts).for_each(|(last, now)| last.store(now, Relaxed));
}

/// The word's page may be read-only, and another thread's `dlopen` may be about to make it so. The
/// kernel writes to it either way.
fn clear(word: *const usize) {
    let (path, flags) = (c"/proc/thread-self/mem".as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
    // SAFETY: the word holds a reference that may be null, and the descriptor is our own. These are
    // direct system calls, since a library that wraps the others may not have started.
    unsafe {
        let file = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags);
        if file >= 0 {
            libc::syscall(libc::SYS_pwrite64, file, &0usize, size_of::<usize>(), word);
            libc::syscall(libc::SYS_close, file);
        }
    }
}
