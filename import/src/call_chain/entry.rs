//! The entries of a call chain, and how begins find their ends.

use crate::json::{Json, Result};
use crate::trace::{Name, Names};

const GPU: u8 = 2;
const BEGIN: u8 = 1;
const END: u8 = 2;
const COMPLETE: u8 = 3;

/// What a begin and its end have in common. Fields that an older file lacks are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub pid: u32,
    pub thread_index: u32,
    cpu_cid: u64,
    pub gpu_cid: u64,
    parent_cid: u64,
    pub hash: u64,
    pub device_id: u32,
    pub queue_id: u64,
    depth: u32,
    priority: u32,
    device: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry {
    pub identity: Identity,
    pub name: Option<Name>,
    pub begin_ns: u64,
    end_ns: u64,
    phase: u8,
}

/// The entries that are not whole events.
#[derive(Debug, Default)]
pub(super) struct Leftovers {
    pub unmatched_begins: u64,
    pub unmatched_ends: u64,
    pub duplicate_begins: u64,
}

impl Entry {
    /// `None` if it has no usable phase or times.
    pub fn read(json: &mut Json, names: &mut Names) -> Result<Option<Self>> {
        let (mut entry, mut symbol) = (Self::default(), None);
        let (id, mut begin_ns, mut end_ns) = (&mut entry.identity, None::<i64>, None::<i64>);
        let mut name = |json: &mut Json| -> Result<_> {
            Ok(Some(json.bytes()?).filter(|text| !text.is_empty()).map(|text| names.intern(text)))
        };
        if !json.object()? {
            return Ok(None);
        }
        while let Some(key) = json.key()? {
            match key {
                b"priority" => id.priority = json.integer()?.unwrap_or(0),
                b"device" => id.device = json.integer()?.unwrap_or(0),
                b"depth" => id.depth = json.integer()?.unwrap_or(0),
                b"devid" => id.device_id = json.integer()?.unwrap_or(0),
                b"pid" => id.pid = json.integer()?.unwrap_or(0),
                b"tid" => id.thread_index = json.integer()?.unwrap_or(0),
                b"cpu_cid" => id.cpu_cid = json.integer()?.unwrap_or(0),
                b"gpu_cid" => id.gpu_cid = json.integer()?.unwrap_or(0),
                b"parent_cid" => id.parent_cid = json.integer()?.unwrap_or(0),
                b"queue_id" => id.queue_id = json.integer()?.unwrap_or(0),
                b"hash" => id.hash = json.integer()?.unwrap_or(0),
                b"phase" => entry.phase = json.integer()?.unwrap_or(0),
                b"begin_ns" => begin_ns = json.integer()?,
                b"end_ns" => end_ns = json.integer()?,
                b"name" => symbol = name(json)?,
                b"demangled_name" => entry.name = name(json)?,
                _ => json.skip()?,
            }
        }
        let [begin_ns, end_ns] = [begin_ns, end_ns].map(|it| u64::try_from(it?).ok());
        let times = match entry.phase {
            BEGIN => begin_ns.zip(begin_ns),
            END => end_ns.filter(|&ns| ns > 0).or(begin_ns).map(|ns| (ns, ns)),
            COMPLETE => begin_ns.zip(end_ns).filter(|(begin_ns, end_ns)| begin_ns <= end_ns),
            _ => None,
        };
        Ok(times.map(|(begin_ns, end_ns)| Self {
            begin_ns,
            end_ns,
            name: entry.name.or(symbol),
            ..entry
        }))
    }

    pub fn is_gpu(&self) -> bool {
        self.identity.device == GPU
    }

    /// `None` for a begin that found no end.
    pub fn end_ns(&self) -> Option<u64> {
        (self.phase == COMPLETE).then_some(self.end_ns)
    }
}

/// Joins each begin to its end, and drops what is then of no use. The file's order does not matter.
pub(super) fn pair(entries: &mut Vec<Entry>) -> Leftovers {
    let mut halves: Vec<_> = entries.extract_if(.., |entry| entry.phase != COMPLETE).collect();
    halves.sort_by_key(|half| (half.identity, half.begin_ns, half.phase));
    let mut leftovers = Leftovers::default();
    for alike in halves.chunk_by(|a, b| a.identity == b.identity) {
        let mut open = None;
        for &half in alike {
            match (half.phase, open) {
                (BEGIN, None) => open = Some(half),
                (BEGIN, Some(_)) => leftovers.duplicate_begins += 1,
                (_, None) => leftovers.unmatched_ends += 1,
                (_, Some(begin)) => {
                    let name = begin.name.or(half.name);
                    entries.push(Entry { end_ns: half.end_ns, phase: COMPLETE, name, ..begin });
                    open = None;
                }
            }
        }
        leftovers.unmatched_begins += u64::from(open.is_some());
        entries.extend(open);
    }
    leftovers
}
