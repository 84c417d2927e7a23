//! The communicators that the program has, from the calls that make them.
//!
//! Calls on any other, such as one that reaches another launch, are only timed.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_plugin_api::mpi::*;

use super::call::Call;
use super::keys;
use super::requests::{self, Part};
use super::role::Origin;
use super::table::{Owned, Table};

#[derive(Clone, Copy)]
pub struct Communicator {
    pub id: u64,
    pub key: u64,
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
    /// Whether its members are the world's, in order. Asking for others can take long.
    is_like_world: bool,
}

#[derive(Default)]
struct Handle {
    known: Owned<Communicator>,
    collectives: AtomicU64,
}

static HANDLES: Table<Handle> = Table::new();
static WORLD_KEY: OnceLock<u64> = OnceLock::new();

#[inline]
pub fn find(handle: usize) -> Option<Communicator> {
    HANDLES.get(handle as u64)?.known.get()
}

/// Counts a collective, and gives the step that says which it is.
pub fn join(handle: usize) -> Option<(Communicator, roctap_mpi_step_t)> {
    let it = HANDLES.get(handle as u64)?;
    let (known, number) = (it.known.get()?, it.collectives.fetch_add(1, Relaxed));
    Some((known, roctap_mpi_step_t { communicator: known.id, number, ..Default::default() }))
}

/// Comes before `MPI_Comm_free`.
pub fn forget(call: &Call) {
    HANDLES.get(call.handle_in(0, 0) as u64).inspect(|it| it.known.set(None));
}

/// Follows `MPI_Init`, which may have been another library's.
pub fn start_world(call: &Call) -> Option<()> {
    let abi = &call.library.abi;
    let [rank, size, _] = call.library.is_started().then(|| call.library.shape(abi.world))??;
    let key = keys::of_world(size);
    WORLD_KEY.set(key).ok()?;
    let world = Communicator { id: 1, key, rank, size, remote_size: 0, is_like_world: true };
    call.tell_communicator(ROCTAP_MPI_START, payload(world, std::ptr::null()));
    keep(abi.world, define(call, world, &Vec::from_iter(0..size)))?;
    let key = keys::of([key, u64::MAX, rank.into()]);
    let alone = Communicator { key, rank: 0, size: 1, is_like_world: false, ..world };
    keep(abi.alone, define(call, alone, &[rank]))?;
    let step = join(abi.world)?.1;
    requests::begin(call, Part::Collective, all_if(is_barrier(call, 0), step))
}

pub fn finalize(call: &mut Call) -> i32 {
    let joined = join(call.library.abi.world).map(|(_, step)| all_if(is_barrier(call, 1), step));
    call.proceed(|call| requests::begin(call, Part::Collective, joined?))
}

fn is_barrier(call: &Call, which: usize) -> bool {
    // SAFETY: the address is that of the library's `bool`, and the library is kept loaded.
    call.library.abi.skips_barrier[which].is_some_and(|it| unsafe { *(it as *const u8) } == 0)
}

fn all_if(is_barrier: bool, step: roctap_mpi_step_t) -> roctap_mpi_step_t {
    let pattern = if is_barrier { ROCTAP_MPI_ALL } else { ROCTAP_MPI_LOOSE };
    roctap_mpi_step_t { pattern, ..step }
}

/// A call that makes the communicator at `made` from its first argument.
pub fn create(call: &mut Call, origin: Origin, made: usize) -> i32 {
    let Some(parent) = find(call.handle(0)) else { return call.pass_on() };
    let step = (origin != Origin::Group).then(|| join(call.handle(0))).flatten().map(|it| it.1);
    call.proceed(|call| {
        // No member can know its part of a split before all have named theirs.
        let is_barrier = origin == Origin::Split && parent.remote_size == 0;
        step.and_then(|step| requests::begin(call, Part::Collective, all_if(is_barrier, step)));
        let handle = call.handle_in(made, 0);
        if origin == Origin::Copy {
            return keep(handle, copy(call, call.handle(0), parent, step?.number)?);
        }
        let exists = handle != call.library.abi.no_communicator;
        let [rank, size, remote_size] = exists.then(|| call.library.shape(handle))??;
        let mut new = Communicator { id: 0, key: 0, rank, size, remote_size, is_like_world: false };
        let members = members(call, handle, new)?;
        new.is_like_world = remote_size == 0 && members.iter().copied().eq(0..size);
        let who = keys::of_members(&members, size as usize);
        new.key = match origin {
            Origin::Group => keys::next_of(keys::of([parent.key, who, call.int(2) as u64]))?,
            Origin::Bridge => keys::next_of(keys::of([*WORLD_KEY.get()?, who]))?,
            _ => keys::of([parent.key, step?.number, who]),
        };
        keep(handle, define(call, new, &members))
    })
}

/// Defines another communicator with the members of the one at `handle`, from that collective of it.
pub fn copy(call: &Call, handle: usize, of: Communicator, number: u64) -> Option<Communicator> {
    let new = Communicator { key: keys::of([of.key, number]), ..of };
    Some(define(call, new, &members(call, handle, of)?))
}

/// `None` if any is of another launch.
fn members(call: &Call, handle: usize, it: Communicator) -> Option<Vec<u32>> {
    if it.is_like_world {
        return Some(Vec::from_iter(0..it.size));
    }
    let mut all = call.library.members(handle, false, it.size)?;
    if it.remote_size != 0 {
        all.extend(call.library.members(handle, true, it.remote_size)?);
    }
    all.into_iter().map(|rank| rank.try_into().ok()).collect()
}

/// Gives it an id, and tells of it.
fn define(call: &Call, new: Communicator, members: &[u32]) -> Communicator {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let new = Communicator { id: NEXT_ID.fetch_add(1, Relaxed), ..new };
    call.tell_communicator(ROCTAP_MPI_COMMUNICATOR, payload(new, members.as_ptr()));
    new
}

fn payload(it: Communicator, members: *const u32) -> roctap_mpi_communicator_t {
    let Communicator { id, key, rank, size: local_size, remote_size, .. } = it;
    let size = size_of::<roctap_mpi_communicator_t>();
    roctap_mpi_communicator_t { size, id, key, members, rank, local_size, remote_size }
}

fn keep(handle: usize, new: Communicator) -> Option<()> {
    let it = HANDLES.get_or_add(handle as u64)?;
    it.collectives.store(0, Relaxed);
    it.known.set(Some(new));
    Some(())
}
