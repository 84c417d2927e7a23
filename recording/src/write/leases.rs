//! One stream's part of the flight recorder.

use std::mem;

use roctap_support::clock_ns;

use super::Recorder;
use super::mapping::Mapping;
use super::ring::{Lease, Ring};
use crate::Record;
use crate::format::{Long, NUMBER_BYTES, kind};

const NAME_BYTES: usize = 64;

/// More than the header, the preamble, a sync and a table's padding take of a chunk.
const RESERVED_BYTES: usize = 512;

pub(super) struct Leases {
    ring: &'static Ring,
    /// A table's counters change in place, so it holds all its chunks until it ends.
    earlier: Option<Vec<Lease>>,
    current: Option<Lease>,
    /// For the preamble: the tree whose timeline this is plus one, the thread's name, and whether the
    /// program chose that.
    tree: u64,
    name: ([u8; NAME_BYTES], usize),
    is_name_chosen: bool,
}

impl Leases {
    pub fn new(ring: &'static Ring, is_table: bool) -> Self {
        let earlier = is_table.then(Vec::new);
        Self { ring, earlier, current: None, tree: 0, name: ([0; _], 0), is_name_chosen: false }
    }

    /// Leaves the current chunk for another.
    pub fn next(&mut self) -> Option<Mapping> {
        match (&mut self.earlier, self.current.take()) {
            (Some(earlier), full) => earlier.extend(full),
            (None, full) => drop(full),
        }
        self.current.insert(self.ring.take()?).mapping()
    }

    /// What starts each chunk of events, since the one that first said it may be dropped.
    pub fn preamble<'a>(&self, name: &'a mut [u8; NAME_BYTES]) -> Option<Long<'a>> {
        *name = self.name.0;
        let numbers = [clock_ns(libc::CLOCK_BOOTTIME), self.tree, self.is_name_chosen.into()];
        self.earlier.is_none().then(|| Long::new(kind::PREAMBLE, numbers, &name[..self.name.1]))
    }

    /// The longest record that fits a chunk.
    pub fn room(&self) -> usize {
        self.ring.chunk_bytes - RESERVED_BYTES
    }

    /// The deepest stack that fits, if each frame takes a zero, a module and an offset.
    pub fn max_frames(&self) -> usize {
        (self.room() - RESERVED_BYTES) / (1 + 3 + NUMBER_BYTES)
    }

    /// See [`Definitions::keep`](super::definitions::Definitions::keep). What is not a definition may
    /// still belong in the preamble.
    pub fn keep(&mut self, record: &Record) -> Option<bool> {
        match *record {
            Record::Tree { id, .. } => self.tree = u64::from(id) + 1,
            Record::ThreadName(name) => self.set_name(name, self.current.is_some()),
            _ => return self.ring.definitions.keep(record),
        }
        None
    }

    pub fn set_name(&mut self, name: &[u8], is_chosen: bool) {
        (self.name.1, self.is_name_chosen) = (name.len().min(NAME_BYTES), is_chosen);
        self.name.0[..self.name.1].copy_from_slice(&name[..self.name.1]);
    }

    /// Every chunk that it holds.
    pub fn mappings(&self) -> impl Iterator<Item = Mapping> {
        self.earlier.iter().flatten().chain(&self.current).filter_map(Lease::mapping)
    }

    /// For a table that ends. Its counters reach a file that cannot be mapped, and with `is_lasting`
    /// its chunks are never used again.
    pub fn end(&mut self, recorder: &Recorder, is_lasting: bool) {
        self.mappings().for_each(|chunk| recorder.write_through(&chunk, 0..chunk.bytes()));
        if is_lasting {
            self.earlier
                .take()
                .into_iter()
                .flatten()
                .chain(self.current.take())
                .for_each(mem::forget);
        }
    }
}
