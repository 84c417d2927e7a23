//! Writes trace events. Their times are microseconds with three decimals, so no nanosecond is lost.

use std::io::{self, Write};

use roctap_analysis::job::Alignment;
use serde::Serialize;
use serde_json::json;

use crate::lanes::Pool;

const BUFFER_BYTES: usize = 256 << 10;

/// Above every real thread, and every substitute for a process's id.
const FIRST_TRACK_ID: u64 = 1 << 24;

/// How long something lasts.
#[derive(Clone, Copy)]
pub enum Extent {
    Until(u64),
    Instant,
    Unfinished,
}

impl From<Option<u64>> for Extent {
    fn from(end_ns: Option<u64>) -> Self {
        end_ns.map_or(Self::Unfinished, Self::Until)
    }
}

pub struct Slice<'a> {
    pub category: &'a str,
    pub name: &'a str,
    pub start_ns: u64,
    pub extent: Extent,
    /// Its arguments. An empty text is left out.
    pub numbers: &'a [(&'a str, u64)],
    pub texts: &'a [(&'a str, &'a str)],
}

/// After a failed write it discards every event, and [`Self::flush`] reports the failure.
pub struct Writer<'a> {
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    separator: &'static str,
    failure: Option<io::Error>,
    pid: u32,
    clock: Option<Alignment>,
    next_track: u64,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        let buffer = br#"{"displayTimeUnit":"ns","traceEvents":["#.into();
        let (failure, pid, clock) = Default::default();
        Self { out, buffer, separator: "\n", failure, pid, clock, next_track: FIRST_TRACK_ID }
    }

    /// The events that follow are this process's, and have times of this clock.
    pub fn turn_to(&mut self, pid: u32, clock: Alignment) {
        (self.pid, self.clock) = (pid, Some(clock));
    }

    pub fn name_process(&mut self, name: &str) {
        self.metadata("process_name", self.pid.into(), name);
    }

    pub fn name_thread(&mut self, track: u64, name: &str) {
        self.metadata("thread_name", track, name);
    }

    pub fn new_track(&mut self, name: &str) -> u64 {
        self.next_track += 1;
        self.name_thread(self.next_track, name);
        self.next_track
    }

    pub fn slice(&mut self, track: u64, slice: &Slice) {
        let phase = match slice.extent {
            Extent::Until(_) => "X",
            Extent::Instant => "i",
            Extent::Unfinished => "B",
        };
        let start_ns = self.begin(phase, track, slice.start_ns);
        if let Extent::Until(end_ns) = slice.extent {
            let duration_ns = self.aligned(end_ns).saturating_sub(start_ns);
            self.raw(r#","dur":"#).microseconds(duration_ns);
        }
        self.raw(r#","cat":"#).value(slice.category).raw(r#","name":"#).value(slice.name);
        self.raw(r#","args":{"#);
        let mut quote = "\"";
        for (key, number) in slice.numbers {
            self.raw(std::mem::replace(&mut quote, ",\"")).raw(key).raw("\":").value(number);
        }
        for (key, text) in slice.texts.iter().filter(|(_, text)| !text.is_empty()) {
            self.raw(std::mem::replace(&mut quote, ",\"")).raw(key).raw("\":").value(text);
        }
        self.raw("}}");
    }

    /// Writes it on a lane that is free, or on a new one with that name. Gives the lane.
    pub fn slice_in(&mut self, pool: &mut Pool, name: impl FnOnce() -> String, it: &Slice) -> u64 {
        let track = pool.take_free(it.start_ns).unwrap_or_else(|| self.new_track(&name()));
        self.slice(track, it);
        match it.extent {
            Extent::Until(end_ns) => pool.give_back(track, end_ns),
            Extent::Instant => pool.give_back(track, it.start_ns),
            Extent::Unfinished => {}
        }
        track
    }

    /// The tail of an arrow, in the slice that starts then.
    pub fn arrow_from(&mut self, track: u64, time_ns: u64, flow_id: u64) {
        self.begin("s", track, time_ns);
        self.raw(r#","cat":"launch","name":"launch","id":"#).value(flow_id).raw("}");
    }

    /// Its head.
    pub fn arrow_to(&mut self, track: u64, time_ns: u64, flow_id: u64) {
        self.begin("f", track, time_ns);
        self.raw(r#","cat":"launch","name":"launch","bp":"e","id":"#).value(flow_id).raw("}");
    }

    pub fn counter(&mut self, name: &str, unit: &str, time_ns: u64, value: f64) {
        self.begin("C", self.pid.into(), time_ns);
        self.raw(r#","name":"#).value(name).raw(r#","args":"#).value(json!({unit: value})).raw("}");
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.drain();
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.raw("\n]}\n").flush()?;
        self.out.flush()
    }

    fn metadata(&mut self, kind: &str, track: u64, name: &str) {
        self.open("M", track);
        self.raw(r#","name":"#).value(kind).raw(r#","args":{"name":"#).value(name).raw("}}");
    }

    /// Gives the time as it is written.
    fn begin(&mut self, phase: &str, track: u64, own_ns: u64) -> u64 {
        let time_ns = self.aligned(own_ns);
        self.open(phase, track);
        self.raw(r#","ts":"#).microseconds(time_ns);
        time_ns
    }

    fn open(&mut self, phase: &str, track: u64) {
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain();
        }
        let (separator, pid) = (std::mem::replace(&mut self.separator, ",\n"), self.pid);
        self.raw(separator).raw(r#"{"ph":""#).raw(phase);
        self.raw(r#"","pid":"#).value(pid).raw(r#","tid":"#).value(track);
    }

    fn aligned(&self, own_ns: u64) -> u64 {
        self.clock.as_ref().map_or(own_ns, |clock| clock.apply(own_ns))
    }

    fn microseconds(&mut self, ns: u64) {
        let digit = |unit: u64| b'0' + (ns / unit % 10) as u8;
        self.value(ns / 1000).buffer.extend([b'.', digit(100), digit(10), digit(1)]);
    }

    fn raw(&mut self, json: &str) -> &mut Self {
        self.buffer.extend_from_slice(json.as_bytes());
        self
    }

    fn value(&mut self, value: impl Serialize) -> &mut Self {
        // Neither a text nor a number fails to go into memory.
        _ = serde_json::to_writer(&mut self.buffer, &value);
        self
    }

    fn drain(&mut self) {
        if self.failure.is_none() {
            self.failure = self.out.write_all(&self.buffer).err();
        }
        self.buffer.clear();
    }
}
