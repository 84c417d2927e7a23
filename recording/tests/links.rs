//! Every kind of link is read back as it was written.

use roctap_recording::links::{Act, CRITICAL_TAG, GpuStream, Link, NodeWork, Object};
use roctap_recording::offline::{Stream, write_file};
use roctap_recording::read::{Event, ProcessFile};
use roctap_recording::{Process, Record};

#[test]
fn every_act_keeps_its_numbers_and_its_text() {
    let (stream, after) =
        (GpuStream { handle: u64::MAX, device: u32::MAX }, [5, 0, 7, 8, u64::MAX]);
    let mut acts = vec![
        Act::NewStream { stream, is_blocking: true },
        Act::Submit { stream, blocks: true },
        Act::Submit { stream: GpuStream::default(), blocks: false },
        Act::LaunchGraph { stream, graph: 1 },
        Act::RecordEvent { stream, event: 2 },
        Act::WaitEvent { stream, event: 3 },
        Act::SyncStream { stream },
        Act::SyncEvent { event: 4 },
        Act::NewGraph { graph: 1 },
        Act::GraphEdge { graph: 1, from: 2, to: 3 },
        Act::Barrier { queue: 1, after_dispatch: 2, is_any: true, signal: 3, after },
        Act::KernelSignal { dispatch_id: 1, signal: 2 },
        Act::CopySignals { signal: 1, after },
        Act::Arm { signal: 1 },
        Act::Exit,
    ];
    acts.extend([None, Some(0), Some(u32::MAX)].map(|device| Act::SyncDevice { device }));
    let works = [NodeWork::Other, NodeWork::Kernel, NodeWork::Copy];
    acts.extend(works.map(|work| Act::GraphNode { graph: 1, node: 9, work }));
    use Object::*;
    for on in [Signal, Mutex, Condition, Broadcast, Barrier, Start, End] {
        acts.extend([Act::Post { on, object: 6 }, Act::Wait { on, object: 7 }]);
    }
    let link = |(act, n): (Act, u64)| Link {
        act,
        correlation_id: n,
        begin_ns: n << 40,
        end_ns: n << 41,
        is_inferred: n % 2 == 1,
    };
    let links: Vec<_> = acts.into_iter().zip(0..).map(link).collect();

    let (file, mut stream) =
        (tempfile::NamedTempFile::new().unwrap(), Stream::new(1, CRITICAL_TAG));
    links.iter().for_each(|&link| stream.write(&Record::Link(link, b"symbol")));
    write_file(file.as_file(), &Process::default(), Some(1), 0, &[stream]).unwrap();
    let (file, mut found) = (ProcessFile::open(file.path()).unwrap(), Vec::new());
    let damaged = file.read(&file.streams[0], |event| match event {
        Event::Record(Record::Link(link, b"symbol")) => found.push(link),
        other => panic!("{other:?}"),
    });
    assert_eq!((damaged.unwrap(), found), (0, links));
}
