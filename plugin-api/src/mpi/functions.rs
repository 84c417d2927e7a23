//! The MPI functions that are followed. A name's position is its operation, so new ones go last.

use std::ffi::CStr;

/// Gives another macro all the names.
#[doc(hidden)]
#[macro_export]
macro_rules! with_mpi_functions {
    ($then:ident) => {
        $then! {
            MPI_Init MPI_Init_thread MPI_Finalize MPI_Send MPI_Isend MPI_Send_init MPI_Bsend
            MPI_Ibsend MPI_Bsend_init MPI_Ssend MPI_Issend MPI_Ssend_init MPI_Rsend MPI_Irsend
            MPI_Rsend_init MPI_Recv MPI_Irecv MPI_Recv_init MPI_Sendrecv MPI_Isendrecv
            MPI_Sendrecv_replace MPI_Isendrecv_replace MPI_Mrecv MPI_Imrecv MPI_Probe MPI_Iprobe
            MPI_Mprobe MPI_Improbe MPI_Start MPI_Startall MPI_Wait MPI_Waitall MPI_Waitany
            MPI_Waitsome MPI_Test MPI_Testall MPI_Testany MPI_Testsome MPI_Request_get_status
            MPI_Request_free MPI_Cancel MPI_Barrier MPI_Ibarrier MPI_Barrier_init MPI_Bcast
            MPI_Ibcast MPI_Bcast_init MPI_Gather MPI_Igather MPI_Gather_init MPI_Gatherv
            MPI_Igatherv MPI_Gatherv_init MPI_Scatter MPI_Iscatter MPI_Scatter_init MPI_Scatterv
            MPI_Iscatterv MPI_Scatterv_init MPI_Allgather MPI_Iallgather MPI_Allgather_init
            MPI_Allgatherv MPI_Iallgatherv MPI_Allgatherv_init MPI_Alltoall MPI_Ialltoall
            MPI_Alltoall_init MPI_Alltoallv MPI_Ialltoallv MPI_Alltoallv_init MPI_Alltoallw
            MPI_Ialltoallw MPI_Alltoallw_init MPI_Reduce MPI_Ireduce MPI_Reduce_init MPI_Allreduce
            MPI_Iallreduce MPI_Allreduce_init MPI_Reduce_scatter MPI_Ireduce_scatter
            MPI_Reduce_scatter_init MPI_Reduce_scatter_block MPI_Ireduce_scatter_block
            MPI_Reduce_scatter_block_init MPI_Scan MPI_Iscan MPI_Scan_init MPI_Exscan MPI_Iexscan
            MPI_Exscan_init MPI_Neighbor_allgather MPI_Ineighbor_allgather
            MPI_Neighbor_allgather_init MPI_Neighbor_allgatherv MPI_Ineighbor_allgatherv
            MPI_Neighbor_allgatherv_init MPI_Neighbor_alltoall MPI_Ineighbor_alltoall
            MPI_Neighbor_alltoall_init MPI_Neighbor_alltoallv MPI_Ineighbor_alltoallv
            MPI_Neighbor_alltoallv_init MPI_Neighbor_alltoallw MPI_Ineighbor_alltoallw
            MPI_Neighbor_alltoallw_init MPI_Comm_dup MPI_Comm_dup_with_info MPI_Comm_idup
            MPI_Comm_idup_with_info MPI_Comm_split MPI_Comm_split_type MPI_Comm_create
            MPI_Comm_create_group MPI_Cart_create MPI_Cart_sub MPI_Graph_create
            MPI_Dist_graph_create MPI_Dist_graph_create_adjacent MPI_Intercomm_create
            MPI_Intercomm_merge MPI_Comm_free MPI_Comm_disconnect MPI_Send_c MPI_Isend_c
            MPI_Send_init_c MPI_Bsend_c MPI_Ibsend_c MPI_Bsend_init_c MPI_Ssend_c MPI_Issend_c
            MPI_Ssend_init_c MPI_Rsend_c MPI_Irsend_c MPI_Rsend_init_c MPI_Recv_c MPI_Irecv_c
            MPI_Recv_init_c MPI_Sendrecv_c MPI_Isendrecv_c MPI_Sendrecv_replace_c
            MPI_Isendrecv_replace_c MPI_Mrecv_c MPI_Imrecv_c MPI_Bcast_c MPI_Ibcast_c
            MPI_Bcast_init_c MPI_Gather_c MPI_Igather_c MPI_Gather_init_c MPI_Gatherv_c
            MPI_Igatherv_c MPI_Gatherv_init_c MPI_Scatter_c MPI_Iscatter_c MPI_Scatter_init_c
            MPI_Scatterv_c MPI_Iscatterv_c MPI_Scatterv_init_c MPI_Allgather_c MPI_Iallgather_c
            MPI_Allgather_init_c MPI_Allgatherv_c MPI_Iallgatherv_c MPI_Allgatherv_init_c
            MPI_Alltoall_c MPI_Ialltoall_c MPI_Alltoall_init_c MPI_Alltoallv_c MPI_Ialltoallv_c
            MPI_Alltoallv_init_c MPI_Alltoallw_c MPI_Ialltoallw_c MPI_Alltoallw_init_c MPI_Reduce_c
            MPI_Ireduce_c MPI_Reduce_init_c MPI_Allreduce_c MPI_Iallreduce_c MPI_Allreduce_init_c
            MPI_Reduce_scatter_c MPI_Ireduce_scatter_c MPI_Reduce_scatter_init_c
            MPI_Reduce_scatter_block_c MPI_Ireduce_scatter_block_c MPI_Reduce_scatter_block_init_c
            MPI_Scan_c MPI_Iscan_c MPI_Scan_init_c MPI_Exscan_c MPI_Iexscan_c MPI_Exscan_init_c
            MPI_Neighbor_allgather_c MPI_Ineighbor_allgather_c MPI_Neighbor_allgather_init_c
            MPI_Neighbor_allgatherv_c MPI_Ineighbor_allgatherv_c MPI_Neighbor_allgatherv_init_c
            MPI_Neighbor_alltoall_c MPI_Ineighbor_alltoall_c MPI_Neighbor_alltoall_init_c
            MPI_Neighbor_alltoallv_c MPI_Ineighbor_alltoallv_c MPI_Neighbor_alltoallv_init_c
            MPI_Neighbor_alltoallw_c MPI_Ineighbor_alltoallw_c MPI_Neighbor_alltoallw_init_c
        }
    };
}

macro_rules! list {
    ($($name:ident)*) => {
        /// The name of each operation of [`super::ROCTAP_CALLBACK_TRACING_MPI_API`].
        pub const FUNCTIONS: &[&CStr] = &[$(text(concat!(stringify!($name), "\0"))),*];
    };
}

const fn text(terminated: &str) -> &CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("a name ends with a NUL"),
    }
}

with_mpi_functions!(list);
