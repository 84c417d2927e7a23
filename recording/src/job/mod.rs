//! What ties a process to the others of its job: messages, collectives, clocks and placement.
//!
//! An [`Exchange`] carries its own times, so it holds whether or not its call was recorded. No rank
//! tells another anything for roctap's sake: each works out the same [`Communicator::key`] alone.

mod encoding;
mod members;

pub use members::Members;

use crate::ending::Sighting;

/// The tag of the streams that hold an image's clock pairs, placement and children, and belong to no thread.
pub const PROCESS_TAG: [u8; 4] = *b"proc";

/// One of the records of this module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobRecord<'a> {
    /// A communicator and, for MPI, its [`Members`]. Any stream of the file may define it.
    Communicator(Communicator, &'a [u8]),
    /// Something that this stream's thread sent, received or took part in.
    Exchange(Exchange),
    /// One moment on both clocks. The file's header has the first.
    #[allow(missing_docs)]
    Clocks { time_ns: u64, unix_ns: u64 },
    /// Where the process may run from this time on.
    Placement {
        /// When it was looked at.
        time_ns: u64,
        /// Its main thread's affinity in the kernel's list format, such as `0-3,8`.
        cpus: &'a [u8],
        /// Each variable that hides GPUs, as `NAME=VALUE`, with spaces between.
        visible_gpus: &'a [u8],
    },
    /// The process has waited for a child, which had ended.
    #[allow(missing_docs)]
    Child { pid: u32, sighting: Sighting },
}

/// Who moves the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Library {
    Mpi = 1,
    Rccl = 2,
}

/// One rank's handle of a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Communicator {
    /// What exchanges call it. It is unique in the file.
    pub id: u64,
    /// Whose it is.
    pub library: Library,
    /// The same for all its members, and no other communicator of their launch has it. If the
    /// launcher gives no id, two launches share keys, and only the order of their times parts them.
    pub key: u64,
    /// This member's rank in it.
    pub rank: u32,
    /// The number of its members or, for an intercommunicator, of those on this side.
    pub size: u32,
    /// The number on the other side, or 0. Peers and roots are then ranks of that side.
    pub remote_size: u32,
}

/// One thing that a call did. A call may do several, which then share its id and times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// What happened.
    pub step: Step,
    /// That of the call.
    pub correlation_id: u64,
    /// When the call was entered.
    pub begin_ns: u64,
    /// When it returned.
    pub end_ns: u64,
}

/// What an [`Exchange`] records. Only what succeeded is recorded, and nothing with `MPI_PROC_NULL`.
///
/// With `request` 0, MPI has finished when the call returns, and RCCL has launched its kernels.
/// Otherwise a [`Self::Complete`] follows, perhaps on another thread. Requests are the program's
/// handles, and a library may give out the same one for all that finished at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Step {
    Send {
        communicator: u64,
        request: u64,
        message: Message,
    },
    /// A blocking receive has the message that came. A posted one has what was asked for. A
    /// matched probe is the blocking receive of its message, since it does the matching and waiting.
    Receive {
        communicator: u64,
        request: u64,
        message: Message,
    },
    /// `number` counts the communicator's collectives from 0, even those that were not recorded.
    Collective {
        communicator: u64,
        request: u64,
        number: u64,
        share: Share,
    },
    /// The request is over. For an MPI receive, `message` is the one that came, and none if it was
    /// cancelled. For RCCL, the outermost group has ended and launched all that has this request.
    Complete {
        request: u64,
        message: Option<Message>,
    },
    /// An RCCL call has launched this kernel. Both times are that of the launch.
    Carry {
        dispatch_id: u64,
    },
}

/// One end of a point-to-point message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The other end's rank in the communicator, or [`ANY`].
    pub peer: u32,
    /// MPI's tag or [`ANY`]. RCCL's is 0.
    pub tag: u32,
    /// How much it holds.
    pub bytes: u64,
}

/// A wildcard for a source or a tag.
pub const ANY: u32 = u32::MAX;

/// One member's part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// Who cannot finish before whom.
    pub pattern: Pattern,
    /// The root's rank in the communicator, if the pattern has one.
    pub root: u32,
    /// What its send buffer gave, or would have without `MPI_IN_PLACE`.
    pub sent_bytes: u64,
    /// What its receive buffer took.
    pub received_bytes: u64,
}

/// Who cannot finish a collective before whom has begun it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// Nobody is known to, as when no data moves, or only between neighbours.
    Loose = 0,
    /// Everyone before everyone: a barrier, an all-reduce, an all-gather or an all-to-all.
    All = 1,
    /// Everyone before the root: a broadcast or a scatter.
    FromRoot = 2,
    /// The root before everyone: a reduce or a gather.
    ToRoot = 3,
    /// Each before those of lower rank: a scan.
    Prefix = 4,
}
