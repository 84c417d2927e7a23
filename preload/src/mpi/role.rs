//! What a function does, and so what its arguments are. Both follow from its name.

/// The most arguments that any function has.
pub const MAX_ARGUMENTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub kind: Kind,
    pub form: Form,
    /// How many arguments it has. A request that it makes is the last.
    pub arity: usize,
    /// Whether its counts have 64 bits.
    pub is_wide: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

/// The numbers are the positions of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Init,
    Finalize,
    /// It makes no event.
    Timed,
    Send,
    Receive,
    /// The count and the type of the receive are side by side.
    SendReceive {
        receive_count: usize,
    },
    MatchedProbe {
        flag: Option<usize>,
    },
    Start,
    StartAll,
    Complete {
        of: Requests,
        flag: Option<usize>,
    },
    FreeRequest,
    Collective {
        shape: Shape,
        communicator: usize,
    },
    Create {
        origin: Origin,
        made: usize,
    },
    FreeCommunicator,
}

/// Which requests a wait or a test is for. Its statuses are its last argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requests {
    One,
    /// One that is given by value, and stays.
    Kept,
    All,
    Any,
    Some,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Barrier,
    Broadcast,
    Gather(Blocks),
    Scatter(Blocks),
    AllGather(Blocks, Peers),
    AllToAll(Blocks, Peers),
    Reduce,
    AllReduce,
    ReduceScatter(Blocks),
    Scan { is_inclusive: bool },
}

/// How a buffer with a block for each peer is described.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks {
    /// By a count and a type.
    Equal,
    /// By counts, displacements and a type.
    Counted,
    /// By counts, displacements and types.
    Typed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peers {
    Members,
    Neighbours,
}

/// Who takes part in making a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// All of the first argument, whose members it keeps.
    Copy,
    /// All of it, and each must hear from each.
    Split,
    /// All of it.
    Parent,
    /// Only the new one's members, with a tag as the third argument.
    Group,
    /// All of it, and all of a communicator on the other side.
    Bridge,
}

impl Role {
    pub fn of(function: &str) -> Option<Self> {
        let name = function.strip_prefix("MPI_")?.to_ascii_lowercase();
        let (name, is_wide) = name.strip_suffix("_c").map_or((&*name, false), |it| (it, true));
        let (form, (kind, arity)) = match (plain(name), name.strip_suffix("_init")) {
            (Some(found), _) => (Form::Blocking, found),
            (None, Some(name)) => (Form::Persistent, plain(name)?),
            (None, None) => (Form::Nonblocking, plain(&name.replacen('i', "", 1))?),
        };
        let more = match (kind, form) {
            (Kind::Collective { .. }, Form::Persistent) => 2,
            // A request takes the place of the status.
            (Kind::Receive | Kind::SendReceive { .. } | Kind::Timed, _) | (_, Form::Blocking) => 0,
            _ => 1,
        };
        Some(Self { kind, form, arity: arity + more, is_wide })
    }
}

/// The kind and the arity of a function that makes no request.
fn plain(name: &str) -> Option<(Kind, usize)> {
    use Blocks::*;
    use Shape::*;
    let complete = |of, flag, arity| (Kind::Complete { of, flag }, arity);
    let collective = |shape, arity| (Kind::Collective { shape, communicator: arity - 1 }, arity);
    let create = |origin, arity| (Kind::Create { origin, made: arity - 1 }, arity);
    let (name, peers) =
        name.strip_prefix("neighbor_").map_or((name, Peers::Members), |it| (it, Peers::Neighbours));
    Some(match name {
        "init" => (Kind::Init, 2),
        "init_thread" => (Kind::Init, 4),
        "finalize" => (Kind::Finalize, 0),
        "send" | "bsend" | "ssend" | "rsend" => (Kind::Send, 6),
        "recv" => (Kind::Receive, 7),
        "sendrecv" => (Kind::SendReceive { receive_count: 6 }, 12),
        "sendrecv_replace" => (Kind::SendReceive { receive_count: 1 }, 9),
        "cancel" => (Kind::Timed, 1),
        "probe" => (Kind::Timed, 4),
        "iprobe" | "mrecv" => (Kind::Timed, 5),
        "mprobe" => (Kind::MatchedProbe { flag: None }, 5),
        "improbe" => (Kind::MatchedProbe { flag: Some(3) }, 6),
        "start" => (Kind::Start, 1),
        "startall" => (Kind::StartAll, 2),
        "wait" => complete(Requests::One, None, 2),
        "waitall" => complete(Requests::All, None, 3),
        "waitany" => complete(Requests::Any, None, 4),
        "waitsome" | "testsome" => complete(Requests::Some, None, 5),
        "test" => complete(Requests::One, Some(1), 3),
        "testall" => complete(Requests::All, Some(2), 4),
        "testany" => complete(Requests::Any, Some(3), 5),
        "request_get_status" => complete(Requests::Kept, Some(1), 3),
        "request_free" => (Kind::FreeRequest, 1),
        "barrier" => collective(Barrier, 1),
        "bcast" => collective(Broadcast, 5),
        "gather" => collective(Gather(Equal), 8),
        "gatherv" => collective(Gather(Counted), 9),
        "scatter" => collective(Scatter(Equal), 8),
        "scatterv" => collective(Scatter(Counted), 9),
        "allgather" => collective(AllGather(Equal, peers), 7),
        "allgatherv" => collective(AllGather(Counted, peers), 8),
        "alltoall" => collective(AllToAll(Equal, peers), 7),
        "alltoallv" => collective(AllToAll(Counted, peers), 9),
        "alltoallw" => collective(AllToAll(Typed, peers), 9),
        "reduce" => collective(Reduce, 7),
        "allreduce" => collective(AllReduce, 6),
        "reduce_scatter" => collective(ReduceScatter(Counted), 6),
        "reduce_scatter_block" => collective(ReduceScatter(Equal), 6),
        "scan" | "exscan" => collective(Scan { is_inclusive: name == "scan" }, 6),
        "comm_dup" => create(Origin::Copy, 2),
        "comm_dup_with_info" => create(Origin::Copy, 3),
        "comm_split" => create(Origin::Split, 4),
        "comm_split_type" => create(Origin::Parent, 5),
        "comm_create" | "cart_sub" | "intercomm_merge" => create(Origin::Parent, 3),
        "cart_create" | "graph_create" => create(Origin::Parent, 6),
        "dist_graph_create" => create(Origin::Parent, 9),
        "dist_graph_create_adjacent" => create(Origin::Parent, 10),
        "comm_create_group" => create(Origin::Group, 4),
        "intercomm_create" => create(Origin::Bridge, 6),
        "comm_free" | "comm_disconnect" => (Kind::FreeCommunicator, 1),
        _ => return None,
    })
}
