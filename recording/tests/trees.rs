//! The tables and timelines of call trees read back as they were written.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use roctap_recording::Record;
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_recording::tree::{self, MAX_SITES, Role, TRACER_TAG};
use roctap_recording::write::{Recorder, Stream, Table, current_process};

fn recorder(directory: &Path) -> &'static Recorder {
    Recorder::open(directory, current_process(), TRACER_TAG).unwrap()
}

fn read_only_stream(directory: &Path, visit: impl FnMut(Event)) {
    let file = ProcessFile::open(&process_files(directory).unwrap()[0]).unwrap();
    assert_eq!((&file.plugins[..], file.streams.len()), (&[TRACER_TAG][..], 1));
    assert_eq!(file.read(&file.streams[0], visit).unwrap(), 0);
}

/// Values on both sides of each width that an encoding has.
fn near(bits: u32) -> std::ops::Range<u64> {
    (1 << bits) - 2..(1 << bits) + 2
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_frames_read_back_exactly(steps in prop::collection::vec((
        prop::option::of(prop_oneof![1..9u64, near(12), near(16), Just(u64::from(MAX_SITES) - 1)]),
        prop::bool::weighted(0.2),
        prop_oneof![4 => 0..130u64, 1 => near(12), 1 => near(24), 1 => near(32)],
    ), 0..4000)) {
        let directory = tempfile::tempdir().unwrap();
        let mut stream = Stream::for_frames(recorder(directory.path()));
        stream.name(7, b"D:f");
        let (mut expected, mut depth, mut time_ns) = (Vec::new(), 0, 1 << 57);
        for (site, is_split, gap_ns) in steps {
            time_ns += gap_ns;
            if let Some(site) = site.map(|site| site as u32) {
                depth += 1;
                stream.enter_frame(site, is_split, time_ns);
                expected.push(Event::FrameEnter { site, depth, time_ns, is_continued: is_split });
                if site == 1 {
                    let correlation_id = expected.len() as u64;
                    let call = stream.enter(7, correlation_id, time_ns);
                    stream.exit(call, time_ns);
                    expected.push(Event::Enter { operation: 7, correlation_id, depth: 1, time_ns });
                    expected.push(Event::Exit { depth: 1, time_ns });
                }
            } else if depth > 0 {
                stream.exit_frame(is_split, time_ns);
                expected.push(Event::FrameExit { depth, time_ns, is_suspended: is_split });
                depth -= 1;
            }
        }
        let mut expected = expected.into_iter();
        read_only_stream(directory.path(), |event| {
            if !matches!(event, Event::Record(_)) {
                assert_eq!(Some(event), expected.next());
            }
        });
        prop_assert_eq!(expected.next(), None);
    }

    #[test]
    fn counters_are_read_as_they_stand_wherever_they_lie(lengths in prop::collection::vec(1..150usize, 1..300)) {
        let directory = tempfile::tempdir().unwrap();
        let mut table = Table::new(recorder(directory.path()));
        let path = |id| tree::Path { id, parent: id / 2, parent_tree: 7, site: id * 99, role: Role::Folded };
        let mut places = Vec::new();
        for (id, &length) in (0..).zip(&lengths) {
            let counters = table.add_path(path(id)).unwrap();
            places.push((counters, table.add_measurement(id, &"n".repeat(length)).unwrap()));
        }
        for (id, (counters, spread)) in (0..).zip(places) {
            prop_assert!(counters.is_aligned() && spread.is_aligned());
            // SAFETY: the table is alive.
            let (counters, spread) = unsafe { (counters.as_ref(), spread.as_ref()) };
            counters.skipped.set(id);
            counters.throttlings.set(!id);
            [id + 5, 1 << 40, id + 3].into_iter().for_each(|value| spread.add(value));
        }
        let mut seen = 0;
        read_only_stream(directory.path(), |event| {
            let id = seen / 2;
            match event {
                Event::Record(Record::Path(found, counters)) => {
                    assert_eq!((found, counters.calls(), counters.throttlings), (path(id as u32), id, !id));
                }
                Event::Record(Record::Measurement { path, name, spread }) => {
                    assert_eq!((u64::from(path), name.len()), (id, lengths[id as usize]));
                    assert_eq!((spread.count, spread.min(), spread.max), (3, id + 3, 1 << 40));
                    let squares = (1 << 80) + u128::from((id + 5).pow(2) + (id + 3).pow(2));
                    assert_eq!((spread.total, spread.sum_of_squares()), ((1 << 40) + 2 * id + 8, squares));
                }
                _ => return,
            }
            seen += 1;
        });
        prop_assert_eq!(seen, 2 * lengths.len() as u64);
    }
}

#[test]
fn a_value_that_is_counted_again_after_an_interruption_is_in_the_total_once() {
    let spread = tree::Spread::<std::cell::Cell<u64>>::default();
    let words =
        || [&spread.count, &spread.total, &spread.max, &spread.squares[0]].map(|it| it.get());
    spread.add(70);
    spread.count.set(0);
    spread.trim();
    spread.add(50);
    assert_eq!(words(), [1, 50, 50, 2500]);
    spread.add(10);
    spread.trim();
    assert_eq!(words(), [2, 60, 50, 2600]);
}
