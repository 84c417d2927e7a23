//! `mpif.h`, `use mpi` and `use mpi_f08`.

use roctap_tests::{Mpi, Place, run};

use crate::{recorded, rules};

#[test]
fn each_call_of_each_interface_is_recorded_once() {
    for mpi in Mpi::BOTH {
        let app = mpi.program("mpi/bindings.f90").flags(["-Wno-unused-parameter"]);
        let place = Place::new();
        run(&mut mpi.record_each(&place, 3, &[], &app.compile().unwrap())).success();
        let ranks = recorded::ranks(&place);
        assert_eq!(rules::keys_agree(&ranks), 6);
        let at_ends = if mpi == Mpi::OpenMpi { "All" } else { "Loose" };
        for (me, half) in [(0, "0 0,2"), (1, "0 1"), (2, "1 0,2")] {
            let (next, last) = ((me + 1) % 3, (me + 2) % 3);
            let expected = format!(
                "MPI_Init:new 1 {me} 0,1,2;new 2 0 {me};coll 1 0 {at_ends} 0 0 0
                 MPI_Irecv:+recv 1 * 1 32
                 MPI_Isend:+send 1 {next} 1 24
                 MPI_Waitall:got {last} 1 24;done
                 MPI_Test:
                 MPI_Irecv:+recv 1 {last} * 32
                 MPI_Send:send 1 {next} 2 4
                 MPI_Waitany:got {last} 2 4
                 MPI_Sendrecv:send 1 {last} 3 8;recv 1 {next} 3 8
                 MPI_Allgather:coll 1 1 All 0 8 24
                 MPI_Comm_split:coll 1 2 All 0 0 0;new 3 {half}
                 MPI_Ibarrier:+coll 3 0 All 0 0 0
                 MPI_Wait:done
                 MPI_Comm_free:
                 MPI_Finalize:coll 1 3 {at_ends} 0 0 0"
            );
            ranks[&me].assert_lines(&expected);
        }
    }
}
