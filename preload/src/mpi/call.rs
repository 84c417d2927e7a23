//! One call on its way to MPI: its arguments, its times and its events.

use std::ffi::c_void;
use std::mem::transmute;

use roctap_plugin_api::mpi::private::Host;
use roctap_plugin_api::mpi::*;
use roctap_support::{guard, thread_word};

use super::binding::{self, Route};
use super::exports::Entry;
use super::library::Library;
use super::role::{Kind, MAX_ARGUMENTS, Role};
use super::{collectives, communicators, messages, requests};

// That of the thread's open call. A call from lower on the stack is MPI's own or another profiler's.
// Unlike a flag, an address is not left set for good when an error handler jumps out.
thread_word!(mod open_entry: Entry);

struct Opened;

impl Drop for Opened {
    fn drop(&mut self) {
        open_entry::set(std::ptr::null_mut());
    }
}

/// The readers take an argument's position. Each may be used only for what the role has there.
pub struct Call {
    pub role: Role,
    pub library: &'static Library,
    /// A place for statuses may be put in where the program has none.
    pub words: [usize; MAX_ARGUMENTS],
    host: &'static Host,
    next: usize,
    correlation_id: u64,
    times_ns: [u64; 2],
}

/// # Safety
/// `entry` is that of a call whose slot has a route.
pub unsafe extern "C-unwind" fn trace(entry: *mut Entry) -> i32 {
    // SAFETY: the caller vouches for it, and the stack holds the arguments past the sixth.
    unsafe {
        let slot = (*entry).slot;
        let (next, &Route { role, host, library }) = binding::route(slot).unwrap_unchecked();
        let (mut words, further) = ([0; MAX_ARGUMENTS], (&raw const (*entry).further).cast());
        words[..6].copy_from_slice(&(*entry).registers);
        words[6..].as_mut_ptr().copy_from(further, role.arity.saturating_sub(6));
        let mut call =
            Call { role, library, words, host, next, correlation_id: 0, times_ns: [0; 2] };
        // Even where it is not reported, and first, as another thread may be given the handle next.
        match role.kind {
            Kind::FreeRequest => requests::forget(&call),
            Kind::FreeCommunicator => communicators::forget(&call),
            _ => {}
        }
        let is_librarys = library.code.contains(&(*entry).caller) && !library.has_fortran;
        if entry < open_entry::get() || is_librarys {
            return call.pass_on();
        }
        open_entry::set(entry);
        let _opened = Opened;
        let (size, argument_count) = (size_of::<roctap_mpi_call_t>(), role.arity as u32);
        let payload =
            roctap_mpi_call_t { size, arguments: words.as_ptr(), argument_count, result: 0 };
        (host.call)(slot / 2, &payload, run, (&raw mut call).cast())
    }
}

unsafe extern "C-unwind" fn run(call: *mut c_void, correlation_id: u64) -> i32 {
    // SAFETY: it is that of `trace`, which does not touch it meanwhile.
    let call = unsafe { &mut *call.cast::<Call>() };
    call.correlation_id = correlation_id;
    match call.role.kind {
        Kind::Timed | Kind::FreeCommunicator => call.pass_on(),
        Kind::Init => call.proceed(communicators::start_world),
        Kind::Finalize => communicators::finalize(call),
        Kind::Send => messages::send(call),
        Kind::Receive => messages::receive(call),
        Kind::SendReceive { receive_count } => messages::send_and_receive(call, receive_count),
        Kind::MatchedProbe { flag } => messages::probe(call, flag),
        Kind::Start => call.proceed(|call| requests::start(call, 0, 1)),
        Kind::StartAll => call.proceed(|call| requests::start(call, 1, call.int(0) as usize)),
        Kind::Complete { of, flag } => requests::complete(call, of, flag),
        Kind::FreeRequest => requests::free(call),
        Kind::Collective { shape, communicator } => collectives::run(call, shape, communicator),
        Kind::Create { origin, made } => communicators::create(call, origin, made),
    }
}

impl Call {
    /// Makes the real call, and nothing else.
    pub fn pass_on(&self) -> i32 {
        type W = usize;
        type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> i32;
        let [a, b, c, d, e, f, g, h, i, j, k, l] = self.words;
        // SAFETY: the arguments are the program's own, and a function ignores those past its last.
        unsafe { transmute::<usize, Function>(self.next)(a, b, c, d, e, f, g, h, i, j, k, l) }
    }

    /// Makes and times the real call.
    pub fn time(&mut self) -> i32 {
        self.times_ns[0] = (self.host.now_ns)();
        let result = self.pass_on();
        self.times_ns[1] = (self.host.now_ns)();
        result
    }

    /// Makes the real call and, if it succeeds, has `report` tell of it.
    pub fn proceed(&mut self, report: impl FnOnce(&Self) -> Option<()>) -> i32 {
        let result = self.time();
        if result == 0 {
            guard(|| report(self));
        }
        result
    }

    /// Gives whether anyone heard it.
    pub fn tell_step(&self, operation: u32, step: roctap_mpi_step_t) -> bool {
        let (size, [begin_ns, end_ns]) = (size_of::<roctap_mpi_step_t>(), self.times_ns);
        let mut step = roctap_mpi_step_t { size, begin_ns, end_ns, ..step };
        // SAFETY: a step's operation has this payload.
        unsafe { (self.host.tell)(operation, self.correlation_id, (&raw mut step).cast()) }
    }

    pub fn tell_communicator(&self, operation: u32, mut it: roctap_mpi_communicator_t) {
        // SAFETY: a communicator's operation has this payload.
        unsafe { (self.host.tell)(operation, self.correlation_id, (&raw mut it).cast()) };
    }

    /// The position of the last argument.
    pub fn last(&self) -> usize {
        self.role.arity - 1
    }

    pub fn int(&self, at: usize) -> i32 {
        self.words[at] as i32
    }

    pub fn count(&self, at: usize) -> u64 {
        if self.role.is_wide { self.words[at] as i64 } else { self.int(at).into() }.max(0) as u64
    }

    pub fn handle(&self, at: usize) -> usize {
        self.words[at] & usize::MAX >> (64 - 8 * self.library.abi.handle_bytes)
    }

    /// The size of the count at `at` of the type after it.
    pub fn bytes(&self, at: usize) -> u64 {
        self.library.bytes(self.count(at), self.handle(at + 1))
    }

    /// An item of an array of `int`.
    pub fn int_in(&self, at: usize, index: usize) -> i32 {
        self.item(at, index, 4) as i32
    }

    pub fn count_in(&self, at: usize, index: usize) -> u64 {
        let wide = || self.item(at, index, 8) as i64;
        if self.role.is_wide { wide() } else { self.int_in(at, index).into() }.max(0) as u64
    }

    pub fn handle_in(&self, at: usize, index: usize) -> usize {
        self.item(at, index, self.library.abi.handle_bytes)
    }

    /// Zero if the array is null, which is MPI's to complain of.
    fn item(&self, at: usize, index: usize, bytes: usize) -> usize {
        let address = self.words[at].wrapping_add(index * bytes);
        // SAFETY: the role has such an array there, which MPI itself reads or writes that far.
        unsafe {
            match (self.words[at], bytes) {
                (0, _) => 0,
                (_, 4) => (address as *const u32).read_unaligned() as usize,
                _ => (address as *const usize).read_unaligned(),
            }
        }
    }

    /// The source, the tag and the error of one of the statuses that are the last argument.
    pub fn status(&self, index: usize) -> [i32; 3] {
        let abi = &self.library.abi;
        let first = (index * abi.status_bytes + abi.source_at) / 4;
        [0, 1, 2].map(|field| self.int_in(self.last(), first + field))
    }
}
