//! The numbers that a program has chosen to stand for names, which all threads share.
//!
//! An instrumenter registers every function of a program, and few of them run. So a text becomes a
//! name, of which there is room for far fewer, only when its id is first used.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use roctap_support::names::{self, Name};
use roctap_support::trie::{Trie, mix};
use roctap_support::{arena, guard, say_once};

use super::Text;
use crate::listeners;

/// The most memory that the ids and their texts may take.
const MAX_BYTES: usize = 512 << 20;
/// About what an id takes besides its text.
const BYTES_PER_ID: usize = 80;

struct Alias {
    id: u64,
    text: &'static [u8],
    name: AtomicPtr<Name>,
}

static ALIASES: Trie<Alias> = Trie::new();

/// An id keeps the first name that it is given.
pub fn register(id: u64, name: Text) {
    static BYTES: AtomicUsize = AtomicUsize::new(0);
    let Some(text) = name.bytes().filter(|_| listeners::MAY_EXIST).map(names::cut) else { return };
    let make = || {
        let has_room = BYTES.fetch_add(BYTES_PER_ID + text.len(), Relaxed) < MAX_BYTES;
        let text = has_room.then(|| arena::keep_text(text))??;
        Some(Alias { id, text, name: AtomicPtr::default() })
    };
    if ALIASES.find_or_add(mix(id), |alias| alias.id == id, make).is_none() {
        let limit = MAX_BYTES >> 20;
        guard(|| {
            say_once!("region ids may take {limit} MiB, so any more are ignored; register fewer")
        });
    }
}

/// # Safety
/// Each array is null, or has `count` items.
pub unsafe fn register_many(count: usize, ids: *const u64, names: *const Text) {
    if !ids.is_null() && !names.is_null() {
        // SAFETY: the caller vouches for both.
        (0..count).for_each(|at| unsafe { register(*ids.add(at), *names.add(at)) });
    }
}

/// `None` if the id is not registered.
#[inline]
pub fn name_of(id: u64) -> Option<&'static Name> {
    let alias = ALIASES.find(mix(id), |alias| alias.id == id)?;
    // SAFETY: the pointer is null or a name, and those are never freed.
    unsafe { alias.name.load(Acquire).as_ref() }.or_else(|| {
        let name = names::intern(alias.text);
        alias.name.store(ptr::from_ref(name).cast_mut(), Release);
        Some(name)
    })
}
