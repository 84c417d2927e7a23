//! Which stream each kernel and copy was put on. Their own records do not say, but links do.

use std::io;

use roctap_analysis::{Act, GpuStream, Image, Link, Visitor};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::flows::{Arrows, Sorter};

/// That of the default stream, and of work whose stream is not known.
const DEFAULT_STREAM: u64 = 0;

/// The others are numbered from 1. Those that had one handle in turn share a number.
#[derive(Default)]
pub struct Streams(Arrows);

impl Streams {
    pub fn of(image: &Image) -> Result<Self, Error> {
        if !image.has_links {
            return Ok(Self::default());
        }
        let mut found = Found::default();
        image.visit(&mut found)?;
        let sorted = found.failure.map_or_else(|| found.sorter.finish(), Err);
        sorted.map(Self).map_err(Error::Scratch)
    }

    pub fn number(&mut self, correlation_id: u64) -> u64 {
        let mut number = DEFAULT_STREAM;
        self.0.of_call(correlation_id, |found| number = found);
        number
    }

    pub fn finish(self) -> Result<(), Error> {
        self.0.finish().map_err(Error::Scratch)
    }
}

#[derive(Default)]
struct Found {
    /// By handle and, for a thread's own default stream, that thread.
    numbers: FxHashMap<(u64, Option<u32>), u64>,
    sorter: Sorter,
    failure: Option<io::Error>,
}

impl Visitor for Found {
    fn link(&mut self, thread: u32, link: &Link, _text: &[u8]) {
        let (handle, has_work) = match link.act {
            Act::NewStream { stream, .. } => (stream.handle, false),
            Act::Submit { stream, .. } | Act::LaunchGraph { stream, .. } => (stream.handle, true),
            _ => return,
        };
        if handle == GpuStream::NULL || link.is_inferred || self.failure.is_some() {
            return;
        }
        let (key, next) =
            ((handle, (handle == GpuStream::PER_THREAD).then_some(thread)), self.numbers.len() + 1);
        let number = *self.numbers.entry(key).or_insert(next as u64);
        if has_work && link.correlation_id != 0 {
            self.sorter.add(link.correlation_id, number);
            self.failure = self.sorter.make_room().err();
        }
    }
}
