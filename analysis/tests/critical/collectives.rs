//! The path through MPI's and RCCL's collectives.

use roctap_recording::job::{Library, Message, Pattern, Step};

use crate::job::*;
use crate::script::*;

/// How much later each rank would end if `late` arrived 1,000 µs later. None has had to wait.
fn delays(pattern: Pattern, late: usize) -> [u64; 3] {
    [0, 1, 2].map(|watched| {
        let mut all = ranks::<3>();
        for (rank, s) in all.iter_mut().enumerate() {
            s.compute(if rank == late { "late" } else { "prompt" }, (0, 100));
            s.mpi("Any", collective(WORLD, 0, pattern, 0), (100, 110));
            s.exit(if rank == watched { 5000 } else { 110 });
        }
        run_all(all).predict(&["late=11"]) - 5000
    })
}

#[test]
fn each_pattern_says_who_waits_for_whom() {
    let delayed = |pattern| [0, 1, 2].map(|late| delays(pattern, late).map(|it| it / 1000));
    assert_eq!(delayed(Pattern::All), [[1; 3]; 3]);
    assert_eq!(delayed(Pattern::FromRoot), [[1, 0, 0], [1, 1, 1], [0, 0, 1]]);
    assert_eq!(delayed(Pattern::ToRoot), [[1, 1, 0], [0, 1, 0], [0, 1, 1]]);
    assert_eq!(delayed(Pattern::Prefix), [[1, 1, 1], [0, 1, 1], [0, 0, 1]]);
    assert_eq!(delayed(Pattern::Loose), [[1, 0, 0], [0, 1, 0], [0, 0, 1]]);
}

#[test]
fn a_rank_that_was_seen_to_wait_for_another_did_so_whatever_the_pattern() {
    let [mut a, mut b] = ranks();
    a.mpi("Comm_split", collective(WORLD, 0, Pattern::Loose, 0), (10, 305)).exit(400);
    b.compute("k", (0, 300)).mpi("Comm_split", collective(WORLD, 0, Pattern::Loose, 0), (300, 304));
    assert_eq!(crossing(&run_all([a, b]).whole()), "1:k 300, 0:MPI_Comm_split 5, 0:cpu 95");
}

#[test]
fn a_nonblocking_collective_waits_where_it_is_completed() {
    let [mut a, mut b] = ranks();
    let start = collective(WORLD, 0, Pattern::All, 7);
    a.mpi("Iallreduce", start, (0, 1)).compute("hidden", (1, 100)).complete(7, None, (100, 310));
    b.compute("k", (0, 300)).mpi("Iallreduce", start, (300, 301)).complete(7, None, (301, 305));
    let answer = run_all([a, b]).whole();
    assert_eq!((&*crossing(&answer), slack(&answer, "hidden")), ("1:k 300, 0:MPI_Wait 10", 200));
}

#[test]
fn a_sub_communicator_holds_up_only_its_members() {
    let mut all = ranks::<4>();
    for (rank, s) in (0..).zip(&mut all) {
        let (half, arrival) = (rank % 2, [100, 200, 900, 300][rank as usize]);
        s.join(Library::Mpi, 9, 90 + u64::from(half), &[half, half + 2]);
        s.compute(&format!("k{rank}"), (0, arrival));
        let end = [910, 310][half as usize];
        s.mpi("Allreduce", collective(9, 0, Pattern::All, 0), (arrival, end));
        s.exit(if rank == 1 { 1000 } else { end });
    }
    let answer = run_all(all).whole();
    assert_eq!(crossing(&answer), "3:k3 300, 1:MPI_Allreduce 10, 1:cpu 690");
    assert_eq!(["k0", "k1", "k2"].map(|name| slack(&answer, name)), [890, 100, 90]);
}

#[test]
fn a_collective_that_the_times_rule_out_is_left_out_and_counted() {
    let [mut a, mut b] = ranks();
    a.barrier(0, (10, 20)).exit(500);
    b.barrier(0, (100, 110)).exit(110);
    let answer = run_all([a, b]).whole();
    assert_eq!(crossing(&answer), "0:cpu 10, 0:MPI_Barrier 10, 0:cpu 480");
    assert_eq!(caveats(&answer), ["contradicted"]);
}

impl Script {
    /// The last call launches RCCL's kernel.
    fn carry(&mut self, time: u64, span: Span) -> &mut Self {
        let correlation_id = self.correlation_id;
        self.launch(time, A, "ncclKernel", span);
        let (launch, dispatch_id) = (self.correlation_id, self.dispatch_id);
        self.correlation_id = correlation_id;
        self.step(Step::Carry { dispatch_id }, (time, time)).correlation_id = launch;
        self
    }
}

#[test]
fn the_wait_inside_an_rccl_kernel_is_not_on_the_path() {
    let mut all = ranks::<3>();
    for (s, (name, end)) in all.iter_mut().zip([("a", 100), ("slow", 700), ("b", 300)]) {
        s.launch(0, A, name, (0, end));
        s.call("ncclAllReduce", (1, 2)).step(collective(RCCL, 0, Pattern::All, 0), (1, 2));
        let done = if name == "a" { 760 } else { 750 };
        s.carry(2, (end, done)).sync(A, (2, done)).exit(done);
    }
    let run = run_all(all);
    let answer = run.whole();
    assert_eq!((&*crossing(&answer), caveats(&answer)), ("1:slow 700, 0:ncclKernel 60", vec![]));
    let kernel = answer.by_name.iter().find(|it| it.name == "ncclKernel").unwrap();
    assert_eq!((kernel.count, kernel.total_ns, slack(&answer, "b")), (3, 160 * US, 400));
    assert_eq!([run.predict(&["slow=0"]), run.predict(&["ncclKernel=0.5"])], [360, 730]);
}

#[test]
fn the_sends_and_receives_of_a_group_are_in_the_kernel_that_its_end_launches() {
    let mut all = ranks::<2>();
    for (s, (peer, name, end)) in all.iter_mut().zip([(1, "quick", 100), (0, "slow", 400)]) {
        let (communicator, request) = (RCCL, 5);
        let message = Message { peer, tag: 0, bytes: 8 };
        s.launch(0, A, name, (0, end));
        s.call("ncclSend", (1, 2)).step(Step::Send { communicator, request, message }, (1, 2));
        s.call("ncclRecv", (2, 3)).step(Step::Receive { communicator, request, message }, (2, 3));
        s.call("ncclGroupEnd", (3, 4)).step(Step::Complete { request, message: None }, (3, 4));
        s.carry(4, (end, 420)).sync(A, (4, 420)).exit(420 + u64::from(peer));
    }
    assert_eq!(crossing(&run_all(all).whole()), "1:slow 400, 0:ncclKernel 20, 0:cpu 1");
}
