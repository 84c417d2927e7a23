//! A thread that maps the next chunk of each busy stream ahead of time and unmaps the last one.
//!
//! That takes the kernel's work of filling the page cache off the traced thread. It
//! starts only when a stream has outgrown its small chunks. Streams never wait for it.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{ptr, thread};

use roctap_support::{Job, Worker};

use super::Recorder;
use super::mapping::Mapping;
use crate::format::chunk;

#[derive(Default)]
pub(super) struct Pager {
    arrivals: Mutex<Vec<Weak<Trays>>>,
    /// Only the thread locks this.
    streams: Mutex<Vec<Weak<Trays>>>,
    worker: Worker,
}

/// Holds at most one full-size chunk on its way between threads.
#[derive(Default)]
struct Tray(AtomicPtr<u32>);

impl Tray {
    fn swap(&self, mapping: Option<Mapping>) -> Option<Mapping> {
        let new = mapping.filter(|mapping| mapping.bytes() == chunk::MAX_BYTES);
        let old = self.0.swap(new.map_or(ptr::null_mut(), Mapping::into_raw), AcqRel);
        // SAFETY: only full-size mappings are stored, and the swap made this its only owner.
        unsafe { Mapping::from_raw(old, chunk::MAX_BYTES) }
    }
}

impl Drop for Tray {
    fn drop(&mut self) {
        self.swap(None);
    }
}

#[derive(Default)]
struct Trays {
    wanted: AtomicBool,
    fresh: Tray,
    full: Tray,
}

/// One stream's connection to the pager.
pub(super) struct Supply {
    trays: Arc<Trays>,
    recorder: &'static Recorder,
}

impl Supply {
    /// Asks for a first chunk.
    pub fn connect(recorder: &'static Recorder) -> Self {
        let trays = Arc::default();
        let arrivals = &recorder.pager.arrivals;
        arrivals.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&trays));
        let supply = Self { trays, recorder };
        supply.exchange(None);
        supply
    }

    /// Hands over a used chunk, asks for another, and takes the one that is ready, if any.
    pub fn exchange(&self, full: Option<Mapping>) -> Option<Mapping> {
        let fresh = self.trays.fresh.swap(None);
        self.trays.full.swap(full);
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
        let mut streams = self.pager.streams.lock().unwrap_or_else(PoisonError::into_inner);
        streams.append(&mut self.pager.arrivals.lock().unwrap_or_else(PoisonError::into_inner));
        streams.retain(|stream| {
            let Some(trays) = stream.upgrade() else { return false };
            if trays.wanted.swap(false, SeqCst) {
                trays.full.swap(None);
                if trays.fresh.0.load(Acquire).is_null() {
                    trays.fresh.swap(self.prepare_chunk());
                }
            }
            true
        });
    }
}
