//! Random jobs against a simulator, and random exchanges against the invariants.

use proptest::prelude::*;
use roctap_analysis::critical::Work;
use roctap_recording::job::{Message, Pattern, Step};

use crate::job::*;
use crate::properties::config;
use crate::script::*;

const RANKS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Command {
    Kernel(usize, u64),
    /// From, to, and whether the send waits for the receive.
    Message(usize, usize, bool),
    Collective(Pattern),
}

fn pattern() -> impl Strategy<Value = Pattern> {
    prop::sample::select(vec![Pattern::All, Pattern::FromRoot, Pattern::ToRoot, Pattern::Prefix])
}

fn commands() -> impl Strategy<Value = Vec<Command>> {
    let message = |(from, on, is_large)| Command::Message(from, (from + on) % RANKS, is_large);
    let command = prop_oneof![
        6 => (0..RANKS, 1..40_u64).prop_map(|(rank, length)| Command::Kernel(rank, length)),
        3 => (0..RANKS, 1..RANKS, any::<bool>()).prop_map(message),
        1 => pattern().prop_map(Command::Collective),
    ];
    prop::collection::vec(command, 1..25)
        .prop_map(|rest| [&[Command::Kernel(1, 9)], &rest[..]].concat())
}

/// Each call takes 1 µs once it can go on. Gives the recordings and the job's length.
fn simulate(commands: &[Command]) -> ([Script; RANKS], u64) {
    let (mut all, mut now) = (ranks::<RANKS>(), [0; RANKS]);
    for (index, &command) in commands.iter().enumerate() {
        let was = now;
        match command {
            Command::Kernel(rank, length) => {
                now[rank] += length;
                all[rank].compute(&format!("<{index}>"), (was[rank], now[rank]));
            }
            Command::Message(from, to, is_large) => {
                now[to] = was[to].max(was[from]) + 1;
                now[from] = if is_large { now[to] } else { was[from] + 1 };
                let bytes = if is_large { 1 << 20 } else { 8 };
                let sized = |peer| Message { bytes, ..message(peer as u32) };
                all[from].mpi("Send", send(sized(to), 0), (was[from], now[from]));
                all[to].mpi("Recv", receive(sized(from), 0), (was[to], now[to]));
            }
            Command::Collective(pattern) => {
                for (rank, s) in all.iter_mut().enumerate() {
                    let awaited = match pattern {
                        Pattern::FromRoot => &was[1..2],
                        Pattern::ToRoot if rank != 1 => &[],
                        Pattern::Prefix => &was[..rank],
                        _ => &was,
                    };
                    now[rank] = awaited.iter().copied().fold(was[rank], u64::max) + 1;
                    s.mpi(
                        "Any",
                        collective(WORLD, index as u64, pattern, 0),
                        (was[rank], now[rank]),
                    );
                }
            }
        }
    }
    all.iter_mut().zip(now).for_each(|(s, now)| s.exit(now));
    (all, now.into_iter().fold(0, u64::max))
}

fn length_with(commands: &[Command], name: &str, change: impl Fn(u64) -> u64) -> u64 {
    let (mut commands, index) = (commands.to_vec(), name.trim_matches(['<', '>']));
    if let Command::Kernel(_, length) = &mut commands[index.parse::<usize>().unwrap()] {
        *length = change(*length);
    }
    simulate(&commands).1
}

fn step() -> impl Strategy<Value = Step> {
    let message = (0..4_u32, 0..2_u32, prop::sample::select(vec![8, 1 << 20]));
    let message = message.prop_map(|(peer, tag, bytes)| Message { peer, tag, bytes });
    let all = (0..5, 1..4_u64, 0..3_u64, message, pattern());
    all.prop_map(|(kind, communicator, request, message, pattern)| match kind {
        0 => Step::Send { communicator, request, message },
        1 => Step::Receive { communicator, request, message },
        2 => collective(communicator, message.tag.into(), pattern, request),
        3 => Step::Complete { request, message: Some(message) },
        _ => Step::Carry { dispatch_id: request },
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn slack_and_predictions_equal_a_second_run(commands in commands(), pick: prop::sample::Index) {
        let (scripts, length) = simulate(&commands);
        let run = run_all(scripts);
        let answer = run.whole();
        prop_assert_eq!((answer.length_ns(), answer.time_on(Work::Gap)), (length * US, 0));
        prop_assert_eq!(caveats(&answer), [""; 0]);

        let all: Vec<_> = answer.events().filter(|it| it.work == Work::Kernel).collect();
        for kernel in &all {
            let slower = |more| length_with(&commands, kernel.name, |it| it + kernel.slack_ns / US + more);
            prop_assert_eq!([slower(0), slower(1)], [length, length + 1], "{:?}", kernel);
        }
        let name = pick.get(&all).name;
        for factor in [0, 3] {
            let expected = length_with(&commands, name, |it| it * factor);
            prop_assert_eq!(run.predict(&[&format!("{name}={factor}")]), expected);
        }
    }

    #[test]
    fn any_exchanges_give_a_whole_path_that_replays_exactly(
        steps in prop::collection::vec((0..3_usize, step(), 0..8_u64, 0..8_u64, any::<bool>()), 1..60),
        scale in prop::sample::select(vec![1, 40]),
    ) {
        let mut all = ranks::<3>();
        all.iter_mut().for_each(|s| _ = s.launch(0, A, "k", (1, 4 * scale)).kernel("k", 1, (0, 9 * scale)));
        for (rank, step, begin, length, is_new_call) in steps {
            all[rank].correlation_id += u64::from(is_new_call);
            all[rank].step(step, (begin * scale, (begin + length) * scale));
        }
        let run = run_all(all);
        let same = run.ask("", &["k=1"]);
        prop_assert_eq!(same.predicted_length_ns, same.length_ns());
        prop_assert!(run.ask("", &["k=0"]).predicted_length_ns <= same.length_ns());
    }
}
