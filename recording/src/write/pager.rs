//! A thread that maps the next chunk of each busy stream ahead of time and unmaps the last one.
//!
//! Changing a full-size chunk takes up to milliseconds, too long to stall a traced call. The
//! thread starts only when a stream has outgrown its small chunks. Streams never wait for it.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, Thread};

use super::Recorder;
use super::mapping::Mapping;
use crate::format::chunk;

#[derive(Default)]
pub(super) struct Pager {
    arrivals: Mutex<Vec<Weak<Trays>>>,
    thread: OnceLock<Option<Thread>>,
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
    pager: Thread,
}

impl Supply {
    /// Asks for a first chunk. Gives `None` if the thread cannot be started.
    pub fn connect(recorder: &'static Recorder) -> Option<Self> {
        let spawn = || roctap_support::spawn("roctap-pager", || serve(recorder)).ok();
        let pager = recorder.pager.thread.get_or_init(spawn).clone()?;
        let trays = Arc::default();
        let arrivals = &recorder.pager.arrivals;
        arrivals.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&trays));
        let supply = Self { trays, pager };
        supply.exchange(None);
        Some(supply)
    }

    /// Hands over a used chunk, asks for another, and takes the one that is ready, if any.
    pub fn exchange(&self, full: Option<Mapping>) -> Option<Mapping> {
        let fresh = self.trays.fresh.swap(None);
        self.trays.full.swap(full);
        self.trays.wanted.store(true, Release);
        self.pager.unpark();
        fresh
    }
}

fn serve(recorder: &Recorder) {
    let mut streams: Vec<Weak<Trays>> = Vec::new();
    loop {
        thread::park();
        streams.append(&mut recorder.pager.arrivals.lock().unwrap_or_else(PoisonError::into_inner));
        streams.retain(|stream| {
            let Some(trays) = stream.upgrade() else { return false };
            if trays.wanted.swap(false, AcqRel) {
                trays.full.swap(None);
                if trays.fresh.0.load(Acquire).is_null() {
                    trays.fresh.swap(recorder.claim(chunk::MAX_BYTES));
                }
            }
            true
        });
    }
}
