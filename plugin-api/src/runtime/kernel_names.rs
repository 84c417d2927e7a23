//! Kernels' names by id, for reading with no lock.
//!
//! A name is never freed, as a kernel's end may be reported while its code is being unloaded.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

struct Entry {
    id: u64,
    name: Box<str>,
    next: *const Entry,
}

/// Hosts number kernels in sequence, so the chains are of even length.
static CHAINS: [AtomicPtr<Entry>; 1 << 14] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

fn chain(id: u64) -> &'static AtomicPtr<Entry> {
    &CHAINS[id as usize % CHAINS.len()]
}

pub fn insert(id: u64, symbol: &str) {
    let name = symbol.strip_suffix(".kd").unwrap_or(symbol).into();
    let new = Box::into_raw(Box::new(Entry { id, name, next: ptr::null() }));
    let _ = chain(id).fetch_update(Release, Relaxed, |first| {
        // SAFETY: the entry is not shared until the update succeeds.
        unsafe { (*new).next = first };
        Some(new)
    });
}

/// Empty if the id is unknown.
pub fn get(id: u64) -> &'static str {
    // SAFETY: entries are leaked, and do not change once they are published.
    let follow = |link: *const Entry| unsafe { link.as_ref() };
    std::iter::successors(follow(chain(id).load(Acquire)), |entry| follow(entry.next))
        .find(|entry| entry.id == id)
        .map_or("", |entry| &entry.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_share_a_chain_stay_apart() {
        let ids = |thread: u64| (0..500).map(move |n| (4 * n + thread) << 14);
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || ids(thread).for_each(|id| insert(id, &format!("k{id}.kd"))));
            }
        });
        assert!((0..4).flat_map(ids).all(|id| get(id) == format!("k{id}")));
        assert_eq!(get(2000 << 14), "");
    }
}
