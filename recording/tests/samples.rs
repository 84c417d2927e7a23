//! Samples read back as they were written, and each chunk of them decodes alone.

use std::fs::OpenOptions;
use std::os::unix::fs::FileExt;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use roctap_recording::Record;
use roctap_recording::read::{Event, ProcessFile, SampleReader, process_files};
use roctap_recording::samples::*;
use roctap_recording::write::{Recorder, SampleStream, current_process};

type Whole = (SampledThread, Sample, Vec<CodeFrame>);

fn write(directory: &Path, samples: &[Whole]) {
    let recorder = Recorder::open(directory, current_process(), SAMPLER_TAG).unwrap();
    let mut stream = SampleStream::new(recorder, MAX_FRAMES);
    for (thread, sample, stack) in samples {
        stream.set_thread(*thread, b"worker");
        stream.sample(sample, stack);
        let reading = Reading { quantity: Quantity::CpuUse, ..Reading::default() };
        assert!(stream.write(&Record::Sampler(SamplerRecord::Reading(reading))));
    }
    assert_eq!(recorder.lost_events(), 0);
    recorder.finish();
}

fn read(directory: &Path) -> Vec<Whole> {
    let file = ProcessFile::open(&process_files(directory).unwrap()[0]).unwrap();
    let (mut reader, mut samples) = (SampleReader::default(), Vec::new());
    let visit = |event: Event| {
        if let Event::Record(Record::Sampler(record)) = event {
            samples.extend(reader.add(&record).map(|(who, what, stack)| (who, what, stack.into())));
        }
    };
    assert_eq!(file.read(&file.streams[0], visit).unwrap(), 0);
    assert_eq!(reader.damaged, 0);
    samples
}

fn any_sample() -> impl Strategy<Value = Whole> {
    let thread = (1..3u32, prop::sample::select(&[Source::Perf, Source::Timer][..]))
        .prop_map(|(serial, source)| SampledThread { serial, id: 7, source });
    let states = [State::Running, State::SystemCall, State::Kernel, State::Blocked];
    let sample =
        (
            any::<[u64; 4]>(),
            prop::sample::select(states.to_vec()),
            prop::sample::select(&[Cut::Whole, Cut::Depth, Cut::Unwinding][..]),
            prop_oneof![Just([None; MAX_MEASUREMENTS]), any::<[Option<u64>; MAX_MEASUREMENTS]>()],
        )
            .prop_map(|([time_ns, count, cpu_ns, wall_ns], state, cut, measurements)| {
                Sample { time_ns, state, cut, count, cpu_ns, wall_ns, measurements }
            });
    let frame = prop_oneof![9 => Just((1, 2)), 1 => any::<(u32, u64)>()]
        .prop_map(|(module, offset)| CodeFrame { module, offset });
    (thread, sample, prop::collection::vec(frame, 0..40))
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_samples_read_back_exactly(samples in prop::collection::vec(any_sample(), 1..400)) {
        let directory = tempfile::tempdir().unwrap();
        write(directory.path(), &samples);
        prop_assert_eq!(read(directory.path()), samples);
    }
}

fn at(time_ns: u64, depth: usize, leaf: u64) -> Whole {
    let callers = (1..depth as u64).map(|offset| CodeFrame { module: u32::MAX, offset: !offset });
    let stack = callers.chain([CodeFrame { module: 1, offset: leaf }]).collect();
    (SampledThread::default(), Sample { time_ns, count: 1, ..Sample::default() }, stack)
}

#[test]
fn the_deepest_stack_fits() {
    let directory = tempfile::tempdir().unwrap();
    let samples = [at(1, 1, 1), at(2, MAX_FRAMES, 2), at(3, MAX_FRAMES, 3), at(4, 1, 4)];
    write(directory.path(), &samples);
    assert_eq!(read(directory.path()), samples);
}

#[test]
fn a_missing_chunk_costs_only_its_own_samples() {
    let directory = tempfile::tempdir().unwrap();
    let samples: Vec<_> = (0..2000).map(|index| at(1000 * index, 30, index)).collect();
    write(directory.path(), &samples);
    let path = &process_files(directory.path()).unwrap()[0];
    OpenOptions::new().write(true).open(path).unwrap().write_all_at(&[0; 8192], 4096).unwrap();
    let left = read(directory.path());
    assert!((1500..2000).contains(&left.len()) && samples.ends_with(&left), "{}", left.len());
}
