//! HSA's barrier packets and signals.

use roctap_recording::links::{Act, Object};

use crate::script::*;

/// A kernel that the program writes to a queue itself.
fn dispatch(s: &mut Script, time: u64, name: &str, queue: u64, span: Span, signal: u64) {
    s.kernel(name, queue, span).queued(time);
    s.at(time, Act::KernelSignal { dispatch_id: s.dispatch_id, signal });
}

fn barrier(queue: u64, is_any: bool, [a, b]: [u64; 2], signal: u64) -> Act {
    Act::Barrier { queue, after_dispatch: 0, is_any, signal, after: [a, b, 0, 0, 0] }
}

#[test]
fn a_barrier_waits_for_all_its_signals_or_for_the_first() {
    for (is_any, begin, first) in [(false, 305, "slow"), (true, 105, "quick")] {
        let mut s = Script::new();
        // It is submitted before what it waits for.
        s.at(0, barrier(3, is_any, [1, 2], 0));
        dispatch(&mut s, 0, "last", 3, (begin, 900), 3);
        dispatch(&mut s, 1, "quick", 1, (1, 100), 1);
        dispatch(&mut s, 2, "slow", 2, (2, 300), 2);
        let answer = s.wait(Object::Signal, 3, (3, 910)).run().whole();
        assert_eq!((kernels(&answer), caveats(&answer)), (vec![first, "last"], vec![]));
    }
}

#[test]
fn a_signal_forgets_what_completed_it_once_it_is_armed() {
    let mut s = Script::new();
    dispatch(&mut s, 0, "old", 1, (0, 200), 1);
    s.at(1, Act::Arm { signal: 1 });
    dispatch(&mut s, 2, "new", 2, (2, 100), 1);
    s.wait(Object::Signal, 1, (3, 210)).at(211, Act::Arm { signal: 1 });
    dispatch(&mut s, 212, "next", 3, (212, 300), 1);
    assert_eq!(kernels(&s.run().whole()), ["new", "next"]);
}

#[test]
fn a_wait_for_part_of_a_counting_signal_goes_to_what_had_ended() {
    let mut s = Script::new();
    dispatch(&mut s, 0, "first", 1, (0, 100), 1);
    dispatch(&mut s, 0, "second", 2, (0, 500), 1);
    s.wait(Object::Signal, 1, (1, 105)).at(600, Act::Exit);
    assert_eq!(path(&s.run().whole()), "first 100, wake-up 5, thread 1 495");
}

#[test]
fn a_copy_waits_for_a_thread_and_completes_a_barrier() {
    let mut s = Script::new();
    let signals = Act::CopySignals { signal: 2, after: [1, 0, 0, 0, 0] };
    s.does("hsa_amd_memory_async_copy", signals, (0, 0)).copy((110, 200));
    s.at(1, barrier(1, false, [2, 0], 3)).wait(Object::Signal, 3, (2, 205));
    s.on(2).range("prepare", (0, 100)).post(Object::Signal, 1, 100);
    assert_eq!(
        path(&s.run().whole()),
        "prepare 100, launch latency 10, MEMORY_COPY_HOST_TO_DEVICE 90, wake-up 5"
    );
}

#[test]
fn a_stream_waits_for_the_barrier_of_its_host_function() {
    let mut s = Script::new();
    s.does("hipLaunchHostFunc", Act::Submit { stream: A, blocks: false }, (0, 2));
    s.at(1, barrier(1, false, [1, 0], 0)).sync(A, (3, 105));
    s.on(2).range("callback", (0, 100)).post(Object::Signal, 1, 100);
    assert_eq!(path(&s.run().whole()), "callback 100, wake-up 5");
}

#[test]
fn barriers_that_wait_for_each_other_give_no_cycle() {
    let mut s = Script::new();
    s.at(0, barrier(1, false, [2, 0], 1)).at(1, barrier(2, false, [1, 0], 2));
    assert_eq!(s.wait(Object::Signal, 1, (2, 50)).run().whole().length_ns(), 50 * US);
}
