//! What the writer is given, the reader gives back.

use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use roctap_recording::read::{Error, Event, ProcessFile, process_files};
use roctap_recording::write::{Depth, Recorder, Stream, current_process};
use roctap_recording::{Copy, CopyDirection, Dispatch, Launch, MAX_TEXT_BYTES, Process, Record};

fn recorder(directory: &Path) -> &'static Recorder {
    Recorder::open(directory, current_process(), *b"test").unwrap()
}

fn only_file(directory: &Path) -> ProcessFile {
    let [path] = &process_files(directory).unwrap()[..] else { panic!("expected one file") };
    ProcessFile::open(path).unwrap()
}

/// The events of a stream without its names, as text so that they own their data.
fn events(file: &ProcessFile, stream: usize) -> Vec<String> {
    let mut seen = Vec::new();
    let damaged = file.read(&file.streams[stream], |event| match event {
        Event::Record(Record::ThreadName(_) | Record::Operation { .. }) => {}
        _ => seen.push(format!("{event:?}")),
    });
    assert_eq!(damaged.unwrap(), 0);
    seen
}

/// Takes the quick way where it can, as a plugin does.
fn enter(stream: &mut Stream, operation: u16, correlation_id: u64, now_ns: u64) -> Depth {
    stream.try_enter(operation, correlation_id, now_ns).unwrap_or_else(|| {
        if !stream.knows(operation) {
            stream.name(operation, b"D:f");
        }
        stream.enter(operation, correlation_id, now_ns)
    })
}

fn exit(stream: &mut Stream, depth: Depth, now_ns: u64) {
    if !stream.try_exit(depth, now_ns) {
        stream.exit(depth, now_ns);
    }
}

fn write_calls(stream: &mut Stream, calls: u64) {
    for call in 0..calls {
        let depth = enter(stream, 7, call + 1, 100 * call);
        exit(stream, depth, 100 * call + 30);
    }
}

#[derive(Clone, Debug)]
enum Step {
    Enter { operation: u16, skipped_ids: u64 },
    Exit { abandoned: usize },
    Message(Vec<u8>),
    Gpu([u64; 4]),
}

fn steps() -> impl Strategy<Value = Vec<(Step, u64)>> {
    let skip = prop_oneof![4 => Just(0), 1 => 0..1u64 << 40];
    let step = prop_oneof![
        6 => (prop_oneof![0..2u16, 0..2048u16], skip).prop_map(|(operation, skipped_ids)| Step::Enter { operation, skipped_ids }),
        6 => prop_oneof![9 => Just(0), 1 => 1..3usize].prop_map(|abandoned| Step::Exit { abandoned }),
        1 => prop::collection::vec(any::<u8>(), 0..900).prop_map(Step::Message),
        1 => any::<[u64; 4]>().prop_map(Step::Gpu),
    ];
    let near = |limit: u64| limit - 2..limit + 2;
    let gap_ns =
        prop_oneof![4 => 0..500u64, 2 => near(120), 1 => near(1 << 14), 1 => near(1 << 35)];
    prop::collection::vec((step, gap_ns), 0..1500)
}

fn gpu_records([a, b, c, d]: [u64; 4]) -> [Record<'static>; 3] {
    let launch = Launch {
        dispatch_id: a,
        correlation_id: b,
        thread: c as u32,
        kernel_id: d,
        agent_id: a >> 9,
        queue_id: b >> 30,
        time_ns: c,
    };
    let dispatch = Dispatch {
        launch,
        end_ns: d,
        grid: [a as u32, 2, 3],
        workgroup: [4, b as u32, 6],
        lds_bytes: 7,
        scratch_bytes: d as u32,
    };
    let copy = Copy {
        correlation_id: a,
        thread: b as u32,
        direction: CopyDirection::from_number(c % 5),
        source_agent_id: 1,
        destination_agent_id: 2,
        bytes: b,
        start_ns: c,
        end_ns: d,
    };
    [Record::Launch(launch), Record::Dispatch(dispatch), Record::Copy(copy)]
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_stream_reads_back_exactly(steps in steps()) {
        let directory = tempfile::tempdir().unwrap();
        let mut stream = Stream::new(recorder(directory.path()));
        let (mut time_ns, mut correlation_id, mut open) = (1 << 50, 0, Vec::new());
        let mut expected = Vec::new();
        let mut expect = |event: Event| expected.push(format!("{event:?}"));
        for (step, gap_ns) in steps {
            time_ns += gap_ns;
            match step {
                Step::Enter { operation, skipped_ids } => {
                    correlation_id += 1 + skipped_ids;
                    open.push(enter(&mut stream, operation, correlation_id, time_ns));
                    let depth = open.len() as u32;
                    expect(Event::Enter { operation, correlation_id, depth, time_ns });
                }
                Step::Exit { abandoned } if abandoned < open.len() => {
                    open.truncate(open.len() - abandoned);
                    expect(Event::Exit { depth: open.len() as u32, time_ns });
                    exit(&mut stream, open.pop().unwrap(), time_ns);
                }
                Step::Exit { .. } => {}
                Step::Message(text) => {
                    stream.write(&Record::Message(&text));
                    expect(Event::Record(Record::Message(&text)));
                }
                Step::Gpu(numbers) => for record in gpu_records(numbers) {
                    if !matches!(record, Record::Launch(launch) if stream.try_launch(launch)) {
                        stream.write(&record);
                    }
                    expect(Event::Record(record));
                }
            }
        }
        let file = only_file(directory.path());
        prop_assert_eq!((file.lost_events, file.damaged_chunks), (0, 0));
        prop_assert_eq!(events(&file, 0), expected);
    }

    #[test]
    fn a_truncated_file_gives_a_prefix_and_says_so(kept in 4200..20_000u64) {
        let directory = tempfile::tempdir().unwrap();
        write_calls(&mut Stream::new(recorder(directory.path())), 10_000);
        let whole = events(&only_file(directory.path()), 0);
        let path = &process_files(directory.path()).unwrap()[0];
        fs::File::options().write(true).open(path).unwrap().set_len(kept).unwrap();

        let file = only_file(directory.path());
        let mut seen = Vec::new();
        file.read(&file.streams[0], |event| if !matches!(event, Event::Record(_)) {
            seen.push(format!("{event:?}"));
        }).unwrap();
        prop_assert_eq!(&seen[..], &whole[..seen.len()]);
        prop_assert!(seen.len() as u64 >= (kept - 4200).saturating_sub(200));
        prop_assert_eq!(file.damaged_chunks, if kept < 12_288 { 2 } else { 1 });
    }

    #[test]
    fn damage_to_one_chunk_spares_the_others(flips in prop::collection::vec((4120..12_288usize, any::<u8>()), 1..40)) {
        let directory = tempfile::tempdir().unwrap();
        write_calls(&mut Stream::new(recorder(directory.path())), 10_000);
        let path = &process_files(directory.path()).unwrap()[0];
        let mut bytes = fs::read(path).unwrap();
        flips.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        fs::write(path, bytes).unwrap();

        let file = only_file(directory.path());
        let mut last = String::new();
        file.read(&file.streams[0], |event| last = format!("{event:?}")).unwrap();
        prop_assert_eq!(last, format!("{:?}", Event::Exit { depth: 1, time_ns: 999_930 }));
    }
}

#[test]
fn busy_threads_lose_nothing_and_take_two_bytes_a_quick_call() {
    const CALLS: u64 = 3_000_000;
    let directory = tempfile::tempdir().unwrap();
    let recorder = recorder(directory.path());
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| write_calls(&mut Stream::new(recorder), CALLS));
        }
    });
    let file = only_file(directory.path());
    assert_eq!((file.streams.len(), file.lost_events, file.damaged_chunks), (3, 0, 0));
    for stream in &file.streams {
        let mut next = 1;
        let check = |event: Event| {
            if let Event::Enter { correlation_id, time_ns, depth, .. } = event {
                assert_eq!((correlation_id, time_ns, depth), (next, 100 * (next - 1), 1));
                next += 1;
            }
        };
        assert_eq!(file.read(stream, check).unwrap(), 0);
        assert_eq!(next, CALLS + 1);
    }
    let bytes = fs::metadata(&process_files(directory.path()).unwrap()[0]).unwrap().len();
    let slack = 4 << 20; // the chunk in use, the one made ready, and alignment
    assert!(bytes <= 3 * (2 * CALLS + slack), "{bytes} bytes");
}

#[test]
fn plugins_share_a_file_which_is_complete_when_all_finish() {
    let directory = tempfile::tempdir().unwrap();
    let first = recorder(directory.path());
    let second = Recorder::open(directory.path(), current_process(), *b"more").unwrap();
    write_calls(&mut Stream::new(first), 1);
    write_calls(&mut Stream::new(second), 2);
    first.finish();
    first.finish();
    assert_eq!(only_file(directory.path()).end_ns, None);
    second.finish();

    let file = only_file(directory.path());
    assert!(file.end_ns.unwrap() >= file.process.start_ns);
    assert_eq!([file.streams[0].plugin, file.streams[1].plugin], [*b"test", *b"more"]);
    assert_eq!([events(&file, 0).len(), events(&file, 1).len()], [2, 4]);
}

#[test]
fn a_new_image_of_the_process_gets_a_new_file() {
    let directory = tempfile::tempdir().unwrap();
    let first = Process { rank: Some(0), simulated: true, ..current_process() };
    let second = Process { image_id: first.image_id ^ 1, ..current_process() };
    for process in [&first, &second] {
        Recorder::open(directory.path(), process.clone(), *b"test").unwrap();
    }
    let paths = process_files(directory.path()).unwrap();
    let found: Vec<_> = paths.iter().map(|path| ProcessFile::open(path).unwrap().process).collect();
    assert_eq!(found, [first, Process { exec_count: 1, ..second }]);
}

#[test]
fn overlong_text_is_cut_to_the_limit() {
    let directory = tempfile::tempdir().unwrap();
    Stream::new(recorder(directory.path())).write(&Record::Message(&vec![b'x'; 3 << 20]));
    let file = only_file(directory.path());
    let mut lengths = Vec::new();
    let note = |event: Event| {
        if let Event::Record(Record::Message(text)) = event {
            lengths.push(text.len());
        }
    };
    file.read(&file.streams[0], note).unwrap();
    assert_eq!(lengths, [MAX_TEXT_BYTES]);
}

#[test]
fn foreign_and_newer_files_are_refused() {
    let directory = tempfile::tempdir().unwrap();
    recorder(directory.path());
    let path = &process_files(directory.path()).unwrap()[0];
    let mut bytes = fs::read(path).unwrap();
    bytes[8] = 200;
    fs::write(path, &bytes).unwrap();
    assert!(matches!(ProcessFile::open(path), Err(Error::TooNew(200))));
    for foreign in [&b""[..], &[b'x'; 5000]] {
        fs::write(path, foreign).unwrap();
        assert!(matches!(ProcessFile::open(path), Err(Error::Ruined(_))));
    }
}

/// Its records take 2.5 MB, and so end well inside a full-size chunk.
fn long_timeline(directory: &Path) -> Stream {
    let mut stream = Stream::for_frames(recorder(directory));
    (0..2500).for_each(|_| stream.write(&Record::Message(&[b'x'; 1000])));
    stream
}

#[test]
fn a_chunk_takes_the_disk_a_step_at_a_time_and_is_whole_meanwhile() {
    let directory = tempfile::tempdir().unwrap();
    long_timeline(directory.path());
    assert_eq!(events(&only_file(directory.path()), 0).len(), 2500);
    let found = fs::metadata(&process_files(directory.path()).unwrap()[0]).unwrap();
    assert_eq!(found.len(), (3 << 20) - 4096);
    assert!(found.blocks() * 512 < 2_700_000, "{} blocks", found.blocks());
}

#[test]
fn a_child_in_the_middle_of_a_write_leaves_its_parents_chunk_alone() {
    let directory = tempfile::tempdir().unwrap();
    let mut stream = long_timeline(directory.path());
    let go_on = |stream: &mut Stream| {
        (0..200).for_each(|_| stream.write(&Record::Message(&[b'y'; 1000])));
    };
    let (mut wait, wake) = std::io::pipe().unwrap();
    // SAFETY: the child neither locks nor allocates, and ends with no handlers.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            drop(wake);
            stream.forsake();
            let _ = wait.read(&mut [0]);
            go_on(&mut stream);
            libc::_exit(0);
        }
        go_on(&mut stream);
        drop(wake);
        assert_eq!(libc::waitpid(child, std::ptr::null_mut(), 0), child);
    }
    let (file, mut messages) = (only_file(directory.path()), 0);
    let count =
        |event: Event| messages += u32::from(matches!(event, Event::Record(Record::Message(_))));
    file.read(&file.streams[0], count).unwrap();
    assert!(messages >= 2700, "{messages} are left");
}

#[test]
fn chunks_that_have_left_the_page_cache_are_read_back_whole() {
    const MESSAGES: u32 = 100_000;
    let text = |number: u32| number.to_le_bytes().repeat(250);
    let directory = tempfile::tempdir().unwrap();
    let mut stream = Stream::new(recorder(directory.path()));
    (0..MESSAGES).for_each(|number| stream.write(&Record::Message(&text(number))));
    let (file, mut next) = (only_file(directory.path()), 0);
    let check = |event: Event| {
        if let Event::Record(Record::Message(found)) = event {
            assert!(found == text(next), "message {next} differs");
            next += 1;
        }
    };
    assert_eq!(file.read(&file.streams[0], check).unwrap(), 0);
    assert_eq!(next, MESSAGES);
}
