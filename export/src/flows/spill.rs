//! Sorts more pairs of numbers than memory should hold, in temporary files that have no name.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

pub type Pair = (u64, u64);

const PAIR_BYTES: usize = 16;
const WRITE_BYTES: usize = 256 << 10;
/// A merge reads so many pairs ahead in all, unless that leaves a run fewer than the least.
const READ_AHEAD: usize = 1 << 16;
const LEAST_READ_AHEAD: usize = 32;

/// A file of pairs.
pub struct Spill {
    file: BufWriter<File>,
    pub count: usize,
}

impl Spill {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::with_capacity(WRITE_BYTES, tempfile::tempfile()?), count: 0 })
    }

    #[inline]
    pub fn push(&mut self, (first, second): Pair) -> io::Result<()> {
        self.count += 1;
        self.file.write_all([first, second].map(u64::to_ne_bytes).as_flattened())
    }

    pub fn read(&mut self, positions: Range<usize>) -> io::Result<Vec<Pair>> {
        self.file.flush()?;
        let mut pairs = vec![[[0; 8]; 2]; positions.len()];
        let offset = (positions.start * PAIR_BYTES) as u64;
        self.file.get_ref().read_exact_at(pairs.as_flattened_mut().as_flattened_mut(), offset)?;
        Ok(pairs.into_iter().map(|pair| pair.map(u64::from_ne_bytes).into()).collect())
    }

    /// Gives `each` the pairs of all these runs in order. Each run is in order itself.
    pub fn merge(
        mut self,
        runs: Vec<Range<usize>>,
        mut each: impl FnMut(Pair) -> io::Result<()>,
    ) -> io::Result<()> {
        let (count, ahead) = (runs.len(), (READ_AHEAD / runs.len().max(1)).max(LEAST_READ_AHEAD));
        let mut cursors = Vec::from_iter(runs.into_iter().map(|it| (it, Vec::new().into_iter())));
        let mut next_of = |run: usize| -> io::Result<Option<Pair>> {
            let (unread, read) = &mut cursors[run];
            if read.len() == 0 {
                let part = unread.start..unread.end.min(unread.start + ahead);
                unread.start = part.end;
                *read = self.read(part)?.into_iter();
            }
            Ok(read.next())
        };
        let mut heads = BinaryHeap::new();
        for run in 0..count {
            heads.extend(next_of(run)?.map(|pair| Reverse((pair, run))));
        }
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((pair, run)) = *head;
            each(pair)?;
            match next_of(run)? {
                Some(next) => *head = Reverse((next, run)),
                None => _ = PeekMut::pop(head),
            }
        }
        Ok(())
    }
}
