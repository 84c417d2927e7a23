//! Threads, locks, conditions and barriers.

use roctap_recording::links::Act;
use roctap_recording::links::Object::{Barrier, Broadcast, Condition, End, Mutex, Signal, Start};

use crate::script::*;

/// The main thread starts threads 2 and up, each at time 0.
fn with_threads(count: u32) -> Script {
    let mut s = Script::new();
    for thread in 2..2 + count {
        s.on(MAIN).post(Start, thread.into(), 0).on(thread).wait(Start, thread.into(), (0, 0));
    }
    s
}

#[test]
fn the_path_goes_through_the_thread_that_is_joined_last() {
    let mut s = Script::new();
    s.range("set up", (0, 10)).post(Start, 2, 10).post(Start, 3, 10);
    s.wait(End, 2, (11, 105)).wait(End, 3, (105, 304)).at(310, Act::Exit);
    s.on(2).wait(Start, 2, (15, 15)).range("quick", (15, 100)).post(End, 2, 100);
    s.on(3).wait(Start, 3, (20, 20)).range("slow", (20, 300)).post(End, 3, 300);
    let run = s.run();
    assert_eq!(path(&run.whole()), "set up 10, thread start 10, slow 280, wake-up 4, thread 1 6");
    assert_eq!((slack(&run.whole(), "quick"), run.predict(&["slow=0"])), (195, 115));
}

#[test]
fn a_mutex_passes_from_holder_to_holder() {
    let mut s = with_threads(2);
    s.on(2).range("first", (0, 100)).post(Mutex, 9, 100);
    s.on(3).wait(Mutex, 9, (5, 102)).range("second", (102, 200)).post(Mutex, 9, 200);
    s.on(MAIN).wait(Mutex, 9, (6, 203)).at(203, Act::Exit);
    let run = s.run();
    assert_eq!(path(&run.whole()), "first 100, wake-up 2, second 98, wake-up 3");
    assert_eq!(
        (caveats(&run.whole()), caveats(&run.ask("", &["first=0"]))),
        (vec![], vec!["locks"])
    );
}

#[test]
fn each_signal_wakes_one_waiter_and_a_broadcast_all() {
    for (on, slack_of_late) in [(Condition, 0), (Broadcast, 300)] {
        let mut s = with_threads(2);
        s.on(2).wait(Condition, 9, (0, 210));
        s.on(3)
            .range("early", (0, 100))
            .post(on, 9, 100)
            .range("late", (100, 200))
            .post(on, 9, 200);
        let answer = s.on(MAIN).wait(Condition, 9, (1, 220)).at(300, Act::Exit).run().whole();
        assert_eq!((slack(&answer, "early"), slack(&answer, "late")), (0, slack_of_late));
    }
}

#[test]
fn a_woken_waiter_also_waits_for_its_mutex() {
    let mut s = with_threads(1);
    s.on(2).range("produce", (0, 100)).post(Condition, 9, 100);
    s.range("hold", (100, 300)).post(Mutex, 8, 300);
    s.on(MAIN).wait(Condition, 9, (1, 305)).wait(Mutex, 8, (305, 305)).at(305, Act::Exit);
    assert_eq!(path(&s.run().whole()), "produce 100, hold 200, wake-up 5");
}

#[test]
fn each_round_of_a_barrier_waits_for_its_last_arrival() {
    let mut s = with_threads(2);
    s.on(2).range("a", (0, 100)).wait(Barrier, 9, (100, 101)).wait(Barrier, 9, (102, 302));
    s.on(3).wait(Barrier, 9, (1, 110)).range("b", (110, 300)).wait(Barrier, 9, (300, 301));
    s.on(MAIN).wait(Barrier, 9, (2, 103)).wait(Barrier, 9, (104, 304)).at(304, Act::Exit);
    assert_eq!(path(&s.run().whole()), "a 100, wake-up 10, b 190, wake-up 4");
}

#[test]
fn a_wait_that_nothing_ended_is_a_gap() {
    let mut s = Script::new();
    s.on(2).post(Mutex, 8, 200).on(MAIN);
    s.wait(Condition, 0, (0, 500)).wait(Mutex, 8, (500, 500)).wait(Signal, 0, (510, 900));
    assert_eq!(path(&s.run().whole()), "untraced wait 500, thread 1 10, untraced wait 390");
}

#[test]
fn a_thread_that_reuses_an_id_does_not_follow_the_one_that_had_it() {
    let mut s = with_threads(1);
    s.on(2).range("first", (0, 100)).post(End, 2, 100).wait(Start, 3, (201, 201));
    s.range("second", (201, 300)).post(End, 2, 300);
    s.on(MAIN).post(Start, 3, 200).wait(End, 2, (200, 300)).at(300, Act::Exit);
    assert_eq!(path(&s.run().whole()), "thread 1 200, thread start 1, second 99");
}

#[test]
fn a_thread_that_nothing_waits_for_holds_nothing_up() {
    let mut s = with_threads(1);
    s.on(2).range("poll", (0, 50)).range("poll", (990, 1000));
    let run = s.on(MAIN).range("solve", (0, 1000)).at(1000, Act::Exit).run();
    let answer = run.whole();
    let rows: Vec<_> =
        answer.by_name.iter().map(|it| (&*it.name, it.count, it.slack_ns / US)).collect();
    assert_eq!(rows, [("solve", 1, 0), ("poll", 2, 1000)]);
    assert_eq!(run.predict(&["solve=0.1"]), 100);
}

#[test]
fn a_process_whose_main_thread_has_ended_waits_for_all_the_others() {
    let mut s = with_threads(2);
    s.on(MAIN).post(End, 1, 5).on(2).range("light", (0, 60)).post(End, 2, 60);
    let run = s.on(3).range("heavy", (0, 100)).post(End, 3, 100).at(100, Act::Exit).run();
    assert_eq!((run.predict(&["heavy=0.1"]), slack(&run.whole(), "light")), (60, 40));
}

#[test]
fn a_lock_inside_a_sync_is_part_of_that_wait() {
    let mut s = with_threads(1);
    s.on(2).post(Mutex, 9, 50);
    s.on(MAIN).launch(0, A, "k", (0, 100)).wait(Mutex, 9, (10, 51)).sync(A, (5, 110));
    assert_eq!(path(&s.run().whole()), "k 100, wake-up 10");
}
