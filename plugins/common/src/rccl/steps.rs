//! What each call that moves data does, by its arguments.

use std::ffi::c_void;
use std::slice;

use roctap_plugin_api::args;
use roctap_plugin_api::operations::index;
use roctap_recording::job::{Message, Pattern, Share, Step};

use super::Call;
use super::communicators::Member;

/// The arguments that most have. A collective without a root has 0 as its peer.
struct Transfer {
    handle: *mut c_void,
    count: u64,
    datatype: u32,
    peer: i32,
}

macro_rules! transfers {
    ($($name:ident: $it:ident => $count:expr, $peer:expr;)*) => {
        /// The calls that move data.
        pub(super) const TRANSFERS: [usize; [$(index::$name),*].len()] = [$(index::$name),*];

        fn transfer(call: Call) -> Option<Transfer> {
            match call.index {
                $(index::$name => {
                    // SAFETY: these are the operation's arguments.
                    let $it = unsafe { call.arguments::<args::$name>() };
                    let (handle, datatype) = ($it.comm, $it.datatype);
                    Some(Transfer { handle, count: $count, datatype, peer: $peer })
                })*
                _ => None,
            }
        }
    };
}

transfers! {
    ncclAllGather: it => it.sendcount, 0;
    ncclAllReduce: it => it.count, 0;
    ncclAllToAll: it => it.count, 0;
    ncclAllToAllv: it => 0, 0;
    ncclBroadcast: it => it.count, it.root;
    ncclGather: it => it.sendcount, it.root;
    ncclReduce: it => it.count, it.root;
    ncclReduceScatter: it => it.recvcount, 0;
    ncclScatter: it => it.recvcount, it.root;
    ncclSend: it => it.count, it.peer;
    ncclRecv: it => it.count, it.peer;
}

/// The handle of a call that moves data.
pub(super) fn communicator(call: Call) -> Option<*mut c_void> {
    transfer(call).map(|it| it.handle)
}

/// The bytes of `count` values of an `ncclDataType_t`. A type that is newer than these has none.
fn bytes(count: u64, datatype: u32) -> u64 {
    const SIZES: [u64; 12] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1];
    count.saturating_mul(SIZES.get(datatype as usize).copied().unwrap_or(0))
}

/// What a call that has succeeded did. A collective is counted.
pub(super) fn of(call: Call, member: Member, request: u64) -> Option<Step> {
    let Transfer { count, datatype, peer, .. } = transfer(call)?;
    let (communicator, peer) = (member.id, peer as u32);
    let one = bytes(count, datatype);
    let all = one.saturating_mul(member.size.into());
    let message = Message { peer, tag: 0, bytes: one };
    let [at_root, elsewhere] = [member.rank == peer, member.rank != peer].map(u64::from);
    let (pattern, sent_bytes, received_bytes) = match call.index {
        index::ncclSend => return Some(Step::Send { communicator, request, message }),
        index::ncclRecv => return Some(Step::Receive { communicator, request, message }),
        index::ncclAllToAllv => uneven(call, member),
        // RCCL returns at once.
        _ if count == 0 => (Pattern::Loose, 0, 0),
        index::ncclAllGather => (Pattern::All, one, all),
        index::ncclAllReduce => (Pattern::All, one, one),
        index::ncclAllToAll => (Pattern::All, all, all),
        index::ncclReduceScatter => (Pattern::All, all, one),
        index::ncclBroadcast => (Pattern::FromRoot, at_root * one, elsewhere * one),
        index::ncclScatter => (Pattern::FromRoot, at_root * all, one),
        index::ncclReduce => (Pattern::ToRoot, one, at_root * one),
        index::ncclGather => (Pattern::ToRoot, one, at_root * all),
        _ => return None,
    };
    let share = Share { pattern, root: peer, sent_bytes, received_bytes };
    Some(Step::Collective { communicator, request, number: member.count_collective(), share })
}

/// A member of `ncclAllToAllv` is sure to wait for all the others only if each sends it something.
fn uneven(call: Call, member: Member) -> (Pattern, u64, u64) {
    // SAFETY: these are the operation's arguments, and it has just read a count for each member.
    let (datatype, [sent, received]) = unsafe {
        let it = call.arguments::<args::ncclAllToAllv>();
        let counts = |first: *mut c_void| match first.is_null() {
            true => &[][..],
            false => slice::from_raw_parts(first.cast::<u64>(), member.size as usize),
        };
        (it.datatype, [it.sendcounts, it.recvcounts].map(counts))
    };
    let total =
        |counts: &[u64]| bytes(counts.iter().copied().fold(0, u64::saturating_add), datatype);
    let hears_all = (0..).zip(received).all(|(rank, &count)| count > 0 || rank == member.rank);
    (if hears_all { Pattern::All } else { Pattern::Loose }, total(sent), total(received))
}
