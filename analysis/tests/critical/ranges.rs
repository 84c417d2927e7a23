//! Windows, instances and the choice of a process.

use roctap_analysis::critical::{MAX_OPEN_INSTANCES, Question};
use roctap_recording::links::{Act, Object};
use roctap_recording::stated::Edge;

use crate::script::*;

fn steps() -> Run {
    let mut s = Script::new();
    for (number, length) in [(551, 100), (552, 300), (553, 200)] {
        let begin = (number - 551) * 1000;
        s.push(&format!("step#{number}"), begin).launch(
            begin + 10,
            A,
            "k",
            (begin + 10, begin + 10 + length),
        );
        s.sync(A, (begin + 20, begin + 10 + length)).pop(begin + 20 + length);
    }
    s.run()
}

#[test]
fn a_range_that_repeats_gives_every_instance_and_the_path_of_the_slowest() {
    let answer = steps().ask("step", &["k=0.5"]);
    let lengths: Vec<_> = answer
        .instances
        .iter()
        .map(|it| (it.number, it.length_ns / US, it.predicted_length_ns / US))
        .collect();
    assert_eq!(lengths, [(0, 120, 70), (1, 320, 170), (2, 220, 120)]);
    assert_eq!((answer.chosen, path(&answer)), (1, "step#552 10, k 300, step#552 10".into()));
    assert_eq!((answer.predicted_length_ns, answer.over_instances[0].2), (170 * US, 600 * US));
}

#[test]
fn a_number_is_an_instance_or_else_part_of_the_name() {
    let run = steps();
    assert_eq!(
        ["step#2", "step#553", "step#551#0"].map(|it| run.ask(it, &[]).length_ns() / US),
        [220, 220, 120]
    );
    assert!(run.error("step#3", &[]).ends_with("the last is `step#2`"));
    assert!(run.error("stpe", &[]).contains("the nearest are `step#551`"));
}

#[test]
fn a_number_that_could_be_either_is_an_instance_and_the_answer_says_so() {
    let run =
        Script::new().range("step#1", (0, 10)).range("step#2", (10, 30)).call("f", (30, 30)).run();
    let (second, first) = (run.ask("step#1", &[]), run.ask("step#1#0", &[]));
    assert_eq!((path(&second), caveats(&second)), ("step#2 20".into(), vec!["numbered"]));
    assert_eq!((path(&first), caveats(&first)), ("step#1 10".into(), vec![]));
}

#[test]
fn a_range_lasts_until_the_work_that_it_launched_has_ended() {
    let mut s = Script::new();
    s.launch(0, A, "earlier", (0, 150)).launch(1, B, "unrelated", (1, 900));
    s.push("r", 100).launch(110, A, "own", (150, 400)).pop(120).launch(130, A, "later", (400, 500));
    let run = s.run();
    assert_eq!(path(&run.ask("r", &[])), "earlier 50, own 250");
    // Only what is left of it in the window can be saved.
    assert_eq!(run.ask("r", &["earlier=0"]).predicted_length_ns, 260 * US);
}

#[test]
fn work_launched_at_the_very_bounds_belongs_to_the_range_that_made_the_call() {
    // Work that starts inside its call leaves at the call's begin, and other work at its end.
    for (delay, ends) in [(5, [100, 200]), (15, [200, 100])] {
        let mut s = Script::new();
        for (name, begin, stream, end) in [("first", 0, A, ends[0]), ("second", 10, B, ends[1])] {
            let submit = Act::Submit { stream, blocks: false };
            s.push(name, begin).does("hipLaunchKernel", submit, (begin, begin + 10));
            s.kernel(name, stream.handle, (begin + delay, end)).pop(begin + 10);
        }
        let run = s.run();
        assert_eq!(["first", "second"].map(|it| run.ask(it, &[]).end_ns), ends.map(ns));
    }
}

#[test]
fn a_range_waits_for_the_work_of_a_thread_that_it_hands_over_to_and_of_no_other() {
    for (on, length) in [(Object::Condition, 500), (Object::Mutex, 100)] {
        let mut s = Script::new();
        s.push("step", 0).wait(on, 9, (1, 90)).pop(100);
        s.on(2).launch(10, A, "backward", (10, 500)).post(on, 9, 80);
        s.on(3).launch(10, B, "other", (10, 900));
        assert_eq!(s.run().ask("step", &[]).length_ns(), length * US);
    }
}

#[test]
fn a_range_waits_for_the_work_of_a_thread_that_it_joins_or_meets_however_early_that_is_done() {
    for (on, begin) in [(Object::End, 1), (Object::End, 85), (Object::Barrier, 1)] {
        let mut s = Script::new();
        s.push("step", 0).wait(on, 9, (begin, 90)).pop(100).on(2).launch(10, A, "k", (10, 500));
        _ = if on == Object::End { s.post(on, 9, 80) } else { s.wait(on, 9, (80, 81)) };
        assert_eq!(s.run().ask("step", &[]).length_ns(), 500 * US);
    }
}

#[test]
fn steps_that_run_ahead_of_the_gpu_each_get_their_own_time() {
    let mut s = Script::new();
    for (step, span) in (0..).zip([(5, 100), (101, 400), (401, 500)]) {
        s.push("step", 10 * step).launch(10 * step + 5, A, "k", span).pop(10 * step + 10);
    }
    // This one waits for none of them.
    let run = s.push("step", 30).launch(35, B, "k", (35, 200)).pop(40).run();
    let answer = run.ask("step", &[]);
    let lengths: Vec<_> = answer.instances.iter().map(|it| it.length_ns / US).collect();
    assert_eq!((lengths, caveats(&answer)), (vec![100, 300, 100, 170], vec!["backlog"]));
    assert_eq!(path(&run.ask("step#2", &[])), "queueing 1, k 99");
}

#[test]
fn a_started_range_waits_for_the_work_of_every_thread() {
    let mut s = Script::new();
    s.edge(Edge::Start, "job", 0).on(2).launch(10, A, "k", (10, 500)).edge(Edge::Stop, "", 20);
    assert_eq!(path(&s.run().ask("job", &[])), "untraced wait 10, k 490");
}

#[test]
fn ranges_that_are_never_closed_are_bounded() {
    let mut s = Script::new();
    (0..100).for_each(|time| _ = s.push("leak", time));
    let answer = s.call("hipFree", (100, 200)).run().ask("leak", &[]);
    assert_eq!((answer.instances.len(), answer.length_ns()), (MAX_OPEN_INSTANCES, 200 * US));
    assert_eq!(caveats(&answer), ["unmatched", "instances"]);
}

#[test]
fn the_process_with_the_range_and_then_the_most_gpu_time_is_chosen() {
    let run = Run(tempfile::tempdir().unwrap());
    for (pid, range, length) in [(1, "both", 10), (2, "both", 30), (3, "only", 20)] {
        let mut s = Script::new();
        s.pid = pid;
        s.push(range, 0).launch(1, A, "k", (1, length)).pop(2).save(run.0.path());
    }
    let answer = run.whole();
    assert_eq!((answer.process.pid, &answer.other_pids[..]), (2, &[1, 3][..]));
    assert_eq!(run.ask("only", &[]).process.pid, 3);
    let with_pid = |pid| run.try_ask(&Question { pid: Some(pid), ..Question::default() });
    assert_eq!(with_pid(1).unwrap().length_ns(), 10 * US);
    assert_eq!(
        with_pid(4).unwrap_err().to_string(),
        "no process 4 has any event; choose from 1, 2, 3"
    );
}
