//! Findings, GPU use and device memory, on recordings with exactly known contents.

mod faults;
mod memory;
#[path = "../synthetic/mod.rs"]
mod synthetic;

use roctap_analysis::memory::{MemoryAct, MemoryEvent};
use roctap_analysis::{Recording, Summary};
use roctap_recording::Record;
use synthetic::Thread;

type Script<'a> = Box<dyn FnOnce(&mut Thread) + Send + 'a>;

/// That of one process, with a thread for each script.
fn summary_of<'a>(scripts: impl IntoIterator<Item = Script<'a>>) -> Summary {
    let directory = tempfile::tempdir().unwrap();
    let recorder = synthetic::image(directory.path(), synthetic::process(7));
    for script in scripts {
        synthetic::thread(recorder, "main", |t| {
            t.agents();
            t.symbol(1, "tiny.kd");
            script(t);
        });
    }
    Summary::of(&Recording::open(directory.path()).unwrap())
}

fn note(t: &mut Thread, act: MemoryAct, time_ns: u64, address: u64, bytes: u64) {
    t.write(Record::Memory(MemoryEvent { act, time_ns, address, bytes }));
}
