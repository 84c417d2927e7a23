//! What is on each stream so far, as the facts go by in the order of time.

use rustc_hash::FxHashMap;

use super::facts::StreamKey;
use super::graph::{Draft, Kind, NONE, NodeId};

#[derive(Debug)]
struct Stream {
    device: usize,
    role: Role,
    /// What has ended once everything on the stream has.
    tail: NodeId,
    /// What it last waited for under the null stream's rules.
    implied: NodeId,
    /// Whether it is in its device's list of that name.
    is_changed: [bool; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Null,
    Blocking,
    NonBlocking,
}

/// A device's sets of streams.
const ALL: usize = 0;
const BLOCKING: usize = 1;

#[derive(Debug)]
struct Device {
    null_tail: NodeId,
    /// For each set, what has ended once all its streams have, but for those that changed since.
    tails: [NodeId; 2],
    changed: [Vec<u32>; 2],
}

#[derive(Debug)]
pub(super) struct Streams {
    streams: Vec<Stream>,
    devices: Vec<Device>,
    device_positions: FxHashMap<u32, usize>,
}

impl Streams {
    pub fn new(keys: &[(StreamKey, u32)]) -> Self {
        let mut device_positions = FxHashMap::default();
        let stream = |&(key, device)| {
            let next = device_positions.len();
            let device = *device_positions.entry(device).or_insert(next);
            let role = match key {
                StreamKey::Null { .. } => Role::Null,
                StreamKey::PerThread { .. } => Role::Blocking,
                StreamKey::Created(_) | StreamKey::Guessed(_) => Role::NonBlocking,
            };
            Stream { device, role, tail: NONE, implied: NONE, is_changed: [false; 2] }
        };
        let streams = keys.iter().map(stream).collect();
        let device = |_| Device { null_tail: NONE, tails: [NONE; 2], changed: Default::default() };
        Self {
            streams,
            devices: (0..device_positions.len()).map(device).collect(),
            device_positions,
        }
    }

    /// A handle starts a new life. The work of its last one still counts for its device.
    pub fn renew(&mut self, draft: &mut Draft, id: u32, device: u32, is_blocking: bool) {
        let old = self.streams[id as usize].device;
        for set in [ALL, BLOCKING] {
            self.gather(draft, old, set);
        }
        let stream = &mut self.streams[id as usize];
        stream.device = self.device_positions.get(&device).copied().unwrap_or(old);
        (stream.tail, stream.implied) = (NONE, NONE);
        if stream.role != Role::Null {
            stream.role = if is_blocking { Role::Blocking } else { Role::NonBlocking };
        }
    }

    /// What a new command of the stream comes after, now that there is one.
    pub fn advance(&mut self, draft: &mut Draft, id: u32) -> NodeId {
        let Stream { device, role, tail, implied, .. } = self.streams[id as usize];
        let other = match role {
            Role::Null => self.gather(draft, device, BLOCKING),
            Role::Blocking => self.devices[device].null_tail,
            Role::NonBlocking => implied,
        };
        if other != implied {
            self.streams[id as usize].implied = other;
            self.set_tail(id, draft.join(tail, other));
        }
        self.streams[id as usize].tail
    }

    /// Work that overlaps the tail did not wait for it, so what comes next waits for both.
    pub fn append(&mut self, draft: &mut Draft, id: u32, work: NodeId) {
        let tail = self.advance(draft, id);
        draft.edge(tail, work);
        self.set_tail(id, if draft.may_follow(tail, work) { work } else { draft.join(tail, work) });
    }

    /// The stream's later commands also wait for `node`.
    pub fn wait(&mut self, draft: &mut Draft, id: u32, node: NodeId) {
        let tail = self.advance(draft, id);
        self.set_tail(id, draft.join(tail, node));
    }

    /// What a thread that synchronizes with the stream waits for.
    pub fn pending(&mut self, draft: &mut Draft, id: u32) -> [NodeId; 2] {
        let Stream { device, role, tail, .. } = self.streams[id as usize];
        [tail, if role == Role::Null { self.gather(draft, device, BLOCKING) } else { NONE }]
    }

    /// The same for a device, or for all.
    pub fn pending_on(&mut self, draft: &mut Draft, device: Option<u32>) -> Vec<NodeId> {
        let positions = match device.map(|device| self.device_positions.get(&device)) {
            None => 0..self.devices.len(),
            Some(Some(&position)) => position..position + 1,
            Some(None) => 0..0,
        };
        positions.map(|position| self.gather(draft, position, ALL)).collect()
    }

    fn set_tail(&mut self, id: u32, tail: NodeId) {
        let stream = &mut self.streams[id as usize];
        let device = &mut self.devices[stream.device];
        stream.tail = tail;
        if stream.role == Role::Null {
            device.null_tail = tail;
        }
        for set in [ALL, BLOCKING] {
            if !stream.is_changed[set] && (set == ALL || stream.role == Role::Blocking) {
                stream.is_changed[set] = true;
                device.changed[set].push(id);
            }
        }
    }

    /// Only the streams that changed are looked at, so a sync does not cost more with more streams.
    fn gather(&mut self, draft: &mut Draft, device: usize, set: usize) -> NodeId {
        let device = &mut self.devices[device];
        if !device.changed[set].is_empty() {
            let tail = |id: u32| {
                self.streams[id as usize].is_changed[set] = false;
                self.streams[id as usize].tail
            };
            let mut after: Vec<_> = device.changed[set].drain(..).map(tail).collect();
            after.push(device.tails[set]);
            device.tails[set] = draft.moment(Kind::JOIN, &after);
        }
        device.tails[set]
    }
}
