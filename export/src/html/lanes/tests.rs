use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn filled(max_items: usize, events: &[Item]) -> Lanes {
    let mut lanes = Lanes::new(max_items);
    let track = lanes.track(Some(0), Spot::Thread(1), String::new);
    events.iter().for_each(|&event| lanes.add(track, Band::Work, 0, event));
    lanes
}

/// They follow each other, with gaps and lengths of every order of magnitude.
fn sequence() -> impl Strategy<Value = Vec<Item>> {
    let time = || (0..30_u32).prop_flat_map(|bits| 0..1_u64 << bits);
    prop::collection::vec((time(), time(), 0..3_u32), 1..300).prop_map(|steps| {
        let mut now_ns = 0;
        let event = |(gap_ns, length_ns, name)| {
            now_ns += gap_ns + length_ns;
            Item::event(Kind::Call, name, now_ns - length_ns, now_ns)
        };
        steps.into_iter().map(event).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(100) })]

    #[test]
    fn blocks_tell_the_truth_about_their_events(events in sequence(), max_items in 1..200_usize) {
        let lanes = filled(max_items, &events);
        let row = &lanes.tracks[0].bands[Band::Work as usize][0];
        prop_assert!(row.len() <= max_items);
        prop_assert_eq!(*row == events, events.len() <= max_items);
        let mut rest = &events[..];
        for item in row {
            let own = rest.split_off(..item.count as usize).unwrap();
            prop_assert_eq!(item.begin_ns..item.end_ns, own[0].begin_ns..own[own.len() - 1].end_ns);
            prop_assert_eq!(item.busy_ns, own.iter().map(|it| it.busy_ns).sum::<u64>());
            let named = own.iter().filter(|it| it.name == item.name).map(|it| it.busy_ns);
            prop_assert!(item.named_ns <= named.sum());
            prop_assert!(own.iter().all(|it| it.busy_ns <= item.named_ns));
            prop_assert!(own.len() == 1 || own.iter().all(|it| it.busy_ns < lanes.grain_ns));
        }
        prop_assert!(rest.is_empty());
    }

    #[test]
    fn the_encoding_fits_its_room(events in sequence(), max_bytes in 60..2000_usize) {
        prop_assert!(filled(MAX_ITEMS, &events).encode(0, max_bytes).len() <= max_bytes);
    }
}

#[test]
fn what_overlaps_takes_further_rows_and_what_finds_none_is_counted() {
    let lanes = filled(MAX_ITEMS, &[Item::event(Kind::Kernel, 1, 5, 9); MAX_ROWS + 2]);
    assert_eq!((lanes.tracks[0].rows().count(), lanes.left_out), (MAX_ROWS, 2));
}

#[test]
fn threads_do_not_crowd_out_queues() {
    let mut lanes = Lanes::new(MAX_ITEMS);
    let threads = (0..1000).filter_map(|id| lanes.track(Some(0), Spot::Thread(id), String::new));
    assert_eq!(threads.count(), MAX_TRACKS);
    assert!(lanes.track(Some(0), Spot::Copies { gpu: 0 }, String::new).is_some());
}
