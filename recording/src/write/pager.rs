//! A thread that maps the next chunk of each busy stream ahead of time and unmaps the last one.
//!
//! That takes the kernel's work of filling the page cache off the traced thread. It
//! starts only when a stream has outgrown its small chunks. Streams never wait for it.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{mem, thread};

use roctap_support::{Job, Worker};

use super::Recorder;
use super::mapping::Mapping;
use super::write_behind::WriteBehind;
use crate::format::chunk;

#[derive(Default)]
pub(super) struct Pager {
    arrivals: Mutex<Vec<Weak<Trays>>>,
    /// Only the thread locks this.
    served: Mutex<(Vec<Weak<Trays>>, WriteBehind)>,
    worker: Worker,
}

/// Holds at most one chunk on its way between threads. Neither waits for the other.
#[derive(Default)]
struct Tray(Mutex<Option<Mapping>>);

impl Tray {
    /// Gives what was there, or else this one back if the other thread is at the tray.
    fn swap(&self, mut mapping: Option<Mapping>) -> Option<Mapping> {
        if let Ok(mut held) = self.0.try_lock() {
            mem::swap(&mut *held, &mut mapping);
        }
        mapping
    }

    fn is_empty(&self) -> bool {
        self.0.try_lock().is_ok_and(|held| held.is_none())
    }
}

struct Trays {
    wanted: AtomicBool,
    fresh: Tray,
    full: Tray,
    /// The parts of the file that full chunks had. A stream unmaps one itself if the pager is late.
    unmapped: Mutex<Vec<Range<u64>>>,
}

impl Trays {
    fn new() -> Self {
        const MOST_UNMAPPED: usize = 64;
        let (wanted, fresh, full) = Default::default();
        Self { wanted, fresh, full, unmapped: Vec::with_capacity(MOST_UNMAPPED).into() }
    }

    fn unmap(&self, chunk: Option<Mapping>) {
        if let Some(part) = chunk.map(Mapping::unmap)
            && let Ok(mut parts) = self.unmapped.try_lock()
            && parts.len() < parts.capacity()
        {
            parts.push(part);
        }
    }

    fn take_unmapped(&self) -> Option<Range<u64>> {
        self.unmapped.try_lock().ok()?.pop()
    }
}

/// One stream's connection to the pager.
pub(super) struct Supply {
    trays: Arc<Trays>,
    recorder: &'static Recorder,
}

impl Supply {
    /// Asks for a first chunk.
    pub fn connect(recorder: &'static Recorder) -> Self {
        let trays = Arc::new(Trays::new());
        let arrivals = &recorder.pager.arrivals;
        arrivals.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&trays));
        let supply = Self { trays, recorder };
        supply.exchange(None);
        supply
    }

    /// Hands over a used chunk, asks for another, and takes the one that is ready, if any.
    pub fn exchange(&self, full: Option<Mapping>) -> Option<Mapping> {
        let fresh = self.trays.fresh.swap(None);
        self.trays.unmap(self.trays.full.swap(full));
        self.trays.wanted.store(true, SeqCst);
        self.recorder.wake();
        fresh
    }
}

impl Recorder {
    fn prepare_chunk(&self) -> Option<Mapping> {
        let (chunk, mut rest) = self.claim(chunk::MAX_BYTES, 1)?;
        while rest.bytes() > 0 {
            // A rank that is bound to one core shares that with this thread.
            thread::yield_now();
            self.fill(&chunk, &mut rest, 1).then_some(())?;
        }
        Some(chunk)
    }
}

impl Job for Recorder {
    const NAME: &'static CStr = c"roctap-pager";

    fn worker(&self) -> &Worker {
        &self.pager.worker
    }

    fn run(&self) {
        let mut served = self.pager.served.lock().unwrap_or_else(PoisonError::into_inner);
        let (streams, write_behind) = &mut *served;
        streams.append(&mut self.pager.arrivals.lock().unwrap_or_else(PoisonError::into_inner));
        streams.retain(|stream| {
            let Some(trays) = stream.upgrade() else { return false };
            if trays.wanted.swap(false, SeqCst) {
                trays.unmap(trays.full.swap(None));
                if trays.fresh.is_empty() {
                    trays.fresh.swap(self.prepare_chunk());
                }
                while let Some(part) = trays.take_unmapped() {
                    write_behind.add(&self.backing, part);
                }
            }
            true
        });
    }
}
