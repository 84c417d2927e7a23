//! Hands output to a second thread, so that gigabytes are written while more is being formatted.

use std::io::{self, Write};
use std::mem;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

const BUFFER_BYTES: usize = 1 << 20;
const WAITING_BUFFERS: usize = 4;

/// Nothing is sure to be written before [`finish`](Self::finish).
pub struct Spool {
    buffer: Vec<u8>,
    full: SyncSender<Vec<u8>>,
    emptied: Receiver<Vec<u8>>,
    writer: Option<JoinHandle<io::Result<()>>>,
}

impl Spool {
    pub fn new(mut out: impl Write + Send + 'static) -> io::Result<Self> {
        let (full, to_write) = mpsc::sync_channel::<Vec<u8>>(WAITING_BUFFERS);
        let (to_fill, emptied) = mpsc::channel();
        let writer = thread::Builder::new().spawn(move || {
            for mut buffer in to_write {
                out.write_all(&buffer)?;
                buffer.clear();
                _ = to_fill.send(buffer);
            }
            out.flush()
        })?;
        Ok(Self { buffer: Vec::new(), full, emptied, writer: Some(writer) })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        drop(self.full);
        outcome(self.writer)
    }
}

fn outcome(writer: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    let outcome = writer.and_then(|writer| writer.join().ok());
    outcome.unwrap_or_else(|| Err(io::Error::other("an earlier write failed")))
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    #[inline(never)]
    fn flush(&mut self) -> io::Result<()> {
        let buffer = mem::replace(&mut self.buffer, self.emptied.try_recv().unwrap_or_default());
        // The writer hangs up only when it has failed.
        self.full.send(buffer).or_else(|_| outcome(self.writer.take()))
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn many_buffers_arrive_whole_and_in_order() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes: Vec<_> = (0..10 * BUFFER_BYTES + 7).map(|at| (at % 251) as u8).collect();
        let mut spool = Spool::new(file.reopen().unwrap()).unwrap();
        bytes.chunks(9999).for_each(|chunk| spool.write_all(chunk).unwrap());
        spool.finish().unwrap();
        assert!(fs::read(file.path()).unwrap() == bytes);
    }

    #[test]
    fn the_writers_own_error_comes_back_early_or_at_the_end() {
        for buffers in [0, 20] {
            let mut spool = Spool::new(File::create("/dev/full").unwrap()).unwrap();
            let written = (0..buffers).try_for_each(|_| spool.write_all(&vec![0; BUFFER_BYTES]));
            let ended = written.and_then(|()| spool.write_all(b"x")).and_then(|()| spool.finish());
            assert_eq!(ended.unwrap_err().kind(), io::ErrorKind::StorageFull);
        }
    }
}
