//! The path through point-to-point messages.

use roctap_recording::Record;
use roctap_recording::job::{ANY, Communicator, JobRecord, Library, Members, Message, Step};

use crate::job::*;
use crate::script::*;

const WILD: Message = Message { peer: ANY, tag: ANY, bytes: 8 };

#[test]
fn a_receive_waits_for_its_send_and_a_small_send_for_nothing() {
    let [mut a, mut b] = ranks();
    a.compute("make", (0, 300)).send(1, (300, 302)).exit(320);
    b.receive(0, (100, 305)).compute("use", (305, 400)).exit(400);
    let run = run_all([a, b]);
    assert_eq!(crossing(&run.whole()), "0:make 300, 1:MPI_Recv 5, 1:use 95");
    assert_eq!([run.predict(&["make=0.5"]), run.predict(&["make=0"])], [250, 200]);
    assert_eq!(run.predict(&["use=0", "MPI_Recv=0", "thread 101=4"]), 400);
}

#[test]
fn a_send_waits_for_its_receive_if_it_is_large_or_was_seen_to() {
    for (bytes, posted, slower) in [(8, 400, 1310), (1 << 20, 50, 610), (8, 50, 510)] {
        let [mut a, mut b] = ranks();
        let sized = |peer| Message { bytes, ..message(peer) };
        let sent = posted.max(100) + 10;
        a.mpi("Send", send(sized(1), 0), (100, sent)).compute("k", (sent, sent + 400));
        a.exit(sent + 400);
        b.compute("late", (0, posted)).mpi("Recv", receive(sized(0), 0), (posted, sent)).exit(sent);
        let factor = format!("late={}", if posted == 400 { 2.25 } else { 4.0 });
        assert_eq!(run_all([a, b]).predict(&[&factor]), slower, "{bytes} bytes at {posted}");
    }
}

#[test]
fn wildcards_take_the_source_that_came_and_a_cancelled_receive_takes_none() {
    let [mut a, mut b, mut c] = ranks();
    a.mpi("Irecv", receive(message(2), 7), (0, 1)).complete(7, None, (1, 2));
    a.mpi("Irecv", receive(WILD, 7), (2, 3)).mpi("Irecv", receive(WILD, 8), (3, 4));
    a.complete(8, Some(message(2)), (4, 505));
    a.step(Step::Complete { request: 7, message: Some(message(1)) }, (4, 505)).exit(600);
    b.compute("quick", (0, 200)).send(0, (200, 201)).exit(201);
    c.compute("slow", (0, 500)).send(0, (500, 501)).exit(501);
    let run = run_all([a, b, c]);
    let answer = run.whole();
    assert_eq!(
        (&*crossing(&answer), caveats(&answer)),
        ("2:slow 500, 0:MPI_Wait 5, 0:cpu 95", vec![])
    );
    assert_eq!((slack(&answer, "quick"), run.predict(&["slow=0"])), (300, 300));
}

#[test]
fn tags_and_communicators_keep_messages_apart() {
    for (communicator, tag) in [(WORLD, 5), (9, 0)] {
        let [idle, mut a, mut b] = ranks();
        // There, the two have each other's order.
        for s in [&mut a, &mut b] {
            s.join(Library::Mpi, 9, 99, &[2, 1]);
        }
        let [to, from] = if communicator == WORLD { [2, 1] } else { [0, 1] };
        let [sent, taken] = [to, from].map(|peer| Message { tag, ..message(peer) });
        a.send(2, (10, 11)).compute("k", (11, 300));
        a.mpi("Send", Step::Send { communicator, request: 0, message: sent }, (300, 301)).exit(301);
        b.mpi("Recv", Step::Receive { communicator, request: 0, message: taken }, (0, 305));
        b.receive(1, (305, 310)).exit(310);
        let answer = run_all([idle, a, b]).whole();
        assert_eq!(
            crossing(&answer),
            "1:cpu 10, 1:MPI_Send 1, 1:k 289, 2:MPI_Recv 5, 2:MPI_Recv 5"
        );
    }
}

#[test]
fn the_sides_of_an_intercommunicator_name_each_other() {
    let mut both = ranks::<2>();
    for (s, members) in both.iter_mut().zip([[0, 1], [1, 0]]) {
        let library = Library::Mpi;
        let it = Communicator { id: 9, library, key: 99, rank: 0, size: 1, remote_size: 1 };
        s.write(Record::Job(JobRecord::Communicator(it, &Members::encode(&members))));
    }
    let ([mut a, mut b], communicator, request, message) = (both, 9, 0, message(0));
    a.compute("k", (0, 90)).mpi("Send", Step::Send { communicator, request, message }, (90, 91));
    b.mpi("Recv", Step::Receive { communicator, request, message }, (0, 95)).exit(95);
    let answer = run_all([a, b]).whole();
    assert_eq!((&*crossing(&answer), caveats(&answer)), ("0:k 90, 1:MPI_Recv 5", vec![]));
}

#[test]
fn a_freed_request_does_not_take_the_completion_of_the_next_with_its_handle() {
    let [mut a, mut b] = ranks();
    a.mpi("Isend", send(message(1), 7), (0, 1)).mpi("Irecv", receive(WILD, 7), (1, 2));
    a.complete(7, Some(message(1)), (2, 105)).exit(105);
    b.receive(0, (5, 6)).compute("k", (6, 100)).send(0, (100, 101)).exit(101);
    assert_eq!(crossing(&run_all([a, b]).whole()), "1:cpu 5, 1:MPI_Recv 1, 1:k 94, 0:MPI_Wait 5");
}

#[test]
fn a_probe_or_a_tight_loop_of_tests_is_a_wait_and_work_between_them_is_not() {
    let polls: [(&[Span], &str); 3] = [
        (&[(10, 302)], "0:k 300, 1:MPI_Test 2, 1:MPI_Recv 3"),
        (&[(10, 150), (151, 302)], "0:k 300, 1:MPI_Test 2, 1:MPI_Recv 3"),
        (&[(10, 11), (301, 302)], "1:cpu 10, 1:MPI_Test 1, 1:cpu 290, 1:MPI_Test 1, 1:MPI_Recv 3"),
    ];
    for (spans, expected) in polls {
        let [mut a, mut b] = ranks();
        a.compute("k", (0, 300)).send(1, (300, 301)).exit(301);
        spans.iter().for_each(|&span| _ = b.call("MPI_Test", span));
        b.receive(0, (302, 305)).exit(305);
        let answer = run_all([a, b]).whole();
        assert_eq!(crossing(&answer), expected);
        let is_noted = answer.caveats.iter().any(|it| it.code == "polled");
        assert_eq!(is_noted, expected.starts_with("1:"));
    }
}

#[test]
fn a_wait_that_ends_soon_after_the_peer_returns_to_mpi_waited_for_that() {
    for (resumed, expected) in [(490, "0:k 489, 1:MPI_Wait 10"), (100, "1:MPI_Wait 499")] {
        let [mut a, mut b] = ranks();
        a.mpi("Isend", send(message(1), 7), (0, 1)).compute("k", (1, resumed));
        a.complete(7, None, (resumed, 495)).exit(495);
        b.mpi("Irecv", receive(WILD, 7), (0, 1)).complete(7, Some(message(0)), (1, 500)).exit(500);
        assert_eq!(crossing(&run_all([a, b]).whole()).split_once(", ").unwrap().1, expected);
    }
}

/// Ten rounds of ping-pong, of which each rank records some.
fn ping_pong(first: std::ops::Range<u64>, second: std::ops::Range<u64>) -> Run {
    let [mut a, mut b] = ranks();
    for at in first.map(|round| round * 200) {
        a.compute("ping", (at, at + 90))
            .send(1, (at + 90, at + 91))
            .receive(1, (at + 91, at + 200));
    }
    for at in second.map(|round| round * 200) {
        b.receive(0, (at, at + 100)).compute("pong", (at + 100, at + 190));
        b.send(0, (at + 190, at + 191));
    }
    run_all([a, b])
}

#[test]
fn messages_pair_up_where_one_rank_recorded_less_than_the_other() {
    let rounds = |count| ["ping", "pong"].repeat(count);
    let whole = ping_pong(0..10, 0..10).whole();
    assert_eq!((kernels(&whole), caveats(&whole)), (rounds(10), vec![]));
    let late = ping_pong(0..10, 4..10).whole();
    assert_eq!(kernels(&late), [vec!["ping"; 4], rounds(6)].concat());
    assert!(late.caveats[0].text.starts_with("8 sends or receives have no recorded other end"));
    let early = ping_pong(0..10, 0..6).whole();
    assert_eq!(kernels(&early), [rounds(6), vec!["ping"; 4]].concat());
}
