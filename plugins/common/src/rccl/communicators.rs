//! What each of the program's handles stands for.

use std::ffi::{CStr, c_int};
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use roctap_plugin_api::args;
use roctap_plugin_api::operations::index;
use roctap_recording::job::{Communicator, JobRecord, Library};
use roctap_support::trie::{Trie, mix};
use roctap_support::{clock_ns, link_map, thread_id};

use super::{Call, splits, write};

/// MPI's ids are below this.
const FIRST_ID: u64 = 0x8000_0000;

/// A handle, which RCCL may give to one communicator after another. It lets only one thread at a
/// time use a communicator.
#[derive(Default)]
struct Handle {
    address: usize,
    /// Zero while the handle stands for nothing that is known.
    key: AtomicU64,
    /// Zero until the communicator's record has been written.
    id: AtomicU64,
    rank: AtomicU32,
    size: AtomicU32,
    collectives: AtomicU64,
    splits: AtomicU64,
}

static HANDLES: Trie<Handle> = Trie::new();

/// One rank of a communicator that the recording has.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub id: u64,
    pub rank: u32,
    pub size: u32,
    handle: &'static Handle,
}

impl Member {
    /// The number of its next collective.
    pub fn count_collective(self) -> u64 {
        self.handle.collectives.fetch_add(1, Relaxed)
    }

    /// The key of what its next split gives to this colour. Every member takes part in every split.
    pub fn count_split(self, color: i32) -> u64 {
        let number = self.handle.splits.fetch_add(1, Relaxed);
        key_of([self.handle.key.load(Relaxed), number, color as u64])
    }
}

/// A hash that is never zero.
fn key_of(words: impl IntoIterator<Item = u64>) -> u64 {
    let seed = u64::from_le_bytes(*b"RCCL key");
    words.into_iter().fold(seed, |hash, word| mix(hash ^ word).wrapping_add(seed)).max(1)
}

/// A key that no other process arrives at.
fn private_key() -> u64 {
    static MADE: AtomicU64 = AtomicU64::new(0);
    let [uptime, now] = [libc::CLOCK_BOOTTIME, libc::CLOCK_REALTIME].map(clock_ns);
    key_of([thread_id().into(), MADE.fetch_add(1, Relaxed), uptime, now])
}

/// With `NCCL_COMM_ID` set, every unique id of a job may be the same, so its uses are counted.
fn shared_key(unique_id: &args::ncclUniqueId, rank: u32) -> u64 {
    static USES: Trie<((u64, u32), AtomicU64)> = Trie::new();
    let id = (key_of(unique_id.internal.map(|byte| byte as u64)), rank);
    let uses = USES.find_or_add(id.0, |it| it.0 == id, || Some((id, AtomicU64::new(0))));
    key_of([id.0, uses.map_or(0, |uses| uses.1.fetch_add(1, Relaxed))])
}

fn find(address: usize) -> Option<&'static Handle> {
    HANDLES.find(mix(address as u64), |it| it.address == address)
}

/// Whether this is the handle of a communicator that has a key.
pub(super) fn is_known(address: usize) -> bool {
    find(address).is_some_and(|handle| handle.key.load(Acquire) != 0)
}

/// Has a handle stand for a new communicator. RCCL is asked for its rank and size at its first use.
pub(super) fn add(address: usize, key: u64) {
    _ = renew(address, key);
}

fn renew(address: usize, key: u64) -> Option<&'static Handle> {
    let new = || (address != 0).then(|| Handle { address, ..Handle::default() });
    let handle = HANDLES.find_or_add(mix(address as u64), |it| it.address == address, new)?;
    [&handle.id, &handle.collectives, &handle.splits].iter().for_each(|it| it.store(0, Relaxed));
    handle.key.store(key, Release);
    Some(handle)
}

impl Handle {
    fn describe(&'static self, rank: u32, size: u32) -> Member {
        static NEXT_ID: AtomicU64 = AtomicU64::new(FIRST_ID);
        let (id, key) = (NEXT_ID.fetch_add(1, Relaxed), self.key.load(Relaxed));
        let described =
            Communicator { id, library: Library::Rccl, key, rank, size, remote_size: 0 };
        write(JobRecord::Communicator(described, &[]));
        self.rank.store(rank, Relaxed);
        self.size.store(size, Relaxed);
        self.id.store(id, Release);
        Member { id, rank, size, handle: self }
    }

    fn member(&'static self) -> Option<Member> {
        let id = self.id.load(Acquire);
        let (rank, size) = (self.rank.load(Relaxed), self.size.load(Relaxed));
        (id != 0).then_some(Member { id, rank, size, handle: self })
    }
}

/// The member that the program is passing to a call.
///
/// Asking RCCL about a nonblocking communicator that is not ready is an error that may abort it. The
/// call is about to need it ready in the same way, so this is the one moment at which asking is harmless.
pub(super) fn about_to_use(address: usize) -> Option<Member> {
    find(address).and_then(Handle::member).or_else(|| first_use(address))
}

#[cold]
fn first_use(address: usize) -> Option<Member> {
    let (rank, size) = (ask(c"ncclCommUserRank", address)?, ask(c"ncclCommCount", address)?);
    splits::settle();
    // One that a function outside the table has made is counted, but matched with no other rank.
    let known = find(address).filter(|_| is_known(address));
    Some(known.or_else(|| renew(address, private_key()))?.describe(rank, size))
}

fn ask(name: &CStr, address: usize) -> Option<u32> {
    type Query = unsafe extern "C" fn(usize, *mut c_int) -> c_int;
    let mut answer = 0;
    // SAFETY: both queries have this type, and check the handle as the program's call will.
    let status = unsafe {
        let query = link_map::function::<Query>(name)?;
        (address != 0).then(|| query(address, &mut answer))?
    };
    (status == 0).then_some(answer as u32)
}

/// Follows a call that has made or ended communicators.
pub(super) fn follow(call: Call) {
    let create =
        |address, key, rank, size| _ = renew(address, key).map(|it| it.describe(rank, size));
    // SAFETY: each arm reads its operations' arguments, and the handles that they have just stored.
    unsafe {
        match call.index {
            index::ncclCommInitRank | index::ncclCommInitRankConfig => {
                let it = call.arguments::<args::ncclCommInitRank>();
                if let Some(&address) = it.newcomm.cast::<usize>().as_ref() {
                    let (rank, size) = (it.myrank as u32, it.nranks as u32);
                    create(address, shared_key(&it.commId, rank), rank, size);
                }
            }
            index::ncclCommInitAll => {
                let it = call.arguments::<args::ncclCommInitAll>();
                if !it.comms.is_null() && it.ndev > 0 {
                    let (key, size) = (private_key(), it.ndev as u32);
                    let handles = slice::from_raw_parts(it.comms.cast::<usize>(), size as usize);
                    (0..).zip(handles).for_each(|(rank, &at)| create(at, key, rank, size));
                }
            }
            index::ncclCommDestroy | index::ncclCommAbort => {
                add(call.arguments::<args::ncclCommDestroy>().comm.addr(), 0);
            }
            _ => {}
        }
    }
}
