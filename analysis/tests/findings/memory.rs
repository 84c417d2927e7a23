//! The peak of device memory, and what was live at it.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roctap_analysis::memory::{DeviceMemory, Holder, MemoryAct};

use crate::synthetic::{CPU, GPU, Thread};
use crate::{Script, note, summary_of};

const ON_GPU: MemoryAct = MemoryAct::Allocate { agent_id: GPU };

fn memory_of<'a>(scripts: impl IntoIterator<Item = Script<'a>>) -> Option<DeviceMemory> {
    summary_of(scripts).processes[0].diagnosis.memory.first().cloned()
}

#[test]
fn what_is_live_at_the_peak_has_its_call_and_range() {
    let frees = |t: &mut Thread| {
        note(t, MemoryAct::Free, 25, 0x200, 0);
        note(t, MemoryAct::Free, 60, 0x300, 0);
        note(t, MemoryAct::Free, 61, 0x999, 0);
    };
    let allocates = |t: &mut Thread| {
        note(t, ON_GPU, 10, 0x100, 100);
        note(t, ON_GPU, 20, 0x200, 50);
        t.roctx("RangePushA", 1, 30, "forward");
        for (time_ns, address) in [(40, 0x200), (50, 0x300)] {
            let outer = t.enter("hipMalloc", time_ns, time_ns);
            let inner = t.enter("hsa_amd_memory_pool_allocate", time_ns + 1, time_ns);
            note(t, ON_GPU, time_ns, address, 70);
            t.exit(inner, time_ns);
            t.exit(outer, time_ns);
        }
        note(t, MemoryAct::Allocate { agent_id: CPU }, 55, 0x400, 1000);
        note(t, ON_GPU, 70, 0x500, 70);
    };
    let (call, range) = (Some("hipMalloc".into()), Some("forward".into()));
    let expected = DeviceMemory {
        gpu: 0,
        peak_bytes: 240,
        peak_ns: 50,
        final_bytes: 240,
        allocations: 5,
        live_at_peak: vec![
            Holder { call, range, each_bytes: 70, count: 2, first_ns: 40 },
            Holder { call: None, range: None, each_bytes: 100, count: 1, first_ns: 10 },
        ],
        timeline: vec![(10, 100), (20, 150), (25, 100), (40, 170), (50, 240), (60, 170), (70, 240)],
        is_partial: false,
    };
    assert_eq!(memory_of([Box::new(frees) as Script, Box::new(allocates)]), Some(expected));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The longer ones fill several chunks of each thread, and have their timelines thinned.
    #[test]
    fn threads_in_any_order_give_the_peak_of_a_plain_replay(steps in prop::collection::vec((0..3usize, 1..16u64, 1..1000u64), 1..6000)) {
        let (mut live, mut events, mut levels) = (BTreeMap::new(), Vec::new(), Vec::new());
        let (mut peak, mut live_at_peak) = ((0, 0), Vec::new());
        for (time_ns, &(thread, address, bytes)) in (1..).map(|n| n * 1000).zip(&steps) {
            let act = if live.remove(&address).is_some() { MemoryAct::Free } else { ON_GPU };
            live.extend((act == ON_GPU).then_some((address, bytes)));
            events.push((thread, act, time_ns, address, bytes));
            let level: u64 = live.values().sum();
            levels.push((time_ns, level));
            if level > peak.1 {
                (peak, live_at_peak) = ((time_ns, level), Vec::from_iter(live.values().copied()));
            }
        }
        let script = |thread| -> Script {
            let own = events.iter().filter(move |it| it.0 == thread);
            Box::new(|t| own.for_each(|&(_, act, time_ns, address, bytes)| note(t, act, time_ns, address, bytes)))
        };
        let found = memory_of((0..3).map(script)).unwrap();
        prop_assert_eq!((found.peak_ns, found.peak_bytes), peak);
        let mut sizes = Vec::from_iter(found.live_at_peak.iter().flat_map(|it| vec![it.each_bytes; it.count as usize]));
        [&mut sizes, &mut live_at_peak].into_iter().for_each(|it| it.sort_unstable());
        prop_assert_eq!(sizes, live_at_peak);
        prop_assert!(found.timeline.len() <= 512 && found.timeline.is_sorted() && found.timeline.contains(&peak));
        prop_assert!(found.timeline.iter().all(|point| levels.binary_search(point).is_ok()));
        prop_assert_eq!(found.timeline.last(), levels.last());
    }
}
