//! Waits for the handles that `ncclCommSplit` gives.
//!
//! In a group, or for a nonblocking communicator, RCCL stores the new handle after the call has returned.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use roctap_plugin_api::args;
use roctap_support::thread_id;

use super::Call;
use super::communicators::{self, Member};

/// Only splits that fail later stay for long. Past this many, the oldest is forgotten.
const MAX_PENDING: usize = 1024;

/// A split whose handle has not been seen yet.
struct Pending {
    /// The program's variable for it.
    place: usize,
    key: u64,
}

static PENDING: Mutex<Vec<Pending>> = Mutex::new(Vec::new());
/// Spares the end of every group the lock.
static HAS_PENDING: AtomicBool = AtomicBool::new(false);

fn pending() -> MutexGuard<'static, Vec<Pending>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Follows a split that RCCL has accepted.
pub(super) fn begin(call: Call, parent: Member) {
    const NO_COLOR: i32 = -1;
    // SAFETY: these are the operation's arguments, and it has just stored a handle or null.
    let (color, place, handle) = unsafe {
        let it = call.arguments::<args::ncclCommSplit>();
        (it.color, it.newcomm.addr(), it.newcomm.cast::<usize>().as_ref().copied())
    };
    let key = parent.count_split(color);
    match handle.filter(|_| color != NO_COLOR) {
        None => {}
        Some(0) => {
            let mut pending = pending();
            pending.retain(|it| it.place != place);
            if pending.len() == MAX_PENDING {
                pending.remove(0);
            }
            pending.push(Pending { place, key });
            HAS_PENDING.store(true, Relaxed);
        }
        Some(handle) => communicators::add(handle, key),
    }
}

/// Takes up the handles that have arrived.
pub(super) fn settle() {
    if !HAS_PENDING.load(Relaxed) {
        return;
    }
    let mut pending = pending();
    pending.retain(|split| {
        let handle = read_word(split.place);
        if let Some(handle) = handle.filter(|&it| it != 0 && !communicators::is_known(it)) {
            communicators::add(handle, split.key);
        }
        handle == Some(0)
    });
    HAS_PENDING.store(!pending.is_empty(), Relaxed);
}

/// Through the kernel, since the program may have freed its variable by now.
fn read_word(address: usize) -> Option<usize> {
    let mut word = 0_usize;
    let to = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: size_of::<usize>() };
    let from = libc::iovec { iov_base: address as _, ..to };
    let (call, thread) = (libc::SYS_process_vm_readv, u64::from(thread_id()));
    // SAFETY: `to` describes `word`, and the kernel checks `from`.
    let copied = unsafe { libc::syscall(call, thread, &to, 1_u64, &from, 1_u64, 0_u64) };
    (copied == to.iov_len as i64).then_some(word)
}
