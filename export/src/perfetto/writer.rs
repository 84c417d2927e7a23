//! Writes tracks and slices as Perfetto's `TracePacket`s, on one packet sequence.
//!
//! Perfetto sorts events by time and keeps the file's order among equal times. So only the events
//! of one track must be written in order.

use std::collections::HashMap;
use std::io::{self, Write};

use roctap_analysis::job::Alignment;

use crate::protobuf::Message;

/// Field numbers and values from Perfetto's `.proto` files, named `MESSAGE_FIELD`.
mod field {
    pub const TRACE_PACKET: u64 = 1;

    pub const PACKET_TIMESTAMP: u64 = 8;
    pub const PACKET_SEQUENCE_ID: u64 = 10;
    pub const PACKET_TRACK_EVENT: u64 = 11;
    pub const PACKET_INTERNED_DATA: u64 = 12;
    pub const PACKET_SEQUENCE_FLAGS: u64 = 13;
    pub const PACKET_TRACK_DESCRIPTOR: u64 = 60;
    pub const INCREMENTAL_STATE_CLEARED: u64 = 1;

    pub const TRACK_UUID: u64 = 1;
    pub const TRACK_NAME: u64 = 2;
    pub const TRACK_PROCESS: u64 = 3;
    pub const TRACK_THREAD: u64 = 4;
    pub const TRACK_PARENT_UUID: u64 = 5;
    pub const TRACK_COUNTER: u64 = 8;
    pub const COUNTER_UNIT: u64 = 3;
    pub const COUNTER_UNIT_NAME: u64 = 6;
    pub const UNITS: [(&str, u64); 3] = [("ns", 1), ("count", 2), ("bytes", 3)];
    pub const PROCESS_PID: u64 = 1;
    pub const PROCESS_NAME: u64 = 6;
    pub const THREAD_PID: u64 = 1;
    pub const THREAD_TID: u64 = 2;
    pub const THREAD_NAME: u64 = 5;

    pub const EVENT_CATEGORY_IIDS: u64 = 3;
    pub const EVENT_ANNOTATIONS: u64 = 4;
    pub const EVENT_TYPE: u64 = 9;
    pub const EVENT_NAME_IID: u64 = 10;
    pub const EVENT_TRACK_UUID: u64 = 11;
    pub const EVENT_NAME: u64 = 23;
    pub const EVENT_DOUBLE_COUNTER_VALUE: u64 = 44;
    pub const EVENT_FLOW_IDS: u64 = 47;

    pub const ANNOTATION_NAME_IID: u64 = 1;
    pub const ANNOTATION_UINT: u64 = 3;
    pub const ANNOTATION_STRING: u64 = 6;

    pub const INTERNED_CATEGORIES: u64 = 1;
    pub const INTERNED_EVENT_NAMES: u64 = 2;
    pub const INTERNED_ANNOTATION_NAMES: u64 = 3;
    pub const ENTRY_IID: u64 = 1;
    pub const ENTRY_NAME: u64 = 2;
}

const SEQUENCE: u64 = 1;
const FLUSH_BYTES: usize = 256 << 10;

/// A row of the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Track(pub(super) u64);

/// The interned category and name of a slice.
#[derive(Clone, Copy)]
pub struct Label {
    category: u64,
    name: u64,
}

/// The interned name of an annotation.
#[derive(Clone, Copy)]
pub struct Key(u64);

/// The values of `TrackEvent.Type`.
#[derive(Clone, Copy)]
pub enum Phase {
    Begin = 1,
    End = 2,
    Instant = 3,
    Counter = 4,
}

/// The optional parts of an event.
pub struct Details<'a>(&'a mut Message);

impl Details<'_> {
    #[inline(always)]
    pub fn label(&mut self, label: Label) {
        self.0.uint(field::EVENT_CATEGORY_IIDS, label.category);
        self.0.uint(field::EVENT_NAME_IID, label.name);
    }

    /// Takes only the category from `label`. For names that may never recur.
    pub fn label_as(&mut self, label: Label, name: &str) {
        self.0.uint(field::EVENT_CATEGORY_IIDS, label.category);
        self.0.bytes(field::EVENT_NAME, name.as_bytes());
    }

    #[inline(always)]
    pub fn number(&mut self, key: Key, value: u64) {
        let (name, value) = ((field::ANNOTATION_NAME_IID, key.0), (field::ANNOTATION_UINT, value));
        self.0.pair(field::EVENT_ANNOTATIONS, name, value);
    }

    pub fn text(&mut self, key: Key, value: &str) {
        self.0.nested(field::EVENT_ANNOTATIONS, |annotation| {
            annotation.uint(field::ANNOTATION_NAME_IID, key.0);
            annotation.bytes(field::ANNOTATION_STRING, value.as_bytes());
        });
    }

    /// An arrow joins the two slices that carry an id, from the earlier to the later.
    #[inline(always)]
    pub fn flow(&mut self, id: u64) {
        self.0.fixed64(field::EVENT_FLOW_IDS, id);
    }
}

/// After a failed write it discards everything, until [`Self::flush`] reports the failure.
pub struct Writer<'a> {
    /// That of the image whose events are being written.
    pub clock: Alignment,
    out: &'a mut dyn Write,
    pending: Message,
    failure: Option<io::Error>,
    interned: HashMap<u64, HashMap<String, u64>>,
    last_id: u64,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        let (clock, pending, interned) = Default::default();
        let mut writer = Self { clock, out, pending, failure: None, interned, last_id: 0 };
        writer.packet(|packet| {
            packet.uint(field::PACKET_SEQUENCE_FLAGS, field::INCREMENTAL_STATE_CLEARED);
        });
        writer
    }

    pub fn process_track(&mut self, pid: u32, name: &str) -> Track {
        self.descriptor(|track| {
            track.nested(field::TRACK_PROCESS, |process| {
                process.uint(field::PROCESS_PID, pid.into());
                process.bytes(field::PROCESS_NAME, name.as_bytes());
            });
        })
    }

    pub fn thread_track(&mut self, pid: u32, tid: u32, name: &str) -> Track {
        self.descriptor(|track| {
            track.nested(field::TRACK_THREAD, |thread| {
                thread.uint(field::THREAD_PID, pid.into());
                thread.uint(field::THREAD_TID, tid.into());
                thread.bytes(field::THREAD_NAME, name.as_bytes());
            });
        })
    }

    /// Perfetto draws the tracks that have one parent and one name as a single, taller one.
    pub fn child_track(&mut self, parent: Track, name: &str) -> Track {
        self.descriptor(|track| {
            track.uint(field::TRACK_PARENT_UUID, parent.0);
            track.bytes(field::TRACK_NAME, name.as_bytes());
        })
    }

    pub fn counter_track(&mut self, parent: Track, name: &str, unit: &str) -> Track {
        self.descriptor(|track| {
            track.uint(field::TRACK_PARENT_UUID, parent.0);
            track.bytes(field::TRACK_NAME, name.as_bytes());
            track.nested(field::TRACK_COUNTER, |counter| {
                match field::UNITS.iter().find(|(known, _)| *known == unit) {
                    Some(&(_, number)) => counter.uint(field::COUNTER_UNIT, number),
                    None => counter.bytes(field::COUNTER_UNIT_NAME, unit.as_bytes()),
                }
            });
        })
    }

    pub fn label(&mut self, category: &str, name: &str) -> Label {
        Label {
            category: self.intern(field::INTERNED_CATEGORIES, category),
            name: self.intern(field::INTERNED_EVENT_NAMES, name),
        }
    }

    pub fn key(&mut self, name: &str) -> Key {
        Key(self.intern(field::INTERNED_ANNOTATION_NAMES, name))
    }

    #[inline]
    pub fn event(
        &mut self,
        track: Track,
        phase: Phase,
        time_ns: u64,
        details: impl FnOnce(&mut Details),
    ) {
        self.timed(time_ns, field::PACKET_TRACK_EVENT, |event| {
            event.uint(field::EVENT_TYPE, phase as u64);
            event.uint(field::EVENT_TRACK_UUID, track.0);
            details(&mut Details(event));
        });
    }

    pub fn counter(&mut self, track: Track, time_ns: u64, value: f64) {
        self.event(track, Phase::Counter, time_ns, |details| {
            details.0.fixed64(field::EVENT_DOUBLE_COUNTER_VALUE, value.to_bits());
        });
    }

    /// A packet with a time, and a message in the field `kind`.
    #[inline]
    pub fn timed(&mut self, time_ns: u64, kind: u64, fill: impl FnOnce(&mut Message)) {
        let time_ns = self.clock.apply(time_ns);
        self.packet(|packet| {
            packet.uint(field::PACKET_TIMESTAMP, time_ns);
            packet.nested(kind, fill);
        });
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.drain();
        self.failure.take().map_or(Ok(()), Err)
    }

    fn descriptor(&mut self, fill: impl FnOnce(&mut Message)) -> Track {
        self.last_id += 1;
        let uuid = self.last_id;
        self.packet(|packet| {
            packet.nested(field::PACKET_TRACK_DESCRIPTOR, |track| {
                track.uint(field::TRACK_UUID, uuid);
                fill(track);
            });
        });
        Track(uuid)
    }

    /// The id of a text in one of `InternedData`'s tables.
    pub fn intern(&mut self, table: u64, name: &str) -> u64 {
        // Each table counts for itself, so that the few keys have ids of one byte.
        let ids = self.interned.entry(table).or_default();
        let next = ids.len() as u64 + 1;
        let id = *ids.entry(name.into()).or_insert(next);
        if id == next {
            self.define(table, id, |entry| entry.bytes(field::ENTRY_NAME, name.as_bytes()));
        }
        id
    }

    /// Adds an entry to one of those tables.
    pub fn define(&mut self, table: u64, id: u64, fill: impl FnOnce(&mut Message)) {
        self.packet(|packet| {
            packet.nested(field::PACKET_INTERNED_DATA, |data| {
                data.nested(table, |entry| {
                    entry.uint(field::ENTRY_IID, id);
                    fill(entry);
                });
            });
        });
    }

    #[inline]
    pub fn packet(&mut self, fill: impl FnOnce(&mut Message)) {
        self.pending.nested(field::TRACE_PACKET, |packet| {
            packet.uint(field::PACKET_SEQUENCE_ID, SEQUENCE);
            fill(packet);
        });
        if self.pending.0.len() >= FLUSH_BYTES {
            self.drain();
        }
    }

    fn drain(&mut self) {
        if self.failure.is_none() {
            self.failure = self.out.write_all(&self.pending.0).err();
        }
        self.pending.0.clear();
    }
}
