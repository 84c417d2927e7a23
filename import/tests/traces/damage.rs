//! Files that are cut off or changed.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use roctap_analysis::critical::{self, Question};
use roctap_analysis::{Recording, Summary};

use crate::call_chain::FIXTURE;
use crate::files::gzip;
use crate::seen::{events, is_complete, notes, open, try_open};
use crate::torch::{Torch, step};

pub fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(6);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// The path must tile its window, and a replay with nothing changed must give the same length.
fn analyse(recording: &Recording) {
    Summary::of(recording);
    if let Ok(answer) = critical::ask(recording, &Question::default()) {
        let lengths = answer.path().map(|step| step.end_ns - step.begin_ns);
        assert_eq!([lengths.sum(), answer.predicted_length_ns], [answer.length_ns(); 2]);
    }
}

/// How many events are whole in the first bytes of a trace that has one on each line.
fn whole_events(text: &str, bytes: usize) -> usize {
    let line_ends = text.match_indices("},\n").chain(text.match_indices("}\n]"));
    line_ends.filter(|&(at, _)| at < bytes).count()
}

#[test]
fn a_trace_cut_at_any_byte_keeps_its_whole_events() {
    let text = step().text();
    for length in 0..text.trim_end().len() {
        let (kept, wanted) = (&text.as_bytes()[..length], whole_events(&text, length));
        let Ok(recording) = try_open(kept) else {
            assert_eq!(wanted, 0);
            continue;
        };
        assert_eq!((events(&recording).len(), is_complete(&recording)), (wanted, false));
        let (lines, note) = (String::from_utf8_lossy(kept), &notes(&recording)[0]);
        let (line, last) = (lines.split('\n').count(), lines.rsplit('\n').next().unwrap());
        let at = format!("line {line}, column {} (byte {length})", last.chars().count() + 1);
        assert!(note.starts_with(&format!("cut_off: trace.json is cut off at {at}. ")), "{note}");
    }
}

#[test]
fn a_cut_gzip_stream_keeps_more_the_longer_it_is() {
    let (packed, mut most) = (gzip(step().text()), 0);
    for length in 0..packed.len() {
        let recording = try_open(&packed[..length]).ok();
        let count = recording.as_ref().map_or(0, |recording| events(recording).len());
        assert!(count >= most, "{count} after {most} at {length}");
        assert!(recording.is_none_or(|it| !is_complete(&it) && it.notes()[0].code == "cut_off"));
        most = count;
    }
    assert_eq!(most, 13);
}

#[test]
fn a_wrong_checksum_is_told() {
    let mut packed = gzip(step().text());
    let checksum_at = packed.len() - 8;
    packed[checksum_at] ^= 1;
    let recording = open(packed);
    assert!(notes(&recording)[0].starts_with("malformed: ") && !is_complete(&recording));
    assert_eq!(events(&recording).len(), 13);
}

#[test]
fn a_fault_is_told_with_its_position() {
    let recording =
        open("[{\"ph\": \"X\", \"ts\": 1, \"dur\": 1},\r\n {\"name\": \"é\", \"ts\": 1.2.3}]");
    assert_eq!(events(&recording).len(), 1);
    assert_eq!(
        notes(&recording),
        [
            "malformed: trace.json is malformed at line 2, column 22 (byte 56): expected a value and \
          found `1.2.3}]`. What comes before is read. For the rest, mend it there"
        ]
    );
}

const FUNCTIONS: [&str; 9] = [
    "cudaLaunchKernel",
    "cudaGraphLaunch",
    "cudaMemcpy",
    "cudaMemcpyAsync",
    "cudaStreamWaitEvent",
    "cudaStreamSynchronize",
    "cudaEventSynchronize",
    "cudaDeviceSynchronize",
    "cudaFree",
];

proptest! {
    #![proptest_config(config(250))]

    #[test]
    fn a_changed_byte_spares_what_came_before(at: Index, byte: u8) {
        let text = step().text();
        let (mut bytes, at) = (text.clone().into_bytes(), at.index(text.len()));
        bytes[at] = byte;
        let recording = try_open(&bytes).ok();
        prop_assert!(recording.as_ref().map_or(0, |it| events(it).len()) >= whole_events(&text, at));
        recording.iter().for_each(analyse);
    }

    #[test]
    fn a_damaged_call_chain_or_gzip_stream_is_survived(at: Index, byte: u8, is_cut: bool, is_packed: bool) {
        let mut bytes = if is_packed { gzip(FIXTURE) } else { FIXTURE.into() };
        let at = at.index(bytes.len());
        if is_cut { bytes.truncate(at) } else { bytes[at] = byte }
        if let Ok(recording) = try_open(&bytes) {
            prop_assert!(events(&recording).len() <= 12);
            analyse(&recording);
        }
    }

    #[test]
    fn events_that_contradict_each_other_are_all_kept(
        wild in prop::collection::vec((0..14usize, 0..8u64, 0..3u32, 0..300u64, 0..100u64), 1..40),
    ) {
        let (mut torch, mut stated) = (Torch::new(), 0);
        torch.op("first", [0, 1]);
        for &(kind, id, place, begin, length) in &wild {
            let times = [begin, begin + length];
            (torch.thread, torch.device) = (40 + place, place / 2);
            match kind {
                9 => torch.op("autograd::engine::evaluate_function: A", times),
                10 => torch.op("aten::add", times),
                11 => torch.work(id, "k", place, times),
                12 => torch.work(id, "Memcpy DtoH", place, times),
                13 => {
                    stated += 1;
                    let args = serde_json::json!({"stream": place, "wait_on_stream": begin % 3,
                        "wait_on_cuda_event_record_corr_id": length % 12});
                    torch.stated(id, args)
                }
                _ => torch.call(id, FUNCTIONS[kind], times),
            };
        }
        let recording = torch.open();
        prop_assert_eq!(events(&recording).len(), 1 + wild.len() - stated);
        analyse(&recording);
    }
}
