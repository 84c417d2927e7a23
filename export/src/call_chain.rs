//! Omnitrace's call-chain JSON: every [entry](roctap_analysis::entries), one a line.
//!
//! The table of names comes first, as in omnitrace's own files, so the recording is read twice.
//! The entries of one image at a time are held in memory.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use roctap_analysis::entries::{Entries, Entry};
use roctap_analysis::job::{Alignment, Clocks};
use roctap_analysis::{Kind, Recording};
use serde::Serialize;
use serde_json::json;

use crate::{Error, FIRST_SUBSTITUTE_PID, images_with_events, output};

const BUFFER_BYTES: usize = 256 << 10;

// The values of `device`, and those of `phase`.
const CPU: u8 = 1;
const GPU: u8 = 2;
const BEGIN: u8 = 1;
const COMPLETE: u8 = 3;

/// The fields are in omnitrace's order.
#[derive(Serialize)]
struct Row<'a> {
    priority: u8,
    device: u8,
    phase: u8,
    depth: u32,
    devid: u32,
    pid: u32,
    tid: usize,
    cpu_cid: usize,
    gpu_cid: u64,
    parent_cid: usize,
    begin_ns: u64,
    end_ns: u64,
    queue_id: u64,
    hash: usize,
    name: &'a str,
    demangled_name: &'a str,
}

/// Writes the entries to the file `path`.
pub fn write(recording: &Recording, clocks: &Clocks, path: &Path) -> Result<(), Error> {
    output::replace_file(path, |out| {
        let mut list = List { out: BufWriter::with_capacity(BUFFER_BYTES, out), separator: "" };
        list.open(r#"{"omnitrace": {"hash_map": ["#)?;
        let hashes = write_names(&mut list, recording)?;
        list.open("\n], \"call_chain\": {\"call_chain\": [")?;
        let (mut pids, mut substitutes) = (HashSet::new(), FIRST_SUBSTITUTE_PID..);
        let mut first_cid = 1;
        for image in images_with_events(recording) {
            // Correlation ids start again in each image, so two must not share a process id.
            let real_pid = image.process.pid;
            let mut candidates = [real_pid].into_iter().chain(&mut substitutes);
            let pid = candidates.find(|&pid| pids.insert(pid)).unwrap_or(real_pid);
            let (entries, clock) = (Entries::of(&image)?, clocks.alignment(&image.process));
            let mut threads = HashMap::from([(real_pid, 0)]);
            for entry in entries.all() {
                let next = threads.len();
                let tid = *threads.entry(entry.thread).or_insert(next);
                // A process that still runs may have used a new name since the first reading.
                let hash = hashes.get(&entry.name).copied().unwrap_or(0);
                list.item(Row { pid, tid, hash, ..row(entry, first_cid, &clock) })?;
            }
            first_cid += entries.all().len();
        }
        list.open("\n]}}}\n")?;
        Ok(list.out.flush()?)
    })
}

/// Numbers them from 1. A true hash would not survive the readers whose numbers are doubles.
fn write_names(
    list: &mut List<impl Write>,
    recording: &Recording,
) -> Result<HashMap<Arc<str>, usize>, Error> {
    let mut hashes = HashMap::new();
    for image in images_with_events(recording) {
        for Entry { name, .. } in Entries::of(&image)?.all() {
            let next = hashes.len() + 1;
            if *hashes.entry(name.clone()).or_insert(next) == next {
                list.item(json!({"key": next, "value": &**name}))?;
            }
        }
    }
    Ok(hashes)
}

/// Lacks the process, the thread and the hash.
fn row<'a>(entry: &'a Entry, first_cid: usize, clock: &Alignment) -> Row<'a> {
    let is_gpu = entry.kind.is_device_work();
    let parent_cid = entry.parent.map(|id| first_cid + id);
    Row {
        priority: is_gpu.into(),
        device: if is_gpu { GPU } else { CPU },
        phase: if entry.is_finished { COMPLETE } else { BEGIN },
        depth: entry.depth,
        devid: entry.gpu.unwrap_or(0),
        pid: 0,
        tid: 0,
        cpu_cid: parent_cid.filter(|_| is_gpu).unwrap_or(first_cid + entry.id),
        // Only a call and its work have one, which is how a reader knows a call from a range.
        gpu_cid: if is_gpu || entry.kind == Kind::Api { entry.correlation_id } else { 0 },
        parent_cid: parent_cid.unwrap_or(0),
        begin_ns: clock.apply(entry.begin_ns),
        end_ns: if entry.is_finished { clock.apply(entry.end_ns) } else { 0 },
        queue_id: entry.queue.unwrap_or(0),
        hash: 0,
        name: &entry.name,
        demangled_name: &entry.name,
    }
}

/// The JSON array that is being written.
struct List<W> {
    out: W,
    separator: &'static str,
}

impl<W: Write> List<W> {
    /// Writes what lies between two arrays' items.
    fn open(&mut self, text: &str) -> io::Result<()> {
        self.separator = "\n";
        self.out.write_all(text.as_bytes())
    }

    fn item(&mut self, item: impl Serialize) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut self.out, &item)?)
    }
}
