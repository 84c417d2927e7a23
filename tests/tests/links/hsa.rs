//! Signals, barrier packets and asynchronous copies.

use roctap_recording::links::{Act, Object};
use roctap_tests::program;

use crate::hip::streams;
use crate::traced::Traced;

fn scenario(name: &str) -> Traced {
    let signals = program("links/signals.hip").rocm(&["hsa-runtime64"]).compile().unwrap();
    Traced::scenario(&signals, &["--virtual-gpu"], name)
}

#[test]
fn the_wait_at_exit_is_one_for_all_devices() {
    let traced = scenario("leave_work_in_flight");
    let texts = traced.texts("main");
    assert_eq!(texts[texts.len() - 2..], ["sync all", "Exit"]);
    let wait = traced.of_thread("main").nth(texts.len() - 2).unwrap();
    let copy = traced.copies.last().unwrap();
    assert!(wait.begin_ns < copy.end_ns + 100_000 && copy.end_ns < wait.end_ns + 100_000);
}

#[test]
fn packets_copies_and_threads_say_what_they_do_to_signals() {
    let traced = scenario("");
    let mut texts = traced.texts("user");
    // The runtime's own signals, threads and locks have no names.
    texts.retain(|text| !text.ends_with('?'));
    // An interrupt that is charged to the thread can split the two waits that time out.
    texts.dedup_by(|one, other| one == other && one == "wait Signal none");
    let expected = [
        "arm gate",
        "arm never",
        "arm opened",
        "arm ran",
        "arm copied",
        "arm count",
        "barrier opened after never|gate",
        "kernel ran",
        "barrier none after opened&ran",
        "copy copied after ran",
        "wait Signal none",
        "post Signal gate",
        "wait Signal copied",
        "arm count",
        "post Signal count",
        "post Signal count",
        "wait Signal count",
        "arm count",
    ];
    assert_eq!(texts, expected);

    let kernel =
        traced.kernels.iter().max_by_key(|kernel| kernel.launch.dispatch_id).unwrap().launch;
    let place = |text| match traced.only("user", text).act {
        Act::Barrier { queue, after_dispatch, .. } => (queue, after_dispatch),
        Act::KernelSignal { dispatch_id, .. } => (kernel.queue_id, dispatch_id),
        other => panic!("{other:?}"),
    };
    let dispatches = [0, kernel.dispatch_id, kernel.dispatch_id];
    assert_eq!([6, 7, 8].map(|at| place(expected[at])), dispatches.map(|id| (kernel.queue_id, id)));

    let ids: Vec<_> = traced.copies.iter().map(|copy| copy.correlation_id).collect();
    assert_eq!(ids, [traced.only("user", expected[9]).correlation_id]);
    assert!(traced.only("user", expected[11]).end_ns <= traced.only("user", expected[12]).begin_ns);
}

#[test]
fn the_packets_of_hip_are_recorded_with_their_calls() {
    let traced = Traced::scenario(&streams(), &["--virtual-gpu"], "polling");
    let links = || traced.links.values().flatten().map(|(link, _)| link);
    let is_host_functions =
        |id| traced.calls.get(&id).is_some_and(|call| call.0 == "hipLaunchHostFunc");
    let held_by = links().filter_map(|link| match link.act {
        Act::Barrier { after, .. } if is_host_functions(link.correlation_id) => Some(after),
        _ => None,
    });
    let held_by: Vec<_> = held_by.flatten().filter(|&signal| signal != 0).collect();
    let is_release =
        |act| held_by.iter().any(|&object| act == Act::Post { on: Object::Signal, object });
    assert_eq!(
        links().filter(|link| is_release(link.act)).count(),
        1,
        "{:?}",
        traced.texts("main")
    );
}

#[test]
fn the_thread_of_a_host_function_waits_for_its_launch_and_then_for_its_barrier() {
    let traced = Traced::scenario(&streams(), &["--virtual-gpu"], "polling");
    let of_launch = |id| traced.calls.get(&id).is_some_and(|call| call.0 == "hipLaunchHostFunc");
    let barriers = traced.links.values().flatten().filter_map(|(link, _)| match link.act {
        Act::Barrier { signal, .. } if of_launch(link.correlation_id) => Some(signal),
        _ => None,
    });
    let object = barriers.into_iter().next().unwrap();
    let registration = Act::Post { on: Object::Mutex, object };
    let registered = traced.of_thread("main").find(|link| link.act == registration).unwrap();
    let waits = [Object::Mutex, Object::Signal].map(|on| Act::Wait { on, object });
    let mut pairs = traced.links.values().flat_map(|links| links.windows(2));
    let pair = pairs.find(|pair| [pair[0].0.act, pair[1].0.act] == waits).unwrap();
    assert_eq!([pair[0].0.end_ns, pair[1].0.begin_ns], [registered.begin_ns; 2]);
}
