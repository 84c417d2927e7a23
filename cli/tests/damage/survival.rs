//! Damage costs only the chunks that it touches, from where it begins, and is named.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use roctap_fuzz::listing;
use roctap_recording::read::{Damage, Event, Flaw, ProcessFile};

use crate::seeded;

const PAGE: usize = 4096;
const CHUNK_HEADER: usize = 24;
const SYNC_BYTES: usize = 20;
/// With it an entry takes 12 bytes and an exit 10.
const STEP_NS: u64 = 1 << 56;
/// No record starts so.
const RESERVED: u8 = 15;

struct Chunk {
    bytes: Range<usize>,
    /// Each event's time, which no other has, and where its record ends.
    events: Vec<(u64, usize)>,
}

/// Three streams take turns, with chunks of one to three pages.
static FILE: LazyLock<(Vec<u8>, Vec<Chunk>)> = LazyLock::new(|| {
    let (mut text, mut chunks, mut begin) = (String::from("file 100 1 5:node\n"), Vec::new(), PAGE);
    for number in 0..9 {
        let (mut time_ns, stream) = (STEP_NS + number, number % 3);
        let (position, calls) = (number / 3, 150 + 170 * ((number + number / 3) % 3));
        writeln!(text, "chunk {stream} {position} 10{stream}:apit\n1 {time_ns} {}", 1u64 << 42)
            .unwrap();
        let (mut events, mut end) = (Vec::new(), begin + CHUNK_HEADER + SYNC_BYTES);
        for (verb, bytes) in (0..calls).flat_map(|_| [("> 1", 12), ("<", 10)]) {
            writeln!(text, "{verb} {}", STEP_NS + 16).unwrap();
            (time_ns, end) = (time_ns.wrapping_add(STEP_NS + 16), end + bytes);
            events.push((time_ns, end));
        }
        chunks.push(Chunk { bytes: begin..end.next_multiple_of(PAGE), events });
        begin = end.next_multiple_of(PAGE);
    }
    (listing::assemble(text.as_bytes()).remove(0), chunks)
});

struct Seen {
    times: HashSet<u64>,
    damage: Vec<Damage>,
    chunks: u64,
    pid: u32,
}

fn read(change: impl FnOnce(&mut Vec<u8>)) -> Seen {
    let (mut bytes, directory) = (FILE.0.clone(), tempfile::tempdir().unwrap());
    change(&mut bytes);
    let path = directory.path().join("node-node-100-5-0.roctap");
    fs::write(&path, bytes).unwrap();
    let (file, mut times) = (ProcessFile::open(&path).unwrap(), HashSet::new());
    let mut note = |event: Event| {
        if let Event::Enter { time_ns, .. } | Event::Exit { time_ns, .. } = event {
            times.insert(time_ns);
        }
    };
    let inside: u64 = file.streams.iter().map(|it| file.read(it, &mut note).unwrap()).sum();
    Seen {
        times,
        damage: file.damage(),
        chunks: file.damaged_chunks + inside,
        pid: file.process.pid,
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn place(bytes: Range<usize>, flaw: Flaw) -> Damage {
    Damage { begin: bytes.start as u64, end: bytes.end as u64, flaw }
}

impl Seen {
    /// Checks that all is there but what follows the first of these bytes in the chunks that they touch.
    fn spares_the_rest(&self, hit: &Range<usize>) {
        for Chunk { bytes, events } in &FILE.1 {
            let kept = events.iter().filter(|it| !overlap(bytes, hit) || it.1 <= hit.start);
            kept.for_each(|it| assert!(self.times.contains(&it.0), "{it:?} is lost"));
        }
        let touched = || FILE.1.iter().filter(|chunk| overlap(&chunk.bytes, hit));
        // A chunk that is given another stream also leaves a gap before the next of its own.
        for Damage { begin, end, .. } in self.damage.iter().filter(|it| it.flaw != Flaw::Misfit) {
            let is_inside = |at: u64| touched().any(|chunk| chunk.bytes.contains(&(at as usize)));
            assert!(is_inside(*begin) && is_inside(end - 1), "{:?}", self.damage);
        }
        assert_eq!(self.chunks > 0, !self.damage.is_empty());
    }

    fn names(&self, bytes: &Range<usize>) -> bool {
        self.damage.iter().any(|it| overlap(&(it.begin as usize..it.end as usize), bytes))
    }

    fn has_everything(&self) -> bool {
        self.times == FILE.1.iter().flat_map(|chunk| &chunk.events).map(|it| it.0).collect()
    }
}

/// Some bytes after the file's header. Half of the time they start near a chunk's.
fn spans() -> impl Strategy<Value = Range<usize>> {
    let near_header =
        (0..FILE.1.len(), 0..40usize).prop_map(|(it, at)| FILE.1[it].bytes.start + at);
    let start = prop_oneof![PAGE..FILE.0.len() - 32, near_header];
    let length = prop_oneof![32..100usize, 32..5 * PAGE];
    (start, length).prop_map(|(start, length)| start..FILE.0.len().min(start + length))
}

#[test]
fn an_intact_file_has_no_damage_even_with_what_a_kill_leaves() {
    let end = FILE.1[8].events.last().unwrap().1;
    let torn_call = [&[0, 1, 0][..], &[0xff; 9], &[1]].concat();
    let torn_message = [&[0, 4, 100][..], &[b'x'; 100]].concat();
    for torn in [vec![], torn_call, torn_message] {
        let seen = read(|bytes| {
            bytes[end..][..torn.len()].copy_from_slice(&torn);
            // A chunk that was made ready, and one that lacks only its magic.
            bytes.extend(
                [&[0; PAGE + 4][..], &[7; CHUNK_HEADER - 4], &[0; PAGE - CHUNK_HEADER]].concat(),
            );
        });
        assert!(seen.has_everything());
        assert_eq!((seen.chunks, seen.damage), (0, vec![]));
    }
}

#[test]
fn a_wrong_size_hides_no_other_chunk() {
    for (Chunk { bytes: chunk, .. }, size) in
        FILE.1.iter().flat_map(|it| [(it, 4 * PAGE), (it, 1 << 20)]).take(16)
    {
        let seen =
            read(|it| it[chunk.start + 4..][..4].copy_from_slice(&(size as u32).to_le_bytes()));
        assert!(seen.has_everything());
        assert_eq!(seen.damage, [place(chunk.start..chunk.start + CHUNK_HEADER, Flaw::Misfit)]);
    }
    let chunk = &FILE.1[2].bytes;
    for size in [0, 1, PAGE as u32, u32::MAX] {
        let seen = read(|it| it[chunk.start + 4..][..4].copy_from_slice(&size.to_le_bytes()));
        seen.spares_the_rest(chunk);
        assert!(seen.names(&(chunk.end - 1..chunk.end)), "{size}");
    }
}

#[test]
fn a_chunk_in_the_wrong_stream_is_read_and_named() {
    let start = FILE.1[7].bytes.start;
    let seen = read(|bytes| bytes[start + 8] = 99);
    assert!(seen.has_everything());
    assert_eq!(seen.damage, [place(start..start + CHUNK_HEADER, Flaw::Misfit)]);
}

#[test]
fn a_damaged_header_costs_no_event() {
    for (hit, byte, named) in [
        (0..PAGE, 0, 0..PAGE),
        (0..1, 0, 0..PAGE),
        (8..12, 255, 0..PAGE),
        (128..200, 255, 0..PAGE),
        (56..64, 255, 16..64),
    ] {
        let seen = read(|bytes| bytes[hit].fill(byte));
        assert!(seen.has_everything());
        assert_eq!(
            (seen.pid, seen.chunks, seen.damage),
            (100, 1, vec![place(named, Flaw::Header)])
        );
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_cut_keeps_exactly_the_whole_records(cut in spans().prop_map(|it| it.start)) {
        let seen = read(|bytes| bytes.truncate(cut));
        let whole = FILE.1.iter().flat_map(|chunk| &chunk.events).filter(|it| it.1 <= cut);
        prop_assert!(seen.times == whole.map(|it| it.0).collect());
        prop_assert_eq!(seen.damage, [place(cut..FILE.0.len(), Flaw::CutOff)]);
        prop_assert_eq!(seen.chunks as usize, FILE.1.iter().filter(|it| it.bytes.end > cut).count());
    }

    #[test]
    fn each_chunk_that_loses_events_to_a_filling_is_named(hit in spans(), is_blank: bool) {
        let seen = read(|bytes| bytes[hit.clone()].fill(if is_blank { 0 } else { RESERVED }));
        seen.spares_the_rest(&hit);
        for Chunk { bytes, events } in &FILE.1 {
            // Zeros over a chunk's last records are just what a chunk with fewer has.
            let is_traceless =
                is_blank && hit.start >= bytes.start + 8 && hit.end >= events.last().unwrap().1;
            let has_lost = events.iter().any(|it| !seen.times.contains(&it.0));
            prop_assert!(!has_lost || is_traceless || seen.names(bytes), "{bytes:?} {:?}", seen.damage);
        }
    }

    #[test]
    fn noise_spares_the_other_chunks(chunk: Index, at: Index, noise in prop::collection::vec(any::<u8>(), 1..200)) {
        let records = &chunk.get(&FILE.1).bytes;
        let start = records.start + CHUNK_HEADER + at.index(records.len() - CHUNK_HEADER - noise.len());
        let hit = start..start + noise.len();
        read(|bytes| bytes[hit.clone()].copy_from_slice(&noise)).spares_the_rest(&hit);
    }
}
