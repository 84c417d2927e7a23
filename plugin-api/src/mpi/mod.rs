//! The types of `roctap/mpi.h`, through which a plugin hears of MPI calls and what they exchange.
//!
//! The two kinds are subscribed to as AMD's are, so contexts and correlation ids work as usual.

#![allow(non_camel_case_types)]

mod functions;

pub use functions::FUNCTIONS;

use crate::abi::rocprofiler_callback_tracing_kind_t;

/// The entry and the exit of a call. The payload is a [`roctap_mpi_call_t`].
pub const ROCTAP_CALLBACK_TRACING_MPI_API: rocprofiler_callback_tracing_kind_t = 1024;
/// What a call did, after MPI has returned. The operations follow.
pub const ROCTAP_CALLBACK_TRACING_MPI_EVENT: rocprofiler_callback_tracing_kind_t = 1025;

/// MPI has started. The payload is the world's [`roctap_mpi_communicator_t`], without members.
pub const ROCTAP_MPI_START: u32 = 1;
/// A new [`roctap_mpi_communicator_t`].
pub const ROCTAP_MPI_COMMUNICATOR: u32 = 2;
/// The payload of this and the rest is a [`roctap_mpi_step_t`].
pub const ROCTAP_MPI_SEND: u32 = 3;
/// With a request, it has what was asked for. Without, it has what came.
pub const ROCTAP_MPI_RECEIVE: u32 = 4;
/// One member's part in a collective.
pub const ROCTAP_MPI_COLLECTIVE: u32 = 5;
/// A request whose start some tool heard is over.
pub const ROCTAP_MPI_COMPLETE: u32 = 6;

/// A wildcard for a peer or a tag.
pub const ROCTAP_MPI_ANY: u32 = u32::MAX;

/// No member is known to wait for another.
pub const ROCTAP_MPI_LOOSE: u32 = 0;
/// All wait for all.
pub const ROCTAP_MPI_ALL: u32 = 1;
/// All wait for the root.
pub const ROCTAP_MPI_FROM_ROOT: u32 = 2;
/// The root waits for all.
pub const ROCTAP_MPI_TO_ROOT: u32 = 3;
/// Each waits for the lower ranks.
pub const ROCTAP_MPI_PREFIX: u32 = 4;

/// A call of MPI's C interface.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct roctap_mpi_call_t {
    /// That of this struct.
    pub size: usize,
    /// One word each. The high half of one that holds an `int` means nothing.
    pub arguments: *const usize,
    /// How many there are.
    pub argument_count: u32,
    /// What the call returns, at its exit.
    pub result: i32,
}

/// One rank's handle of a communicator.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct roctap_mpi_communicator_t {
    /// That of this struct.
    pub size: usize,
    /// What steps call it. It counts from 1 in each process.
    pub id: u64,
    /// The same for all its members, and for no other communicator of their launch.
    pub key: u64,
    /// The world rank of each member, this side's first.
    pub members: *const u32,
    /// This member's rank in it.
    pub rank: u32,
    /// The number of members on this side.
    pub local_size: u32,
    /// The number on the other side of an intercommunicator, or zero.
    pub remote_size: u32,
}

/// One thing that a call did. What does not apply is zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct roctap_mpi_step_t {
    /// That of this struct.
    pub size: usize,
    /// When MPI was entered.
    pub begin_ns: u64,
    /// When it returned.
    pub end_ns: u64,
    /// Its id.
    pub communicator: u64,
    /// Zero if the step is over. Otherwise a completion with the same number follows.
    pub request: u64,
    /// How many collectives the communicator had before.
    pub number: u64,
    /// What was taken from the send buffer.
    pub sent_bytes: u64,
    /// What was put in the receive buffer.
    pub received_bytes: u64,
    /// The other end's rank in the communicator, or the root's.
    pub peer: u32,
    /// The message's tag.
    pub tag: u32,
    /// [`ROCTAP_MPI_LOOSE`] or one of the constants after it.
    pub pattern: u32,
    /// For a completion, 1 if a message came, which the peer, the tag and the bytes describe.
    pub has_message: u32,
}

/// Between the preload and the host. This may change in any release.
#[doc(hidden)]
pub mod private {
    use std::ffi::c_void;

    use super::roctap_mpi_call_t;

    /// What the tools have subscribed to.
    #[repr(u32)]
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Interest {
        Nothing,
        Start,
        Everything,
    }

    /// Makes the real call, and gives its result.
    pub type Body = unsafe extern "C-unwind" fn(data: *mut c_void, correlation_id: u64) -> i32;

    /// The host exports one as `roctap_private_mpi`.
    #[repr(C)]
    pub struct Host {
        pub interest: extern "C" fn() -> Interest,
        pub now_ns: extern "C" fn() -> u64,
        /// Runs the body once, between the call's entry and its exit.
        pub call: unsafe extern "C-unwind" fn(usize, &roctap_mpi_call_t, Body, *mut c_void) -> i32,
        /// Takes an event's operation, correlation id and payload. Gives whether anyone heard it.
        pub tell: unsafe extern "C" fn(u32, u64, *mut c_void) -> bool,
    }
}
