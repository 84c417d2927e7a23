//! Random programs against a simulator, and random nonsense against the invariants.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use roctap_analysis::critical::{Unanswerable, Work};
use roctap_recording::links::{Act, GpuStream, Link, NodeWork, Object};
use roctap_recording::{Dispatch, Launch, Record};

use crate::script::*;

pub fn config() -> Config {
    Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Stream 0 is the null stream, 1 and 2 are blocking, and 3 is not.
#[derive(Clone, Copy, Debug)]
enum Command {
    Kernel(usize, u64),
    Compute(u64),
    Record(usize, usize),
    WaitEvent(usize, usize),
    SyncStream(usize),
    SyncEvent(usize),
    SyncDevice,
}

fn commands() -> impl Strategy<Value = Vec<Command>> {
    let (stream, event) = (|| 0..4_usize, || 0..2_usize);
    let command = prop_oneof![
        8 => (stream(), 1..500_u64).prop_map(|(s, length)| Command::Kernel(s, length)),
        2 => (1..200_u64).prop_map(Command::Compute),
        3 => (stream(), event()).prop_map(|(s, e)| Command::Record(s, e)),
        3 => (stream(), event()).prop_map(|(s, e)| Command::WaitEvent(s, e)),
        1 => stream().prop_map(Command::SyncStream),
        1 => event().prop_map(Command::SyncEvent),
        1 => Just(Command::SyncDevice),
    ];
    prop::collection::vec(command, 1..40)
        .prop_map(|rest| [&[Command::Kernel(1, 9)], &rest[..]].concat())
}

/// Runs the program with no latency, and gives its recording and its length.
fn simulate(commands: &[Command]) -> (Script, u64) {
    let handles = [NULL, A, B, stream(12)];
    let (mut s, mut now, mut free, mut events) = (Script::new(), 0, [0; 4], [0; 2]);
    for stream in [A, B] {
        s.at(0, Act::NewStream { stream, is_blocking: true });
    }
    let ready = |free: &[u64; 4], stream: usize| match stream {
        0 => free[0].max(free[1]).max(free[2]),
        3 => free[3],
        _ => free[0].max(free[stream]),
    };
    for (index, &command) in commands.iter().enumerate() {
        let mut sync = |s: &mut Script, act, until: u64| {
            s.link(act, (now, now.max(until)));
            now = now.max(until);
        };
        match command {
            Command::Kernel(stream, length) => {
                let begin = ready(&free, stream).max(now);
                free[stream] = begin + length;
                s.launch(now, handles[stream], &format!("<{index}>"), (begin, begin + length));
            }
            Command::Compute(length) => now += length,
            Command::Record(stream, event) => {
                free[stream] = ready(&free, stream);
                events[event] = free[stream];
                s.at(now, Act::RecordEvent { stream: handles[stream], event: event as u64 });
            }
            Command::WaitEvent(stream, event) => {
                free[stream] = ready(&free, stream).max(events[event]);
                s.at(now, Act::WaitEvent { stream: handles[stream], event: event as u64 });
            }
            Command::SyncStream(0) => {
                sync(&mut s, Act::SyncStream { stream: NULL }, ready(&free, 0))
            }
            Command::SyncStream(it) => {
                sync(&mut s, Act::SyncStream { stream: handles[it] }, free[it])
            }
            Command::SyncEvent(it) => sync(&mut s, Act::SyncEvent { event: it as u64 }, events[it]),
            Command::SyncDevice => {
                sync(&mut s, Act::SyncDevice { device: None }, free.into_iter().fold(0, u64::max));
            }
        }
    }
    s.at(now, Act::Exit);
    (s, free.into_iter().fold(now, u64::max))
}

/// The program's length with one kernel's changed.
fn length_with(commands: &[Command], index: usize, change: impl Fn(u64) -> u64) -> u64 {
    let mut commands = commands.to_vec();
    if let Command::Kernel(_, length) = &mut commands[index] {
        *length = change(*length);
    }
    simulate(&commands).1
}

fn nonsense() -> impl Strategy<Value = Vec<(u32, u8, [u64; 4], [u64; 2])>> {
    let time = || prop_oneof![8 => 0..40_u64, 8 => (0..40_u64).prop_map(|it| it * 30 * US), 1 => any::<u64>()];
    prop::collection::vec(
        (1..4_u32, 0..26_u8, [0..4_u64, 0..4, 0..4, 0..8], [time(), time()]),
        1..80,
    )
}

fn act(kind: u8, [a, b, c, d]: [u64; 4]) -> Act {
    use Object::*;
    let stream = GpuStream { handle: a, device: b as u32 % 2 };
    let on = [Signal, Mutex, Condition, Broadcast, Barrier, Start, End, Signal][d as usize];
    let (after, work) = ([b, c, 0, 0, 0], [NodeWork::Kernel, NodeWork::Other][c as usize % 2]);
    match kind {
        0 => Act::NewStream { stream, is_blocking: c > 1 },
        1 | 2 => Act::Submit { stream, blocks: c > 2 },
        3 => Act::LaunchGraph { stream, graph: 0 },
        4 => Act::RecordEvent { stream, event: c },
        5 => Act::WaitEvent { stream, event: c },
        6 => Act::SyncStream { stream },
        7 => Act::SyncEvent { event: c },
        8 => Act::SyncDevice { device: (c > 0).then_some(b as u32) },
        9 => Act::NewGraph { graph: 0 },
        10 => Act::GraphNode { graph: 0, node: a as u32, work },
        11 => Act::GraphEdge { graph: 0, from: a as u32, to: b as u32 },
        12 => Act::Barrier { queue: a, after_dispatch: d, is_any: c > 1, signal: a, after },
        13 => Act::KernelSignal { dispatch_id: d, signal: a },
        14 => Act::CopySignals { signal: a, after },
        15 => Act::Arm { signal: a },
        16 | 17 => Act::Post { on, object: a },
        18 | 19 => Act::Wait { on, object: a },
        _ => Act::Exit,
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn slack_and_predictions_equal_a_second_run(commands in commands(), pick: prop::sample::Index) {
        let (mut script, length) = simulate(&commands);
        let run = script.run();
        let answer = run.whole();
        prop_assert_eq!((answer.length_ns(), answer.time_on(Work::Gap)), (length * US, 0));
        prop_assert_eq!(caveats(&answer), [""; 0]);

        let all: Vec<_> = answer.events().filter(|it| it.work == Work::Kernel).collect();
        let index = |name: &str| name.trim_matches(['<', '>']).parse().unwrap();
        for kernel in &all {
            let slower = |more| length_with(&commands, index(kernel.name), |it| it + kernel.slack_ns / US + more);
            prop_assert_eq!([slower(0), slower(1)], [length, length + 1], "{:?}", kernel);
        }
        let name = pick.get(&all).name;
        for factor in [0, 3] {
            let expected = length_with(&commands, index(name), |it| it * factor);
            prop_assert_eq!(run.predict(&[&format!("{name}={factor}")]), expected);
        }
    }

    #[test]
    fn any_records_give_a_whole_path_that_replays_exactly(records in nonsense()) {
        let mut s = Script::new();
        s.kernel("k", 0, (0, 1));
        for (thread, kind, numbers, [begin_ns, length_ns]) in records {
            let begin_ns = begin_ns.saturating_add(ORIGIN_NS);
            let (end_ns, [queue_id, _, correlation_id, dispatch_id]) = (begin_ns.saturating_add(length_ns), numbers);
            let launch = Launch { dispatch_id, correlation_id, thread, queue_id, time_ns: begin_ns, ..Launch::default() };
            let link = Link { act: act(kind, numbers), correlation_id: numbers[3] % 4, begin_ns, end_ns, is_inferred: kind == 1 };
            match kind {
                21 => s.on(thread).push("r", length_ns % 1200),
                22 => s.on(thread).pop(length_ns % 1200),
                23 => s.on(thread).write(Record::Launch(launch)),
                24 | 25 => s.on(thread).write(Record::Dispatch(Dispatch { launch, end_ns, ..Dispatch::default() })),
                _ => s.on(thread).write(Record::Link(link, b"")),
            };
        }
        let run = s.run();
        for range in ["", "r"] {
            match run.try_ask(&question(range, &["k=1"])) {
                Ok(same) => {
                    prop_assert_eq!(same.predicted_length_ns, same.length_ns());
                    prop_assert!(run.ask(range, &["k=0"]).predicted_length_ns <= same.length_ns());
                    prop_assert!(run.ask(range, &["k=1000000"]).predicted_length_ns >= same.length_ns());
                }
                Err(error) => prop_assert!(range == "r" && matches!(error, Unanswerable::Range(_))),
            }
        }
    }
}
