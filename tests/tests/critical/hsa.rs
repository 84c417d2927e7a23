//! A program that uses only HSA's packets and signals, as drawn at the top of `signals.c`.

use roctap_recording::links::{Act, Object};
use roctap_tests::program;

use crate::recorded::{Recorded, until_usual};
use crate::solver::{Schedule, Work};

fn schedule(recorded: &Recorded, nth: usize) -> Schedule {
    let [left, right, both, hare, tortoise, either] =
        ["left", "right", "after_both", "hare", "tortoise", "after_either"]
            .map(|name| recorded.kernel(name, nth));
    let mut links = recorded.links.iter().filter(|link| link.begin_ns > either.launched_ns);
    let gate = links.find(|link| matches!(link.act, Act::Post { on: Object::Signal, .. }));
    let (copy, wait) = (recorded.copies[nth], recorded.wait_after(either));
    let (start_ns, end_ns, correlation_id) = (copy.start_ns, copy.end_ns, copy.correlation_id);
    let copy = Work { name: "copy".into(), start_ns, end_ns, correlation_id, queue: None };

    // Everything was queued before the gate opened, so no launch holds anything up.
    let mut schedule = Schedule::default();
    let gate = schedule.moment(gate.expect("the gate left no link").begin_ns, &[]);
    let sides = [left, right].map(|kernel| schedule.work(kernel.into(), vec![gate]));
    let both = schedule.work(both.into(), sides.into());
    let copy = schedule.work(copy, vec![both]);
    let racers = [hare, tortoise].map(|kernel| schedule.work(kernel.into(), vec![copy]));
    let winner = racers[usize::from(tortoise.logged.end_ns < hare.logged.end_ns)];
    let either = schedule.work(either.into(), vec![winner]);
    schedule.moment(wait.begin_ns, &[]);
    schedule.moment(wait.end_ns, &[either]);
    schedule
}

#[test]
fn the_path_follows_barriers_signals_and_a_copy() {
    let kernels = program("critical/hsa_kernels.hip").code_object().compile().unwrap();
    let signals = program("critical/signals.c").rocm(&["hsa-runtime64"]).compile().unwrap();
    for (nth, [slower, winner, loser]) in
        [["right", "hare", "tortoise"], ["left", "tortoise", "hare"]].into_iter().enumerate()
    {
        until_usual(|| {
            let recorded = Recorded::new(&signals, &[kernels.to_str().unwrap()]);
            let answer = recorded.ask(&format!("round#{nth}"), &[&format!("timed_{slower}=0")]);
            let mut schedule = schedule(&recorded, nth);
            // The range also lasts as long as the loser does, whose slack is counted to its end.
            let end_ns = |name| recorded.kernel(name, nth).logged.end_ns;
            if end_ns(loser).max(end_ns(winner)) > end_ns("after_either") {
                return false;
            }
            schedule.moment(answer.end_ns, &[]);
            schedule.assert_explains(&answer);
            schedule.assert_predicts(&answer, &[(slower, 0.0)]);
            let copy = "MEMORY_COPY_DEVICE_TO_HOST";
            answer.gpu_names() == [slower, "after_both", copy, winner, "after_either"]
        });
    }
}
