//! Threads, locks, condition variables, semaphores and barriers.

use roctap_recording::links::{Act, Object};
use roctap_tests::{Place, program, run};

use crate::traced::Traced;

/// It must pass its own checks without the profiler too.
fn scenario(name: &str) -> Traced {
    let threads = program("links/threads.c").compile().unwrap();
    run(&mut Place::new().command(&threads, &[name])).success();
    let traced = Traced::scenario(&threads, &[], name);
    assert_every_wait_has_a_waker(&traced);
    traced
}

/// A thread's links between its start and its end, or the main thread's without those of its threads.
#[track_caller]
pub fn body(traced: &Traced, thread: &str) -> Vec<String> {
    let mut texts = traced.texts(thread);
    if thread == "main" {
        assert_eq!(texts.pop().unwrap(), "Exit");
        texts.retain(|text| text != "post Start ?" && text != "wait End ?");
    } else {
        assert_eq!([texts.remove(0), texts.pop().unwrap()], ["wait Start ?", "post End ?"]);
    }
    texts
}

pub fn assert_every_wait_has_a_waker(traced: &Traced) {
    let all = || {
        traced.links.iter().flat_map(|(thread, links)| links.iter().map(move |it| (thread, it.0)))
    };
    for (waiter, wait) in all() {
        let Act::Wait { on, object } = wait.act else { continue };
        let is_retaken = on == Object::Mutex && wait.begin_ns == wait.end_ns;
        if object == 0 || on == Object::Barrier || is_retaken {
            continue;
        }
        let since_ns = if matches!(on, Object::Start | Object::End) { 0 } else { wait.begin_ns };
        let has_waker = all().any(|(waker, post)| {
            [on, Object::Broadcast].iter().any(|&on| post.act == Act::Post { on, object })
                && waker != waiter
                && (since_ns..=wait.end_ns).contains(&post.begin_ns)
        });
        assert!(has_waker, "{} in thread {waiter}", traced.text(wait.act));
    }
}

#[test]
fn a_contended_lock_of_any_kind_is_one_post_and_one_wait() {
    let traced = scenario("locks");
    let waiters = [
        ("plain", "mutex"),
        ("timed", "mutex"),
        ("clocked", "mutex"),
        ("on_recursive", "recursive"),
        ("on_robust", "robust"),
        ("on_inheriting", "inheriting"),
        ("reader", "rwlock"),
        ("timed_reader", "rwlock"),
        ("writer", "rwlock"),
        ("clocked_writer", "rwlock"),
        ("c11", "mtx"),
    ];
    let mut expected = Vec::new();
    for (thread, lock) in waiters {
        assert_eq!(body(&traced, thread), [format!("wait Mutex {lock}")]);
        expected.extend(["post Start ?".into(), format!("post Mutex {lock}"), "wait End ?".into()]);
    }
    expected.push("Exit".into());
    assert_eq!(traced.texts("main"), expected);
}

#[test]
fn a_condition_is_waited_for_and_then_its_mutex() {
    let traced = scenario("conditions");
    let expected = [
        "post Condition condition",
        "post Mutex mutex",
        "post Broadcast condition",
        "post Condition cnd",
        "post Condition condition",
        "post Mutex mutex",
        "wait Condition condition",
        "wait Mutex mutex",
    ];
    assert_eq!(body(&traced, "main"), expected);
    let woken = &expected[6..];
    assert_eq!(body(&traced, "inside"), woken);
    assert_eq!(body(&traced, "old"), woken);
    assert_eq!(body(&traced, "c11"), ["wait Condition cnd", "wait Mutex mtx"]);
    assert_eq!(body(&traced, "waker"), ["wait Mutex mutex", "post Condition condition"]);

    // Whichever has the mutex first lets the other return.
    let mut both = ["timed", "clocked"].map(|thread| body(&traced, thread));
    both.sort();
    assert_eq!(both, [woken.to_vec(), [woken, &["post Mutex mutex"]].concat()]);

    let [condition, mutex] = [0, 1].map(|at| traced.only("inside", woken[at]));
    assert_eq!([mutex.begin_ns, mutex.end_ns], [condition.end_ns; 2]);
}

#[test]
fn semaphores_and_barriers_are_waits_too() {
    let traced = scenario("others");
    let (start, end, barrier) = ("post Start ?", "wait End ?", "wait Barrier barrier");
    assert_eq!(
        traced.texts("main"),
        [start, "post Condition semaphore", end, start, barrier, end, "Exit"]
    );
    assert_eq!(body(&traced, "taker"), ["wait Condition semaphore"]);
    let [early, last] = ["early", "main"].map(|thread| traced.only(thread, barrier));
    assert!(early.begin_ns < last.begin_ns && last.begin_ns < early.end_ns);
}

#[test]
fn what_does_not_wait_or_fails_leaves_nothing() {
    assert_eq!(scenario("uncontended").texts("main"), ["Exit"]);
}

#[test]
fn a_wait_that_times_out_has_no_waker() {
    let expected =
        ["wait Mutex none", "wait Condition none", "wait Mutex mutex", "wait Condition none"];
    assert_eq!(body(&scenario("timeouts"), "main"), expected);
}

#[test]
fn cancellation_and_dead_owners_work_as_they_do_unprofiled() {
    let traced = scenario("endings");
    assert_eq!([body(&traced, "main"), body(&traced, "cancelled")], [[""; 0]; 2]);
    assert_eq!(traced.links.len(), 4);
}

#[test]
fn the_cpp_library_is_followed() {
    let traced = Traced::scenario(&program("links/standard.cpp").compile().unwrap(), &[], "");
    assert_every_wait_has_a_waker(&traced);
    assert_eq!(body(&traced, "main"), ["post Mutex mutex", "post Condition condition"]);
    assert_eq!(
        body(&traced, "worker"),
        ["wait Mutex mutex", "wait Condition condition", "wait Mutex mutex"]
    );
}
