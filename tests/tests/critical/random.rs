//! Seeded random programs on the real runtime, against the brute-force solver.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use roctap_tests::{Place, run};
use xtask::script::{Call, FAMILIES, RANGE, Script, Stream, family_name};

use crate::answer::Answer;
use crate::oracle::{self, Rule, mangled_family};
use crate::recorded::Recorded;

const PROGRAMS: u64 = 24;
const UNIT_US: u64 = 100;

fn record(script: &Script, settings: &[&str], hardware_queues: &str) -> Recorded {
    Recorded::undisturbed(|| {
        let place = Place::new();
        fs::write(place.path("script"), script.to_string()).unwrap();
        let variables = [("GPU_MAX_HW_QUEUES", hardware_queues)];
        Recorded::with(place, settings, &variables, &Script::interpreter().unwrap(), &["script"])
    })
}

/// Which engine a copy gets is the runtime's choice, and no script could say who queues for whom.
fn script(seed: u64) -> Script {
    println!("seed {seed}");
    Script::random(seed, UNIT_US).with_copies_in_turn()
}

/// Checks the path, every slack and two predictions. It also strikes out the rules without which
/// the path would have been another.
fn check(recorded: &Recorded, script: &Script, untested: &mut Vec<Rule>) {
    assert!(recorded.finished.status.success(), "{:?}", recorded.finished);
    let schedule = oracle::of_script(recorded, script, None);
    let [one, other] = [0, 1].map(|more| (script.calls.len() + more) % FAMILIES);
    for factors in [&[(one, 0.5)][..], &[(one, 0.0), (other, 3.0)]] {
        let options =
            Vec::from_iter(factors.iter().map(|it| format!("{}={}", family_name(it.0), it.1)));
        let answer = recorded.ask(RANGE, &Vec::from_iter(options.iter().map(String::as_str)));
        schedule.assert_explains(&answer);
        let names = Vec::from_iter(factors.iter().map(|it| (mangled_family(it.0), it.1)));
        schedule.assert_predicts(&answer, &Vec::from_iter(names.iter().map(|it| (&*it.0, it.1))));
    }
    let path = schedule.path();
    untested.retain(|&rule| oracle::of_script(recorded, script, Some(rule)).path() == path);
}

#[test]
fn path_slack_and_predictions_equal_the_solvers() {
    use Rule::*;
    let mut untested =
        vec![StreamOrder, NullStream, WaitEvent, SyncStream, SyncEvent, SyncDevice, BlockingCopy];
    for script in (0..PROGRAMS).map(script) {
        check(&record(&script, &[], "4"), &script, &mut untested);
    }
    assert_eq!(untested, [], "no path depended on these rules, so a fault in them would not show");
}

/// Only kernels: the barriers that the runtime adds for other calls would share the queues too.
#[test]
fn streams_that_share_a_hardware_queue_hold_each_other_up() {
    let mut untested = vec![Rule::SharedQueue];
    for mut script in [2, 4, 14].map(script) {
        script.streams.fill(Stream::NonBlocking);
        script.calls.retain(|call| matches!(call, Call::Kernel { .. } | Call::Sleep { .. }));
        script.calls.push(Call::SyncDevice);
        check(&record(&script, &[], "2"), &script, &mut untested);
    }
    assert_eq!(untested, []);
}

#[test]
fn heavy_throttling_removes_no_edge() {
    let settings = ["tracer.throttle_count=1", "tracer.throttle_ns=1000000000"];
    for script in [2, 11].map(script) {
        let recorded = record(&script, &settings, "4");
        check(&recorded, &script, &mut Vec::new());
        let report = recorded.place.report();
        for name in ["hipLaunchKernel", "hipEventRecord", "hipStreamWaitEvent"] {
            let rows = report["functions"].as_array().unwrap();
            let row = rows.iter().find(|row| row["name"] == name).unwrap();
            assert_eq!(row["throttled"], true, "{row}");
        }
    }
}

#[test]
fn a_killed_process_gives_a_partial_answer_and_says_so() {
    let mut script = script(1);
    let endless = Call::Kernel { stream: 1, number: 199, us: 1_000_000_000 };
    script.calls.extend([endless, Call::Kill]);
    let mut recorded = record(&script, &[], "4");
    let status = recorded.finished.status;
    assert!(status.signal() == Some(libc::SIGKILL) || status.code() == Some(137), "{status}");

    // The solver is told of everything but the kernel that never ended.
    let readings = recorded.finished.stdout.lines().take(script.calls.len() - 2);
    recorded.finished.stdout = Vec::from_iter(readings).join("\n");
    let expected = oracle::of_script(&recorded, &script, None).path();
    for options in [&[][..], &["--range", RANGE]] {
        let answer = Answer::of(&recorded.place, "run", options);
        let killed = answer.caveats.iter().find(|caveat| caveat.code == "killed");
        assert!(answer.partial && killed.is_some(), "{:?}", answer.caveats);
        let path = Vec::from_iter(answer.gpu_path().map(|step| step.span()));
        assert!(path.ends_with(&expected), "{path:?} {expected:?}");

        let said = run(recorded.place.roctap(&["critical-path", "run"]).args(options)).success();
        let words = Vec::from_iter([&said.stdout, &said.stderr].map(|it| it.split_whitespace()));
        let text = Vec::from_iter(words.into_iter().flatten()).join(" ").to_lowercase();
        assert!(text.contains(&killed.unwrap().text.to_lowercase()), "{said:?}");
    }
}
