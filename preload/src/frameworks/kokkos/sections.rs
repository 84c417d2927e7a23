//! Profile sections, by ids of our own. Those of the user's tool need not differ from each other.
//!
//! An id is used again once its section is destroyed, so a program that makes one for each step does not grow.

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

use roctap_support::names::{self, Name};
use roctap_support::trie::{Trie, mix};

use super::marking;

#[derive(Default)]
pub struct Section {
    id: u32,
    /// Null while the id is free.
    name: AtomicPtr<Name>,
    their_id: AtomicU32,
    is_running: AtomicBool,
    started: AtomicU64,
}

static SECTIONS: Trie<Section> = Trie::new();
/// Where the search for a free id starts.
static FIRST_FREE: AtomicU32 = AtomicU32::new(0);

/// With no memory left, the id is one that [`find`] does not know.
pub fn create(label: &CStr, their_id: u32) -> u32 {
    let name = ptr::from_ref(names::intern(label.to_bytes())).cast_mut();
    loop {
        let id = FIRST_FREE.fetch_add(1, Relaxed);
        let new = || Some(Section { id, ..Section::default() });
        let Some(section) = SECTIONS.find_or_add(mix(id.into()), |it| it.id == id, new) else {
            return u32::MAX;
        };
        if section.name.compare_exchange(ptr::null_mut(), name, AcqRel, Relaxed).is_ok() {
            section.their_id.store(their_id, Relaxed);
            return id;
        }
    }
}

pub fn find(id: u32) -> Option<&'static Section> {
    SECTIONS.find(mix(id.into()), |it| it.id == id).filter(|it| it.name().is_some())
}

impl Section {
    pub fn their_id(&self) -> u32 {
        self.their_id.load(Relaxed)
    }

    fn name(&self) -> Option<&'static Name> {
        // SAFETY: the pointer is null or a name, and those are never freed.
        unsafe { self.name.load(Acquire).as_ref() }
    }

    pub fn start(&self) {
        if let Some(name) = self.name().filter(|_| !self.is_running.swap(true, Relaxed)) {
            self.started.store(marking::start(name), Relaxed);
        }
    }

    pub fn stop(&self) {
        if let Some(name) = self.name().filter(|_| self.is_running.swap(false, Relaxed)) {
            marking::stop(name, self.started.load(Relaxed));
        }
    }

    pub fn destroy(&self) {
        self.stop();
        self.name.store(ptr::null_mut(), Release);
        FIRST_FREE.fetch_min(self.id, Relaxed);
    }
}
