//! What a range's window holds, and who is on the path while the GPU works.

use roctap_recording::links::{Act, Object};
use roctap_tests::program;

use crate::recorded::{Recorded, until_usual};

fn record(scenario: &str) -> Recorded {
    Recorded::new(&program("critical/shapes.hip").compile().unwrap(), &[scenario])
}

#[test]
fn a_range_lasts_until_the_work_that_it_launched_ends() {
    until_usual(|| {
        let recorded = record("not_awaited");
        let answer = recorded.ask("not_awaited", &["timed_first=0.5"]);
        let [first, last, outside] = ["first", "last", "slow"].map(|name| recorded.kernel(name, 0));
        assert!(answer.events.iter().all(|event| !event.name.contains("timed_slow")));
        let is_usual = outside.launched_ns < first.logged.end_ns - 15_000_000;
        if is_usual {
            assert_eq!(answer.gpu_names(), ["first", "last"]);
            assert_eq!((answer.end_ns, answer.saved_ns()), (last.logged.end_ns, 15_000_000));
        }
        is_usual
    });
}

#[test]
fn a_range_that_repeats_is_answered_for_its_slowest_instance() {
    let recorded = record("steps");
    let all = recorded.ask("step", &[]);
    assert_eq!(all.instances.len(), 4);
    for (nth, instance) in all.instances.iter().enumerate() {
        let (one, kernel) =
            (recorded.ask(&format!("step#{nth}"), &[]), recorded.kernel("first", nth));
        assert_eq!((one.begin_ns, one.length_ns), (instance.begin_ns, instance.length_ns));
        assert!(
            one.begin_ns < kernel.launched_ns && recorded.wait_after(kernel).end_ns < one.end_ns
        );
        assert_eq!(one.row("timed_first").total_ns, kernel.logged.duration_ns());
    }
    let slowest = all.instances.iter().max_by_key(|instance| instance.length_ns).unwrap();
    assert_eq!((all.begin_ns, all.length_ns), (slowest.begin_ns, slowest.length_ns));
}

#[test]
fn threads_that_wait_for_the_gpu_are_not_on_the_path() {
    until_usual(|| {
        let recorded = record("waiting");
        let (answer, kernel) = (recorded.ask("waiting", &[]), recorded.kernel("slow", 0));
        let is_join = |act| matches!(act, Act::Wait { on: Object::End, .. });
        let mut joins = recorded.links.iter().filter(|link| is_join(link.act));
        let join =
            joins.find(|link| link.begin_ns > answer.begin_ns).expect("no join was recorded");
        let (sync, end_ns) = (recorded.wait_after(kernel), kernel.logged.end_ns);
        let is_usual = sync.begin_ns.max(join.begin_ns) < end_ns;
        if is_usual {
            assert_eq!(answer.gpu_names(), ["slow"]);
            assert_eq!(answer.row("timed_slow").on_path_ns, 50_000_000);
            let cpu = Vec::from_iter(answer.path.iter().filter(|step| step.kind == "cpu"));
            for step in &cpu {
                assert!(
                    step.end_ns <= kernel.launched_ns || step.begin_ns >= sync.end_ns,
                    "{step:?}"
                );
            }
            let mut threads = Vec::from_iter(cpu.iter().map(|step| step.thread.unwrap()));
            threads.dedup();
            assert!(matches!(threads[..], [main, _, again] if main == again), "{cpu:#?}");
        }
        is_usual
    });
}
