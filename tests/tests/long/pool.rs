//! The flight recorder's writer and reader by themselves, under seeded mixes of streams and records.

use std::collections::BTreeMap;

use roctap_recording::job::{Communicator, JobRecord, Library};
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_recording::write::{Recorder, Stream, current_process};
use roctap_recording::{Kernel, Record};

/// One stream, whose calls have its number in the high half of their ids, and their own in the low.
struct Writer(Stream, u64);

#[test]
fn whatever_is_written_each_stream_keeps_a_tail_and_every_definition_stays() {
    for mut seed in 1..=4_u64 {
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        let directory = tempfile::tempdir().unwrap();
        let recorders = [*b"one ", *b"two "].map(|tag| {
            let recorder = Recorder::open(directory.path(), current_process(), tag).unwrap();
            assert!(recorder.keep_only(1 << 20));
            recorder.set_rank(5);
            recorder
        });
        let (mut writers, mut calls, mut defined) = (BTreeMap::new(), Vec::new(), 0);
        let text = vec![b'x'; 20_000];
        for _ in 0..3000 {
            let place = random(12);
            let Writer(stream, number) = writers.entry(place).or_insert_with(|| {
                calls.push(0);
                Writer(Stream::new(recorders[random(2) as usize]), calls.len() as u64 - 1)
            });
            let (operation, count) = (random(40) as u16, &mut calls[*number as usize]);
            if !stream.knows(operation) {
                stream.name(operation, operation.to_string().as_bytes());
            }
            let depth = stream.enter(operation, *number << 32 | *count, *count);
            let longest = if random(10) == 0 { text.len() as u64 } else { 1000 };
            stream.write(&Record::Message(&text[..random(longest) as usize]));
            stream.exit(depth, *count);
            *count += 1;
            match random(100) {
                0 => drop(writers.remove(&place)),
                1 => {
                    let (id, library) = (defined, Library::Mpi);
                    let it = Communicator { id, library, key: 0, rank: 0, size: 1, remote_size: 0 };
                    stream.write(&Record::Job(JobRecord::Communicator(it, &[])));
                    stream.write(&Record::Kernel(Kernel { id, ..Kernel::default() }, &text));
                    defined += 1;
                }
                _ => {}
            }
        }

        let file = ProcessFile::open(&process_files(directory.path()).unwrap()[0]).unwrap();
        let (mut kept, mut definitions) = (BTreeMap::<_, Vec<_>>::new(), 0);
        for stream in &file.streams {
            let mut names = BTreeMap::new();
            let damaged = file.read(stream, |event| match event {
                Event::Record(Record::Operation { id, name }) => {
                    _ = names.insert(id, name.to_vec())
                }
                Event::Record(Record::Kernel(_, symbol)) => {
                    definitions += u64::from(symbol == text)
                }
                Event::Record(Record::Job(JobRecord::Communicator(..))) => definitions += 1,
                Event::Enter { operation, correlation_id: id, time_ns, depth } => {
                    assert_eq!(names[&operation], operation.to_string().as_bytes());
                    assert_eq!((time_ns, depth), (id & 0xffff_ffff, 1));
                    kept.entry(id >> 32).or_default().push(time_ns);
                }
                _ => {}
            });
            assert_eq!(damaged.unwrap(), 0);
        }
        assert_eq!((file.lost_events, file.damaged_chunks, definitions), (0, 0, 2 * defined));
        assert!(file.coverage.flight.unwrap().dropped_bytes > 0 && kept.len() < calls.len());
        for (number, times) in kept {
            assert!(times.iter().copied().eq(times[0]..calls[number as usize]), "stream {number}");
        }
    }
}
