//! A map from a runtime's handles to values, which a per-event path can read without a lock.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

struct Entry<V: 'static> {
    key: u64,
    value: V,
    next: Option<&'static Entry<V>>,
}

/// Entries are never removed. Runtimes reuse addresses, so the map grows only with the number of
/// objects alive at once, and a value is updated in place through its atomics.
pub struct AddressMap<V: 'static, const BUCKETS: usize>([AtomicPtr<Entry<V>>; BUCKETS]);

impl<V: Default + Sync, const BUCKETS: usize> AddressMap<V, BUCKETS> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; BUCKETS])
    }

    pub fn get(&self, key: u64) -> Option<&'static V> {
        Self::search(self.bucket(key).load(Acquire), key)
    }

    /// Allocates only the first time that it sees a key.
    pub fn get_or_insert(&self, key: u64) -> &'static V {
        let bucket = self.bucket(key);
        loop {
            let first = bucket.load(Acquire);
            if let Some(value) = Self::search(first, key) {
                return value;
            }
            // SAFETY: a bucket holds null or a leaked entry.
            let next = unsafe { first.as_ref() };
            let entry = Box::into_raw(Box::new(Entry { key, value: V::default(), next }));
            if bucket.compare_exchange(first, entry, Release, Acquire).is_err() {
                // SAFETY: the entry was never shared.
                drop(unsafe { Box::from_raw(entry) });
            }
        }
    }

    fn bucket(&self, key: u64) -> &AtomicPtr<Entry<V>> {
        &self.0[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % BUCKETS]
    }

    fn search(first: *const Entry<V>, key: u64) -> Option<&'static V> {
        // SAFETY: a bucket holds null or a leaked entry.
        let mut chain = std::iter::successors(unsafe { first.as_ref() }, |entry| entry.next);
        chain.find(|entry| entry.key == key).map(|entry| &entry.value)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::*;

    #[test]
    fn racing_threads_agree_on_one_value_for_each_key() {
        let map = AddressMap::<AtomicU64, 4>::new();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    (0..500).for_each(|key| _ = map.get_or_insert(key * 64).fetch_add(key, Relaxed))
                });
            }
        });
        assert!((0..500).all(|key| map.get(key * 64).unwrap().load(Relaxed) == 4 * key));
        assert!(map.get(1).is_none());
    }
}
